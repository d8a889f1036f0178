"""Stable ids, and what is published over time: a named box goes out at once, an unknown once it has persisted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cgs_perception.boxes import areas
from cgs_perception.candidates import BODY, GROUND, Candidates
from cgs_perception.decision.duplicates import repeats
from cgs_perception.decision.own_body import body_outline
from cgs_perception.decision.surface_map import SurfaceMap
from cgs_perception.decision.taught import CONFIDENT
from cgs_perception.detections import KNOWN, TAUGHT, UNKNOWN, Detections, Flags, Floats, Frame, Indices
from cgs_perception.errors import InputError
from cgs_perception.scene.association import associate, corners_of, families_of, places_of
from cgs_perception.scene.body_memory import BodyMemory

if TYPE_CHECKING:
    from cgs_perception.decision.ignore import IgnoreMask
    from cgs_perception.detector import Detector

MEMORY_S = 0.6
"""How long an unseen track can still be picked up under its id."""
_SMOOTHING_S = 0.15
_BRIDGED_HALF_LIFE_S = 0.3
_SHORTEST_STEP_S = 0.02
"""Stamps closer than this would turn a box's jitter into a huge speed."""
_TRUST = np.array([1, 1, 0.3, 0.3])
"""How much of a change in centre and in size is taken for motion. A box's size jitters most."""
_LEAST_IN_VIEW = 0.7
_WEAK_PACE = 0.5
_PACES = ((0.75, 0.95), (1.0, 2.5))
"""Scores, and how many seconds of evidence a second at each is worth."""
_SLACK_S = 0.002
_BARE_GROUND = 0.8
"""A named box is doubted where the road network takes this much of it for ground: it is mostly paint or a shadow."""

_STATE = np.dtype(
    [
        ("place", float, 4),  # Centre and log size, when last seen.
        ("speed", float, 4),
        ("unseen_s", float),
        ("evidence_s", float),
        ("sightings", int),
        ("family", int),
        ("unnamed_s", float),  # Since it was last named as one of its family.
        ("waits", bool),  # For evidence, as an unknown does.
        ("id", int),  # 0 until it is first published.
    ]
)


@dataclass(frozen=True)
class TrackerSettings:
    weak_share: float = 0.6
    """A box is followed from this share of its kind's threshold. 1 adds no weak box."""
    sightings: int = 3
    """How often a named thing must be seen before it is published while weak."""
    bridge_s: float = 0.25
    """How long a missed thing that was seen twice stays published, where its motion puts it. 0 bridges nothing."""
    max_gap_s: float = 1.0
    """A longer pause between frames ends every track, and the next frame is judged alone."""
    confirm_s: float = 0.4
    """How long an unknown at its threshold must persist. A higher score shortens that; 0 publishes it at once."""

    def __post_init__(self) -> None:
        if not 0 < self.weak_share <= 1:
            raise InputError(f"weak_share is {self.weak_share}, but must be above 0 and at most 1")
        if self.sightings < 1:
            raise InputError(f"sightings is {self.sightings}, but must be at least 1")
        if not 0 <= self.bridge_s <= MEMORY_S:
            raise InputError(f"bridge_s is {self.bridge_s}, but must be between 0 and {MEMORY_S}")
        if not 0 <= self.confirm_s <= 10:
            raise InputError(f"confirm_s is {self.confirm_s}, but must be between 0 and 10")
        if not self.max_gap_s > 0:
            raise InputError(f"max_gap_s is {self.max_gap_s}, but must be above 0")


_DEFAULTS = TrackerSettings()


class Tracker:
    """Follows the boxes of one camera. An id is never used twice, not even after a reset.

    >>> tracker, car = Tracker(), {"kind": "known", "label": "car", "score": 0.9, "box": [10, 20, 50, 40]}
    >>> [tracker.update(Detections.from_records([car]), ms * 10**6).track_ids.tolist() for ms in (0, 100, 5000)]
    [[1], [1], [2]]
    """

    def __init__(self, settings: TrackerSettings = _DEFAULTS) -> None:
        self.settings = settings
        self._issued = 0
        self._stamp_ns = 0
        self._shape: tuple[int, int] | None = None
        self.reset()

    def reset(self) -> None:
        """End every track."""
        self._states = np.zeros(0, _STATE)
        self._latest: Detections | None = None  # Each track's last box, row for row with the states.
        self._body = BodyMemory()
        self.step_s: float | None = None
        """From the frame before to the last one; None if the last was judged alone."""

    @property
    def unconfirmed(self) -> Floats:
        """(N, 4) where the things lie that are still waiting to be published."""
        if self._latest is None:
            return np.empty((0, 4))
        return np.asarray(self._latest.boxes_xyxy[self._states["waits"] & (self._states["id"] == 0)])

    @property
    def body(self) -> Floats:
        """The outline of the vehicle's own body, over the frames that `see_body` was shown."""
        return self._body.outline

    def see_body(self, outline: Floats, stamp_ns: int, shape: tuple[int, int]) -> None:
        """Call it before that frame's `update`."""
        if not self._follows(stamp_ns, shape):
            self.reset()
        self._body.add(outline, stamp_ns)

    def update(
        self, detections: Detections, stamp_ns: int, shape: tuple[int, int] | None = None, doubted: Flags | None = None
    ) -> Detections:
        """What is published, best first, with `track_ids`: see docs/scene.md.

        With the frame's (height, width), bridged boxes stay inside it, and a change of size ends every track.
        A `doubted` named box must persist as an unknown must.
        """
        step_s, last = (stamp_ns - self._stamp_ns) / 1e9, self._latest
        if last is not None and not (self._follows(stamp_ns, shape) and _same_space(last, detections)):
            self.reset()
        alone, self._stamp_ns, self._shape = self._latest is None, stamp_ns, shape
        self.step_s = None if alone else step_s

        rows = _worth_following(detections)
        seen = replace(detections, track_ids=None, bridged=None)[rows]
        old, latest = self._states, seen[:0] if self._latest is None else self._latest
        old["unseen_s"] += step_s
        expected = _extrapolated(old)
        old["unnamed_s"] += step_s
        seen, states, missed = _observed(seen, old, latest, expected, step_s)
        states["waits"] = (seen.kinds == UNKNOWN) | (False if doubted is None else doubted[rows])
        if alone:
            states["evidence_s"] = self.settings.confirm_s * seen.confident

        old["evidence_s"] = np.maximum(old["evidence_s"] - _WEAK_PACE * step_s, 0)
        memory_s = np.where(old["id"] > 0, MEMORY_S, np.where(old["waits"], self.settings.bridge_s, -1))
        remembered = missed & (old["unseen_s"] <= memory_s)
        self._states = np.concatenate([states, old[remembered]])
        self._latest = seen.joined(latest[remembered])
        return self._published(self._latest, len(seen), corners_of(expected[remembered]), shape)

    def _follows(self, stamp_ns: int, shape: tuple[int, int] | None) -> bool:
        return 0 < (stamp_ns - self._stamp_ns) / 1e9 <= self.settings.max_gap_s and shape == self._shape

    def _published(self, latest: Detections, seen: int, predicted: Floats, shape: tuple[int, int] | None) -> Detections:
        """The first `seen` tracks are in this frame; the rest are at `predicted`."""
        states, bridged = self._states, np.arange(len(latest)) >= seen
        in_view = predicted.clip(0, shape[::-1] * 2 if shape else None)
        boxes = np.concatenate([latest.boxes_xyxy[:seen], in_view.astype(latest.boxes_xyxy.dtype)])
        confident = latest.confident & ~bridged
        confirmed = confident & (states["evidence_s"] >= self.settings.confirm_s - _SLACK_S)
        named = confident | (states["sightings"] >= self.settings.sightings)
        wanted = np.where(states["waits"], confirmed, named)
        wanted |= (states["id"] > 0) & (states["sightings"] > 1)
        wanted[seen:] &= states["unseen_s"][seen:] <= self.settings.bridge_s
        wanted[seen:] &= areas(in_view) >= np.maximum(_LEAST_IN_VIEW * areas(predicted), 1)
        rows = np.flatnonzero(wanted)
        if not confident[rows].all():
            rows = rows[_unrepeated(boxes[rows], confident[rows], latest.kinds[rows] == UNKNOWN)]
        new = rows[states["id"][rows] == 0]
        states["id"][new] = self._issued + 1 + np.arange(len(new))
        self._issued += len(new)
        scores = (latest.scores * 0.5 ** (states["unseen_s"] / _BRIDGED_HALF_LIFE_S)).astype(latest.scores.dtype)
        tracked = replace(
            latest, boxes_xyxy=boxes, scores=scores, confident=confident, track_ids=states["id"], bridged=bridged
        )
        return tracked[rows[np.argsort(-scores[rows], kind="stable")]]


def track(
    detector: Detector, tracker: Tracker, rgb: Frame, stamp_ns: int, ignore: IgnoreMask | None = None
) -> Detections:
    """Detect and track one frame. `pipeline.Pipeline` also asks whether the camera can see."""
    return track_candidates(detector, tracker, detector.candidates(rgb), (rgb.shape[0], rgb.shape[1]), stamp_ns, ignore)


def track_candidates(
    detector: Detector,
    tracker: Tracker,
    candidates: Candidates,
    shape: tuple[int, int],
    stamp_ns: int,
    ignore: IgnoreMask | None = None,
) -> Detections:
    """`track`, after the network's pass over a frame of that (height, width)."""
    thresholds, share = detector.thresholds, tracker.settings.weak_share
    least = {KNOWN: share * thresholds.known, TAUGHT: share * CONFIDENT, UNKNOWN: share * thresholds.unknown}
    surfaces = SurfaceMap.of(candidates)
    tracker.see_body(body_outline(surfaces), stamp_ns, shape)
    found = detector.decide(candidates, shape, min_score=min(least.values()), ignore=ignore, body=tracker.body)
    found = found[found.confident | (found.scores >= [least[kind] for kind in found.kinds.tolist()])]
    bare = surfaces.share(found.boxes_xyxy / (shape[::-1] * 2), *GROUND, BODY) >= _BARE_GROUND
    return tracker.update(found, stamp_ns, shape, bare & ~np.isin(found.labels, detector.bundle.manifest.protected))


def _same_space(first: Detections, second: Detections) -> bool:
    return bool(first.embeddings.shape[1] == second.embeddings.shape[1])


def _worth_following(found: Detections) -> Indices:
    """The confident rows, then the weak ones that repeat no better box."""
    rows = np.argsort(~found.confident, kind="stable")
    sure, boxes = np.count_nonzero(found.confident), found.boxes_xyxy[rows]
    if sure == len(rows):
        return rows
    better = np.arange(len(rows)) < np.arange(sure, len(rows))[:, None]
    return np.concatenate([rows[:sure], rows[sure:][~(repeats(boxes[sure:], boxes) & better).any(1)]])


def _unrepeated(boxes: Floats, confident: Flags, unknown: Flags) -> Flags:
    """The confident, and each other box that repeats none (of twins, the first) and holds no sure unknown."""
    repeated, order = repeats(boxes, boxes), np.arange(len(boxes))
    yields = repeated & (~repeated.T | confident | (order < order[:, None]))
    return np.asarray(confident | ~(yields | (repeated.T & confident & unknown)).any(1))


def _observed(
    seen: Detections, old: NDArray[np.void], latest: Detections, expected: Floats, step_s: float
) -> tuple[Detections, NDArray[np.void], Flags]:
    """The boxes, each with a state that carries on the old track that it matches; and which old tracks match none."""
    states = np.zeros(len(seen), _STATE)
    states["place"] = places = places_of(seen.boxes_xyxy)
    rows, tracks = associate(seen, latest, expected, old["id"] > 0, old["unseen_s"], old["family"])

    matched = old[tracks]
    elapsed = np.maximum(matched["unseen_s"], _SHORTEST_STEP_S)
    gain = np.maximum(1 / (matched["sightings"] + 1), 1 - np.exp(-elapsed / _SMOOTHING_S))
    matched["speed"] += (places[rows] - expected[tracks]) * (gain / elapsed)[:, None] * _TRUST
    matched["place"], matched["unseen_s"] = places[rows], 0
    matched["evidence_s"] += step_s * np.where(seen.confident, np.interp(seen.scores, *_PACES), _WEAK_PACE)[rows]
    states[rows] = matched
    states["sightings"] += 1
    missed = np.ones(len(old), bool)
    missed[tracks] = False
    named = (families := families_of(seen)) > 0
    states["family"][named], states["unnamed_s"][named] = families[named], 0
    lapsed = (seen.kinds[rows] == UNKNOWN) & (families_of(latest)[tracks] > 0) & (old["id"][tracks] > 0)
    lapsed &= matched["unnamed_s"] <= MEMORY_S
    return _still_named(seen, rows[lapsed], latest[tracks[lapsed]]), states, missed


def _still_named(seen: Detections, rows: Indices, before: Detections) -> Detections:
    """A person or a vehicle that the detector fails to name for a moment keeps its name, as a weak box."""
    if not len(rows):
        return seen
    both, order = seen.joined(before), np.arange(len(seen))
    order[rows] = len(seen) + np.arange(len(rows))
    return replace(
        seen, labels=both.labels[order], kinds=both.kinds[order], confident=seen.confident & (order < len(seen))
    )


def _extrapolated(states: NDArray[np.void]) -> Floats:
    change = states["speed"] * states["unseen_s"][:, None]
    change[:, 2:] = change[:, 2:].clip(-1, 1)
    return np.asarray(states["place"] + change)
