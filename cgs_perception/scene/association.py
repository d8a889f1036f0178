"""Which box of this frame continues which track. A place is a box's centre and the logarithm of its size."""

import numpy as np

from cgs_perception.boxes import overlaps
from cgs_perception.detections import UNKNOWN, Detections, Flags, Floats, Indices

_REACH = 2.0
"""Boxes are matched at this many times their size, since a small one can move by more than its width."""
_LEAST_OVERLAP, _LEAST_WEAK_OVERLAP = 0.2, 0.35
_PREFERENCE, _CONFIDENT_PREFERENCE = 0.1, 0.3
"""Added to an overlap: for the same label and for a published track; and so that a weak box steals no track."""
_FASTEST, _FASTEST_GROWTH = 18.0, 2.0
"""An unknown may move by this many times its size in a second, and its log size may change by this much."""
_SIZE_JITTER = 0.35
_PART_SHARE = 0.7
_FAMILIES = {"person": 1} | dict.fromkeys(("bicycle", "car", "motorcycle", "bus", "train", "truck"), 2)


def families_of(found: Detections) -> Indices:
    """1 for a person, 2 for a vehicle and 0 for all else. A track never changes between the first two."""
    return np.array([_FAMILIES.get(label, 0) for label in found.labels.tolist()], int)


def associate(
    seen: Detections, latest: Detections, expected: Floats, published: Flags, unseen_s: Floats, families: Indices
) -> tuple[Indices, Indices]:
    """Rows of `seen`, and the track of each. The other arguments hold a row for each track."""
    places, confident = places_of(seen.boxes_xyxy), seen.confident[:, None]
    overlap, _ = overlaps(corners_of(places, _REACH), corners_of(expected, _REACH))
    preferred = _PREFERENCE * (seen.labels[:, None] == latest.labels) + _PREFERENCE * published
    affinity = overlap + preferred + _CONFIDENT_PREFERENCE * confident
    allowed = overlap >= np.where(confident, _LEAST_OVERLAP, _LEAST_WEAK_OVERLAP)
    unknowns = (confident & (seen.kinds == UNKNOWN)[:, None]) & (latest.kinds == UNKNOWN)
    if (unknowns & ~allowed).any():
        leap = _leaps(seen.boxes_xyxy, places, expected, unseen_s)
        affinity = np.where(allowed, affinity, -leap)
        allowed |= unknowns & (leap <= 1)
    return _best_pairs(affinity, allowed & (families_of(seen)[:, None] * families != 2))


def _leaps(boxes: Floats, places: Floats, expected: Floats, unseen_s: Floats) -> Floats:
    """How far each box is from each track, as a share of the most that a thing could have moved.

    An unknown is published only once it has been followed, so one that crosses or nears quickly must not be lost
    between frames. Nor must one whose box changes from a part to the whole.
    """
    sizes, expected_sizes = places[:, None, 2:].mean(2), expected[:, 2:].mean(1)
    distance = np.linalg.norm(places[:, None, :2] - expected[:, :2], axis=2) / np.exp(np.maximum(sizes, expected_sizes))
    growth = np.abs(places[:, None, 2:] - expected[:, 2:]).max(2)
    leap = np.maximum(distance / (1 + _FASTEST * unseen_s), growth / (_SIZE_JITTER + _FASTEST_GROWTH * unseen_s))
    holds = overlaps(corners_of(expected), boxes)[1].T >= _PART_SHARE
    within = overlaps(boxes, corners_of(expected))[1] >= _PART_SHARE
    return np.asarray(np.where(holds | within, np.minimum(leap, 1), leap))


def _best_pairs(affinity: Floats, allowed: Flags) -> tuple[Indices, Indices]:
    """Rows and columns paired one to one, best first."""
    rows, columns = np.nonzero(allowed)
    order = np.argsort(-affinity[rows, columns], kind="stable")
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return np.array(list(pairs), int), np.array(list(pairs.values()), int)


def places_of(boxes: Floats) -> Floats:
    low, high = boxes[:, :2], boxes[:, 2:]
    return np.concatenate([(low + high) / 2, np.log(np.maximum(high - low, 1))], 1, dtype=float)


def corners_of(places: Floats, scale: float = 1) -> Floats:
    half = np.exp(places[:, 2:]) * (scale / 2)
    return np.concatenate([places[:, :2] - half, places[:, :2] + half], 1)
