"""The road that was seen to be free: followed up each column of the picture, from the vehicle to where it ends."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from cgs_perception.candidates import BODY, HIDDEN, OBSTACLE, PAVEMENT, ROAD, ROAD_USER, WALL
from cgs_perception.decision.surface_map import SurfaceMap
from cgs_perception.detections import Flags, Floats, Indices

DRIVABLE = {"road": (ROAD,), "paved": (ROAD, PAVEMENT)}
"""`paved` adds footways and indoor floors."""

_FRINGE = 3
"""Cells above the body's outline in which the road need not have begun."""
_SURE = 0.6
_LEAST_AHEAD = 0.012
"""The share of the middle half of the picture that must be free road."""
_WALL_ROWS, _WALL_SHARE, _WALL_COLUMNS = 10, 0.8, 9
_WALL_SLACK = 2


@dataclass(frozen=True, eq=False)
class RoadSeen:
    """Rows and columns are those of the surface map."""

    near: Indices
    """(w,) the first row of the vehicle's body, or the number of rows."""
    far: Indices
    """(w,) the first row of free road; `near` where there is none."""
    walled: Flags
    """(w,) the road ends at something upright that has no box."""
    rows: int
    extent: Floats
    """(2,) the frame's width and height in cells."""

    @property
    def enough(self) -> bool:
        """Whether so much road was seen ahead that finding nothing on it means something."""
        ahead = (self.near - self.far)[len(self.far) // 4 : len(self.far) - len(self.far) // 4]
        return bool(ahead.mean() >= _LEAST_AHEAD * self.rows)

    def withheld(self) -> RoadSeen:
        """With no road free."""
        return replace(self, far=self.near, walled=self.walled & (self.far == self.near))

    def edge(self, shape: tuple[int, int]) -> Floats:
        """(w, 2) where the road ends in each column, in pixels of a frame of that (height, width)."""
        cells = np.stack([np.arange(len(self.far)) + 0.5, self.far], 1)
        return np.asarray((cells / self.extent).clip(0, 1) * shape[::-1])


def follow_road(surfaces: SurfaceMap, boxes: Floats, body: Floats, drivable: tuple[int, ...]) -> RoadSeen:
    """`boxes`, as shares of the frame, hide whatever lies behind them. `body` is the outline of the vehicle."""
    rows, columns = surfaces.labels.shape
    boxed = surfaces.covered_by(boxes)
    solid = boxed | (surfaces.showing(OBSTACLE, ROAD_USER, HIDDEN) & (surfaces.certainty >= _SURE))
    road = cv2.medianBlur(surfaces.showing(*drivable).view(np.uint8), 3).view(bool) & ~solid
    outline = body[(np.arange(columns) * len(body)) // columns]
    start, row = np.where(outline < 1, np.round(outline * surfaces.extent[1]), rows), np.arange(rows)[:, None]
    # The outline is coarse, so the road begins at the first cell of it in the fringe, or above any more of the body.
    fringe = (row >= start) | ((row >= start - _FRINGE) & ~road & ~solid & (outline < 1))
    near = _end_of_run(fringe | (surfaces.showing(BODY) & ~boxed & (outline < 1)))
    near = np.maximum(near, np.where(boxed, row + 1, 0).max(0))  # A foot may stand where the bonnet was expected.
    ends = _end_of_run(road | (row >= near))
    # The last cell may be partly what ends the road, and so may a neighbour's.
    far = cv2.dilate((ends + 1).astype(np.int16)[None], np.ones((1, 3), np.uint8))[0]
    far = np.minimum(far, near)
    walled = _walled(surfaces, ends, boxed, far - ends <= _WALL_SLACK)
    return RoadSeen(near, far, walled, rows, surfaces.extent[:2])


def _end_of_run(passable: Flags) -> Indices:
    """In each column, the top row of the run of passable cells that reaches the bottom."""
    upwards = np.vstack([passable[::-1], np.zeros((1, passable.shape[1]), bool)])
    return np.asarray(len(passable) - upwards.argmin(0))


def _walled(surfaces: SurfaceMap, ends: Indices, boxed: Flags, at_own_end: Flags) -> Flags:
    """Where a nearer thing beside a column has drawn its edge in, the edge is not the foot of the wall behind."""
    rows, columns = (ends - np.arange(1, _WALL_ROWS + 1)[:, None]).clip(0), np.arange(len(ends))
    labels = surfaces.labels[rows, columns]
    upright = ((labels == WALL) | (labels == OBSTACLE)) & (surfaces.certainty[rows, columns] >= _SURE)
    walled = ((upright & ~boxed[rows, columns]).mean(0) >= _WALL_SHARE) & at_own_end
    return np.asarray(cv2.morphologyEx(walled.view(np.uint8)[None], cv2.MORPH_OPEN, np.ones((1, _WALL_COLUMNS)))[0] > 0)


class WallEvidence:
    """A wall is confirmed as an unknown is: once it has persisted, or at once in a frame that is judged alone."""

    def __init__(self, confirm_s: float) -> None:
        self._confirm_s = confirm_s
        self._seconds: Floats = np.empty(0)

    def confirmed(self, road: RoadSeen, step_s: float | None) -> RoadSeen:
        """`step_s` is None for a frame with no recent predecessor."""
        if step_s is None or len(self._seconds) != len(road.walled):
            self._seconds = np.where(road.walled, self._confirm_s, -np.inf)
        else:
            nearby = cv2.dilate(self._seconds[None], np.ones((1, _WALL_COLUMNS), np.uint8))[0]
            self._seconds = np.where(road.walled, np.maximum(nearby + step_s, 0), -np.inf)
        return replace(road, walled=self._seconds >= self._confirm_s - 1e-3)
