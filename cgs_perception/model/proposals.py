"""From the head's maps to a fixed number of boxes, and its view of any box. FP32, one frame."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from cgs_perception.candidates import HEAD_BOXES, MAP_STRIDE, SURFACE_STRIDE, SURFACES
from cgs_perception.model.negative_aware_norm import negative_aware_norm
from cgs_perception.model.obstacle_head import STRIDE, Maps, decode_boxes

_MARGIN = 8.0
"""The least depth, in pixels, of the strip under a box and of the ring around it."""
_SAME_IOU, _VOTING_IOU = 0.6, 0.4
_TINY = 1e-6


class Proposals(NamedTuple):
    boxes: Tensor
    """(K, 4) xyxy pixels."""
    nan: Tensor
    peaks: Tensor
    """(K, 2) heat and quality."""


def propose(maps: Maps, valid_hw: Tensor, rim: float, count: int = HEAD_BOXES) -> Proposals:
    """The hottest peaks inside the valid (height, width).

    The head learns pasted shapes' exact extent, but a real object's box takes in its blurred `rim` of pixels.
    """
    cells = maps.cells.float()
    rows, columns = (torch.arange(size, device=cells.device).float() for size in cells.shape[-2:])
    valid = (rows[:, None] * STRIDE < valid_hw[0]) & (columns * STRIDE < valid_hw[1])
    heat = cells[:, :1].sigmoid() * valid.float()
    peaks = heat * (heat >= F.max_pool2d(heat, 3, 1, 1)).float()
    peak_heat, places = peaks.flatten().topk(count)
    chosen = cells[0].flatten(1).T[places]
    cell_xy = torch.stack([columns + 0 * rows[:, None], rows[:, None] + 0 * columns], -1).flatten(0, 1)[places]
    nan = negative_aware_norm(maps.hidden[0].flatten(1).T[places])
    low, high = decode_boxes(chosen[:, 2:], cell_xy).chunk(2, -1)
    return Proposals(torch.cat([low - rim, high + rim], -1), nan, torch.stack([peak_heat, chosen[:, 1].sigmoid()], 1))


def hottest(proposals: Proposals, allowed: Tensor) -> Proposals:
    """The best `HEAD_BOXES`, with one box for each thing. Those that are not `allowed`, and repeats, have no heat.

    A large thing has many peaks, which would crowd out small ones. They vote on the hottest one's box instead.
    """
    heat, places = (proposals.peaks[:, 0] * allowed.float()).topk(allowed.shape[0])
    boxes, nan, quality = proposals.boxes[places], proposals.nan[places], proposals.peaks[places][:, 1]
    sides = (torch.minimum(boxes[:, None, 2:], boxes[:, 2:]) - torch.maximum(boxes[:, None, :2], boxes[:, :2])).relu()
    shared, areas = sides[..., 0] * sides[..., 1], (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
    iou, order = shared / (areas[:, None] + areas - shared + _TINY), torch.arange(heat.shape[0], device=heat.device)
    repeats = (iou * (order < order[:, None]).float()).amax(1) > _SAME_IOU
    votes = (iou - _VOTING_IOU).relu() * ((heat * quality) ** 2 + _TINY)
    boxes = votes / votes.sum(1, keepdim=True) @ boxes
    heat, places = (heat * (~repeats).float()).topk(HEAD_BOXES)
    return Proposals(boxes[places], nan[places], torch.stack([heat, quality[places]], 1))


def surface_shares(maps: Maps) -> Tensor:
    """(len(SURFACES), h, w) probabilities. Those that a head of bundle format 1 does not know are 0."""
    shares = maps.surfaces[0].float().softmax(0)
    return F.pad(shares, (0, 0, 0, 0, 0, len(SURFACES) - shares.shape[0]))


def describe(maps: Maps, boxes: Tensor, valid_hw: Tensor) -> Tensor:
    """For (N, 4) xyxy pixels: the mean heat and quality at each centre, then its surfaces, as in `HEAD_SCORES`."""
    low, high = boxes[:, :2], boxes[:, 2:]
    size = high - low
    centre = torch.cat([low + 0.4 * size, high - 0.4 * size], 1)
    at_centre, weight = _sum_over(maps.cells[0, :2].float().sigmoid(), centre, STRIDE, valid_hw)
    margin = (size / 4).clamp(min=_MARGIN)
    under = torch.cat([low[:, :1], high[:, 1:], high[:, :1], high[:, 1:] + margin[:, 1:]], 1)
    regions = torch.cat([boxes, under, torch.cat([low - margin, high + margin], 1)])
    sums, weights = _sum_over(surface_shares(maps), regions, SURFACE_STRIDE, valid_hw)
    (inside, below, grown), (inside_area, below_area, grown_area) = sums.chunk(3), weights.chunk(3)
    means = [
        (at_centre, weight),
        (inside, inside_area),
        (below, below_area),
        (grown - inside, grown_area - inside_area),
    ]
    return torch.cat([total / area.clamp(min=0.01) for total, area in means], 1).clamp(0, 1)


def pool_features(features: Tensor, boxes: Tensor, valid_hw: Tensor) -> Tensor:
    """A (1, F, H, W) map at stride 16 to its (N, F) mean over the middle of each box, where least is background."""
    inset = (boxes[:, 2:] - boxes[:, :2]) / 8
    middle = boxes + torch.cat([inset, -inset], 1)
    down, across = _coverage(features, middle, MAP_STRIDE, valid_hw)
    weights = (down[:, :, None] * across[:, None]).flatten(1)
    return weights / weights.sum(1, keepdim=True).clamp(min=_TINY) @ features[0].float().flatten(1).T


def _coverage(grid: Tensor, boxes: Tensor, stride: int, valid_hw: Tensor) -> tuple[Tensor, Tensor]:
    """The share of each row (N, H) and of each column (N, W) of a grid that the valid part of each box covers."""

    def along(cells: int, low: Tensor, high: Tensor, end: Tensor) -> Tensor:
        starts = torch.arange(cells, device=grid.device).float()
        return (
            torch.minimum(torch.minimum(high, end) / stride, starts + 1) - torch.maximum(low / stride, starts)
        ).relu()

    return (
        along(grid.shape[-2], boxes[:, 1:2], boxes[:, 3:4], valid_hw[0]),
        along(grid.shape[-1], boxes[:, 0:1], boxes[:, 2:3], valid_hw[1]),
    )


def _sum_over(grid: Tensor, boxes: Tensor, stride: int, valid_hw: Tensor) -> tuple[Tensor, Tensor]:
    """A (C, H, W) grid to its (N, C) sums over the boxes, and their (N, 1) areas in cells."""
    down, across = _coverage(grid, boxes, stride, valid_hw)
    return ((down @ grid) * across).sum(-1).T, down.sum(1, keepdim=True) * across.sum(1, keepdim=True)
