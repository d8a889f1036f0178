"""The road that was seen, in metres: its far edge in each direction, and a grid of free, blocked and unseen cells."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from cgs_perception.detections import Floats
from cgs_perception.scene.camera_model import Lens
from cgs_perception.scene.pose import CameraPose
from cgs_perception.scene.road_seen import RoadSeen

FREE, BLOCKED, NOT_SEEN = 0, 100, -1
WALL_RANGE_M = 15.0
"""Farther off, a wall cannot be told from the scenery beyond a bend or a crest."""

_BEARING_STEP = np.radians(0.2)
"""A costmap's 5 cm cell at 14 m."""
_STEPS = 200
"""Along the range, for the rays and for the grid."""
_BEFORE, _ROAD, _ENDED = range(3)


@dataclass(frozen=True, eq=False)
class Reach:
    """For each direction, the distances from the camera's foot between which the road is free. Equal if none is."""

    near_m: Floats
    far_m: Floats


class GroundView:
    """Where each piece of a flat road lies in one camera's surface map. Making one takes a moment, so keep it."""

    def __init__(self, lens: Lens, pose: CameraPose, cells: tuple[float, float, int, int], range_m: float) -> None:
        """`cells` are the frame's width and height in cells, and the map's columns and rows."""
        self._lens, self._pose, self._range_m = lens, pose, range_m
        self.cell_m, self._foot = range_m / _STEPS, pose.matrix[:2, 3]
        self._distances = (np.arange(_STEPS) + 1) * self.cell_m
        bearings = np.arange(-np.pi, np.pi - 1e-9, _BEARING_STEP)
        ground = np.exp(1j * bearings)[:, None] * self._distances
        rays = np.stack([ground.real, ground.imag, np.full(ground.shape, -pose.height)], -1) @ pose.matrix[:3, :3]
        shares = lens.pixels(rays.reshape(-1, 3)).reshape(*ground.shape, 2) / (lens.width, lens.height)
        inside = np.asarray(((shares >= 0) & (shares < 1)).all(-1))
        column, row = np.moveaxis(np.where(inside[..., None], shares * cells[:2], 0).astype(np.int32), -1, 0)
        size = cells[2] * cells[3]
        # Two cells past the map stand for ground that is not yet in view, and for ground that has left it.
        places = np.where(inside, row.clip(max=cells[3] - 1) * cells[2] + column.clip(max=cells[2] - 1), size)
        places[~inside & np.logical_or.accumulate(inside, 1)] = size + 1
        used = np.asarray(inside.any(1))
        self._places = np.hstack([places[used], np.full((used.sum(), 1), size + 1)]).astype(np.intp)
        self._outward = np.stack([np.cos(bearings), np.sin(bearings)], 1)[used]
        self._lay_grid(ground[inside], np.where(used, used.cumsum() - 1, used.sum()))

    def _lay_grid(self, seen: NDArray[np.complex128], direction_of: NDArray[np.int64]) -> None:
        points = np.append(seen, 0)
        corners = np.array([[points.real.min(), points.imag.min()], [points.real.max(), points.imag.max()]])
        first, last = np.floor((corners + self._foot) / self.cell_m).astype(int)
        self.origin, (columns, rows) = first * self.cell_m, last - first + 1
        x, y = self.origin - self._foot + self.cell_m / 2
        centres = x + self.cell_m * np.arange(columns) + 1j * (y + self.cell_m * np.arange(rows))[:, None]
        self._direction = direction_of[
            np.round((np.angle(centres) + np.pi) / _BEARING_STEP).astype(int) % len(direction_of)
        ]
        self._distance = np.abs(centres).astype(np.float32)

    def reach(self, road: RoadSeen) -> Reach:
        row = np.arange(road.rows, dtype=np.int16)[:, None]
        states = (row < road.near.astype(np.int16)).view(np.uint8) + (row < road.far.astype(np.int16)).view(np.uint8)
        along = np.append(states.ravel(), np.array([_BEFORE, _ENDED], np.uint8)).take(self._places)
        begins, ends = (along > _BEFORE).argmax(1), (along == _ENDED).argmax(1)
        near_m = (begins + 1) * self.cell_m
        return Reach(near_m, np.where(ends > begins + 1, ends * self.cell_m, near_m))

    def short_of(self, reach: Reach, blocked: Floats) -> Reach:
        """With no road free behind any of those (P, 3) points, which may be nearer than their boxes' feet."""
        column, row = self._cells_of(blocked)
        far_m = np.append(reach.far_m, 0)
        nearest_m = np.full(len(far_m), np.inf, np.float32)
        np.minimum.at(nearest_m, self._direction[row, column], self._distance[row, column])
        # A cell is as wide as several directions, and as more of them the nearer it is.
        hit = np.flatnonzero(np.isfinite(nearest_m[:-1]))
        across = np.abs(np.arange(len(far_m)) - hit[:, None]) <= 0.5 * self.cell_m / _BEARING_STEP / np.maximum(
            nearest_m[hit, None], self.cell_m
        )
        limit_m = np.where(across, nearest_m[hit, None], np.inf).min(0, initial=np.inf)
        return Reach(reach.near_m, np.maximum(np.minimum(far_m, limit_m)[:-1], reach.near_m))

    def far_edge(self, reach: Reach) -> Floats:
        """(P, 3) the farthest free road in each direction that has any."""
        seen = reach.far_m > reach.near_m
        return self._on_road(self._outward[seen] * reach.far_m[seen, None])

    def walls(self, road: RoadSeen) -> Floats:
        """(P, 3) points, at most 10 cm apart, along the feet of the near walls."""
        if not road.walled.any():
            return np.empty((0, 3))
        columns = np.arange(4 * len(road.far)) / 4
        edge = road.edge((self._lens.height, self._lens.width))
        pixels = np.stack([np.interp(columns, np.arange(len(edge)), edge[:, 0]), edge[columns.astype(int), 1]], 1)
        rays = self._lens.rays(pixels[road.walled[columns.astype(int)]]) @ self._pose.matrix[:3, :3].T
        offsets = rays[:, :2] * self._pose.height / np.maximum(-rays[:, 2:], 1e-9)
        return self._on_road(offsets[np.hypot(*offsets.T) <= min(WALL_RANGE_M, self._range_m)])

    def grid(self, reach: Reach, blocked: Floats) -> NDArray[np.int8]:
        """Rows run along y and columns along x, from `origin`. `blocked` are (P, 3) points on obstacles."""
        # A cell is free only if all of it is, so the edge is drawn in by a cell.
        far_m = cv2.erode(reach.far_m.astype(np.float32)[None], np.ones((1, 3), np.uint8))[0] - self.cell_m
        near_m, far_m = (np.append(each, 0).astype(np.float32) for each in (reach.near_m, far_m))
        free = (self._distance >= near_m.take(self._direction)) & (self._distance < far_m.take(self._direction))
        grid = free.view(np.int8) + np.int8(NOT_SEEN)
        column, row = self._cells_of(blocked)
        grid[row, column] = BLOCKED
        return np.asarray(grid)

    def _cells_of(self, points: Floats) -> NDArray[np.int64]:
        """(2, C) the columns and rows of those of the points that lie on the grid."""
        column, row = cells = np.floor((points[:, :2] - self.origin) / self.cell_m).astype(np.int64).T
        rows, columns = self._distance.shape
        return np.asarray(cells[:, (column >= 0) & (column < columns) & (row >= 0) & (row < rows)])

    def _on_road(self, offsets: Floats) -> Floats:
        return np.hstack([offsets + self._foot, np.full((len(offsets), 1), self._pose.road_z)])
