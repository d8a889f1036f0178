"""Overlaps between boxes given as (x0, y0, x1, y1)."""

import numpy as np

from cgs_perception.detections import Floats

_TINY = 1e-12


def areas(boxes: Floats) -> Floats:
    sides = np.maximum(boxes[:, 2:] - boxes[:, :2], 0)
    return sides[:, 0] * sides[:, 1]


def overlaps(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """(N, 4) and (M, 4) boxes to two (N, M) matrices: the IoU, and the share of each first box inside each second."""
    width = np.minimum(first[:, None, 2], second[:, 2]) - np.maximum(first[:, None, 0], second[:, 0])
    height = np.minimum(first[:, None, 3], second[:, 3]) - np.maximum(first[:, None, 1], second[:, 1])
    shared = np.maximum(width, 0) * np.maximum(height, 0)
    own = np.maximum(areas(first), _TINY)[:, None]
    return shared / (own + areas(second) - shared), shared / own
