"""How far a score keeps background, known and unknown objects apart: Figure 3 of the NAN-SPOT paper."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import wasserstein_distance

from cgs_perception.boxes import overlaps
from cgs_perception.detections import KNOWN, UNKNOWN, Floats, Indices
from cgs_perception.evaluation.matching import MATCH_IOU
from cgs_perception.evaluation.truth import Truth

GROUPS = ("background", KNOWN, UNKNOWN)
UNJUDGED, BACKGROUND = -1, 0

_BINS = 40


@dataclass(frozen=True)
class Separation:
    """Wasserstein-1 distances, None where a group is empty."""

    background_known: float | None
    background_unknown: float | None
    unknown_known: float | None
    densities: dict[str, list[float]]
    """For each group that has boxes, over equal bins from 0 to 1."""


def group_boxes(truth: Truth, boxes_xyxy: Floats) -> Indices:
    """For each box, the place in `GROUPS` of the labelled object that it fits best, or `UNJUDGED`."""
    if not len(truth.labels):
        return np.full(len(boxes_xyxy), BACKGROUND, np.int8)
    iou, share = overlaps(boxes_xyxy, truth.boxes_xyxy)
    iou *= ~truth.ignored
    fitted = np.where(truth.unknown, GROUPS.index(UNKNOWN), GROUPS.index(KNOWN))[iou.argmax(axis=1)]
    rest = np.where((share[:, truth.ignored] >= MATCH_IOU).any(axis=1), UNJUDGED, BACKGROUND)
    return np.where(iou.max(axis=1) >= MATCH_IOU, fitted, rest).astype(np.int8)


def to_unit_range(values: Floats) -> Floats:
    """For NAN, which has no fixed range, so that its distances compare with those of probabilities."""
    return np.asarray((values - values.min()) / (np.ptp(values) or 1))


def separation(scores: Floats, groups: Indices) -> Separation:
    background, known, unknown = parts = [scores[groups == place] for place in range(len(GROUPS))]
    densities = {
        name: np.histogram(part.clip(0, 1), _BINS, (0, 1), density=True)[0].round(4).tolist()
        for name, part in zip(GROUPS, parts, strict=True)
        if len(part)
    }
    return Separation(
        _distance(background, known), _distance(background, unknown), _distance(unknown, known), densities
    )


def _distance(first: Floats, second: Floats) -> float | None:
    return float(wasserstein_distance(first, second)) if len(first) and len(second) else None
