"""The road network's trained head: each pixel's surface, and boxes for whatever stands on the ground."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save
from torch import Tensor, nn

from cgs_perception.candidates import SURFACES

STRIDE = 8
LIMIT = 8.0
"""Whitened features are clipped at this many deviations, so that training can store them in a byte."""

_FINE_TAPS = 2
_FINE_WIDTH, _COARSE_WIDTH = 64, 128
_MAP_WIDTH = 128
_MAX_LOG_SIZE = 5.0


class Maps(NamedTuple):
    """The head's dense output at stride 8, as logits."""

    cells: Tensor
    """(B, 6, H, W): centre heat, box quality, then the box's offset and log size."""
    surfaces: Tensor
    """(B, surfaces, 2H, 2W)."""
    hidden: Tensor
    """(B, D, H, W), the last hidden layer before its activation."""


class Whitening(nn.Module):
    """Fixed principal components of the taps: C2 and C3 at stride 8, then the rest at stride 16."""

    def __init__(self, channels: Sequence[int], kept: Sequence[int]) -> None:
        super().__init__()
        self.taps = nn.ModuleList(
            nn.Conv2d(wide, narrow, 3, 2, 1) if index == 0 else nn.Conv2d(wide, narrow, 1)
            for index, (wide, narrow) in enumerate(zip(channels, kept, strict=True))
        )
        self.channels, self.kept = tuple(channels), tuple(kept)
        self.requires_grad_(False)

    def forward(self, taps: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        maps = [project(tap).clamp(-LIMIT, LIMIT) for project, tap in zip(self.taps, taps, strict=True)]
        return torch.cat(maps[:_FINE_TAPS], 1), torch.cat(maps[_FINE_TAPS:], 1)

    def feature_map(self, coarse: Tensor) -> Tensor:
        """The last tap's leading components, as (B, F, H, W) unit vectors in FP32."""
        start = sum(self.kept[_FINE_TAPS:-1])
        leading = coarse[:, start : start + _MAP_WIDTH].float()
        return leading * (leading * leading).sum(1, keepdim=True).clamp(min=1e-6).rsqrt()


def _conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = dilation * (size // 2)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding, dilation, bias=False), nn.BatchNorm2d(outputs)
    )


def _doubled(small: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(small, scale_factor=2.0)[..., : like.shape[-2], : like.shape[-1]]


class Pyramid(nn.Module):
    """The trained part: context gathered at strides 16 and 32, then detail at stride 8."""

    def __init__(self, fine: int, coarse: int, surfaces: int) -> None:
        super().__init__()
        self.coarse_in = _conv(coarse, _COARSE_WIDTH, 1)
        self.down = _conv(_COARSE_WIDTH, _COARSE_WIDTH, stride=2)
        self.wide = nn.ModuleList(_conv(_COARSE_WIDTH, _COARSE_WIDTH, dilation=dilation) for dilation in (2, 4))
        self.coarse_mix = _conv(_COARSE_WIDTH, _COARSE_WIDTH)
        self.up = nn.Conv2d(_COARSE_WIDTH, 4 * _FINE_WIDTH, 1)
        self.fine_in = _conv(fine, _FINE_WIDTH, 1)
        self.fine_mix = nn.ModuleList(_conv(_FINE_WIDTH, _FINE_WIDTH) for _ in range(2))
        self.last = _conv(_FINE_WIDTH, _FINE_WIDTH)
        self.cells = nn.Conv2d(_FINE_WIDTH, 6, 1)
        self.surfaces = nn.Conv2d(_FINE_WIDTH, 4 * surfaces, 1)
        nn.init.normal_(self.cells.weight, std=0.01)
        self.cells.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 0, 1, 1]))

    def forward(self, fine: Tensor, coarse: Tensor) -> Maps:
        coarse = self.coarse_in(coarse).relu()
        wide = self.down(coarse).relu()
        for layer in self.wide:
            wide = wide + layer(wide).relu()
        coarse = coarse + self.coarse_mix(coarse + _doubled(wide, coarse)).relu()
        context = F.pixel_shuffle(self.up(coarse), 2)[..., : fine.shape[-2], : fine.shape[-1]]
        fine = (self.fine_in(fine) + context).relu()
        for layer in self.fine_mix:
            fine = fine + layer(fine).relu()
        hidden = self.last(fine)
        active = hidden.relu()
        return Maps(self.cells(active), F.pixel_shuffle(self.surfaces(active), 2), hidden)


class ObstacleHead(nn.Module):
    def __init__(self, channels: Sequence[int], kept: Sequence[int], surfaces: int = len(SURFACES)) -> None:
        super().__init__()
        self.whitening = Whitening(channels, kept)
        self.pyramid = Pyramid(sum(kept[:_FINE_TAPS]), sum(kept[_FINE_TAPS:]), surfaces)

    def forward(self, taps: Sequence[Tensor]) -> Maps:
        """`taps` are what `RoadBackbones` gives."""
        maps: Maps = self.pyramid(*self.whitening(taps))
        return maps

    @classmethod
    def load(cls, file: Path) -> ObstacleHead:
        state = load_file(file)
        shapes = [state[name].shape for name in sorted(state) if name.startswith("whitening") and "weight" in name]
        surfaces = len(state["pyramid.surfaces.bias"]) // 4
        head = cls([shape[1] for shape in shapes], [shape[0] for shape in shapes], surfaces)
        head.load_state_dict(state)
        return head.eval().requires_grad_(False)

    def to_bytes(self) -> bytes:
        """Safetensors, with kernels in half precision."""
        state = self.state_dict()
        return save({name: (t.half() if t.ndim == 4 else t).cpu().contiguous() for name, t in state.items()})


def decode_boxes(regression: Tensor, cell_xy: Tensor) -> Tensor:
    """(..., 4) regression at cells (..., 2), counted in columns and rows, to (..., 4) xyxy pixels."""
    size = STRIDE * regression[..., 2:].clamp(max=_MAX_LOG_SIZE).exp()
    centre = STRIDE * (cell_xy + 0.5) + regression[..., :2] * (size + STRIDE) / 4
    return torch.cat([centre - size / 2, centre + size / 2], -1)
