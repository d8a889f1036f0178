"""Labels in YOLO's layouts, and folders of crops, as data sets."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from cgs_perception.errors import InputError
from cgs_perception.media.datasets import Category, Dataset, Sample, label_files, load_dataset
from cgs_perception.media.images import IMAGE_SUFFIXES, image_size

_NAME_FILES = ("data.yaml", "dataset.yaml", "data.yml", "classes.txt", "obj.names", "labels/classes.txt")


class _Names(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    names: list[str] | dict[int, str]


def load_examples(path: Path) -> Dataset:
    """A COCO or YOLO data set, or a folder that holds a folder of crops for each class."""
    if path.suffix.lower() in (".yaml", ".yml") and path.is_file():
        return _yolo(path.parent, path)
    if label_files(path) or not path.is_dir():
        return load_dataset(path)
    names = next((path / name for name in _NAME_FILES if (path / name).is_file()), None)
    return _yolo(path, names) if names else _crops(path)


def _images(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        if path.suffix.lower() in IMAGE_SUFFIXES and not hidden:
            yield path


def _sample(image: Path, boxes: list[tuple[int, list[float]]]) -> Sample:
    """The boxes are xyxy shares."""
    width, height = image_size(image)
    corners = np.array([box for _, box in boxes], np.float32).reshape(-1, 4) * np.array([width, height] * 2, np.float32)
    never = np.zeros(len(boxes), bool)
    return Sample(image, width, height, corners, np.array([key for key, _ in boxes], np.int64), never, never)


def _crops(root: Path) -> Dataset:
    images = list(_images(root))
    if any(path.suffix == ".txt" and path.stem in {image.stem for image in images} for path in root.rglob("*.txt")):
        raise InputError(f"{root} has YOLO labels, but no data.yaml or classes.txt that names the classes")
    if (root / "images").is_dir():
        raise InputError(f"{root} has an images folder, but no annotations.json, data.yaml or classes.txt")
    nested = [image for image in images if image.parent != root]
    classes = {image: image.relative_to(root).parts[0] for image in nested} or dict.fromkeys(
        images, root.resolve().name
    )
    if not classes:
        raise InputError(f"{root} holds no labels and no images")
    names = sorted(set(classes.values()))
    samples = [_sample(image, [(names.index(name), [0, 0, 1, 1])]) for image, name in classes.items()]
    return Dataset(root.resolve().name, root, dict(enumerate(map(Category, names))), samples, {})


def _yolo(root: Path, names_file: Path) -> Dataset:
    names = _read_names(names_file)
    samples = []
    for image in _images(root):
        parts = ["labels" if part == "images" else part for part in image.relative_to(root).parts]
        places = (root.joinpath(*parts).with_suffix(".txt"), image.with_suffix(".txt"))
        if file := next((place for place in places if place.is_file()), None):
            lines = enumerate(_text(file).splitlines(), 1)
            samples.append(_sample(image, [_box(f"{file} line {n}", line, names) for n, line in lines if line.strip()]))
    if not samples:
        raise InputError(f"no image under {root} has a label file, in labels/ or beside it")
    return Dataset(root.resolve().name, root, {key: Category(name) for key, name in names.items()}, samples, {})


def _text(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"{file} is not UTF-8 text") from error


def _read_names(file: Path) -> dict[int, str]:
    try:
        listed = file.suffix in (".txt", ".names")
        names = _text(file).strip().splitlines() if listed else _Names.model_validate(yaml.safe_load(_text(file))).names
    except (yaml.YAMLError, ValidationError) as error:
        raise InputError(f"{file} must be YAML with `names`: a list of class names, or a map from their ids") from error
    if not all(name.strip() for name in (names if isinstance(names, list) else names.values())):
        raise InputError(f"{file} has an empty class name, which leaves the ids of those after it in doubt")
    return {key: name.strip() for key, name in (enumerate(names) if isinstance(names, list) else names.items())}


def _box(place: str, line: str, names: dict[int, str]) -> tuple[int, list[float]]:
    """A line is a class and then a centre and size, or a polygon."""
    try:
        key, *values = map(float, line.split())
    except ValueError as error:
        raise InputError(f"{place}: {line.strip()!r} is not numbers parted by spaces") from error
    if key not in names:
        raise InputError(f"{place}: no class has the id {key:g}")
    if len(values) < 4 or len(values) % 2 or not all(-0.1 <= value <= 1.1 for value in values):
        raise InputError(f"{place}: a box is x, y, width and height as shares of the image, from 0 to 1")
    points = np.reshape(values, (-1, 2))
    corners = (
        (points[0] - points[1] / 2, points[0] + points[1] / 2) if len(points) == 2 else (points.min(0), points.max(0))
    )
    return int(key), np.concatenate(corners).clip(0, 1).tolist()
