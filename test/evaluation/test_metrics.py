import contextlib
import io
import json

import numpy as np
import pytest
from labelled import found, write_dataset
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from cgs_perception.evaluation import open_set
from cgs_perception.evaluation.ablation import Queries, ablate
from cgs_perception.evaluation.coda import coda_figures, in_coda_classes, is_coda
from cgs_perception.evaluation.separation import group_boxes, separation
from cgs_perception.evaluation.truth import read_truth
from cgs_perception.media.datasets import load_dataset

CLASSES = ("person", "car", "bicycle", "suitcase")
A, B, C, D = ([x, 100, x + 50, 200] for x in (0, 100, 200, 300))


def truths_of(folder, frames):
    return read_truth(load_dataset(write_dataset(folder, frames, images=False)), CLASSES)


@pytest.mark.parametrize("seed", range(5))
def test_known_figures_are_those_of_pycocotools(tmp_path, seed):
    random = np.random.default_rng(seed)
    frames, detections = [], []
    for _ in range(12):
        corners = random.integers(0, 200, (random.integers(6), 2))
        boxes = np.hstack([corners, corners + random.integers(30, 150, corners.shape)])
        names = random.choice(CLASSES[:3], len(boxes)).tolist()
        extras = [{"iscrowd": int(random.random() < 0.2), "area": 1} for _ in names]
        frames.append(list(zip(names, boxes.tolist(), extras, strict=True)))
        guesses = [
            (name if random.random() < 0.7 else "car", round(random.random(), 1), box + random.integers(-9, 9, 4))
            for name, box in zip(names * 3, [*boxes] * 3, strict=True)
        ]
        detections.append([(name, score, box.tolist()) for name, score, box in guesses])
    ours = open_set.known_figures(truths_of(tmp_path, frames), [found(*boxes) for boxes in detections])

    with contextlib.redirect_stdout(io.StringIO()):
        labels = COCO(tmp_path / "annotations.json")
        labels.dataset["info"] = {}
        ids = {category["name"]: key for key, category in labels.cats.items()}
        results = [
            {"image_id": number, "category_id": ids[name], "score": score, "bbox": [x0, y0, x1 - x0, y1 - y0]}
            for number, boxes in enumerate(detections, 1)
            for name, score, (x0, y0, x1, y1) in boxes
        ]
        theirs = COCOeval(labels, labels.loadRes(results), "bbox")
        theirs.evaluate()
        theirs.accumulate()
        theirs.summarize()
    assert ours.ap > 0.05
    assert (ours.ap, ours.ap50, ours.recall) == pytest.approx(theirs.stats[[0, 1, 8]], abs=1e-9)


def test_no_detections_give_zero_and_no_labels_give_undefined(tmp_path):
    truths = truths_of(tmp_path, [[("car", A)]])
    assert open_set.known_figures(truths, [found()]).ap == 0
    assert open_set.unknown_figures(truths, [found(("unknown", 0.9, B))]).recall is None
    assert open_set.wilderness_impact(truths, [found()]) is None


def test_unknown_recall_takes_only_unknown_boxes_and_averages_over_ious(tmp_path):
    truths = truths_of(tmp_path, [[("crate", A), ("tyre", B)]])
    figures = open_set.unknown_figures(truths, [found(("suitcase", 0.9, A), ("unknown", 0.8, [100, 100, 150, 172]))])
    assert (figures.recall50, figures.recall) == pytest.approx((0.5, 0.25))


def test_open_set_errors_count_unknown_objects_given_a_known_class(tmp_path):
    truths = truths_of(tmp_path, [[("car", A), ("crate", B), ("crate", C)]])
    boxes = [("car", 0.9, B), ("car", 0.8, D), ("car", 0.7, A), ("car", 0.6, B), ("unknown", 0.6, C)]
    assert open_set.absolute_open_set_error(truths, [found(*boxes)]) == 1
    assert open_set.wilderness_impact(truths, [found(*boxes)]) == 1 / 2


def test_a_structure_is_neither_an_unknown_to_find_nor_a_wrong_place(tmp_path):
    labels = write_dataset(tmp_path, [[("crate", A), ("wall", B)]], images=False) / "annotations.json"
    content = json.loads(labels.read_text())
    content["categories"][1]["role"] = "structure"
    labels.write_text(json.dumps(content))
    truths = read_truth(load_dataset(labels), CLASSES)
    assert open_set.unknown_figures(truths, [found(("unknown", 0.9, B), ("unknown", 0.5, A))]).ap == pytest.approx(1)


def test_a_rider_and_a_bicycle_make_one_cyclist():
    rider, bicycle = [110, 50, 140, 160], B
    walker, parked, faint = [300, 100, 330, 200], [320, 140, 420, 200], [290, 150, 340, 220]
    boxes = found(
        ("person", 0.9, rider),
        ("person", 0.9, walker),
        ("bicycle", 0.7, bicycle),
        ("bicycle", 0.7, parked),
        ("bicycle", 0.05, faint),
    )
    merged = in_coda_classes(boxes)
    assert merged.labels.tolist() == ["pedestrian", "bicycle", "bicycle", "cyclist"]
    assert (merged.boxes_xyxy[-1].tolist(), merged.scores[-1]) == ([100, 50, 150, 200], pytest.approx(0.8))


def test_coda_corner_recall_takes_boxes_of_any_class(tmp_path):
    corner = {"corner_case": True, "iscrowd": False}
    frames = [[("pedestrian", A), ("truck", B, corner), ("suitcace", C, corner), ("debris", D)], []]
    dataset = load_dataset(write_dataset(tmp_path, frames, images=False))
    boxes = found(("person", 0.9, A), ("car", 0.8, B), ("unknown", 0.7, C))
    figures = coda_figures(dataset, dataset.samples, [boxes, found()])
    assert is_coda(dataset)
    assert tuple(vars(figures).values()) == pytest.approx((0.5, 76 / 101, 0.75, 1, 1, 1))


def test_a_coda_set_that_labels_only_corner_cases_has_recalls_and_no_precision(tmp_path):
    corner = {"corner_case": True}
    dataset = load_dataset(write_dataset(tmp_path, [[("truck", B, corner), ("debris", C, corner)]], images=False))
    figures = coda_figures(dataset, dataset.samples, [found(("person", 0.9, A), ("car", 0.8, B))])
    assert tuple(vars(figures).values()) == (None, None, 0.5, 0.5, 1, 0)


def test_separations_are_the_distances_between_the_groups(tmp_path):
    (truth,) = truths_of(tmp_path, [[("car", A), ("crate", B), ("person", C, {"iscrowd": 1})]])
    groups = group_boxes(truth, np.array([D, A, B, C], np.float32))
    result = separation(np.array([0.1, 0.9, 0.6, 1.0]), groups)
    assert (result.background_known, result.background_unknown, result.unknown_known) == pytest.approx((0.8, 0.5, 0.3))
    assert separation(np.array([0.1]), groups[:1]).background_known is None


def test_the_ablation_shows_which_feature_finds_the_unknowns(tmp_path):
    boxes = np.array([D] * 15 + [A, B, C], np.float32)
    features = np.zeros((18, 5), np.float32)
    features[15:, 0] = 1
    frames = [
        Queries(truth, boxes, np.full(18, "unknown"), features, group_boxes(truth, boxes))
        for truth in truths_of(tmp_path, [[("crate", box) for box in (A, B, C)]] * 20)
    ]
    recalls = {row.without: row.unknown_recall_of_best_10 for row in ablate("set", frames)}
    assert recalls == {None: 1, "nan": 0, "confidence": 1, "box_size": 1, "centre_distance": 1, "edge_distance": 1}
    assert ablate("set", frames[:1]) == []
