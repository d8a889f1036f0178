"""What the obstacle head is trained to do: heat at each centre, a box and its IoU there, and a surface everywhere."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import generalized_box_iou_loss

from cgs_perception.candidates import SURFACES
from cgs_perception.model.obstacle_head import STRIDE, SURFACE_STRIDE, Maps, decode_boxes

_SURFACE_WEIGHTS = tuple(4.0 if surface == "obstacle" else 1.0 for surface in SURFACES)
_CORE = 0.3
"""Cells at least this hot are asked for the box."""


def centre_heat(boxes: Tensor, rows: int, columns: int) -> Tensor:
    """(B, M, 4) xyxy pixels, padded with empty boxes, to (B, M, rows, columns) Gaussians that peak at 1."""

    def along(cells: int, low: Tensor, high: Tensor) -> Tensor:
        positions = (torch.arange(cells, device=boxes.device) + 0.5) * STRIDE
        exponent = ((positions - (low + high) / 2) / ((high - low) / 6).clamp(min=0.55 * STRIDE)) ** 2 / 2
        return (exponent.amin(-1, keepdim=True) - exponent).clamp(min=-20).exp() * (high > low)

    down, across = along(rows, boxes[..., 1:2], boxes[..., 3:4]), along(columns, boxes[..., 0:1], boxes[..., 2:3])
    return down[..., None] * across[..., None, :]


def obstacle_loss(maps: Maps, boxes: Tensor, surfaces: Tensor) -> Tensor:
    """`surfaces` is (B, len(SURFACES), 2H, 2W): each cell's shares, which sum to less where pixels are unlabelled."""
    cells = maps.cells.float()
    each = centre_heat(boxes, *cells.shape[-2:])
    heat, owner = each.max(1)
    mass = each.sum((2, 3)).gather(1, owner.flatten(1)).view_as(heat).clamp(min=1)
    objects = (boxes[..., 2] > boxes[..., 0]).sum().clamp(min=1)

    # A large object covers many cells, and would drown the small ones if each counted in full.
    labelled = F.avg_pool2d(surfaces.sum(1), STRIDE // SURFACE_STRIDE)
    weight = torch.where(heat > _CORE, (3 / mass).clamp(max=1) ** 0.5, torch.maximum(labelled**2, heat))
    errors = F.binary_cross_entropy_with_logits(cells[:, 0], heat, reduction="none")
    heat_loss = (errors * (cells[:, 0].sigmoid() - heat) ** 2 * weight).sum() / objects

    image, row, column = (heat > _CORE).nonzero(as_tuple=True)
    chosen, wanted = cells[image, :, row, column], boxes[image, owner[image, row, column]]
    share = heat[image, row, column] / mass[image, row, column]
    misfit = generalized_box_iou_loss(decode_boxes(chosen[:, 2:], torch.stack([column, row], 1)), wanted)
    quality = F.binary_cross_entropy_with_logits(chosen[:, 1], (1 - misfit.detach()).clamp(0, 1), reduction="none")
    box_loss = ((2 * misfit + 0.5 * quality) * share).sum() / objects

    weights = torch.tensor(_SURFACE_WEIGHTS, device=cells.device)
    surface_loss = F.cross_entropy(maps.surfaces.float().contiguous(), surfaces, weight=weights)
    loss: Tensor = 2 * heat_loss + box_loss + 2 * surface_loss
    return loss
