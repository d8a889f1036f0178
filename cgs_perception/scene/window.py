"""The part of a camera's frames that is searched, turned upright."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from cgs_perception.decision.ignore import IgnoreMask
from cgs_perception.detections import Detections, Flags, Floats, Frame
from cgs_perception.errors import InputError
from cgs_perception.scene.camera_model import CameraModel

OUTSIDE = 255
_ROTATIONS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
_BACK = np.array([[[1, 0], [0, 1]], [[0, 1], [-1, 0]], [[-1, 0], [0, -1]], [[0, -1], [1, 0]]], np.float32)
"""For each number of turns, what takes a row vector about the window's centre back to the frame."""


class Window(NamedTuple):
    """A crop of a frame of that (height, width). Masks and 2D outputs stay in the whole frame's pixels."""

    x0: int
    y0: int
    x1: int
    y1: int
    frame: tuple[int, int]
    turns: int = 0
    """Quarter turns, anticlockwise, that put the ground at the bottom."""

    @classmethod
    def of(cls, rgb: Frame, crop_xywh: Sequence[int], turns: int = 0) -> Window:
        (height, width), (x, y, across, down) = rgb.shape[:2], crop_xywh
        x1, y1 = x + across if across else width, y + down if down else height
        if not (x < x1 <= width and y < y1 <= height):
            raise InputError(f"the crop {list(crop_xywh)} does not fit into a {width}x{height} frame")
        return cls(x, y, x1, y1, (height, width), turns)

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.y1 - self.y0, self.x1 - self.x0
        return (width, height) if self.turns % 2 else (height, width)

    def cut(self, rgb: Frame) -> Frame:
        part = rgb[self.y0 : self.y1, self.x0 : self.x1]
        return np.asarray(cv2.rotate(part, _ROTATIONS[self.turns]), np.uint8) if self.turns else part

    def mask(self, whole: IgnoreMask | None) -> IgnoreMask | None:
        return whole and _CroppedMask(whole, self)

    def points_to_frame(self, points: Floats) -> Floats:
        return np.asarray((points - self._own_centre) @ _BACK[self.turns] + self._centre)

    def points_from_frame(self, points: Floats) -> Floats:
        return np.asarray((points - self._centre) @ _BACK[self.turns].T + self._own_centre)

    def boxes_to_frame(self, boxes_xyxy: Floats) -> Floats:
        if not self.turns:
            return boxes_xyxy + np.array((self.x0, self.y0) * 2, np.float32)
        return np.sort(self.points_to_frame(boxes_xyxy.reshape(-1, 2, 2)), 1).reshape(-1, 4)

    def to_frame(self, found: Detections) -> Detections:
        return replace(found, boxes_xyxy=self.boxes_to_frame(found.boxes_xyxy))

    def labels_to_frame(self, labels: Frame) -> Frame:
        """A small picture of labels that covers the window, at the frame's size."""
        size = self.x1 - self.x0, self.y1 - self.y0
        part = cv2.resize(np.rot90(labels, -self.turns).copy(), size, interpolation=cv2.INTER_NEAREST_EXACT)
        around = (self.y0, self.frame[0] - self.y1), (self.x0, self.frame[1] - self.x1)
        return np.asarray(np.pad(part, around, constant_values=OUTSIDE) if np.any(around) else part, np.uint8)

    @property
    def _centre(self) -> Floats:
        return np.array([self.x0 + self.x1, self.y0 + self.y1], np.float32) / 2

    @property
    def _own_centre(self) -> Floats:
        return np.array(self.shape[::-1], np.float32) / 2


@dataclass(frozen=True)
class WindowLens:
    """A camera's `Lens` in the pixels of a window."""

    camera: CameraModel
    window: Window

    @property
    def height(self) -> int:
        return self.window.shape[0]

    @property
    def width(self) -> int:
        return self.window.shape[1]

    @property
    def focal_px(self) -> float:
        return self.camera.focal_px

    def rays(self, pixels: Floats) -> Floats:
        return self.camera.rays(self.window.points_to_frame(pixels))

    def pixels(self, rays: Floats) -> Floats:
        return self.window.points_from_frame(self.camera.pixels(rays))


class _CroppedMask(IgnoreMask):
    def __init__(self, whole: IgnoreMask, window: Window) -> None:
        self.drops, self.name, self._whole, self._window = whole.drops, whole.name, whole, window

    def hides(self, boxes_xyxy: Floats, shape: tuple[int, int]) -> Flags:
        frame = self._window.frame
        shares = self._window.boxes_to_frame(boxes_xyxy * (shape[::-1] * 2)) / (frame[::-1] * 2)
        return self._whole.hides(shares.clip(0, 1), frame)
