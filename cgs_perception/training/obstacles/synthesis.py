"""Training pictures for the obstacle head: real scenes with things pasted on their ground, through a random camera."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from cgs_perception.boxes import areas
from cgs_perception.detections import Floats, Frame
from cgs_perception.network_spec import resized_shape
from cgs_perception.training.obstacles import road_marks, sprites
from cgs_perception.training.obstacles.cameras import add_bonnet, through_a_camera
from cgs_perception.training.obstacles.pasting import Paster, Picture, log_uniform
from cgs_perception.training.scenes import Scene
from cgs_perception.training.surfaces import BACKGROUND, ROAD, VERGE

_SMALLEST = 7.0
_MOST_CUT_OUTS = 20_000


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
            road_marks.add_grain(image, picture.ground, rng)
        ground = picture.ground
        for _ in range(rng.integers(7)):
            if spot := _spot(picture.surfaces == ROAD, rng):
                road_marks.add_mark(image, ground, spot[:2], (spot[2] + 30) * rng.uniform(0.15, 1.2), rng)
        if rng.random() < 0.35:
            road_marks.add_leaves(image, picture.surfaces == ROAD, ground, rng)
        if rng.random() < 0.2:
            road_marks.add_shadows(image, ground, rng)
        self._litter(Paster(image, picture, zoom, rng), rng)
        if rng.random() < 0.1:
            road_marks.add_wet_reflection(image, picture.ground, rng)
        if rng.random() < 0.08:
            add_bonnet(image, picture, rng)
        picture.rgb = through_a_camera(image, rng)
        return picture

    def _litter(self, paster: Paster, rng: np.random.Generator) -> None:
        picture = paster.picture
        if rng.random() < 0.3:  # The same seams where nothing can stand, so that a seam alone means nothing.
            far_from_ground = (picture.surfaces == BACKGROUND) & (cv2.blur(picture.ground, (41, 81)) == 0)
            if spot := _spot(far_from_ground, rng):
                paster.paste(self._sprite(picture, rng), spot[:2], log_uniform(10, 70, rng), obstacle=False)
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
                large = min(log_uniform(0.14, 0.8, rng) * len(road), 3.5 * min(sprite.shape[:2]))
                plans.append((sprite, spot[:2], large))
        for _ in range(rng.integers(2, 10)):
            on_road = open_road.mean() > 0.02 and rng.random() < 0.9
            if spot := _spot(open_road if on_road else road | verge, rng):
                least = log_uniform(_SMALLEST, 14, rng) * (
                    1 if on_road else 2.2
                )  # Small things off the road are litter.
                size = max((spot[2] + 40) * log_uniform(0.09, 0.6, rng), least)
                plans.append((self._sprite(picture, rng), spot[:2], size))
        if rng.random() < 0.15 and (spot := _spot(road, rng, nearness=1)):  # A rockfall or a spilt load.
            for x, y in rng.normal(spot[:2], (70, 22), (rng.integers(5, 18), 2)).astype(int):
                if 0 <= y < road.shape[0] and 0 <= x < road.shape[1] and road[y, x]:
                    plans.append((sprites.rock(picture.rgb, rng), (x, y), log_uniform(_SMALLEST, 32, rng)))
        for plan in plans:
            paster.paste(*plan)

    def _sprite(self, picture: Picture, rng: np.random.Generator, *, fine: bool = False) -> Frame:
        if not self._cut_outs or rng.random() < 0.4:
            return sprites.solid(picture.rgb, rng)
        drawn = (self._cut_outs[index] for index in rng.integers(len(self._cut_outs), size=10 if fine else 1))
        return np.asarray(max(drawn, key=np.size)[:, :: rng.choice([-1, 1])])


def _spot(allowed: np.ndarray, rng: np.random.Generator, nearness: float = 1.35) -> tuple[int, int, int] | None:
    """An allowed x and y, and how far that is below the first allowed row. Far rows are drawn most."""
    rows = np.flatnonzero(allowed.sum(1) > 8)
    if len(rows) < 6:
        return None
    y = rows[3 + int((len(rows) - 3) * rng.random() ** nearness)]
    return int(rng.choice(np.flatnonzero(allowed[y]))), int(y), int(y - rows[0])


def _view(scene: Scene, shape: tuple[int, int], zoom: float, rng: np.random.Generator) -> tuple[Picture, float]:
    surfaces, boxes = scene.ground_truth()
    users = scene.road_users(surfaces)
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
    mirrored = rng.random() < 0.5

    def in_view(boxes: Floats) -> Floats:
        whole = (boxes - (x0, y0, x0, y0)) * np.tile(scale, 2)
        boxes = whole.clip(0, shape[::-1] * 2)
        boxes = boxes[areas(boxes) > np.maximum(0.3 * areas(whole), 30)]
        if mirrored:
            boxes = boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (shape[1], 0, shape[1], 0)
        return np.asarray(boxes, np.float32)

    columns = np.s_[:, :: -1 if mirrored else 1]
    return Picture(np.array(rgb[columns], np.uint8), surfaces[columns].copy(), in_view(boxes), in_view(users)), zoom
