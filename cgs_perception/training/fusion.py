"""One objectness estimator over queries and head boxes, fitted on scenes and cut-outs that the head never saw."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from tqdm import trange

from cgs_perception.boxes import areas, overlaps
from cgs_perception.candidates import Candidates
from cgs_perception.decision.duplicates import distinct, repeats
from cgs_perception.decision.estimators import Mlp
from cgs_perception.decision.objectness import fused_features
from cgs_perception.detections import Flags, Floats
from cgs_perception.training.estimators import fit_mlp
from cgs_perception.training.observations import Observe
from cgs_perception.training.obstacles.pasting import Picture
from cgs_perception.training.obstacles.synthesis import Synthesiser
from cgs_perception.training.surfaces import ROAD_USER, UNSURE

_STREAM = 1_000_000
"""Keeps these frames' seeds apart from the crops'."""


@dataclass(frozen=True, eq=False)
class Trial:
    """The N candidates of one synthetic frame."""

    candidates: Candidates
    iou: Floats
    """(N,) with the nearest obstacle."""
    touching: Flags
    unsure: Flags
    """On road users or on unlabelled things, where a box is neither right nor wrong."""

    @classmethod
    def of(cls, picture: Picture, candidates: Candidates) -> Trial:
        boxes = candidates.boxes_xyxy.clip(0, 1) * (picture.surfaces.shape[::-1] * 2)
        iou, inside = (matrix.max(1, initial=0) for matrix in overlaps(boxes, picture.boxes_xyxy))
        sums = cv2.integral(np.isin(picture.surfaces, (UNSURE, ROAD_USER)).astype(np.uint8))
        x0, y0, x1, y1 = boxes.round().astype(int).T
        unsure = sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0] > 0.3 * areas(boxes)
        touching = (iou >= 0.1) | (inside >= 0.5)
        without_map = candidates._replace(feature_map=np.empty((0, 0, 0)))  # Thousands of trials are held at once.
        return cls(without_map, iou, touching, unsure & ~touching)


def run_trials(synthesiser: Synthesiser, frames: int, seed: int, observe: Observe) -> list[Trial]:
    pictures = (
        synthesiser.frame(np.random.default_rng((seed, _STREAM, index)))
        for index in trange(frames, desc="synthetic frames", mininterval=1)
    )
    return [Trial.of(picture, observe(picture.rgb)) for picture in pictures]


def fit_fusion(trials: Sequence[Trial], seed: int) -> Mlp:
    features = np.concatenate([fused_features(trial.candidates)[~trial.unsure] for trial in trials])
    iou = np.concatenate([trial.iou[~trial.unsure] for trial in trials])
    # A bar that varies about 0.5 makes the tighter of two boxes on one object score higher.
    targets = iou >= np.random.default_rng(seed).uniform(0.35, 0.7, len(iou))
    return fit_mlp(features, targets, seed, hidden_layer_sizes=(48, 24), alpha=0.05, batch_size=min(256, len(iou)))


def phantom_scores(trial: Trial, estimator: Mlp, known_threshold: float) -> Floats:
    """The scores of the unknown boxes that touch no obstacle."""
    boxes, confidence = trial.candidates.boxes_xyxy.clip(0, 1), trial.candidates.class_scores.max(1)
    scores = estimator.predict(fused_features(trial.candidates))
    rows = np.argsort(-scores)
    rows = rows[~repeats(boxes[rows], boxes[np.flatnonzero(confidence >= known_threshold)]).any(1)]
    rows = rows[distinct(boxes[rows], np.zeros(len(rows), bool))]
    return scores[rows[~trial.touching[rows] & ~trial.unsure[rows]]]
