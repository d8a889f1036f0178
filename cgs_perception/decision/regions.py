"""Boxes around regions of obstacle surface: what is too large, or too shapeless, to have a centre."""

import cv2
import numpy as np

from cgs_perception.candidates import BODY, OBSTACLE, PAVEMENT, ROAD, ROAD_USER, VERGE
from cgs_perception.decision.surface_map import SurfaceMap
from cgs_perception.detections import Flags, Floats

_LEAST_SHARE = 0.008
"""Of the frame. The head boxes smaller things well."""
_LEAST_UNBOXED = 0.35
_LEAST_FOOTING = 0.3
_LEAST_CORE = 0.1
_SCORES = ((0.55, 1.0), (0.0, 1.0))
"""From a region's certainty to about the share of such regions that were one real thing in held-out frames."""
_SPECK = np.ones((3, 3), np.uint8)


def obstacle_regions(surfaces: SurfaceMap, known: Floats, unknown: Floats) -> tuple[Floats, Floats]:
    """The boxes and scores of the regions that stand in the way, and that the published boxes leave unexplained.

    A road user's surface counts too where the detector has named nothing. All boxes are shares of the frame.
    """
    solid = (surfaces.showing(OBSTACLE, ROAD_USER) & ~surfaces.covered_by(known)).view(np.uint8)
    least = _LEAST_SHARE * solid.size
    boxes, scores = [], []
    if cv2.countNonZero(solid) >= least:
        solid = np.asarray(cv2.morphologyEx(solid, cv2.MORPH_OPEN, _SPECK), np.uint8)
        _, parts, stats, _ = cv2.connectedComponentsWithStats(solid | _islands(surfaces).view(np.uint8))
        unboxed, footing = ~surfaces.covered_by(unknown), surfaces.showing(ROAD, PAVEMENT, BODY)
        cores = np.bincount(parts[solid > 0].astype(int), minlength=len(stats))
        for part in np.flatnonzero(cores >= np.maximum(least, _LEAST_CORE * stats[:, cv2.CC_STAT_AREA])):
            x, y, width, height, area = stats[part]
            region, under = parts == part, footing[y + height : y + height + 3, x : x + width]
            stands = not under.size or under.mean() >= _LEAST_FOOTING
            if stands and np.count_nonzero(region & unboxed) >= _LEAST_UNBOXED * area:
                boxes.append((x, y, x + width, y + height))
                scores.append(np.interp(surfaces.certainty[region & (solid > 0)].mean(), *_SCORES))
    return (np.array(boxes, np.float32).reshape(-1, 4) / surfaces.extent).clip(0, 1), np.array(scores, np.float32)


def _islands(surfaces: SurfaceMap) -> Flags:
    """Verge with road to both sides. Much of a boulder or a heap of earth looks like that from near."""
    road = surfaces.showing(ROAD)
    left, right = np.logical_or.accumulate(road, 1), np.logical_or.accumulate(road[:, ::-1], 1)[:, ::-1]
    return np.asarray(surfaces.showing(VERGE) & left & right)
