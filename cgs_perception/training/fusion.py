"""One objectness estimator over queries and head boxes, fitted on scenes and cut-outs that the head never saw."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from zlib import crc32

import cv2
import numpy as np
from tqdm import tqdm

from cgs_perception.boxes import areas, overlaps
from cgs_perception.bundle import Arrays, Bundle, grouped
from cgs_perception.candidates import BODY, ROAD, ROAD_USER, Candidates
from cgs_perception.decision.kinds import Decision
from cgs_perception.decision.objectness import Features
from cgs_perception.decision.settings import Settings
from cgs_perception.detections import UNKNOWN, Flags, Floats, Frame
from cgs_perception.media.overlap import read_ahead
from cgs_perception.training.estimators import fit_mlp
from cgs_perception.training.observations import Observe
from cgs_perception.training.obstacles.pasting import Picture
from cgs_perception.training.obstacles.synthesis import Synthesiser
from cgs_perception.training.surfaces import DIM_ROAD, GROUND, UNSURE, labelled_as
from cgs_perception.training.thresholds import LEAST_THRESHOLD

_STREAM = 1_000_000
"""Keeps these frames' seeds apart from the crops'."""
_LITTER_SIZE = 0.03
"""As a share of the frame's width, for each frame height below the road's far end: about 8 cm from a car's camera."""
_OFF_ROAD_SIZES = (0.03, 0.06)
_ROAD_USER_SIZES = (0.02, 0.05)
_COMMITTEE = 5


@dataclass(frozen=True, eq=False)
class Trial:
    """One synthetic frame's candidates, beside what stands in it."""

    candidates: Candidates
    shape: tuple[int, int]
    things: Floats
    """(M, 4) the obstacles and road users, as shares of the frame."""
    hazards: Floats
    """(M,) from 0 to 1: how far each is one to brake for."""
    unjudged: Frame
    """A small picture of where a box is neither right nor wrong: on unlabelled things, and on parts of road users."""
    fold: int
    """The member of the committee that never learns from this frame's scene."""

    @classmethod
    def of(cls, picture: Picture, candidates: Candidates) -> Trial:
        height, width = picture.surfaces.shape
        things = np.concatenate([picture.boxes_xyxy, picture.road_users_xyxy]) / (width, height, width, height)
        unjudged = labelled_as(picture.surfaces[::4, ::4], (UNSURE, ROAD_USER)).view(np.uint8)
        slim = candidates._replace(feature_map=candidates.feature_map[:1, :1].copy())  # Hundreds are held at once.
        return cls(
            slim, (height, width), things, _hazards(picture), unjudged, crc32(picture.source.encode()) % _COMMITTEE
        )

    def judge(self, boxes: Floats) -> tuple[Floats, Floats, Flags, Flags]:
        """For boxes in shares of the frame: the best IoU, that thing's hazard, and whether they touch and count."""
        ious, insides = overlaps(boxes, self.things)
        iou, hazard = ious.max(1, initial=0), self.hazards[ious.argmax(1)] if ious.size else np.zeros(len(boxes))
        cells, sums = boxes * (self.unjudged.shape[::-1] * 2), cv2.integral(self.unjudged)
        x0, y0, x1, y1 = cells.round().astype(int).T
        unsure = sums[y1, x1] - sums[y0, x1] - sums[y1, x0] + sums[y0, x0] > 0.3 * areas(cells)
        touching = (iou >= 0.1) | (insides.max(1, initial=0) >= 0.5)
        return iou, hazard, touching, touching | ~unsure


def _hazards(picture: Picture) -> Floats:
    """What is tiny although near, or small and off the road, stands in for litter.

    A road user that the detector fails to name is an obstacle too, unless it is far.
    """
    height, width = picture.surfaces.shape
    boxes = np.concatenate([picture.boxes_xyxy, picture.road_users_xyxy])
    road, ground = (labelled_as(picture.surfaces, (*labels, DIM_ROAD, BODY)) for labels in ((ROAD,), GROUND))
    sizes, far_end = np.sqrt(areas(boxes)) / width, road.any(1).argmax()
    litter = _LITTER_SIZE * np.maximum((boxes[:, 3] - far_end) / height, 1e-3)
    on_road = []
    for x0, _, x1, y1 in boxes.astype(int):
        reach = max(10, (x1 - x0) // 3)
        foot = np.s_[max(0, y1 - reach) : y1 + reach, max(0, x0 - reach) : x1 + reach]
        on_road.append(road[foot].sum() > 0.3 * ground[foot].sum())
    hazards = np.where(on_road, 1, np.interp(sizes, _OFF_ROAD_SIZES, (0.1, 1)))
    hazards *= np.interp(sizes / litter, (0.7, 1.3), (0, 1))
    users = np.s_[len(picture.boxes_xyxy) :]
    hazards[users] *= np.interp(sizes[users], _ROAD_USER_SIZES, (0, 1))
    return np.asarray(hazards)


def run_trials(synthesiser: Synthesiser, frames: int, seed: int, observe: Observe) -> list[Trial]:
    pictures = read_ahead(synthesiser.frame(np.random.default_rng((seed, _STREAM, index))) for index in range(frames))
    return [Trial.of(each, observe(each.rgb)) for each in tqdm(pictures, "synthetic frames", frames, mininterval=1)]


def fit_committee(trials: Sequence[Trial], features_of: Features, seed: int) -> list[Arrays]:
    """Each member learns from all the folds but its own. They share one standardisation."""
    rows = []
    for trial in trials:
        iou, hazard, _, judged = trial.judge(trial.candidates.boxes_xyxy.clip(0, 1))
        rows.append([each[judged] for each in (features_of(trial.candidates), iou, hazard, 0 * iou + trial.fold)])
    features, iou, hazard, folds = map(np.concatenate, zip(*rows, strict=True))
    mean, scale = features.mean(0), features.std(0) + 1e-3
    rng, members = np.random.default_rng(seed), []
    for member in range(_COMMITTEE):
        # A bar that varies makes the tighter of two boxes on one object score higher.
        targets = (iou >= rng.uniform(0.3, 0.6, len(iou))) & (hazard > rng.random(len(iou)))
        seen = (folds != member) | np.all(folds == member)
        settings = {"hidden_layer_sizes": (48, 24), "alpha": 0.05, "batch_size": min(256, seen.sum()), "max_iter": 15}
        arrays = fit_mlp(features[seen], targets[seen], seed + member, **settings).arrays
        first = arrays["weight0"] / arrays["scale"][:, None]
        shared = {"weight0": first * scale[:, None], "bias0": arrays["bias0"] + (mean - arrays["mean"]) @ first}
        members.append(arrays | shared | {"mean": mean, "scale": scale})
    return members


def averaged(members: Sequence[Arrays]) -> Arrays:
    """The arrays of an `Mlp` that gives the members' mean."""
    layers = {name: np.stack([np.atleast_2d(each[name]) for each in members]) for name in members[0]}
    return layers | {name: members[0][name] for name in ("mean", "scale")}


def false_alarm_scores(trials: Sequence[Trial], members: Sequence[Arrays], bundle: Bundle) -> Floats:
    """The scores of the published unknowns that touch nothing, each frame decided by the member that never saw it."""
    decisions = [
        Decision(replace(bundle, arrays=bundle.arrays | grouped("objectness/fused", member))) for member in members
    ]
    scores = []
    for trial in trials:
        found = decisions[trial.fold](trial.candidates, trial.shape, Settings(), LEAST_THRESHOLD)
        *_, touching, judged = trial.judge((found.boxes_xyxy / (trial.shape[::-1] * 2)).clip(0, 1))
        scores.append(found.scores[(found.kinds == UNKNOWN) & judged & ~touching])
    return np.concatenate(scores)
