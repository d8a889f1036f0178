"""Tracks in metres: a constant-velocity Kalman filter for each id, and the time to collision."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cgs_perception.detections import Flags, Floats, Indices
from cgs_perception.scene.ground import GroundSettings, Placements
from cgs_perception.scene.tracking import MEMORY_S

_SPEED_SIGMAS = np.array([20.0, 3.0])
"""Of a new thing, along x and y, in m/s."""
_ACCELERATION = 2.0
"""In m/s² over one second, of things and of the vehicle."""
_CHANGING = 0.3
"""The share of a range's deviation that changes from frame to frame. The rest is a bias, which no filter removes."""
_JUMP = 3 / _CHANGING
"""A thing that is this many of the changing deviations from where it was expected starts afresh."""
_KNOWN_SPEED_SIGMA = 8.0
_LEAST_CLOSING = 0.3
_LEAST_STEERED = 0.5
"""Below this speed, in m/s, the corridor is straight."""


class EgoMotion(NamedTuple):
    """In the vehicle's frame, in m/s and rad/s."""

    forward: float = 0.0
    leftward: float = 0.0
    yaw_rate: float = 0.0


@dataclass(frozen=True, eq=False)
class Motions:
    """Row for row with the placements."""

    velocities: Floats
    """(G, 2) relative to the vehicle, in its frame. NaN until a thing has been followed for long enough."""
    times_to_collision: Floats
    """(G,) in seconds. Infinite for a thing that is not nearing in the corridor; NaN while its speed is unknown."""
    in_corridor: Flags
    """(G,) the footprint overlaps the strip that the vehicle is about to sweep."""


class MotionFilter:
    """One camera's. A state is x, y and the velocity over the ground, or relative to the vehicle with no odometry."""

    def __init__(self, settings: GroundSettings) -> None:
        self._settings = settings
        self._ego: EgoMotion | None = None
        self._ids: Indices = np.empty(0, int)
        self._unseen_s: Floats = np.empty(0)
        self._states: Floats = np.empty((0, 4))
        self._covariances: Floats = np.empty((0, 4, 4))

    def update(
        self, placed: Placements, ids: Indices, unsteady: Flags, step_s: float | None, ego: EgoMotion | None
    ) -> tuple[Placements, Motions]:
        """The placements at their filtered positions. `step_s` is None for a frame with no recent predecessor.

        All of an `unsteady` thing's deviation may change from frame to frame.
        """
        own = ego or EgoMotion()
        if (ego is None) != (self._ego is None):  # Odometry came or went: the relative velocities stay as they are.
            self._states[:, 2:] += np.subtract(own[:2], (self._ego or EgoMotion())[:2])
        self._ego = ego
        self._predict(step_s or 0, own)
        self._keep((self._unseen_s <= MEMORY_S) & (step_s is not None))

        measured, spread = placed.positions[:, :2], placed.covariances[:, :2, :2]
        noise = spread * np.where(placed.doubtful | unsteady, 1, _CHANGING)[:, None, None] ** 2 + 0.01 * np.eye(2)
        states, covariances = np.hstack([measured, np.zeros_like(measured)]), np.zeros((len(ids), 4, 4))
        covariances[:, :2, :2], covariances[:, 2:, 2:] = noise, np.diag(_SPEED_SIGMAS**2)
        rows, tracks = np.nonzero(ids[:, None] == self._ids)
        after, its_covariances, fits = _corrected(
            self._states[tracks], self._covariances[tracks], measured[rows], noise[rows]
        )
        coasting = placed.cut_off[rows] & ~placed.scanned[rows]  # Such a box says only that the thing is no farther.
        after[coasting], its_covariances[coasting] = self._states[tracks[coasting]], self._covariances[tracks[coasting]]
        states[rows[fits]], covariances[rows[fits]] = after[fits], its_covariances[fits]

        self._keep(~np.isin(self._ids, ids))
        self._ids, self._unseen_s = np.concatenate([self._ids, ids]), np.append(self._unseen_s, np.zeros(len(ids)))
        self._states, self._covariances = np.vstack([self._states, states]), np.vstack([self._covariances, covariances])
        placed = _moved(placed, states[:, :2])
        known = (covariances[:, 2, 2] <= _KNOWN_SPEED_SIGMA**2)[:, None]
        # With odometry, a new thing is taken to stand still.
        velocities = np.where(known | (ego is not None), states[:, 2:] - own[:2], np.nan)
        return placed, _motions(placed, velocities, own, self._settings)

    def _predict(self, step_s: float, ego: EgoMotion) -> None:
        sin, cos = np.sin(ego.yaw_rate * step_s), np.cos(ego.yaw_rate * step_s)
        turn = np.array([[cos, sin], [-sin, cos]])
        step = np.zeros((4, 4))
        step[:2, :2], step[:2, 2:], step[2:, 2:] = turn, turn * step_s, turn
        noise = np.diag(np.repeat([step_s**3 / 3, step_s], 2)) + step_s**2 / 2 * (np.eye(4, k=2) + np.eye(4, k=-2))
        self._states = (self._states - (ego.forward * step_s, ego.leftward * step_s, 0, 0)) @ step.T
        self._covariances = step @ self._covariances @ step.T + _ACCELERATION**2 * noise
        self._unseen_s = self._unseen_s + step_s

    def _keep(self, kept: Flags) -> None:
        self._ids, self._unseen_s = self._ids[kept], self._unseen_s[kept]
        self._states, self._covariances = self._states[kept], self._covariances[kept]


def _corrected(states: Floats, covariances: Floats, measured: Floats, noise: Floats) -> tuple[Floats, Floats, Flags]:
    """The Kalman update, and whether each measurement was near enough to belong to its track."""
    surprise, inverse = (measured - states[:, :2])[..., None], np.linalg.inv(covariances[:, :2, :2] + noise)
    gain = covariances[:, :, :2] @ inverse
    fits = (surprise * (inverse @ surprise)).sum((1, 2)) <= _JUMP**2
    return states + (gain @ surprise)[..., 0], covariances - gain @ covariances[:, :2], fits


def _moved(placed: Placements, filtered: Floats) -> Placements:
    """A filter lags, so it may put a thing only one deviation beyond where it was measured, and none if cut off."""
    facing = np.stack([np.cos(placed.yaws), np.sin(placed.yaws)], 1)
    shift = filtered - placed.positions[:, :2]
    farther = (shift * facing).sum(1)
    sigmas = np.sqrt(np.einsum("gi,gij,gj->g", facing, placed.covariances[:, :2, :2], facing))
    reach = placed.reaches[:, 0]
    # A cut-off footprint already covers the way to the vehicle: the face slides along it.
    allowed = np.where(reach > 0, farther.clip(-reach, 0), np.minimum(farther, sigmas))
    shift = np.where(reach[:, None] > 0, facing * allowed[:, None], shift + facing * (allowed - farther)[:, None])
    positions, reaches, sizes = placed.positions.copy(), placed.reaches.copy(), placed.sizes.copy()
    positions[:, :2] += shift
    reaches[:, 0] += allowed * (reach > 0)
    sizes[:, 0] -= allowed * (reach > 0)
    return replace(placed, positions=positions, reaches=reaches, sizes=sizes)


def _motions(placed: Placements, velocities: Floats, ego: EgoMotion, settings: GroundSettings) -> Motions:
    x, y, _ = placed.positions.T
    curvature = ego.yaw_rate / ego.forward if abs(ego.forward) >= _LEAST_STEERED else 0
    # The distance from the vehicle's circle, in a form that also holds for a straight line.
    aside = (2 * y - curvature * (x**2 + y**2)) / (1 + np.hypot(curvature * x, 1 - curvature * y))
    half = (np.abs(np.cos(placed.yaws)) * placed.sizes[:, 1] + np.abs(np.sin(placed.yaws)) * placed.sizes[:, 0]) / 2
    way = -1 if ego.forward <= -_LEAST_STEERED else 1
    in_corridor = (np.abs(aside) <= settings.corridor_m / 2 + half) & (way * placed.centres[:, 0] > 0)
    gap, closing = np.maximum(way * x - (way > 0) * settings.front_m, 0), -way * velocities[:, 0]
    seconds = np.where(closing < _LEAST_CLOSING, np.inf, gap / np.maximum(closing, _LEAST_CLOSING))
    return Motions(velocities, np.where(in_corridor, seconds, np.inf), in_corridor)
