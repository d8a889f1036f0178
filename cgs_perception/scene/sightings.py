"""What each box shows of its thing, as angles in the vehicle's frame, and what is known of that thing's size."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cgs_perception.detections import KNOWN, Detections, Flags, Floats
from cgs_perception.scene.camera_model import Lens
from cgs_perception.scene.pose import CameraPose


class Size(NamedTuple):
    height_m: float
    spread: float
    """The height's standard deviation, as a share of it."""
    least_width_m: float
    """Infinite for a vehicle, whose box is wide because it shows a flank."""


_SIZES = {
    "person": Size(1.7, 0.1, 0.3),
    "bicycle": Size(1.1, 0.2, 0.3),
    "motorcycle": Size(1.25, 0.2, 0.5),
    "car": Size(1.55, 0.1, np.inf),
    "truck": Size(2.5, 0.35, np.inf),
    "bus": Size(3.1, 0.15, np.inf),
}
_ANY_SIZE = Size(np.nan, np.nan, 0.2)
_ROOF_M = 2.5
"""From a car's near face to the far end of its roof, which is the top of its box for a camera that is above it."""
_EDGE = 0.02
"""Of the picture's height. A detector ends a box that leaves the picture a few pixels short of its edge."""
_HIDDEN_SHARE = 0.9
_MOST_SLANT = 1.04


@dataclass(frozen=True, eq=False)
class Sightings:
    """Of N boxes. A thing's near face is upright and square to `facing`; slopes are per metre along that direction."""

    facing: NDArray[np.complex128]
    """(N,) as x + iy: the camera's axis, or the line of sight for a box that is far to the side."""
    sides: Floats
    """(3, N) the slopes to the left of the foot's middle and of its two ends."""
    drop: Floats
    """(N,) the slope down to the foot."""
    rise: Floats
    """(N,) the slope up to the top."""
    sizes: Floats
    """(3, N) the fields of each class's `Size`."""
    cut_off: Flags
    """(N,) the box reaches the bottom of the view."""
    topless: Flags
    """(N,) the box reaches the top of the view."""
    behind: Flags
    """(N, N) the row's foot is hidden by the column's box."""

    @classmethod
    def of(cls, found: Detections, camera: Lens, pose: CameraPose, bottom: float | Floats | None = None) -> Sightings:
        """`bottom` is the row at which the view ends, for all boxes or for each."""
        x0, y0, x1, y1 = found.boxes_xyxy.T.astype(float)
        middle = (x0 + x1) / 2
        pixels = np.array([[middle, x0, x1, middle], [y1, y1, y1, y0]]).reshape(2, -1).T
        rays = (camera.rays(pixels) @ pose.matrix[:3, :3].T).reshape(4, -1, 3)  # Foot, its two ends, and top.
        flat = rays[..., 0] + 1j * rays[..., 1]
        bearing, axis = np.exp(1j * np.angle(flat[0])), pose.heading
        facing = np.where((axis * bearing.conj()).real < 0.5, bearing, axis)
        local = flat * facing.conj()
        along = np.maximum(local.real, np.maximum(local[0].real / 4, 1e-6))  # A ray may run along the face.
        slopes, cut_off = (
            rays[..., 2] / along,
            y1 >= (camera.height if bottom is None else bottom) - _EDGE * camera.height,
        )
        # Through a lens or with roll, the face's foot is slanted and may touch the box's lower edge at one end only.
        slanted = np.clip((-slopes[1:3]).min(0), -slopes[0] / _MOST_SLANT, None)
        drop = np.where(cut_off, -slopes[0], np.minimum(slanted, -slopes[0]))

        named = zip(found.labels.tolist(), found.kinds.tolist(), strict=True)
        sizes = np.reshape(
            [_SIZES.get(label, _ANY_SIZE) if kind == KNOWN else _ANY_SIZE for label, kind in named], (-1, 3)
        )
        shared = np.minimum(x1[:, None], x1) - np.maximum(x0[:, None], x0)
        well_below = y1 > (y1 + (y1 - y0) / 4)[:, None]
        behind = (shared >= _HIDDEN_SHARE * (x1 - x0)[:, None]) & (y0 < y1[:, None]) & well_below
        topless = y0 <= _EDGE * camera.height
        return cls(facing, (local.imag / along)[:3], drop, slopes[3], sizes.T, cut_off, topless, behind)

    @property
    def vehicle(self) -> Flags:
        return np.asarray(np.isinf(self.sizes[2]))

    @property
    def whole(self) -> Flags:
        """(N,) the box shows all of the height of a thing whose size is known."""
        return np.asarray(np.isfinite(self.sizes[0]) & ~(self.cut_off | self.topless | self.behind.any(1)))

    def nearness_by_size(self, camera_height_m: float, edge_sigma: float) -> tuple[Floats, Floats]:
        """(N,) one over the range at which the thing has its class's height, and its variance. NaN with no class."""
        height_m, spread, _ = self.sizes
        nearness = np.maximum(self.drop + self.rise, 1e-4) / height_m
        from_above = np.maximum(camera_height_m - height_m, 0) * self.vehicle
        nearness = nearness * height_m / (height_m + from_above * _ROOF_M / (_ROOF_M + 1 / nearness))
        return nearness, (nearness * spread) ** 2 + 2 * (edge_sigma / height_m) ** 2
