"""Labelled images as a network sees them."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from cgs_perception.boxes import overlaps
from cgs_perception.detections import Floats
from cgs_perception.detector import Detector
from cgs_perception.training.candidate_cache import CandidateCache
from cgs_perception.training.cgs.examples import Examples, found_boxes
from cgs_perception.training.cgs.plan import Plan
from cgs_perception.training.cgs.splits import LabelledImage, Splits

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class View:
    """The N candidates of one image."""

    image: LabelledImage
    boxes_xyxy: Floats
    """(N, 4) as shares of the image's width and height."""
    objectness: Floats
    """(N,) how likely each is to be an object of any class."""
    features: Floats

    @cached_property
    def pixels_xyxy(self) -> Floats:
        sample = self.image.sample
        return np.asarray(self.boxes_xyxy.clip(0, 1) * ([sample.width, sample.height] * 2), np.float32)

    @cached_property
    def iou(self) -> Floats:
        """(N, T) with the labelled boxes."""
        return overlaps(self.pixels_xyxy, self.image.boxes_xyxy)[0]


class Views(NamedTuple):
    training: list[View]
    validation: list[View]
    test: list[View]


def frozen_views(plan: Plan, splits: Splits) -> Views:
    """Through the bundle's network, which sees an image only once: its candidates are cached."""
    with closing(Detector.load(plan.model, plan.backend)) as detector:
        logger.info("Back end: %s", detector.backend_reason)
        cache = CandidateCache(detector.bundle.network, detector.backend)

        def view(image: LabelledImage) -> View:
            found = cache.candidates(image.sample.read())
            obstacle = detector.decision.objectness(found, "fused")
            confidence = np.pad(found.class_scores.max(1), (0, len(obstacle) - len(found.class_scores)))
            return View(image, found.boxes_xyxy, np.maximum(confidence, obstacle), found.features)

        parts = {name: getattr(splits, name) for name in Views._fields}
        return Views(*(list(map(view, tqdm(part, f"{name} images", mininterval=1))) for name, part in parts.items()))


def examples_in(views: Iterable[View]) -> Examples:
    return {box: z for view in views for box, z in found_boxes(view.image, view.iou, view.features).items()}
