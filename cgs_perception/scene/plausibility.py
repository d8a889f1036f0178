"""Whether a camera's pose and calibration agree with what it shows. If they do not, its metres are wrong."""

import numpy as np

from cgs_perception.detections import Detections
from cgs_perception.scene.camera_model import Lens
from cgs_perception.scene.pose import CameraPose
from cgs_perception.scene.road_seen import RoadSeen
from cgs_perception.scene.sightings import Sightings

_STEEPEST_HILL = np.radians(4.5)
_OF_KNOWN_HEIGHT, _HEIGHTS_M, _LEAST_WITNESSES = ("person", "car"), (0.8, 3.2), 3
_FARTHEST_WITNESS_M = 50.0


def road_rise(road: RoadSeen, lens: Lens, pose: CameraPose) -> float:
    """The angle by which the road's far end lies above the pose's horizon; 0 if it does not."""
    rises = lens.rays(road.edge((lens.height, lens.width))[road.far < road.near]) @ pose.matrix[2, :3]
    return float(np.arcsin(np.sort(np.append(rises, np.zeros(_LEAST_WITNESSES)))[-_LEAST_WITNESSES]))


def disagreement(found: Detections, seen: Sightings, rise: float, pose: CameraPose) -> str:
    """What disagrees, in a line for people; empty if nothing does."""
    witnesses = np.isin(found.labels, _OF_KNOWN_HEIGHT)
    feet = np.sort(np.append(-seen.drop[witnesses], np.zeros(_LEAST_WITNESSES)))
    if (highest := max(rise, np.arctan(feet[-_LEAST_WITNESSES]))) > _STEEPEST_HILL:
        return (
            f"the road is seen {np.degrees(highest):.0f}° above the horizon: the camera's pitch or calibration is wrong"
        )
    witnesses &= ~seen.cut_off & (seen.drop > pose.height / _FARTHEST_WITNESS_M)
    heights = pose.height * (1 + seen.rise[witnesses] / seen.drop[witnesses])
    # All of them must be wrong, since a barrier may hide the lower half of any number of cars.
    if len(heights) >= _LEAST_WITNESSES and (heights.max() < _HEIGHTS_M[0] or heights.min() > _HEIGHTS_M[1]):
        usual = np.median(heights)
        return f"people and cars measure {usual:.1f} m high: the camera's pitch, height or calibration is wrong"
    return ""
