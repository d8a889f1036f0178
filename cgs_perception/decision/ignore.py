"""The parts of a camera's view that show the vehicle itself."""

from collections.abc import Collection, Iterable

import cv2
import numpy as np

from cgs_perception.detections import Flags, Floats
from cgs_perception.errors import InputError

_HIDDEN_SHARE = 0.6


class IgnoreMask:
    """Hides boxes that lie mostly on it. It scales to any frame of its own aspect ratio.

    A protected class is hidden only if `drops` names it, as for a bonnet that the detector calls a car.
    """

    def __init__(self, ignored: Flags, drops: Iterable[str] = (), name: str = "the ignore mask") -> None:
        self.drops, self.name = frozenset(drops), name
        self._height, self._width = ignored.shape
        self._sums = cv2.integral(ignored.astype(np.uint8))

    def check_classes(self, classes: Collection[str]) -> None:
        if misspelt := self.drops.difference(classes):
            raise InputError(f"{self.name} drops {min(misspelt)!r}, which is not a class of this detector")

    def hides(self, boxes_xyxy: Floats, shape: tuple[int, int]) -> Flags:
        """`boxes_xyxy` are shares of a frame of that (height, width), from 0 to 1."""
        if abs(shape[1] / shape[0] * self._height / self._width - 1) > 0.02:
            size = f"{self._width}x{self._height}"
            raise InputError(f"{self.name} is {size}, which is not the shape of a {shape[1]}x{shape[0]} frame")
        pixels = boxes_xyxy * ((self._width, self._height) * 2)
        (x0, y0), (x1, y1) = np.floor(pixels[:, :2]).astype(int).T, np.ceil(pixels[:, 2:]).astype(int).T
        covered = self._sums[y1, x1] - self._sums[y0, x1] - self._sums[y1, x0] + self._sums[y0, x0]
        return np.asarray(covered > _HIDDEN_SHARE * (x1 - x0) * (y1 - y0))
