"""One box for each thing: no unknown repeats another box, or a part of one."""

import numpy as np

from cgs_perception.boxes import overlaps
from cgs_perception.detections import Flags, Floats

_SAME_IOU = 0.4
_PART_SHARE = 0.7
_WHOLE_BONUS = 0.25


def repeats(boxes: Floats, others: Floats) -> Flags:
    """(N, M): whether each box is the same thing as each other box, or lies within it."""
    iou, inside = overlaps(boxes, others)
    return (iou >= _SAME_IOU) | (inside >= _PART_SHARE)


def distinct(boxes: Floats, scores: Floats, threshold: float = np.inf) -> Flags:
    """Which to keep of boxes sorted best first.

    A whole at or above `threshold` replaces its better-scoring parts if it scores nearly as well, and else goes.
    """
    repeated = repeats(boxes, boxes)
    kept = np.zeros(len(boxes), bool)
    for index in range(len(boxes)):
        if (repeated[index] & kept).any():
            continue
        if scores[index] >= threshold:
            parts = repeated[:, index] & kept
            if scores[parts].max(initial=0) > scores[index] + _WHOLE_BONUS:
                continue
            kept &= ~parts
        kept[index] = True
    return kept
