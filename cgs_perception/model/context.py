"""DINOv2 as a second frozen backbone. It tells a crate from a manhole cover where COCO features cannot."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

STRIDE = 16
WINDOW = (416, 448)
"""Pixels that attend to each other. Windows keep the cost linear, and each looks like a training crop."""

_ROWS, _COLUMNS = WINDOW[0] // STRIDE, WINDOW[1] // STRIDE


class ContextBackbone(nn.Module):
    def __init__(self, dinov2: Any) -> None:
        super().__init__()
        embeddings, size = dinov2.embeddings, dinov2.config.patch_size
        original = embeddings.patch_embeddings.projection
        self.width = int(original.out_channels)
        # Shrinking a 16 px patch to DINOv2's 14 px is linear, so it folds into the patch kernel.
        shrink = F.interpolate(torch.eye(STRIDE)[None], size=size, mode="linear")[0]
        self.patches = nn.Conv2d(3, self.width, STRIDE, STRIDE)
        self.patches.load_state_dict({"weight": shrink @ original.weight @ shrink.T, "bias": original.bias})
        tokens = torch.empty(1, 1 + _ROWS * _COLUMNS, self.width)
        positions = embeddings.interpolate_pos_encoding(tokens, _ROWS * size, _COLUMNS * size)
        self.class_token = nn.Parameter(embeddings.cls_token + positions[:, :1])
        self.positions = nn.Parameter(positions[:, 1:].contiguous())
        self.layers = dinov2.encoder.layer
        self.norm = dinov2.layernorm
        self.requires_grad_(False)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        """(B, 3, H, W) to the middle and the last layer's (B, width, ⌈H/16⌉, ⌈W/16⌉)."""
        height, width = pixels.shape[-2:]
        down, across = (height + WINDOW[0] - 1) // WINDOW[0], (width + WINDOW[1] - 1) // WINDOW[1]
        padded = F.pad(pixels, (0, across * WINDOW[1] - width, 0, down * WINDOW[0] - height))
        grid = self.patches(padded).permute(0, 2, 3, 1).reshape(-1, down, _ROWS, across, _COLUMNS, self.width)
        tokens = grid.transpose(2, 3).reshape(-1, _ROWS * _COLUMNS, self.width) + self.positions
        tokens = torch.cat([self.class_token.expand(tokens.shape[0], -1, -1), tokens], 1)
        maps = []
        for depth, layer in enumerate(self.layers, 1):
            tokens = layer(tokens)
            if depth in (len(self.layers) // 2, len(self.layers)):
                grid = self.norm(tokens[:, 1:]).reshape(-1, down, across, _ROWS, _COLUMNS, self.width)
                whole = grid.transpose(2, 3).reshape(-1, down * _ROWS, across * _COLUMNS, self.width)
                maps.append(whole[:, : (height + STRIDE - 1) // STRIDE, : (width + STRIDE - 1) // STRIDE])
        return [tokens.permute(0, 3, 1, 2) for tokens in maps]
