"""What a bundle remembers of ordinary scenes, so that a taught class can be told from them without more data."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cgs_perception.decision.templates import View
from cgs_perception.detections import Floats
from cgs_perception.training.observations import Observation

_BOXES = 1200
_STEP = 0.5 / 127


def to_bytes(features: Floats) -> NDArray[np.int8]:
    """For the feature map's unit vectors and their means, whose entries stay well within ±0.5."""
    return (features / _STEP).round().clip(-127, 127).astype(np.int8)


def from_bytes(stored: NDArray[np.int8]) -> Floats:
    return stored * np.float32(_STEP)


def sample_background(observations: Sequence[Observation], seed: int) -> NDArray[np.int8]:
    """(N, regions, F): the detector's own classes, since a new class is confused with those first, and some scenery."""
    rng = np.random.default_rng(seed)
    described = []
    for each in observations:
        view = View.of(each.candidates)
        known = each.truth.boxes_xyxy[each.truth.known] / (each.shape[::-1] * 2) * view.extent
        largest = known[np.argsort(-(known[:, 2:] - known[:, :2]).prod(1))[:2]]
        corner = rng.uniform(0, 0.8, (1, 2))
        scenery = np.hstack([corner, (corner + rng.uniform(0.05, 0.4, 2)).clip(0, 1)]) * view.extent
        described.append(view.describe(np.concatenate([largest, scenery])))
    return to_bytes(rng.permutation(np.concatenate(described))[:_BOXES])
