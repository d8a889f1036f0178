"""Whether a camera can see, judged on a thumbnail."""

from dataclasses import dataclass

import cv2
import numpy as np

from cgs_perception.detections import Frame
from cgs_perception.errors import InputError

OK, DEGRADED, BLIND = "ok", "degraded", "blind"

_THUMBNAIL = (160, 96)
_CELLS = (40, 24)
_LEAST_REPEATS = 5
_DARK = 16
_BURNT = 245
_BURNT_BLIND, _BURNT_DEGRADED = 0.9, 0.5
_LEAST_CONTRAST = 6
_LEAST_DETAIL = 0.05


@dataclass(frozen=True)
class Visibility:
    state: str = OK
    """`ok`; `degraded`, where detections are worth less; or `blind`, where finding nothing means nothing."""
    cause: str = ""
    """`frozen`, `black`, `blinded` or `smeared`; empty when ok."""
    reason: str = ""
    """The cause, in a line for people."""


class VisibilityCheck:
    """Watches one camera. A picture is frozen once it has repeated five times, over `frozen_after_s`; 0 means never."""

    def __init__(self, frozen_after_s: float = 1.0) -> None:
        if not frozen_after_s >= 0:
            raise InputError(f"frozen_after_s is {frozen_after_s}, but must be 0 or more")
        self.frozen_after_s = frozen_after_s
        self.reset()

    def reset(self) -> None:
        self._picture, self._repeats, self._since_ns = b"", 0, 0

    def update(self, rgb: Frame, now_ns: int) -> Visibility:
        """`now_ns` is best read from a steady clock, since a frozen driver may repeat its stamp too."""
        # Picked, not averaged: the sensor's noise is what tells a parked vehicle from a frozen picture.
        thumbnail = np.asarray(cv2.resize(rgb, _THUMBNAIL, interpolation=cv2.INTER_NEAREST))
        picture = thumbnail.tobytes()
        if picture == self._picture and now_ns >= self._since_ns:
            self._repeats += 1
        else:
            self._picture, self._repeats, self._since_ns = picture, 0, now_ns
        seen = _judge(thumbnail)
        stuck = self._repeats >= _LEAST_REPEATS and 0 < self.frozen_after_s <= (now_ns - self._since_ns) / 1e9
        if stuck and seen.state != BLIND:
            return Visibility(BLIND, "frozen", "frozen: the camera keeps sending the same picture")
        return seen


def _judge(thumbnail: Frame) -> Visibility:
    grey = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY)
    darkest, brightest, _, _ = cv2.minMaxLoc(cv2.resize(grey, _CELLS, interpolation=cv2.INTER_AREA))
    if brightest < _DARK:
        return Visibility(BLIND, "black", "black: nothing in the picture is lit")
    burnt = np.count_nonzero(grey >= _BURNT) / grey.size
    if burnt >= _BURNT_BLIND:
        return Visibility(BLIND, "blinded", "blinded: nearly all of the picture is burnt out")
    if brightest - darkest < _LEAST_CONTRAST:
        return Visibility(BLIND, "smeared", "smeared: the picture shows nothing but one tone")
    if burnt >= _BURNT_DEGRADED:
        return Visibility(DEGRADED, "blinded", "blinded: over half of the picture is burnt out")
    if np.abs(cv2.Laplacian(grey, cv2.CV_16S)).max() < _LEAST_DETAIL * (brightest - darkest):
        return Visibility(DEGRADED, "smeared", "smeared: the picture has no sharp edge")
    return Visibility()
