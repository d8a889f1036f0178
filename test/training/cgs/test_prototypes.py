from dataclasses import replace

import numpy as np
import pytest
import torch
from coloured_tiles import PLACES, SIZE, TileNetwork
from scipy.spatial.distance import squareform

from cgs_perception.evaluation.coco_metrics import Scored
from cgs_perception.model.class_geometry import class_geometry_loss
from cgs_perception.training.cgs.detection import detect
from cgs_perception.training.cgs.examples import Box
from cgs_perception.training.cgs.prototypes import Prototypes
from cgs_perception.training.cgs.scoring import best_boxes, discovery_figures
from cgs_perception.training.cgs.selection import choose_weight, with_rejection
from cgs_perception.training.cgs.views import View
from cgs_perception.training.observations import Observation
from cgs_perception.training.prototype_space import fit_prototype_space

AXES = np.eye(4, dtype=np.float32)


def prototypes(*names, **changes):
    return replace(Prototypes.of(names, AXES[: len(names), None], "squared-euclidean"), **changes)


def view(image, places, features=AXES):
    return View(image, (PLACES[places] / (SIZE * 2)).astype(np.float32), np.full(len(places), 0.8), features)


def test_lambda_is_the_one_that_validates_best_and_the_smallest_of_equals():
    figures = {0.01: 0.2, 0.1: 0.7, 0.5: 0.7, 1: None, 0: 0.1}
    assert choose_weight("text", [1, 0.5, 0.1, 0.01], lambda w: (f"fit {w}", figures[w])) == ("fit 0.1", 0.1, 0.7)
    assert choose_weight("none", [0.1], lambda w: ("plain", figures[w])) == ("plain", 0, 0.1)


def test_tau_lies_at_the_farthest_known_validation_box(splits):
    image = splits.validation[0]
    validation = {Box(image, 0): AXES[0] * 0.9, Box(image, 1): AXES[1] * 0.5, Box(image, 2): AXES[2]}
    assert with_rejection(prototypes(*image.labels[:2]), validation).rejection_distance == pytest.approx(0.25)


def test_a_candidate_is_unknown_only_beyond_tau_and_only_in_the_open_set(splits):
    seen = view(splits.test[0], [0, 1], np.array([AXES[1], [0.6, 0, 0.8, 0]], np.float32))  # m(z) is 0 and 0.8.
    for tau, reject, labels in (
        (0.7, True, ["teal", "unknown"]),
        (0.9, True, ["teal", "red"]),
        (0.7, False, ["teal", "red"]),
    ):
        assert detect(seen, prototypes("red", "teal", rejection_distance=tau), reject=reject).labels.tolist() == labels


def test_duplicates_and_classes_that_the_data_set_does_not_label_are_left_out(splits):
    labels, scores = np.array(["red", "red", "teal", "person"]), np.array([0.5, 0.6, 0.7, 0.9])
    found = best_boxes(view(splits.test[0], [0, 0, 0, 1]), labels, scores)
    assert (found.labels.tolist(), found.scores.tolist()) == (["teal", "red"], [0.7, 0.6])


def test_unknown_recall_stands_beside_its_false_alarms(splits):
    image = splits.test[0].knowing(splits.test[0].labels[:2])
    found = Scored(image.boxes_xyxy[[2, 0, 1, 3]], np.array(["unknown"] * 3 + ["red"]), np.array([0.9, 0.8, 0.7, 0.6]))
    figures = discovery_figures([image], [found])
    assert (figures["unknown_recall"], figures["false_unknowns_a_frame"]) == (0.5, 2)


def test_insertion_moves_only_the_new_prototype_and_towards_the_grown_geometry():
    old, target = prototypes("a", "b", "c", rejection_distance=1.0), squareform([2, 2, 1, 2, 2, 3.0])
    plain, guided = (old.inserting(["d"], list(AXES[:, None]), target, weight) for weight in (0, 1))
    assert guided.vectors[:3].tobytes() == old.vectors.tobytes()
    assert guided.nearest(AXES)[0].tolist() == ["a", "b", "c", "d"]
    assert guided.geometry[3, 0] < guided.geometry[3, 1] < guided.geometry[3, 2]
    losses = [class_geometry_loss(torch.tensor(each.geometry), torch.tensor(target)) for each in (plain, guided)]
    assert losses[1] < 0.1 < losses[0]


def test_a_bundles_space_follows_the_geometry_that_is_asked_for(splits, monkeypatch):
    monkeypatch.setattr("cgs_perception.training.prototype_space.GEOMETRY_WEIGHTS", (1.0,))
    observations = [
        Observation(
            image.knowing(splits.classes[:6]), image in splits.validation, TileNetwork().run(image.sample.read())
        )
        for image in splits.training + splits.validation
    ]
    plain, visual = (fit_prototype_space(observations, 0, geometry) for geometry in ("none", "visual"))
    assert (plain.geometry_weight, visual.geometry_weight) == (0, 1)
    assert plain.classes == visual.classes == tuple(sorted(splits.classes[:6]))
    assert not np.allclose(plain.space.arrays["prototypes"], visual.space.arrays["prototypes"])
    for fitted in (plain, visual):  # Teaching needs the crops whatever the geometry was.
        assert fitted.space.arrays["mean_crops"].shape == (6, 32, 32, 3)
        assert fitted.space.arrays["mean_crops"][0, 0, 0] * 255 == pytest.approx([30, 170, 50], abs=0.5)
