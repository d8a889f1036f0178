"""What the head is trained to do: heat at each centre, a box and its IoU there, and a surface everywhere."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import generalized_box_iou_loss

from cgs_perception.candidates import OBSTACLE
from cgs_perception.model.obstacle_head import STRIDE, Maps, decode_boxes
from cgs_perception.training.surfaces import ALLOWED, UNSURE

_OBSTACLE_WEIGHT = 4.0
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


def obstacle_loss(maps: Maps, boxes: Tensor, labels: Tensor) -> Tensor:
    """`boxes` are (B, M, 5), each with its weight, and `labels` (B, 4H, 4W) as in `training.surfaces`."""
    cells, (boxes, worth) = maps.cells.float(), (boxes[..., :4], boxes[..., 4])
    each = centre_heat(boxes, *cells.shape[-2:])
    heat, owner = each.max(1)
    mass = each.sum((2, 3)).gather(1, owner.flatten(1)).view_as(heat).clamp(min=1)
    objects, worth = worth.sum().clamp(min=2 * len(boxes)), worth.gather(1, owner.flatten(1)).view_as(heat)

    # A large object covers many cells, and would drown the small ones if each counted in full.
    labelled = F.avg_pool2d((labels != UNSURE).float(), STRIDE // 2)
    weight = torch.where(heat > _CORE, worth * (3 / mass).clamp(max=1) ** 0.5, torch.maximum(labelled**2, heat))
    errors = F.binary_cross_entropy_with_logits(cells[:, 0], heat, reduction="none")
    heat_loss = (errors * (cells[:, 0].sigmoid() - heat) ** 2 * weight).sum() / objects

    image, row, column = (heat > _CORE).nonzero(as_tuple=True)
    chosen, wanted = cells[image, :, row, column], boxes[image, owner[image, row, column]]
    share = (worth * heat / mass)[image, row, column]
    misfit = generalized_box_iou_loss(decode_boxes(chosen[:, 2:], torch.stack([column, row], 1)), wanted)
    quality = F.binary_cross_entropy_with_logits(chosen[:, 1], (1 - misfit.detach()).clamp(0, 1), reduction="none")
    box_loss = ((2 * misfit + 0.5 * quality) * share).sum() / objects
    loss: Tensor = 2 * heat_loss + box_loss + 2 * surface_loss(maps.surfaces, labels)
    return loss


def surface_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """The cross entropy of (B, S, h, w) logits with each cell's four labels. A label may allow several surfaces."""
    allowed = torch.from_numpy(ALLOWED.T).to(logits.device, torch.float32)
    likelihoods = logits.permute(0, 2, 3, 1).float().softmax(-1) @ allowed
    four = labels.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).transpose(2, 3).flatten(3).long()
    weights = (four != UNSURE) * torch.where(four == OBSTACLE, _OBSTACLE_WEIGHT, 1.0)
    chosen = likelihoods.gather(-1, four.clamp(max=len(ALLOWED) - 1))
    return torch.as_tensor(-((chosen + 1e-7).log() * weights).mean())
