"""How far off each box's thing is, from its foot and from its size. Where they disagree, the nearer counts."""

from __future__ import annotations

import numpy as np

from cgs_perception.detections import Floats
from cgs_perception.scene.horizon import UNEVEN_M, Tilt
from cgs_perception.scene.sightings import Sightings

HEIGHT_SIGMA_M = 0.05
_AGREEING = 2.0
"""In standard deviations."""
_FARTHEST_M = 1000.0
OVERHANG_M = 0.8
"""A vehicle's box ends at its nearest wheel, and its bumper is this much nearer."""


def camera_ranges(seen: Sightings, height_m: float, tilt: Tilt, edge_sigma: float) -> tuple[Floats, Floats]:
    """(N,) the range of each near face along its `facing`, infinite above the horizon; and its standard deviation.

    The cues are fused as nearness, which is one over range, since their errors are even in that.
    """
    by_size, size_variance = seen.nearness_by_size(height_m, edge_sigma)
    # One misnamed thing can tilt the horizon, so a tilt only ever brings a foot nearer.
    by_pose = seen.drop / height_m
    by_foot = by_pose + max(tilt.mean, 0) / height_m
    uneven_m = np.where(np.isfinite(by_size), UNEVEN_M, HEIGHT_SIGMA_M)
    foot_variance = (tilt.variance + edge_sigma**2 + (by_foot * uneven_m) ** 2) / height_m**2

    apart = (by_foot - by_size) / np.sqrt(foot_variance + size_variance)
    # A part of a thing looks farther off than the whole, so its size can only bring it nearer.
    sized = np.where(seen.whole, apart < _AGREEING, apart < 0)
    share = np.where(sized, np.where(apart < -_AGREEING, 1, foot_variance / (foot_variance + size_variance)), 0)
    nearness = np.where(sized, by_foot + share * (by_size - by_foot), by_foot)
    # The tilt was found from these same sizes, so the two cues together are no surer than the better one.
    variance = np.where(sized, np.where(share < 0.5, foot_variance, size_variance), foot_variance)

    # Where the thing's size and the given pose tell different stories, the road is not the plane that it was taken for.
    variance += np.where(seen.whole, (by_size - by_pose) / _AGREEING, 0) ** 2 / 2

    ranges = 1 / np.maximum(nearness, 1 / _FARTHEST_M)
    sigmas = np.sqrt(variance) * ranges**2
    # A thing whose foot is not seen may stand anywhere from what hides it, or from the camera, to here.
    nearest = np.where(seen.cut_off, 0, np.where(seen.behind, ranges, np.inf).min(1, initial=np.inf))
    sigmas = np.hypot(sigmas, np.maximum(ranges - nearest, 0) / 2)
    ranges = ranges - np.minimum(OVERHANG_M, ranges / 4) * seen.vehicle
    return np.where(ranges < _FARTHEST_M, ranges, np.inf), sigmas
