"""Detections drawn on their frame."""

from collections.abc import Callable, Mapping
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cgs_perception.boxes import areas, overlaps
from cgs_perception.detections import KNOWN, TAUGHT, UNKNOWN, Detections, Floats, Frame
from cgs_perception.scene.pipeline import Outcome

Colour = tuple[int, int, int]
COLOURS: dict[str, Colour] = {KNOWN: (86, 180, 233), TAUGHT: (240, 228, 66), UNKNOWN: (255, 110, 0)}
"""Told apart with any kind of colour blindness."""
_WARNING, _FREE = (255, 255, 255), (0, 200, 140)
_DISTANT = 0.01
"""A caption could hide much of a box that fills less of the picture than this."""


def draw(rgb: Frame, detections: Detections, ranges_m: Mapping[int, float] | None = None) -> Frame:
    """A copy of the frame with each box and its caption; on top are the boxes that are not known, then the best.

    A caption goes above its box or below it, wherever it hides no distant thing and no other caption. It is cut down to
    its range, or left out, where there is no such place.
    """
    canvas: Frame = rgb.copy()
    line, boxes = _line_width(rgb), detections.boxes_xyxy
    order, taken = np.argsort(detections.kinds == KNOWN, kind="stable"), np.empty((0, 4))
    distant = areas(boxes) < _DISTANT * rgb.shape[0] * rgb.shape[1]
    for row in order[::-1]:
        draw_box(canvas, boxes[row], "", COLOURS[str(detections.kinds[row])], line)
    for row in order:
        name = "" if detections.track_ids is None else f" #{detections.track_ids[row]}"
        metres = f"{ranges_m[row]:.0f} m" if ranges_m and row in ranges_m else ""
        whole = f"{detections.labels[row]}{name} {metres or f'{detections.scores[row]:.2f}'}"
        in_the_way = np.vstack([boxes[distant & (np.arange(len(boxes)) != row)], taken])
        for caption in filter(None, (whole, metres)):
            tag = _tag_for(canvas, caption, COLOURS[str(detections.kinds[row])])
            x0, y0, _, y1 = np.round(boxes[row]).astype(int).tolist()
            places = [_place(canvas, tag, x0 - line, bottom) for bottom in (y0 - line, y1 + line + len(tag))]
            if clear := [each for each in places if not overlaps(np.array([each], float), in_the_way)[0].any()]:
                _paste(canvas, tag, clear[0])
                taken = np.vstack([taken, clear[0]])
                break
    return canvas


def draw_outcome(rgb: Frame, outcome: Outcome, to_frame: Callable[[Floats], Floats] | None = None) -> Frame:
    """`draw`, with a line where the free road ends, and the reason in a corner if the frame is degraded or blind.

    `to_frame` takes points from shares of the picture that was searched, where that is not the whole frame.
    """
    placed = outcome.metres.placed if outcome.metres else None
    ranges_m = dict(zip(placed.rows.tolist(), np.hypot(*placed.positions.T[:2]), strict=True)) if placed else None
    canvas = rgb.copy() if outcome.detections is None else draw(rgb, outcome.detections, ranges_m)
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
    tag = _tag_for(canvas, caption, colour)
    _paste(canvas, tag, _place(canvas, tag, left, bottom))


def _tag_for(canvas: Frame, caption: str, colour: Colour) -> Frame:
    height, width = canvas.shape[:2]
    return _tag(caption, colour, max(11, max(height, width) // 100))[:height, :width]


def _place(canvas: Frame, tag: Frame, left: int, bottom: int) -> tuple[int, int, int, int]:
    """The tag's box, moved into the picture."""
    x0 = min(max(left, 0), canvas.shape[1] - tag.shape[1])
    y0 = min(max(bottom - tag.shape[0], 0), canvas.shape[0] - tag.shape[0])
    return x0, y0, x0 + tag.shape[1], y0 + tag.shape[0]


def _paste(canvas: Frame, tag: Frame, box_xyxy: tuple[int, int, int, int]) -> None:
    x0, y0, x1, y1 = box_xyxy
    canvas[y0:y1, x0:x1] = tag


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
