"""What the vehicle's other sensors said lately, as messages that are decoded only when they are used."""

from collections import deque
from typing import Any

import numpy as np

from cgs_perception.detections import Floats
from cgs_perception.errors import InputError
from cgs_perception.scene.camera_model import CameraModel
from cgs_perception.scene.motion import EgoMotion
from cgs_perception.scene.stamps import nearest
from cgs_perception.scene.transforms import Transforms

SCANS_KEPT = 20
"""Two seconds of a lidar, so that a slow network still finds its frame's scan."""
SCAN_SLACK_S = 0.06
"""Over half of a 10 Hz lidar's turn."""
_ODOMETRY_SLACK_S = 0.3
_FLOATS = {7: "f4", 8: "f8"}
_DEPTHS = {"16UC1": ("u2", 0.001), "mono16": ("u2", 0.001), "32FC1": ("f4", 1.0)}
_DEPTH_SAMPLES = 200
"""Across the picture."""


class Sensors:
    """Shared by all cameras."""

    def __init__(self) -> None:
        self.transforms = Transforms()
        self.clouds: deque[Any] = deque(maxlen=SCANS_KEPT)
        self.odometry: deque[Any] = deque(maxlen=200)

    def ego_motion(self, stamp_ns: int) -> EgoMotion | None:
        if (odometry := nearest(self.odometry, stamp_ns, _ODOMETRY_SLACK_S)) is None:
            return None
        twist = odometry.twist.twist
        motion = EgoMotion(twist.linear.x, twist.linear.y, twist.angular.z)
        return motion if np.isfinite(motion).all() else None


def cloud_points(cloud: Any) -> Floats:
    """(P, 3) the finite points of a `PointCloud2`."""
    fields, order = {each.name: each for each in cloud.fields}, ">" if cloud.is_bigendian else "<"
    if not all(name in fields and fields[name].datatype in _FLOATS for name in "xyz"):
        raise InputError("the cloud has no floating-point fields x, y and z")
    if not cloud.width * cloud.height:
        return np.empty((0, 3))
    shape, strides = (cloud.height, cloud.width), (cloud.row_step, cloud.point_step)
    columns = [
        _view(cloud.data, shape, order + _FLOATS[fields[name].datatype], fields[name].offset, strides) for name in "xyz"
    ]
    points = np.stack(columns).reshape(3, -1)
    finite = np.isfinite(points).all(0)
    return np.asarray((points if finite.all() else points[:, finite]).T)


def depth_points(depth: Any, camera: CameraModel) -> Floats:
    """(P, 3) in the optical frame, from a depth `Image` that is registered to the camera's picture, at any scale."""
    if depth.encoding not in _DEPTHS:
        raise InputError(f"the depth image is {depth.encoding!r:.20}, not one of {', '.join(_DEPTHS)}")
    kind, unit_m = _DEPTHS[depth.encoding]
    strides, stride = (depth.step, int(kind[1])), max(depth.width // _DEPTH_SAMPLES, 1)
    values = _view(depth.data, (depth.height, depth.width), "><"[not depth.is_bigendian] + kind, 0, strides)
    z = values[::stride, ::stride] * unit_m
    rows, columns = np.nonzero(np.isfinite(z) & (z > 0))
    shares = (np.stack([columns, rows], 1) * stride + 0.5) / (depth.width, depth.height)
    rays = camera.rays(shares * (camera.width, camera.height))
    return np.asarray(rays * (z[rows, columns] / np.maximum(rays[:, 2], 1e-3))[:, None])


def _view(data: Any, shape: tuple[int, int], kind: str, offset: int, strides: tuple[int, int]) -> Floats:
    if min(strides) < int(kind[2]) or shape[0] * shape[1] > len(data):
        raise InputError("its steps and its size do not fit its data")
    try:
        return np.ndarray(shape, kind, data, offset, strides)
    except (ValueError, TypeError):
        raise InputError("its steps and its size do not fit its data") from None
