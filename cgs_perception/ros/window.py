"""The part of a camera's frames that is searched."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cgs_perception.decision.ignore import IgnoreMask
from cgs_perception.detections import Detections, Flags, Floats, Frame
from cgs_perception.errors import InputError


class Window(NamedTuple):
    """A crop of a frame of that (height, width). Masks and results stay in the whole frame's pixels."""

    x0: int
    y0: int
    x1: int
    y1: int
    frame: tuple[int, int]

    @classmethod
    def of(cls, rgb: Frame, crop_xywh: Sequence[int]) -> Window:
        (height, width), (x, y, across, down) = rgb.shape[:2], crop_xywh
        x1, y1 = x + across if across else width, y + down if down else height
        if not (x < x1 <= width and y < y1 <= height):
            raise InputError(f"the crop {list(crop_xywh)} does not fit into a {width}x{height} frame")
        return cls(x, y, x1, y1, (height, width))

    def cut(self, rgb: Frame) -> Frame:
        return rgb[self.y0 : self.y1, self.x0 : self.x1]

    def mask(self, whole: IgnoreMask | None) -> IgnoreMask | None:
        return whole and _CroppedMask(whole, self)

    def to_frame(self, found: Detections) -> Detections:
        return replace(found, boxes_xyxy=found.boxes_xyxy + np.array((self.x0, self.y0) * 2, np.float32))


class _CroppedMask(IgnoreMask):
    def __init__(self, whole: IgnoreMask, window: Window) -> None:
        self.drops, self.name, self._whole, self._window = whole.drops, whole.name, whole, window

    def hides(self, boxes_xyxy: Floats, shape: tuple[int, int]) -> Flags:
        x0, y0, _, _, frame = self._window
        shares = (boxes_xyxy * (shape[::-1] * 2) + (x0, y0) * 2) / (frame[::-1] * 2)
        return self._whole.hides(shares.clip(0, 1), frame)
