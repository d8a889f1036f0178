"""Whether a camera can see, judged on a thumbnail."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cgs_perception.candidates import HIDDEN, SURFACE_STRIDE
from cgs_perception.decision.surface_map import SurfaceMap
from cgs_perception.detections import Frame
from cgs_perception.errors import InputError

OK, DEGRADED, BLIND = "ok", "degraded", "blind"

_THUMBNAIL = (160, 96)
_LEAST_REPEATS = 5
_STALE_BUFFERS = 8
_OVERLAY_ROWS, _OVERLAY_POINTS = 0.12, 0.03
"""A clock or a counter changes at most these shares of a picture."""
_DARK, _DIM = 16, 48
_BURNT = 245
_BURNT_BLIND, _BURNT_DEGRADED = 0.9, 0.5
_LEAST_CONTRAST = 6
_NOISE_CONTRAST = 2.4
"""Noise alone spreads the means of 16 points over about 1.6 of its standard deviations."""
_SHARP, _LEAST_SHARP_POINTS = 0.3, 8
"""A sharp point's Laplacian is this share of the picture's contrast."""
_SCAN = (640, 36)
_LEAST_STEEPNESS = 0.27
"""Of the strongest edges along the rows of that scan: the share of their rise over 12 points that 2 points hold."""
_MOST_ENLARGEMENT = 4.5
_MOST_COVERED = 0.1


@dataclass(frozen=True)
class Visibility:
    state: str = OK
    """`ok`; `degraded`, where detections are worth less; or `blind`, where finding nothing means nothing."""
    cause: str = ""
    """`frozen`, `black`, `blinded`, `smeared`, `small`, `covered` or `no road`; empty when ok."""
    reason: str = ""
    """The cause, in a line for people."""

    @property
    def shows_the_road(self) -> bool:
        """False where an obstacle could be missed on whatever is taken for road."""
        return self.state != BLIND and self.cause not in ("smeared", "small")


_SMEARED = Visibility(DEGRADED, "smeared", "smeared: the picture has no sharp edge")


class VisibilityCheck:
    """Watches one camera. A picture is frozen once it has repeated five times, over `frozen_after_s`; 0 means never."""

    def __init__(self, frozen_after_s: float = 1.0) -> None:
        if not frozen_after_s >= 0:
            raise InputError(f"frozen_after_s is {frozen_after_s}, but must be 0 or more")
        self.frozen_after_s = frozen_after_s
        self.reset()

    def reset(self) -> None:
        self._recent: deque[Frame] = deque(maxlen=_STALE_BUFFERS)
        self._repeats = self._since_ns = 0

    def update(self, rgb: Frame, now_ns: int) -> Visibility:
        """`now_ns` is best read from a steady clock, since a frozen driver may repeat its stamp too."""
        # Picked, not averaged: the sensor's noise is what tells a parked vehicle from a frozen picture.
        thumbnail = np.asarray(cv2.resize(rgb, _THUMBNAIL, interpolation=cv2.INTER_NEAREST), np.uint8)
        if now_ns >= self._since_ns and any(_same_picture(thumbnail, each) for each in reversed(self._recent)):
            self._repeats += 1
        else:
            self._repeats, self._since_ns = 0, now_ns
            self._recent.append(thumbnail)
        seen = _judge(thumbnail)
        if not seen.cause and _out_of_focus(rgb):
            seen = _SMEARED
        stuck = self._repeats >= _LEAST_REPEATS and 0 < self.frozen_after_s <= (now_ns - self._since_ns) / 1e9
        if stuck and seen.state != BLIND:
            return Visibility(BLIND, "frozen", "frozen: the camera keeps sending the same picture")
        return seen


def obscured(rgb: Frame, surfaces: SurfaceMap) -> Visibility:
    """What only the network's view of a frame tells."""
    if surfaces.extent[0] * SURFACE_STRIDE > _MOST_ENLARGEMENT * rgb.shape[1]:
        return Visibility(
            DEGRADED, "small", f"small: a {rgb.shape[1]}x{rgb.shape[0]} picture is too coarse for obstacles"
        )
    hidden = surfaces.showing(HIDDEN)[len(surfaces.labels) // 2 :]
    if np.count_nonzero(hidden) > _MOST_COVERED * hidden.size:
        small = cv2.resize(rgb, surfaces.labels.shape[::-1], interpolation=cv2.INTER_NEAREST)[-len(hidden) :]
        if np.count_nonzero(hidden & (small.max(2) >= 2 * _DARK)) > _MOST_COVERED * hidden.size:  # Night is no fault.
            return Visibility(DEGRADED, "covered", "covered: something on the lens hides a part of the road")
    return Visibility()


def _same_picture(first: Frame, second: Frame) -> bool:
    """But for an overlay."""
    changed = cv2.absdiff(first, second).reshape(len(first), -1)
    return bool(cv2.countNonZero(changed) <= _OVERLAY_POINTS * changed.size and changed.any(1).mean() <= _OVERLAY_ROWS)


def _out_of_focus(rgb: Frame) -> bool:
    if rgb.shape[1] < _SCAN[0] // 2:
        return False
    size = min(_SCAN[0], rgb.shape[1]), _SCAN[1]
    scan = cv2.cvtColor(cv2.resize(rgb, size, interpolation=cv2.INTER_NEAREST), cv2.COLOR_RGB2GRAY)
    short, long = (np.sort(cv2.absdiff(scan[:, step:], scan[:, :-step]).max(1))[-8:].mean() for step in (2, 12))
    return bool(short < _LEAST_STEEPNESS * long)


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
        return _SMEARED
    return Visibility()


def _unrelated_neighbours(grey: NDArray[Any], half: NDArray[Any]) -> bool:
    """Averaging four points halves the spread of noise, and hardly changes that of a scene."""
    return bool(cv2.meanStdDev(half)[1].item() < 0.6 * cv2.meanStdDev(grey)[1].item())
