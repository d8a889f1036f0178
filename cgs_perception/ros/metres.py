"""One frame's outcome on the ground. Each part is worked out only if a message needs it."""

from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from cgs_perception.detections import Detections, Floats
from cgs_perception.ros.geometry import Geometry
from cgs_perception.ros.window import Window
from cgs_perception.scene.free_space import GroundView, Reach
from cgs_perception.scene.ground import GroundSettings, Placements, place
from cgs_perception.scene.plausibility import disagreement
from cgs_perception.scene.road_seen import RoadSeen

_ground_view = lru_cache(maxsize=16)(GroundView)


class Metres:
    """Raises an InputError if the calibration or the pose is missing. `found` and `road` are of the window."""

    def __init__(
        self,
        found: Detections,
        road: RoadSeen,
        window: Window,
        frame_id: str,
        geometry: Geometry,
        given: GroundSettings,
    ) -> None:
        self._lens, self._pose, self._range_m = geometry.lens(window), geometry.pose(frame_id), given.max_range_m
        self.placed: Placements = place(found, self._lens, self._pose, given)
        self.doubt = self._lens.camera.doubt or disagreement(found, self.placed, road, self._lens, self._pose)
        """Why the metres are probably wrong. Obstacles are then still published, but no road is cleared."""
        self._road = road.withheld() if self.doubt or not road.enough else road
        self._walled = road

    @property
    def conclusive(self) -> bool:
        return self._road.enough

    @cached_property
    def view(self) -> GroundView:
        cells = *map(float, self._road.extent), len(self._road.far), self._road.rows
        return _ground_view(self._lens, self._pose, cells, self._range_m)

    @cached_property
    def obstacles(self) -> Floats:
        """(P, 3) the boxes' footprints, and the feet of near walls."""
        walls = self.view.walls(self._walled) if self._walled.walled.any() else np.empty((0, 3))
        return np.concatenate([self.placed.footprints(), walls])

    def far_edge(self) -> Floats:
        return self.view.far_edge(self._reach)

    def grid(self) -> NDArray[np.int8]:
        return self.view.grid(self._reach, self.obstacles)

    @cached_property
    def _reach(self) -> Reach:
        return self.view.reach(self._road)
