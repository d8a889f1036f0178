"""No back end is used until, on this machine, it has agreed with the FP32 model on real photographs."""

import json
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
from safetensors.numpy import load_file, save_file

from cgs_perception.candidates import Candidates
from cgs_perception.detections import Frame
from cgs_perception.errors import BackendError
from cgs_perception.runtime.cache import EngineCache
from cgs_perception.runtime.canvases import Shape
from cgs_perception.runtime.deviation import LIMITS, breaches, deviations

_PHOTOGRAPHS = ("astronaut.png", "motorcycle_left.png", "coffee.png", "chelsea.png")


def photograph(height: int, width: int) -> Frame:
    """scikit-image's astronaut, motorcycle, cup and cat in a row or column, as far as they fit this shape."""
    package = find_spec("skimage")  # Its files are read; importing it would take longer than the check.
    if package is None or package.origin is None:
        raise BackendError("the self-check needs scikit-image's photographs: pip install scikit-image")
    side = min(height, width)
    pictures = [np.fromfile(Path(package.origin).parent / "data" / name, np.uint8) for name in _PHOTOGRAPHS]
    tiles = [
        cv2.resize(np.asarray(cv2.imdecode(picture, cv2.IMREAD_COLOR)), (side, side), interpolation=cv2.INTER_AREA)
        for picture in pictures
    ]
    row = np.concatenate(tiles * (max(height, width) // (side * len(tiles)) + 1), axis=int(width >= height))
    return np.ascontiguousarray(row[:height, :width, ::-1], np.uint8)


def self_check(
    cache: EngineCache, run: Callable[[Frame], Candidates], frame: Shape, *, padded: bool, subject: object = None
) -> None:
    """Raise a BackendError unless `run` agrees with FP32 on a frame of this shape.

    With a `subject`, which must name the graphs, the library and the device, a pass is remembered.
    """

    def write_expected(file: Path) -> None:
        from cgs_perception.runtime.reference import ReferenceBackend

        save_file(ReferenceBackend(cache.spec, padded=padded).run(photograph(*frame))._asdict(), file)

    def compare() -> str:
        expected, found = Candidates(**load_file(expected_file)), run(photograph(*frame))
        if faults := breaches(expected, found):
            raise BackendError(f"it failed its self-check against FP32: {'; '.join(faults)}")
        return json.dumps({part: value._asdict() for part, value in deviations(expected, found).items()})

    # Kept apart from the pass, so that a deployment folder can check itself on another machine without torch.
    expected_file = cache.file("fp32-outputs.safetensors", (frame, padded, _PHOTOGRAPHS), write_expected)
    if subject is None:
        compare()
    else:
        cache.file("self-check.json", (subject, cache.used[expected_file], LIMITS), lambda f: f.write_text(compare()))
