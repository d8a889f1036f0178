import json
from dataclasses import replace

import numpy as np
import pytest
from coloured_tiles import write_tiles

from cgs_perception.errors import InputError
from cgs_perception.training.cgs.examples import Box, draw_shots, found_boxes
from cgs_perception.training.cgs.plan import Plan
from cgs_perception.training.cgs.splits import load_splits
from cgs_perception.training.cgs.tasks import _COCO_TASKS, open_world_tasks


def test_one_data_set_is_cut_into_three_parts_that_share_no_image(tiles):
    splits = load_splits([tiles / "train"], [])
    parts = [{image.sample.path for image in part} for part in (splits.training, splits.validation, splits.test)]
    assert list(map(len, parts)) == [32, 8, 8]
    assert len(set.union(*parts)) == 48
    assert len(load_splits([tiles / "train"], [], 10).training) == 10


def test_testing_on_training_images_is_refused(tiles):
    with pytest.raises(InputError, match="in the data twice"):
        load_splits([tiles / "train"], [tiles / "train" / "annotations.json"])


def test_too_few_images_are_refused(tmp_path):
    with pytest.raises(InputError, match="no validation image has a box"):
        load_splits([write_tiles(tmp_path, 2)], [])


def test_data_sets_agree_on_a_class_that_they_spell_differently(tiles, tmp_path):
    file = write_tiles(tmp_path, 2, names=("navy_blue", "red")) / "annotations.json"
    labels = json.loads(file.read_text())
    labels["categories"] = [{"id": 0, "name": "Navy Blue"}, {"id": 1, "name": "wall", "role": "structure"}]
    file.write_text(json.dumps(labels))
    image = load_splits([tiles / "train"], [tmp_path]).test[0]
    assert (image.labels[~image.ignored].tolist(), image.listed) == (["navy_blue"], ("navy_blue",))


def test_shots_come_from_different_images_and_more_only_add_to_them(splits):
    crowded, *others = splits.training[:3]
    pool = {"a": [Box(crowded, row) for row in range(4)] + [Box(image, 0) for image in others]}
    draws = [draw_shots(pool, 3, seed)["a"] for seed in range(8)]
    assert all(len({box.image for box in drawn}) == 3 for drawn in draws)
    assert len(set(map(tuple, draws))) > 1
    assert draw_shots(pool, 5, 0)["a"][:3] == draws[0]


def test_a_box_takes_the_best_candidate_that_finds_it(splits):
    image = replace(splits.training[0], ignored=np.array([False, False, True, False]))
    iou, features = np.array([[0.9, 0.4, 0.9, 0], [0.6, 0, 0, 0], [0.1, 0, 0, 0]]), np.arange(3)
    assert found_boxes(image, iou, features) == {Box(image, 0): 0}
    assert found_boxes(image, iou, features, np.array([0.2, 0.5, 0.9])) == {Box(image, 0): 1}


def test_cocos_classes_fall_into_the_usual_four_tasks_and_others_into_equal_parts(splits):
    coco = tuple(sorted(" ".join(_COCO_TASKS).replace("-", "_").split()))
    tasks = open_world_tasks(Plan("frozen-head", ()), replace(splits, classes=coco))
    assert (len(set(coco)), list(map(len, tasks))) == (80, [20] * 4)
    assert all(name in task for name, task in zip(("person", "truck", "pizza", "teddy_bear"), tasks, strict=True))
    assert open_world_tasks(Plan("frozen-head", ()), replace(splits, classes=tuple("abcde"))) == [
        ["a", "b"],
        ["c"],
        ["d"],
        ["e"],
    ]
