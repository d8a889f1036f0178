"""What recognition and prototype detection share: their classes, and a projection trained by episodes."""

from collections.abc import Sequence

import numpy as np

from cgs_perception.decision.prototypes import PrototypeSpace
from cgs_perception.detections import Floats
from cgs_perception.errors import InputError
from cgs_perception.training.cgs.episodes import Episodes, principal_space, train_projection
from cgs_perception.training.cgs.examples import Examples, Support, by_class, features_of
from cgs_perception.training.cgs.geometries import TargetGeometries
from cgs_perception.training.cgs.plan import Plan, Trial
from cgs_perception.training.cgs.splits import Splits
from cgs_perception.training.cgs.views import View, examples_in, frozen_views

_AXES_FROM, _OF_AN_IMAGE = 2048, 16


class FewShotSetting:
    def __init__(self, plan: Plan, splits: Splits, geometries: TargetGeometries, spare_boxes: int = 0) -> None:
        """A class takes part if it has boxes enough for the most shots, and `spare_boxes` more."""
        asked = splits.named([*plan.classes, *plan.novel])
        self.plan, self.geometries, self.views = plan, geometries, frozen_views(plan, splits)
        self.training, self.validation, self.test = map(examples_in, self.views)
        needed = max(shots or 1 for shots in plan.shots) + spare_boxes
        pool = by_class(self.training, asked if plan.classes else splits.classes)
        for name in asked:
            if (count := len(pool.get(name, []))) < needed:
                raise InputError(f"{name!r} needs {needed} training boxes that the network finds, and has {count}")
        self.pool = {name: boxes for name, boxes in pool.items() if len(boxes) >= needed}
        if len(self.pool) < 2:
            raise InputError(
                f"two classes need {needed} training boxes that the network finds, and {len(self.pool)} have them: "
                "ask for fewer --shots, or add data"
            )
        self._start = _unlabelled_space(self.views.training)

    def train(self, trial: Trial, support: Support, target: Floats, weight: float) -> PrototypeSpace:
        episodes = Episodes(trial.shots or Episodes.shots, self.plan.steps, self.plan.learning_rate, self.plan.distance)
        return train_projection(self._start, features_of(support, self.training), target, weight, episodes, trial.seed)


def embedded(space: PrototypeSpace, examples: Examples) -> Examples:
    return dict(zip(examples, space.embed(np.stack(list(examples.values()))), strict=True)) if examples else {}


def _unlabelled_space(views: Sequence[View]) -> PrototypeSpace:
    """The principal axes of the likeliest candidates. It reads no label, so K shots are all that a trial knows."""
    features = np.concatenate([view.features[np.argsort(-view.objectness)[:_OF_AN_IMAGE]] for view in views])
    features = features[np.random.default_rng(0).permutation(len(features))[:_AXES_FROM]]
    return principal_space(features, features.mean(0))
