"""Bundles whose decision is set by hand, so that a test knows what each candidate must become."""

import numpy as np

from cgs_perception.bundle import Bundle, Manifest, Rejection, Thresholds, grouped
from cgs_perception.candidates import HEAD_BOXES, HEAD_SCORES, ROAD, Candidates
from cgs_perception.decision.objectness import NAN_SPOT, fused_features
from cgs_perception.decision.settings import METHODS
from cgs_perception.weights import Weights

LABELS = (None, "person", "car", "dog", "chair")
QUERIES = 20
WIDTH = 32


def open_road(view_hw=(160, 256)):
    """The last fields of `Candidates`, for a frame that shows nothing but road."""
    surfaces = np.ones((2, *(-(-side // 4) for side in view_hw)), np.float32)
    surfaces[0] = ROAD
    maps = {"view_hw": view_hw, "far_end": [0.4], "band_rows": [0, 0]}
    return {"surfaces": surfaces} | {name: np.array(values, np.float32) for name, values in maps.items()}


def candidates(queries=(), obstacles=(), view_hw=(160, 256)):
    """Queries are (box, label, confidence[, heat[, feature axis]]), head boxes (box, heat); boxes are shares."""
    rows = QUERIES + HEAD_BOXES
    found = Candidates(
        boxes_xyxy=np.zeros((rows, 4), np.float32),
        class_scores=np.zeros((QUERIES, len(LABELS)), np.float32),
        nan=np.ones(rows, np.float32),
        head_scores=np.zeros((rows, len(HEAD_SCORES)), np.float32),
        features=np.tile(np.eye(WIDTH, dtype=np.float32)[0], (rows, 1)),
        feature_map=np.zeros((10, 16, WIDTH), np.float32),
        **open_road(view_hw),
    )
    for row, (box, label, confidence, *rest) in enumerate(queries):
        heat, axis = (*rest, 0, 0)[:2]
        found.boxes_xyxy[row], found.head_scores[row, 0], found.features[row] = box, heat, np.eye(WIDTH)[axis]
        found.class_scores[row, LABELS.index(label)] = confidence
    for row, (box, heat) in enumerate(obstacles, QUERIES):
        found.boxes_xyxy[row], found.head_scores[row, 0] = box, heat
    return found


def rising_with(method, column, midpoint):
    """An estimator that gives 0.5 where one feature is at its midpoint."""
    count = (fused_features(candidates(), 0.5) if method == "fused" else NAN_SPOT[method](candidates())).shape[1]
    weight = np.zeros((count, 1), np.float32)
    weight[column] = 12
    return {
        "mean": np.full(count, midpoint, np.float32),
        "scale": np.ones(count, np.float32),
        "weight0": weight,
        "bias0": np.zeros(1, np.float32),
    }


def write_bundle(folder, spec=None, *, known=0.5, heat=0.25, **changes):
    """Objectness is 0.5 at that `heat`. Prototypes lie on the first feature axes. Without `spec` it has no network."""
    arrays = grouped("objectness/fused", rising_with("fused", -len(HEAD_SCORES), heat**0.5))
    for method in METHODS[1:-1]:
        arrays |= grouped(f"objectness/{method}", rising_with(method, -4, 0.3))
    space = {"centre": np.zeros(WIDTH), "projection": np.eye(WIDTH), "prototypes": np.eye(WIDTH)[:3]}
    space |= {"mean_crops": np.full((3, 32, 32, 3), 0.5), "second_moments": np.array([0.3, 0.35, 0.4])}
    arrays |= grouped("prototypes", {name: array.astype(np.float32) for name, array in space.items()})
    arrays["background"] = np.random.default_rng(0).integers(-20, 20, (40, 13, WIDTH), np.int8)
    fields = {
        "detector": spec.detector if spec else Weights(name="none", sha256="0" * 64),
        "context": spec and spec.context,
        "stem": spec.stem if spec else Weights(name="none", sha256="1" * 64),
        "band": bool(spec and spec.band),
        "input_size": spec.input_size if spec else (160, 256),
        "labels": LABELS,
        "multi_label": True,
        "protected": ("person", "car"),
        "prototype_classes": ("person", "car", "dog"),
        "thresholds": {method: Thresholds(known=known, unknown=0.5) for method in METHODS},
        "rejection": Rejection(distance=1.0, doubtful_below=0.8),
        "training_data": (),
        "terms": "Random weights.",
    }
    return Bundle.write(folder, Manifest(**fields | changes), spec.head_file.read_bytes() if spec else b"", arrays)


def write_small_bundle(folder):
    from small_models import small_spec

    return write_bundle(folder / "bundle", small_spec(folder), known=0.6, heat=0.012).path
