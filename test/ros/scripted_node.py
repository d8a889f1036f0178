"""The real node around a detector that answers at once and on cue, for tests of everything but the model.

It boxes pure red as a known `car`, green as a taught `cone` and blue as an unknown. The first pixel holds the cues.
It takes magenta for a wall, yellow for mud on the lens, and all else below its horizon for road.
"""

import ctypes
import sys
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from cgs_perception.candidates import BACKGROUND, HIDDEN, ROAD, WALL
from cgs_perception.detections import Detections
from cgs_perception.errors import BackendError
from cgs_perception.runtime.backend import failing_as_backend

SLOW, NON_FINITE, CRASH = (1, 2, 3), (3, 2, 1), (2, 1, 3)
HANG, DEAD_HANG, CUDA_FAULT, FAINT = (1, 3, 2), (2, 3, 1), (3, 1, 2), (1, 1, 2)
NEVER_LOADS = "endless"
PAINTS = {WALL: (True, False, True), HIDDEN: (True, True, False)}
THINGS = (("known", "car", 0.875), ("taught", "cone", 0.75), ("unknown", "unknown", 0.5))


class ScriptedDetector:
    classes = ("person", "car")
    thresholds = SimpleNamespace(known=0.75, unknown=0.25)
    manifest = SimpleNamespace(
        detector=SimpleNamespace(name="colours"), taught=[SimpleNamespace(name="cone")], protected=classes
    )
    bundle = SimpleNamespace(path=Path("/scripted"), manifest=manifest, network=SimpleNamespace(key="colours"))
    backend = SimpleNamespace(name="scripted")
    backend_reason = "a test"

    def __init__(self, bundle, backend, *, settings, gpu_id, allow_cpu, may_build):
        print(f"loaded {bundle} {backend} {settings} {gpu_id=} {allow_cpu=} {may_build=}", flush=True)
        self.settings = settings
        while str(bundle) == NEVER_LOADS:
            time.sleep(0.01)

    def candidates(self, rgb):
        cue = tuple(rgb[0, 0])
        if cue == SLOW:
            time.sleep(0.25)
        elif cue == NON_FINITE:
            raise BackendError("the back end gave non-finite output")
        elif cue == CRASH:
            raise RuntimeError("an illegal memory access")
        elif cue == CUDA_FAULT:
            with failing_as_backend("the cuda back end"):
                raise RuntimeError("an illegal memory access")
        elif cue == HANG:
            print("hanging", flush=True)
            time.sleep(3600)
        elif cue == DEAD_HANG:
            ctypes.PyDLL(None).sleep(3600)  # Keeps Python's lock.
        bright = rgb[2::4, 2::4] > 200
        labels = np.select([(bright == each).all(2) for each in PAINTS.values()], list(PAINTS), ROAD)
        labels[: len(labels) // 2][labels[: len(labels) // 2] == ROAD] = BACKGROUND
        surfaces, view_hw = np.stack([labels, np.ones(labels.shape)]), 4.0 * np.array(labels.shape)
        return SimpleNamespace(rgb=rgb, surfaces=surfaces, view_hw=view_hw)

    def decide(self, candidates, shape, *, ignore, min_score=None, body=None):
        records, rgb = [], candidates.rgb
        for channel, (kind, label, score) in enumerate(THINGS):
            mask = (rgb[..., channel] > 200) & (rgb[..., channel - 1] < 100) & (rgb[..., channel - 2] < 100)
            columns, rows = np.flatnonzero(mask.any(0)), np.flatnonzero(mask.any(1))
            if len(rows):
                box = [columns[0], rows[0], columns[-1] + 1, rows[-1] + 1]
                records.append({"kind": kind, "label": label, "score": score, "box": box})
        found = Detections.from_records(records)
        if tuple(rgb[0, 0]) == FAINT:
            found = replace(found, scores=found.scores * 0.75, confident=~found.confident)[: None if min_score else 0]
        return found[~ignore.hides(found.boxes_xyxy / (shape[::-1] * 2), shape)] if ignore else found

    def close(self):
        print("closed the detector", flush=True)


if __name__ == "__main__":
    from cgs_perception.detector import Detector
    from cgs_perception.ros import model
    from cgs_perception.ros.main import main

    Detector.load = ScriptedDetector
    model.has_nvidia_gpu = lambda: True
    sys.exit(main())
