"""A bundle's prototype space: the CGS paper's algorithm 1 on the detector's known classes, with λ and τ_unk chosen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from cgs_perception.bundle import Arrays
from cgs_perception.decision.prototypes import LEAST_EXAMPLES, PrototypeSpace
from cgs_perception.detections import UNKNOWN
from cgs_perception.errors import InputError
from cgs_perception.training.cgs.descriptions import class_descriptions
from cgs_perception.training.cgs.episodes import Episodes, principal_space, train_projection
from cgs_perception.training.cgs.examples import Examples, by_class, features_of, found_boxes, labelled_boxes
from cgs_perception.training.cgs.geometries import TargetGeometries
from cgs_perception.training.cgs.plan import DEFAULT_GEOMETRY, GEOMETRY_WEIGHTS, Geometry
from cgs_perception.training.cgs.selection import choose_weight, rejection_distance
from cgs_perception.training.observations import Observation
from cgs_perception.training.visual_geometry import STORED_SIDE

_AXES_FROM = 200
"""Boxes of each class."""


@dataclass(frozen=True, eq=False)
class FittedSpace:
    space: PrototypeSpace
    classes: tuple[str, ...]
    rejection_distance: float
    geometry_weight: float
    held_out_accuracy: float | None
    """Of the nearest prototype's label, as a mean over the classes."""


def fit_prototype_space(
    observations: Sequence[Observation], seed: int, geometry: Geometry = DEFAULT_GEOMETRY
) -> FittedSpace:
    training = [each for each in observations if not each.held_out]
    examples, validation = _examples(training), _examples(each for each in observations if each.held_out)
    counts = Counter(box.label for box in examples if box.label != UNKNOWN)
    classes = sorted(name for name, count in counts.items() if count >= LEAST_EXAMPLES)
    if not classes:
        raise InputError(
            f"no class of the detector has {LEAST_EXAMPLES} labelled boxes that it finds: "
            "add a data set with its classes, such as people and cars"
        )
    geometries = TargetGeometries(class_descriptions(classes))
    crops = by_class(labelled_boxes(each.truth for each in training), classes)
    target, moments = geometries.target(geometry, crops, seed), geometries.moments(crops)
    stored: Arrays = {
        "mean_crops": np.stack([each.mean_crop(STORED_SIDE) for each in moments]).astype(np.float16),
        "second_moments": np.array([each.second_moment for each in moments], np.float32),
    }
    features = features_of(by_class(examples, classes), examples)
    centre = np.mean([each.mean(0) for each in features], 0)
    start = principal_space(np.concatenate([each[:_AXES_FROM] for each in features]), centre)
    labels = np.array([box.label for box in validation], np.str_)
    held_out = np.array(list(validation.values()), np.float32).reshape(len(labels), len(centre))

    def fit(weight: float) -> tuple[PrototypeSpace, float | None]:
        trained = train_projection(start, features, target, weight, Episodes(), seed)
        prototypes = np.stack([trained.embed(each).mean(0) for each in features])
        space = PrototypeSpace(trained.arrays | {"prototypes": prototypes} | stored)
        nearest, _ = space.nearest(space.embed(held_out))
        recalls = [(nearest[labels == name] == row).mean() for row, name in enumerate(classes) if name in labels]
        return space, float(np.mean(recalls)) if recalls else None

    space, weight, accuracy = choose_weight(geometry, GEOMETRY_WEIGHTS, fit)
    _, distances = space.nearest(space.embed(held_out))
    tau = rejection_distance(distances[np.isin(labels, classes)], distances[labels == UNKNOWN])
    return FittedSpace(space, tuple(classes), tau, weight, accuracy)


def _examples(observations: Iterable[Observation]) -> Examples:
    found = (found_boxes(each.truth, each.iou, each.candidates.features) for each in observations)
    return {box: features for each in found for box, features in each.items()}
