"""A wall or a fence across the road."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from cgs_perception.candidates import BODY, WALL
from cgs_perception.detections import Floats, Frame
from cgs_perception.media.weather import smooth_noise
from cgs_perception.training.obstacles.pasting import Picture, log_uniform

_LEAST_SIDE = 120


def wall_patches(rgb: Frame, surfaces: Frame) -> Iterator[Frame]:
    """The largest square that shows only wall, if it is large enough to stand elsewhere."""
    inside = np.pad((surfaces == WALL).astype(np.uint8), 1)
    _, reach, _, (x, y) = cv2.minMaxLoc(cv2.distanceTransform(inside, cv2.DIST_C, 3)[1:-1, 1:-1])
    if (half := int(reach) - 1) >= _LEAST_SIDE / 2:
        yield rgb[y - half : y + half, x - half : x + half].copy()


def add_wall(image: Floats, picture: Picture, patches: Sequence[Frame], rng: np.random.Generator) -> None:
    height, width = picture.surfaces.shape
    patch = patches[int(rng.integers(len(patches)))] if patches and rng.random() < 0.6 else _masonry(rng)
    side = int(height * rng.uniform(0.7, 1.6))
    face = cv2.resize(patch, (side, side)).astype(np.float32)
    tiled = cv2.copyMakeBorder(face, 0, max(0, height - side), 0, max(0, width - side), cv2.BORDER_REFLECT)
    rows, across = np.arange(height)[:, None] / height, np.linspace(-0.5, 0.5, width)
    foot = rng.uniform(0.55, 1.2) + rng.normal(0, 0.06) * across
    covered = (rows < foot) & (rows > foot - rng.choice([2, rng.uniform(0.2, 0.7)])) & (picture.surfaces != BODY)
    image[covered] = tiled[:height, :width][covered] * min(1, 0.2 + image.mean() / 100)
    picture.cover(covered, WALL)


def _masonry(rng: np.random.Generator) -> Floats:
    rows, columns = np.indices((400, 400))
    course = int(log_uniform(10, 80, rng))
    length, joint = int(course * rng.uniform(2, 3.5)), max(1, course // 7)
    along = columns + rows // course % 2 * (length // 2)
    shades = 1 + rng.normal(0, rng.uniform(0, 0.12), (41, 41))[rows // course, along // length]
    shades += rng.uniform(0, 0.08) * smooth_noise(rows.shape, (3, 3), rng)
    colour = np.array(((150, 70, 50), (150, 150, 145), (190, 170, 130))[rng.integers(3)]) * rng.uniform(0.6, 1.3)
    joints = (rows % course < joint) | (along % length < joint)
    return np.where(joints[..., None], rng.uniform(50, 220), shades[..., None] * colour).astype(np.float32)
