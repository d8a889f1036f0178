"""Deformable attention's softmax, bilinear sampling and weighted sum as one Triton kernel."""

from functools import cache

import torch
import triton
import triton.language as tl
from torch import Tensor

from cgs_perception.model.deformable_attention import Shapes, level_starts

_ROWS = 32
"""Pairs of a query and a head that one program takes."""


def sample_by_kernel(values: Tensor, shapes: Shapes, locations: Tensor, logits: Tensor) -> Tensor:
    """A `Sampler`. Its result has the values' type, and is summed in FP32."""
    sampled: Tensor = _sample(values, [side for shape in shapes for side in shape], locations, logits)
    return sampled


@torch.library.custom_op("cgs_perception::sample_deformable", mutates_args=())
def _sample(values: Tensor, sides: list[int], locations: Tensor, logits: Tensor) -> Tensor:
    queries, heads, levels, points, _ = locations.shape
    depth = values.shape[-1]
    output = values.new_empty(queries, heads, depth)
    _kernel[(triton.cdiv(queries * heads, _ROWS),)](
        values.contiguous(),
        _level_table(tuple(sides), values.device),
        locations.contiguous(),
        logits.contiguous(),
        output,
        queries * heads,
        heads,
        depth,
        levels,
        points,
        _ROWS,
        triton.next_power_of_2(depth),
        triton.next_power_of_2(levels * points),
    )
    return output


@_sample.register_fake
def _(values: Tensor, sides: list[int], locations: Tensor, logits: Tensor) -> Tensor:
    return values.new_empty(locations.shape[0], *values.shape[1:])


@cache
def _level_table(sides: tuple[int, ...], device: torch.device) -> Tensor:
    """Each level's height, width and first row. Made in the warm-up and kept, since CUDA graphs point to it."""
    shapes = list(zip(sides[::2], sides[1::2], strict=True))
    rows = [(*shape, start) for shape, start in zip(shapes, level_starts(shapes), strict=True)]
    return torch.tensor(rows, dtype=torch.int32, device=device)


@triton.jit  # type: ignore[untyped-decorator]
def _kernel(  # type: ignore[no-untyped-def]
    values,
    table,
    locations,
    logits,
    output,
    total_rows,
    heads: tl.constexpr,
    depth: tl.constexpr,
    levels: tl.constexpr,
    points: tl.constexpr,
    block_rows: tl.constexpr,
    block_depth: tl.constexpr,
    block_samples: tl.constexpr,
):
    row = tl.program_id(0) * block_rows + tl.arange(0, block_rows)
    stored = row < total_rows
    row = tl.minimum(row, total_rows - 1)  # Rows past the end repeat the last, so that their loads need no mask.
    channel = tl.arange(0, block_depth)[None, :]
    first = row * (levels * points)

    each = tl.arange(0, block_samples)[None, :]
    scores = tl.load(logits + first[:, None] + each, mask=each < levels * points, other=-float("inf")).to(tl.float32)
    peak = tl.max(scores, 1)
    partition = tl.sum(tl.exp(scores - peak[:, None]), 1)

    total = tl.zeros((block_rows, block_depth), tl.float32)
    for level in range(levels):  # Unrolled too, it takes many times as long to compile.
        height = tl.load(table + 3 * level)
        width = tl.load(table + 3 * level + 1)
        start = tl.load(table + 3 * level + 2)
        for point in tl.static_range(points):
            sample = first + (level * points + point)
            weight = tl.exp(tl.load(logits + sample).to(tl.float32) - peak)
            x = tl.load(locations + 2 * sample) * width - 0.5
            y = tl.load(locations + 2 * sample + 1) * height - 0.5
            for corner in tl.static_range(4):
                column = tl.floor(x) + corner % 2
                line = tl.floor(y) + corner // 2
                inside = (column >= 0) & (column < width) & (line >= 0) & (line < height)
                cell = start + tl.where(inside, line * width + column, 0.0).to(tl.int32)
                address = values + ((cell * heads + row % heads) * depth)[:, None] + channel
                value = tl.load(address, mask=inside[:, None] & (channel < depth), other=0.0)
                share = weight * (1 - tl.abs(x - column)) * (1 - tl.abs(y - line))
                total += share[:, None] * value.to(tl.float32)
    result = (total / partition[:, None]).to(output.dtype.element_ty)
    tl.store(output + row[:, None] * depth + channel, result, mask=stored[:, None] & (channel < depth))
