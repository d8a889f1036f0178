"""Recall beside false alarms, over the frames of a data set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cgs_perception.boxes import areas
from cgs_perception.detections import Flags, Floats
from cgs_perception.evaluation.intervals import Estimate, FrameBootstrap
from cgs_perception.evaluation.obstacles import Verdict

DEFAULT_BUDGET = 0.2
"""False alarms a frame."""
SIZES = {"small": (0, 32), "medium": (32, 96), "large": (96, np.inf)}
"""COCO's ranges of the square root of a box's area, in pixels."""

_CURVE_BUDGETS = np.geomspace(0.01, 10, 46).tolist()
_RELIABILITY_BINS = 10


@dataclass(frozen=True)
class CurvePoint:
    budget: float
    above_score: float | None
    """Boxes count if they score more than this; None if every box does."""
    recall: Estimate | None
    false_alarms_per_frame: float


@dataclass(frozen=True)
class SizeFigures:
    obstacles: int
    recall: Estimate | None


@dataclass(frozen=True)
class ObstacleFigures:
    """At the published thresholds, but for `within_budget` and `curve`, which sweep the threshold."""

    obstacles: int
    found: int
    recall: Estimate | None
    false_alarms: int
    false_alarms_per_frame: Estimate
    stray_known_per_frame: float
    by_size: dict[str, SizeFigures]
    within_budget: CurvePoint
    curve: list[CurvePoint]


@dataclass(frozen=True)
class ReliabilityBin:
    mean_score: float
    share_right: float
    boxes: int


@dataclass(frozen=True)
class Reliability:
    bins: list[ReliabilityBin]
    expected_calibration_error: float


class _Counts:
    """The obstacles and false alarms of all frames in flat arrays, counted for each frame."""

    def __init__(self, verdicts: Sequence[Verdict]) -> None:
        self.frames = len(verdicts)
        self.found_at = np.concatenate([verdict.found_at for verdict in verdicts])
        self.sides = np.sqrt(areas(np.vstack([verdict.obstacles_xyxy for verdict in verdicts])))
        self.alarms = np.sort(np.concatenate([verdict.alarm_levels for verdict in verdicts]))[::-1]
        self._frame_of = np.repeat(np.arange(self.frames), [len(verdict.found_at) for verdict in verdicts])

    def recall(self, bootstrap: FrameBootstrap, above: float = -np.inf, among: Flags | None = None) -> Estimate | None:
        asked = np.ones(len(self.found_at), bool) if among is None else among
        hits, totals = (
            np.bincount(self._frame_of[rows], minlength=self.frames).astype(float)
            for rows in (asked & (self.found_at > above), asked)
        )
        return bootstrap.share(hits, totals)

    def within(self, budget: float, bootstrap: FrameBootstrap) -> CurvePoint:
        allowed = int(round(budget * self.frames, 9))
        above = float(self.alarms[allowed]) if allowed < len(self.alarms) else -np.inf
        rate = float(np.count_nonzero(self.alarms > above) / self.frames)
        return CurvePoint(budget, above if np.isfinite(above) else None, self.recall(bootstrap, above), rate)


def obstacle_figures(
    published: Sequence[Verdict], swept: Sequence[Verdict], budget: float = DEFAULT_BUDGET
) -> ObstacleFigures:
    counts, sweep, bootstrap = _Counts(published), _Counts(swept), FrameBootstrap(len(published))
    in_size = {name: (low <= counts.sides) & (counts.sides < high) for name, (low, high) in SIZES.items()}
    return ObstacleFigures(
        obstacles=len(counts.found_at),
        found=int(np.count_nonzero(counts.found_at > -np.inf)),
        recall=counts.recall(bootstrap),
        false_alarms=len(counts.alarms),
        false_alarms_per_frame=bootstrap.rate(np.array([len(verdict.alarm_levels) for verdict in published], float)),
        stray_known_per_frame=sum(verdict.stray_known for verdict in published) / len(published),
        by_size={
            name: SizeFigures(int(rows.sum()), counts.recall(bootstrap, among=rows)) for name, rows in in_size.items()
        },
        within_budget=sweep.within(budget, bootstrap),
        curve=[sweep.within(each, bootstrap) for each in _CURVE_BUDGETS],
    )


def reliability(verdicts: Sequence[Verdict]) -> Reliability | None:
    """How often an unknown box of each score is a real object; None if no unknown box was judged."""
    if not any(len(verdict.unknown_scores) for verdict in verdicts):
        return None
    scores: Floats = np.concatenate([verdict.unknown_scores for verdict in verdicts])
    right = np.concatenate([verdict.unknown_right for verdict in verdicts])
    places = (scores * _RELIABILITY_BINS).astype(int).clip(0, _RELIABILITY_BINS - 1)
    bins = [
        ReliabilityBin(float(scores[rows].mean()), float(right[rows].mean()), int(rows.sum()))
        for rows in (places == place for place in np.unique(places))
    ]
    return Reliability(bins, sum(abs(each.mean_score - each.share_right) * each.boxes for each in bins) / len(scores))
