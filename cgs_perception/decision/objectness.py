"""What each objectness estimator sees of a frame's candidates."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cgs_perception.boxes import areas, overlaps
from cgs_perception.bundle import Manifest
from cgs_perception.candidates import HEAD_SCORES, SURFACES, Candidates
from cgs_perception.detections import Floats

NAN_SPOT_FEATURES = ("nan", "confidence", "box_size", "centre_distance", "edge_distance")

_LEAST_SIDE = 1e-3
_TINY = 1e-6
_FORMAT_1_SCORES = [0, 1] + [
    HEAD_SCORES.index(f"{surface}_{region}") for region in ("inside", "under", "around") for surface in SURFACES[:5]
]


def nan_spot_features(candidates: Candidates) -> Floats:
    """(Q, 5): the arguments of NAN-SPOT's equation 4, with lengths as shares of the frame."""
    queries = len(candidates.class_scores)
    boxes = candidates.boxes_xyxy[:queries].clip(0, 1)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    columns = (
        candidates.nan[:queries],
        _confidences(candidates),
        areas(boxes),
        np.minimum(centres, 1 - centres).min(1),
        np.minimum(boxes, 1 - boxes).min(1),
    )
    return np.stack(columns, 1)


def fused_features(candidates: Candidates, known_threshold: float) -> Floats:
    """(N, D) for queries and head boxes alike: the box, the head's view of it, and its best match of the other kind.

    What comes from the detector is normalised: NAN against the frame's other queries, and confidence against the
    threshold at which its boxes are known. Lengths are shares of the frame's width.
    """
    queries, pairs = len(candidates.class_scores), _Pairs(candidates)
    query_nan = candidates.nan[:queries]
    nan = np.concatenate([(query_nan - query_nan.mean()) / (query_nan.std() + _TINY), candidates.nan[queries:]])
    odds = pairs.confidence * (1 - known_threshold)
    confidence = odds / (odds + known_threshold * (1 - pairs.confidence) + _TINY)
    boxes, tallness = pairs.boxes, candidates.view_hw[0] / candidates.view_hw[1]
    width, height = np.log(np.maximum((boxes[:, 2:] - boxes[:, :2]) * (1, tallness), _LEAST_SIDE)).T
    depth = (boxes[:, 3] - candidates.far_end) * tallness
    columns = (
        *pairs.columns(nan, confidence),
        width + height,
        width - height,
        np.minimum(boxes, 1 - boxes).min(1, initial=0.02),
        depth,
        np.log(np.maximum(depth, 0) + 0.02),
    )
    return np.concatenate([columns, np.sqrt(candidates.head_scores).T], dtype=np.float32).T


def format_1_features(candidates: Candidates) -> Floats:
    """`fused_features` as the estimator of a head without a stem reads them."""
    pairs = _Pairs(candidates)
    boxes = pairs.boxes
    width, height = np.log(np.maximum(boxes[:, 2:] - boxes[:, :2], _LEAST_SIDE)).T
    columns = (
        *pairs.columns(candidates.nan, pairs.confidence),
        width + height,
        width - height,
        np.minimum(boxes, 1 - boxes).min(1, initial=0.02),
        boxes[:, 3],
    )
    return np.concatenate([columns, np.sqrt(candidates.head_scores[:, _FORMAT_1_SCORES]).T], dtype=np.float32).T


class _Pairs:
    """Each query with its best head box, and each head box with its nearest query."""

    def __init__(self, candidates: Candidates) -> None:
        queries = len(candidates.class_scores)
        self.boxes = boxes = np.asfortranarray(candidates.boxes_xyxy).clip(0, 1)  # NumPy is slow along rows of four.
        self.confidence = np.concatenate([_confidences(candidates), np.zeros(len(boxes) - queries, np.float32)])
        self._from_head, self._heat = np.arange(len(boxes)) >= queries, candidates.head_scores[:, 0]
        iou, _ = overlaps(boxes[:queries], boxes[queries:])
        heads, nearest = (iou * np.sqrt(self._heat[queries:])).argmax(1), iou.argmax(0)
        self._partner = np.concatenate([queries + heads, nearest])
        self._iou = np.concatenate([iou[np.arange(queries), heads], iou[nearest, np.arange(len(nearest))]])

    def columns(self, nan: Floats, confidence: Floats) -> tuple[Any, ...]:
        from_head, partner_nan = self._from_head, self._iou * nan[self._partner]
        return (
            from_head,
            # The two kinds of hidden vector have their own scales, so each NAN has its own column.
            np.where(from_head, partner_nan, nan),
            np.where(from_head, nan, partner_nan),
            np.where(from_head, self._iou * confidence[self._partner], confidence),
            self._iou,
            self._iou * self._heat[self._partner],
        )


def _confidences(candidates: Candidates) -> Floats:
    scores = candidates.class_scores
    return np.asarray(scores[np.arange(len(scores)), scores.argmax(1)])  # Quicker than `max` on short rows.


Features = Callable[[Candidates], Floats]

NAN_SPOT: dict[str, Features] = {
    "nan-spot": nan_spot_features,
    "nan-spot-mlp": nan_spot_features,
    "nan-spot-without-nan": lambda candidates: nan_spot_features(candidates)[:, 1:],
}


def features_of_methods(manifest: Manifest) -> dict[str, Features]:
    known = manifest.thresholds["fused"].known
    return {"fused": partial(fused_features, known_threshold=known) if manifest.stem else format_1_features} | NAN_SPOT
