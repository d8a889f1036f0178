"""Training pictures for the obstacle head: real scenes with things pasted on their ground, through a random camera."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from cgs_perception.boxes import areas, overlaps
from cgs_perception.detections import Floats, Frame
from cgs_perception.media import weather
from cgs_perception.network_spec import resized_shape
from cgs_perception.training import road_marks, sprites
from cgs_perception.training.scenes import Scene
from cgs_perception.training.surfaces import BACKGROUND, OBSTACLE, ROAD, UNSURE, VERGE

_SMALLEST = 7.0
_MOST_CUT_OUTS = 20_000


@dataclass
class Picture:
    rgb: Frame
    surfaces: Frame
    boxes_xyxy: Floats
    """The obstacles, real and pasted."""


class Synthesiser:
    """Draws only on the scenes that it is given, for backgrounds and cut-outs alike."""

    def __init__(self, scenes: Sequence[Scene], input_size: tuple[int, int]) -> None:
        masked = [scene for scene in scenes if scene.mask_names]
        # A guessed road is worse than a labelled one, so beside masks it is used only for its corner cases.
        self.scenes = masked + [s for s in scenes if not s.mask_names and (not masked or s.sample.corner_case.any())]
        self._input_size = input_size
        self._cut_outs: list[Frame] = []
        weights = []
        for scene in self.scenes:
            if len(self._cut_outs) < _MOST_CUT_OUTS:
                self._cut_outs += sprites.cut_outs(scene)
            surfaces, _ = scene.ground_truth()
            weights.append(0.02 + min(1, 8 * (surfaces == ROAD).mean()) + min(0.25, (surfaces == VERGE).mean()))
        self._shares = np.array(weights) / sum(weights)

    def crop(self, shape: tuple[int, int], rng: np.random.Generator) -> Picture:
        """A part of a scene that holds ground, at up to the scale at which the network would see it."""
        scene = self.scenes[rng.choice(len(self.scenes), p=self._shares)]
        height, width = scene.sample.height, scene.sample.width
        least = max(shape[0] / height, shape[1] / width)
        most = max(least, 1.1 * resized_shape(height, width, self._input_size)[0] / height)
        return self._dress(*_view(scene, shape, least * (most / least) ** (rng.random() ** 1.6), rng), rng)

    def frame(self, rng: np.random.Generator) -> Picture:
        """A whole scene, or a wide cut of it, at the network's size."""
        scene = self.scenes[rng.choice(len(self.scenes), p=self._shares)]
        height, width = scene.sample.height, scene.sample.width
        shape = resized_shape(min(height, int(width * rng.uniform(0.5, 0.7))), width, self._input_size)
        return self._dress(*_view(scene, shape, max(shape[0] / height, shape[1] / width), rng), rng)

    def _dress(self, picture: Picture, zoom: float, rng: np.random.Generator) -> Picture:
        image = picture.rgb.astype(np.float32)
        if rng.random() < 0.7:
            road_marks.add_grain(image, _ground(picture), rng)
        ground = _ground(picture)
        for _ in range(rng.integers(7)):
            if spot := _spot(picture.surfaces == ROAD, rng):
                road_marks.add_mark(image, ground, spot[:2], (spot[2] + 30) * rng.uniform(0.15, 1.2), rng)
        if rng.random() < 0.35:
            road_marks.add_leaves(image, picture.surfaces == ROAD, ground, rng)
        if rng.random() < 0.2:
            road_marks.add_shadows(image, ground, rng)
        self._litter(_Paster(image, picture, zoom, rng), rng)
        if rng.random() < 0.1:
            road_marks.add_wet_reflection(image, _ground(picture), rng)
        if rng.random() < 0.08:
            _add_bonnet(image, picture, rng)
        picture.rgb = _camera(image, rng)
        return picture

    def _litter(self, paster: _Paster, rng: np.random.Generator) -> None:
        picture = paster.picture
        if rng.random() < 0.3:  # The same seams where nothing can stand, so that a seam alone means nothing.
            far_from_ground = (picture.surfaces == BACKGROUND) & (cv2.blur(_ground(picture), (41, 81)) == 0)
            if spot := _spot(far_from_ground, rng):
                paster.paste(self._sprite(picture, rng), spot[:2], _log_uniform(10, 70, rng), obstacle=False)
        if rng.random() < 0.1:
            return
        road, verge = picture.surfaces == ROAD, picture.surfaces == VERGE
        open_road = cv2.erode(road.astype(np.uint8), np.ones((9, 21), np.uint8)) > 0
        plans = []
        for _ in range(rng.choice([0, 1, 2], p=[0.5, 0.35, 0.15])):
            if spot := _spot(road | verge, rng, nearness=0.7):
                sprite = (
                    sprites.rock(picture.rgb, rng) if rng.random() < 0.15 else self._sprite(picture, rng, fine=True)
                )
                large = min(_log_uniform(0.14, 0.8, rng) * len(road), 3.5 * min(sprite.shape[:2]))
                plans.append((sprite, spot[:2], large))
        for _ in range(rng.integers(2, 10)):
            on_road = open_road.mean() > 0.02 and rng.random() < 0.9
            if spot := _spot(open_road if on_road else road | verge, rng):
                least = _log_uniform(_SMALLEST, 14, rng) * (
                    1 if on_road else 2.2
                )  # Small things off the road are litter.
                size = max((spot[2] + 40) * _log_uniform(0.09, 0.6, rng), least)
                plans.append((self._sprite(picture, rng), spot[:2], size))
        if rng.random() < 0.15 and (spot := _spot(road, rng, nearness=1)):  # A rockfall or a spilt load.
            for x, y in rng.normal(spot[:2], (70, 22), (rng.integers(5, 18), 2)).astype(int):
                if 0 <= y < road.shape[0] and 0 <= x < road.shape[1] and road[y, x]:
                    plans.append((sprites.rock(picture.rgb, rng), (x, y), _log_uniform(_SMALLEST, 32, rng)))
        for plan in plans:
            paster.paste(*plan)

    def _sprite(self, picture: Picture, rng: np.random.Generator, *, fine: bool = False) -> Frame:
        if not self._cut_outs or rng.random() < 0.4:
            return sprites.solid(picture.rgb, rng)
        drawn = (self._cut_outs[index] for index in rng.integers(len(self._cut_outs), size=10 if fine else 1))
        return max(drawn, key=np.size)[:, :: rng.choice([-1, 1])]


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(low * (high / low) ** rng.random())


def _ground(picture: Picture) -> Floats:
    return ((picture.surfaces == ROAD) | (picture.surfaces == VERGE)).astype(np.float32)


def _spot(allowed: np.ndarray, rng: np.random.Generator, nearness: float = 1.35) -> tuple[int, int, int] | None:
    """An allowed x and y, and how far that is below the first allowed row. Far rows are drawn most."""
    rows = np.flatnonzero(allowed.sum(1) > 8)
    if len(rows) < 6:
        return None
    y = rows[3 + int((len(rows) - 3) * rng.random() ** nearness)]
    return int(rng.choice(np.flatnonzero(allowed[y]))), int(y), int(y - rows[0])


def _view(scene: Scene, shape: tuple[int, int], zoom: float, rng: np.random.Generator) -> tuple[Picture, float]:
    surfaces, boxes = scene.ground_truth()
    size, seen = np.array(surfaces.shape[::-1]), np.array(shape[::-1]) / zoom
    spot = _spot(surfaces == ROAD, rng) or _spot(surfaces == VERGE, rng)
    anchor = np.array(spot[:2]) if spot else rng.uniform(0, size)
    corner = (anchor - seen * rng.uniform(0.1, 0.9, 2)).clip(0, (size - seen).clip(0))
    (x0, y0), (x1, y1) = corner.astype(int), np.maximum(corner + seen, corner + 1).astype(int)
    scale = np.array(shape[::-1]) / (x1 - x0, y1 - y0)
    smoothing = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
    rgb = cv2.resize(scene.sample.read()[y0:y1, x0:x1], shape[::-1], interpolation=smoothing)
    surfaces = np.asarray(
        cv2.resize(surfaces[y0:y1, x0:x1], shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT), np.uint8
    )
    whole = (boxes - (x0, y0, x0, y0)) * np.tile(scale, 2)
    boxes = whole.clip(0, shape[::-1] * 2)
    boxes = boxes[areas(boxes) > np.maximum(0.3 * areas(whole), 30)]
    if rng.random() < 0.5:
        rgb, surfaces = rgb[:, ::-1], surfaces[:, ::-1]
        boxes = boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (shape[1], 0, shape[1], 0)
    return Picture(np.array(rgb, np.uint8), surfaces.copy(), boxes.astype(np.float32)), zoom


@dataclass
class _Paster:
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
        aspect = np.clip(sprite.shape[1] / sprite.shape[0] * _log_uniform(0.7, 1.55, self.rng), 0.25, 10)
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
        light = ((ambient + 10) / 130) ** 0.5 * _log_uniform(0.4, 1.6, self.rng)
        rows = np.flatnonzero(solid.any(1))
        downwards = ((np.arange(len(colour)) - rows[0]) / len(rows)).clip(0, 1)[:, None, None]
        lit = colour * light * (1 - self.rng.uniform(0, 0.4) * downwards**2)
        return np.asarray((lit + (ambient - lit) * 0.25 * self.rng.random() ** 2).clip(0, 255), np.float32)


def _add_bonnet(image: Floats, picture: Picture, rng: np.random.Generator) -> None:
    height, width = picture.surfaces.shape
    across = (np.arange(width) - rng.uniform(0, width)) / width
    covered = np.arange(height)[:, None] > height * (rng.uniform(0.78, 0.95) + rng.uniform(0, 0.12) * across**2)
    sheen = cv2.blur(image[::-1], (25, 5)) * rng.uniform(0.05, 0.35) + rng.uniform(5, 90) + rng.uniform(0, 20, 3)
    image[covered] = sheen[covered]
    picture.surfaces[covered] = BACKGROUND
    x0, y0, x1, y1 = picture.boxes_xyxy.astype(int).T
    sunk = covered[y1.clip(0, height - 1), (x0 + x1).clip(0, 2 * width - 1) // 2]
    for index in np.flatnonzero(sunk):
        picture.surfaces[y0[index] : y1[index], x0[index] : x1[index]] = UNSURE
    picture.boxes_xyxy = picture.boxes_xyxy[~sunk]


def _camera(image: Floats, rng: np.random.Generator) -> Frame:
    """Another sensor, lens and day."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None]
    image = grey + (image - grey) * rng.uniform(0.5, 1.3)
    levels = (np.arange(256)[:, None] / 255) ** _log_uniform(0.7, 1.4, rng) * rng.uniform(0.92, 1.08, 3)
    curve = weather.to_frame(levels * rng.uniform(190, 280) + rng.uniform(0, 20))
    rgb = np.asarray(cv2.LUT(weather.to_frame(image), curve[None]), np.uint8)
    for condition in (weather.darkness, weather.rain, weather.glare, weather.blur):
        if rng.random() < 0.06:
            rgb = condition(rgb, rng)
    if rng.random() < 0.3:
        sharpness = rng.uniform(0.2, 1)
        rgb = np.asarray(
            cv2.addWeighted(rgb, 1 + sharpness, cv2.GaussianBlur(rgb, (0, 0), 1.3), -sharpness, 0), np.uint8
        )
    _, jpeg = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 99))])
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8)
