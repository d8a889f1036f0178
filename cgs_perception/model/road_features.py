"""The road network's frozen backbones: a ResNet's first stages for detail, and DINOv2 for meaning."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from cgs_perception.model.attention import use_fusable_attention
from cgs_perception.model.backbone import resnet_stages, run_resnet
from cgs_perception.model.context import ContextBackbone
from cgs_perception.model.pretrained import load_context, load_stem
from cgs_perception.network_spec import NetworkSpec


class RoadBackbones(nn.Module):
    """Pixels to the taps that the head reads: C2 and C3, then two layers of DINOv2, or C4 where there is none."""

    def __init__(self, stem: Any | None, dinov2: Any | None) -> None:
        """Without a `stem`, as in bundle format 1, the detector's own C2 to C4 come before DINOv2's layers."""
        super().__init__()
        self.stages = None if stem is None else resnet_stages(stem)[: 3 if dinov2 is None else 2]
        self.context = None if dinov2 is None else ContextBackbone(use_fusable_attention(dinov2), padded=stem is None)

    @classmethod
    def load(cls, spec: NetworkSpec) -> "RoadBackbones":
        stem = load_stem(spec.stem.folder(spec.home)) if spec.stem else None
        return cls(stem, load_context(spec.context.folder(spec.home)) if spec.context else None)

    def forward(self, pixels: Tensor, detector_maps: Sequence[Tensor] = ()) -> list[Tensor]:
        maps = detector_maps[:3] if self.stages is None else run_resnet(self.stages, pixels)
        return [*maps, *([] if self.context is None else self.context(pixels))]
