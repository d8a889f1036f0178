"""The visual target geometry, equation 1, from each class's mean crop and second moment instead of pair by pair."""

from __future__ import annotations

from dataclasses import dataclass, field

import cv2
import numpy as np

from cgs_perception.detections import Floats, Frame

CROP_SIDE = 224
STORED_SIDE = 32


def crop(rgb: Frame, box_xyxy: Floats) -> Frame:
    """The paper's φ(I, b)."""
    x0, y0 = np.floor(box_xyxy[:2]).astype(int).clip(0, (rgb.shape[1] - 1, rgb.shape[0] - 1))
    x1, y1 = np.maximum(np.ceil(box_xyxy[2:]).astype(int), (x0 + 1, y0 + 1))
    return np.asarray(cv2.resize(rgb[y0:y1, x0:x1], (CROP_SIDE, CROP_SIDE), interpolation=cv2.INTER_AREA), np.uint8)


@dataclass
class CropMoments:
    """Running sums over one class's crops, with pixels from 0 to 1."""

    count: int = 0
    total: Floats = field(default_factory=lambda: np.zeros((CROP_SIDE, CROP_SIDE, 3)))
    squares: float = 0.0

    def add(self, cropped: Frame) -> None:
        pixels = cropped / 255
        self.count += 1
        self.total += pixels
        self.squares += float(np.mean(pixels**2))

    def mean_crop(self, side: int = CROP_SIDE) -> Floats:
        return np.asarray(cv2.resize(self.total / self.count, (side, side), interpolation=cv2.INTER_AREA), float)

    @property
    def second_moment(self) -> float:
        return self.squares / self.count


def visual_geometry(mean_crops: Floats, second_moments: Floats) -> Floats:
    """(C, H, W, 3) and (C,) to D_vis (C, C), since E|a - b|² = E|a|² + E|b|² - 2 Ea·Eb for independent a and b."""
    means = mean_crops.reshape(len(mean_crops), -1).astype(float)
    geometry = second_moments[:, None] + second_moments - 2 * means @ means.T / means.shape[1]
    return np.asarray(geometry * (1 - np.eye(len(means))))
