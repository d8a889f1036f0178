"""Whether a camera's pose and calibration agree with what it shows. If they do not, its metres are wrong."""

import numpy as np

from cgs_perception.detections import Detections
from cgs_perception.scene.camera_model import Lens
from cgs_perception.scene.ground import Placements
from cgs_perception.scene.pose import CameraPose
from cgs_perception.scene.road_seen import RoadSeen

_STEEPEST_HILL = np.sin(np.radians(4.5))
_OF_KNOWN_HEIGHT, _HEIGHTS_M, _LEAST_WITNESSES = ("person", "car"), (0.8, 3.2), 3


def disagreement(found: Detections, placed: Placements, road: RoadSeen, lens: Lens, pose: CameraPose) -> str:
    """What disagrees, in a line for people; empty if nothing does."""
    ends = road.edge((lens.height, lens.width))[road.far < road.near]
    standing = found.boxes_xyxy[np.isin(found.labels, _OF_KNOWN_HEIGHT)]
    feet = np.stack([standing[:, ::2].mean(1), standing[:, 3]], 1)
    rises = lens.rays(np.concatenate([ends, feet])) @ pose.matrix[2, :3]
    if (above := np.sort(rises[rises > _STEEPEST_HILL])).size >= _LEAST_WITNESSES:
        degrees = np.degrees(np.arcsin(above[-_LEAST_WITNESSES]))
        return f"the road is seen {degrees:.0f}° above the horizon: the camera's pitch or calibration is wrong"
    heights = placed.sizes[np.isin(found.labels[placed.rows], _OF_KNOWN_HEIGHT) & ~placed.cut_off, 2]
    if len(heights) >= _LEAST_WITNESSES and not _HEIGHTS_M[0] <= (usual := np.median(heights)) <= _HEIGHTS_M[1]:
        return f"people and cars measure {usual:.1f} m high: the camera's pitch, height or calibration is wrong"
    return ""
