"""A tiny labelled data set: flat streets with a car, a person and a crate on each."""

import json

import numpy as np
from PIL import Image

MASK_CLASSES = {1: "sky", 2: "road", 3: "car", 4: "person", 5: "crate"}
COLOURS = np.array([(0, 0, 0), (140, 180, 230), (90, 90, 90), (200, 30, 30), (30, 160, 40), (220, 170, 60)])


def write_streets(folder, count=18, *, masks=True, seed=0):
    rng = np.random.default_rng(seed)
    (folder / "images").mkdir(parents=True)
    images, boxes = [], []
    for index in range(count):
        mask = np.ones((120, 192), np.uint8)
        mask[50:] = 2
        for place, category in enumerate(rng.permutation([3, 4, 5]).tolist()):
            x, y, width, height = (
                rng.integers((4, 30, 24, 26), (20, 70, 42, 42)) + np.array([62 * place, 0, 0, 0])
            ).tolist()
            mask[y : y + height, x : x + width] = category
            boxes.append({"id": len(boxes), "image_id": index, "category_id": category, "bbox": [x, y, width, height]})
        rgb = (COLOURS[mask] + rng.normal(0, 6, (120, 192, 3))).clip(0, 255).astype(np.uint8)
        Image.fromarray(rgb).save(folder / "images" / f"{index:02}.png")
        images.append({"id": index, "file_name": f"{index:02}.png", "width": 192, "height": 120})
        if masks:
            (folder / "masks").mkdir(exist_ok=True)
            Image.fromarray(mask).save(folder / "masks" / f"{index:02}.png")
    categories = [{"id": key, "name": MASK_CLASSES[key]} for key in (3, 4, 5)]
    (folder / "annotations.json").write_text(
        json.dumps({"images": images, "annotations": boxes, "categories": categories})
    )
    if masks:
        (folder / "mask_classes.json").write_text(json.dumps(MASK_CLASSES))
    return folder
