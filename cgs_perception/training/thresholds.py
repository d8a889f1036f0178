"""Choosing the scores at which boxes are published."""

from collections.abc import Sequence

import numpy as np

from cgs_perception.detections import Floats
from cgs_perception.evaluation.matching import match
from cgs_perception.training.observations import Observation

LEAST_THRESHOLD = 0.05
_RECALL_WEIGHT = 2.0
"""β of the F-measure: a missed person costs more than a doubled car."""


def known_thresholds(observations: Sequence[Observation], labels: Sequence[str | None]) -> tuple[float, float]:
    """The confidence with the best F2 over the labelled classes, and the median confidence of right boxes above it."""
    names = np.array([label or "" for label in labels])
    confidences, rights = [], []
    for each in observations:
        order = np.argsort(-each.candidates.class_scores.max(1))
        scores, truth = each.candidates.class_scores[order], each.truth
        named = names[scores.argmax(1)]
        fits = each.iou[order] * (named[:, None] == truth.labels)
        right = match(fits * truth.known) >= 0
        # A set may leave whole classes unlabelled, so a box counts only if its class occurs in the image.
        judged = np.isin(named, truth.labels[truth.known])
        confidences.append(scores.max(1)[judged])
        rights.append(right[judged])
    confidence, right = np.concatenate(confidences), np.concatenate(rights)
    options = np.arange(LEAST_THRESHOLD, 0.951, 0.01).round(2)
    passed = confidence[:, None] >= options
    objects = sum(int(each.truth.known.sum()) for each in observations)
    best = float(options[np.argmax(passed[right].sum(0) / (_RECALL_WEIGHT**2 * objects + passed.sum(0)))])
    kept = confidence[right & (confidence >= best)]
    return best, float(np.median(kept)) if len(kept) else best


def threshold_within(phantoms: Floats, allowed: int, earlier: Floats | None = None) -> float:
    """The least threshold at which, and above which, at most `allowed` phantoms appear.

    `earlier` is the score that each had a frame before: one that had passed already does not appear again.

    >>> threshold_within(np.array([0.9, 0.6, 0.3]), 1)
    0.601
    """
    before = np.zeros_like(phantoms) if earlier is None else np.minimum(earlier, phantoms)
    options = np.arange(round(1000 * LEAST_THRESHOLD), 1001) / 1000
    appearing = np.searchsorted(np.sort(before), options) - np.searchsorted(np.sort(phantoms), options)
    too_many = np.flatnonzero(appearing > allowed)
    return float(options[min(too_many[-1] + 1, len(options) - 1)] if len(too_many) else options[0])
