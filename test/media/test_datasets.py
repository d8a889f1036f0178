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
        ("train/_annotations.coco.json", "train"),
        ("Annotations.JSON", "Images"),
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


@pytest.mark.parametrize("rename", [lambda key: key - 1, str, lambda key: f"id-{key}", lambda key: key + 10**20])
def test_ids_may_start_at_zero_or_be_text(tmp_path, rename):
    labels = coco_labels(FRAMES, SIZE)
    for entry in (entry for entries in labels.values() for entry in entries):
        entry |= {key: rename(value) for key, value in entry.items() if key.endswith("id")}
    assert_clean_result(load_dataset(save(tmp_path, labels)))


@pytest.mark.parametrize(
    "name", ["/data/upload/3/stra%C3%9Fe%202.jpg", "/data/local-files/?d=straße%202.jpg", "../../media/straße 2.jpg"]
)
def test_label_studios_addresses_find_their_images(tmp_path, name):
    labels = coco_labels(FRAMES, SIZE)
    labels["images"][1] |= {"file_name": name, "width": None, "height": None}
    save(tmp_path, labels, "result.json").joinpath("images/0002.jpg").rename(tmp_path / "images/straße 2.jpg")
    assert_clean_result(load_dataset(tmp_path))


def test_an_image_with_no_file_and_no_size_fails_alone(tmp_path):
    labels = coco_labels(FRAMES, SIZE)
    labels["images"][1] = {"id": 2, "file_name": "long" * 100 + ".jpg", "width": None, "height": None}
    first, second = load_dataset(save(tmp_path, labels)).samples
    assert first.read().shape == (48, 64, 3)
    with pytest.raises(InputError, match=r"long\.jpg"):
        second.read()
    with pytest.raises(InputError, match="do not give its size"):
        second.check_size(*SIZE)


def test_roboflows_parent_category_is_no_class(tmp_path):
    labels = coco_labels(FRAMES, SIZE, categories=["my-project", "café", "car", "unused"])
    for place, category in enumerate(labels["categories"]):
        category["supercategory"] = "my-project" if place else "none"
    dataset = load_dataset(save(tmp_path, labels))
    assert_clean_result(dataset)
    assert [category.name for category in dataset.categories.values()] == ["café", "car", "unused"]


@pytest.mark.parametrize(
    ("degrees", "box"), [(0.0, [10, 20, 50, 30]), (270, [25, 5, 35, 45]), (30, [10.18, 10.67, 49.82, 39.33])]
)
def test_a_box_that_was_turned_in_cvat_becomes_the_upright_box_around_it(tmp_path, degrees, box):
    frames = [[("pole", [10, 20, 50, 30], {"attributes": {"occluded": False, "rotation": degrees}})]]
    (sample,) = load_dataset(write_dataset(tmp_path, frames, SIZE, images=False)).samples
    assert sample.boxes_xyxy[0].tolist() == pytest.approx(box, abs=0.01)


def test_a_brush_mask_from_cvat_is_an_object_and_a_crowd_from_elsewhere_stays_one(tmp_path):
    frames = [[("cone", [1, 2, 9, 9], {"iscrowd": 1} | more) for more in ({"attributes": {"occluded": False}}, {})]]
    (sample,) = load_dataset(write_dataset(tmp_path, frames, SIZE, images=False)).samples
    assert sample.crowd.tolist() == [False, True]


@pytest.mark.parametrize(("name", "flag"), [("corner_case.json", True), ("annotations.json", False)])
def test_boxes_without_the_flag_are_corner_cases_only_in_codas_base_set(tmp_path, name, flag):
    save(tmp_path, coco_labels([[("debris", [1, 2, 11, 22])]], SIZE), name)
    assert load_dataset(tmp_path).samples[0].corner_case.tolist() == [flag]


@pytest.mark.parametrize(("name", "text"), [("result.json", "[{}]"), ("annotations.xml", "<a/>"), ("task.zip", "PK")])
def test_another_export_format_is_answered_with_the_one_to_choose(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*(choose|export as) COCO"):
        load_dataset(tmp_path / name)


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
        (lambda labels: labels["annotations"][1].update(bbox=[1, 2, 3, 1e39]), "less than"),
        (lambda labels: labels["categories"][1].update(role="ambigous"), "'ambiguous', not 'ambigous'"),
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
