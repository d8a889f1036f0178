"""From one camera's outcomes to metres: the one path of the node and of `cgs detect`."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from cgs_perception.boxes import overlaps
from cgs_perception.detections import Detections, Flags, Floats
from cgs_perception.errors import InputError
from cgs_perception.scene.camera_model import CameraModel, Lens
from cgs_perception.scene.ground import GroundSettings, place_sightings
from cgs_perception.scene.horizon import Horizon, evidence
from cgs_perception.scene.lidar import Scan
from cgs_perception.scene.metres import Metres
from cgs_perception.scene.motion import EgoMotion, MotionFilter
from cgs_perception.scene.plausibility import disagreement, road_rise
from cgs_perception.scene.pose import CameraPose
from cgs_perception.scene.road_seen import RoadSeen
from cgs_perception.scene.sensors import SCAN_SLACK_S, SCANS_KEPT, Sensors, cloud_points, depth_points
from cgs_perception.scene.sightings import Sightings
from cgs_perception.scene.stamps import nearest, stamp_ns_of
from cgs_perception.scene.tracking import TrackerSettings

_STEEPEST_RISE = np.sin(np.radians(60))
_STILL = 0.001
"""A pose that changes by less, in radians and metres, is kept, since a new one takes a moment to lay out."""
_USUAL_SPEED = 15.0
_DOUBT_S = 1.0


@dataclass(frozen=True)
class Mount:
    """With a height, the camera is above the base frame's origin and looks along x. Without, its pose is in TF."""

    base_frame: str = "base_link"
    height_m: float = 0.0
    pitch_deg: float = 0.0
    road_z_m: float = 0.0


class Surveyor:
    """One camera's. Its methods raise an InputError that says what they lack."""

    def __init__(self, mount: Mount, settings: GroundSettings, sensors: Sensors) -> None:
        self._mount, self._settings, self._sensors = mount, settings, sensors
        self.depths: deque[Any] = deque(maxlen=SCANS_KEPT)
        self.last_pose = CameraPose.from_height(mount.height_m, mount.pitch_deg) if mount.height_m else None
        self._horizon, self._motion = Horizon(settings.pitch_sigma_deg), MotionFilter(settings)
        self._stamp_ns, self._doubted_s = 0, 0.0

    def pose(self, frame_id: str, stamp_ns: int) -> CameraPose:
        if self._mount.height_m and self.last_pose:
            return self.last_pose
        try:
            matrix = self._sensors.transforms.between(frame_id, self._mount.base_frame, stamp_ns)
        except InputError as error:
            raise InputError(f"{error}, and no height is given") from None
        if matrix[2, 2] > _STEEPEST_RISE:  # Every box would be above the horizon, and the road would look clear.
            raise InputError(f"the z axis of {frame_id!r} points up: images must be in an optical frame")
        if self.last_pose is None or np.abs(matrix - self.last_pose.matrix).max() > _STILL:
            self.last_pose = CameraPose(matrix, self._mount.road_z_m)
        return self.last_pose

    def measure(
        self, found: Detections, road: RoadSeen, lens: Lens, camera: CameraModel, frame_id: str, stamp_ns: int
    ) -> Metres:
        """`found` and `road` are in the pixels of `lens`, which is the camera or a window of it."""
        try:
            pose = self.pose(frame_id, stamp_ns)
        except InputError:
            self._sensors.transforms.lacking = True
            raise
        elapsed_s, self._stamp_ns = (stamp_ns - self._stamp_ns) / 1e9, stamp_ns
        step_s = elapsed_s if 0 < elapsed_s <= TrackerSettings.max_gap_s else None
        ego = self._sensors.ego_motion(stamp_ns)
        seen = Sightings.of(found, lens, pose, _bottoms(found, road, lens))
        rise = road_rise(road, lens, pose)
        tilt = self._horizon.update(
            evidence(seen, pose.height, self._settings.pixel_sigma / lens.focal_px, rise), step_s
        )
        try:
            scan, advice = self._scan(camera, pose, frame_id, stamp_ns, ego), self._horizon.complaint
        except InputError as error:
            scan, advice = None, f"the ranges are the camera's alone: {error}"
        placed = place_sightings(found, seen, lens, pose, self._settings, tilt, scan)
        doubt = camera.doubt or self._lasting(disagreement(found, seen, rise, pose), step_s)
        if found.track_ids is None or found.bridged is None:
            ids, bridged, step_s = placed.rows, np.zeros(len(placed), bool), None
        else:
            ids, bridged = found.track_ids[placed.rows], found.bridged[placed.rows]
        # A person's or a vehicle's box jumps as other things hide more or less of it.
        unsteady = bridged | (np.isfinite(seen.sizes[0, placed.rows]) & _crowded(found)[placed.rows] & ~placed.scanned)
        placed, motions = self._motion.update(placed, ids, unsteady, step_s, ego)
        return Metres(placed, motions, road, lens, pose, self._settings, doubt, advice)

    def _lasting(self, doubt: str, step_s: float | None) -> str:
        """A doubt shuts the way, so a frame or two of odd boxes must not raise one. A frame by itself may."""
        self._doubted_s = self._doubted_s + (step_s or _DOUBT_S) if doubt else 0
        return doubt if self._doubted_s >= _DOUBT_S else ""

    def _scan(
        self, camera: CameraModel, pose: CameraPose, frame_id: str, stamp_ns: int, ego: EgoMotion | None
    ) -> Scan | None:
        if message := nearest(self._sensors.clouds, stamp_ns, SCAN_SLACK_S):
            matrix = self._to_optical(message.header.frame_id, pose, frame_id, stamp_ns).astype(np.float32)
            points: Floats = (matrix[:3, :3] @ cloud_points(message).T + matrix[:3, 3:]).T
        elif message := nearest(self.depths, stamp_ns, SCAN_SLACK_S):
            if message.header.frame_id != frame_id:
                raise InputError(f"the depth image is in {message.header.frame_id!r}, not registered to {frame_id!r}")
            points = depth_points(message, camera)
        else:
            return None
        late_s = (stamp_ns - stamp_ns_of(message)) / 1e9
        if ego:
            points = points - np.array([ego.forward, ego.leftward, 0]) @ pose.matrix[:3, :3] * late_s
        return Scan(points, abs(late_s) * _USUAL_SPEED)

    def _to_optical(self, source: str, pose: CameraPose, frame_id: str, stamp_ns: int) -> Floats:
        transforms = self._sensors.transforms
        try:
            return transforms.between(source, frame_id, stamp_ns)
        except InputError:
            transforms.lacking = True
            return np.asarray(np.linalg.inv(pose.matrix) @ transforms.between(source, self._mount.base_frame, stamp_ns))


def _crowded(found: Detections) -> Flags:
    return np.asarray((overlaps(found.boxes_xyxy, found.boxes_xyxy)[0] > 0).sum(1) > 1)


def _bottoms(found: Detections, road: RoadSeen, lens: Lens) -> Floats:
    """(N,) the row at which the bonnet, or else the picture's edge, ends the view under each box."""
    columns = (found.boxes_xyxy[:, ::2].mean(1) / lens.width * road.extent[0]).astype(int).clip(0, len(road.near) - 1)
    return np.asarray(np.minimum(road.near[columns] / road.extent[1], 1) * lens.height)
