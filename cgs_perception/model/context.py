"""DINOv2 as a frozen backbone. It tells a crate from a manhole cover where a ResNet's features cannot."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

STRIDE = 16
_WINDOW, _PADDED_WINDOW = (28, 28), (26, 28)
"""The most rows and columns of patches that attend to each other. Windows keep the cost linear."""


class ContextBackbone(nn.Module):
    def __init__(self, dinov2: Any, *, padded: bool = False) -> None:
        """A picture is split into windows of equal size, or `padded` to whole ones, as heads of format 1 expect."""
        super().__init__()
        embeddings, size = dinov2.embeddings, dinov2.config.patch_size
        original = embeddings.patch_embeddings.projection
        self.width, self._padded = int(original.out_channels), padded
        # Shrinking a 16 px patch to DINOv2's 14 px is linear, so it folds into the patch kernel.
        shrink = F.interpolate(torch.eye(STRIDE)[None], size=size, mode="linear")[0]
        self.patches = nn.Conv2d(3, self.width, STRIDE, STRIDE)
        self.patches.load_state_dict({"weight": shrink @ original.weight @ shrink.T, "bias": original.bias})
        rows, columns = _PADDED_WINDOW if padded else _WINDOW
        tokens = torch.empty(1, 1 + rows * columns, self.width)
        positions = embeddings.interpolate_pos_encoding(tokens, rows * size, columns * size)
        self.class_token = nn.Parameter(embeddings.cls_token + positions[:, :1])
        self.positions = nn.Parameter(positions[0, 1:].reshape(rows, columns, self.width).contiguous())
        self.layers = dinov2.encoder.layer
        self.norm = dinov2.layernorm
        self.requires_grad_(False)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """(B, 3, H, W) to the middle and the last layer's (B, width, ⌈H/16⌉, ⌈W/16⌉)."""
        height, width = pixels.shape[-2:]
        (down, rows), (across, columns) = self._split(height, 0), self._split(width, 1)
        padded = F.pad(pixels, (0, across * columns * STRIDE - width, 0, down * rows * STRIDE - height))
        grid = self.patches(padded).permute(0, 2, 3, 1).reshape(-1, down, rows, across, columns, self.width)
        positions: Tensor = self.positions
        for axis, count in enumerate((rows, columns)):
            positions = positions.index_select(axis, torch.arange(count, device=pixels.device))
        tokens = (grid.transpose(2, 3) + positions).reshape(-1, rows * columns, self.width)
        tokens = torch.cat([self.class_token.expand(tokens.shape[0], -1, -1), tokens], 1)
        maps = []
        for depth, layer in enumerate(self.layers, 1):
            tokens = layer(tokens)
            if depth in (len(self.layers) // 2, len(self.layers)):
                grid = self.norm(tokens[:, 1:]).reshape(-1, down, across, rows, columns, self.width)
                whole = grid.transpose(2, 3).reshape(-1, down * rows, across * columns, self.width)
                maps.append(whole[:, : _parts(height, STRIDE), : _parts(width, STRIDE)])
        return [tokens.permute(0, 3, 1, 2) for tokens in maps]

    def _split(self, pixels: int, axis: int) -> tuple[int, int]:
        """How many windows lie along that axis, and how many patches along each."""
        most = self.positions.shape[axis]
        windows = _parts(pixels, most * STRIDE)
        return windows, most if self._padded else _parts(_parts(pixels, STRIDE), windows)


def _parts(length: int, part: int) -> int:
    return (length + part - 1) // part
