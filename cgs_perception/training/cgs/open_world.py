"""The paper's third setting: the open-world protocol of table 4, for anything that can learn task after task."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from cgs_perception.detections import UNKNOWN, Floats
from cgs_perception.errors import InputError
from cgs_perception.evaluation.coco_metrics import Scored
from cgs_perception.training.cgs.examples import Box, Examples, Support, by_class, draw_shots, features_of, found_boxes
from cgs_perception.training.cgs.geometries import GEOMETRY_SHOTS, TargetGeometries
from cgs_perception.training.cgs.plan import Figures, Outcome, Plan, Trial
from cgs_perception.training.cgs.prototypes import Prototypes
from cgs_perception.training.cgs.scoring import best_boxes, class_figures, discovery_figures
from cgs_perception.training.cgs.selection import choose_weight, with_rejection
from cgs_perception.training.cgs.splits import LabelledImage, Splits
from cgs_perception.training.cgs.views import View

logger = logging.getLogger(__name__)

EXEMPLARS = 50
"""The boxes of each earlier class that later tasks may still train on."""


@dataclass(frozen=True, eq=False)
class Lesson:
    name: str
    classes: list[str]
    """All that are known by this task, earlier ones first."""
    support: Support
    """Of those that have boxes."""
    target: Floats
    """D between the classes of `support`."""
    images: list[LabelledImage]
    """Those that hold `support`."""
    seed: int
    folder: Path
    """The trial's own."""


class Reading(NamedTuple):
    view: View
    """Its features are unit embeddings."""
    class_scores: Floats
    """(N, C) for the lesson's classes."""


class Learner(Protocol):
    def learn(self, lesson: Lesson, weight: float) -> Learner:
        """A copy that has trained on the lesson with this λ."""

    def read(self, images: Sequence[LabelledImage]) -> Iterator[Reading]: ...

    def keep(self, lesson: Lesson) -> None:
        """Called on the copy that validation chose."""


class OpenWorld:
    def __init__(
        self,
        plan: Plan,
        splits: Splits,
        geometries: TargetGeometries,
        tasks: Sequence[list[str]],
        learner: Learner,
        boxes: Iterable[Box],
    ) -> None:
        """`boxes` are those of the training images that the learner can use."""
        self.plan, self.splits, self.geometries, self.learner = plan, splits, geometries, learner
        self.classes = {f"task{number}": task for number, task in enumerate(tasks, 1)}
        every = [name for task in tasks for name in task]
        self.pool = by_class(boxes, every)
        for name, task in self.classes.items():
            if not self.pool.keys() & set(task):
                raise InputError(f"{name} has no training box to learn from: its classes are {', '.join(task)}")
        if lacking := [name for name in every if name not in self.pool]:
            logger.warning("No training box to learn from, but still scored: %s", ", ".join(lacking))

    def run(self, trial: Trial, folder: Path) -> Outcome:
        learner, drawn = self.learner, draw_shots(self.pool, trial.shots, trial.seed)
        previous: list[str] = []
        figures: Figures = {}
        chosen: Figures = {}
        for task, current in self.classes.items():
            classes = previous + current
            support = {name: drawn[name][: None if name in current else EXEMPLARS] for name in classes if name in drawn}
            target = self.geometries.target(trial.geometry, _few(support), trial.seed)
            lesson = Lesson(task, classes, support, target, self._holding(support), trial.seed, folder)
            fit = partial(self._fit, learner, lesson)
            (learner, prototypes), weight, validation = choose_weight(trial.geometry, self.plan.weights, fit)
            learner.keep(lesson)
            found = [detect(reading, classes, prototypes) for reading in learner.read(self.splits.test)]
            measured = discovery_figures([image.knowing(classes) for image in self.splits.test], found)
            for name, group in (("previous", previous), ("current", current), ("both", classes)):
                measured[f"{name}_map50"] = class_figures(self.splits.test, found, group).ap50
            figures |= {f"{task}/{name}": value for name, value in measured.items()}
            tau = prototypes.rejection_distance if prototypes else None
            chosen |= {f"{task}/lambda": weight, f"{task}/tau": tau, f"{task}/validation_map50": validation}
            previous = classes
        if prototypes is None:
            return Outcome(figures, chosen, [], [], [])
        rows = np.isin(list(support), prototypes.classes)
        reference = self.geometries.reference(trial.geometry, _few(support), trial.seed)[rows][:, rows]
        return Outcome(figures, chosen, prototypes.classes.tolist(), reference.tolist(), prototypes.geometry.tolist())

    def _fit(
        self, before: Learner, lesson: Lesson, weight: float
    ) -> tuple[tuple[Learner, Prototypes | None], float | None]:
        """There are no prototypes while the learner finds none of its support boxes."""
        learner, few = before.learn(lesson, weight), _few(lesson.support)
        examples = _examples(learner.read(self._holding(few)))
        readings, prototypes = list(learner.read(self.splits.validation)), None
        if support := by_class((box for boxes in few.values() for box in boxes if box in examples), few):
            means = Prototypes.of(support, features_of(support, examples), self.plan.distance)
            prototypes = with_rejection(means, _examples(readings))
        found = [detect(reading, lesson.classes, prototypes) for reading in readings]
        return (learner, prototypes), class_figures(self.splits.validation, found, lesson.classes).ap50

    def _holding(self, support: Support) -> list[LabelledImage]:
        wanted = {box.image for boxes in support.values() for box in boxes}
        return [image for image in self.splits.training if image in wanted]


def detect(reading: Reading, classes: Sequence[str], prototypes: Prototypes | None) -> Scored:
    """Each candidate takes its likeliest class, or is unknown where m(z) > τ_unk and then scores its objectness."""
    view, class_scores = reading
    labels, scores = np.array(classes)[class_scores.argmax(1)], class_scores.max(1)
    if prototypes is not None:
        unknown = prototypes.nearest(view.features)[1] > prototypes.rejection_distance
        labels, scores = np.where(unknown, UNKNOWN, labels), np.where(unknown, view.objectness, scores)
    return best_boxes(view, labels, scores)


def _few(support: Support) -> Support:
    return {name: boxes[:GEOMETRY_SHOTS] for name, boxes in support.items()}


def _examples(readings: Iterable[Reading]) -> Examples:
    """Of several queries on one object a detector means only the surest, so that one stands for it."""
    found = (found_boxes(view.image, view.iou, view.features, view.objectness) for view, _ in readings)
    return {box: embedding for each in found for box, embedding in each.items()}
