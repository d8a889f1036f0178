"""ADE20K and CamVid as they are downloaded: masks only, so each connected region becomes a box."""

import csv
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from cgs_perception.candidates import OBSTACLE, ROAD_USER
from cgs_perception.detections import Frame, Indices
from cgs_perception.errors import InputError
from cgs_perception.media.datasets import Category, Dataset, Sample
from cgs_perception.media.documents import read_text
from cgs_perception.media.images import IMAGE_SUFFIXES, open_image
from cgs_perception.media.listing import is_stray
from cgs_perception.training.surfaces import surface_of

_CAMVID = "sky building pole road pavement tree sign fence car pedestrian cyclist unlabelled"


def read_mask(path: Path) -> Frame:
    """(H, W) class ids, from a grey or palette PNG."""
    with open_image(path) as image:
        if image.mode not in ("L", "P"):
            raise InputError(f"it is a {image.mode} image, but a mask holds one 8-bit class id a pixel")
        return np.asarray(image)


def regions(mask: Frame, ids: set[int], least: int = 64) -> Iterator[tuple[int, Indices, Frame]]:
    """The class id, xyxy box and 0/1 shape of each connected region of those classes with `least` pixels or more."""
    present = np.flatnonzero(cv2.calcHist([mask], [0], None, [256], [0, 256])).tolist()
    for class_id in sorted(ids.intersection(present)):
        count, parts, stats, _ = cv2.connectedComponentsWithStats((mask == class_id).astype(np.uint8))
        for part in range(1, count):
            x, y, width, height, area = stats[part]
            if area >= least:
                shape = parts[y : y + height, x : x + width] == part
                yield class_id, np.array([x, y, x + width, y + height]), shape.astype(np.uint8)


def load_segmentation_set(root: Path) -> tuple[Dataset, dict[int, str]] | None:
    """The training split and its mask classes, if `root` is ADEChallengeData2016 or SegNet's CamVid."""
    if (root / "objectInfo150.txt").is_file():
        names = _ade20k_names(root / "objectInfo150.txt")
        images, masks = root / "images/training", root / "annotations/training"
    elif (root / "trainannot").is_dir():
        names, images, masks = dict(enumerate(_CAMVID.split())), root / "train", root / "trainannot"
    else:
        return None
    things = {key: name for key, name in names.items() if surface_of(name) in (OBSTACLE, ROAD_USER)}
    files = sorted(file for file in images.glob("*") if file.suffix.lower() in IMAGE_SUFFIXES)
    pairs = [(image, masks / f"{image.stem}.png") for image in files if not is_stray(image.name)]
    samples = [_sample(image, mask, set(things)) for image, mask in pairs if mask.is_file()]
    if not samples:
        raise InputError(f"no image in {images} has a mask in {masks}")
    categories = {key: Category(name) for key, name in things.items()}
    return Dataset(root.resolve().name, root, categories, samples, {"license": "research only"}), names


def _ade20k_names(file: Path) -> dict[int, str]:
    rows = csv.DictReader(read_text(file).splitlines(), delimiter="\t", restval="")
    try:
        return {int(row["Idx"]): row["Name"].split(",")[0] for row in rows}
    except (KeyError, ValueError):
        raise InputError(f"{file} must have the columns Idx and Name, parted by tabs") from None


def _sample(image: Path, mask_path: Path, things: set[int]) -> Sample:
    mask = read_mask(mask_path)
    found = list(regions(mask, things))
    boxes = np.array([box for _, box, _ in found], np.float32).reshape(-1, 4)
    ids, never = np.array([class_id for class_id, _, _ in found], np.int64), np.zeros(len(found), bool)
    return Sample(image, mask.shape[1], mask.shape[0], boxes, ids, never, never, mask_path)
