"""One camera's lens and pose, worked out again only when they change."""

from functools import lru_cache

import numpy as np

from cgs_perception.detections import Detections, Floats
from cgs_perception.errors import InputError
from cgs_perception.ros.image_input import ImageInput
from cgs_perception.ros.parameters import CameraParameters
from cgs_perception.ros.transforms import StaticTransforms
from cgs_perception.ros.window import Window
from cgs_perception.scene.camera_model import CameraModel
from cgs_perception.scene.ground import Placements, place
from cgs_perception.scene.pose import CameraPose

_STEEPEST_RISE = np.sin(np.radians(60))
_BEARING_STEP = np.radians(0.2)
"""A costmap's 5 cm cell at 14 m."""
_HIGHEST_RAY = np.sin(np.radians(10))


class Geometry:
    """Each method raises an InputError that says what it lacks."""

    def __init__(self, given: CameraParameters, source: ImageInput, transforms: StaticTransforms) -> None:
        self._given, self._source, self._transforms = given, source, transforms
        self._rectified = "image_rect" in source.topic if given.pixels == "auto" else given.pixels == "rectified"
        self._lens: tuple[object, CameraModel] | None = None
        self._pose: tuple[object, CameraPose] | None = None

    def rectify(self, boxes_xyxy: Floats, window: Window) -> Floats:
        return self._lens_for(window).rectify(boxes_xyxy)

    def place(self, found: Detections, window: Window, frame_id: str) -> Placements:
        return place(found, self._lens_for(window), self._pose_of(frame_id), self._given.ground, bottom=window.y1)

    def far_edge(self, window: Window, frame_id: str) -> Floats:
        """(P, 3) the farthest point of the road that the camera covers in each direction."""
        return _far_edge(self._lens_for(window), self._pose_of(frame_id), window, self._given.max_range_m)

    def _lens_for(self, window: Window) -> CameraModel:
        info = self._source.info
        if info is None:
            raise InputError(f"nothing has come on {self._source.info_topic}")
        size = info.width, info.height, info.binning_x, info.binning_y, info.roi
        calibration = size, info.distortion_model, [bytes(each) for each in (info.k, info.d, info.r, info.p)]
        if self._lens is None or self._lens[0] != calibration:
            try:
                self._lens = calibration, CameraModel.from_camera_info(info, rectified=self._rectified)
            except np.linalg.LinAlgError:
                raise InputError(f"K or P on {self._source.info_topic} has no inverse: check its last row") from None
        self._lens[1].check_shape(window.frame)
        return self._lens[1]

    def _pose_of(self, frame_id: str) -> CameraPose:
        known = frame_id, self._transforms.version
        if self._pose is None or self._pose[0] != known:
            self._pose = known, self._find_pose(frame_id)
        return self._pose[1]

    def _find_pose(self, frame_id: str) -> CameraPose:
        given = self._given
        if given.height_m:
            return CameraPose.from_height(given.height_m, given.pitch_deg)
        matrix = self._transforms.between(frame_id, given.base_frame)
        if matrix[2, 2] > _STEEPEST_RISE:  # Every box would be above the horizon, and the road would look clear.
            raise InputError(f"the z axis of {frame_id!r} points up: images must be in an optical frame")
        return CameraPose(matrix, given.road_z_m)


@lru_cache(maxsize=16)
def _far_edge(lens: CameraModel, pose: CameraPose, window: Window, range_m: float) -> Floats:
    grid = np.meshgrid(np.linspace(window.x0, window.x1, 1024), np.linspace(window.y0, window.y1, 32))
    rays = lens.rays(np.stack(grid, 2).reshape(-1, 2)) @ pose.matrix[:3, :3].T
    x, y, z = rays[rays[:, 2] < _HIGHEST_RAY].T
    distances = np.minimum(pose.height * np.hypot(x, y) / np.maximum(-z, 1e-9), range_m)
    steps, sector = np.unique(np.round(np.arctan2(y, x) / _BEARING_STEP), return_inverse=True)
    farthest = np.zeros(len(steps))
    np.maximum.at(farthest, sector, distances)
    outward = np.stack([np.cos(steps * _BEARING_STEP), np.sin(steps * _BEARING_STEP), np.zeros(len(steps))], 1)
    return np.asarray(outward * farthest[:, None] + (*pose.matrix[:2, 3], pose.road_z))
