"""Which candidates are published, and as what. `Decision._decide` names the steps of docs/architecture.md."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import ThreadpoolController

from cgs_perception.boxes import areas
from cgs_perception.bundle import Bundle, Thresholds
from cgs_perception.candidates import Candidates
from cgs_perception.decision.consistency import check_consistency
from cgs_perception.decision.duplicates import distinct, repeats, repeats_known
from cgs_perception.decision.estimators import estimator_from
from cgs_perception.decision.ignore import IgnoreMask
from cgs_perception.decision.objectness import features_of_methods
from cgs_perception.decision.own_body import body_outline, on_body
from cgs_perception.decision.phantoms import Phantoms
from cgs_perception.decision.prototypes import PrototypeSpace
from cgs_perception.decision.regions import obstacle_regions
from cgs_perception.decision.settings import Settings
from cgs_perception.decision.surface_map import SurfaceMap
from cgs_perception.decision.taught import CONFIDENT, Taught
from cgs_perception.decision.templates import View
from cgs_perception.detections import KNOWN, UNKNOWN, Detections, Flags, Floats, Indices
from cgs_perception.errors import InputError

MOST_BOXES = 100
"""Boxes that only a `min_score` lets through are cut to keep a frame within this many. Confident ones never are."""


@dataclass(frozen=True, eq=False)
class _Frame:
    """What the steps share. Until the last step, every box is in shares of the frame."""

    candidates: Candidates
    surfaces: SurfaceMap
    boxes: Floats
    objectness: Floats
    """-1 for a candidate that the method does not score."""
    shape: tuple[int, int]
    thresholds: Thresholds
    min_score: float | None
    ignore: IgnoreMask | None
    body: Floats | None

    def least(self, threshold: float) -> float:
        return threshold if self.min_score is None else min(self.min_score, threshold)


class Decision:
    def __init__(self, bundle: Bundle) -> None:
        check_consistency(bundle)
        self._manifest = manifest = bundle.manifest
        self._features = features_of_methods(manifest)
        stored = {method: bundle.group(f"objectness/{method}") for method in self._features}
        self._estimators = {method: estimator_from(arrays) for method, arrays in stored.items() if arrays}
        self._space = PrototypeSpace(bundle.group("prototypes"))
        self._taught = Taught(bundle, self._space) if manifest.taught else None
        self._phantoms = Phantoms.of(bundle)
        self._blas = ThreadpoolController().select(user_api="blas")
        self._prototype_classes = np.array(manifest.prototype_classes)
        labelled = np.array([label is not None for label in manifest.labels])
        self._gaps = np.where(labelled, 0, -np.inf).astype(np.float32)
        self._names = np.array([label or "" for label in manifest.labels])
        self.classes = tuple(label for label in manifest.labels if label is not None)
        self._rejectable = sorted(set(manifest.prototype_classes) - set(manifest.protected))

    def thresholds(self, settings: Settings) -> Thresholds:
        if settings.method not in self._manifest.thresholds:
            raise InputError(f"this bundle has no {settings.method}: its training data had no object to fit it on")
        own = self._manifest.thresholds[settings.method]
        return Thresholds(
            known=own.known if settings.known_threshold is None else settings.known_threshold,
            unknown=own.unknown if settings.unknown_threshold is None else settings.unknown_threshold,
        )

    def objectness(self, candidates: Candidates, method: str) -> Floats:
        """For all N candidates by `fused`, for the Q queries by NAN-SPOT, and for none by `closed-set`."""
        if method == "closed-set":
            return np.empty(0, np.float32)
        return self._estimators[method].predict(self._features[method](candidates))

    def __call__(
        self,
        candidates: Candidates,
        shape: tuple[int, int],
        settings: Settings,
        min_score: float | None = None,
        ignore: IgnoreMask | None = None,
        body: Floats | None = None,
    ) -> Detections:
        """Kinds follow the thresholds alone, so a `min_score` adds or removes boxes but changes none."""
        thresholds, boxes = self.thresholds(settings), candidates.boxes_xyxy.clip(0, 1)
        if ignore:
            ignore.check_classes(self.classes)
        fused, surfaces = settings.method == "fused", SurfaceMap.of(candidates)
        body = (body_outline(surfaces) if body is None else body) if fused else None
        # After each product, more threads would spin for up to 0.1 s on the cores that the next frame needs.
        with self._blas.limit(limits=1):
            objectness, estimates = np.full(len(boxes), -1, np.float32), self.objectness(candidates, settings.method)
            objectness[: len(estimates)] = estimates
            frame = _Frame(candidates, surfaces, boxes, objectness, shape, thresholds, min_score, ignore, body)
            return _best_first(self._decide(frame, fused=fused), min_score or 0)

    def _decide(self, frame: _Frame, *, fused: bool) -> Detections:
        known, queries = self._known(frame)
        unknown = _one_for_each_thing(self._unknown(frame, known), frame)
        if fused and self._manifest.stem:
            unknown = self._with_regions(frame, known, unknown)
        if fused:
            known = self._after_rejection(frame, known, frame.objectness[queries], unknown)
        found = known.joined(unknown)
        found = replace(found, boxes_xyxy=found.boxes_xyxy * np.array(frame.shape[::-1] * 2, np.float32))
        return self._with_taught(frame, self._taught, found) if fused and self._taught else found

    def _known(self, frame: _Frame) -> tuple[Detections, Indices]:
        """The boxes that the detector names, and the query of each."""
        scores, threshold = frame.candidates.class_scores, frame.thresholds.known
        rows, columns = np.divmod(np.flatnonzero(scores + self._gaps >= frame.least(threshold)), scores.shape[1])
        found = scores[rows, columns]
        wanted = best = (scores + self._gaps).argmax(1)[rows] == columns
        if self._manifest.multi_label and frame.least(threshold) < threshold:
            # Runners-up count towards mAP, as in the library.
            wanted = best | (found >= (np.partition(found, -MOST_BOXES)[-MOST_BOXES] if len(found) > MOST_BOXES else 0))
        confident = (best & (found >= threshold))[wanted]
        rows, names, found = rows[wanted], self._names[columns[wanted]], found[wanted]
        seen = self._in_sight(frame, frame.boxes[rows], names)
        rows, features = rows[seen], frame.candidates.features[rows[seen]]
        return self._described(frame.boxes[rows], features, names[seen], found[seen], confident[seen], KNOWN), rows

    def _unknown(self, frame: _Frame, known: Detections) -> Detections:
        """The candidates with enough objectness that repeat no known box."""
        rows = np.flatnonzero(frame.objectness >= frame.least(frame.thresholds.unknown))
        named = known[known.confident]
        road_users = np.isin(named.labels, self._manifest.protected)
        rows = rows[~repeats_known(frame.boxes[rows], frame.candidates.head_scores[rows], named.boxes_xyxy, road_users)]
        return self._as_unknown(frame, frame.boxes[rows], frame.candidates.features[rows], frame.objectness[rows])

    def _with_regions(self, frame: _Frame, known: Detections, unknown: Detections) -> Detections:
        """The unknowns, with a box for each region of obstacle surface that has none."""
        named = known.boxes_xyxy[known.confident]
        boxes, scores = obstacle_regions(frame.surfaces, named, unknown.boxes_xyxy[unknown.confident])
        wanted = (scores >= frame.least(frame.thresholds.unknown)) & ~repeats(boxes, named).any(1)
        if not wanted.any():
            return unknown
        view = View.of(frame.candidates)
        regions = self._as_unknown(frame, boxes[wanted], view.pool(boxes[wanted] * view.extent), scores[wanted])
        return _one_for_each_thing(unknown.joined(regions), frame)

    def _after_rejection(self, frame: _Frame, known: Detections, objectness: Floats, unknown: Detections) -> Detections:
        """A doubtful box that is far from every prototype loses its name, if it would be published without one."""
        limits = self._manifest.rejection
        rejected = known.confident & (known.scores < limits.doubtful_below) & (known.distances > limits.distance)
        rejected &= (objectness >= frame.thresholds.unknown) & np.isin(known.labels, self._rejectable)
        if not rejected.any():
            return known
        rejected &= ~self._phantoms.silences(known.embeddings, known.distances)
        # As an unknown, one that repeats another box would have to go; so it keeps its name.
        published = np.concatenate([known.boxes_xyxy[known.confident], unknown.boxes_xyxy[unknown.confident]])
        rejected &= repeats(known.boxes_xyxy, published).sum(1) == 1
        return replace(
            known,
            labels=np.where(rejected, UNKNOWN, known.labels),
            kinds=np.where(rejected, UNKNOWN, known.kinds),
            scores=np.where(rejected, objectness, known.scores),
        )

    def _with_taught(self, frame: _Frame, taught: Taught, found: Detections) -> Detections:
        sought = taught.detect(frame.candidates, frame.shape, frame.least(CONFIDENT))
        boxes = sought.boxes_xyxy / np.array(frame.shape[::-1] * 2, np.float32)
        return taught.merge(found, sought[self._in_sight(frame, boxes.clip(0, 1), sought.labels)])

    def _in_sight(self, frame: _Frame, boxes: Floats, names: np.ndarray) -> Flags:
        """Not empty, not on the vehicle's own body, and not hidden by the user's mask."""
        seen = areas(boxes) * frame.shape[0] * frame.shape[1] >= 1
        if frame.body is not None and frame.body.min() < 1:
            seen &= ~on_body(boxes, names, frame.body, frame.surfaces)
        if frame.ignore:
            exempt = np.isin(names, sorted(set(self._manifest.protected) - frame.ignore.drops))
            seen &= exempt | ~frame.ignore.hides(boxes, frame.shape)
        return np.asarray(seen)

    def _as_unknown(self, frame: _Frame, boxes: Floats, features: Floats, scores: Floats) -> Detections:
        """Those that are in sight, and that no background prototype silences."""
        names = np.full(len(boxes), UNKNOWN)
        found = self._described(boxes, features, names, scores, scores >= frame.thresholds.unknown, UNKNOWN)
        return found[self._in_sight(frame, boxes, names) & ~self._phantoms.silences(found.embeddings, found.distances)]

    def _described(
        self, boxes: Floats, features: Floats, names: np.ndarray, scores: Floats, confident: Flags, kind: str
    ) -> Detections:
        embeddings = self._space.embed(features)
        nearest, distances = self._space.nearest(embeddings)
        kinds = np.full(len(boxes), kind)
        return Detections(
            boxes, scores, names, kinds, confident, embeddings, self._prototype_classes[nearest], distances
        )


def _one_for_each_thing(unknown: Detections, frame: _Frame) -> Detections:
    order = np.argsort(-unknown.scores, kind="stable")
    return unknown[order[distinct(unknown.boxes_xyxy[order], unknown.scores[order], frame.thresholds.unknown)]]


def _best_first(found: Detections, least: float) -> Detections:
    order = np.argsort(-found.scores, kind="stable")[: np.count_nonzero(found.scores >= least)]
    confident = found.confident[order]
    return found[order[confident | ((~confident).cumsum() <= MOST_BOXES - np.count_nonzero(confident))]]
