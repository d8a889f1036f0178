"""Labels in YOLO's layouts, and folders of crops, as data sets."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, field_validator

from cgs_perception.errors import InputError
from cgs_perception.limits import MOST_CATEGORIES
from cgs_perception.media.datasets import Category, Dataset, Sample, label_files, load_dataset
from cgs_perception.media.documents import read_text, read_yaml
from cgs_perception.media.images import IMAGE_SUFFIXES, image_size
from cgs_perception.media.listing import in_any_case, is_stray

_NAME_FILES = ("data.yaml", "dataset.yaml", "data.yml", "classes.txt", "obj.names", "labels/classes.txt")


class _Names(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    names: dict[int, str]

    @field_validator("names", mode="before")
    @classmethod
    def _numbered(cls, names: object) -> object:
        return dict(enumerate(names)) if isinstance(names, list) else names


def load_examples(path: Path) -> Dataset:
    """A COCO or YOLO data set, or a folder that holds a folder of crops for each class."""
    if path.suffix.lower() in (".yaml", ".yml") and path.is_file():
        return _yolo(path.parent, path)
    if label_files(path) or not path.is_dir():
        return load_dataset(path)
    names = next((file for name in _NAME_FILES for file in in_any_case(path, name)), None)
    return _yolo(path, names) if names else _crops(path)


def _files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.suffix.lower() in suffixes)
    return sorted(path for path in found if not any(map(is_stray, path.relative_to(folder).parts)))


def _sample(image: Path, boxes: list[tuple[int, list[float]]]) -> Sample:
    """The boxes are xyxy shares."""
    width, height = image_size(image)
    corners = np.array([box for _, box in boxes], np.float32).reshape(-1, 4) * np.array([width, height] * 2, np.float32)
    never = np.zeros(len(boxes), bool)
    return Sample(image, width, height, corners, np.array([key for key, _ in boxes], np.int64), never, never)


def _crops(root: Path) -> Dataset:
    images = _files(root, IMAGE_SUFFIXES)
    if {file.stem for file in _files(root, [".txt"])} & {image.stem for image in images}:
        raise InputError(f"{root} has YOLO labels, but no data.yaml or classes.txt that names the classes")
    if others := _files(root, (".json", ".xml")):  # Or each whole scene would be taught as one object.
        raise InputError(f"{others[0]} may hold labels: name it if it is COCO, else export as COCO or move it away")
    if in_any_case(root, "images"):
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
    for image in _files(root, IMAGE_SUFFIXES):
        parts = ["labels" if part == "images" else part for part in image.relative_to(root).parts]
        places = (root.joinpath(*parts).with_suffix(".txt"), image.with_suffix(".txt"))
        if file := next((place for place in places if place.is_file()), None):
            lines = enumerate(read_text(file).splitlines(), 1)
            samples.append(_sample(image, [_box(f"{file} line {n}", line, names) for n, line in lines if line.strip()]))
    if not samples:
        raise InputError(f"no image under {root} has a label file, in labels/ or beside it")
    return Dataset(root.resolve().name, root, {key: Category(name) for key, name in names.items()}, samples, {})


def _read_names(file: Path) -> dict[int, str]:
    listed = file.suffix.lower() in (".txt", ".names")
    names = dict(enumerate(read_text(file).strip().splitlines())) if listed else read_yaml(file, _Names).names
    if not 0 < len(names) <= MOST_CATEGORIES:
        raise InputError(f"{file} names {len(names):,} classes, but must name from 1 to {MOST_CATEGORIES:,}")
    if not all(name.strip() for name in names.values()):
        raise InputError(f"{file} has an empty class name, which leaves the ids of those after it in doubt")
    return {key: name.strip() for key, name in names.items()}


def _box(place: str, line: str, names: dict[int, str]) -> tuple[int, list[float]]:
    """A line is a class and then a centre and size, or a polygon. A detector's own output adds a confidence."""
    try:
        key, *values = map(float, line.split())
    except ValueError as error:
        raise InputError(f"{place}: {line.strip()!r} is not numbers parted by spaces") from error
    if key not in names:
        raise InputError(f"{place}: no class has the id {key:g}")
    values = values[: len(values) // 2 * 2]
    if len(values) < 4 or not all(-0.1 <= value <= 1.1 for value in values):
        raise InputError(f"{place}: a box is x, y, width and height as shares of the image, from 0 to 1")
    points = np.reshape(values, (-1, 2))
    corners = (
        (points[0] - points[1] / 2, points[0] + points[1] / 2) if len(points) == 2 else (points.min(0), points.max(0))
    )
    return int(key), np.concatenate(corners).clip(0, 1).tolist()
