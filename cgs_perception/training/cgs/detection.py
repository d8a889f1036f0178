"""The paper's second setting: prototype detection. Few-shot and open-set (table 1), and insertion (table 2)."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import softmax

from cgs_perception.decision.prototypes import PrototypeSpace
from cgs_perception.detections import UNKNOWN
from cgs_perception.errors import InputError
from cgs_perception.evaluation.coco_metrics import Scored
from cgs_perception.training.cgs.episodes import TEMPERATURE
from cgs_perception.training.cgs.examples import draw_shots, features_of
from cgs_perception.training.cgs.few_shot import FewShotSetting, embedded
from cgs_perception.training.cgs.geometries import TargetGeometries
from cgs_perception.training.cgs.plan import Figures, Outcome, Plan, Trial
from cgs_perception.training.cgs.prototypes import Prototypes
from cgs_perception.training.cgs.scoring import best_boxes, class_figures, discovery_figures
from cgs_perception.training.cgs.selection import choose_weight, with_rejection
from cgs_perception.training.cgs.splits import Splits
from cgs_perception.training.cgs.views import View

_NOVEL_EVERY = 4
"""The paper holds out 5 classes of 20."""


class PrototypeDetection(FewShotSetting):
    def __init__(self, plan: Plan, splits: Splits, geometries: TargetGeometries) -> None:
        super().__init__(plan, splits, geometries)
        commonest = sorted(self.pool, key=lambda name: -len(self.pool[name]))
        self.novel = splits.named(plan.novel) or commonest[_NOVEL_EVERY - 1 :: _NOVEL_EVERY] or commonest[-1:]
        self.known = [name for name in self.pool if name not in self.novel]
        if not self.known:
            raise InputError("every class with enough boxes is --novel: leave some to be known")
        self.classes = {"known": self.known, "novel": self.novel}

    def run(self, trial: Trial, folder: Path) -> Outcome:
        grown = draw_shots({name: self.pool[name] for name in self.known + self.novel}, trial.shots, trial.seed)
        support = {name: grown[name] for name in self.known}
        grown_target, target = (self.geometries.target(trial.geometry, each, trial.seed) for each in (grown, support))

        def fit(weight: float) -> tuple[tuple[PrototypeSpace, Prototypes], float | None]:
            space = self.train(trial, support, target, weight)
            means = Prototypes.of(support, map(space.embed, features_of(support, self.training)), self.plan.distance)
            prototypes = with_rejection(means, embedded(space, self.validation))
            views = _embedded_views(space, self.views.validation)
            found = [detect(view, prototypes) for view in views]
            return (space, prototypes), class_figures([view.image for view in views], found, self.known).ap

        (space, prototypes), weight, validation = choose_weight(trial.geometry, self.plan.weights, fit)
        embeddings = [space.embed(each) for each in features_of(grown, self.training)]
        inserted = prototypes.inserting(self.novel, embeddings, grown_target, weight)
        return Outcome(
            self._score(_embedded_views(space, self.views.test), prototypes, inserted),
            {"lambda": weight, "tau": prototypes.rejection_distance, "validation_map": validation},
            self.known,
            self.geometries.reference(trial.geometry, support, trial.seed).tolist(),
            prototypes.geometry.tolist(),
        )

    def _score(self, views: Sequence[View], before: Prototypes, after: Prototypes) -> Figures:
        images = [view.image for view in views]
        open_images = [image.knowing(self.known) for image in images]
        with_unknowns = [detect(view, before, reject=True) for view in views]
        closed, novel, grown = ([detect(view, p) for view in views] for p in (before, after.only(self.novel), after))
        protocols = {
            "few_shot": class_figures(images, closed, self.known),
            "open_set": class_figures(open_images, with_unknowns, [*self.known, UNKNOWN]),
            "novel_only": class_figures(images, novel, self.novel),
            "generalised": class_figures(images, grown, self.novel),
            "seen_retention": class_figures(images, grown, self.known),
        }
        figures: Figures = {}
        for name, measured in protocols.items():
            figures |= {f"{name}/map": measured.ap, f"{name}/mar": measured.recall}
        return figures | {f"open_set/{key}": x for key, x in discovery_figures(open_images, with_unknowns).items()}


def detect(view: View, prototypes: Prototypes, *, reject: bool = False) -> Scored:
    """Give each embedded candidate its nearest class ŷ or, with `reject`, `unknown` where m(z) > τ_unk.

    Its score is its objectness times a softmax over the distances, in which τ_unk stands for none of the classes.
    """
    distances = np.pad(
        prototypes.distances(view.features), ((0, 0), (0, 1)), constant_values=prototypes.rejection_distance
    )
    columns = (distances if reject else distances[:, :-1]).argmin(1)
    shares = softmax(-distances / TEMPERATURE, 1)[np.arange(len(columns)), columns]
    return best_boxes(view, np.append(prototypes.classes, UNKNOWN)[columns], view.objectness * shares)


def _embedded_views(space: PrototypeSpace, views: Sequence[View]) -> list[View]:
    return [replace(view, features=space.embed(view.features)) for view in views]
