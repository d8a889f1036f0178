"""The detections of one method on one data set, gathered frame by frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from heapq import nlargest
from typing import NamedTuple

import numpy as np

from cgs_perception.boxes import areas
from cgs_perception.detections import Detections, Flags
from cgs_perception.evaluation import open_set
from cgs_perception.evaluation.coda import coda_figures, is_coda
from cgs_perception.evaluation.obstacle_figures import obstacle_figures, reliability
from cgs_perception.evaluation.obstacles import Verdict, judge
from cgs_perception.evaluation.results import MethodResult, Mistake
from cgs_perception.evaluation.truth import Truth
from cgs_perception.media.datasets import Dataset

MISTAKES_SHOWN = 8


class Views(NamedTuple):
    """One frame's detections under three sets of thresholds. From a file, all three are the same."""

    published: Detections
    swept: Detections
    """With the unknown threshold at 0; for the closed-set detector, the known one."""
    ranked: Detections
    """With every threshold at 0."""


@dataclass
class Verdicts:
    published: list[Verdict] = field(default_factory=list)
    swept: list[Verdict] = field(default_factory=list)

    def add(self, truth: Truth, views: Views, clear_ground: Flags | None) -> None:
        self.published.append(judge(truth, views.published, clear_ground))
        same = views.swept is views.published
        self.swept.append(self.published[-1] if same else judge(truth, views.swept, clear_ground))


@dataclass
class Tally:
    truths: list[Truth] = field(default_factory=list)
    views: list[Views] = field(default_factory=list)
    verdicts: Verdicts = field(default_factory=Verdicts)
    conditions: dict[str, Verdicts] = field(default_factory=dict)

    def add(self, truth: Truth, views: Views, clear_ground: Flags | None) -> None:
        self.truths.append(truth)
        self.views.append(Views(*(replace(view, embeddings=np.empty((len(view), 0), np.float32)) for view in views)))
        self.verdicts.add(truth, views, clear_ground)

    def result(self, dataset: Dataset, budget: float) -> MethodResult:
        truths, verdicts = self.truths, self.verdicts
        published, swept, ranked = zip(*self.views, strict=True)
        return MethodResult(
            obstacles=obstacle_figures(verdicts.published, verdicts.swept, budget),
            open_set=open_set.OpenSetFigures(
                known=open_set.known_figures(truths, ranked),
                unknown=open_set.unknown_figures(truths, swept),
                wilderness_impact=open_set.wilderness_impact(truths, ranked),
                aose=open_set.absolute_open_set_error(truths, published),
            ),
            coda=coda_figures(dataset, [truth.sample for truth in truths], ranked) if is_coda(dataset) else None,
            reliability=reliability(verdicts.swept),
            conditions={
                name: obstacle_figures(each.published, each.swept, budget) for name, each in self.conditions.items()
            },
            worst_misses=_largest_misses(truths, verdicts.published),
            worst_phantoms=_surest_phantoms(truths, verdicts.published),
        )


def _largest_misses(truths: Sequence[Truth], verdicts: Sequence[Verdict]) -> list[Mistake]:
    """At most one of a frame, so that a crowded one does not fill the page."""
    misses = []
    for truth, verdict in zip(truths, verdicts, strict=True):
        if len(boxes := verdict.obstacles_xyxy[verdict.found_at == -np.inf]):
            share = areas(boxes) / (truth.sample.width * truth.sample.height)
            misses.append((share.max(), Mistake(truth.sample.path, boxes[share.argmax()].tolist())))
    return [mistake for _, mistake in nlargest(MISTAKES_SHOWN, misses, key=lambda pair: pair[0])]


def _surest_phantoms(truths: Sequence[Truth], verdicts: Sequence[Verdict]) -> list[Mistake]:
    phantoms = [
        Mistake(truth.sample.path, verdict.alarms_xyxy[0].tolist(), float(verdict.alarm_levels[0]))
        for truth, verdict in zip(truths, verdicts, strict=True)
        if len(verdict.alarm_levels)
    ]
    return nlargest(MISTAKES_SHOWN, phantoms, key=lambda mistake: mistake.score or 0)
