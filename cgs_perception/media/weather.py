"""Synthetic bad conditions, for training the obstacle head and for stressing it."""

from collections.abc import Callable

import cv2
import numpy as np

from cgs_perception.detections import Floats, Frame


def to_frame(values: Floats) -> Frame:
    return values.clip(0, 255).round().astype(np.uint8)


def smooth_noise(shape: tuple[int, ...], cell: tuple[float, float], rng: np.random.Generator) -> Floats:
    """(H, W) noise of about unit deviation, whose blobs are `cell` pixels high and wide."""
    coarse = rng.standard_normal((int(shape[0] / cell[0]) + 2, int(shape[1] / cell[1]) + 2), np.float32)
    return np.asarray(cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC), np.float32)


def darkness(rgb: Frame, rng: np.random.Generator) -> Frame:
    """Dusk: a quarter to a half of the brightness, a warm or cold cast, and sensor noise."""
    cast = 1 + rng.uniform(-0.15, 0.15) * np.array([1, 0, -1])
    gain = (255 * rng.uniform(0.25, 0.5) * cast).astype(np.float32)
    dim = (rgb / np.float32(255)) ** np.float32(rng.uniform(1.0, 1.4)) * gain
    return to_frame(dim + rng.standard_normal(rgb.shape, np.float32) * rng.uniform(1, 3.5))


def rain(rgb: Frame, rng: np.random.Generator) -> Frame:
    """Slanted streaks, haze, and drops on the glass that blur what lies behind them."""
    height, width = rgb.shape[:2]
    streaks = np.zeros((height, width), np.uint8)
    starts = rng.uniform(0, (width, height), (int(height * width / rng.uniform(600, 2000)), 2))
    ends = starts + rng.uniform(8, 28, (len(starts), 1)) * (rng.uniform(-0.35, 0.35), 1)
    cv2.polylines(streaks, list(np.stack([starts, ends], 1).astype(np.int32)), False, (255,), 1, cv2.LINE_AA)
    drops = ((smooth_noise(rgb.shape, (24, 24), rng) - 1.7) * 3).clip(0, 1)[..., None]
    seen = cv2.GaussianBlur(rgb, (0, 0), 0.7) * (1 - drops) + cv2.blur(rgb, (11, 11)) * drops
    veil = rng.uniform(0.1, 0.3) + cv2.blur(streaks, (2, 3))[..., None] * np.float32(rng.uniform(0.2, 0.45) / 255)
    return to_frame(seen * (1 - veil) + rng.uniform(140, 200) * veil)


def glare(rgb: Frame, rng: np.random.Generator) -> Frame:
    """A low sun or headlights: a burnt-out core and a wide veil."""
    height, width = rgb.shape[:2]
    x, y = rng.uniform(0.1, 0.9) * width, rng.uniform(0.1, 0.5) * height
    rows, columns = np.arange(height, dtype=np.float32)[:, None], np.arange(width, dtype=np.float32)
    spread = ((columns - x) ** 2 + (rows - y) ** 2) / (rng.uniform(0.08, 0.2) * max(height, width)) ** 2
    light = (np.exp(-4 * spread) + rng.uniform(0.4, 0.7) / (1 + spread / 2)).clip(0, 1)[..., None]
    colour = np.array([255, rng.uniform(230, 255), rng.uniform(190, 255)], np.float32)
    return to_frame(rgb + (colour - rgb) * light)


def blur(rgb: Frame, rng: np.random.Generator) -> Frame:
    """Shake along a random direction."""
    kernel = np.zeros((9, 9), np.uint8)
    dx, dy = (int(step) for step in rng.integers(-3, 4, 2))
    cv2.line(kernel, (4 - dx, 4 - dy), (4 + dx, 4 + dy), (255,), 1, cv2.LINE_AA)
    return np.asarray(cv2.filter2D(rgb, -1, kernel / np.float32(kernel.sum())), np.uint8)


CONDITIONS: dict[str, Callable[[Frame, np.random.Generator], Frame]] = {
    "darkness": darkness,
    "rain": rain,
    "glare": glare,
}
