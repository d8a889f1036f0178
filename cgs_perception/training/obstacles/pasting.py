"""Standing a sprite on the ground of a picture, lit and shadowed as if it were there."""

from dataclasses import dataclass

import cv2
import numpy as np

from cgs_perception.boxes import areas, overlaps
from cgs_perception.detections import Floats, Frame
from cgs_perception.training.surfaces import OBSTACLE, ROAD, VERGE


@dataclass
class Picture:
    rgb: Frame
    surfaces: Frame
    boxes_xyxy: Floats
    """The obstacles, real and pasted."""
    road_users_xyxy: Floats

    @property
    def ground(self) -> Floats:
        return np.asarray((self.surfaces == ROAD) | (self.surfaces == VERGE), np.float32)


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(low * (high / low) ** rng.random())


@dataclass
class Paster:
    """Stands sprites on one picture, under one sun."""

    image: Floats
    picture: Picture
    zoom: float
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self._shadow_slant = self.rng.uniform(-1.2, 1.2)
        self._shadow_reach = self.rng.uniform(-0.12, 0.25)
        self._shadow_depth = self.rng.choice([0, self.rng.uniform(0.15, 0.65)])

    def paste(self, sprite: Frame, foot: tuple[int, int], size: float, *, obstacle: bool = True) -> None:
        """`size` is the square root of the box's area."""
        aspect = np.clip(sprite.shape[1] / sprite.shape[0] * log_uniform(0.7, 1.55, self.rng), 0.25, 10)
        width, height = max(4, round(size * aspect**0.5)), max(4, round(size / aspect**0.5))
        x0, y0 = foot[0] - width // 2, foot[1] - height + 1
        whole = np.array([[x0, y0, x0 + width, y0 + height]], np.float32)
        box = whole.clip(0, self.picture.surfaces.shape[::-1] * 2)
        others = self.picture.boxes_xyxy
        hidden = max(overlaps(box, others)[1].max(initial=0), overlaps(others, box)[1].max(initial=0))
        if hidden > 0.3 or areas(box)[0] < 0.5 * width * height:
            return
        # Work on a window with room for the shadow.
        left, top = max(0, x0 - height - 4), max(0, y0 - 4)
        window = np.s_[top : foot[1] + height // 3 + 6, left : x0 + width + height + 4]
        behind = self.image[window]
        layer = sprite.astype(np.float32)
        layer[..., 3] /= 255
        layer[..., :3] *= layer[..., 3:]
        shrinking = width < sprite.shape[1]
        small = cv2.resize(layer, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)

        def placed(values: np.ndarray, slant: float = 0.0, stretch: float = 1.0) -> Floats:
            warp = np.array([[1, -slant, x0 - left + slant * height], [0, stretch, y0 - top + (1 - stretch) * height]])
            return np.asarray(cv2.warpAffine(values, warp, behind.shape[1::-1]), np.float32)

        softness = 0.3 + self.rng.random() * min(0.5 * self.zoom, size / 16)
        layer = np.asarray(cv2.GaussianBlur(placed(small), (0, 0), softness), np.float32)
        alpha = layer[..., 3:]
        solid = alpha[..., 0] > 0.5
        if not solid.any():
            return
        colour = self._toned(layer[..., :3] / alpha.clip(1e-3), behind[solid].mean(0), solid)
        if np.abs(colour - behind)[solid].mean() < 14:  # Nobody could see it.
            return
        if obstacle:
            contact = cv2.GaussianBlur(placed(small[..., 3], stretch=0.2), (0, 0), 0.8 + size / 25)
            cast = cv2.GaussianBlur(placed(small[..., 3], self._shadow_slant, -self._shadow_reach or 0.1), (0, 0), 1)
            shade = np.maximum(contact * self.rng.uniform(0.2, 1), cast * self._shadow_depth)
            behind *= 1 - (shade * np.isin(self.picture.surfaces[window], (ROAD, VERGE)))[..., None]
            self.picture.surfaces[window][solid] = OBSTACLE
            self.picture.boxes_xyxy = np.vstack([others, box]).astype(np.float32)
        behind += (colour - behind) * alpha

    def _toned(self, colour: Floats, ambient: Floats, solid: np.ndarray) -> Floats:
        """Relit for the place where it stands, darker towards its foot, and faded by distance."""
        grey = colour.mean(2, keepdims=True)
        detail = (grey - grey[solid].mean()) * self.rng.uniform(0, 0.7)
        colour = grey + detail + (colour - grey) * self.rng.uniform(0.4, 1.4)
        light = ((ambient + 10) / 130) ** 0.5 * log_uniform(0.4, 1.6, self.rng)
        rows = np.flatnonzero(solid.any(1))
        downwards = ((np.arange(len(colour)) - rows[0]) / len(rows)).clip(0, 1)[:, None, None]
        lit = colour * light * (1 - self.rng.uniform(0, 0.4) * downwards**2)
        return np.asarray((lit + (ambient - lit) * 0.25 * self.rng.random() ** 2).clip(0, 255), np.float32)
