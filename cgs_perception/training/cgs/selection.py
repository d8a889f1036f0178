"""Choosing λ and τ_unk on validation data."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from cgs_perception.detections import Floats
from cgs_perception.training.cgs.examples import Examples
from cgs_perception.training.cgs.plan import Geometry
from cgs_perception.training.cgs.prototypes import FARTHEST, Prototypes

logger = logging.getLogger(__name__)

Fit = TypeVar("Fit")
_KNOWN_KEPT = 0.9


def choose_weight(
    geometry: Geometry, weights: Sequence[float], fit: Callable[[float], tuple[Fit, float | None]]
) -> tuple[Fit, float, float | None]:
    """Fit with each λ, and give the fit whose validation figure is highest, its λ and that figure.

    The smallest λ wins a tie. Without a geometry, λ is 0.
    """
    fits = ((weight, *fit(weight)) for weight in ([0.0] if geometry == "none" else sorted(set(weights))))
    weight, best, figure = max(fits, key=lambda each: each[2] or 0)
    if figure is None:
        logger.warning("The validation images have no box to choose λ and the rejection distance on")
    return best, weight, figure


def rejection_distance(known: Floats, novel: Floats) -> float:
    """The distance that best parts held-out known objects from novel ones, while keeping nine in ten of the known."""
    if not len(known):
        return FARTHEST
    options = np.sort(known)[int(np.ceil(_KNOWN_KEPT * len(known))) - 1 :]
    rejected = (novel[:, None] > options).mean(0) if len(novel) else 0
    return float(options[np.argmax((known[:, None] <= options).mean(0) + rejected)])


def with_rejection(prototypes: Prototypes, validation: Examples) -> Prototypes:
    """With τ_unk chosen on embedded validation boxes. Those of classes without a prototype are the novel ones."""
    if not validation:
        return prototypes
    known = np.isin([box.label for box in validation], prototypes.classes)
    _, nearest = prototypes.nearest(np.stack(list(validation.values())))
    return replace(prototypes, rejection_distance=rejection_distance(nearest[known], nearest[~known]))
