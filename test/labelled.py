"""Small pictures, labelled data sets and detections, for the tests of inputs and evaluation."""

import json

import numpy as np
from PIL import Image

from cgs_perception.detections import Detections


def picture(height=48, width=64, seed=0):
    """Smooth, so that it survives lossy compression, and different in every channel and direction."""
    y, x = np.mgrid[:height, :width]
    return np.dstack([x * 200 // width, y * 200 // height, np.full_like(x, (40 + 30 * seed) % 256)]).astype(np.uint8)


def save_picture(path, *shape, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture(*shape, **options)).save(path)
    return path


def coco_labels(frames, size=(640, 480), categories=()):
    """`frames` holds, for each image, `(name, [x0, y0, x1, y1])` or `(name, box, extra fields)` for each object."""
    names = list(dict.fromkeys([*categories, *(name for frame in frames for name, *_ in frame)]))
    objects = [(number, *each) for number, frame in enumerate(frames, 1) for each in frame]
    return {
        "images": [
            {"id": number, "file_name": f"{number:04d}.jpg", "width": size[0], "height": size[1]}
            for number in range(1, len(frames) + 1)
        ],
        "annotations": [
            {
                "id": place,
                "image_id": number,
                "category_id": names.index(name) + 1,
                "bbox": [x0, y0, x1 - x0, y1 - y0],
                **(extra[0] if extra else {}),
            }
            for place, (number, name, (x0, y0, x1, y1), *extra) in enumerate(objects, 1)
        ],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names, 1)],
    }


def write_dataset(folder, frames, size=(640, 480), *, masks=(), images=True, categories=()):
    (folder / "images").mkdir(parents=True)
    labels = coco_labels(frames, size, categories)
    (folder / "annotations.json").write_text(json.dumps(labels))
    for number, image in enumerate(labels["images"] if images else ()):
        save_picture(folder / "images" / image["file_name"], size[1], size[0], seed=number)
    for number, mask in enumerate(masks, 1):
        (folder / "masks").mkdir(exist_ok=True)
        Image.fromarray(mask).save(folder / "masks" / f"{number:04d}.png")
    return folder


def records(boxes):
    """From `(label, score, [x0, y0, x1, y1])`."""
    return [
        {"kind": "unknown" if label == "unknown" else "known", "label": label, "score": score, "box": list(box)}
        for label, score, box in boxes
    ]


def found(*boxes):
    return Detections.from_records(records(boxes))


def write_lines(path, frames, size=(640, 480), folder="elsewhere/images"):
    lines = (
        {"source": f"{folder}/{number:04d}.jpg", "frame": 0, "width": size[0], "height": size[1]}
        | {"detections": records(boxes)}
        for number, boxes in enumerate(frames, 1)
    )
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path
