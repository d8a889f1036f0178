"""Open-world adaptation with the detector frozen: only a two-layer classification head trains."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cgs_perception.detections import Floats
from cgs_perception.model.class_geometry import DISTANCES, class_geometry_loss, class_means
from cgs_perception.training.cgs.episodes import QUERIES, WAYS, class_numbers
from cgs_perception.training.cgs.examples import Examples, features_of
from cgs_perception.training.cgs.geometries import TargetGeometries
from cgs_perception.training.cgs.open_world import Lesson, OpenWorld, Reading
from cgs_perception.training.cgs.plan import Plan
from cgs_perception.training.cgs.splits import LabelledImage, Splits
from cgs_perception.training.cgs.tasks import open_world_tasks
from cgs_perception.training.cgs.views import View, examples_in, frozen_views

_HIDDEN = 256
_BACKGROUND_IOU, _BACKGROUND_OF_AN_IMAGE, _BACKGROUND_OF_A_BATCH = 0.3, 16, 32


class TwoLayerHead(nn.Module):
    """Column 0 is the background. The hidden layer, as a unit vector, is the embedding that has the geometry."""

    def __init__(self, features: Floats, classes: int) -> None:
        """`features` (N, F) are a sample, which sets the input's centre and scale."""
        super().__init__()
        self.centre, self.scale = torch.from_numpy(features.mean(0)), float(features.var(0).mean() ** 0.5) or 1.0
        self.hidden, self.output = nn.Linear(features.shape[1], _HIDDEN), nn.Linear(_HIDDEN, 1 + classes)

    def forward(self, features: Tensor, known: int) -> tuple[Tensor, Tensor]:
        """(N, F) to the (N, 1 + known) logits and the (N, E) embeddings."""
        hidden = self.hidden((features - self.centre) / self.scale).relu()
        return self.output(hidden)[:, : 1 + known], F.normalize(hidden)


@dataclass(frozen=True, eq=False)
class FrozenHead:
    plan: Plan
    views: dict[LabelledImage, View]
    examples: Examples
    most_classes: int
    head: TwoLayerHead | None = None
    known: int = 0

    def learn(self, lesson: Lesson, weight: float) -> FrozenHead:
        rng, distance = np.random.default_rng(lesson.seed), DISTANCES[self.plan.distance]
        by_class = features_of(lesson.support, self.examples)
        background = np.concatenate([_background(self.views[image], lesson.classes) for image in lesson.images])
        columns = torch.tensor([1 + lesson.classes.index(name) for name in lesson.support])
        torch.manual_seed(lesson.seed)
        head = copy.deepcopy(self.head) or TwoLayerHead(np.concatenate([*by_class, background]), self.most_classes)
        optimiser = torch.optim.AdamW(head.parameters(), self.plan.learning_rate, fused=True)
        for _ in range(self.plan.steps):
            ways = rng.permutation(len(by_class))[:WAYS]
            objects = [_some(by_class[way], QUERIES, rng) for way in ways]
            others, numbers = _some(background, _BACKGROUND_OF_A_BATCH, rng), class_numbers(objects)
            logits, embeddings = head(torch.from_numpy(np.concatenate([*objects, others])), len(lesson.classes))
            task = F.cross_entropy(logits, F.pad(columns[ways][numbers], (0, len(others))))
            prototypes = class_means(embeddings[: len(numbers)], numbers, len(ways))
            target = torch.tensor(lesson.target[ways][:, ways]).float()
            optimiser.zero_grad()
            (task + weight * class_geometry_loss(distance(prototypes, prototypes), target)).backward()
            optimiser.step()
        return replace(self, head=head, known=len(lesson.classes))

    @torch.no_grad()
    def read(self, images: Sequence[LabelledImage]) -> Iterator[Reading]:
        assert self.head is not None
        for view in map(self.views.__getitem__, images):
            logits, embeddings = self.head(torch.from_numpy(view.features), self.known)
            class_scores = logits.softmax(1)[:, 1:].numpy() * view.objectness[:, None]
            yield Reading(replace(view, features=embeddings.numpy()), class_scores)

    def keep(self, lesson: Lesson) -> None:
        """A head is only measured: no bundle runs one."""


def frozen_head(plan: Plan, splits: Splits, geometries: TargetGeometries) -> OpenWorld:
    tasks = open_world_tasks(plan, splits)
    views = frozen_views(plan, splits)
    by_image, examples = {view.image: view for part in views for view in part}, examples_in(views.training)
    learner = FrozenHead(plan, by_image, examples, sum(map(len, tasks)))
    return OpenWorld(plan, splits, geometries, tasks, learner, examples)


def _background(view: View, classes: Sequence[str]) -> Floats:
    """The likeliest candidates on no known object. Later tasks' objects are among them, as they have no label yet."""
    clear = np.flatnonzero((view.iou[:, np.isin(view.image.labels, classes)] < _BACKGROUND_IOU).all(1))
    return view.features[clear[np.argsort(-view.objectness[clear], kind="stable")[:_BACKGROUND_OF_AN_IMAGE]]]


def _some(rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    return rows[rng.choice(len(rows), min(count, len(rows)), replace=False)]
