"""Each figure's mean and spread over the seeds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np
import torch

from cgs_perception.detections import Floats
from cgs_perception.model.class_geometry import standardised_pairs
from cgs_perception.training.cgs.plan import Figures, Geometry, Outcome, Trial

CORRELATION = "geometry_correlation"


@dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float | None
    """The sample standard deviation; None for one seed."""
    seeds: int

    @classmethod
    def of(cls, values: Sequence[float]) -> Spread | None:
        return cls(fmean(values), stdev(values) if len(values) > 1 else None, len(values)) if values else None


@dataclass(frozen=True)
class Row:
    figure: str
    shots: int | None
    geometry: Geometry
    value: Spread
    gain: Spread | None
    """Over no geometry, seed by seed. Both saw the same boxes, so the luck of the draw cancels."""


def summarise(outcomes: Mapping[Trial, Outcome]) -> list[Row]:
    """In the order of the figures. One that no seed could measure has no row."""
    values: dict[str, dict[tuple[int | None, Geometry], dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for trial, outcome in outcomes.items():
        for figure, value in all_figures(outcome).items():
            if value is not None:
                values[figure][trial.shots, trial.geometry][trial.seed] = value
    rows = []
    for figure, cells in values.items():
        for (shots, geometry), by_seed in cells.items():
            plain = {} if geometry == "none" else cells.get((shots, "none"), {})
            gain = Spread.of([value - plain[seed] for seed, value in by_seed.items() if seed in plain])
            if spread := Spread.of(list(by_seed.values())):
                rows.append(Row(figure, shots, geometry, spread, gain))
    return rows


def all_figures(outcome: Outcome) -> Figures:
    """With Pearson's r between D and G, which is 1 - L_CG / 2."""
    target, learnt = class_pairs(outcome)
    return outcome.figures | {CORRELATION: float(np.mean(target * learnt)) if target.any() else None}


def class_pairs(outcome: Outcome) -> tuple[Floats, Floats]:
    """D̂ and Ĝ."""
    count = len(outcome.classes)
    target, learnt = (torch.tensor(each).view(count, count) for each in (outcome.target, outcome.learnt))
    return standardised_pairs(target).numpy(), standardised_pairs(learnt).numpy()
