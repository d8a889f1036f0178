"""NAN-SPOT as published: estimators fitted on four fifths of the images, and the pretest on the rest."""

from collections.abc import Callable, Sequence

import numpy as np

from cgs_perception.bundle import Thresholds
from cgs_perception.decision.estimators import Estimator
from cgs_perception.decision.objectness import NAN_SPOT
from cgs_perception.detections import UNKNOWN, Flags, Floats
from cgs_perception.evaluation.coco_metrics import Labelled, Scored, coco_figures, one_class
from cgs_perception.training.estimators import fit_forest, fit_mlp
from cgs_perception.training.observations import Observation

FITTERS: dict[str, Callable[[Floats, Flags, int], Estimator]] = {
    "nan-spot": fit_forest,
    "nan-spot-mlp": fit_mlp,
    "nan-spot-without-nan": fit_forest,
}

_EPSILONS = np.linspace(0, 1, 21)
_TOP = 100


def fit_nan_spot(
    method: str, observations: Sequence[Observation], labels: Sequence[str | None], seed: int
) -> tuple[Estimator, Thresholds]:
    pretest, training = observations[::5], [each for index, each in enumerate(observations) if index % 5]
    features, targets = zip(*(_examples(method, each) for each in training), strict=True)
    estimator = FITTERS[method](np.concatenate(features), np.concatenate(targets), seed)
    objectness = [estimator.predict(NAN_SPOT[method](each.candidates)) for each in pretest]
    # The paper gives no objectness cut, since it ranks the top 100; an even chance stands in for one.
    return estimator, Thresholds(known=pretest_threshold(*_pretest(pretest, objectness, labels)), unknown=0.5)


def pretest_threshold(known_map: Floats, unknown_recall: Floats) -> float:
    """Equation 5, given both figures at each ε of 0, 0.05, … 1."""
    combined = known_map / known_map.max(initial=1e-12) + unknown_recall / unknown_recall.max(initial=1e-12)
    return round(float(_EPSILONS[combined.argmax()]), 2)


def _examples(method: str, observation: Observation) -> tuple[Floats, Flags]:
    features = NAN_SPOT[method](observation.candidates)
    on_label = observation.iou[: len(features)] >= 0.5
    on_object = np.asarray(on_label[:, ~observation.truth.ignored].any(1))
    judged = on_object | ~on_label.any(1)
    return features[judged], on_object[judged]


def _pretest(
    observations: Sequence[Observation], objectness: Sequence[Floats], labels: Sequence[str | None]
) -> tuple[Floats, Floats]:
    names = np.array([label or "" for label in labels])
    known, novel, queries = [], [], []
    for each, scores in zip(observations, objectness, strict=True):
        truth, top = each.truth, np.argsort(-scores)[:_TOP]
        rows = truth.labels == UNKNOWN
        known.append(Labelled(truth.boxes_xyxy[~rows], truth.labels[~rows], truth.ignored[~rows]))
        novel.append(Labelled(truth.boxes_xyxy[rows], one_class(rows.sum()), truth.ignored[rows]))
        boxes = each.candidates.boxes_xyxy[top].clip(0, 1) * (each.shape[::-1] * 2)
        queries.append((boxes, each.candidates.class_scores[top], scores[top]))
    figures = []
    for epsilon in _EPSILONS:
        as_known, as_unknown = [], []
        for boxes, classes, scores in queries:
            sure = classes.max(1) >= epsilon
            as_known.append(Scored(boxes[sure], names[classes[sure].argmax(1)], classes[sure].max(1)))
            as_unknown.append(Scored(boxes[~sure], one_class(int((~sure).sum())), scores[~sure]))
        figures.append((coco_figures(known, as_known).ap or 0, coco_figures(novel, as_unknown).recall or 0))
    return np.array(figures)[:, 0], np.array(figures)[:, 1]
