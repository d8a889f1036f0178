"""The real node, bundle and decision around a back end that gives 20 cars at once, whatever the picture."""

import os
import sys
import time

import numpy as np

from cgs_perception.bundle import Bundle
from cgs_perception.candidates import HEAD_BOXES, HEAD_SCORES, MAP_STRIDE, ROAD, Candidates
from cgs_perception.errors import BackendError

BOXES, QUERIES = 20, 100
NON_FINITE = (3, 2, 1)
WAIT_S = float(os.environ.get("STAND_IN_MS", 0)) / 1000
BROKEN_HEAD, SLOW_HEAD = b"broken", b"slow"


class InstantBackend:
    name = description = "instant"

    def __init__(self, spec):
        print(f"opening {spec.home.name}", flush=True)
        head = spec.head_file.read_bytes()
        if head == BROKEN_HEAD:
            raise BackendError("it failed its self-check")
        while head == SLOW_HEAD and not (spec.home.parent / "loaded").exists():
            time.sleep(0.01)
        self._home, bundle = spec.home, Bundle.load(spec.home)
        labels, rows, random = bundle.manifest.labels, QUERIES + HEAD_BOXES, np.random.default_rng(0)
        corners = random.uniform(0, 0.9, (rows, 2))
        corners[:BOXES] = [(0.05 + 0.18 * (n % 5), 0.5 + 0.12 * (n // 5)) for n in range(BOXES)]
        scores = random.uniform(0, 0.01, (QUERIES, len(labels)))
        scores[:BOXES, labels.index("car")] = np.linspace(0.999, 0.98, BOXES)
        features = random.normal(size=(rows, len(bundle.group("prototypes")["centre"])))
        feature_map = np.zeros((*(np.array(spec.input_size) // MAP_STRIDE + 1), features.shape[1]))
        arrays = np.hstack([corners, corners + 0.08]), scores, np.ones(rows), np.zeros((rows, len(HEAD_SCORES)))
        surfaces = np.stack([np.full((103, 184), ROAD), np.ones((103, 184))])
        rest = features, feature_map, surfaces, (412, 733), [0.4], (0, 0)
        self._full_size = Candidates(*(np.asarray(array, np.float32) for array in (*arrays, *rest)))

    def run(self, rgb):
        if WAIT_S:
            time.sleep(WAIT_S)
        found = self._full_size._replace(view_hw=np.minimum(self._full_size.view_hw, rgb.shape[:2], dtype=np.float32))
        return found._replace(nan=found.nan * np.nan) if tuple(rgb[0, 0]) == NON_FINITE else found

    def close(self):
        print(f"closed {self._home.name}", flush=True)
        self._full_size = None


if __name__ == "__main__":
    from cgs_perception import detector
    from cgs_perception.ros.main import main

    detector.open_backend = lambda spec, *_, **__: (InstantBackend(spec), "a test")
    sys.exit(main())
