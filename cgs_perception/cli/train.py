"""`cgs train`."""

from __future__ import annotations

import argparse
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cgs_perception.cli.options import add_detector_options, positive
from cgs_perception.errors import InputError
from cgs_perception.training.cgs.plan import DEFAULT_GEOMETRY, DISTANCE_NAMES, GEOMETRIES, Plan

if TYPE_CHECKING:
    from cgs_perception.training.cgs.summary import Row

_COMMANDS = {
    "recognition": "episodic prototype recognition of labelled boxes",
    "detection": "prototype detection: few-shot, open-set and novel-class insertion",
    "frozen-head": "the open-world tasks, with a two-layer head on the frozen network",
    "fine-tune": "the open-world tasks, training the whole detector and saving it after each",
    "ablation": "detection or recognition under all five geometries, at several shots and seeds",
}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "recognition": {"shots": [5]},
    "detection": {"shots": [10]},
    "frozen-head": {},
    "fine-tune": {"steps": 5000, "learning_rate": 1e-4},
    "ablation": {"geometries": GEOMETRIES, "shots": [5, 10, 15, 20], "seeds": [0, 1, 2]},
}


def _amount(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a number above 0")
    return float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, dest="experiment", metavar="SETTING")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        _add_shared(command)
        if name in ("frozen-head", "fine-tune"):
            about = "one task's classes; repeat it for each (default: COCO's usual four, or four equal parts)"
            command.add_argument("--task", dest="tasks", nargs="+", action="append", metavar="CLASS", help=about)
        else:
            command.add_argument("--classes", nargs="+", metavar="CLASS", help="default: all with enough boxes")
        if name in ("detection", "ablation"):
            command.add_argument("--novel", nargs="+", metavar="CLASS", help="to insert (default: every fourth)")
        if name == "ablation":
            command.add_argument("--setting", choices=("detection", "recognition"), help="default: detection")
        if name == "fine-tune":
            command.add_argument("--detector", metavar="NAME", help=f"a hub name or folder (default: {Plan.detector})")
            command.add_argument("--input-size", nargs=2, type=positive, metavar=("SHORT", "LONG"))
            command.add_argument("--batch", type=positive, help=f"images a step (default: {Plan.batch})")
        else:
            add_detector_options(command)
        command.set_defaults(setting="detection" if name == "ablation" else name, **_DEFAULTS[name])


def _add_shared(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("datasets", nargs="+", type=Path, metavar="DATASET", help="COCO-format data; a sixth of it validates")
    add("--output", type=Path, required=True, metavar="DIR", help="a new folder, or that of a run to resume")
    add("--test", nargs="+", type=Path, metavar="DATASET", help="default: a fifth of the training images")
    add("--images", type=positive, metavar="N", help="the most for each of training, validation and test")
    add("--geometry", dest="geometries", nargs="+", choices=GEOMETRIES, default=[DEFAULT_GEOMETRY], help="the targets")
    add("--shots", nargs="+", type=positive, metavar="K", help="boxes of each class")
    add("--seed", dest="seeds", nargs="+", type=lambda text: int(text) % 2**31, metavar="N", help="a trial for each")
    add("--distance", choices=DISTANCE_NAMES, help=f"default: {Plan.distance}")
    add("--lambda", dest="weights", nargs="+", type=_amount, metavar="WEIGHT", help="to choose from on validation")
    add("--descriptions", type=Path, metavar="FILE", help="YAML or JSON from class names to what they look like")
    add("--text-model", metavar="NAME", help=f"default: {Plan.text_model}")
    add("--steps", type=positive, default=Plan.steps, help="episodes or batches for each λ (default: %(default)s)")
    add("--learning-rate", type=_amount, default=Plan.learning_rate, metavar="RATE", help="default: %(default)s")


def run(args: argparse.Namespace) -> int:
    given = {field.name: getattr(args, field.name, None) for field in fields(Plan)}
    plan = Plan(**{name: _frozen(value) for name, value in given.items() if value is not None})
    if not 32 <= plan.input_size[0] <= plan.input_size[1] <= 4096:
        raise InputError("--input-size takes the short side, then the long one, each from 32 to 4096")
    if plan.novel and plan.setting == "recognition":
        raise InputError("--novel has no effect on recognition, which inserts no class")

    from cgs_perception.training.cgs.experiment import run_experiment

    _print_table(run_experiment(plan, args.output))
    print(f"Wrote {args.output / 'results.json'}")
    if plan.setting == "fine-tune":
        print(f"`cgs calibrate --detector` takes each task's folder in {args.output / plan.trials[0].name}")
    return 0


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _print_table(rows: Sequence[Row]) -> None:
    geometries = list(dict.fromkeys(row.geometry for row in rows))
    lines: dict[tuple[str, int | None], dict[str, str]] = defaultdict(dict)
    for row in rows:
        spread = "" if row.value.deviation is None else f" ± {row.value.deviation:.3f}"
        lines[row.figure, row.shots][row.geometry] = f"{row.value.mean:.3f}{spread}"
    print(f"{'':32}shots", *(f"{name:>15}" for name in geometries))
    for (figure, shots), cells in lines.items():
        print(f"{figure:32}{shots or 'all':>5}", *(f"{cells.get(name, 'n/a'):>15}" for name in geometries))
