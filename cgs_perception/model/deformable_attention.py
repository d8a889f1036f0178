"""Deformable DETR's equation 3, with the sampling as one operator that each runtime lowers its own way."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cgs_perception.model.constants import constant

Shapes = Sequence[tuple[int, int]]
"""The height and width of each of L levels, whose cells make up the S values."""

Sampler = Callable[[Tensor, Shapes, Tensor, Tensor], Tensor]
"""Values (S, M, D), shapes, FP32 xy locations (Q, M, L, P, 2) as shares of a level, logits (Q, M, L·P) to (Q, M, D)."""


def level_starts(shapes: Shapes) -> list[int]:
    return list(accumulate((height * width for height, width in shapes[:-1]), initial=0))


def sample_by_grid(values: Tensor, shapes: Shapes, locations: Tensor, logits: Tensor) -> Tensor:
    """The plain form, with `grid_sample`."""
    _, heads, depth = values.shape
    weights = logits.float().softmax(-1).unflatten(-1, (len(shapes), -1)).transpose(0, 1)
    grids = 2 * locations.transpose(0, 1) - 1
    levels = values.float().permute(1, 2, 0).split([height * width for height, width in shapes], -1)
    sums = [
        F.grid_sample(level.reshape(heads, depth, *shape), grids[:, :, index], align_corners=False)
        .mul(weights[:, None, :, index])
        .sum(-1)
        for index, (level, shape) in enumerate(zip(levels, shapes, strict=True))
    ]
    return sum(sums[1:], sums[0]).permute(2, 0, 1)


def sample_by_gather(values: Tensor, shapes: Shapes, locations: Tensor, logits: Tensor) -> Tensor:
    """Four gathers, one for each corner. Several TensorRT versions get `GridSample` silently wrong."""
    heads = values.shape[1]
    heights, widths, starts = (
        constant(column, values.device)[:, None] for column in (*zip(*shapes, strict=True), level_starts(shapes))
    )
    head = torch.arange(heads, dtype=torch.float32, device=values.device)[:, None, None]
    weights = logits.float().softmax(-1).unflatten(-1, (len(shapes), -1))

    def neighbours(share: Tensor, cells: Tensor) -> list[tuple[Tensor, Tensor]]:
        """The two cells around each place, moved inside the level, and their weights, which are 0 outside it."""
        place = share * cells - 0.5
        pairs = []
        for cell in (place.floor(), place.floor() + 1):
            inside = torch.minimum(cell.relu(), cells - 1)
            pairs.append((inside, (1 - (place - cell).abs()) * (inside == cell).float()))
        return pairs

    columns = neighbours(locations[..., 0], widths)
    corners: list[Tensor] = []
    for y, y_weight in neighbours(locations[..., 1], heights):
        for x, x_weight in columns:
            rows = ((starts + y * widths + x) * heads + head).int().flatten(2)
            weight = (weights * y_weight * x_weight).flatten(2).to(values.dtype)
            corners.append(F.embedding(rows, values.flatten(0, 1)) * weight[..., None])
    return sum(corners[1:], corners[0]).sum(2)


class DeformableAttention(nn.Module):
    """Takes the place, the weights and the call of the library's module, for one frame. Coordinates stay FP32."""

    def __init__(self, original: Any, sample: Sampler) -> None:
        super().__init__()
        self.sample = sample
        self.heads, self.points = original.n_heads, original.n_points
        self.values, self.output = original.value_proj, original.output_proj
        self.offsets, self.logits = original.sampling_offsets, original.attention_weights

    def forward(
        self,
        *,
        hidden_states: Tensor,
        position_embeddings: Tensor,
        reference_points: Tensor,
        encoder_hidden_states: Tensor,
        attention_mask: Tensor,
        spatial_shapes_list: Shapes,
        **_: object,
    ) -> tuple[Tensor, None]:
        shapes, queries = spatial_shapes_list, (hidden_states + position_embeddings)[0]
        values = self.values(encoder_hidden_states[0]).masked_fill(~attention_mask[0, :, None], 0)
        offsets = self.offsets(queries).float().unflatten(-1, (self.heads, len(shapes), self.points, 2))
        reference = reference_points[0, :, None, :, None]
        if reference.shape[-1] == 2:
            cells = constant([side for shape in shapes for side in reversed(shape)], offsets.device)
            locations = reference + offsets / cells.reshape(-1, 1, 2)
        else:
            locations = reference[..., :2] + offsets * (reference[..., 2:] / (2 * self.points))
        logits = self.logits(queries).unflatten(-1, (self.heads, -1))
        sampled = self.sample(values.unflatten(-1, (self.heads, -1)), shapes, locations, logits)
        return self.output(sampled.flatten(1))[None], None
