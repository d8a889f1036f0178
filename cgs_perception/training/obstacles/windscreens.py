"""What lies between a camera and the road: the vehicle's own body, marks on the glass, and whatever covers the lens."""

import cv2
import numpy as np

from cgs_perception.candidates import BODY, HIDDEN
from cgs_perception.detections import Floats, Frame
from cgs_perception.media.weather import smooth_noise, to_frame
from cgs_perception.training.obstacles.pasting import Picture, log_uniform
from cgs_perception.training.surfaces import UNSURE

_COVER_COLOURS = ((70, 45, 25), (235, 235, 240), (4, 4, 4), (190, 110, 90), (120, 120, 120), (40, 30, 20))
"""Mud, snow, a cap, a finger, tape and dark mud."""


def add_bonnet(image: Floats, picture: Picture, rng: np.random.Generator) -> None:
    """Paint of any colour, which mirrors the scene above it."""
    height, width = picture.surfaces.shape
    across = np.arange(width) / width - rng.uniform(0.3, 0.7)
    outline = height * (rng.uniform(0.74, 0.96) + rng.uniform(0, 0.4) * across**2)
    below = np.arange(height, dtype=np.float32)[:, None] - outline.astype(np.float32)
    columns = np.broadcast_to(np.arange(width, dtype=np.float32), below.shape) + 6 * smooth_noise(
        below.shape, (20, 80), rng
    )
    rows = np.float32(height * rng.uniform(0.4, 0.7)) - below * np.float32(rng.uniform(1, 6))
    mirrored = cv2.blur(cv2.remap(image, columns, rows.clip(0, height - 1), cv2.INTER_LINEAR), (7, 3))
    paint = (log_uniform(10, 200, rng) * (1 + rng.uniform(-1, 1, 3) * rng.choice([0.05, 0.4]))).astype(np.float32)
    sheen = mirrored * np.float32(rng.uniform(0.05, 0.5)) + paint * min(1, float(image.mean() / 90))
    image += (sheen - image) * (0.5 + below / np.float32(rng.uniform(1, 5))).clip(0, 1)[..., None]
    picture.cover(below > 0, BODY)


def add_reflection(image: Floats, sprite: Frame, rng: np.random.Generator) -> None:
    """The ghost of something on the dashboard. The road shows through it."""
    height, width = image.shape[:2]
    scale = log_uniform(20, 200, rng) / max(sprite.shape[:2])
    size = np.maximum(np.array(sprite.shape[1::-1]) * scale * (rng.uniform(1, 2), 1), 2).astype(int)
    small = cv2.resize(sprite, (size[0], size[1]), interpolation=cv2.INTER_AREA).astype(np.float32)
    light = np.pad(small[..., :3] * small[..., 3:] / 255, ((6, 6), (6, 6), (0, 0)))
    light = cv2.GaussianBlur(light, (0, 0), rng.uniform(0.7, 3)) * rng.uniform(0.06, 0.25)
    window = image[int(height * rng.uniform(0.3, 0.9)) :, rng.integers(width) :][: len(light), : light.shape[1]]
    window += light[: len(window), : window.shape[1]] * min(1, float(0.2 + image.mean() / 100))


def add_spots(image: Floats, rng: np.random.Generator) -> None:
    """Dirt, drops and flares, which are all out of focus."""
    height, width = image.shape[:2]
    for _ in range(rng.integers(1, 7)):
        radius = log_uniform(3, 22, rng)
        reach = int(3 * radius)
        window = image[rng.integers(height) :, rng.integers(width) :][: 2 * reach, : 2 * reach]
        rows, columns = np.indices(window.shape[:2], np.float32) - reach
        distance = np.hypot(rows / rng.uniform(0.7, 1.8), columns / rng.uniform(0.7, 1.4)) / radius
        alpha = ((1.3 - distance) / rng.uniform(0.6, 1.3)).clip(0, 1)[..., None] * rng.uniform(0.15, 0.5)
        colour = (np.zeros(3), np.full(3, 230), rng.uniform(40, 255, 3), window.mean() * np.ones(3))[rng.integers(4)]
        window += (colour - window) * alpha


def cover_lens(picture: Picture, rng: np.random.Generator) -> None:
    """Hide a part of the picture, or all of it."""
    shape = picture.surfaces.shape
    rows, columns = np.indices(shape, np.float32) / np.array(shape, np.float32)[:, None, None] - 0.5
    angle = rng.choice([0, 0, np.pi / 2, -np.pi / 2, rng.uniform(0, 2 * np.pi)])
    x, y, wide, high = rng.uniform((-0.4, -0.1, 0.08, 0.12), (0.4, 0.4, 0.5, 0.5))
    field = (
        lambda: rows * np.cos(angle) + columns * np.sin(angle) - rng.uniform(-0.4, 0.3),
        lambda: smooth_noise(shape, (shape[0] / 2.5, shape[0] / 2), rng) - rng.uniform(-0.5, 1),
        lambda: np.minimum(wide - np.abs(columns - x), high - np.abs(rows - y)),
        lambda: 1 - np.hypot((columns - x) / wide, (rows - y) / high),
        lambda: np.ones(shape),
    )[rng.integers(5)]()
    covered = field > 0
    alpha = cv2.blur(covered.astype(np.float32), (int(rng.choice([1, 1, 5, 15, 41])),) * 2)
    picture.rgb = to_frame(np.asarray(picture.rgb + (_cover(picture.rgb, rng) - picture.rgb) * alpha[..., None]))
    picture.cover(alpha > 0.3, UNSURE)
    picture.surfaces[alpha > 0.75] = HIDDEN


def _cover(rgb: Frame, rng: np.random.Generator) -> Floats:
    shape, kind = rgb.shape, rng.random()
    if kind < 0.06:  # Static.
        return np.asarray(rng.uniform(0, 255, (*shape[:2], rng.choice([1, 3]))) * np.ones(3), np.float32)
    if kind < 0.1:  # Colour bars.
        bars = rng.choice([0, 190, 255], (1, rng.integers(4, 10), 3)).astype(np.float32)
        cover = cv2.resize(bars, shape[1::-1], interpolation=cv2.INTER_NEAREST)
    elif kind < 0.25:  # Grease, frost, or a lens far out of focus.
        cover = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(7, 22)).astype(np.float32)
    else:
        usual = np.array(_COVER_COLOURS[rng.integers(len(_COVER_COLOURS))]) * rng.uniform(0.7, 1.15)
        colour = usual if rng.random() < 0.6 else rng.uniform(0, 255, 3) if rng.random() < 0.7 else rgb.mean((0, 1))
        mottle = rng.choice([0, rng.uniform(0, 0.25)]) * smooth_noise(shape, (log_uniform(15, 150, rng),) * 2, rng)
        cover = colour.astype(np.float32) * (1 + mottle[..., None])
    return np.asarray(cover + rng.standard_normal(shape, np.float32) * rng.uniform(0, 6), np.float32)
