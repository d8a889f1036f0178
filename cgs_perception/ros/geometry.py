"""One camera's lens and pose, worked out again only when they change."""

import numpy as np

from cgs_perception.detections import Floats
from cgs_perception.errors import InputError
from cgs_perception.ros.image_input import ImageInput
from cgs_perception.ros.parameters import CameraParameters
from cgs_perception.ros.transforms import StaticTransforms
from cgs_perception.ros.window import Window, WindowLens
from cgs_perception.scene.camera_model import CameraModel
from cgs_perception.scene.pose import CameraPose

_STEEPEST_RISE = np.sin(np.radians(60))


class Geometry:
    """Each method raises an InputError that says what it lacks."""

    def __init__(self, given: CameraParameters, source: ImageInput, transforms: StaticTransforms) -> None:
        self._given, self._source, self._transforms = given, source, transforms
        self._rectified = "image_rect" in source.topic if given.pixels == "auto" else given.pixels == "rectified"
        self._lens: tuple[object, CameraModel] | None = None
        self._pose: tuple[object, CameraPose] | None = None

    def rectify(self, boxes_xyxy: Floats, window: Window) -> Floats:
        return self._lens_for(window).rectify(boxes_xyxy)

    def lens(self, window: Window) -> WindowLens:
        return WindowLens(self._lens_for(window), window)

    def turns(self, frame_id: str) -> int:
        """How the camera is mounted. Without a pose, it is taken to be upright."""
        try:
            return self.pose(frame_id).turns
        except InputError:
            return 0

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

    def pose(self, frame_id: str) -> CameraPose:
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
