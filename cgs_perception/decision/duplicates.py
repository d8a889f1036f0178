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


def repeats(boxes: Floats, others: Floats) -> Flags:
    """(N, M): whether each box is the same thing as each other box, or lies within it."""
    iou, inside = overlaps(boxes, others)
    return (iou >= _SAME_IOU) | (inside >= _PART_SHARE)


def repeats_known(boxes: Floats, head_scores: Floats, known: Floats) -> Flags:
    """(N,). A thing with ground all round it is no part of another, like a crate within a long truck's box."""
    iou, inside = overlaps(boxes, known)
    attached = head_scores[:, _GROUND_AROUND].sum(1, keepdims=True) < _STANDS_ALONE
    return np.asarray(((iou >= _SAME_IOU) | ((inside >= _PART_SHARE) & attached)).any(1))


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
