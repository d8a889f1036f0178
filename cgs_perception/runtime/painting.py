"""Resizing a frame onto a canvas with torch, on whichever device both lie."""

import torch.nn.functional as F
from torch import Tensor

from cgs_perception.runtime.canvases import Shape


def paint(canvas: Tensor, frame: Tensor, valid: Shape) -> None:
    """Write the uint8 `frame` to the top left `valid` of the `canvas`. The network ignores the rest."""
    resized = F.interpolate(frame.permute(2, 0, 1)[None].float(), valid, mode="bilinear", antialias=True)
    canvas[: valid[0], : valid[1]] = resized[0].permute(1, 2, 0).round()
