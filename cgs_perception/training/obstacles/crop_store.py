"""Synthetic crops as whitened frozen features, a byte each, in shards on disk: computed once, trained on many times."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from tqdm import tqdm

from cgs_perception.candidates import SURFACES
from cgs_perception.model.backbone import MEAN, normalise, resnet_stages
from cgs_perception.model.context import WINDOW, ContextBackbone
from cgs_perception.model.obstacle_head import LIMIT, SURFACE_STRIDE, Whitening
from cgs_perception.model.pretrained import load_context, load_detector
from cgs_perception.storage import atomically
from cgs_perception.training.hardware import training_device, training_precision
from cgs_perception.training.obstacles.pasting import Picture
from cgs_perception.training.obstacles.synthesis import Synthesiser
from cgs_perception.training.surfaces import UNSURE

SHARD = 32
_STEP = LIMIT / 127
_MOST_BOXES = 32
_KEPT = (48, 80, 64, 96, 288)
_KEPT_WITHOUT_CONTEXT = (48, 80, 256)
_WHITENING_SHARDS = 3


class Batch(NamedTuple):
    fine: Tensor
    coarse: Tensor
    boxes: Tensor
    surfaces: Tensor


class FrozenTaps(nn.Module):
    def __init__(self, detector: Path, context: Path | None) -> None:
        super().__init__()
        self.stages = nn.ModuleList(list(resnet_stages(load_detector(detector)))[:3])
        self.context = ContextBackbone(load_context(context)) if context else None
        self.device = training_device()
        self.precision = training_precision(self.device)
        self.to(self.device, self.precision, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, pictures: Sequence[Picture]) -> list[Tensor]:
        rgb = torch.from_numpy(np.stack([picture.rgb for picture in pictures])).to(self.device)
        taps = [normalise(rgb).to(self.precision)]
        for stage in self.stages:
            taps.append(stage(taps[-1]))
        return taps[1:] + (self.context(taps[0]) if self.context else [])

    def groups(self, pictures: Sequence[Picture]) -> Iterator[list[Tensor]]:
        size = SHARD if self.device.type == "cuda" else 2  # What stays in a CPU's cache.
        return (self(pictures[start : start + size]) for start in range(0, len(pictures), size))


class CropStore:
    def __init__(self, folder: Path, crops: int) -> None:
        self._shards = [folder / f"{index:05}.safetensors" for index in range(-(-crops // SHARD))]
        self._whitening = folder / "whitening.safetensors"
        self._opened: dict[int, dict[str, Tensor]] = {}

    def __len__(self) -> int:
        return len(self._shards) * SHARD

    @property
    def complete(self) -> bool:
        return all(shard.is_file() for shard in self._shards)

    def whitening(self) -> Whitening:
        state = load_file(self._whitening)
        kept, channels = zip(
            *(state[f"taps.{index}.weight"].shape[:2] for index in range(len(state) // 2)), strict=True
        )
        whitening = Whitening(channels, kept)
        whitening.load_state_dict(state)
        return whitening

    @torch.no_grad()
    def fill(self, synthesiser: Synthesiser, taps: FrozenTaps, seed: int) -> None:
        """Compute the shards that are missing. Each crop has its own seed, so a resumed run gives the same."""

        def pictures(shard: int) -> list[Picture]:
            with ThreadPoolExecutor(torch.get_num_threads()) as pool:
                return list(pool.map(lambda index: _crop(synthesiser, (seed, shard, index)), range(SHARD)))

        if not self._whitening.is_file():
            shards = range(min(_WHITENING_SHARDS, len(self._shards)))
            fitted = _fit_whitening(group for shard in shards for group in taps.groups(pictures(shard)))
            with atomically(self._whitening, overwrite=True) as file:
                save_file(fitted.state_dict(), file)
        whitening = self.whitening().to(taps.device, taps.precision)
        missing = [index for index, shard in enumerate(self._shards) if not shard.is_file()]
        for index in tqdm(missing, "head: features", total=len(self._shards), initial=len(self._shards) - len(missing)):
            batch = pictures(index)
            fine, coarse = (torch.cat(maps) for maps in zip(*map(whitening, taps.groups(batch)), strict=True))
            tensors = {"fine": _to_bytes(fine), "coarse": _to_bytes(coarse), **_labels(batch)}
            with atomically(self._shards[index], overwrite=True) as file:
                save_file(tensors, file)

    def batch(self, indices: Sequence[int], device: torch.device, precision: torch.dtype) -> Batch:
        def stacked(name: str) -> Tensor:
            return torch.stack([self._shard(index // SHARD)[name][index % SHARD] for index in indices]).to(device)

        fine, coarse = (stacked(name).to(precision).mul_(_STEP).permute(0, 3, 1, 2) for name in ("fine", "coarse"))
        return Batch(fine, coarse, stacked("boxes"), stacked("surfaces") / 255)

    def _shard(self, index: int) -> dict[str, Tensor]:
        if index not in self._opened:
            self._opened[index] = load_file(self._shards[index])  # Mapped, not read.
        return self._opened[index]


def _crop(synthesiser: Synthesiser, seed: tuple[int, ...]) -> Picture:
    """One window, now and then with the padding that a frame's last window has."""
    rng = np.random.default_rng(seed)
    height = WINDOW[0] - (int(rng.integers(8, 170)) if rng.random() < 0.12 else 0)
    picture = synthesiser.crop((height, WINDOW[1]), rng)
    missing = (WINDOW[0] - height, WINDOW[1])
    picture.rgb = np.vstack([picture.rgb, np.full((*missing, 3), np.array(MEAN) * 255, np.uint8)])
    picture.surfaces = np.vstack([picture.surfaces, np.full(missing, UNSURE, np.uint8)])
    return picture


def _to_bytes(features: Tensor) -> Tensor:
    return (features.float() / _STEP).round().to(torch.int8).permute(0, 2, 3, 1).contiguous().cpu()


def _labels(pictures: Sequence[Picture]) -> dict[str, Tensor]:
    boxes = np.zeros((len(pictures), _MOST_BOXES, 4), np.float32)
    size = WINDOW[1] // SURFACE_STRIDE, WINDOW[0] // SURFACE_STRIDE
    shares = np.zeros((len(pictures), len(SURFACES), *size[::-1]), np.uint8)
    for index, picture in enumerate(pictures):
        # Real people and vehicles keep the head from learning that only pasted things stand on roads.
        standing = np.concatenate([picture.boxes_xyxy, picture.road_users_xyxy])[:_MOST_BOXES]
        boxes[index, : len(standing)] = standing
        for surface in range(len(SURFACES)):
            present = (picture.surfaces == surface).astype(np.uint8) * 255
            shares[index, surface] = cv2.resize(present, size, interpolation=cv2.INTER_AREA)
    return {"boxes": torch.from_numpy(boxes), "surfaces": torch.from_numpy(shares)}


def _fit_whitening(groups: Iterator[list[Tensor]]) -> Whitening:
    samples: list[list[Tensor]] = []
    for taps in groups:
        channels = [tap.shape[1] for tap in taps]
        patches = F.unfold(taps[0].float(), 3, stride=8).transpose(1, 2)  # C2 is read through a 3x3 kernel.
        cells = [tap.flatten(2).transpose(1, 2)[:, :: 1 + tap[0, 0].numel() // 1000] for tap in taps[1:]]
        samples.append([vectors.flatten(0, 1).float().cpu() for vectors in (patches, *cells)])
    kept = _KEPT if len(channels) == len(_KEPT) else _KEPT_WITHOUT_CONTEXT
    whitening = Whitening(channels, [min(pair) for pair in zip(kept, channels, strict=True)])
    for conv, parts in zip(whitening.taps, zip(*samples, strict=True), strict=True):
        vectors = torch.cat(parts)
        variances, axes = torch.linalg.eigh(torch.cov(vectors.T))
        variances, axes = variances.flip(0)[: conv.out_channels], axes.flip(1)[:, : conv.out_channels]
        # Faint components are mostly noise, so they are raised only part of the way.
        scale = variances.clamp(min=1e-6) ** 0.35 * variances[min(8, len(variances) - 1)].clamp(min=1e-6) ** 0.15
        weight = (axes / scale).T
        conv.load_state_dict({"weight": weight.reshape(conv.weight.shape), "bias": -weight @ vectors.mean(0)})
    return whitening
