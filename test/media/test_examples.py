import numpy as np
import pytest
from PIL import Image

from cgs_perception.errors import InputError
from cgs_perception.media.examples import load_examples

BOX = "1 0.5 0.5 0.2 0.4\n"


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (200, 100)).save(root / name) if content is None else (root / name).write_bytes(
            content.encode()
        )
    return root


def boxes(dataset):
    return [
        (dataset.categories[key].name, np.round(box).tolist())
        for sample in dataset.samples
        for key, box in zip(sample.category_ids, sample.boxes_xyxy, strict=True)
    ]


@pytest.mark.parametrize(
    "files",
    [
        {"data.yaml": "names: {0: a, 1: cône}", "images/train/x.jpg": None, "labels/train/x.txt": BOX},
        {"data.yaml": "nc: 2\nnames: ['a', 'cône']", "train/images/x.JPG": None, "train/labels/x.txt": BOX},
        {"classes.txt": "\ufeffa\r\ncône \r\n\r\n", "x.png": None, "x.txt": "\ufeff1.0\t0.5 0.5 0.2 0.4\r\n\r\n"},
        {"Data.YAML": "names: [no, cône]", "x.png": None, "x.txt": BOX},
        {"obj.names": "a\ncône", "obj_train_data/x.png": None, "obj_train_data/x.txt": "1 .4 .3 .6 .3 .5 .7"},
        {"classes.txt": "a\ncône", "x.png": None, "x.txt": "1 0.5 0.5 0.2 0.4 0.87"},
    ],
    ids=["ultralytics", "roboflow", "labelimg on windows", "typed by hand", "a polygon", "with a confidence"],
)
def test_each_yolo_layout_gives_the_same_box(tmp_path, files):
    assert boxes(load_examples(write(tmp_path, files))) == [("cône", [80, 30, 120, 70])]


def test_each_folder_of_crops_is_a_class(tmp_path):
    write(tmp_path, {"cone/1.png": None, "cone/.DS_Store": "", "cart/2.jpg": None, "cart/._2.jpg": ""})
    assert boxes(load_examples(tmp_path)) == [("cart", [0, 0, 200, 100]), ("cone", [0, 0, 200, 100])]
    assert boxes(load_examples(tmp_path / "cone")) == [("cone", [0, 0, 200, 100])]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"classes.txt": "a", "x.png": None, "x.txt": BOX}, "line 1: no class has the id 1"),
        ({"classes.txt": "a\nb", "x.png": None, "x.txt": "1 100 50 40 40"}, "shares of the image"),
        ({"classes.txt": "a\nb", "x.png": None, "x.txt": "1 0,5 0,5 0,2 0,4"}, "not numbers"),
        ({"classes.txt": "a\n\nb", "x.png": None, "x.txt": BOX}, "empty class name"),
        ({"data.yaml": "nc: 2", "x.png": None, "x.txt": BOX}, r"data\.yaml: names: Field required"),
        ({"images/x.png": None, "labels/x.txt": BOX}, "no data.yaml"),
        ({"images/x.png": None}, "no annotations.json"),
        ({"classes.txt": "", "x.png": None, "x.txt": BOX}, r"classes\.txt names 0 classes"),
        ({"JPEGImages/x.png": None, "Annotations/x.xml": ""}, r"x\.xml may hold labels"),
        ({"x.png": None, "labels.json": ""}, r"labels\.json may hold labels"),
        ({f"{split}/_annotations.coco.json": "" for split in ("train", "valid")}, "several label files"),
    ],
)
def test_labels_in_doubt_are_refused(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        load_examples(write(tmp_path, files))
