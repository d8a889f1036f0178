"""What lies flat on a road and must not stop a car: paint, covers, repairs, cracks, shadows and puddles."""

import string

import cv2
import numpy as np

from cgs_perception.detections import Flags, Floats, Frame
from cgs_perception.media.weather import smooth_noise

_SIDE = 128


def _cover(stencil: Frame, rng: np.random.Generator) -> Floats:
    """A manhole cover or a drain."""
    if rng.random() < 0.6:
        cv2.circle(stencil, (64, 64), 60, (int(rng.integers(130, 230)),), -1)
        cv2.circle(stencil, (64, 64), int(rng.integers(45, 61)), (255,), 5)
    else:
        stencil[8:-8, 8:-8] = 255
    stencil[:, np.arange(_SIDE) % rng.integers(8, 20) < 4] //= int(rng.integers(1, 4))
    return np.asarray(rng.choice([0.45, 0.6, 0.75, 1.25]) * (1 + rng.uniform(0, 0.08) * np.array([1, 0, -1])))


def _stain(stencil: Frame, rng: np.random.Generator) -> Floats:
    rows, columns = np.ogrid[-1 : 1 : _SIDE * 1j, -1 : 1 : _SIDE * 1j]
    blob = 1 - 1.6 * np.hypot(rows, columns) + 0.25 * smooth_noise(stencil.shape, (24, 24), rng)
    stencil[:] = 255 * (blob * rng.uniform(2, 12)).clip(0, 1)
    return np.full(3, rng.choice([0.5, 0.65, 0.8, 1.3]))


def _paint(stencil: Frame, rng: np.random.Generator) -> Floats:
    kind = rng.integers(4)
    if kind == 0:
        text = "".join(rng.choice(list(string.ascii_uppercase + string.digits), 2))
        cv2.putText(stencil, text, (4, 100), cv2.FONT_HERSHEY_SIMPLEX, 2.8, (255,), 9)
    elif kind == 1:
        cv2.arrowedLine(stencil, (64, 120), (int(rng.integers(30, 98)), 8), (255,), 14, tipLength=0.4)
    elif kind == 2:
        cv2.fillPoly(stencil, [cv2.convexHull(rng.integers(0, _SIDE, (5, 2)).astype(np.int32))], (255,))
    else:
        stencil[:, 64 - int(rng.integers(6, 60)) : 72] = 255
    colours = ((2, 2, 2), (1.6, 1.6, 1.6), (2, 1.7, 0.7), rng.uniform(0.8, 1.7, 3))
    return np.array(colours[rng.integers(len(colours))], float)


def _scribble(stencil: Frame, rng: np.random.Generator) -> Floats:
    """A crack, a tar seam or chalk."""
    path = 64 + rng.normal(0, 16, (12, 2)).cumsum(0).clip(-60, 60)
    cv2.polylines(stencil, [path.astype(np.int32)], False, (255,), int(rng.integers(1, 6)))
    return np.full(3, 0.45) if rng.random() < 0.6 else rng.uniform(1, 1.8, 3)


def add_mark(image: Floats, ground: Floats, at: tuple[int, int], width: float, rng: np.random.Generator) -> None:
    """Tint the (H, W) `ground` share of the image around `at`, foreshortened and with its grain showing through."""
    stencil = np.zeros((_SIDE, _SIDE), np.uint8)
    tint = (_cover, _stain, _paint, _paint, _scribble)[rng.integers(5)](stencil, rng)
    size = max(4, int(width)), max(2, int(width * rng.uniform(0.12, 0.5)))
    small = cv2.resize(stencil, size, interpolation=cv2.INTER_AREA)
    shear = rng.uniform(-1.2, 1.2)
    place = np.array([[1, shear, at[0] - size[0] / 2 - shear * size[1] / 2], [0, 1, at[1] - size[1] / 2]])
    alpha = cv2.warpAffine(small, place, ground.shape[::-1]) * ground * (rng.uniform(0.6, 1) / 255)
    touched = alpha > 0
    image[touched] *= 1 + alpha[touched, None] * (tint - 1)


def add_grain(image: Floats, ground: Floats, rng: np.random.Generator) -> None:
    """The asphalt's texture and litter, which small training images have lost and a sharp camera shows."""
    grain = smooth_noise(ground.shape, (1.3, rng.uniform(1.3, 3)), rng) * rng.uniform(0.01, 0.1)
    if rng.random() < 0.4:
        grain += (smooth_noise(ground.shape, (2, 4), rng) > rng.uniform(2.2, 3)) * rng.choice([-0.4, 0.5])
    image *= (1 + grain * ground)[..., None]


def add_leaves(image: Floats, road: Flags, ground: Floats, rng: np.random.Generator) -> None:
    """Leaves and grit, which gather along the road's edges."""
    nearby = cv2.blur(road.astype(np.float32), (61, 25))
    density = 4 * nearby * (1 - nearby) + 0.5 * smooth_noise(ground.shape, (30, 90), rng)
    size = rng.uniform(1.5, 3.5)
    for _ in range(2):
        fallen = smooth_noise(ground.shape, (size, 1.8 * size), rng) + density - rng.uniform(2.2, 3)
        colour = rng.uniform(20, 190) * np.array([1, rng.uniform(0.7, 1), rng.uniform(0.4, 0.9)], np.float32)
        image += (colour - image) * ((3 * fallen).clip(0, 0.9) * ground)[..., None]


def add_shadows(image: Floats, ground: Floats, rng: np.random.Generator) -> None:
    """Shade from trees or buildings."""
    size = rng.uniform(6, 40)
    field = smooth_noise(ground.shape, (size, 5 * size), rng) + 0.5 * smooth_noise(ground.shape, (3, 14), rng)
    shade = ((field - rng.uniform(0, 1.2)) * rng.uniform(2, 6)).clip(0, 1) * ground
    image *= 1 - shade[..., None] * np.array([1, 0.96, 0.88], np.float32) * rng.uniform(0.3, 0.7)


def add_wet_reflection(image: Floats, ground: Floats, rng: np.random.Generator) -> None:
    """Mirror each column about the last row above it that is not ground."""
    rows = np.arange(len(ground), dtype=np.float32)[:, None]
    shore = np.maximum.accumulate(np.where(ground < 0.5, rows, 0), 0)
    columns = np.arange(ground.shape[1], dtype=np.float32) + smooth_noise(ground.shape, (2, 30), rng)
    mirrored = cv2.remap(image, columns, (2 * shore - rows).clip(0), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    puddles = (0.8 + 0.5 * smooth_noise(ground.shape, (20, 120), rng)).clip(0, 1.3)
    gloss = (ground * puddles * rng.uniform(0.2, 0.5))[..., None]
    image += (cv2.blur(mirrored, (3, 9)) - image) * gloss - 0.15 * image * ground[..., None]
