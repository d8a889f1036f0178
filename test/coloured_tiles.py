"""Labelled pictures of coloured tiles, and a stand-in network whose features hide each colour under louder noise."""

import json
import zlib

import numpy as np
from PIL import Image
from small_bundles import WIDTH, candidates

COLOURS = {
    "red": (220, 30, 30),
    "orange": (240, 140, 20),
    "yellow": (240, 230, 40),
    "green": (30, 170, 50),
    "teal": (20, 150, 150),
    "navy_blue": (20, 30, 140),
    "purple": (140, 40, 170),
    "white": (240, 240, 240),
}
PLACES = np.array(
    [(4 + 32 * column, 4 + 32 * row, 28 + 32 * column, 28 + 32 * row) for row in (0, 1) for column in (0, 1, 2)]
)
SIZE = (96, 64)


def write_tiles(folder, count=48, seed=0, names=tuple(COLOURS)):
    """Four of each picture's six places hold a tile."""
    rng = np.random.default_rng(seed)
    (folder / "images").mkdir(parents=True)
    images, boxes = [], []
    for index in range(count):
        rgb = rng.integers(85, 95, (*SIZE[::-1], 3), np.uint8)
        for (x0, y0, x1, y1), kind in zip(
            rng.permutation(PLACES)[:4].tolist(), rng.permutation(len(names)), strict=False
        ):
            rgb[y0:y1, x0:x1] = COLOURS[names[kind]]
            boxes.append({"image_id": index, "category_id": int(kind), "bbox": [x0, y0, x1 - x0, y1 - y0]})
        Image.fromarray(rgb).save(folder / "images" / f"{index:02}.png")
        images.append({"id": index, "file_name": f"{index:02}.png", "width": SIZE[0], "height": SIZE[1]})
    categories = [{"id": key, "name": name} for key, name in enumerate(names)]
    labels = {"images": images, "annotations": boxes, "categories": categories}
    (folder / "annotations.json").write_text(json.dumps(labels))
    return folder


class TileNetwork:
    name = description = "tiles"

    def run(self, rgb):
        rng = np.random.default_rng(zlib.crc32(rgb.tobytes()))
        shown = [tuple(rgb[y0, x0]) for x0, y0, _, _ in PLACES]
        kinds = [list(COLOURS.values()).index(each) if each in COLOURS.values() else len(COLOURS) for each in shown]
        confidences = [0.9 if kind < len(COLOURS) else 0.2 for kind in kinds]
        found = candidates([(box / (SIZE * 2), "car", c) for box, c in zip(PLACES, confidences, strict=True)])
        found.features[:] = rng.normal(0, [0.05] * (WIDTH - 4) + [2] * 4, found.features.shape)
        found.features[np.arange(len(PLACES)), kinds] += 1
        return found

    def close(self):
        pass
