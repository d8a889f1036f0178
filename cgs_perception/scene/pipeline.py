"""From a camera's frame and its stamp to what is published: the one path of the node and of every command."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cgs_perception.candidates import Candidates
from cgs_perception.decision.own_body import body_outline
from cgs_perception.decision.surface_map import SurfaceMap
from cgs_perception.detections import Detections, Frame
from cgs_perception.scene.road_seen import DRIVABLE, RoadSeen, WallEvidence, follow_road
from cgs_perception.scene.tracking import Tracker, TrackerSettings, track_candidates
from cgs_perception.scene.visibility import BLIND, DEGRADED, Visibility, VisibilityCheck, obscured

if TYPE_CHECKING:
    from cgs_perception.decision.ignore import IgnoreMask
    from cgs_perception.detector import Detector
    from cgs_perception.scene.metres import Metres

Look = Callable[[Frame], tuple["Detector", Candidates]]
"""The network's pass over a frame, and the detector that made it: `Detector.look`, or one that shares or caches it."""

TRACKING = TrackerSettings()
_NO_ROAD = Visibility(DEGRADED, "no road", "no road: too little road is seen to call any of it clear")


@dataclass(frozen=True, eq=False)
class Outcome:
    visibility: Visibility
    detections: Detections | None = None
    """None for a frame that was not searched. A frozen picture is blind, but has its boxes."""
    surfaces: SurfaceMap | None = None
    road: RoadSeen | None = None
    metres: Metres | None = None
    """Added by whoever knows the camera's calibration and pose."""

    @property
    def blind(self) -> bool:
        return self.visibility.state == BLIND

    @property
    def conclusive(self) -> bool:
        """Whether finding nothing means that the road is clear. If not, nothing empty may be published."""
        return self.road is not None and self.road.enough

    @property
    def published(self) -> Detections:
        """The boxes that say something of the road: none, for a blind frame."""
        return Detections.from_records([]) if self.blind or self.detections is None else self.detections


class Pipeline:
    """One camera's. With no `tracking`, or with a `min_score`, every frame is judged alone."""

    def __init__(
        self,
        tracking: TrackerSettings | None = TRACKING,
        *,
        min_score: float | None = None,
        frozen_after_s: float = 1.0,
        drivable: str = "road",
    ) -> None:
        self._tracker = Tracker(tracking) if tracking and min_score is None else None
        self._walls = WallEvidence(tracking.confirm_s if tracking else 0)
        self._visibility, self._min_score, self._drivable = (
            VisibilityCheck(frozen_after_s),
            min_score,
            DRIVABLE[drivable],
        )

    def reset(self) -> None:
        """Forget every earlier frame. Track ids go on counting."""
        self._visibility.reset()
        if self._tracker:
            self._tracker.reset()

    def process(
        self, look: Look, rgb: Frame, stamp_ns: int | None, ignore: IgnoreMask | None = None, now_ns: int | None = None
    ) -> Outcome:
        """A frame with no stamp is a still. `now_ns` is a steady clock, for telling that a live camera is frozen."""
        if stamp_ns is None:
            self.reset()
        visibility = self._visibility.update(rgb, now_ns or stamp_ns or 0)
        if visibility.state == BLIND and visibility.cause != "frozen":
            return Outcome(visibility)
        (detector, candidates), shape = look(rgb), (rgb.shape[0], rgb.shape[1])
        surfaces = SurfaceMap.of(candidates)
        if self._tracker and stamp_ns is not None:
            found = track_candidates(detector, self._tracker, candidates, shape, stamp_ns, ignore)
            hiding = np.concatenate([found.boxes_xyxy, self._tracker.unconfirmed])
            body, step_s = self._tracker.body, self._tracker.step_s
        else:
            found = detector.decide(candidates, shape, min_score=self._min_score, ignore=ignore)
            hiding, body, step_s = found.boxes_xyxy[found.confident], body_outline(surfaces), None
        road = follow_road(surfaces, hiding / (shape[::-1] * 2), body, self._drivable)
        if not visibility.cause:
            visibility = obscured(rgb, surfaces)
        road = self._walls.confirmed(road if visibility.shows_the_road else road.withheld(), step_s)
        return Outcome(_judged(visibility, road, found), found, surfaces, road)


def _judged(visibility: Visibility, road: RoadSeen, found: Detections) -> Visibility:
    """With too little road in sight, a frame is degraded; and blind, if it has nothing to report either."""
    if road.enough or visibility.state == BLIND:
        return visibility
    why = visibility if visibility.cause else _NO_ROAD
    return Visibility(DEGRADED if len(found) else BLIND, why.cause, why.reason)


def deciding(detector: Detector, network_pass: Callable[[], Candidates]) -> Look:
    """A look by that detector at one frame's pass, which is made elsewhere so that several can share it."""
    return lambda _: (detector, network_pass())
