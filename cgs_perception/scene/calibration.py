"""A camera's lens from its `CameraInfo`, worked out again only when that changes."""

from typing import Any

import numpy as np

from cgs_perception.errors import InputError
from cgs_perception.scene.camera_model import CameraModel


class Calibration:
    def __init__(self, image_topic: str, info_topic: str, pixels: str = "auto") -> None:
        self._rectified = "image_rect" in image_topic if pixels == "auto" else pixels == "rectified"
        self._info_topic = info_topic
        self._known: tuple[object, CameraModel] | None = None

    def camera(self, info: Any, shape: tuple[int, int]) -> CameraModel:
        """For a frame of that (height, width). Raises an InputError that says what is missing or wrong."""
        if info is None:
            raise InputError(f"nothing has come on {self._info_topic}")
        size = info.width, info.height, info.binning_x, info.binning_y, info.roi
        numbers = size, info.distortion_model, [bytes(each) for each in (info.k, info.d, info.r, info.p)]
        if self._known is None or self._known[0] != numbers:
            try:
                self._known = numbers, CameraModel.from_camera_info(info, rectified=self._rectified)
            except np.linalg.LinAlgError:
                raise InputError(f"K or P on {self._info_topic} has no inverse: check its last row") from None
        self._known[1].check_shape(shape)
        return self._known[1]
