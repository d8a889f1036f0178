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


def threshold_within(false_alarms: Floats, allowed: int) -> float:
    """The least threshold that at most `allowed` of these scores reach.

    >>> threshold_within(np.array([0.9, 0.6, 0.3]), 1)
    0.601
    """
    options = np.arange(round(1000 * LEAST_THRESHOLD), 1001) / 1000
    reaching = len(false_alarms) - np.searchsorted(np.sort(false_alarms), options)
    return float(options[min(int(np.count_nonzero(reaching > allowed)), len(options) - 1)])
