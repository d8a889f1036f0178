"""The classes that a user taught: finding them, and naming published boxes after them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cgs_perception.boxes import overlaps
from cgs_perception.bundle import Arrays, Bundle
from cgs_perception.candidates import Candidates
from cgs_perception.decision.duplicates import distinct
from cgs_perception.decision.estimators import logistic
from cgs_perception.decision.prototypes import PrototypeSpace
from cgs_perception.decision.search import search
from cgs_perception.decision.templates import Template, View
from cgs_perception.detections import TAUGHT, Detections, Floats, Indices

CONFIDENT = 0.5
"""Each class's own threshold is published as this score."""

_SEEDS = 24
_SHARPNESS = 16.0
_RIVAL_COST = 0.3
_RIVAL_IOU = 0.7
_SAME_OBJECT_IOU = 0.6


def stored_template(arrays: Arrays) -> Template:
    return Template(arrays["weights"], arrays["bias"].item(), arrays["aspect"].item())


class Found(NamedTuple):
    """Boxes in cells, best first."""

    classes: Indices
    """The place of each box's template."""
    boxes: Floats
    scores: Floats
    """Raw."""
    embeddings: Floats


def find(
    templates: Sequence[Template], prototypes: Indices, space: PrototypeSpace, view: View, least: Floats | None = None
) -> Found:
    """Each class's distinct boxes. Those under its `least` raw score may be left out.

    A box loses score as far as it lies nearer another class's prototype than its own.
    """
    boxes, scores = search(templates, view, _SEEDS)
    hopeful = scores >= (-np.inf if least is None else least[:, None])
    classes, boxes, scores = np.nonzero(hopeful)[0], boxes[hopeful], scores[hopeful]
    embeddings = space.embed(view.pool(boxes))
    distances = space.distances(embeddings)
    scores = scores - _RIVAL_COST * (distances[np.arange(len(boxes)), prototypes[classes]] - distances.min(1))
    order, kept = np.argsort(-scores, kind="stable"), np.zeros(len(boxes), bool)
    for rows in (order[classes[order] == each] for each in np.unique(classes)):
        kept[rows] = distinct(boxes[rows], scores[rows])
    order = order[kept[order]]
    return Found(classes[order], boxes[order], scores[order], embeddings[order])


class Taught:
    def __init__(self, bundle: Bundle, space: PrototypeSpace) -> None:
        self._manifest, self._space = bundle.manifest, space
        self._classes = {each.name: each for each in bundle.manifest.taught}
        self._templates = [
            stored_template(bundle.group(f"taught/{index}/template")) for index in range(len(self._classes))
        ]
        self._prototypes = np.array([bundle.manifest.prototype_classes.index(name) for name in self._classes])
        self._thresholds = np.array([each.threshold for each in self._classes.values()])

    def detect(self, candidates: Candidates, shape: tuple[int, int], least: float) -> Detections:
        """Every class's boxes from that score up, best first. A confident box silences other classes on its object."""
        view, names = View.of(candidates), self._manifest.prototype_classes
        floors = self._thresholds + np.log(least / (1 - least)) / _SHARPNESS if least else None
        classes, cells, raw, embeddings = find(self._templates, self._prototypes, self._space, view, floors)
        scores = logistic(_SHARPNESS * (raw - self._thresholds[classes])).astype(np.float32)
        nearest, distances = self._space.nearest(embeddings)
        boxes = (cells / view.extent).clip(0, 1)
        taught = Detections(
            boxes_xyxy=boxes * np.array(shape[::-1] * 2, np.float32),
            scores=scores,
            labels=np.array(list(self._classes))[classes],
            kinds=np.full(len(boxes), TAUGHT),
            confident=scores >= CONFIDENT,
            embeddings=embeddings,
            nearest=np.array(names)[nearest],
            distances=distances,
        )
        taught = taught[scores >= least]
        taught = taught[np.argsort(-taught.scores, kind="stable")]
        outscored = np.triu(overlaps(taught.boxes_xyxy[taught.confident], taught.boxes_xyxy)[0] >= _RIVAL_IOU, 1)
        return taught[np.flatnonzero(~outscored.any(0))]

    def merge(self, before: Detections, taught: Detections) -> Detections:
        """Every box of `before` stays where it is. A confident taught box on the same object gives it its name."""
        iou = overlaps(taught.boxes_xyxy, before.boxes_xyxy)[0] * before.confident
        boxes, renamed = taught.boxes_xyxy.copy(), np.zeros(len(before), bool)
        for index in np.flatnonzero(taught.confident):
            off_limits = set(self._manifest.protected) - set(self._classes[taught.labels[index]].replaces)
            fits = iou[index] * ~(np.isin(before.labels, list(off_limits)) | renamed)
            if fits.max(initial=0) >= _SAME_OBJECT_IOU:
                boxes[index], renamed[fits.argmax()] = before.boxes_xyxy[fits.argmax()], True
        return before[~renamed].joined(replace(taught, boxes_xyxy=boxes))
