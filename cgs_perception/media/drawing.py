"""Detections drawn on their frame."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cgs_perception.detections import KNOWN, TAUGHT, UNKNOWN, Detections, Floats, Frame
from cgs_perception.scene.pipeline import Outcome

Colour = tuple[int, int, int]
COLOURS: dict[str, Colour] = {KNOWN: (86, 180, 233), TAUGHT: (240, 228, 66), UNKNOWN: (255, 110, 0)}
"""Told apart with any kind of colour blindness."""
_WARNING, _FREE = (255, 255, 255), (0, 200, 140)


def draw(rgb: Frame, detections: Detections) -> Frame:
    """A copy of the frame with each box, label and score; on top are the boxes that are not known, then the best."""
    canvas: Frame = rgb.copy()
    line = _line_width(rgb)
    for row in np.argsort(detections.kinds == KNOWN, kind="stable")[::-1]:
        caption = f"{detections.labels[row]} {detections.scores[row]:.2f}"
        draw_box(canvas, detections.boxes_xyxy[row], caption, COLOURS[str(detections.kinds[row])], line)
    return canvas


def draw_outcome(rgb: Frame, outcome: Outcome, to_frame: Callable[[Floats], Floats] | None = None) -> Frame:
    """`draw`, with a line where the free road ends, and the reason in a corner if the frame is degraded or blind.

    `to_frame` takes points from shares of the picture that was searched, where that is not the whole frame.
    """
    canvas = rgb.copy() if outcome.detections is None else draw(rgb, outcome.detections)
    if road := outcome.road:
        points = to_frame(road.edge((1, 1))) if to_frame else road.edge((rgb.shape[0], rgb.shape[1]))
        for chosen, colour in ((road.far < road.near, _FREE), (road.walled, COLOURS[UNKNOWN])):
            runs = np.split(points.round().astype(np.int32), np.flatnonzero(np.diff(chosen)) + 1)
            cv2.polylines(canvas, runs[int(not chosen[0]) :: 2], False, colour, _line_width(rgb))
    if reason := outcome.visibility.reason:
        _put(canvas, reason, _WARNING, 0, 0)
    return canvas


def _line_width(rgb: Frame) -> int:
    return int(max(1 + (max(rgb.shape) >= 400), round(max(rgb.shape) / 800)))  # Video loses a thin line's colour.


def draw_box(canvas: Frame, box_xyxy: Floats, caption: str, colour: Colour, line: int) -> None:
    """Draw in place. The line and the caption lie outside the box, so that a small object stays visible."""
    height, width = canvas.shape[:2]
    x0, y0, x1, y1 = (round(float(value)) for value in box_xyxy + np.array([-line, -line, line, line]))
    x0, y0, x1, y1 = max(x0, 0), max(y0, 0), min(x1, width - 1), min(y1, height - 1)
    cv2.rectangle(canvas, (x0, y0), (x1, y1), colour, line)
    if caption:
        _put(canvas, caption, colour, x0, y0)


def _put(canvas: Frame, caption: str, colour: Colour, left: int, bottom: int) -> None:
    height, width = canvas.shape[:2]
    tag = _tag(caption, colour, max(11, max(height, width) // 100))[:height, :width]
    top, left = min(max(bottom - tag.shape[0], 0), height - tag.shape[0]), min(left, width - tag.shape[1])
    canvas[top : top + tag.shape[0], left : left + tag.shape[1]] = tag


@lru_cache(maxsize=8)
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    try:
        return ImageFont.truetype("DejaVuSans.ttf", size)  # Has the accents and scripts that Pillow's own lacks.
    except OSError:
        return ImageFont.load_default(size)


@lru_cache(maxsize=2048)
def _tag(caption: str, colour: Colour, size: int) -> Frame:
    font, caption = _font(size), "".join(each if each.isprintable() else " " for each in caption)
    tag = Image.new("RGB", (round(font.getlength(caption)) + 4, round(size * 1.3)), colour)
    ImageDraw.Draw(tag).text((2, 0), caption, fill="black", font=font)
    return np.asarray(tag)
