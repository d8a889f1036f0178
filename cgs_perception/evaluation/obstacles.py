"""One frame as a planner sees it: which obstacles got a box, and which boxes would brake the vehicle for nothing."""

from dataclasses import dataclass

import numpy as np

from cgs_perception.boxes import areas, overlaps
from cgs_perception.detections import KNOWN, UNKNOWN, Detections, Flags, Floats
from cgs_perception.evaluation.matching import match
from cgs_perception.evaluation.truth import Truth

SMALLEST_OBSTACLE = 0.0075
"""The square root of its area, as a share of the image's width."""
SURE_KNOWN = 0.5
"""From this score a known box is no false alarm, since obstacle sets leave cars and people unlabelled."""

_TOUCH_IOU, _TOUCH_SHARE = 0.1, 0.5
_REPEAT_IOU, _REPEAT_SHARE = 0.5, 0.8
_FOOT = 5
"""A box stands on its lowest fifth."""
_ROAD_USERS = ("person", "bicycle", "motorcycle", "car", "bus", "truck", "train")
_AT_HOME_ON_A_ROAD = (*_ROAD_USERS, "backpack", "handbag", "umbrella", "stop sign", "traffic light")


@dataclass(frozen=True, eq=False)
class Verdict:
    """A box's level is the highest threshold that still lets it through: its score, or infinity if it is sure."""

    obstacles_xyxy: Floats
    """(T, 4) the obstacles that are asked for."""
    found_at: Floats
    """(T,) the level of the box that found each, or minus infinity."""
    alarms_xyxy: Floats
    """(A, 4) the false alarms."""
    alarm_levels: Floats
    stray_known: int
    unknown_scores: Floats
    """(U,) of the unknown boxes that were judged either way."""
    unknown_right: Flags


def judge(truth: Truth, detections: Detections, clear_ground: Flags | None) -> Verdict:
    """With no mask of the clear ground, everything outside the labelled boxes counts as clear."""
    sure = (detections.kinds == KNOWN) & (detections.scores >= SURE_KNOWN)
    levels = np.where(sure, np.inf, detections.scores)
    order = np.argsort(-levels, kind="stable")
    detections, sure, levels = detections[order], sure[order], levels[order]
    boxes = detections.boxes_xyxy

    iou, share = overlaps(boxes, truth.boxes_xyxy)
    asked = truth.obstacle & (np.sqrt(areas(truth.boxes_xyxy)) >= SMALLEST_OBSTACLE * truth.sample.width)
    taken = match(iou[:, asked])
    hit = taken >= 0
    found_at = np.full(int(asked.sum()), -np.inf)
    found_at[taken[hit]] = levels[hit]

    # Any other labelled object is real too, and excuses one box.
    real = hit | (match(iou[:, truth.known & ~truth.obstacle] * ~hit[:, None]) >= 0)
    touching = ((iou >= _TOUCH_IOU) | (share >= _TOUCH_SHARE))[:, truth.obstacle | truth.ignored].any(axis=1)
    phantom = ~real & ~touching
    if clear_ground is not None:
        phantom[phantom] = [_lies_or_stands_on(clear_ground, box) for box in boxes[phantom]]

    hit_iou, hit_share = overlaps(boxes, boxes[hit])
    after_hit = np.arange(len(boxes))[:, None] > np.flatnonzero(hit)
    repeat = ~real & (((hit_iou >= _REPEAT_IOU) | (hit_share >= _REPEAT_SHARE)) & after_hit).any(axis=1)

    alarm = ~sure & (phantom | repeat)
    strays = sum(label not in _AT_HOME_ON_A_ROAD for label in detections.labels[sure & phantom].tolist())
    judged = (detections.kinds == UNKNOWN) & (real | alarm)
    return Verdict(
        truth.boxes_xyxy[asked], found_at, boxes[alarm], levels[alarm], strays, detections.scores[judged], real[judged]
    )


def _lies_or_stands_on(ground: Flags, box_xyxy: Floats) -> bool:
    left, top, right, bottom = (max(round(edge), 0) for edge in box_xyxy.tolist())
    body = ground[top : bottom + 1, left : right + 1]
    foot = body[-max(len(body) // _FOOT, 1) :]
    return any(2 * np.count_nonzero(part) >= part.size > 0 for part in (body, foot))
