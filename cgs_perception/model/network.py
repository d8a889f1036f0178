"""The whole network, defined once for every back end: a canvas in, the tensors of `Candidates` out."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from cgs_perception.errors import BundleError
from cgs_perception.model.attention import use_fusable_attention
from cgs_perception.model.backbone import fold_batch_norm, normalise, resnet_stages
from cgs_perception.model.context import ContextBackbone
from cgs_perception.model.deformable_attention import Sampler, sample_by_grid
from cgs_perception.model.negative_aware_norm import negative_aware_norm
from cgs_perception.model.obstacle_head import ObstacleHead
from cgs_perception.model.pretrained import detector_config, load_context, load_detector
from cgs_perception.model.proposals import describe, pool_features, propose
from cgs_perception.model.query_detector import QueryDetector
from cgs_perception.network_spec import NetworkSpec


def detector_classes(folder: Path) -> list[str]:
    """The checkpoint's label for each column of `class_scores`."""
    config = detector_config(folder)
    return [str(config.id2label.get(column, "N/A")) for column in range(config.num_labels)]


class Network(nn.Module):
    """A canvas is (H, W, 3) RGB from 0 to 255, with the picture in its top left `valid_hw`, an FP32 pair."""

    def __init__(self, detector: Any, dinov2: Any | None, head: ObstacleHead, sample: Sampler = sample_by_grid) -> None:
        super().__init__()
        self.stages = resnet_stages(detector)
        self.queries = QueryDetector(detector, sample)
        self.context = None if dinov2 is None else ContextBackbone(use_fusable_attention(dinov2))
        self.head = head
        fold_batch_norm(head)
        self.eval().requires_grad_(False)

    @classmethod
    def load(cls, spec: NetworkSpec, sample: Sampler = sample_by_grid) -> Network:
        detector = load_detector(spec.detector.folder(spec.home))
        dinov2 = load_context(spec.context.folder(spec.home)) if spec.context else None
        network = cls(detector, dinov2, ObstacleHead.load(spec.head_file), sample)
        widths = [tap.shape[1] for tap in network._taps(torch.zeros(1, 3, 32, 32))[0]]
        fitted = list(network.head.whitening.channels)
        if widths != fitted:
            raise BundleError(f"{spec.head_file} reads maps of {fitted} channels, but the backbones give {widths}")
        return network

    def forward(self, canvas: Tensor, valid_hw: Tensor) -> tuple[Tensor, ...]:
        return self.candidates(canvas, valid_hw, self.features(canvas, valid_hw))

    def features(self, canvas: Tensor, valid_hw: Tensor | None = None) -> tuple[Tensor, ...]:
        """The first part, which has nearly all the arithmetic: the frozen backbones' maps.

        Without `valid_hw` it has no coordinates in it, so all of it bears rounding.
        """
        pixels = normalise(canvas[None])
        if valid_hw is not None:
            pixels = pixels * _valid_pixels(canvas, valid_hw).float()
        taps, stages = self._taps(pixels)
        return *self.head.whitening(taps), *stages[-self.queries.levels :]

    def candidates(self, canvas: Tensor, valid_hw: Tensor, features: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """The second part: from `features` to boxes. Of the canvas it reads only the shape."""
        fine, coarse, *stages = features
        queries = self.queries(stages, _valid_pixels(canvas, valid_hw))
        maps = self.head.pyramid(fine, coarse)
        head_boxes, head_nan, peaks = propose(maps, valid_hw)
        extent = torch.stack([valid_hw[1], valid_hw[0]] * 2)
        boxes = torch.cat([queries.boxes_xyxy * extent, head_boxes])
        of_queries, of_head = describe(maps, boxes, valid_hw).split([len(queries.hidden), len(head_boxes)])
        feature_map = self.head.whitening.feature_map(coarse)
        return (
            boxes / extent,
            queries.class_scores,
            torch.cat([negative_aware_norm(queries.hidden), head_nan]),
            torch.cat([of_queries, torch.cat([peaks, of_head[:, 2:]], 1)]),
            pool_features(feature_map, boxes, valid_hw),
            feature_map[0].permute(1, 2, 0),
        )

    def _taps(self, pixels: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """What the obstacle head reads, and C2 to C5."""
        stages = [pixels]
        for stage in self.stages:
            stages.append(stage(stages[-1]))
        return [*stages[1:4], *([] if self.context is None else self.context(pixels))], stages[1:]


def _valid_pixels(canvas: Tensor, valid_hw: Tensor) -> Tensor:
    rows, columns = (torch.arange(size, device=canvas.device).float() for size in canvas.shape[:2])
    return (rows[:, None] < valid_hw[0]) & (columns < valid_hw[1])
