"""scikit-learn's forest and MLP as plain arrays, so that a bundle holds no pickle and a vehicle no scikit-learn."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cgs_perception.bundle import Arrays
from cgs_perception.detections import Floats


@dataclass(frozen=True, eq=False)
class Forest:
    """All trees' nodes in one table. A leaf is its own child, so that every walk can take `depth` steps."""

    arrays: Arrays

    def predict(self, features: Floats) -> Floats:
        """(N, D) features to the (N,) probability of an object."""
        feature, threshold, children = (self.arrays[name] for name in ("feature", "threshold", "children"))
        values, rows = features.astype(np.float32), np.arange(len(features))[:, None]
        nodes = np.tile(self.arrays["roots"], (len(features), 1))
        for _ in range(self.arrays["depth"].item()):
            nodes = children[nodes, (values[rows, feature[nodes]] > threshold[nodes]).view(np.uint8)]
        return np.asarray(self.arrays["probability"][nodes].mean(1), np.float32)


@dataclass(frozen=True, eq=False)
class Mlp:
    """Standardisation, ReLU layers and a logistic output. With a leading axis, the mean of several such."""

    arrays: Arrays

    def predict(self, features: Floats) -> Floats:
        """(N, D) features to the (N,) probability of an object."""
        values = (features.astype(np.float32) - self.arrays["mean"]) / self.arrays["scale"]
        for layer in range(sum(name.startswith("weight") for name in self.arrays)):
            values = np.maximum(values, 0) if layer else values
            values = values @ self.arrays[f"weight{layer}"] + self.arrays[f"bias{layer}"]
        return np.asarray(np.exp(-np.logaddexp(0, -np.atleast_2d(values[..., 0]))).mean(0), np.float32)


Estimator = Forest | Mlp


def estimator_from(arrays: Arrays) -> Estimator:
    return Forest(arrays) if "roots" in arrays else Mlp(arrays)
