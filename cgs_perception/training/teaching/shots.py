"""A class's examples: choosing K of them, showing them to the network, and keeping them for later lessons."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cgs_perception.boxes import areas, overlaps
from cgs_perception.bundle import Arrays
from cgs_perception.decision.templates import View
from cgs_perception.detections import Floats, Frame
from cgs_perception.media.datasets import Sample
from cgs_perception.training.cgs.examples import spread_over_images
from cgs_perception.training.observations import Observe
from cgs_perception.training.teaching.background import from_bytes, to_bytes
from cgs_perception.training.visual_geometry import STORED_SIDE, CropMoments, crop

_CROP_SHARES = (0.2, 0.45)
"""How large a bare crop is shown, as a share of the network's short side."""


@dataclass(frozen=True, eq=False)
class Shot:
    """One example. Boxes are in cells."""

    cells: NDArray[np.int8]
    """The feature map, rounded as a bundle stores it: a later lesson sees the same, and it takes a quarter the room."""
    extent: Floats
    proposals: Floats
    box: Floats
    """(4,)."""
    others: Floats
    """(M, 4) other objects to be taught in the same image. They are neither examples nor background."""
    mean_crop: Floats
    second_moment: float

    @property
    def view(self) -> View:
        return View(from_bytes(self.cells), self.extent, self.proposals)

    @property
    def proposed(self) -> bool:
        return bool(overlaps(self.box[None], self.proposals)[0].max(initial=0) >= 0.5)

    def to_arrays(self) -> Arrays:
        return vars(self) | {"second_moment": np.array([self.second_moment], np.float32)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Shot:
        fields: dict[str, Any] = arrays | {"second_moment": arrays["second_moment"].item()}
        return cls(**fields)


def choose_shots(
    samples: Sequence[Sample], ids: Sequence[int], count: int, rng: np.random.Generator
) -> list[tuple[Sample, int]]:
    """Up to `count` boxes of those categories, as images and rows, from different images where there are enough."""
    boxes = []
    for sample in (samples[index] for index in rng.permutation(len(samples))):
        visible = areas(sample.boxes_xyxy.clip(0, (sample.width, sample.height) * 2)) >= 4
        rows = np.flatnonzero(np.isin(sample.category_ids, ids) & ~sample.crowd & visible)
        boxes += [(sample, int(row)) for row in rng.permutation(rows)]
    return spread_over_images(boxes)[:count]


def take_shot(
    sample: Sample,
    row: int,
    taught_ids: Sequence[int],
    observe: Observe,
    input_size: tuple[int, int],
    background: Floats,
    rng: np.random.Generator,
) -> Shot:
    rgb = sample.read()
    size = np.array([sample.width, sample.height] * 2, np.float32)
    boxes = (sample.boxes_xyxy / size).clip(0, 1)
    others = boxes[np.isin(sample.category_ids, taught_ids) & (np.arange(len(boxes)) != row)]
    moments = CropMoments()
    moments.add(crop(rgb, sample.boxes_xyxy[row]))
    box, bare = boxes[row], bool(areas(boxes[[row]])[0] > 0.98)
    if bare:
        (rgb, box), others = _on_a_canvas(rgb, input_size[0], rng), others[:0]
    view = View.of(observe(rgb))
    box, cells = box * view.extent, view.cells
    if bare:  # Left as it is, the blank canvas would be learnt as a part of the class.
        cells = rng.choice(background[:, -4:].reshape(-1, background.shape[-1]), view.cells.shape[:2])
        x0, y0, x1, y1 = box.round().astype(int)
        cells[y0:y1, x0:x1] = view.cells[y0:y1, x0:x1]
    look = moments.mean_crop(STORED_SIDE).astype(np.float16), float(np.float32(moments.second_moment))
    return Shot(to_bytes(cells), view.extent, view.proposals, box, others * view.extent, *look)


def _on_a_canvas(rgb: Frame, side: int, rng: np.random.Generator) -> tuple[Frame, Floats]:
    scale = side * rng.uniform(*_CROP_SHARES) / max(rgb.shape[:2])
    height, width = (max(1, round(scale * length)) for length in rgb.shape[:2])
    top, left = (side - height) // 2, (side - width) // 2
    canvas = np.full((side, side, 3), 118, np.uint8)
    smoothing = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    canvas[top : top + height, left : left + width] = cv2.resize(rgb, (width, height), interpolation=smoothing)
    return canvas, np.array([left, top, left + width, top + height], np.float32) / side
