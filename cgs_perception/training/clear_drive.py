"""Choosing the unknown threshold from a drive without obstacles, on which every unknown box is a phantom."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import chi2
from tqdm import tqdm

from cgs_perception.boxes import overlaps
from cgs_perception.bundle import Bundle
from cgs_perception.decision.ignore import IgnoreMask
from cgs_perception.detections import UNKNOWN, Detections, Floats
from cgs_perception.detector import Detector
from cgs_perception.errors import InputError
from cgs_perception.media.sources import SourceFrame
from cgs_perception.training.thresholds import LEAST_THRESHOLD, threshold_within

_SAME_PHANTOM_IOU = 0.3
_LONGEST_STEP = 1.0
"""Seconds. A longer gap between stamps is not driving that was seen."""


@dataclass(frozen=True)
class DriveResult:
    hours: float
    threshold: float
    phantoms: int
    """That appeared at that threshold."""
    proven_per_hour: float
    """The rate's upper bound at 95 % confidence."""


def choose_threshold(
    detector: Detector, frames: Iterable[SourceFrame], per_hour: float, fps: float | None, ignore: IgnoreMask | None
) -> DriveResult:
    """A phantom that lasts several frames counts once. A drive too short to prove the rate never lowers a threshold."""
    seconds, scores, earlier = _phantoms(detector, frames, fps, ignore)
    if not seconds:
        raise InputError("the drive has no two frames in sequence")
    hours = seconds / 3600
    counts = np.arange(int(min(per_hour * hours, 1e6)) + 1)
    provable = counts[_upper_bound(counts) <= per_hour * hours]
    if len(provable):
        threshold = threshold_within(scores, int(provable[-1]), earlier)
    else:
        threshold = max(threshold_within(scores, int(counts[-1]), earlier), detector.thresholds.unknown)
    if threshold >= 1:
        raise InputError(
            "only a threshold that publishes no unknown meets that rate: is an obstacle or the bonnet in view?"
        )
    phantoms = int(((scores >= threshold) & (earlier < threshold)).sum())
    return DriveResult(hours, threshold, phantoms, float(_upper_bound(np.array(phantoms))) / hours)


def with_threshold(bundle: Bundle, result: DriveResult, output: Path) -> Bundle:
    manifest = bundle.manifest
    fused = manifest.thresholds["fused"].model_copy(update={"unknown": result.threshold})
    changes = {
        "thresholds": manifest.thresholds | {"fused": fused},
        "fit": manifest.fit | {"clear_drive": vars(result)},
    }
    return bundle.derive(output, changes)


def _upper_bound(counts: np.ndarray) -> Floats:
    return np.asarray(chi2.ppf(0.95, 2 * counts + 2) / 2)


def _phantoms(
    detector: Detector, frames: Iterable[SourceFrame], fps: float | None, ignore: IgnoreMask | None
) -> tuple[float, Floats, Floats]:
    seconds, scores, earlier = 0.0, [], []
    last_frame, last = None, Detections.from_records([])
    for frame in tqdm(frames, "clear drive", unit=" frames", mininterval=1):
        found = detector.detect(frame.rgb, min_score=LEAST_THRESHOLD, ignore=ignore)
        found = found[found.kinds == UNKNOWN]
        step = _step(last_frame, frame, fps)
        same = (overlaps(found.boxes_xyxy, last.boxes_xyxy)[0] >= _SAME_PHANTOM_IOU) & (step > 0)
        scores += found.scores.tolist()
        earlier += (same * last.scores).max(1, initial=0).tolist()
        seconds, last_frame, last = seconds + step, frame, found
    return seconds, np.array(scores), np.array(earlier)


def _step(before: SourceFrame | None, frame: SourceFrame, fps: float | None) -> float:
    if frame.stamp_ns is None:
        if fps is None:
            raise InputError(f"{frame.source} has no time stamp: give the camera's frame rate with --fps")
        return 1 / fps
    if before is None or before.stamp_ns is None or before.source != frame.source:
        return 0.0
    step = (frame.stamp_ns - before.stamp_ns) / 1e9
    return step if 0 < step <= _LONGEST_STEP else 0.0
