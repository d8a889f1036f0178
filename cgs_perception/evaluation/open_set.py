"""The open-set metrics of the NAN-SPOT paper, section IV-A2."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cgs_perception.boxes import overlaps
from cgs_perception.detections import UNKNOWN, Detections, Flags
from cgs_perception.evaluation.coco_metrics import CocoFigures, Labelled, Scored, coco_figures, one_class
from cgs_perception.evaluation.matching import MATCH_IOU, match
from cgs_perception.evaluation.truth import Truth

WILDERNESS_RECALL = 0.8


@dataclass(frozen=True)
class OpenSetFigures:
    known: CocoFigures
    """`ap` is the paper's mAP."""
    unknown: CocoFigures
    """`recall` and `ap` are R_u and AP_u."""
    wilderness_impact: float | None
    aose: int


def known_figures(truths: Sequence[Truth], found: Sequence[Detections | Scored]) -> CocoFigures:
    labelled = []
    for truth in truths:
        rows = truth.labels != UNKNOWN
        labelled.append(Labelled(truth.boxes_xyxy[rows], truth.labels[rows], truth.ignored[rows]))
    return coco_figures(labelled, [Scored(each.boxes_xyxy, each.labels, each.scores) for each in found])


def unknown_figures(truths: Sequence[Truth], found: Sequence[Detections | Scored], *, top: int = 100) -> CocoFigures:
    labelled, scored = [], []
    for truth, detections in zip(truths, found, strict=True):
        rows, unknown = truth.labels == UNKNOWN, detections.labels == UNKNOWN
        labelled.append(Labelled(truth.boxes_xyxy[rows], one_class(rows.sum()), truth.ignored[rows]))
        scored.append(Scored(detections.boxes_xyxy[unknown], one_class(unknown.sum()), detections.scores[unknown]))
    return coco_figures(labelled, scored, top=top)


def absolute_open_set_error(truths: Sequence[Truth], found: Sequence[Detections]) -> int:
    """The number of unknown objects that a box gives a known class."""
    pairs = zip(truths, found, strict=True)
    return sum(int(_named(truth, detections)[2].any(axis=0).sum()) for truth, detections in pairs)


def wilderness_impact(truths: Sequence[Truth], found: Sequence[Detections]) -> float | None:
    """FP_u / (TP_k + FP_k), with each class cut where its recall first comes nearest to 0.8."""
    if not any(truth.unknown.any() for truth in truths):
        return None
    named, right, mistaken = zip(*map(_named, truths, found), strict=True)
    order = np.argsort(-np.concatenate([each.scores for each in named]), kind="stable")
    labels = np.concatenate([each.labels for each in named])[order]
    is_right = np.concatenate(right)[order]
    on_unknown = np.concatenate([each.any(axis=1) for each in mistaken])[order]
    open_errors = closed_boxes = 0
    classes, counts = np.unique(np.concatenate([truth.labels[truth.known] for truth in truths]), return_counts=True)
    for name, count in zip(classes, counts, strict=True):
        rows = np.flatnonzero(labels == name)
        if len(rows):
            rows = rows[: np.abs(is_right[rows].cumsum() / count - WILDERNESS_RECALL).argmin() + 1]
            open_errors += int(on_unknown[rows].sum())
            closed_boxes += int((~on_unknown[rows]).sum())
    return open_errors / closed_boxes if closed_boxes else None


def _named(truth: Truth, detections: Detections) -> tuple[Detections, Flags, Flags]:
    """The D boxes with a class, which of them are right, and (D, U): which wrong one lies on which unknown object."""
    named = detections[detections.kinds != UNKNOWN]
    iou, _ = overlaps(named.boxes_xyxy, truth.boxes_xyxy)
    right = match(iou * ((named.labels[:, None] == truth.labels) & truth.known)) >= 0
    return named, right, (iou[:, truth.unknown] >= MATCH_IOU) & ~right[:, None]
