import json

import numpy as np
import pytest
from labelled import coco_labels, save_picture, write_dataset

from cgs_perception.errors import InputError
from cgs_perception.media.datasets import Category, detector_class, load_dataset

FRAMES = [[("café", [1, 2, 11, 22], {"iscrowd": True, "corner_case": True}), ("car", [5, 5, 9, 9])], []]
SIZE = (64, 48)


def save(folder, labels, name="annotations.json", images="images"):
    for number in (1, 2):
        save_picture(folder / images / f"000{number}.jpg")
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(json.dumps(labels))
    return folder


def assert_clean_result(dataset):
    first, second = dataset.samples
    assert [dataset.categories[key].name for key in first.category_ids] == ["café", "car"]
    assert first.boxes_xyxy.tolist() == [[1, 2, 11, 22], [5, 5, 9, 9]]
    assert (first.crowd.tolist(), first.corner_case.tolist()) == ([True, False], [True, False])
    assert (first.read().shape, second.read().shape, second.boxes_xyxy.shape) == ((48, 64, 3), (48, 64, 3), (0, 4))


@pytest.mark.parametrize(
    ("name", "images"),
    [
        ("annotations.json", "images"),
        ("corner_case.json", "images"),
        ("annotations/instances_val2017.json", "val2017"),
        ("annotations/instances_default.json", "images/default"),
        ("_annotations.coco.json", "."),
        ("result.json", "images"),
    ],
)
def test_each_layout_loads_by_its_folder_or_its_file(tmp_path, name, images):
    save(tmp_path, coco_labels(FRAMES, SIZE), name, images)
    assert_clean_result(load_dataset(tmp_path))
    assert_clean_result(load_dataset(tmp_path / name))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_loads(tmp_path, encoding):
    labels = coco_labels(FRAMES, SIZE)
    labels["images"][0]["file_name"] = r"C:\Users\me\set\0001.jpg"
    labels["images"][1]["file_name"] = r"images\0002.JPG"
    text = json.dumps(labels, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (save(tmp_path, {}) / "annotations.json").write_bytes(text.encode(encoding))
    assert_clean_result(load_dataset(tmp_path))


@pytest.mark.parametrize("rename", [lambda key: key - 1, str, lambda key: f"id-{key}"])
def test_ids_may_start_at_zero_or_be_text(tmp_path, rename):
    labels = coco_labels(FRAMES, SIZE)
    for entry in (entry for entries in labels.values() for entry in entries):
        entry |= {key: rename(value) for key, value in entry.items() if key.endswith("id")}
    assert_clean_result(load_dataset(save(tmp_path, labels)))


def test_missing_sizes_backward_boxes_and_empty_boxes_are_put_right(tmp_path):
    labels = coco_labels([FRAMES[0], [("car", [3, 3, 3, 9])]], SIZE)
    del labels["images"][0]["width"], labels["images"][0]["height"]
    labels["annotations"][0]["bbox"] = [11, 22, -10, -20]
    assert_clean_result(load_dataset(save(tmp_path, labels)))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda labels: labels.pop("categories"), "categories: Field required"),
        (lambda labels: labels["annotations"][1].update(bbox=[1, 2, 3]), r"annotations\[1\]\.bbox"),
        (lambda labels: labels["annotations"][1].update(bbox=[1, 2, 3, float("nan")]), "finite"),
        (lambda labels: labels["annotations"][1].update(image_id=9), "image id 9"),
        (lambda labels: labels["annotations"][1].update(category_id=9), "category id 9"),
        (lambda labels: labels["images"][1].update(id="1"), "listed more than once"),
        (lambda labels: [box.update(bbox=[0.1, 0.1, 0.2, 0.2]) for box in labels["annotations"]], "in pixels"),
    ],
)
def test_faulty_labels_are_refused_with_the_file_and_the_cause(tmp_path, spoil, message):
    labels = coco_labels(FRAMES, SIZE)
    spoil(labels)
    with pytest.raises(InputError, match=rf"annotations\.json.*{message}"):
        load_dataset(save(tmp_path, labels))


def test_a_folder_with_no_label_file_or_several_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"holds no annotations\.json"):
        load_dataset(tmp_path)
    for split in ("train", "val"):
        save(tmp_path, {}, f"annotations/instances_{split}.json")
    with pytest.raises(InputError, match="several label files"):
        load_dataset(tmp_path)


def test_a_missing_or_resized_image_fails_only_when_it_is_read(tmp_path):
    write_dataset(tmp_path, FRAMES, SIZE, images=False, masks=[np.zeros((48, 64), np.uint8)])
    save_picture(tmp_path / "images/0002.jpg", 24, 32)
    first, second = load_dataset(tmp_path).samples
    assert (first.mask_path, second.mask_path) == (tmp_path / "masks/0001.png", None)
    with pytest.raises(InputError, match=r"0001\.jpg: No such file"):
        first.read()
    with pytest.raises(InputError, match="is 32x24, but its labels are for 64x48"):
        second.read()


@pytest.mark.parametrize(
    ("category", "name"),
    [
        (Category("Traffic_Light"), "traffic light"),
        (Category("Pedestrian"), "person"),
        (Category("motorbike"), "motorcycle"),
        (Category("minibike", "known", "motorcycle"), "motorcycle"),
        (Category("person", "ambiguous"), None),
        (Category("traffic_cone"), None),
    ],
)
def test_a_category_finds_its_detector_class(category, name):
    assert detector_class(category, ["person", "motorcycle", "traffic light"]) == name
