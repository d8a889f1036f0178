"""Where a camera sits on the vehicle, and which way it looks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cgs_perception.detections import Floats
from cgs_perception.errors import InputError

_LOOKS_STRAIGHT_DOWN = 0.2


def transform_matrix(translation: Sequence[float], quaternion_xyzw: Sequence[float]) -> Floats:
    """A ROS transform as a 4×4 matrix from its child frame to its parent. Chain them with `@`."""
    length = float(np.linalg.norm(quaternion_xyzw))
    if not (np.isfinite([*translation, length]).all() and length > 0):
        raise InputError("a transform must be finite, with a rotation that is not all zeros")
    x, y, z, w = np.divide(quaternion_xyzw, length)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix = np.eye(4)
    matrix[:3, :3] += 2 * w * cross + 2 * cross @ cross
    matrix[:3, 3] = translation
    return matrix


@dataclass(frozen=True, eq=False)
class CameraPose:
    matrix: Floats
    """4×4, from the optical frame (x right, y down, z forward) to the vehicle's (x forward, y left, z up)."""
    road_z: float = 0.0
    """The road's height in the vehicle's frame: below 0 where that frame's origin is above the road."""

    def __post_init__(self) -> None:
        if not (np.isfinite(self.matrix).all() and 0 < self.height < np.inf):
            raise InputError(f"the camera must have a finite pose above the road, but its height is {self.height:g} m")

    @property
    def height(self) -> float:
        return float(self.matrix[2, 3] - self.road_z)

    @property
    def heading(self) -> complex:
        """Which way the camera looks over the ground, as a unit x + iy."""
        return complex(np.exp(1j * np.arctan2(self.matrix[1, 2], self.matrix[0, 2])))

    @property
    def turns(self) -> int:
        """The quarter turns, anticlockwise, that put the ground at the bottom of the camera's pictures."""
        right, down = -self.matrix[2, :2]
        return 0 if np.hypot(right, down) < _LOOKS_STRAIGHT_DOWN else round(np.arctan2(-right, down) / (np.pi / 2)) % 4

    @classmethod
    def from_transform(
        cls, translation: Sequence[float], quaternion_xyzw: Sequence[float], road_z: float = 0.0
    ) -> CameraPose:
        """From the transform whose parent is the vehicle's frame and whose child is the optical frame."""
        return cls(transform_matrix(translation, quaternion_xyzw), road_z)

    @classmethod
    def from_height(cls, height_m: float, pitch_deg: float = 0.0) -> CameraPose:
        """A camera above the origin that looks along x. A positive pitch looks down."""
        if not -90 <= pitch_deg <= 90:
            raise InputError(f"the camera's pitch is {pitch_deg}°, but must be between -90 and 90")
        sin, cos = np.sin(np.radians(pitch_deg)), np.cos(np.radians(pitch_deg))
        return cls(np.array([[0, -sin, cos, 0], [-1, 0, 0, 0], [0, -cos, -sin, height_m], [0, 0, 0, 1]]))
