"""From a stream of frames to one find for each thing that the detector could not place."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from cgs_perception.boxes import areas
from cgs_perception.decision.ignore import IgnoreMask
from cgs_perception.detections import KNOWN, TAUGHT, UNKNOWN, Detections, Floats
from cgs_perception.detector import Detector
from cgs_perception.media.detecting import detect_frames
from cgs_perception.media.frames import SourceFrame

_ENDED_AFTER_S = 1.5
"""Longer than the tracker remembers a track."""
_SHORTEST_STEP_S = 0.01
"""Finds hold their frames, so they must end even where stamps hardly advance."""
_CUT_OFF_WORTH = 0.25


@dataclass(frozen=True, eq=False)
class Sighting:
    frame: SourceFrame
    number: int
    """The frame's place among those that were looked at."""
    detection: Detections
    """One row."""
    others: Floats
    """(M, 4) the frame's other unknown, far and taught boxes."""
    worth: float


@dataclass
class Find:
    """One track."""

    best: Sighting | None = None
    sightings: int = 0
    far: int = 0
    unknown: bool = False
    seen_s: float = 0

    @property
    def wanted(self) -> bool:
        """Nearly every long track of a known thing is far in some frame, so it must be far in most."""
        return self.unknown or 2 * self.far > self.sightings


def finds(
    detector: Detector, frames: Iterable[SourceFrame], ignore: IgnoreMask | None = None
) -> Iterator[tuple[Sighting, int]]:
    """The best sighting of each unknown track and each far known one, and its number of sightings, as tracks end."""
    now_s, last_ns = 0.0, 0
    live: dict[int, Find] = {}
    for number, (frame, outcome) in enumerate(detect_frames(detector, frames, ignore=ignore)):
        stamp_ns = frame.stamp_ns or 0  # Stills share a stamp, which ends every track.
        step_s, last_ns = (stamp_ns - last_ns) / 1e9, stamp_ns
        now_s += max(step_s, _SHORTEST_STEP_S) if step_s > 0 else 2 * _ENDED_AFTER_S
        yield from _kept([live.pop(key) for key, find in list(live.items()) if now_s - find.seen_s > _ENDED_AFTER_S])

        found = outcome.published
        keys = np.arange(len(found)) if found.track_ids is None else found.track_ids
        far = (found.kinds == KNOWN) & (found.distances > detector.bundle.manifest.rejection.distance)
        odd, worth = far | (found.kinds == UNKNOWN), _worth(found, frame)
        for row, key in enumerate(keys.tolist()):
            find = live.setdefault(key, Find())
            find.seen_s = now_s
            if not found.confident[row]:
                continue
            find.sightings += 1
            find.far += bool(far[row])
            find.unknown |= bool(found.kinds[row] == UNKNOWN)
            if odd[row] and (find.best is None or worth[row] > find.best.worth):
                others = (odd | (found.kinds == TAUGHT)) & (keys != key)
                find.best = Sighting(frame, number, found[row : row + 1], found.boxes_xyxy[others], float(worth[row]))
    yield from _kept(live.values())


def _kept(ended: Iterable[Find]) -> Iterator[tuple[Sighting, int]]:
    return ((find.best, find.sightings) for find in ended if find.best and find.wanted)


def _worth(found: Detections, frame: SourceFrame) -> Floats:
    """The best crop is sure, large and whole."""
    boxes = found.boxes_xyxy
    cut_off = (boxes[:, :2] < 1).any(1) | (boxes[:, 2:] > np.subtract(frame.rgb.shape[1::-1], 1)).any(1)
    return np.asarray(found.scores * np.sqrt(areas(boxes)) * np.where(cut_off, _CUT_OFF_WORTH, 1))
