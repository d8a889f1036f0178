"""Known and unknown object detection for vehicles."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cgs_perception.bundle import Bundle
    from cgs_perception.detections import Detections
    from cgs_perception.detector import Detector
    from cgs_perception.errors import CgsError

__version__ = "0.1.0"
__all__ = ["Bundle", "CgsError", "Detections", "Detector"]

_HOMES = {"Bundle": "bundle", "CgsError": "errors", "Detections": "detections", "Detector": "detector"}


def __getattr__(name: str) -> object:
    # On first use, so that `cgs --help` and the launch file do not wait for NumPy and OpenCV.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
