"""How the road really lies against the camera's given pose, from things of known size and from the road's far end."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cgs_perception.detections import Floats
from cgs_perception.scene.sightings import Sightings

UNEVEN_M = 0.1
"""How far the ground under a thing of known size lies from the road's plane, with camber and kerbs."""

_TILTS = np.radians(np.linspace(-5, 5, 201))
_TAILS = 4
"""Student's degrees of freedom. With heavy tails, a child or a toy car moves the horizon little."""
_FAR_END_SIGMA = np.radians(1)
_PITCHING_S = 0.5
_SETTLING_S = 20.0
_DISAGREEING, _PATIENCE_S = np.radians(1), 10.0


@dataclass(frozen=True)
class Tilt:
    """The camera looks down at the road by this much more than its pose says, in radians."""

    mean: float
    variance: float

    def given(self, log_likelihood: Floats) -> Tilt:
        if not log_likelihood.any():
            return self
        log_weights = log_likelihood + _student(self.mean, self.variance)
        weights = np.exp(log_weights - log_weights.max())
        mean = float(weights @ _TILTS / weights.sum())
        return Tilt(mean, min(float(weights @ (_TILTS - mean) ** 2 / weights.sum()), 2 * self.variance))


def evidence(seen: Sightings, height_m: float, edge_sigma: float, road_rise: float = 0.0) -> Floats:
    """A frame's log-likelihood of each tilt. `road_rise` is how far above the pose's horizon road is seen."""
    nearness, variance = (each[seen.whole] for each in seen.nearness_by_size(height_m, edge_sigma))
    tilts = height_m * nearness - seen.drop[seen.whole]
    variances = height_m**2 * variance + (UNEVEN_M * nearness) ** 2
    total = _student(tilts[:, None], variances[:, None]).sum(0)
    if road_rise > 0:  # No road lies above the true horizon.
        total += np.where(road_rise > _TILTS, _student(road_rise, _FAR_END_SIGMA**2), 0)
    return np.asarray(total)


def _student(mean: float | Floats, variance: float | Floats) -> Floats:
    return np.asarray(-(_TAILS + 1) / 2 * np.log1p((_TILTS - mean) ** 2 / (_TAILS * variance)))


class Horizon:
    """One camera's tilt over time: quick pitching, around an offset that is learnt slowly."""

    def __init__(self, pitch_sigma_deg: float) -> None:
        self._variance = float(np.radians(pitch_sigma_deg)) ** 2
        self._offset = self._disagreed_s = 0.0
        self._tilt = Tilt(0, self._variance)

    def update(self, log_likelihood: Floats, step_s: float | None) -> Tilt:
        """`step_s` is None for a frame with no recent predecessor, which is judged alone."""
        if step_s is None:
            self._offset = self._disagreed_s = 0.0
            self._tilt = Tilt(0, self._variance).given(log_likelihood)
            return self._tilt
        kept = np.exp(-step_s / _PITCHING_S)
        # Successive frames show the same things with the same errors, so only the mean is carried on.
        expected = Tilt(self._offset + kept * (self._tilt.mean - self._offset), self._variance)
        now = Tilt(self._offset, self._variance).given(log_likelihood)
        self._tilt = Tilt((expected.mean + now.mean) / 2, now.variance + (expected.mean - now.mean) ** 2 / 4)
        if log_likelihood.any():
            self._offset += (now.mean - self._offset) * step_s / _SETTLING_S
            self._disagreed_s = self._disagreed_s + step_s if abs(self._offset) > _DISAGREEING else 0
        return self._tilt

    @property
    def complaint(self) -> str:
        """Empty unless the picture has long disagreed with the pose."""
        if self._disagreed_s < _PATIENCE_S:
            return ""
        way = "lower" if self._offset > 0 else "higher"
        return (
            f"the camera seems to look {abs(np.degrees(self._offset)):.0f}° {way} than its pose says: check its pitch"
        )
