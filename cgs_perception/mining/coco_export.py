"""A review's decisions as a COCO data set, laid out as CVAT's `COCO 1.0` format is."""

import json
import shutil
from pathlib import Path
from typing import Any

from cgs_perception.errors import InputError
from cgs_perception.media.images import image_size
from cgs_perception.mining.lessons import Lessons
from cgs_perception.storage import atomically


def export_coco(lessons: Lessons, output: Path) -> tuple[int, int]:
    """Write a folder, or a `.zip`. What is not an obstacle gets its frame and no box. Returns the images and boxes."""
    frames = lessons.frames()
    for rows in lessons.dismissed:
        for row in rows.tolist():
            frames.setdefault(lessons.records.picture(row), [])
    if not frames:
        raise InputError(f"{lessons.records.folder.path} has no decision to export: make some with `cgs review`")
    images: list[dict[str, Any]] = []
    boxes: list[dict[str, Any]] = []
    with atomically(output) as scratch:
        root = scratch.with_name(f"{scratch.name}.content") if output.suffix.lower() == ".zip" else scratch
        (root / "images/default").mkdir(parents=True)
        (root / "annotations").mkdir()
        for number, (picture, named) in enumerate(frames.items(), 1):
            name, (width, height) = f"{picture.parents[1].name}-{picture.name}", image_size(picture)
            shutil.copyfile(picture, root / "images/default" / name)
            images.append({"id": number, "file_name": name, "width": width, "height": height, "license": 0})
            for category, record in named:
                boxes.append({"id": len(boxes) + 1, "image_id": number, "category_id": category} | _box(*record["box"]))
        labels = {
            "info": {"description": "Boxes by the detector, names from `cgs review`. Other objects are not labelled."},
            "licenses": [{"id": 0, "name": "", "url": ""}],
            "categories": [{"id": key, "name": name, "supercategory": ""} for key, name in enumerate(lessons.named, 1)],
            "images": images,
            "annotations": boxes,
        }
        (root / "annotations/instances_default.json").write_text(json.dumps(labels), "utf-8")
        if root != scratch:
            Path(shutil.make_archive(str(root), "zip", root)).replace(scratch)
    return len(images), len(boxes)


def _box(x0: float, y0: float, x1: float, y1: float) -> dict[str, Any]:
    bbox = [round(value, 2) for value in (x0, y0, x1 - x0, y1 - y0)]
    return {"bbox": bbox, "area": round(bbox[2] * bbox[3], 2), "segmentation": [], "iscrowd": 0}
