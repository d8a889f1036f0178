"""A camera's calibration, as ROS's `camera_calibration` saves it."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, FiniteFloat, PositiveInt

from cgs_perception.media.documents import faults_of, read_yaml
from cgs_perception.media.message_types import new
from cgs_perception.scene.camera_model import CameraModel


class _Matrix(BaseModel):
    data: list[FiniteFloat]


class CameraFile(BaseModel):
    image_width: PositiveInt
    image_height: PositiveInt
    camera_matrix: _Matrix
    distortion_model: str = "plumb_bob"
    distortion_coefficients: _Matrix = _Matrix(data=[0] * 5)
    rectification_matrix: _Matrix = _Matrix(data=np.eye(3).ravel().tolist())
    projection_matrix: _Matrix | None = None

    def model(self) -> CameraModel:
        return CameraModel.from_camera_info(self._info())

    def to_info(self, header: Any, shape: tuple[int, ...]) -> Any:
        """The `CameraInfo` for a frame of that (height, width), which must be the calibrated one."""
        CameraModel.check_size((shape[0], shape[1]), (self.image_height, self.image_width))
        return self._info(header=header)

    def _info(self, **fields: Any) -> Any:
        k, d, r = (
            np.array(each.data, float)
            for each in (self.camera_matrix, self.distortion_coefficients, self.rectification_matrix)
        )
        p = self.projection_matrix.data if self.projection_matrix else np.insert(np.resize(k, 9), [3, 6, 9], 0)
        size = {"width": self.image_width, "height": self.image_height}
        model = self.distortion_model.strip().lower()
        return new(
            "sensor_msgs/CameraInfo", k=k, d=d, r=r, p=np.array(p, float), distortion_model=model, **size, **fields
        )


def read_camera_file(path: Path) -> CameraFile:
    calibration = read_yaml(path, CameraFile)
    with faults_of(path):
        calibration.model()
    return calibration
