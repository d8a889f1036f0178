"""One box for each thing: no unknown repeats another box, or a part of one."""

import numpy as np

from cgs_perception.boxes import overlaps
from cgs_perception.candidates import HEAD_SCORES
from cgs_perception.detections import Flags, Floats

_SAME_IOU = 0.4
_PART_SHARE = 0.7
_WHOLE_BONUS = 0.25
_GROUND_AROUND = [HEAD_SCORES.index(f"{surface}_around") for surface in ("road", "verge", "pavement")]
_STANDS_ALONE = 0.8
_OBSTACLE_INSIDE, _ROAD_USER_INSIDE = (HEAD_SCORES.index(f"{surface}_inside") for surface in ("obstacle", "road_user"))
_OF_ITS_OWN_KIND, _NEARER, _ROW_SHARE = 0.6, 0.02, 0.5


def repeats(boxes: Floats, others: Floats) -> Flags:
    """(N, M): whether each box is the same thing as each other box, or lies within it."""
    iou, inside = overlaps(boxes, others)
    return (iou >= _SAME_IOU) | (inside >= _PART_SHARE)


def repeats_known(boxes: Floats, head_scores: Floats, known: Floats, road_users: Flags) -> Flags:
    """(N,) whether each box is a known thing, a part of one, or a row of road users that are named one by one.

    A thing is no part of another if ground lies all round it, like a crate within a long truck's box, or if it is an
    obstacle that stands in front of a road user.
    """
    iou, inside = overlaps(boxes, known)
    attached = head_scores[:, _GROUND_AROUND].sum(1, keepdims=True) < _STANDS_ALONE
    in_front = road_users & (boxes[:, 3:] > known[:, 3] + _NEARER * (known[:, 3] - known[:, 1]))
    attached = attached & ~(in_front & (head_scores[:, _OBSTACLE_INSIDE, None] >= _OF_ITS_OWN_KIND))
    row = (inside @ road_users >= _ROW_SHARE) & (head_scores[:, _ROAD_USER_INSIDE] > head_scores[:, _OBSTACLE_INSIDE])
    return np.asarray(((iou >= _SAME_IOU) | ((inside >= _PART_SHARE) & attached)).any(1) | (row & attached.all(1)))


def distinct(boxes: Floats, scores: Floats, threshold: float = np.inf) -> Flags:
    """Which to keep of boxes sorted best first.

    A whole at or above `threshold` replaces its better-scoring parts if it scores nearly as well, and else goes.
    """
    repeated = repeats(boxes, boxes)
    kept, holds = np.zeros(len(boxes), bool), repeated.T.copy()
    beaten = np.zeros(len(boxes), bool)
    for index, score in enumerate(scores):
        if beaten[index]:
            continue
        if score >= threshold and (parts := holds[index] & kept).any():
            if scores[parts].max() > score + _WHOLE_BONUS:
                continue
            kept &= ~parts
            holds[kept].any(0, out=beaten)
        kept[index] = True
        beaten |= holds[index]
    return kept
