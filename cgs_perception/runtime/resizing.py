"""Resizing on the CPU, close to the antialiased bilinear filter that the detectors were trained with."""

from typing import Any

import cv2
import numpy as np

from cgs_perception.detections import Frame
from cgs_perception.runtime.canvases import Shape, snug_canvas

_MEAN_COLOUR = (124, 116, 104)
"""The nearest that bytes come to the network's zero."""


class Resizer:
    """Keeps its buffers from frame to frame, so each result lasts until the next call."""

    def __init__(self) -> None:
        self._blurred: Any = None
        self._resized: Any = None

    def __call__(self, rgb: Frame, shape: Shape) -> Frame:
        """The frame at `shape`, on its snug canvas."""
        if shape[0] < rgb.shape[0] or shape[1] < rgb.shape[1]:
            down, across = (_blur(source / target) for source, target in zip(rgb.shape, shape, strict=False))
            self._blurred = cv2.sepFilter2D(rgb, -1, across, down, dst=self._blurred)
            rgb = self._blurred
        self._resized = cv2.resize(rgb, shape[::-1], dst=self._resized, interpolation=cv2.INTER_LINEAR)
        height, width = snug_canvas(shape)
        if (height, width) != shape:
            canvas = np.full((height, width, 3), _MEAN_COLOUR, np.uint8)
            canvas[: shape[0], : shape[1]] = self._resized
            return canvas
        return np.asarray(self._resized, np.uint8)


def _blur(scale: float) -> Any:
    """The kernel that widens plain bilinear's triangle, of variance 1/6, to one `scale` times as wide."""
    variance = max(scale**2 - 1, 0) / 6
    if variance <= 0.5:  # A Gaussian this narrow loses its variance when sampled.
        return np.array([variance / 2, 1 - variance, variance / 2], np.float32)
    return cv2.getGaussianKernel(2 * round(2.5 * variance**0.5) + 1, variance**0.5, cv2.CV_32F)
