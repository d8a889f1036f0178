"""Labelled images: COCO-format files and the folder layouts that they come in."""

import logging
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import numpy as np

from cgs_perception.detections import Flags, Floats, Frame, Indices
from cgs_perception.errors import InputError
from cgs_perception.media.coco_file import CocoAnnotation, CocoFile, CocoImage, Id, read_coco_file
from cgs_perception.media.images import image_size, read_image
from cgs_perception.media.listing import in_any_case

logger = logging.getLogger(__name__)

_CODA_BASE = "corner_case.json"
_LABEL_FILES = (
    "annotations.json",  # ours, and CODA2022
    _CODA_BASE,
    "_annotations.coco.json",  # Roboflow
    "result.json",  # Label Studio
    "annotations/instances_*.json",  # COCO and CVAT
    "*/_annotations.coco.json",  # Roboflow's train, valid and test
)
_SYNONYMS = (
    ("person", "pedestrian", "people", "human", "cyclist", "bicyclist", "motorcyclist", "rider", "child"),
    ("bicycle", "bike"),
    ("motorcycle", "motorbike", "minibike"),
    ("car", "automobile"),
    ("truck", "lorry"),
    ("train", "tram"),
    ("airplane", "aeroplane"),
    ("couch", "sofa"),
    ("tv", "tvmonitor", "television"),
    ("suitcase", "suitcace"),  # CODA's spelling
)


@dataclass(frozen=True)
class Category:
    name: str
    role: str | None = None
    """`known`, `novel`, `structure` or `ambiguous`, where the labels say."""
    coco_name: str | None = None

    @property
    def unjudged(self) -> bool:
        """Neither an object nor background: a box on one is neither right nor wrong."""
        return self.role in ("structure", "ambiguous")


@dataclass(frozen=True, eq=False)
class Sample:
    """One image and its N boxes. The file may be absent: CODA's base set comes without some."""

    path: Path
    width: int
    height: int
    """Both are 0 where neither the labels nor the file tell them."""
    boxes_xyxy: Floats
    """(N, 4) in pixels."""
    category_ids: Indices
    crowd: Flags
    corner_case: Flags
    mask_path: Path | None = None

    def read(self) -> Frame:
        """The image, refused if its boxes were drawn on one of another size."""
        rgb = read_image(self.path)
        self.check_size(rgb.shape[1], rgb.shape[0])
        return rgb

    def check_size(self, width: int, height: int) -> None:
        if not self.width:
            raise InputError(f"{self.path} cannot be read, and its labels do not give its size")
        if (width, height) != (self.width, self.height):
            raise InputError(
                f"{self.path} is {width}x{height}, but its labels are for {self.width}x{self.height}: "
                "it was resized or rotated after labelling"
            )


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    root: Path
    categories: dict[int, Category]
    samples: list[Sample]
    info: dict[str, Any]


def plain_name(name: str) -> str:
    """`Traffic_Light` and `traffic light` give the same."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold())


def synonyms_of(name: str) -> tuple[str, ...]:
    """The plain name, then the others that mean the same class."""
    plain = plain_name(name)
    return plain, *next((group for group in _SYNONYMS if plain in group), ())


def detector_class(category: Category, classes: Iterable[str]) -> str | None:
    """Which of a detector's class names the category is, if any.

    >>> detector_class(Category("Pedestrian"), ["person", "car"])
    'person'
    """
    if category.coco_name is None and category.role not in (None, "known"):
        return None
    by_plain_name = {plain_name(name): name for name in classes}
    synonyms = synonyms_of(category.coco_name or category.name)
    return next((by_plain_name[name] for name in synonyms if name in by_plain_name), None)


def label_files(path: Path) -> list[Path]:
    """The label files that `path` is, or holds in a known layout."""
    if not path.is_dir():
        return [path] if path.suffix.lower() == ".json" else []
    return next((found for pattern in _LABEL_FILES if (found := in_any_case(path, pattern))), [])


def load_dataset(path: Path) -> Dataset:
    """Read a COCO-format file, or a folder that holds one. No image is decoded."""
    file = _label_file(Path(path))
    labels = read_coco_file(file)
    numbered = all(isinstance(category.id, int) and abs(category.id) < 2**63 for category in labels.categories)
    numbers = {entry.id: int(entry.id) if numbered else place for place, entry in enumerate(labels.categories, 1)}
    _check(file, labels)
    boxes_of: dict[Id, list[CocoAnnotation]] = {image.id: [] for image in labels.images}
    for box in labels.annotations:
        if box.bbox[2] and box.bbox[3]:
            boxes_of[box.image_id].append(box)
    if empty := len(labels.annotations) - sum(map(len, boxes_of.values())):
        logger.warning("%s: left out %d boxes with no area", file, empty)
    if labels.annotations and all(box.iscrowd for box in labels.annotations):
        logger.warning("%s: every box has iscrowd set, so none is judged or learnt from", file)
    if file.name.lower() == _CODA_BASE and all(box.corner_case is None for box in labels.annotations):
        for box in labels.annotations:
            box.corner_case = True

    layout = _Layout(file)
    return Dataset(
        name=layout.name,
        root=layout.root,
        categories={
            numbers[each.id]: Category(each.name, each.role, each.coco_name or None) for each in labels.classes
        },
        samples=[_sample(image, boxes_of[image.id], numbers, layout) for image in labels.images],
        info=labels.info if isinstance(labels.info, dict) else {},
    )


def _label_file(path: Path) -> Path:
    if path.is_file():
        if path.suffix.lower() in (".zip", ".xml"):
            raise InputError(f"{path} is not COCO-format JSON: export as COCO, unpack it and name the folder")
        return path
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    found = label_files(path)
    if not found:
        raise InputError(f"{path} holds no annotations.json: export the labels as COCO, or name that file itself")
    if len(found) > 1:
        raise InputError(f"{path} holds several label files: name one of {', '.join(map(str, found))}")
    return found[0]


def _check(file: Path, labels: CocoFile) -> None:
    if not labels.images:
        raise InputError(f"{file} lists no images")
    image_ids, category_ids = Counter(i.id for i in labels.images), Counter(c.id for c in labels.categories)
    for what, listed, used in (
        ("image", image_ids, (box.image_id for box in labels.annotations)),
        ("category", category_ids, (box.category_id for box in labels.annotations)),
    ):
        if repeated := [key for key, count in listed.items() if count > 1]:
            raise InputError(f"{file}: the {what} id {repeated[0]!r} is listed more than once")
        for place, key in enumerate(used):
            if key not in listed:
                raise InputError(f"{file}: annotations[{place}] has the {what} id {key!r}, which is not listed")
    if labels.annotations and all(max(box.bbox) <= 1 for box in labels.annotations):
        raise InputError(f"{file}: the boxes look like shares of the image, but COCO's bbox is in pixels")


class _Layout:
    """Where the images and masks of a label file are."""

    def __init__(self, file: Path) -> None:
        in_subfolder = file.absolute().parent.name.lower() == "annotations"
        self.root = file.absolute().parents[1] if in_subfolder else file.parent
        split = file.stem.removeprefix("instances_")
        self.name = self.root.resolve().name + ("" if file.name.lower() in _LABEL_FILES else f"-{split}")
        images, self._masks = ([*in_any_case(self.root, name), self.root / name][0] for name in ("images", "masks"))
        self.folders = [each for each in (images / split, self.root / split, images, self.root) if each.is_dir()]

    @cached_property
    def _by_plain_name(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for folder in self.folders:
            for path in folder.iterdir():
                found.setdefault(unicodedata.normalize("NFC", path.name).casefold(), []).append(path)
        return found

    def image(self, file_name: str) -> Path:
        name = PurePosixPath(file_name.replace("\\", "/"))
        # Labelling tools write the path that the image had on their own machine, so its start may not be here.
        # Label Studio writes a URL. Unlike Path.is_file, isfile is False for a place that is closed to this user.
        for parts in dict.fromkeys((name.parts, PurePosixPath(unquote(str(name)).replace("?d=", "")).parts)):
            for start in range(len(parts)):
                for folder in self.folders:
                    if os.path.isfile(path := folder.joinpath(*parts[start:])):  # noqa: PTH113
                        return path
        alike = self._by_plain_name.get(unicodedata.normalize("NFC", name.name).casefold(), [])
        return alike[0] if len(alike) == 1 else self.folders[0] / name

    def mask(self, image: Path) -> Path | None:
        path = self._masks / f"{image.stem}.png"
        return path if path.is_file() else None


def _size_of(image: Path, boxes: int) -> tuple[int, int]:
    """An image that cannot be read fails when its turn comes, and not the whole data set."""
    try:
        return image_size(image)
    except InputError as error:
        if boxes:
            logger.warning("%s, so its %d boxes cannot be used", error, boxes)
        return 0, 0


def _sample(image: CocoImage, boxes: list[CocoAnnotation], numbers: dict[Id, int], layout: _Layout) -> Sample:
    path = layout.image(image.file_name)
    width, height = (image.width, image.height) if image.width and image.height else _size_of(path, len(boxes))
    xywh = np.array([box.upright_xywh for box in boxes], np.float32).reshape(-1, 4)
    start, end = xywh[:, :2], xywh[:, :2] + xywh[:, 2:]  # A box dragged up or leftwards has a negative side.
    return Sample(
        path=path,
        width=width,
        height=height,
        boxes_xyxy=np.hstack([np.minimum(start, end), np.maximum(start, end)]),
        category_ids=np.array([numbers[box.category_id] for box in boxes], np.int64),
        crowd=np.array([bool(box.iscrowd) for box in boxes], bool),
        corner_case=np.array([bool(box.corner_case) for box in boxes], bool),
        mask_path=layout.mask(path),
    )
