"""What each of NAN-SPOT's five features is worth: Table III of its paper, on the user's own data."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cgs_perception.decision.objectness import NAN_SPOT_FEATURES
from cgs_perception.detections import UNKNOWN, Flags, Floats, Indices
from cgs_perception.evaluation.coco_metrics import CocoFigures, Scored
from cgs_perception.evaluation.open_set import known_figures, unknown_figures
from cgs_perception.evaluation.separation import BACKGROUND, UNJUDGED
from cgs_perception.evaluation.truth import Truth
from cgs_perception.training.estimators import fit_forest

logger = logging.getLogger(__name__)

_FITTING_FRAMES = 504
"""As in the paper; more would only cost time."""
_KEPT_QUERIES = 100


class Queries(NamedTuple):
    """All Q queries of one frame."""

    truth: Truth
    boxes_xyxy: Floats
    labels: NDArray[np.str_]
    """The class where the confidence is high enough, else `unknown`."""
    features: Floats
    groups: Indices


@dataclass(frozen=True)
class AblationRow:
    without: str | None
    known: CocoFigures
    unknown: CocoFigures
    unknown_recall_of_best_10: float | None
    """A detector with 100 queries keeps them all, so only a shorter list shows how well they are ranked."""


def ablate(name: str, frames: Sequence[Queries]) -> list[AblationRow]:
    """Each half of the frames is scored by a forest fitted on the other half."""
    halves = frames[0::2], frames[1::2]
    if not all(half and len({*_examples(half)[1].tolist()}) == 2 for half in halves):
        logger.warning("%s: no ablation, since too few of its labelled objects have a query", name)
        return []
    rows = []
    for without in (None, *NAN_SPOT_FEATURES):
        columns = [place for place, feature in enumerate(NAN_SPOT_FEATURES) if feature != without]
        truths, found = [], []
        for fitting, scored in (halves, halves[::-1]):
            features, targets = _examples(fitting)
            forest = fit_forest(features[:, columns], targets, 0)
            truths += [frame.truth for frame in scored]
            found += [_best(frame, forest.predict(frame.features[:, columns])) for frame in scored]
        best_10 = unknown_figures(truths, found, top=10).recall
        rows.append(AblationRow(without, known_figures(truths, found), unknown_figures(truths, found), best_10))
    return rows


def _examples(frames: Sequence[Queries]) -> tuple[Floats, Flags]:
    features = np.vstack([frame.features for frame in frames[:_FITTING_FRAMES]])
    groups = np.concatenate([frame.groups for frame in frames[:_FITTING_FRAMES]])
    return features[groups != UNJUDGED], groups[groups != UNJUDGED] != BACKGROUND


def _best(queries: Queries, objectness: Floats) -> Scored:
    scores = np.where(queries.labels == UNKNOWN, objectness, queries.features[:, NAN_SPOT_FEATURES.index("confidence")])
    kept = np.argsort(-objectness, kind="stable")[:_KEPT_QUERIES]
    return Scored(queries.boxes_xyxy[kept], queries.labels[kept], scores[kept])
