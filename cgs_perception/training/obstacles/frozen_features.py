"""The road network's frozen part, for training: its whitening, and its features of many pictures."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from cgs_perception.model.backbone import normalise
from cgs_perception.model.obstacle_head import ObstacleHead, Whitening
from cgs_perception.model.road_features import RoadBackbones
from cgs_perception.network_spec import NetworkSpec
from cgs_perception.runtime.cache import EngineCache
from cgs_perception.runtime.cpu_graphs import CpuGraphs
from cgs_perception.runtime.cpu_runtimes import native_runtime
from cgs_perception.training.hardware import training_device
from cgs_perception.training.obstacles.crop_store import Features
from cgs_perception.training.obstacles.pasting import Picture

_KEPT = {4: (56, 72, 96, 288), 3: (48, 80, 256)}
"""Components of each tap, with DINOv2 and without."""


@torch.no_grad()
def fit_whitening(spec: NetworkSpec, shards: Iterable[Sequence[Picture]]) -> Whitening:
    backbones = RoadBackbones.load(spec).to(training_device())
    samples: list[list[Tensor]] = []
    for taps in (backbones(pixels) for pictures in shards for pixels in _groups(pictures)):
        channels = [tap.shape[1] for tap in taps]
        patches = F.unfold(taps[0], 3, stride=4).transpose(1, 2)  # C2 is read through a 3x3 kernel.
        cells = [tap.flatten(2).transpose(1, 2)[:, :: 1 + tap[0, 0].numel() // 500] for tap in taps[1:]]
        samples.append([vectors.flatten(0, 1).cpu() for vectors in (patches, *cells)])
    whitening = Whitening(channels, [min(pair) for pair in zip(_KEPT[len(channels)], channels, strict=True)])
    for conv, parts in zip(whitening.taps, zip(*samples, strict=True), strict=True):
        vectors = torch.cat(parts)
        variances, axes = torch.linalg.eigh(torch.cov(vectors.T))
        variances, axes = variances.flip(0)[: conv.out_channels], axes.flip(1)[:, : conv.out_channels]
        # Faint components are mostly noise, so they are raised only part of the way.
        scale = variances.clamp(min=1e-6) ** 0.35 * variances[min(8, len(variances) - 1)].clamp(min=1e-6) ** 0.15
        weight = (axes / scale).T
        conv.load_state_dict({"weight": weight.reshape(conv.weight.shape), "bias": -weight @ vectors.mean(0)})
    return whitening


def frozen_features(spec: NetworkSpec) -> Features:
    """In INT8 where the bundle and the processor allow it, which is three times as fast; else in FP32."""
    if training_device().type == "cpu" and spec.int8 and "int8" in (runtime := native_runtime()).precisions:
        graph = CpuGraphs(EngineCache(spec), runtime).open("road_features", "int8")

        def of_group(pixels: Tensor) -> Sequence[Tensor]:
            return [torch.tensor(each) for each in graph([pixels.contiguous().numpy()])]
    else:
        backbones = RoadBackbones.load(spec).to(training_device())
        whitening = ObstacleHead.load(spec.head_file).whitening.to(training_device())

        def of_group(pixels: Tensor) -> Sequence[Tensor]:
            return list(whitening(backbones(pixels)))

    @torch.no_grad()
    def features(pictures: Sequence[Picture]) -> tuple[Tensor, Tensor]:
        fine, coarse = zip(*map(of_group, _groups(pictures)), strict=True)
        return torch.cat(fine), torch.cat(coarse)

    return features


def _groups(pictures: Sequence[Picture]) -> Iterator[Tensor]:
    """All at once on a GPU, and one by one on a CPU, whose cache holds no more."""
    device = training_device()
    size = len(pictures) if device.type == "cuda" else 1
    for start in range(0, len(pictures), size):
        yield normalise(torch.from_numpy(np.stack([each.rgb for each in pictures[start : start + size]])).to(device))
