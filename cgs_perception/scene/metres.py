"""One frame's outcome on the ground. Each part is worked out only if a message needs it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cgs_perception.detections import Floats
from cgs_perception.scene.camera_model import Lens
from cgs_perception.scene.free_space import GroundView, Reach
from cgs_perception.scene.ground import GroundSettings, Placements
from cgs_perception.scene.motion import Motions
from cgs_perception.scene.pose import CameraPose
from cgs_perception.scene.road_seen import RoadSeen

_ground_view = lru_cache(maxsize=16)(GroundView)
_CURTAIN = np.stack(np.meshgrid(np.linspace(0.05, 0.25, 3), np.linspace(-0.5, 0.5, 41)), -1).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class Metres:
    placed: Placements
    motions: Motions
    road: RoadSeen
    lens: Lens
    pose: CameraPose
    settings: GroundSettings
    doubt: str = ""
    """Why the metres are probably wrong. Obstacles are then still published, but no road is cleared."""
    advice: str = ""
    """A fault that was worked around, such as a lidar with no transform."""

    @property
    def conclusive(self) -> bool:
        return self.road.enough and not self.doubt

    @cached_property
    def view(self) -> GroundView:
        cells = *map(float, self.road.extent), len(self.road.far), self.road.rows
        return _ground_view(self.lens, self.pose, cells, self.settings.max_range_m)

    @cached_property
    def obstacles(self) -> Floats:
        """(P, 3) the boxes' footprints, and the feet of near walls."""
        walls = self.view.walls(self.road) if self.road.walled.any() else np.empty((0, 3))
        return np.concatenate([self.placed.footprints(), walls])

    def far_edge(self) -> Floats:
        return self.view.far_edge(self._reach)

    def grid(self) -> NDArray[np.int8]:
        return self.view.grid(self._reach, self.obstacles)

    def to_records(self) -> dict[int, dict[str, Any]]:
        """What a line of `cgs detect` adds to the detection of each row."""
        placed, motions, records = self.placed, self.motions, {}
        sigmas = np.sqrt(np.trace(placed.covariances[:, :2, :2], axis1=1, axis2=2))
        for n, row in enumerate(placed.rows.tolist()):
            record = {"position": placed.positions[n], "size": placed.sizes[n], "sigma_m": sigmas[n]}
            record |= {"velocity": motions.velocities[n], "time_to_collision_s": motions.times_to_collision[n]}
            records[row] = {key: each.round(2).tolist() for key, each in record.items() if np.isfinite(each).all()}
            records[row] |= {"doubtful": bool(placed.doubtful[n]), "in_corridor": bool(motions.in_corridor[n])}
        return records

    @cached_property
    def _reach(self) -> Reach:
        reach = self.view.reach(self.road if self.conclusive else self.road.withheld())
        return self.view.short_of(reach, self.obstacles)


def curtain(settings: GroundSettings, pose: CameraPose | None) -> Floats:
    """(P, 3) a strip across the way that a camera looks, which keeps a robot from driving where it cannot see."""
    facing, foot = (pose.heading, complex(*pose.matrix[:2, 3])) if pose else (1, 0)
    start = max((settings.front_m - foot.real) * facing.real, 0)
    flat = foot + facing * (start + _CURTAIN[:, 0] + 1j * settings.corridor_m * _CURTAIN[:, 1])
    return np.stack([flat.real, flat.imag, np.full(len(flat), pose.road_z if pose else 0)], 1)
