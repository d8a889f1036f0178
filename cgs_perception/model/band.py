"""The band: rows of the canvas at full size, about the road's far end, where small things are far ones."""

import torch
from torch import Tensor

from cgs_perception.candidates import PAVEMENT, ROAD, SURFACE_STRIDE
from cgs_perception.network_spec import BAND_HEIGHT

ABOVE_FAR_END = 56
"""Rows of the band that lie above the far end, for what stands there."""
STEP = 16
"""The band moves in whole patches, so that a pixel's features depend little on where it starts."""

_WIDE_ENOUGH = 4.0
"""Cells of road that make a row count in full."""
_PAVEMENT_WORTH = 0.6
_LEAST_ROAD = 2.0
_USUAL_HORIZON = 0.45
_EDGE = 4.0


def far_end(surfaces: Tensor, view_hw: Tensor) -> Tensor:
    """From (S, h, w) probabilities, the (1,) first row of the longest run of road, as a share of the height."""
    rows, columns = (torch.arange(size, device=surfaces.device).float() for size in surfaces.shape[-2:])
    valid = (rows[:, None] * SURFACE_STRIDE < view_hw[0]) & (columns * SURFACE_STRIDE < view_hw[1])
    road, pavement = (
        (((2 * surfaces[surface] - 1).relu() * valid.float()).sum(1) / _WIDE_ENOUGH).clamp(max=1)
        for surface in (ROAD, PAVEMENT)
    )
    votes = torch.maximum(road, _PAVEMENT_WORTH * pavement) - 0.5
    later = (rows[:, None] <= rows).float()
    runs = ((votes * later) @ later).amax(1)  # From each row, the best sum of votes down to any other.
    best, first = runs.topk(1)
    found = first.float() * SURFACE_STRIDE / view_hw[0]
    return torch.where(best >= _LEAST_ROAD, found, torch.full_like(found, _USUAL_HORIZON))


def band_rows(far: Tensor, valid_hw: Tensor) -> Tensor:
    """The band's first row and its end, in pixels of the canvas."""
    wanted = ((far * valid_hw[0] - ABOVE_FAR_END) / STEP).round() * STEP
    top = torch.minimum(wanted, valid_hw[0] - BAND_HEIGHT).relu()
    return torch.stack([top, torch.minimum(top + BAND_HEIGHT, valid_hw[0])])


def cut_band(pixels: Tensor, rows: Tensor) -> Tensor:
    """(1, 3, H, W) to (1, 3, BAND_HEIGHT, W), whose shape does not depend on where it lies."""
    wanted = rows[0] + torch.arange(BAND_HEIGHT, device=pixels.device).float()
    return pixels.index_select(2, torch.minimum(wanted, rows[1] - 1).long()) * (wanted < rows[1]).float()[:, None]


def within_band(boxes: Tensor, rows: Tensor, valid_hw: Tensor, margin: float = _EDGE) -> Tensor:
    """Which (N, 4) boxes, in pixels of the canvas, keep clear of those edges of the band that cut the frame."""
    below_top = (boxes[:, 1] >= rows[0] + margin) | (rows[0] <= 0)
    return below_top & ((boxes[:, 3] <= rows[1] - margin) | (rows[1] >= valid_hw[0]))
