"""The paper's first setting: episodic prototype recognition of labelled boxes."""

from pathlib import Path

import numpy as np
from sklearn.metrics import accuracy_score, f1_score

from cgs_perception.decision.prototypes import PrototypeSpace
from cgs_perception.training.cgs.episodes import QUERIES, WAYS, Episodes
from cgs_perception.training.cgs.examples import Examples, by_class, draw_shots, features_of
from cgs_perception.training.cgs.few_shot import FewShotSetting
from cgs_perception.training.cgs.geometries import GEOMETRY_SHOTS, TargetGeometries
from cgs_perception.training.cgs.plan import Figures, Outcome, Plan, Trial
from cgs_perception.training.cgs.prototypes import Prototypes
from cgs_perception.training.cgs.selection import choose_weight
from cgs_perception.training.cgs.splits import Splits

_SCORED_EPISODES = 100


class Recognition(FewShotSetting):
    def __init__(self, plan: Plan, splits: Splits, geometries: TargetGeometries) -> None:
        super().__init__(plan, splits, geometries, spare_boxes=QUERIES)
        self.classes = {"known": list(self.pool)}

    def run(self, trial: Trial, folder: Path) -> Outcome:
        crops = draw_shots(self.pool, GEOMETRY_SHOTS, trial.seed)
        target = self.geometries.target(trial.geometry, crops, trial.seed)

        def fit(weight: float) -> tuple[PrototypeSpace, float | None]:
            space = self.train(trial, self.pool, target, weight)
            return space, self._score(space, self.validation, trial)["macro_f1"]

        space, weight, validation = choose_weight(trial.geometry, self.plan.weights, fit)
        embeddings = map(space.embed, features_of(self.pool, self.training))
        return Outcome(
            self._score(space, self.test, trial),
            {"lambda": weight, "validation_macro_f1": validation},
            list(self.pool),
            self.geometries.reference(trial.geometry, crops, trial.seed).tolist(),
            Prototypes.of(self.pool, embeddings, self.plan.distance).geometry.tolist(),
        )

    def _score(self, space: PrototypeSpace, examples: Examples, trial: Trial) -> Figures:
        """Episodes whose support comes from the training images and whose queries come from `examples`."""
        rng, shots = np.random.default_rng(trial.seed), trial.shots or Episodes.shots
        asked = by_class(examples, self.pool)
        support = dict(zip(self.pool, map(space.embed, features_of(self.pool, self.training)), strict=True))
        queries = dict(zip(asked, map(space.embed, features_of(asked, examples)), strict=True))
        answers: list[str] = []
        guesses: list[str] = []
        for _ in range(_SCORED_EPISODES):
            ways = rng.permutation(list(support))[:WAYS].tolist()
            drawn = (rng.choice(support[name], shots, replace=False) for name in ways)
            prototypes = Prototypes.of(ways, drawn, self.plan.distance)
            if batch := {name: rng.permutation(queries[name])[:QUERIES] for name in ways if name in queries}:
                answers += [name for name, rows in batch.items() for _ in rows]
                guesses += prototypes.nearest(np.concatenate(list(batch.values())))[0].tolist()
        if not answers:
            return {"macro_f1": None, "accuracy": None}
        return {
            "macro_f1": float(f1_score(answers, guesses, labels=sorted(set(answers)), average="macro")),
            "accuracy": float(accuracy_score(answers, guesses)),
        }
