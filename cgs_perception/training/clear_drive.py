"""Choosing the unknown threshold from a drive without obstacles, by counting what each threshold would publish."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import chi2
from tqdm import tqdm

from cgs_perception.bundle import Bundle
from cgs_perception.decision.ignore import IgnoreMask
from cgs_perception.decision.settings import Settings
from cgs_perception.detections import UNKNOWN
from cgs_perception.detector import Detector
from cgs_perception.errors import InputError
from cgs_perception.evaluation.drives import DriveTally, as_drive
from cgs_perception.media.detecting import detect_side_by_side
from cgs_perception.media.sources import SourceFrame

_THRESHOLDS = (*(np.arange(2, 20) / 20).tolist(), 0.98)
_PICTURES = 100


@dataclass(frozen=True)
class DriveResult:
    hours: float
    threshold: float
    phantoms: int
    """That were published at that threshold."""
    proven_per_hour: float
    """The rate's upper bound at 95 % confidence."""


def choose_threshold(
    detector: Detector, frames: Iterable[SourceFrame], per_hour: float, fps: float | None, ignore: IgnoreMask | None
) -> tuple[DriveResult, DriveTally]:
    """The lowest threshold at which, and above which, the rate is proven. A drive too short for that lowers none."""
    thresholds = sorted({*_THRESHOLDS, detector.thresholds.unknown})
    trials = [Detector(detector.bundle, detector.backend, settings=Settings(unknown_threshold=t)) for t in thresholds]
    tallies = [DriveTally((UNKNOWN,), _PICTURES) for _ in thresholds]
    drive = tqdm(as_drive(frames, fps), "clear drive", unit=" frames", mininterval=1)
    for frame, outcomes in detect_side_by_side(trials, drive, ignore=ignore):
        for tally, outcome in zip(tallies, outcomes, strict=True):
            tally.add(frame, outcome)
    counts, hours = np.array([each.figures["phantoms"] for each in tallies]), tallies[0].seconds / 3600
    bounds = chi2.ppf(0.95, 2 * counts + 2) / 2 / hours
    if chi2.ppf(0.95, 2) / 2 / hours <= per_hour:
        refused = bounds > per_hour
    else:
        refused = (counts > per_hour * hours) | (np.array(thresholds) < detector.thresholds.unknown)
    chosen = int(np.flatnonzero(refused).max(initial=-1)) + 1
    if chosen == len(thresholds):
        raise InputError("only a threshold that publishes no unknown meets that rate: is an obstacle in view?")
    return DriveResult(hours, thresholds[chosen], int(counts[chosen]), float(bounds[chosen])), tallies[chosen]


def with_threshold(bundle: Bundle, result: DriveResult, output: Path) -> Bundle:
    manifest = bundle.manifest
    fused = manifest.thresholds["fused"].model_copy(update={"unknown": result.threshold})
    changes = {
        "thresholds": manifest.thresholds | {"fused": fused},
        "fit": manifest.fit | {"clear_drive": vars(result)},
    }
    return bundle.derive(output, changes)
