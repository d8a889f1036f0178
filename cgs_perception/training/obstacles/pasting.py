"""Standing a sprite on the ground of a picture, lit and shadowed as if it were there."""

from dataclasses import dataclass

import cv2
import numpy as np

from cgs_perception.boxes import overlaps
from cgs_perception.candidates import BODY, OBSTACLE
from cgs_perception.detections import Flags, Floats, Frame
from cgs_perception.training.surfaces import GROUND, UNSURE, labelled_as


@dataclass
class Picture:
    rgb: Frame
    surfaces: Frame
    """Each pixel's label, as in `training.surfaces`."""
    boxes_xyxy: Floats
    """The obstacles, real and pasted."""
    road_users_xyxy: Floats
    source: str = ""
    """The scene that it was made from."""

    @property
    def ground(self) -> Floats:
        return np.asarray(labelled_as(self.surfaces, GROUND), np.float32)

    def cover(self, covered: Flags, label: int) -> None:
        """Relabel what now lies in front. A thing that it mostly hides loses its box, and the rest is not judged."""

        def still_seen(boxes: Floats) -> Floats:
            windows = [np.s_[y0:y1, x0:x1] for x0, y0, x1, y1 in boxes.round().astype(int).clip(0)]
            gone = np.array([covered[each].sum() > 0.4 * covered[each].size for each in windows], bool)
            for row in np.flatnonzero(gone):
                self.surfaces[windows[row]][self.surfaces[windows[row]] != BODY] = UNSURE
            return np.asarray(boxes[~gone])

        self.boxes_xyxy, self.road_users_xyxy = still_seen(self.boxes_xyxy), still_seen(self.road_users_xyxy)
        self.surfaces[covered] = label


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(low * (high / low) ** rng.random())


@dataclass
class Paster:
    """Stands sprites on one picture, under one sun, behind the vehicle's own body."""

    image: Floats
    picture: Picture
    zoom: float
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self._shadow_slant = self.rng.uniform(-1.2, 1.2)
        self._shadow_reach = self.rng.uniform(-0.12, 0.25)
        self._shadow_depth = self.rng.choice([0, self.rng.uniform(0.15, 0.65)])

    def paste(self, sprite: Frame, foot: tuple[int, int], size: float, surface: int | None = OBSTACLE) -> None:
        """`size` is the square root of the box's area. With no `surface`, the picture's labels stay as they are."""
        stretch = log_uniform(0.7, 1.55, self.rng) if surface == OBSTACLE else 1
        aspect = np.clip(sprite.shape[1] / sprite.shape[0] * stretch, 0.25, 10)
        width, height = max(3, round(size * aspect**0.5)), max(3, round(size / aspect**0.5))
        x0, y0 = foot[0] - width // 2, foot[1] - height + 1
        whole, others = np.array([[x0, y0, x0 + width, y0 + height]], np.float32), self.picture.boxes_xyxy
        if max(overlaps(whole, others)[1].max(initial=0), overlaps(others, whole)[1].max(initial=0)) > 0.3:
            return
        # Work on a window with room for the shadow.
        left, top = max(0, x0 - height - 4), max(0, y0 - 4)
        window = np.s_[top : foot[1] + height // 3 + 6, left : x0 + width + height + 4]
        behind, labels = self.image[window], self.picture.surfaces[window]
        if not behind.size:
            return
        layer = sprite.astype(np.float32)
        layer[..., 3] /= 255
        layer[..., :3] *= layer[..., 3:]
        shrinking = width < sprite.shape[1]
        small = cv2.resize(layer, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)

        def placed(values: np.ndarray, slant: float = 0.0, stretch: float = 1.0) -> Floats:
            warp = np.array([[1, -slant, x0 - left + slant * height], [0, stretch, y0 - top + (1 - stretch) * height]])
            return np.asarray(cv2.warpAffine(values, warp, behind.shape[1::-1]), np.float32)

        softness = 0.3 + self.rng.random() * min(0.5 * self.zoom + 0.3, size / 16)
        layer = np.asarray(cv2.GaussianBlur(placed(small), (0, 0), softness), np.float32)
        alpha = layer[..., 3:] if surface is None else layer[..., 3:] * (labels != BODY)[..., None]
        solid = alpha[..., 0] > 0.5
        if solid.sum() < max(6, 0.25 * min(small[..., 3].sum(), self.picture.surfaces.size)):
            return
        ambient = np.array(cv2.mean(behind, solid.view(np.uint8))[:3], np.float32)
        colour = self._toned(layer[..., :3] / layer[..., 3:].clip(1e-3), ambient, solid)
        if np.mean(cv2.mean(np.abs(colour - behind), solid.view(np.uint8))[:3]) < np.clip(ambient.mean() / 4, 10, 13):
            return  # Nobody could see it.
        if surface is not None:
            contact = cv2.GaussianBlur(placed(small[..., 3], stretch=0.2), (0, 0), min(0.8 + size / 25, 6))
            cast = cv2.GaussianBlur(placed(small[..., 3], self._shadow_slant, -self._shadow_reach or 0.1), (0, 0), 1)
            shade = np.maximum(contact * self.rng.choice([0.1, 1, 1]) * self.rng.random(), cast * self._shadow_depth)
            behind *= 1 - (shade * labelled_as(labels, GROUND))[..., None]
            self._label(window, solid, surface)
        behind += (colour - behind) * alpha

    def _label(self, window: tuple[slice, slice], solid: Flags, surface: int) -> None:
        picture, covered = self.picture, np.zeros(self.picture.surfaces.shape, bool)
        covered[window] = solid
        picture.cover(covered, surface)
        x, y, width, height = cv2.boundingRect(solid.view(np.uint8))
        box = np.array([[x, y, x + width, y + height]]) + (window[1].start, window[0].start) * 2
        if surface == OBSTACLE:
            picture.boxes_xyxy = np.vstack([picture.boxes_xyxy, box]).astype(np.float32)
        else:
            picture.road_users_xyxy = np.vstack([picture.road_users_xyxy, box]).astype(np.float32)

    def _toned(self, colour: Floats, ambient: Floats, solid: Flags) -> Floats:
        """Relit for the place where it stands, darker towards its foot, and faded by distance."""
        grey = cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY)[..., None]
        detail = (grey - grey[solid].mean()) * self.rng.uniform(0, 0.7)
        colour = np.asarray(grey + detail + (colour - grey) * self.rng.uniform(0.4, 1.4), np.float32)
        light = ((ambient + 10) / 130) ** self.rng.uniform(0.35, 0.75) * log_uniform(0.4, 1.6, self.rng)
        rows = np.flatnonzero(solid.any(1))
        downwards = ((np.arange(len(colour)) - rows[0]) / len(rows)).clip(0, 1)[:, None, None]
        lit = colour * (light * (1 - self.rng.uniform(0, 0.4) * downwards**2)).astype(np.float32)
        return np.asarray((lit + (ambient - lit) * 0.25 * self.rng.random() ** 2).clip(0, 255), np.float32)
