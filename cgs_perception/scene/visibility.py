"""Whether a camera can see, judged on a thumbnail."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cgs_perception.detections import Frame
from cgs_perception.errors import InputError

OK, DEGRADED, BLIND = "ok", "degraded", "blind"

_THUMBNAIL = (160, 96)
_LEAST_REPEATS = 5
_DARK, _DIM = 16, 48
_BURNT = 245
_BURNT_BLIND, _BURNT_DEGRADED = 0.9, 0.5
_LEAST_CONTRAST = 6
_NOISE_CONTRAST = 2.4
"""Noise alone spreads the means of 16 points over about 1.6 of its standard deviations."""
_SHARP, _LEAST_SHARP_POINTS = 0.3, 8
"""A sharp point's Laplacian is this share of the picture's contrast."""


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
        thumbnail = np.asarray(cv2.resize(rgb, _THUMBNAIL, interpolation=cv2.INTER_NEAREST), np.uint8)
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
    half = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    darkest, brightest, _, _ = cv2.minMaxLoc(cv2.resize(half, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    contrast = brightest - darkest
    flat = contrast < _LEAST_CONTRAST
    only_noise = contrast < _NOISE_CONTRAST * cv2.meanStdDev(grey)[1].item() and _unrelated_neighbours(grey, half)
    burnt = np.count_nonzero(grey >= _BURNT) / grey.size
    if brightest < _DARK or (brightest < _DIM and (flat or only_noise)):
        return Visibility(BLIND, "black", "black: nothing in the picture is lit")
    if burnt >= _BURNT_BLIND:
        return Visibility(BLIND, "blinded", "blinded: nearly all of the picture is burnt out")
    if flat:
        return Visibility(BLIND, "smeared", "smeared: the picture shows nothing but one tone")
    if burnt >= _BURNT_DEGRADED:
        return Visibility(DEGRADED, "blinded", "blinded: over half of the picture is burnt out")
    edges = np.abs(cv2.Laplacian(half, cv2.CV_16S)).ravel()
    if only_noise or np.count_nonzero(edges >= _SHARP * contrast) < _LEAST_SHARP_POINTS:
        return Visibility(DEGRADED, "smeared", "smeared: the picture has no sharp edge")
    return Visibility()


def _unrelated_neighbours(grey: NDArray[Any], half: NDArray[Any]) -> bool:
    """Averaging four points halves the spread of noise, and hardly changes that of a scene."""
    return bool(cv2.meanStdDev(half)[1].item() < 0.6 * cv2.meanStdDev(grey)[1].item())
