"""Synthetic crops as whitened frozen features, a byte each, in shards on disk: computed once, trained on many times."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from tqdm import tqdm

from cgs_perception.media.overlap import map_ahead
from cgs_perception.model.backbone import MEAN
from cgs_perception.model.obstacle_head import LIMIT
from cgs_perception.storage import atomically
from cgs_perception.training.obstacles.pasting import Picture
from cgs_perception.training.surfaces import UNSURE

SHARD = 32
_STEP = LIMIT / 127
_MOST_BOXES = 32
_ROAD_USER_WEIGHT = 0.3

Draw = Callable[[tuple[int, int], np.random.Generator], Picture]
Features = Callable[[Sequence[Picture]], tuple[Tensor, Tensor]]
"""Pictures of one shape to their fine and coarse features."""


class Batch(NamedTuple):
    fine: Tensor
    coarse: Tensor
    boxes: Tensor
    """(B, M, 5): xyxy pixels and a weight, padded with zeros."""
    labels: Tensor
    """(B, H / 2, W / 2)."""


class CropStore:
    """The crops of one view, which all have one shape."""

    def __init__(self, folder: Path, shape: tuple[int, int], crops: int) -> None:
        self._name, self._shape = folder.name, shape
        self._shards = [folder / f"{index:05}.safetensors" for index in range(-(-crops // SHARD))]
        self._opened: dict[int, dict[str, Tensor]] = {}

    def __len__(self) -> int:
        return len(self._shards) * SHARD

    @property
    def complete(self) -> bool:
        return all(shard.is_file() for shard in self._shards)

    def pictures(self, draw: Draw, seed: int, shards: Sequence[int]) -> Iterator[list[Picture]]:
        """Each crop has its own seed, so a resumed run gives the same, and a larger store begins with the smaller."""

        def of_shard(shard: int) -> list[Picture]:
            return [_crop(draw, self._shape, (seed, *self._shape, shard, index)) for index in range(SHARD)]

        return (future.result() for future in map_ahead(of_shard, shards))

    def fill(self, draw: Draw, features: Features, seed: int) -> None:
        """Compute the shards that are missing."""
        missing = [index for index, shard in enumerate(self._shards) if not shard.is_file()]
        done = {"total": len(self._shards), "initial": len(self._shards) - len(missing)}
        shards = tqdm(self.pictures(draw, seed, missing), f"features: {self._name}", **done)
        for pictures, index in zip(shards, missing, strict=True):
            fine, coarse = features(pictures)
            with atomically(self._shards[index], overwrite=True) as file:
                save_file({"fine": _to_bytes(fine), "coarse": _to_bytes(coarse), **_labels(pictures)}, file)

    def batch(self, indices: Sequence[int], device: torch.device) -> Batch:
        def stacked(name: str) -> Tensor:
            return torch.stack([self._shard(index // SHARD)[name][index % SHARD] for index in indices]).to(device)

        fine, coarse = (stacked(name).float().mul_(_STEP).permute(0, 3, 1, 2) for name in ("fine", "coarse"))
        boxes = stacked("boxes")
        return Batch(fine, coarse, boxes[:, : 1 + int(boxes[..., 4].count_nonzero(1).max())], stacked("labels"))

    def _shard(self, index: int) -> dict[str, Tensor]:
        if index not in self._opened:
            self._opened[index] = load_file(self._shards[index])  # Mapped, not read.
        return self._opened[index]


def _crop(draw: Draw, shape: tuple[int, int], seed: tuple[int, ...]) -> Picture:
    """Now and then with the padding that a GPU's canvas has below the picture."""
    rng = np.random.default_rng(seed)
    height = shape[0] - (int(shape[0] * rng.uniform(0.02, 0.2)) if rng.random() < 0.1 else 0)
    picture = draw((height, shape[1]), rng)
    missing = (shape[0] - height, shape[1])
    picture.rgb = np.vstack([picture.rgb, np.full((*missing, 3), np.array(MEAN) * 255, np.uint8)])
    picture.surfaces = np.vstack([picture.surfaces, np.full(missing, UNSURE, np.uint8)])
    return picture


def _to_bytes(features: Tensor) -> Tensor:
    return (features.float() / _STEP).round().to(torch.int8).permute(0, 2, 3, 1).contiguous().cpu()


def _labels(pictures: Sequence[Picture]) -> dict[str, Tensor]:
    boxes = np.zeros((len(pictures), _MOST_BOXES, 5), np.float32)
    for row, picture in zip(boxes, pictures, strict=True):
        # Real people and vehicles keep the head from learning that only pasted things stand on roads.
        kinds = ((picture.boxes_xyxy, 1.0), (picture.road_users_xyxy, _ROAD_USER_WEIGHT))
        standing = np.concatenate([np.insert(each, 4, weight, 1) for each, weight in kinds])[:_MOST_BOXES]
        row[: len(standing)] = standing
    labels = np.stack([picture.surfaces[1::2, 1::2] for picture in pictures])
    return {"boxes": torch.from_numpy(boxes), "labels": torch.from_numpy(labels)}
