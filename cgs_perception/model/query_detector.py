"""DETR and Deformable DETR behind one call: the library's own module, fed with a ResNet's finished maps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from cgs_perception.model.attention import use_fusable_attention
from cgs_perception.model.constants import constant
from cgs_perception.model.deformable_attention import DeformableAttention, Sampler


class Queries(NamedTuple):
    boxes_xyxy: Tensor
    """(Q, 4) as shares of the valid width and height."""
    class_scores: Tensor
    """(Q, C)."""
    hidden: Tensor
    """(Q, D), the last decoder output."""


class _FinishedMaps(nn.Module):
    """Stands where the ResNet stood, so that the two can run as separate graphs, in different precisions."""

    maps: Sequence[Tensor] = ()

    def forward(self, pixels: Tensor) -> Sequence[Tensor]:
        return self.maps


class _Portable(TorchFunctionMode):
    """Replaces three of the library's calls with equal ones that every runtime can take.

    `as_tensor` and `linspace` fix the canvas's size in a trace, and the first copies from the host. Older TensorRT
    makes a loop of `cumsum`. A CUDA graph can hold neither the copy nor the loop.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.as_tensor and isinstance(args[0], list):
            return torch.stack([constant(row, kwargs["device"]) for row in args[0]]).to(kwargs["dtype"])
        if func is torch.linspace:
            start, end, steps = args
            spacing = (torch.full((), end, **kwargs) - start) / torch.full((), steps - 1, **kwargs).clamp(min=1)
            return start + spacing * torch.arange(steps, **kwargs)
        if func is Tensor.cumsum and args[0].is_floating_point():
            tensor, axis = args
            places = torch.arange(tensor.shape[axis], dtype=tensor.dtype, device=tensor.device)
            return (tensor.transpose(axis, -1) @ (places[:, None] <= places).to(tensor.dtype)).transpose(axis, -1)
        return func(*args, **(kwargs or {}))


class QueryDetector(nn.Module):
    def __init__(self, detector: Any, sample: Sampler) -> None:
        """Takes `detector` over: its ResNet is dropped and its attention replaced."""
        super().__init__()
        self.detector = use_fusable_attention(detector)
        self.deformable = detector.config.model_type == "deformable_detr"
        self.levels = len(detector.model.backbone.intermediate_channel_sizes) if self.deformable else 1
        """How many of the ResNet's last stages it reads."""
        detector.model.backbone.model = _FinishedMaps()
        if self.deformable:
            for layer in detector.model.encoder.layers:
                layer.self_attn = DeformableAttention(layer.self_attn, sample)
            for layer in detector.model.decoder.layers:
                layer.encoder_attn = DeformableAttention(layer.encoder_attn, sample)

    def forward(self, maps: Sequence[Tensor], valid: Tensor) -> Queries:
        """`maps` are the ResNet's last `levels` outputs; `valid` (H, W) flags the canvas's pixels that are picture."""
        resnet = self.detector.model.backbone.model
        resnet.maps = maps
        try:
            with _Portable():  # Of the pixels, only the shape and the type are still read.
                output = self.detector(valid.float().expand(1, 3, -1, -1), pixel_mask=valid[None])
        finally:
            del resnet.maps
        logits = output.logits[0]
        centre, size = output.pred_boxes[0].chunk(2, -1)
        return Queries(
            torch.cat([centre - size / 2, centre + size / 2], -1),
            logits.sigmoid() if self.deformable else logits.softmax(-1)[:, :-1],
            output.last_hidden_state[0],
        )
