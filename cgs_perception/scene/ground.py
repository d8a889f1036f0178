"""Boxes to metres, taking the road to be a plane and a box's lower edge to lie on it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cgs_perception.boxes import overlaps
from cgs_perception.detections import Detections, Flags, Floats, Indices
from cgs_perception.errors import InputError
from cgs_perception.scene.camera_model import Lens
from cgs_perception.scene.pose import CameraPose

OFF_GROUND, ABOVE_HORIZON, TOO_FAR = "not on the ground", "at or above the horizon", "beyond the range"

_CARRIED = frozenset(("backpack", "handbag", "tie", "cell phone", "umbrella", "bottle", "cup"))
"""On the road when they lie there alone, but not within a person's box."""
_CARRIED_SHARE = 0.5
_LONGEST_M = 2.0
_MOST_SLANT = 1.04
_EDGE_PX = 2.0
_HEIGHT_SIGMA_M = 0.05


@dataclass(frozen=True)
class GroundSettings:
    max_range_m: float = 50.0
    """Nothing is placed farther from the camera than this."""
    pitch_sigma_deg: float = 0.5
    """How much the camera's pitch to the road varies, with braking, load and slope."""
    pixel_sigma: float = 2.0
    """How far off a box's edge is."""
    off_ground: tuple[str, ...] = ("traffic light", "stop sign", "clock", "kite", "airplane")
    """Classes whose boxes do not reach the ground."""

    def __post_init__(self) -> None:
        for name in ("max_range_m", "pitch_sigma_deg", "pixel_sigma"):
            if not 0 < getattr(self, name) < np.inf:
                raise InputError(f"{name} is {getattr(self, name)}, but must be a number above 0")


_DEFAULTS = GroundSettings()


@dataclass(frozen=True, eq=False)
class Placements:
    """Of N boxes, the G that stand on the road, in the vehicle's frame and in metres."""

    reasons: NDArray[np.str_]
    """(N,) why a box has no position, or the empty string."""
    rows: Indices
    """(G,) which box each placement is of."""
    positions: Floats
    """(G, 3) the middle of the near edge, on the road. This is what is measured."""
    sizes: Floats
    """(G, 3) length, width and height. A camera cannot see the length, so it is the width, up to 2 m."""
    yaws: Floats
    """(G,) the direction of the length, away from the camera, in radians. It is not the thing's heading."""
    covariances: Floats
    """(G, 3, 3) of the position."""
    cut_off: Flags
    """(G,) the box runs out of the bottom of the view, so the thing is this near or nearer."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def grounded(self) -> Flags:
        """(N,) has a position."""
        return np.asarray(self.reasons == "")

    @property
    def centres(self) -> Floats:
        """(G, 3) the middle of each 3D box."""
        length, _, height = self.sizes.T
        return np.asarray(
            self.positions + np.stack([length * np.cos(self.yaws), length * np.sin(self.yaws), height], 1) / 2
        )

    def footprints(self, spacing_m: float = 0.1, least: int = 4, most: int = 200) -> Floats:
        """(P, 3) points around each outline on the road, `least` to `most` of them on each of its four sides."""
        counts = np.ceil(self.sizes[:, 1] / spacing_m).clip(least, most).astype(int)
        owner = np.repeat(np.arange(len(self)), counts)
        share = (np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]) / counts[owner]
        # As complex numbers, a quarter turn takes a square's near side to the next one.
        square = (-0.5 + 1j * (share - 0.5))[:, None] * np.array([1, 1j, -1, -1j])
        local = (square.real + 0.5) * self.sizes[owner, :1] + 1j * square.imag * self.sizes[owner, 1:2]
        turned = local * np.exp(1j * self.yaws)[owner, None]
        offsets = np.stack([turned.real, turned.imag, np.zeros(turned.shape)], 2)
        return np.asarray((self.positions[owner, None] + offsets).reshape(-1, 3))


def place(
    found: Detections,
    camera: Lens,
    pose: CameraPose,
    settings: GroundSettings = _DEFAULTS,
    bottom: float | None = None,
) -> Placements:
    """Boxes are in the whole image's pixels. `bottom` is the row at which a crop ended the view, if one did."""
    x0, y0, x1, y1 = found.boxes_xyxy.T.astype(float)
    middle = (x0 + x1) / 2
    pixels = np.array([[middle, x0, x1, middle], [y1, y1, y1, y0]]).reshape(2, -1).T
    rays = (camera.rays(pixels) @ pose.matrix[:3, :3].T).reshape(4, -1, 3)  # Foot, its two ends, and top.
    reach, dip = np.hypot(rays[0, :, 0], rays[0, :, 1]), -rays[0, :, 2]
    beyond = np.where(dip <= 0, ABOVE_HORIZON, np.where(pose.height * reach > settings.max_range_m * dip, TOO_FAR, ""))
    reasons = np.where(off_ground(found, settings), OFF_GROUND, beyond)
    rows = np.flatnonzero(reasons == "")
    rays, dip = rays[:, rows], dip[rows]

    # Flat directions are complex numbers: x + iy.
    foot, left, right, top = rays[..., 0] + 1j * rays[..., 1]
    bearing, depth = np.exp(1j * np.angle(foot)), pose.height / dip
    # The near face is upright and square to the camera's axis; far to the side, to the line of sight.
    axis = np.exp(1j * np.arctan2(pose.matrix[1, 2], pose.matrix[0, 2]))
    facing = np.where((axis * bearing.conj()).real < 0.5, bearing, axis)
    ahead = (foot * facing.conj()).real * depth
    local = np.array([left, right, top]) * facing.conj()
    # Through a lens or with roll, the face's foot is slanted and may touch the box's lower edge at one end only.
    cut_off = y1[rows] >= (camera.height if bottom is None else bottom) - _EDGE_PX
    ends = (local[:2].real * pose.height / np.maximum(-rays[1:3, :, 2], 1e-9)).max(0)
    farther = np.where(cut_off, 1, (ends / np.maximum(ahead, 1e-9)).clip(1, _MOST_SLANT))
    ahead, distance = ahead * farther, np.minimum(np.abs(foot) * depth * farther, settings.max_range_m)
    # How far each ray goes to meet that face; limited, for one that runs along it.
    travel = np.where(local.real * 4 * depth > ahead, ahead / np.maximum(local.real, 1e-9), 4 * depth)
    width = np.abs(travel[0] * local[0].imag - travel[1] * local[1].imag)
    height = np.maximum(pose.height + travel[2] * rays[3, :, 2], 0)

    edge_variance = (settings.pixel_sigma / camera.focal_px) ** 2
    along = (depth / dip) ** 2 * (np.radians(settings.pitch_sigma_deg) ** 2 + edge_variance)
    along += (distance * _HEIGHT_SIGMA_M / pose.height) ** 2 + cut_off * (distance / 2) ** 2
    across = depth**2 * edge_variance
    outward = np.stack([bearing.real, bearing.imag, np.zeros(len(rows))], 1)
    covariances = (along - across)[:, None, None] * outward[:, :, None] * outward[:, None]
    covariances += across[:, None, None] * np.diag([1, 1, 0]) + np.diag([0, 0, _HEIGHT_SIGMA_M**2])
    positions = outward * distance[:, None] + (*pose.matrix[:2, 3], pose.road_z)
    sizes = np.stack([np.minimum(width, _LONGEST_M), width, height], 1)
    return Placements(reasons, rows, positions, sizes, np.angle(facing), covariances, cut_off)


def off_ground(found: Detections, settings: GroundSettings) -> Flags:
    labels = found.labels.tolist()
    off = np.array([label in settings.off_ground for label in labels], bool)
    if carried := [row for row, label in enumerate(labels) if label in _CARRIED]:
        things, people = found.boxes_xyxy[carried], found.boxes_xyxy[found.labels == "person"]
        _, inside = overlaps(things, people)
        off[carried] |= ((inside >= _CARRIED_SHARE) & (things[:, 3:] < people[:, 3])).any(1)
    return off
