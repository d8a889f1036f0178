"""What a taught class looks like, and the feature map that it is sought in.

A template is a linear score over a box's 3x3 parts and the four strips around it, trained to predict the box's IoU
with the object. Boxes here are xyxy in cells of the feature map.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cgs_perception.boxes import areas
from cgs_perception.candidates import MAP_STRIDE, Candidates
from cgs_perception.decision.surface_map import extent_in_cells
from cgs_perception.detections import Floats

_PARTS = [(x / 3, y / 3, (x + 1) / 3, (y + 1) / 3) for x in range(3) for y in range(3)]
REGIONS = np.array([*_PARTS, (-0.25, 0, 0, 1), (1, 0, 1.25, 1), (0, -0.25, 1, 0), (0, 1, 1, 1.25)], np.float32)
MIRRORED = np.array([6, 7, 8, 3, 4, 5, 0, 1, 2, 10, 9, 11, 12])
"""Where each region lands when the picture is flipped."""
LEAST_REGION = 0.05
"""A smaller region's sum is divided by this area instead of its own."""
CORNER_XS, CORNER_YS, CORNER_SIGNS = [0, 2, 0, 2], [1, 1, 3, 3], np.array([1, -1, -1, 1], np.float32)
"""A box's sum is that of an integral image at these of its coordinates, with these signs."""

_MIDDLE = np.array([[0.125, 0.125, 0.875, 0.875]], np.float32)
_LEAST_AREA = 0.3


@dataclass(frozen=True, eq=False)
class Template:
    weights: Floats
    """(len(REGIONS), F)."""
    bias: float
    aspect: float
    """The examples' usual width over height."""


@dataclass(frozen=True, eq=False)
class View:
    """One frame's feature map, and the boxes that the network proposed on it."""

    cells: Floats
    """(H, W, F)."""
    extent: Floats
    """(4,) the frame's width and height in cells, twice: shares of the frame times this are cells."""
    proposals: Floats

    @classmethod
    def of(cls, candidates: Candidates) -> View:
        extent = extent_in_cells(candidates, MAP_STRIDE, candidates.feature_map.shape[:2])
        columns, rows = np.ceil(extent[:2]).astype(int)
        boxes = candidates.boxes_xyxy.clip(0, 1) * extent
        return cls(
            np.asarray(candidates.feature_map[:rows, :columns], np.float32), extent, boxes[areas(boxes) > _LEAST_AREA]
        )

    def describe(self, boxes: Floats) -> Floats:
        """(N, len(REGIONS), F): what a template weighs."""
        return _means(self.cells, boxes, REGIONS)

    def pool(self, boxes: Floats) -> Floats:
        """(N, F), as `Candidates.features` is for the network's own boxes."""
        return _means(self.cells, boxes, _MIDDLE)[:, 0]


def _integral(cells: Floats) -> Floats:
    sums = np.zeros((cells.shape[0] + 1, cells.shape[1] + 1, cells.shape[2]), np.float32)
    for row, values in enumerate(cells):  # Ten times as quick as `cumsum`, which takes one number at a time.
        np.add(sums[row, 1:], values, out=sums[row + 1, 1:])
    for column in range(1, cells.shape[1]):
        sums[:, column + 1] += sums[:, column]
    return sums


def _means(cells: Floats, boxes: Floats, regions: Floats) -> Floats:
    """The (N, R, F) mean over each region of each box. What lies outside the map counts as 0."""
    if not len(boxes):
        return np.empty((0, len(regions), cells.shape[2]), np.float32)
    corners = np.tile(boxes[:, :2], 2)[:, None] + regions * np.tile(boxes[:, 2:] - boxes[:, :2], 2)[:, None]
    area = np.maximum((corners[..., 2] - corners[..., 0]) * (corners[..., 3] - corners[..., 1]), LEAST_REGION)
    sums, (rows, columns, _) = _integral(cells), cells.shape
    x = corners[..., CORNER_XS].clip(0, columns).astype(np.float32)
    y = corners[..., CORNER_YS].clip(0, rows).astype(np.float32)
    left, top = np.minimum(x.astype(int), columns - 1), np.minimum(y.astype(int), rows - 1)
    total = np.zeros((*area.shape, cells.shape[2]), np.float32)
    for row, column in ((top, left), (top, left + 1), (top + 1, left), (top + 1, left + 1)):
        weights = (CORNER_SIGNS * (1 - np.abs(y - row)) * (1 - np.abs(x - column))).astype(np.float32)
        total += np.einsum("nrk,nrkc->nrc", weights, sums[row, column])
    return np.asarray(total / area[..., None], np.float32)
