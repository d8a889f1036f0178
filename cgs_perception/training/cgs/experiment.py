"""Running a plan's trials, and writing their results."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, Protocol

from tqdm import tqdm

from cgs_perception.bundle import Bundle
from cgs_perception.training.cgs.descriptions import class_descriptions
from cgs_perception.training.cgs.detection import PrototypeDetection
from cgs_perception.training.cgs.fine_tuning import fine_tuning
from cgs_perception.training.cgs.frozen_head import frozen_head
from cgs_perception.training.cgs.geometries import TargetGeometries
from cgs_perception.training.cgs.plan import Outcome, Plan, Trial
from cgs_perception.training.cgs.plots import figures_against_shots, target_against_learnt
from cgs_perception.training.cgs.recognition import Recognition
from cgs_perception.training.cgs.runs import RunFolder
from cgs_perception.training.cgs.splits import Splits, load_splits
from cgs_perception.training.cgs.summary import Row, all_figures, summarise
from cgs_perception.weights import Weights

logger = logging.getLogger(__name__)


class Setting(Protocol):
    @property
    def classes(self) -> Mapping[str, list[str]]:
        """Those that take part, by their role."""

    def run(self, trial: Trial, folder: Path) -> Outcome: ...


_SETTINGS: dict[str, Callable[[Plan, Splits, TargetGeometries], Setting]] = {
    "recognition": Recognition,
    "detection": PrototypeDetection,
    "frozen-head": frozen_head,
    "fine-tune": fine_tuning,
}
_CHARTED = ("macro_f1", "few_shot/map", "novel_only/map", "open_set/map", "task1/unknown_recall", "task1/both_map50")
_FREE_TO_CHANGE = ("geometries", "seeds", "backend", "datasets", "test", "model", "detector", "descriptions")
"""More trials may be added to a run, and files are known by their content."""


def run_experiment(plan: Plan, output: Path) -> list[Row]:
    splits = load_splits(plan.datasets, plan.test, plan.images)
    descriptions = class_descriptions(splits.classes, plan.descriptions)
    conditions = {name: value for name, value in asdict(plan).items() if name not in _FREE_TO_CHANGE}
    conditions |= {"data": splits.fingerprint, "network": _network(plan), "descriptions": descriptions}
    folder = RunFolder(output, conditions)
    setting = _SETTINGS[plan.setting](plan, splits, TargetGeometries(descriptions, plan.text_model))
    for role, classes in setting.classes.items():
        logger.info("%s: %s", role, ", ".join(classes))

    folder.begin()
    outcomes = {}
    progress = tqdm(plan.trials, "trials", mininterval=1)
    for trial in progress:
        progress.set_postfix_str(trial.name, refresh=False)
        if (outcome := folder.outcome(trial)) is None:
            outcome = setting.run(trial, output / trial.name)
            folder.finish(trial, outcome)
        outcomes[trial] = outcome

    rows = summarise(outcomes)
    results = {
        "setting": plan.setting,
        "classes": dict(setting.classes),
        "images": {name: len(getattr(splits, name)) for name in ("training", "validation", "test")},
        "summary": [asdict(row) for row in rows],
        "trials": [{**trial._asdict(), "chosen": o.chosen, "figures": all_figures(o)} for trial, o in outcomes.items()],
    }
    folder.write_json("results.json", results)
    folder.write("geometry.png", target_against_learnt(outcomes))
    charted = [name for name in _CHARTED if any(row.figure == name for row in rows)]
    if charted and len(set(plan.shots)) > 1:
        folder.write("shots.png", figures_against_shots(rows, charted))
    return rows


def _network(plan: Plan) -> Any:
    if plan.setting == "fine-tune":
        return Weights.of(plan.detector).sha256
    bundle = Bundle.load(plan.model)
    return bundle.network.key, bundle.manifest.sha256
