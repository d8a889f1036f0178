"""Labelled images as calibration sees them: which boxes are known, which are obstacles, and where the ground is."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from cgs_perception.candidates import OBSTACLE, ROAD, ROAD_USER
from cgs_perception.detections import Flags, Floats, Frame
from cgs_perception.errors import InputError
from cgs_perception.media.datasets import Category, Dataset, Sample, load_dataset, plain_name
from cgs_perception.media.documents import read_json
from cgs_perception.training.segmentation_sets import load_segmentation_set, read_mask, regions
from cgs_perception.training.surfaces import (
    GROUND,
    NO_OBSTACLE,
    OFF_ROAD,
    SCENERY,
    STREET_FURNITURE,
    UNSURE,
    surface_of,
)

logger = logging.getLogger(__name__)

_LOW = 0.3
"""Street furniture under this share of the image's height may be an obstacle, so it is not taught as scenery."""
_HELD_OUT_EVERY = 6
_RUN = 8
"""Neighbouring files are held out together, since in a drive they show the same place."""


@dataclass(frozen=True, eq=False)
class Scene:
    sample: Sample
    categories: tuple[Category, ...]
    """One for each box."""
    mask_names: dict[int, str] | None
    """None for a scene without a mask."""
    held_out: bool
    """Kept from the road network and the prototypes, so that later stages see how they do on new images."""

    def mask(self) -> Frame:
        if self.sample.mask_path is None:
            raise InputError(f"{self.sample.path} has no mask")
        mask = read_mask(self.sample.mask_path)
        if mask.shape != (self.sample.height, self.sample.width):
            raise InputError(f"{self.sample.mask_path} is not the size of its image")
        return mask

    def ground_truth(self) -> tuple[Frame, Floats]:
        """The (H, W) surfaces, and the xyxy boxes of the loose things that stand on the ground."""
        surfaces = self._labelled_surfaces() if self.mask_names else self._guessed_surfaces()
        loose = np.array([surface_of(category.name) == OBSTACLE for category in self.categories], bool)
        boxes = self.sample.boxes_xyxy[loose & ~self.sample.crowd]
        if self.mask_names:
            boxes = boxes[_stand_on_ground(boxes, surfaces)]
        unboxed = surfaces == OBSTACLE
        for x0, y0, x1, y1 in boxes.round().astype(int).clip(0):
            unboxed[y0:y1, x0:x1] = False
        surfaces[unboxed] = UNSURE
        return surfaces, boxes

    def road_users(self, surfaces: Frame) -> Floats:
        """The xyxy boxes of the people and vehicles, leaving out rows of merged ones."""
        chosen = np.array([surface_of(category.name) == ROAD_USER for category in self.categories], bool)
        boxes = self.sample.boxes_xyxy[chosen & ~self.sample.crowd]
        inside = (surfaces[y0:y1, x0:x1] == ROAD_USER for x0, y0, x1, y1 in boxes.astype(int).clip(0))
        compact = np.array(
            [pixels.sum() > 0.35 * pixels.size and pixels.shape[1] < 3.5 * len(pixels) for pixels in inside], bool
        )
        return np.asarray(boxes[compact])

    def _labelled_surfaces(self) -> Frame:
        table = np.full(256, UNSURE, np.uint8)
        for class_id, name in (self.mask_names or {}).items():
            table[class_id] = surface_of(name)
        mask = self.mask()
        surfaces = table.take(mask)
        furniture = {key for key, name in (self.mask_names or {}).items() if plain_name(name) in STREET_FURNITURE}
        for _, box, shape in regions(mask, furniture, least=4):
            if len(shape) < _LOW * len(mask) and _stand_on_ground(box[None].astype(float), surfaces)[0]:
                surfaces[box[1] : box[3], box[0] : box[2]][shape > 0] = UNSURE
        return surfaces

    def _guessed_surfaces(self) -> Frame:
        """A forward camera's usual view: road in a wedge below the horizon, and each box filled with its class."""
        height, width = self.sample.height, self.sample.width
        surfaces = np.full((height, width), SCENERY, np.uint8)
        surfaces[int(0.6 * height) :] = OFF_ROAD
        wedge = np.array([(0.42, 0.55), (0.58, 0.55), (0.95, 1), (0.05, 1)]) * (width, height)
        cv2.fillPoly(surfaces, [wedge.astype(np.int32)], (ROAD,))
        for box, category in zip(self.sample.boxes_xyxy, self.categories, strict=True):
            if (surface := surface_of(category.name)) in (OBSTACLE, ROAD_USER):
                x0, y0, x1, y1 = box.round().astype(int).clip(0)
                surfaces[y0:y1, x0:x1] = surface
        return surfaces


def _stand_on_ground(boxes: Floats, surfaces: Frame) -> Flags:
    strips = (surfaces[y1 : y1 + 12, x0:x1] for x0, _, x1, y1 in boxes.round().astype(int).clip(0))
    return np.array([each.size > 0 and np.isin(each, (*GROUND, NO_OBSTACLE)).mean() > 0.4 for each in strips], bool)


def load_scenes(path: Path) -> tuple[Dataset, list[Scene]]:
    dataset, names = load_segmentation_set(path) or (load_dataset(path), None)
    samples = sorted((sample for sample in dataset.samples if sample.path.is_file()), key=lambda sample: sample.path)
    if missing := len(dataset.samples) - len(samples):
        logger.warning("%s: %d of the %d images are missing", path, missing, len(dataset.samples))
    if names is None and any(sample.mask_path for sample in samples):
        names = _mask_names(dataset.root)
    run = max(1, min(_RUN, len(samples) // (2 * _HELD_OUT_EVERY)))
    return dataset, [
        Scene(
            sample,
            tuple(dataset.categories[key] for key in sample.category_ids),
            names if sample.mask_path else None,
            held_out=index // run % _HELD_OUT_EVERY == _HELD_OUT_EVERY // 2,
        )
        for index, sample in enumerate(samples)
    ]


def _mask_names(root: Path) -> dict[int, str] | None:
    for file in (root / "mask_classes.json", root.absolute().parent / "mask_classes.json"):
        if file.is_file():
            names = read_json(file, dict[int, str])
            if not all(0 <= key <= 255 for key in names):
                raise InputError(f"{file}: mask values run from 0 to 255")
            return names
    logger.warning("%s: the masks are not used, since no mask_classes.json says what their values mean", root)
    return None


def fingerprint(scenes: Sequence[Scene]) -> str:
    """Changes with any image, mask or label, but not with where they lie."""
    digest = hashlib.sha256()
    for scene in scenes:
        for file in filter(None, (scene.sample.path, scene.sample.mask_path)):
            digest.update(file.read_bytes())
        digest.update(scene.sample.boxes_xyxy.tobytes() + scene.sample.crowd.tobytes())
        digest.update(repr((scene.categories, scene.mask_names, scene.held_out)).encode())
    return digest.hexdigest()
