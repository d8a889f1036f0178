"""A calibrated camera: from the pixels of its images to rays, and to rectified pixels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from cgs_perception.detections import Floats
from cgs_perception.errors import InputError

_FISHEYE = ("equidistant", "fisheye")
_PINHOLE = ("plumb_bob", "rational_polynomial", "")
_WIDEST_PINHOLE, _WIDEST_FISHEYE = np.radians(85), np.radians(135)
_CENTRES = (0.3, 0.7)
_ANGLES = 2048
_TANGENTIAL_ROUNDS = 3
_OUTLINE = np.array([(x, y) for x in np.linspace(0, 1, 5) for y in np.linspace(0, 1, 5) if x in (0, 1) or y in (0, 1)])


class Lens(Protocol):
    """Between the pixels of a picture and directions in its camera's optical frame."""

    @property
    def width(self) -> int: ...

    @property
    def height(self) -> int: ...

    @property
    def focal_px(self) -> float: ...

    def rays(self, pixels: Floats) -> Floats: ...

    def pixels(self, rays: Floats) -> Floats: ...

    def __hash__(self) -> int: ...


class CameraModel:
    """The arguments are `CameraInfo`'s fields; `roi` is (x_offset, y_offset, width, height).

    Pixels are those of the delivered image, after ROI and binning. `rectified` says that it is already undistorted.
    Making one takes a moment, so keep it while the calibration stays the same.
    """

    def __init__(
        self,
        width: int,
        height: int,
        k: ArrayLike,
        d: ArrayLike = (),
        distortion_model: str = "plumb_bob",
        *,
        r: ArrayLike = (0,) * 9,
        p: ArrayLike = (0,) * 12,
        binning: tuple[int, int] = (1, 1),
        roi: Sequence[int] = (0, 0, 0, 0),
        rectified: bool = False,
    ) -> None:
        k, d, r, p = (np.asarray(values, float).ravel() for values in (k, d, r, p))
        if (k.size, r.size, p.size) != (9, 9, 12) or not np.isfinite(np.concatenate([k, d, r, p])).all():
            raise InputError("the camera's calibration must hold 9, 9 and 12 finite numbers in K, R and P")
        if k[0] <= 0 or k[4] <= 0 or width <= 0 or height <= 0:
            raise InputError("the camera is not calibrated: its focal length or image size is 0")
        if distortion_model not in _PINHOLE + _FISHEYE:
            known = "plumb_bob, rational_polynomial or equidistant"
            raise InputError(f"the distortion model {distortion_model!r} is not one of {known}")
        fisheye = distortion_model in _FISHEYE
        if d[(most := 4 if fisheye else 8) :].any():
            raise InputError(f"the camera's D has {d.size} coefficients, but {distortion_model} takes at most {most}")

        self.rectified = rectified
        self.info: Any = None
        """The `CameraInfo` that it was made from, if any."""
        self._binning = np.maximum(binning, 1)
        self._offset = np.array(roi[:2], float)
        self.width, self.height = ((roi[2] or width, roi[3] or height) // self._binning).tolist()
        self._rotation = r.reshape(3, 3) if r.any() else np.eye(3)
        self._projection = p.reshape(3, 4)[:, :3] if p[0] > 0 and p[5] > 0 else k.reshape(3, 3)
        self._inverse = np.linalg.inv(self._projection if rectified else k.reshape(3, 3))
        self.focal_px = float(1 / self._inverse[1, 1] / self._binning[1])
        d = np.zeros(8) if rectified else np.concatenate([d, np.zeros(8)])[:8]
        self._tangential = None if fisheye or not d[2:4].any() else d[2:4]
        self._angles, self._radii = _lens_curve(d, fisheye and not rectified)
        self.doubt = ""
        """Why the calibration is probably not this camera's; empty if there is no reason to think so."""
        if not _CENTRES[0] <= k[2] / width <= _CENTRES[1]:
            self.doubt = f"K puts the centre of a picture {width} px wide at x = {k[2]:.0f}: it is for another size"

    @classmethod
    def from_camera_info(cls, info: Any, *, rectified: bool = False) -> CameraModel:
        """From a ROS 2 `CameraInfo`, or anything with its fields."""
        roi = (info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height)
        lens, binning = (info.k, info.d, info.distortion_model), (info.binning_x, info.binning_y)
        model = cls(info.width, info.height, *lens, r=info.r, p=info.p, binning=binning, roi=roi, rectified=rectified)
        model.info = info
        return model

    def check_shape(self, shape: tuple[int, int]) -> None:
        """Refuse a frame of that (height, width) if it is not the calibrated one: its metres would be wrong."""
        self.check_size(shape, (self.height, self.width))

    @staticmethod
    def check_size(shape: tuple[int, int], calibrated: tuple[int, int]) -> None:
        if shape != calibrated:
            raise InputError(
                f"the image is {shape[1]}x{shape[0]}, but camera_info is for {calibrated[1]}x{calibrated[0]}"
            )

    def rays(self, pixels: Floats) -> Floats:
        """(N, 2) pixels to (N, 3) unit vectors in the optical frame. Beyond the lens model's rim, the rim's."""
        seen = (pixels * self._binning + self._offset) @ self._inverse[:2, :2].T + self._inverse[:2, 2]
        angle, towards = self._undistorted(seen)
        if self._tangential is not None:
            for _ in range(_TANGENTIAL_ROUNDS):
                angle, towards = self._undistorted(seen - self._shift(angle, towards))
        rays = np.concatenate([towards * np.sin(angle), np.cos(angle)], 1)
        return np.asarray(rays @ self._rotation if self.rectified else rays)

    def pixels(self, rays: Floats) -> Floats:
        """The inverse of `rays`, for vectors of any length. Beyond the lens model's rim, not a number."""
        rays = rays @ self._rotation.T if self.rectified else rays
        sideways = np.maximum(np.hypot(rays[:, :1], rays[:, 1:2]), 1e-12)
        angle, towards = np.arctan2(sideways, rays[:, 2:]), rays[:, :2] / sideways
        seen = towards * np.interp(angle, self._angles, self._radii, right=np.nan) + self._shift(angle, towards)
        return np.asarray(
            ((seen - self._inverse[:2, 2]) @ np.linalg.inv(self._inverse[:2, :2]).T - self._offset) / self._binning
        )

    def rectify(self, boxes_xyxy: Floats) -> Floats:
        """(N, 4) boxes in the rectified image, clipped to it. One that lies outside it comes back with no area."""
        size = (self.width, self.height)
        if self.rectified:
            return boxes_xyxy.clip(0, size * 2)
        low, high = boxes_xyxy[:, None, :2], boxes_xyxy[:, None, 2:]
        rays = self.rays((low + _OUTLINE * (high - low)).reshape(-1, 2)) @ self._rotation.T
        flat = rays[:, :2] / np.maximum(rays[:, 2:], 1e-6)
        pixels = (flat @ self._projection[:2, :2].T + self._projection[:2, 2] - self._offset) / self._binning
        outlines = pixels.reshape(len(boxes_xyxy), len(_OUTLINE), 2)
        return np.asarray(np.concatenate([outlines.min(1), outlines.max(1)], 1).clip(0, size * 2))

    def _shift(self, angle: Floats, towards: Floats) -> Floats | float:
        """The tangential distortion."""
        if self._tangential is None:
            return 0.0
        flat, p21 = towards * np.tan(angle), self._tangential[::-1]
        return np.asarray(2 * flat * (flat @ p21)[:, None] + np.tan(angle) ** 2 * p21)

    def _undistorted(self, seen: Floats) -> tuple[Floats, Floats]:
        """The (N, 1) angle from the optical axis, and the (N, 2) unit direction around it."""
        radius = np.maximum(np.hypot(seen[:, :1], seen[:, 1:]), 1e-12)
        return np.interp(radius, self._radii, self._angles), seen / radius


def _lens_curve(d: Floats, fisheye: bool) -> tuple[Floats, Floats]:
    """Angles from the optical axis and the radius at which each is seen, as far as that radius keeps growing.

    OpenCV's own inverse stops after five rounds, pixels short in a wide lens's corners, and ends at 90° in a fisheye.
    """
    angles = np.linspace(0, _WIDEST_FISHEYE if fisheye else _WIDEST_PINHOLE, _ANGLES)
    if fisheye:
        radii = angles * np.polyval([*d[3::-1], 1], angles**2)
    else:
        flat = np.tan(angles)
        radii = flat * np.polyval([d[4], d[1], d[0], 1], flat**2) / np.polyval([*d[7:4:-1], 1], flat**2)
    growing = np.logical_and.accumulate(np.diff(radii, prepend=-1) > 0)
    return angles[growing], radii[growing]
