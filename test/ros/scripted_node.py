"""The real node around a detector that answers at once and on cue, for tests of everything but the model.

It boxes pure red as a known `car`, green as a taught `cone` and blue as an unknown. The first pixel holds the cues.
"""

import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from cgs_perception.detections import Detections
from cgs_perception.errors import BackendError

SLOW, NON_FINITE, CRASH = (1, 2, 3), (3, 2, 1), (2, 1, 3)
NEVER_LOADS = "endless"
THINGS = (("known", "car", 0.875), ("taught", "cone", 0.75), ("unknown", "unknown", 0.5))


class ScriptedDetector:
    classes = ("person", "car")
    thresholds = SimpleNamespace(known=0.75, unknown=0.25)
    bundle = SimpleNamespace(path=Path("/scripted"), manifest=SimpleNamespace(detector=SimpleNamespace(name="colours")))
    backend = SimpleNamespace(name="scripted")
    backend_reason = "a test"

    def __init__(self, bundle, backend, *, settings, gpu_id, allow_cpu):
        print(f"loaded {bundle} {backend} {settings} gpu_id={gpu_id} allow_cpu={allow_cpu}", flush=True)
        self.settings = settings
        while str(bundle) == NEVER_LOADS:
            time.sleep(0.01)

    def detect(self, rgb, *, ignore):
        cue = tuple(rgb[0, 0])
        if cue == SLOW:
            time.sleep(0.25)
        elif cue == NON_FINITE:
            raise BackendError("the back end gave non-finite output")
        elif cue == CRASH:
            raise RuntimeError("an illegal memory access")
        records = []
        for channel, (kind, label, score) in enumerate(THINGS):
            mask = (rgb[..., channel] > 200) & (rgb[..., channel - 1] < 100) & (rgb[..., channel - 2] < 100)
            columns, rows = np.flatnonzero(mask.any(0)), np.flatnonzero(mask.any(1))
            if len(rows):
                box = [columns[0], rows[0], columns[-1] + 1, rows[-1] + 1]
                records.append({"kind": kind, "label": label, "score": score, "box": box})
        return Detections.from_records(records)

    def close(self):
        print("closed the detector", flush=True)


if __name__ == "__main__":
    from cgs_perception.detector import Detector
    from cgs_perception.ros.main import main

    Detector.load = ScriptedDetector
    sys.exit(main())
