"""Things to paste on the road, as RGBA: cut out of the training images, or drawn and shaded here."""

from collections.abc import Callable, Iterator
from string import ascii_uppercase

import cv2
import numpy as np

from cgs_perception.candidates import OBSTACLE, ROAD_USER
from cgs_perception.detections import Floats, Frame
from cgs_perception.media.weather import smooth_noise, to_frame
from cgs_perception.training.segmentation_sets import regions
from cgs_perception.training.surfaces import surface_of

_SIDE = 160
_LARGEST_CUT_OUT = 400
_SAFETY_COLOURS = ((235, 95, 25), (250, 130, 40), (210, 40, 35), (235, 195, 30))


def cut_outs(rgb: Frame, mask: Frame, names: dict[int, str]) -> Iterator[tuple[int, Frame]]:
    """The loose things and the lone people that the mask shows whole, each with its surface."""
    surfaces = {key: OBSTACLE for key, name in names.items() if surface_of(name) == OBSTACLE or name == "plant"}
    surfaces |= {key: ROAD_USER for key, name in names.items() if name == "person"}
    for key, (x0, y0, x1, y1), shape in regions(mask, set(surfaces)):
        whole = min(x0, y0, rgb.shape[1] - x1, rgb.shape[0] - y1) > 2
        short, long = sorted(shape.shape)
        if whole and short >= 20 and long <= 4 * short and shape.sum() >= 500 and shape.mean() > 0.35:
            sprite = np.dstack([rgb[y0:y1, x0:x1], 255 * shape])
            shrink = min(1, _LARGEST_CUT_OUT / long)
            small = cv2.resize(sprite, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
            yield surfaces[key], np.asarray(small, np.uint8)


def _fill(shade: Floats, corners: Floats, value: float) -> None:
    cv2.fillPoly(shade, [(corners * _SIDE).astype(np.int32)], (value,))


def _crate(shade: Floats, rng: np.random.Generator) -> None:
    """Two sides and a lid; as often a plank or a pallet as a cube."""
    top, edge, lid = rng.uniform(0.3, 0.85), rng.uniform(0.15, 0.98), rng.uniform(0.03, 0.25)
    left, right = lid * edge, lid * (1 - edge)
    _fill(shade, np.array([(0, 1 - left), (edge, 1), (edge, top), (0, top - left)]), rng.uniform(0.4, 1))
    _fill(shade, np.array([(edge, 1), (1, 1 - right), (1, top - right), (edge, top)]), rng.uniform(0.3, 0.9))
    corners = np.array([(0, top - left), (edge, top), (1, top - right), (1 - edge, top - lid)])
    _fill(shade, corners, float(rng.choice([0.3, 1.1, 1.2, 1.4])))
    if rng.random() < 0.4:
        slats = np.sin(np.arange(_SIDE) / rng.uniform(2, 8)) > rng.uniform(0, 0.7)
        shade[np.s_[slats, :] if rng.random() < 0.5 else np.s_[:, slats]] *= rng.uniform(0.2, 0.6)


def _lump(shade: Floats, rng: np.random.Generator) -> None:
    """A rock or a sack: facets around a high point, lit from above."""
    count = int(rng.integers(6, 13))
    angles = (np.arange(count) + rng.uniform(-0.4, 0.4, count)) * 2 * np.pi / count
    rim = 0.5 + np.stack([np.cos(angles), np.sin(angles)], 1) * rng.uniform(0.33, 0.5, (count, 1))
    rim[:, 1] = rim[:, 1].clip(0, rng.uniform(0.65, 0.9))
    peak, sun = rng.uniform(0.3, 0.6, 2), rng.uniform(-2.8, -0.35)
    for index in range(count):
        light = 0.75 + 0.4 * np.cos(angles[index] - sun) + rng.uniform(-0.12, 0.12)
        _fill(shade, np.array([peak, rim[index - 1], rim[index]]), light)
    shade[:] = np.where(shade > 0, cv2.GaussianBlur(shade, (0, 0), rng.uniform(1, 8)), 0)
    shade *= np.maximum(1 + sum(0.11 * smooth_noise(shade.shape, (size, size), rng) for size in (2, 6, 18)), 0.3)


def _post(shade: Floats, rng: np.random.Generator) -> None:
    """A drum, a bollard or anything tapered, often banded and on a base."""
    foot = rng.uniform(0.1, 0.3)
    head = foot * rng.choice([1, rng.uniform(0.1, 0.3), rng.uniform(0.1, 0.9)])
    _fill(shade, np.array([(0.5 - foot, 0.92), (0.5 + foot, 0.92), (0.5 + head, 0.02), (0.5 - head, 0.02)]), 1)
    shade *= 0.8 + 0.3 * np.cos((np.linspace(-0.5, 0.5, _SIDE) / foot + rng.uniform(-0.7, 0.7)) * 1.5)
    _band(shade, rng)
    reach, corner = foot * rng.uniform(1, 1.6), rng.uniform(-foot, foot)
    base = np.zeros_like(shade)
    _fill(
        base,
        np.array([(-reach, 0.9), (-corner, 0.84), (reach, 0.9), (reach, 0.94), (corner, 1), (-reach, 0.94)])
        + np.array([0.5, 0]),
        1,
    )
    shade += base * (shade == 0) * rng.choice([0.15, 0.9])


def _band(shade: Floats, rng: np.random.Generator) -> None:
    if rng.random() < 0.7:
        rows, columns = np.indices(shade.shape) / _SIDE
        across = rows + rng.choice([0, 0, 1]) * columns
        shade[np.sin(across * rng.uniform(8, 24) + rng.uniform(0, 6)) > 0.3] *= -1


def _trestle(shade: Floats, rng: np.random.Generator) -> None:
    """Boards on legs."""
    top, inset = rng.uniform(0, 0.5), rng.uniform(0.02, 0.2)
    for height in np.arange(top, 0.8, rng.uniform(0.2, 0.6)):
        low = height + rng.uniform(0.08, 0.22)
        _fill(shade, np.array([(0, height), (1, height), (1, low), (0, low)]), 1)
    _band(shade, rng)
    for x in (inset, 0.95 - inset):
        _fill(shade, np.array([(x, top), (x + 0.05, top), (x + 0.05, 1), (x, 1)]), 0.6)
    if rng.random() < 0.4:  # A notice on the boards.
        x, y = rng.uniform(0.15, 0.3), top + rng.uniform(0, 0.1)
        _fill(shade, np.array([(x, y), (1 - x, y), (1 - x, y + 0.3), (x, y + 0.3)]), float(rng.choice([-1.0, 1.0])))
        for line in (0.13, 0.26):
            word = "".join(rng.choice(list(ascii_uppercase), 5))
            letters = np.zeros(shade.shape, np.uint8)
            cv2.putText(letters, word, (int((x + 0.03) * _SIDE), int((y + line) * _SIDE)), 0, 0.65, (255,), 2)
            shade[(letters > 127) & (shade != 0)] *= 0.1


def _plank(shade: Floats, rng: np.random.Generator) -> None:
    """A beam or a board, lying across the road."""
    rise, top, side = rng.uniform(-0.05, 0.05), rng.uniform(0.02, 0.07), rng.uniform(0.03, 0.08)
    for upper, lower, light in ((0.5 - top, 0.5, 1.3), (0.5, 0.5 + side, rng.uniform(0.25, 0.7))):
        _fill(shade, np.array([(0, upper), (1, upper + rise), (1, lower + rise), (0, lower)]), light)


def _tyre(shade: Floats, rng: np.random.Generator) -> None:
    depth, thickness = int(rng.uniform(0.06, 0.25) * _SIDE), int(rng.uniform(0.12, 0.3) * _SIDE)
    middle = _SIDE // 2
    for drop in range(thickness, -1, -2):
        cv2.ellipse(
            shade, (middle, middle - 20 + drop), (middle - 2, depth), 0, 0, 360, (0.3 if drop > 1 else 0.55,), -1
        )
    cv2.ellipse(
        shade, (middle, middle - 20), (middle * 3 // 5, depth // 2), 0, 0, 360, (float(rng.choice([0.1, 1.2])),), -1
    )


def _bars(shade: Floats, rng: np.random.Generator) -> None:
    """A branch, a trestle or a tangle of pipes."""
    for _ in range(rng.integers(2, 6)):
        start = rng.uniform(0.08, 0.92, 2)
        end = (1 - start + rng.uniform(-0.2, 0.2, 2)).clip(0.08, 0.92)
        line = (np.stack([start, end]) * _SIDE).astype(np.int32)
        cv2.polylines(shade, [line], False, (rng.uniform(0.4, 1.2),), int(rng.integers(12, 26)))


_SHAPES = {_crate: 0.3, _post: 0.22, _lump: 0.1, _plank: 0.1, _trestle: 0.13, _tyre: 0.08, _bars: 0.07}
"""Each draws the light on its surface, negative where it has its second colour. With how often it is chosen."""


def solid(texture: Frame, rng: np.random.Generator) -> Frame:
    """A random shape, painted one colour or with a piece of `texture`."""
    paint = rng.uniform(20, 230) + rng.uniform(-1, 1, 3) * rng.choice([8, 40, 130, 250])
    shape = list(_SHAPES)[rng.choice(len(_SHAPES), p=list(_SHAPES.values()))]
    if shape in (_post, _trestle) and rng.random() < 0.5:
        paint = np.array(_SAFETY_COLOURS[rng.integers(len(_SAFETY_COLOURS))], float)
    return _shaded(shape, paint.clip(12, 255), texture, float(rng.choice([0.05, 0.15, 0.3, 0.9])), rng)


def rock(texture: Frame, rng: np.random.Generator) -> Frame:
    paint = rng.uniform(70, 200) * (1 + rng.uniform(0, 0.18) * np.array([1, 0, -1]))
    return _shaded(
        _lump, paint, np.asarray(cv2.cvtColor(texture, cv2.COLOR_RGB2GRAY), np.uint8)[..., None].repeat(3, 2), 0.3, rng
    )


def _shaded(
    shape: Callable[[Floats, np.random.Generator], None],
    paint: Floats,
    texture: Frame,
    textured: float,
    rng: np.random.Generator,
) -> Frame:
    shade = np.zeros((_SIDE, _SIDE), np.float32)
    shape(shade, rng)
    side = max(1, int(min(texture.shape[:2]) * rng.uniform(0.1, 0.6)))
    y, x = (rng.integers(size - side + 1) for size in texture.shape[:2])
    piece = cv2.resize(texture[y : y + side, x : x + side], (_SIDE, _SIDE))
    colour = np.where(shade[..., None] < 0, rng.choice([30, 235, 235]), paint)
    sprite = np.dstack([(piece * textured + colour * (1 - textured)) * np.abs(shade)[..., None], 255 * (shade != 0)])
    x, y, width, height = cv2.boundingRect((shade != 0).astype(np.uint8))
    return to_frame(sprite[y : y + height, x : x + width])
