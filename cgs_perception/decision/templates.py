"""Finding a taught class anywhere in a frame, even where neither the detector nor the head proposes a box.

A template is a linear score over a box's 3x3 parts and the four strips around it, trained to predict the box's IoU
with the object. Boxes here are xyxy in cells of the feature map.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from cgs_perception.boxes import areas, overlaps
from cgs_perception.candidates import MAP_STRIDE, Candidates
from cgs_perception.detections import Floats, Indices
from cgs_perception.network_spec import resized_shape

_PARTS = [(x / 3, y / 3, (x + 1) / 3, (y + 1) / 3) for x in range(3) for y in range(3)]
REGIONS = np.array([*_PARTS, (-0.25, 0, 0, 1), (1, 0, 1.25, 1), (0, -0.25, 1, 0), (0, 1, 1, 1.25)], np.float32)
MIRRORED = np.array([6, 7, 8, 3, 4, 5, 0, 1, 2, 10, 9, 11, 12])
"""Where each region lands when the picture is flipped."""

_MIDDLE = np.array([[0.125, 0.125, 0.875, 0.875]], np.float32)
_SHIFTS = ((1, 0, 1, 0), (0, 1, 0, 1))
_MOVES = np.concatenate([np.zeros((1, 4)), np.eye(4), -np.eye(4), _SHIFTS, np.negative(_SHIFTS)]).astype(np.float32)
_STEPS = (0.25, 0.15, 0.1, 0.06, 0.04)
_SIZES = 2.5 * 1.45 ** np.arange(9)
_ASPECT_COST = 0.1
_LEAST_AREA = 0.3
_SEEDS_FROM = 500
_REMAP_ROWS = 32000
"""The most that `cv2.remap` takes."""


@dataclass(frozen=True, eq=False)
class View:
    """One frame's feature map, and the boxes that the network proposed on it."""

    cells: Floats
    """(H, W, F)."""
    extent: Floats
    """(4,) the frame's width and height in cells, twice: shares of the frame times this are cells."""
    proposals: Floats

    @classmethod
    def of(cls, candidates: Candidates, shape: tuple[int, int], input_size: tuple[int, int]) -> View:
        extent = np.array(resized_shape(*shape, input_size)[::-1] * 2, np.float32) / MAP_STRIDE
        columns, rows = np.ceil(extent[:2]).astype(int)
        boxes = candidates.boxes_xyxy.clip(0, 1) * extent
        return cls(
            np.asarray(candidates.feature_map[:rows, :columns], np.float32), extent, boxes[areas(boxes) > _LEAST_AREA]
        )

    def describe(self, boxes: Floats) -> Floats:
        """(N, len(REGIONS), F): what a template weighs."""
        return _means(_integral(self.cells), boxes, REGIONS)

    def pool(self, boxes: Floats) -> Floats:
        """(N, F), as `Candidates.features` is for the network's own boxes."""
        return _means(_integral(self.cells), boxes, _MIDDLE)[:, 0]


@dataclass(frozen=True, eq=False)
class Template:
    weights: Floats
    """(len(REGIONS), F)."""
    bias: float
    aspect: float
    """The examples' usual width over height."""

    def search(self, view: View, count: int) -> tuple[Floats, Floats]:
        """The best boxes and their scores: a sliding window and the proposals give seeds, which then climb."""
        score = self._scorer(view)
        boxes = np.concatenate([view.proposals, _windows(*view.extent[:2].tolist(), self.aspect)])
        boxes = boxes[_apart(boxes, score(boxes), count)]
        for step in _STEPS:
            sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
            moved = (boxes[:, None] + step * _MOVES * sides[:, None]).clip(0, view.extent)
            boxes = moved[np.arange(len(boxes)), score(moved.reshape(-1, 4)).reshape(moved.shape[:2]).argmax(1)]
        return boxes, score(boxes)

    def _scorer(self, view: View) -> Callable[[Floats], Floats]:
        # The score is linear, so each region's weights apply to the map once instead of to every box.
        sums = _integral(view.cells @ self.weights.T)

        def score(boxes: Floats) -> Floats:
            sides = (boxes[:, 2:] - boxes[:, :2]).clip(0.01)
            stretch = np.log(sides[:, 0] / sides[:, 1] / self.aspect)
            fit = _means(sums, boxes, REGIONS, own_channel=True).sum(1)
            return np.asarray(fit + self.bias - _ASPECT_COST * stretch**2, np.float32)

        return score


@lru_cache(maxsize=256)
def _windows(width: float, height: float, aspect: float) -> Floats:
    found = [np.array([[0, 0, width, height]])]
    for across, down in zip(_SIZES * aspect**0.5, _SIZES / aspect**0.5, strict=True):
        if across <= 1.2 * width and down <= 1.2 * height:
            axes = (
                np.arange(0.4 * s, end - 0.3 * s, max(1.5, 0.4 * s)) for s, end in ((across, width), (down, height))
            )
            centres = np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)
            found.append(np.hstack([centres - (across / 2, down / 2), centres + np.array([across / 2, down / 2])]))
    return np.concatenate(found).clip(0, (width, height) * 2).astype(np.float32)


def _apart(boxes: Floats, scores: Floats, count: int) -> Indices:
    order = np.argsort(-scores)[:_SEEDS_FROM]
    chosen: list[int] = []
    while len(order) and len(chosen) < count:
        chosen.append(order[0])
        order = order[1:][overlaps(boxes[order[:1]], boxes[order[1:]])[0][0] <= 0.5]
    return np.array(chosen)


def _integral(cells: Floats) -> Floats:
    return np.pad(cells, ((1, 0), (1, 0), (0, 0))).cumsum(0).cumsum(1)


def _means(sums: Floats, boxes: Floats, regions: Floats, *, own_channel: bool = False) -> Floats:
    """The (N, R, C) mean over each region of each box; with `own_channel`, (N, R): channel r over region r."""
    corners = np.tile(boxes[:, :2], 2)[:, None] + regions * np.tile(boxes[:, 2:] - boxes[:, :2], 2)[:, None]
    area = np.maximum((corners[..., 2] - corners[..., 0]) * (corners[..., 3] - corners[..., 1]), 0.05)
    rows, columns, channels = sums.shape
    x = corners[..., [0, 2, 0, 2]].clip(0, columns - 1).astype(np.float32)
    y = corners[..., [1, 1, 3, 3]].clip(0, rows - 1).astype(np.float32)
    signs = np.array([1, -1, -1, 1], np.float32)
    if own_channel:  # The channels, stacked into one tall image, are read in one call.
        tall = np.ascontiguousarray(sums.transpose(2, 0, 1), np.float32).reshape(-1, columns)
        y += rows * np.arange(channels, dtype=np.float32)[:, None]
        pieces = (np.array_split(places.reshape(len(x), -1), 1 + len(x) // _REMAP_ROWS) for places in (x, y))
        read = np.concatenate([cv2.remap(tall, xs, ys, cv2.INTER_LINEAR) for xs, ys in zip(*pieces, strict=True)])
        return np.asarray(read.reshape(x.shape) @ signs / area)
    left, top = np.minimum(x.astype(int), columns - 2), np.minimum(y.astype(int), rows - 2)
    total = np.zeros((*area.shape, channels), np.float32)
    for row, column in ((top, left), (top, left + 1), (top + 1, left), (top + 1, left + 1)):
        weights = (signs * (1 - np.abs(y - row)) * (1 - np.abs(x - column))).astype(np.float32)
        total += np.einsum("nrk,nrkc->nrc", weights, sums[row, column])
    return np.asarray(total / area[..., None], np.float32)
