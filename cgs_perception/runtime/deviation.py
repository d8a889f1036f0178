"""How far a back end's candidates lie from the FP32 model's, in the rows that could become detections."""

from typing import NamedTuple

import numpy as np

from cgs_perception.candidates import Candidates
from cgs_perception.detections import Floats

_MOST_ROWS, _FEWEST_ROWS = 16, 4
_SMALLEST_SIDE = 0.02
"""A box's error is a share of its side, or of this share of the frame if that is more."""
_QUANTILE = 0.75
"""Rounding may swap a peak or a two-stage proposal for its neighbour, so the worst quarter of the rows is let off."""
_SURE, _SURFACES_DISPUTED = 0.8, 0.03
_FAR_END = 0.05
_SILENT = 1e-4
_TINY = 1e-6


class Deviation(NamedTuple):
    boxes: float
    """The furthest that an edge moved, as a share of the box's side."""
    scores: float
    """The largest change in a class score, or in a head box's heat."""
    nan: float
    """Relative. It jumps when one neuron crosses zero."""
    head_scores: float
    features: float
    """The length of the change, as a share of the vector's."""


LIMITS = Deviation(boxes=0.04, scores=0.04, nan=0.1, head_scores=0.06, features=0.1)
INT8_LIMITS = Deviation(boxes=0.08, scores=0.08, nan=0.15, head_scores=0.12, features=0.2)


def deviations(expected: Candidates, found: Candidates) -> dict[str, Deviation]:
    """For the queries and for the head's boxes. Rows are paired by likeness, since a top-k has no fixed order."""
    # Both ways round: a strong row may be lost, or come from nowhere.
    return {
        part: Deviation(*map(max, _deviation(expected, found, part), _deviation(found, expected, part)))
        for part in ("queries", "head")
    }


def breaches(expected: Candidates, found: Candidates, limits: Deviation = LIMITS) -> list[str]:
    if (shapes := [array.shape for array in found]) != [array.shape for array in expected]:
        return [f"its outputs have the shapes {shapes}"]
    cells = float(np.median(np.linalg.norm(found.feature_map - expected.feature_map, axis=-1)))
    on_map = [] if cells <= limits.features else [f"the feature map is off by {cells:.3f} (limit {limits.features})"]
    sure = expected.surfaces[1] >= _SURE
    if (disputed := np.mean(sure & (found.surfaces[0] != expected.surfaces[0]))) > _SURFACES_DISPUTED:
        on_map.append(f"the surfaces differ in {disputed:.3f} of the cells (limit {_SURFACES_DISPUTED})")
    parts = deviations(expected, found)
    if abs(found.far_end - expected.far_end)[0] <= _FAR_END and not np.allclose(found.band_rows, expected.band_rows):
        # Rounding moved the band by a step, so the head saw other pixels and its outputs cannot be compared.
        parts = {"queries": parts["queries"]._replace(head_scores=0)}
    return on_map + [
        f"{field} of the {part} are off by {value:.3f} (limit {limit})"
        for part, deviation in parts.items()
        for field, value, limit in zip(Deviation._fields, deviation, limits, strict=True)
        if not value <= limit
    ]


def _deviation(expected: Candidates, found: Candidates, part: str) -> Deviation:
    queries = len(expected.class_scores)
    rows = slice(queries) if part == "queries" else slice(queries, None)
    scores, found_scores = (
        side.class_scores if part == "queries" else side.head_scores[rows, :1] for side in (expected, found)
    )
    strength = scores.max(1)
    if strength.max() < _SILENT:  # Which rows come out is then a matter of ties.
        return Deviation(0, 0, 0, 0, 0)
    count = np.clip(np.count_nonzero(strength >= strength.max() / 2), _FEWEST_ROWS, _MOST_ROWS)
    strong = np.argsort(-strength)[:count]
    boxes = expected.boxes_xyxy[rows][strong]
    sides = np.tile(np.maximum(boxes[:, 2:] - boxes[:, :2], _SMALLEST_SIDE), 2)
    moved = (np.abs(found.boxes_xyxy[rows] - boxes[:, None]) / sides[:, None]).max(-1)
    rescored = np.abs(found_scores - scores[strong, None]).max(-1)
    partner = (moved + rescored).argmin(1)

    def change(before: Floats, after: Floats) -> Floats:
        return np.asarray(np.abs(after[rows][partner] - before[rows][strong]))

    errors = (
        moved[np.arange(len(strong)), partner],
        rescored[np.arange(len(strong)), partner],
        change(expected.nan, found.nan) / (expected.nan[rows][strong] + _TINY),
        change(expected.head_scores, found.head_scores).max(1),
        np.linalg.norm(change(expected.features, found.features), axis=1)
        / (np.linalg.norm(expected.features[rows][strong], axis=1) + _TINY),
    )
    return Deviation(*(float(np.quantile(error, _QUANTILE, method="lower")) for error in errors))
