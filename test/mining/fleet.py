"""Recordings of coloured blocks, and a stand-in network that sees them. As a script, a node with that network."""

import sys
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from small_bundles import QUERIES, WIDTH, candidates, open_road

from cgs_perception import detector
from cgs_perception.cli.main import main
from cgs_perception.media.bag_writer import Shot, write_bag
from cgs_perception.media.frames import SourceFrame
from cgs_perception.mining.folder import MiningFolder
from cgs_perception.mining.records import Records
from cgs_perception.network_spec import resized_shape

SIZE = (320, 512)
COLOURS = {
    "cone": (250, 120, 0),
    "barrel": (0, 60, 250),
    "stain": (10, 10, 10),
    "car": (0, 250, 0),
    "odd dog": (250, 0, 250),
}
LEFT, RIGHT = (60, 120, 150, 250), (330, 100, 420, 230)
_WAVES = np.random.default_rng(0).normal(0, 0.03, (3, WIDTH))


def look(rgb):
    waves = np.sin(np.asarray(rgb) @ _WAVES)
    return (waves / np.linalg.norm(waves, axis=-1, keepdims=True)).astype(np.float32)


class BlockNetwork:
    """A car is known and on its prototype, an odd dog known and far from all; the rest are unknown."""

    name = description = "blocks"

    def run(self, rgb):
        seen = {}
        for name, colour in COLOURS.items():
            x, y, width, height = cv2.boundingRect(cv2.inRange(rgb, np.subtract(colour, 6), np.add(colour, 6)))
            if width:
                seen[name] = np.divide((x, y, x + width, y + height), rgb.shape[1::-1] * 2)
        known = {"car": ("car", 0.9, 0, 1), "odd dog": ("dog", 0.9, 0, 9)}
        unknown = [name for name in seen if name not in known]
        found = candidates([(seen[n], *known[n]) for n in seen if n in known], [(seen[n], 0.9) for n in unknown])
        for row, name in enumerate(unknown, QUERIES):
            found.features[row] = look(COLOURS[name])
        view_hw = resized_shape(*rgb.shape[:2], SIZE)
        rows, columns = -(-np.array(view_hw) // 16)
        feature_map = look(cv2.resize(rgb, (columns, rows), interpolation=cv2.INTER_AREA))
        return found._replace(feature_map=feature_map, **open_road(view_hw))

    def close(self):
        pass


def open_blocks(*_, **__):
    return BlockNetwork(), "a test"


def picture(seed=0, **blocks):
    rgb = cv2.resize(np.random.default_rng(seed).integers(70, 150, (8, 12, 3), np.uint8), SIZE[::-1])
    for name, (x0, y0, x1, y1) in blocks.items():
        rgb[y0:y1, x0:x1] = COLOURS[name.replace("_", " ")]
    return rgb


def record(path, pictures, gap_s=2, **options):
    """Two seconds end every track."""
    shots = (Shot(SourceFrame(Path(), 0, rgb)) for rgb in pictures)
    write_bag(path, shots, still_gap_ns=round(gap_s * 1e9), **options)
    return path


def record_fleet(folder):
    """Six cones in two recordings, five barrels in one, three stains in one."""
    folder.mkdir()
    record(folder / "monday", [picture(n, cone=LEFT, **{"stain" if n < 3 else "car": RIGHT}) for n in range(4)])
    record(folder / "tuesday", [picture(9 + n, barrel=LEFT, **({"cone": RIGHT} if n < 2 else {})) for n in range(5)])
    return folder


def cgs(*words):
    home = "training.teaching.lesson" if words[0] == "teach" else "detector"
    with patch(f"cgs_perception.{home}.open_backend", open_blocks):
        return main(list(map(str, words)))


def records_of(folder):
    records = Records(MiningFolder.open(folder))
    return sorted((records[row] for row in range(len(records))), key=lambda r: (r["source"], r["frame"], r["box"]))


class Page:
    """The review page's API, as the page calls it."""

    def __init__(self, folder):
        from cgs_perception.mining.review import Review
        from cgs_perception.mining.server import create_app

        self.client = create_app(Review(Records(MiningFolder.open(folder)))).test_client()

    def listing(self):
        return self.client.get("/api/groups").json

    def groups(self):
        return [(group["name"] or group["state"], group["size"]) for group in self.listing()["groups"]]

    def ids(self):
        return [group["id"] for group in self.listing()["groups"]]

    def members(self, group):
        return self.client.get(f"/api/groups/{group}").json["records"]

    def post(self, action, headers=None, **fields):
        body = {"action": action, "revision": self.listing()["revision"]} | fields
        return self.client.post("/api/decisions", json=body, headers=headers)

    def decide(self, action, **fields):
        answer = self.post(action, **fields)
        assert answer.status_code == 200, answer.json
        return answer.json["group"]


if __name__ == "__main__":
    from cgs_perception.ros.main import main as node

    detector.open_backend = open_blocks
    sys.exit(node())
