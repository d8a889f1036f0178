"""Inputs for deformable attention, with the library's answer."""

import torch
from transformers.models.deformable_detr.modeling_deformable_detr import MultiScaleDeformableAttention

SIZES = [
    {"shapes": [(12, 17), (6, 9), (3, 5), (2, 3)], "queries": 9, "heads": 8, "depth": 32, "points": 4},
    {"shapes": [(5, 1), (1, 4), (1, 1)], "queries": 13, "heads": 3, "depth": 5, "points": 3},
]


def sampling(shapes, queries, heads, depth, points):
    """A sampler's arguments, with locations inside, on the edge of and far outside the levels, and the result."""
    generator = torch.Generator().manual_seed(0)
    values = torch.randn(sum(height * width for height, width in shapes), heads, depth, generator=generator)
    locations = 1.4 * torch.rand(queries, heads, len(shapes), points, 2, generator=generator) - 0.2
    for query, place in enumerate([0.0, 1.0, 0.5, 1e6, -1e6]):
        locations[query, 0] = place
    logits = 3 * torch.randn(queries, heads, len(shapes) * points, generator=generator) + 100
    weights = logits.half().float().softmax(-1).reshape(1, *locations.shape[:-1])
    expected = MultiScaleDeformableAttention()(values[None], None, shapes, None, locations[None], weights, 64)
    return (values, shapes, locations, logits.half().float()), expected.reshape(queries, heads, depth)


def assert_samples_like_the_library(sample, size, dtype):
    (values, shapes, locations, logits), expected = sampling(**size)
    found = sample(values.to(dtype), shapes, locations, logits.to(dtype))
    torch.testing.assert_close(found.float(), expected, atol=1e-5 if dtype == torch.float32 else 4e-3, rtol=0)
