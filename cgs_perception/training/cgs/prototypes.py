"""The prototype set P_t, its open-world decision, and inserting classes into it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from cgs_perception.detections import Floats
from cgs_perception.model.class_geometry import DISTANCES, class_geometry_loss, prototype_matching_loss
from cgs_perception.training.cgs.episodes import TEMPERATURE, class_numbers

FARTHEST = 4.0
"""No two unit vectors are further apart, so nothing is rejected at this distance."""

_INSERTION_STEPS, _INSERTION_RATE = 50, 2e-3


@dataclass(frozen=True, eq=False)
class Prototypes:
    classes: NDArray[np.str_]
    vectors: Floats
    distance: str
    rejection_distance: float = FARTHEST
    """τ_unk."""

    @classmethod
    def of(cls, classes: Iterable[str], embeddings: Iterable[Floats], distance: str) -> Prototypes:
        """p_c: the mean of each class's (K, E) embeddings."""
        return cls(np.array(list(classes), np.str_), np.stack([each.mean(0) for each in embeddings]), distance)

    def distances(self, embeddings: Floats) -> Floats:
        """d(z, p_c), (N, C)."""
        return np.asarray(DISTANCES[self.distance](torch.from_numpy(embeddings), torch.from_numpy(self.vectors)))

    def nearest(self, embeddings: Floats) -> tuple[NDArray[np.str_], Floats]:
        """ŷ and m(z)."""
        distances = self.distances(embeddings)
        return self.classes[distances.argmin(1)], distances.min(1)

    @property
    def geometry(self) -> Floats:
        """G, (C, C)."""
        return np.asarray(self.distances(self.vectors) * (1 - np.eye(len(self.vectors))))

    def only(self, classes: Sequence[str]) -> Prototypes:
        rows = np.isin(self.classes, classes)
        return replace(self, classes=self.classes[rows], vectors=self.vectors[rows])

    def inserting(
        self,
        classes: Sequence[str],
        embeddings: Sequence[Floats],
        target: Floats,
        weight: float,
        rate: float = _INSERTION_RATE,
    ) -> Prototypes:
        """P_{t+1}. The new prototypes start at their means and minimise L_task + λ L_CG; the old ones stay.

        `embeddings` holds the support of the old classes and then of the new, and `target` is the grown D.
        """
        distance, old = DISTANCES[self.distance], torch.from_numpy(self.vectors)
        new = torch.tensor(np.stack([each.mean(0) for each in embeddings[len(old) :]]), requires_grad=True)
        support, answers = torch.from_numpy(np.concatenate(embeddings)), class_numbers(embeddings)
        optimiser = torch.optim.Adam([new], rate)
        for _ in range(_INSERTION_STEPS):
            grown = torch.cat([old, new])
            # Rejection competes as one more class, or a prototype could win its examples from beyond τ_unk.
            distances = F.pad(distance(support, grown), (0, 1), value=self.rejection_distance)
            task = prototype_matching_loss(distances, answers, TEMPERATURE)
            geometry = class_geometry_loss(distance(grown, grown), torch.tensor(target).float())
            optimiser.zero_grad()
            (task + weight * geometry).backward()
            optimiser.step()
        vectors = np.concatenate([self.vectors, new.detach().numpy()])
        return replace(self, classes=np.concatenate([self.classes, classes]), vectors=vectors)
