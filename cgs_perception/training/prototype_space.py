"""Training the prototype space on the detector's known classes (the CGS paper's algorithm 1), and choosing τ_unk."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from cgs_perception.decision.prototypes import LEAST_EXAMPLES, PrototypeSpace
from cgs_perception.detections import UNKNOWN, Floats
from cgs_perception.errors import InputError
from cgs_perception.model.class_geometry import class_geometry_loss, prototype_matching_loss, squared_euclidean
from cgs_perception.training.observations import Observation
from cgs_perception.training.visual_geometry import STORED_SIDE, CropMoments, crop, visual_geometry

GEOMETRY_WEIGHTS = (0.01, 0.05, 0.1, 0.5, 1.0)
"""The paper's values of λ."""

_WIDTH = 128
_WAYS, _SHOTS, _QUERIES = 16, 5, 5
_EPISODES = 200
_TEMPERATURE = 0.1
_KNOWN_KEPT = 0.9
_FARTHEST = 4.0
"""No two unit vectors are further apart, so nothing is rejected at this distance."""


@dataclass(frozen=True, eq=False)
class Examples:
    features: Floats
    labels: NDArray[np.str_]

    @classmethod
    def of(cls, observations: Sequence[Observation], width: int) -> Examples:
        """For each labelled object, the candidate that fits it best."""
        features, labels = [np.empty((0, width), np.float32)], [np.empty(0, np.str_)]
        for each in observations:
            iou = each.iou
            found = (iou.max(0) >= 0.5) & ~each.truth.ignored
            features.append(each.candidates.features[iou.argmax(0)[found]])
            labels.append(each.truth.labels[found])
        return cls(np.concatenate(features), np.concatenate(labels))


@dataclass(frozen=True, eq=False)
class FittedSpace:
    space: PrototypeSpace
    classes: tuple[str, ...]
    rejection_distance: float
    geometry_weight: float
    held_out_accuracy: float | None
    """Of the nearest prototype's label, as a mean over the classes."""


def fit_prototype_space(observations: Sequence[Observation], seed: int) -> FittedSpace:
    width = observations[0].candidates.features.shape[1]
    training = [each for each in observations if not each.held_out]
    support, validation = Examples.of(training, width), Examples.of([o for o in observations if o.held_out], width)
    names, counts = np.unique(support.labels[support.labels != UNKNOWN], return_counts=True)
    classes = names[counts >= LEAST_EXAMPLES]
    if not len(classes):
        raise InputError(
            f"no class of the detector has {LEAST_EXAMPLES} labelled boxes that it finds: "
            "add a data set with its classes, such as people and cars"
        )
    moments = _moments(training, classes)
    second_moments = np.array([each.second_moment for each in moments])
    target = visual_geometry(np.stack([each.mean_crop() for each in moments]), second_moments)
    stored = {
        "mean_crops": np.stack([each.mean_crop(STORED_SIDE) for each in moments]).astype(np.float16),
        "second_moments": second_moments.astype(np.float32),
    }
    by_class = [support.features[support.labels == name] for name in classes]
    fits = []
    for weight in GEOMETRY_WEIGHTS:
        space = PrototypeSpace(train_projection(by_class, target, weight, seed).arrays | stored)
        nearest, distances = space.nearest(space.embed(validation.features))
        recalls = [
            (classes[nearest[rows]] == name).mean() for name in classes if (rows := validation.labels == name).any()
        ]
        tau = rejection_distance(
            distances[np.isin(validation.labels, classes)], distances[validation.labels == UNKNOWN]
        )
        fits.append(
            FittedSpace(space, tuple(classes.tolist()), tau, weight, float(np.mean(recalls)) if recalls else None)
        )
    return max(fits, key=lambda fit: fit.held_out_accuracy or 0)


def train_projection(by_class: Sequence[Floats], target: Floats, geometry_weight: float, seed: int) -> PrototypeSpace:
    """Episodes over each class's (N, F) features, minimising L_task + λ L_CG for the (C, C) target geometry."""
    rng = np.random.default_rng(seed)
    centre = np.mean([features.mean(0) for features in by_class], 0)
    centred = [torch.from_numpy(features - centre).float() for features in by_class]
    # Starting from the principal axes keeps what the frozen features know of classes that are taught later.
    axes = np.linalg.svd(np.concatenate([features[:200] for features in centred]), full_matrices=False)[2]
    projection = torch.tensor(axes[:_WIDTH].T, requires_grad=True)
    optimiser = torch.optim.Adam([projection], 1e-3)
    for _ in range(_EPISODES):
        ways = rng.permutation(len(centred))[:_WAYS]
        prototypes, queries = [], []
        for way in ways:
            drawn = F.normalize(centred[way][rng.permutation(len(centred[way]))[: _SHOTS + _QUERIES]] @ projection)
            support, rest = drawn.tensor_split(2)
            prototypes.append(support.mean(0))
            queries.append(rest)
        means = torch.stack(prototypes)
        answers = torch.cat([torch.full((len(rest),), index) for index, rest in enumerate(queries)])
        task = prototype_matching_loss(squared_euclidean(torch.cat(queries), means), answers, _TEMPERATURE)
        geometry = class_geometry_loss(
            squared_euclidean(means, means), torch.tensor(target[np.ix_(ways, ways)]).float()
        )
        optimiser.zero_grad()
        (task + geometry_weight * geometry).backward()
        optimiser.step()
    space = PrototypeSpace({"centre": centre.astype(np.float32), "projection": projection.detach().numpy()})
    return PrototypeSpace(space.arrays | {"prototypes": np.stack([space.embed(each).mean(0) for each in by_class])})


def rejection_distance(known: Floats, novel: Floats) -> float:
    """The distance that best parts held-out known objects from novel ones, while keeping nine in ten of the known."""
    if not len(known):
        return _FARTHEST
    options = np.sort(known)[int(np.ceil(_KNOWN_KEPT * len(known))) - 1 :]
    rejected = (novel[:, None] > options).mean(0) if len(novel) else 0
    return float(options[np.argmax((known[:, None] <= options).mean(0) + rejected)])


def _moments(observations: Sequence[Observation], classes: NDArray[np.str_]) -> list[CropMoments]:
    moments: dict[str, CropMoments] = defaultdict(CropMoments)
    for truth in (each.truth for each in observations):
        rgb = truth.sample.read()
        for box, label in zip(truth.boxes_xyxy[truth.known], truth.labels[truth.known], strict=True):
            moments[label].add(crop(rgb, box))
    return [moments[name] for name in classes]
