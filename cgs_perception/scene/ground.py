"""Boxes to positions and footprints on the road, in metres."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cgs_perception.boxes import overlaps
from cgs_perception.detections import Detections, Flags, Floats, Indices
from cgs_perception.errors import InputError
from cgs_perception.scene.camera_model import Lens
from cgs_perception.scene.horizon import Tilt, evidence
from cgs_perception.scene.lidar import Scan, scan_ranges
from cgs_perception.scene.pose import CameraPose
from cgs_perception.scene.ranging import HEIGHT_SIGMA_M, OVERHANG_M, camera_ranges
from cgs_perception.scene.sightings import Sightings

OFF_GROUND, ABOVE_HORIZON, TOO_FAR = "not on the ground", "at or above the horizon", "beyond the range"

_CARRIED = frozenset(("backpack", "handbag", "tie", "cell phone", "umbrella", "bottle", "cup"))
"""On the road when they lie there alone, but not within a person's box."""
_CARRIED_SHARE = 0.5
_LONGEST_M = 2.0
_FLANK_M, _NARROWEST_VEHICLE_M = 2.5, 1.6
_TRUSTED_BEYOND = 2.0
"""A scan that puts a thing more standard deviations than this beyond the camera's range has looked past it."""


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
    front_m: float = 0.0
    """The x of the vehicle's front."""
    corridor_m: float = 2.0
    """The width that the vehicle needs."""

    def __post_init__(self) -> None:
        for name in ("max_range_m", "pitch_sigma_deg", "pixel_sigma", "corridor_m"):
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
    doubtful: Flags
    """(G,) the foot is cut off or hidden, and no scan gave the range."""
    scanned: Flags
    """(G,) the range is a lidar's or a depth camera's."""
    reaches: Floats
    """(G, 2) how far the footprint reaches towards the vehicle, and the least share of its range at which it may be."""
    origin: Floats
    """(2,) the camera's x and y."""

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
        """(P, 3) points that fill each footprint on the road, in `least` to `most` rows and as many columns."""
        (reach, least_share), (length, width, _) = self.reaches.T, self.sizes.T
        rows, columns = np.ceil(np.array([reach + length, width]) / spacing_m + 1).clip(least, most).astype(int)
        # Flat directions are complex numbers, x + iy. Each row is laid out first, and then its points.
        owner, row = _counted(rows)
        facing = np.exp(1j * self.yaws)[owner]
        face = ((self.positions[:, :2] - self.origin) @ [1, 1j])[owner] * facing.conj()
        ahead = face.real - reach[owner] + row / (rows[owner] - 1) * (reach + length)[owner]
        # A thing that is nearer than its face is also narrower, and nearer to the camera's axis.
        scale = (ahead / np.maximum(face.real, 1e-6)).clip(least_share[owner], 1)
        first = (ahead + 1j * (face.imag - width[owner] / 2) * scale) * facing + complex(*self.origin)
        step = 1j * facing * scale * (width / (columns - 1))[owner]
        of_row, column = _counted(columns[owner])
        flat = first[of_row] + step[of_row] * column
        return np.stack([flat.real, flat.imag, self.positions[owner, 2][of_row]], 1)


def _counted(counts: Indices) -> tuple[Indices, Indices]:
    """For groups of those sizes, each member's group and its place in it."""
    group = np.repeat(np.arange(len(counts)), counts)
    return group, np.arange(len(group)) - (np.cumsum(counts) - counts)[group]


def place(
    found: Detections,
    camera: Lens,
    pose: CameraPose,
    settings: GroundSettings = _DEFAULTS,
    bottom: float | None = None,
    scan: Scan | None = None,
) -> Placements:
    """One frame, by itself. `bottom` is the row at which a crop or the bonnet ends the view, if one does."""
    seen = Sightings.of(found, camera, pose, bottom)
    usual = Tilt(0, np.radians(settings.pitch_sigma_deg) ** 2)
    tilt = usual.given(evidence(seen, pose.height, settings.pixel_sigma / camera.focal_px))
    return place_sightings(found, seen, camera, pose, settings, tilt, scan)


def place_sightings(
    found: Detections,
    seen: Sightings,
    camera: Lens,
    pose: CameraPose,
    settings: GroundSettings,
    tilt: Tilt,
    scan: Scan | None,
) -> Placements:
    edge_sigma = settings.pixel_sigma / camera.focal_px
    ahead, sigmas = camera_ranges(seen, pose.height, tilt, edge_sigma)
    scanned = np.zeros(len(found), bool)
    if scan is not None and len(found):
        measured, its_sigmas = scan_ranges(scan, found.boxes_xyxy, seen, camera, pose)
        scanned = measured <= ahead + _TRUSTED_BEYOND * sigmas
        # The nearest part of a thing that is cut off may lie outside the view, and so outside its box.
        its_sigmas = np.hypot(its_sigmas, seen.cut_off * measured / 4)
        ahead, sigmas = np.where(scanned, measured, ahead), np.where(scanned, its_sigmas, sigmas)
    slant = np.hypot(1, seen.sides[0])
    beyond = np.where(np.isinf(ahead), ABOVE_HORIZON, np.where(ahead * slant > settings.max_range_m, TOO_FAR, ""))
    reasons = np.where(off_ground(found, settings), OFF_GROUND, beyond)
    rows = np.flatnonzero(reasons == "")
    ahead, facing, scanned = ahead[rows], seen.facing[rows], scanned[rows]
    middle, width = _across(seen.sides[:, rows], ahead, seen.vehicle[rows])
    slant = np.hypot(1, middle / ahead)

    bearing = (1 + 1j * middle / ahead) * facing / slant
    outward = np.stack([bearing.real, bearing.imag, np.zeros(len(rows))], 1)
    positions = outward * (ahead * slant)[:, None] + (*pose.matrix[:2, 3], pose.road_z)
    along, across = (sigmas[rows] * slant) ** 2, (ahead * slant * edge_sigma) ** 2
    covariances = (along - across)[:, None, None] * outward[:, :, None] * outward[:, None]
    covariances += across[:, None, None] * np.diag([1, 1, 0]) + np.diag([0, 0, HEIGHT_SIGMA_M**2])

    cut_off = seen.cut_off[rows]
    doubtful = (cut_off | seen.behind[rows].any(1)) & ~scanned
    boxed_at = ahead + OVERHANG_M * seen.vehicle[rows]
    height = boxed_at * seen.rise[rows] + np.where(cut_off | doubtful, pose.height, boxed_at * seen.drop[rows])
    sizes = np.stack([np.minimum(width, _LONGEST_M), width, np.maximum(height, 0)], 1)
    to_the_front = np.maximum((settings.front_m - pose.matrix[0, 3]) * facing.real, 0)
    reach = np.where(cut_off & ~scanned, np.maximum(ahead - to_the_front, 0), 0)
    reaches = np.stack([reach, np.minimum(seen.sizes[2, rows] / np.maximum(width, 1e-6), 1)], 1)
    flags = cut_off, doubtful, scanned
    return Placements(
        reasons, rows, positions, sizes, np.angle(facing), covariances, *flags, reaches, pose.matrix[:2, 3]
    )


def _across(sides: Floats, ahead: Floats, vehicle: Flags) -> tuple[Floats, Floats]:
    """How far to the left each near face's middle is, and its width."""
    middle, one, other = sides * (ahead + OVERHANG_M * vehicle)
    width = np.abs(one - other)
    # A vehicle that is off to one side shows its flank, so the inner edge of its box is its far corner.
    inner = np.where(one * other > 0, np.minimum(*np.abs(sides[1:])), 0)
    flank = np.minimum(inner * _FLANK_M, np.maximum(width - _NARROWEST_VEHICLE_M, 0)) * vehicle
    return middle + np.sign(middle) * flank / 2, width - flank


def off_ground(found: Detections, settings: GroundSettings) -> Flags:
    labels = found.labels.tolist()
    off = np.array([label in settings.off_ground for label in labels], bool)
    if carried := [row for row, label in enumerate(labels) if label in _CARRIED]:
        things, people = found.boxes_xyxy[carried], found.boxes_xyxy[found.labels == "person"]
        _, inside = overlaps(things, people)
        off[carried] |= ((inside >= _CARRIED_SHARE) & (things[:, 3:] < people[:, 3])).any(1)
    return off
