"""Ranges from the points of a lidar or a depth camera: the nearest cluster in each box that is not ground."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cgs_perception.detections import Flags, Floats
from cgs_perception.scene.camera_model import Lens
from cgs_perception.scene.pose import CameraPose
from cgs_perception.scene.sightings import Sightings

_NEAREST_M = 0.2
_BULGE = 0.1
"""How far a lens may bend a box's edge beyond its corners, as a share of its size."""
_CELL_M, _STEP_M = 0.25, 0.08
"""A point is on something upright if another in its cell of the ground is this much lower."""
_CLEAR_M, _STEEPEST = 0.3, 0.04
"""A point is not ground either if it is this high, above a road that climbs at this slope."""
_GAP_M, _GAP_SHARE = 0.5, 0.02
_LEAST_POINTS, _LEAST_SHARE = 2, 0.15
_SHORT_CAR_M, _LONGEST_M = 3.5, 4.5
_SIDE = 0.01
_SMALLEST_VEHICLE = 0.75
"""Of its class's height. A cluster that would make a vehicle smaller is something in front of it."""
_SIGMA_M, _SIGMA_SHARE = 0.15, 0.015


class Scan(NamedTuple):
    points: Floats
    """(P, 3) in the camera's optical frame."""
    sigma_m: float = 0.0
    """How far things may have moved between the scan and the picture."""


def scan_ranges(
    scan: Scan, boxes_xyxy: Floats, seen: Sightings, camera: Lens, pose: CameraPose
) -> tuple[Floats, Floats]:
    """(N,) the range of each near face along its `facing`, NaN where the scan shows none; and its deviation."""
    optical = _towards_boxes(scan.points, boxes_xyxy, camera)
    x, y = camera.pixels(optical).T
    x0, y0, x1, y1 = boxes_xyxy.T[..., None]
    inside = (x >= x0) & (x <= x1) & (y >= y0) & (y <= y1)
    boxed = inside.any(0)
    points, inside = optical[boxed] @ pose.matrix[:3, :3].T, inside[:, boxed]
    free, ranges = _upright(points, pose.height), np.full(len(boxes_xyxy), np.nan)
    nearest_m = np.where(seen.vehicle & seen.whole, _SMALLEST_VEHICLE / seen.nearness_by_size(pose.height, 0)[0], 0)
    at_a_side = np.minimum(x0, camera.width - x1)[:, 0] < _SIDE * camera.width
    leaving = seen.vehicle & seen.cut_off & at_a_side
    for row in np.argsort(-seen.drop):  # The nearest first, so that it takes its points from the boxes behind it.
        ahead = points[:, 0] * seen.facing[row].real + points[:, 1] * seen.facing[row].imag
        own = inside[row] & free
        ranges[row], farthest_m = _nearest_cluster(np.sort(ahead[own]), nearest_m[row])
        free &= ~(own & (ahead <= min(farthest_m, ranges[row] + _LONGEST_M)))
        if leaving[row]:  # Its far end is in the picture, and the rest of its length is beside the camera.
            ranges[row] = np.clip(farthest_m - _SHORT_CAR_M, ranges[row] / 2, ranges[row])
    return ranges, np.hypot(_SIGMA_M + _SIGMA_SHARE * ranges, scan.sigma_m)


def _towards_boxes(points: Floats, boxes_xyxy: Floats, camera: Lens) -> Floats:
    """The points in a pyramid around each box, which is much quicker to find than where the lens puts each point."""
    rays = camera.rays(boxes_xyxy[:, [0, 1, 2, 1, 0, 3, 2, 3]].reshape(-1, 2).astype(float))
    slopes = (rays[:, :2] / np.maximum(rays[:, 2:], 1e-3)).reshape(-1, 4, 2)
    low, high = slopes.min(1), slopes.max(1)
    low, high = low - _BULGE * (high - low), high + _BULGE * (high - low)
    x, y, z = points.T
    near = np.flatnonzero((z > _NEAREST_M) & (y >= low[:, 1].min() * z) & (y <= high[:, 1].max() * z))
    across = x[near] / z[near]
    spans = np.sort(np.stack([low[:, 0], high[:, 0]]), 1).astype(across.dtype)
    return np.asarray(points[near[np.searchsorted(spans[0], across) > np.searchsorted(spans[1], across)]])


def _upright(points: Floats, height_m: float) -> Flags:
    cells = np.floor(points[:, :2] / _CELL_M).astype(np.int64)
    _, cell = np.unique((cells[:, 0] << 32) + cells[:, 1], return_inverse=True)
    lowest = np.full(len(points), np.inf)
    np.minimum.at(lowest, cell, points[:, 2])
    high = points[:, 2] + height_m > _CLEAR_M + _STEEPEST * np.hypot(points[:, 0], points[:, 1])
    stepped = np.zeros(len(points), bool)
    stepped[cell[points[:, 2] > lowest[cell] + _STEP_M]] = True
    return np.asarray(high | stepped[cell])


def _nearest_cluster(ahead: Floats, expected_beyond_m: float) -> tuple[float, float]:
    """Where the first run of sorted ranges that is more than a stray begins and ends."""
    edges = np.r_[0, np.flatnonzero(np.diff(ahead) > _GAP_M + _GAP_SHARE * ahead[:-1]) + 1, len(ahead)]
    counts = np.diff(edges)
    large = np.flatnonzero(counts >= max(_LEAST_POINTS, _LEAST_SHARE * counts.max()))
    if not len(large):
        return np.nan, np.nan
    if len(likely := large[ahead[edges[large]] >= expected_beyond_m]) and counts[likely[0]] >= counts[large[0]]:
        large = likely
    first, count = edges[large[0]], counts[large[0]]
    return float(ahead[first + count // 50]), float(ahead[first + count - 1])
