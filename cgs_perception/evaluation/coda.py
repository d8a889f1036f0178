"""CODA's official figures, for a detector with COCO's classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from cgs_perception.boxes import overlaps
from cgs_perception.detections import Detections
from cgs_perception.evaluation.coco_metrics import Labelled, Scored, coco_figures, one_class
from cgs_perception.evaluation.matching import match
from cgs_perception.media.datasets import Dataset, Sample, plain_name

COMMON = ("pedestrian", "cyclist", "car", "truck", "tram", "tricycle", "bus")

_ROAD_USERS = (*COMMON, "construction vehicle", "recreational vehicle", "trailer", "moped", "bicycle", "motorcycle")
"""The vehicles, pedestrians and cyclists, which are COMMON among the corner cases. All else is NOVEL."""
_FROM_COCO = {"person": "pedestrian", "train": "tram"}
_CYCLES = ("bicycle", "motorcycle")
_RIDER_SCORE = 0.3
"""Both boxes of a cyclist need it: otherwise a stray weak bicycle would take over a sure pedestrian."""
_RIDER_SHARE = 0.2
"""Of the person's box, inside the cycle's."""


@dataclass(frozen=True)
class CodaFigures:
    ap_common: float | None
    ap_agnostic: float | None
    ar_agnostic: float | None
    ar_agnostic_corner: float | None
    ar_common_corner: float | None
    ar_novel_corner: float | None


def is_coda(dataset: Dataset) -> bool:
    names = {plain_name(category.name) for category in dataset.categories.values()}
    return names >= set(COMMON) or any(sample.corner_case.any() for sample in dataset.samples)


@cache
def _coda_name(label: str) -> str:
    return _FROM_COCO.get(plain_name(label), plain_name(label))


def in_coda_classes(detections: Detections) -> Scored:
    """The boxes under CODA's names; a person who sits on a bicycle or motorcycle becomes one cyclist with it."""
    labels = np.array([_coda_name(label) for label in detections.labels.tolist()], np.str_)
    boxes, scores = detections.boxes_xyxy, detections.scores
    riders = np.flatnonzero((labels == "pedestrian") & (scores >= _RIDER_SCORE))
    cycles = np.flatnonzero(np.isin(labels, _CYCLES) & (scores >= _RIDER_SCORE))
    x, y = ((boxes[:, :2] + boxes[:, 2:]) / 2).T
    above = (
        (boxes[cycles, 0] <= x[riders, None]) & (x[riders, None] <= boxes[cycles, 2]) & (y[riders, None] < y[cycles])
    )
    taken = match(overlaps(boxes[riders], boxes[cycles])[1] * above, _RIDER_SHARE)
    pairs = np.stack([riders[taken >= 0], cycles[taken[taken >= 0]]])
    rest = np.delete(np.arange(len(labels)), pairs.ravel())
    joined = np.hstack([boxes[pairs].min(axis=0)[:, :2], boxes[pairs].max(axis=0)[:, 2:]])
    return Scored(
        np.vstack([boxes[rest], joined]),
        np.concatenate([labels[rest], np.full(len(joined), "cyclist")]),
        np.concatenate([scores[rest], scores[pairs].mean(axis=0)]),
    )


def coda_figures(dataset: Dataset, samples: Sequence[Sample], found: Sequence[Detections]) -> CodaFigures:
    names = {key: plain_name(category.name) for key, category in dataset.categories.items()}
    common, everything = [], []
    corners: tuple[list[Labelled], ...] = [], [], []
    for sample in samples:
        labels = np.array([names[key] for key in sample.category_ids.tolist()], np.str_)
        rows, road_user = np.isin(labels, COMMON), np.isin(labels, _ROAD_USERS)
        common.append(Labelled(sample.boxes_xyxy[rows], labels[rows], sample.crowd[rows]))
        everything.append(Labelled(sample.boxes_xyxy, one_class(len(labels)), sample.crowd))
        for group, chosen in zip(corners, (sample.corner_case, road_user, ~road_user), strict=True):
            rows = sample.corner_case & chosen
            group.append(Labelled(sample.boxes_xyxy[rows], one_class(int(rows.sum())), sample.crowd[rows]))
    classed = [in_coda_classes(detections) for detections in found]
    classless = [each._replace(labels=one_class(len(each.labels))) for each in classed]
    recalls = [coco_figures(group, classless).recall for group in corners]
    if all(sample.corner_case.all() for sample in samples):  # Ordinary things have no label, and would count as wrong.
        return CodaFigures(None, None, recalls[0], *recalls)
    agnostic = coco_figures(everything, classless)
    return CodaFigures(coco_figures(common, classed).ap, agnostic.ap, agnostic.recall, *recalls)
