"""What the road network says each part of a frame shows."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from cgs_perception.candidates import SURFACE_STRIDE, SURFACES, Candidates
from cgs_perception.detections import Flags, Floats, Frame, Indices


def extent_in_cells(candidates: Candidates, stride: int, map_shape: tuple[int, ...]) -> Floats:
    """(4,) the frame's width and height in a map's cells, twice. Rounding may have put it past the map's edge."""
    return np.tile(np.minimum(candidates.view_hw / stride, map_shape, dtype=np.float32)[::-1], 2)


@dataclass(frozen=True, eq=False)
class SurfaceMap:
    labels: Frame
    """(h, w) each cell's place in `SURFACES`. The last row and column may reach past the frame."""
    certainty: Floats
    extent: Floats
    """(4,) the frame's width and height in cells, twice: shares of the frame times this are cells."""

    @classmethod
    def of(cls, candidates: Candidates) -> SurfaceMap:
        extent = extent_in_cells(candidates, SURFACE_STRIDE, candidates.surfaces.shape[1:])
        columns, rows = np.ceil(extent[:2] - 0.01).astype(int).clip(1)
        labels, certainty = candidates.surfaces[:, :rows, :columns]
        return cls(labels.astype(np.uint8), certainty, extent)

    def showing(self, *surfaces: int) -> Flags:
        wanted = np.zeros(len(SURFACES), bool)
        wanted[list(surfaces)] = True
        return np.asarray(wanted.take(self.labels))

    def cells(self, boxes: Floats) -> Indices:
        """(N, 4) boxes, as shares of the frame, to the xyxy ranges of the cells that they touch."""
        scaled = boxes.clip(0, 1) * self.extent
        cells = np.hstack([np.floor(scaled[:, :2]), np.ceil(scaled[:, 2:])]).astype(int)
        return np.asarray(np.minimum(cells, self.labels.shape[::-1] * 2))

    def share(self, boxes: Floats, *surfaces: int) -> Floats:
        """How much of each box shows those surfaces."""
        sums, (x0, y0, x1, y1) = cv2.integral(self.showing(*surfaces).view(np.uint8)), self.cells(boxes).T
        return np.asarray((sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0]) / ((x1 - x0) * (y1 - y0)).clip(1))

    def covered_by(self, boxes: Floats) -> Flags:
        covered = np.zeros(self.labels.shape, bool)
        for x0, y0, x1, y1 in self.cells(boxes).tolist():
            covered[y0:y1, x0:x1] = True
        return covered
