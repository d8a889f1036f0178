"""The prototype space that class-geometry supervision trained."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cgs_perception.bundle import Arrays
from cgs_perception.detections import Floats, Indices

LEAST_EXAMPLES = 5
"""A class with fewer has no prototype, and its boxes are never rejected."""


@dataclass(frozen=True, eq=False)
class PrototypeSpace:
    arrays: Arrays
    """`centre` (F,), `projection` (F, E), `prototypes` (C, E), and each class's `mean_crops` and `second_moments`."""

    def embed(self, features: Floats) -> Floats:
        """(N, F) pooled features to (N, E) unit vectors."""
        projected = (features - self.arrays["centre"]) @ self.arrays["projection"]
        return np.asarray(projected / np.linalg.norm(projected, axis=1, keepdims=True).clip(1e-12), np.float32)

    def distances(self, embeddings: Floats) -> Floats:
        """(N, C) squared distances to the prototypes."""
        prototypes = self.arrays["prototypes"]
        return np.asarray(
            (embeddings**2).sum(1, keepdims=True) - 2 * embeddings @ prototypes.T + (prototypes**2).sum(1)
        )

    def nearest(self, embeddings: Floats) -> tuple[Indices, Floats]:
        """The paper's ŷ and m(z): each embedding's nearest prototype, and the squared distance to it."""
        distances = self.distances(embeddings)
        return distances.argmin(1), distances.min(1)
