"""The classes that a user taught: finding them, and naming published boxes after them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cgs_perception.boxes import areas, overlaps
from cgs_perception.bundle import Arrays, Bundle
from cgs_perception.candidates import Candidates
from cgs_perception.decision.duplicates import distinct
from cgs_perception.decision.ignore import IgnoreMask
from cgs_perception.decision.prototypes import PrototypeSpace
from cgs_perception.decision.templates import Template, View
from cgs_perception.detections import TAUGHT, Detections, Floats

CONFIDENT = 0.5
"""Each class's own threshold is published as this score."""

_SEEDS = 24
_SHARPNESS = 16.0
_RIVAL_COST = 0.3
_RIVAL_IOU = 0.7
_SAME_OBJECT_IOU = 0.6


def stored_template(arrays: Arrays) -> Template:
    return Template(arrays["weights"], arrays["bias"].item(), arrays["aspect"].item())


def find(template: Template, space: PrototypeSpace, prototype: int, view: View) -> tuple[Floats, Floats, Floats]:
    """A class's distinct boxes in cells, with their raw scores and embeddings, best first.

    A box loses score as far as it lies nearer another class's prototype than its own.
    """
    boxes, scores = template.search(view, _SEEDS)
    embeddings = space.embed(view.pool(boxes))
    distances = space.distances(embeddings)
    scores = scores - _RIVAL_COST * (distances[:, prototype] - distances.min(1))
    order = np.argsort(-scores)
    order = order[distinct(boxes[order], scores[order])]
    return boxes[order], scores[order], embeddings[order]


class Taught:
    def __init__(self, bundle: Bundle, space: PrototypeSpace) -> None:
        self._manifest, self._space = bundle.manifest, space
        self._classes = {each.name: each for each in bundle.manifest.taught}
        self._templates = [
            stored_template(bundle.group(f"taught/{index}/template")) for index in range(len(self._classes))
        ]

    def detect(
        self, candidates: Candidates, shape: tuple[int, int], least: float, ignore: IgnoreMask | None
    ) -> Detections:
        """Every class's boxes from that score up, best first. A confident box silences other classes on its object."""
        view, names = View.of(candidates, shape, self._manifest.input_size), self._manifest.prototype_classes
        found = [
            find(template, self._space, names.index(name), view)
            for name, template in zip(self._classes, self._templates, strict=True)
        ]
        cells, raw, embeddings = map(np.concatenate, zip(*found, strict=True))
        classes = np.repeat(np.arange(len(found)), [len(boxes) for boxes, _, _ in found])
        margins = raw - np.array([each.threshold for each in self._classes.values()])[classes]
        scores = np.exp(-np.logaddexp(0, -_SHARPNESS * margins)).astype(np.float32)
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
        seen = (scores >= min(least, CONFIDENT)) & (areas(taught.boxes_xyxy) >= 1)
        taught = taught[seen & ~ignore.hides(boxes, shape) if ignore else seen]
        taught = taught[np.argsort(-taught.scores, kind="stable")]
        outscored = np.triu(overlaps(taught.boxes_xyxy, taught.boxes_xyxy)[0] >= _RIVAL_IOU, 1)
        return taught[np.flatnonzero(~outscored[taught.confident].any(0))]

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
