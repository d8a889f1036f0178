"""One box for each thing: no unknown repeats another box, or a part of one."""

import numpy as np

from cgs_perception.boxes import overlaps
from cgs_perception.detections import Flags, Floats

_SAME_IOU = 0.4
_PART_SHARE = 0.7


def repeats(boxes: Floats, others: Floats) -> Flags:
    """(N, M): whether each box is the same thing as each other box, or lies within it."""
    iou, inside = overlaps(boxes, others)
    return (iou >= _SAME_IOU) | (inside >= _PART_SHARE)


def distinct(boxes: Floats, confident: Flags) -> Flags:
    """Which to keep of boxes sorted best first. A whole replaces its better-scoring parts only if it is confident."""
    repeated = repeats(boxes, boxes)
    same = repeated & repeated.T
    kept = np.zeros(len(boxes), bool)
    for index in range(len(boxes)):
        if not (repeated[index] & kept).any():
            if confident[index]:
                kept &= ~repeated[:, index] | same[index]
            kept[index] = True
    return kept
