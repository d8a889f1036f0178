"""Training pictures for the road network: real scenes with things pasted on their ground, through a random camera."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from cgs_perception.boxes import areas
from cgs_perception.candidates import BACKGROUND, BODY, HIDDEN, OBSTACLE, ROAD, ROAD_USER, WALL
from cgs_perception.detections import Floats, Frame
from cgs_perception.network_spec import resized_shape
from cgs_perception.training.obstacles import road_marks, sprites, windscreens
from cgs_perception.training.obstacles.cameras import through_a_camera
from cgs_perception.training.obstacles.pasting import Paster, Picture, log_uniform
from cgs_perception.training.obstacles.walls import add_wall, wall_patches
from cgs_perception.training.scenes import Scene
from cgs_perception.training.surfaces import DIM_ROAD, GROUND, SCENERY, labelled_as

_MOST_CUT_OUTS = 20_000
_SMALLEST = 6.0
_DARK, _DIM = 6, 11
"""Ground that is darker than the first cannot be seen. Up to the second, either answer is right."""


class Synthesiser:
    """Draws only on the scenes that it is given, for backgrounds and cut-outs alike."""

    def __init__(self, scenes: Sequence[Scene], input_size: tuple[int, int]) -> None:
        masked = [scene for scene in scenes if scene.mask_names]
        # A guessed road is worse than a labelled one, so beside masks it is used only for its corner cases.
        self.scenes = masked + [s for s in scenes if not s.mask_names and (not masked or s.sample.corner_case.any())]
        self._input_size = input_size
        self._cut_outs: dict[int, list[Frame]] = {OBSTACLE: [], ROAD_USER: []}
        self._walls: list[Frame] = []
        weights = []
        for scene in self.scenes:
            surfaces, boxes = scene.ground_truth()
            if scene.mask_names and len(self._cut_outs[OBSTACLE]) < _MOST_CUT_OUTS:
                rgb = scene.sample.read()
                self._walls += wall_patches(rgb, surfaces)
                for surface, sprite in sprites.cut_outs(rgb, scene.mask(), scene.mask_names):
                    self._cut_outs[surface].append(sprite)
            road, ground = (labelled_as(surfaces[::4, ::4], labels).mean() for labels in ((ROAD,), GROUND))
            weights.append(0.01 + min(1, 8 * road) + max(min(0.2, ground - road), 0.2 * bool(len(boxes))))
        self._shares = np.array(weights) / sum(weights)

    def band(self, shape: tuple[int, int], rng: np.random.Generator) -> Picture:
        """A part of a scene, mostly about the road's far end, at up to the scale at which the band shows it."""
        scene = self._scene(rng)
        height, width = scene.sample.height, scene.sample.width
        least = max(shape[0] / height, shape[1] / width)
        full = resized_shape(height, width, self._input_size)[0] / height
        zoom = max(least, full * rng.uniform(0.75, 1.3) if full < 1.5 else log_uniform(0.9, 0.9 * full, rng))
        return self._dress(_view(scene, shape, zoom, rng, far=rng.random() < 0.6), zoom, rng, whole=False)

    def whole_view(self, shape: tuple[int, int], rng: np.random.Generator) -> Picture:
        """As much of a scene as fits that shape, or a little less."""
        scene = self._scene(rng)
        least = max(shape[0] / scene.sample.height, shape[1] / scene.sample.width)
        zoom = least * (1 + 0.4 * rng.random() ** 2 * (least < 1))
        return self._dress(_view(scene, shape, zoom, rng), zoom, rng, whole=True)

    def frame(self, rng: np.random.Generator) -> Picture:
        """A whole view at the size of the network's input."""
        return self.whole_view(resized_shape(9, 16, self._input_size), rng)

    def _scene(self, rng: np.random.Generator) -> Scene:
        return self.scenes[int(rng.choice(len(self.scenes), p=self._shares))]

    def _dress(self, picture: Picture, zoom: float, rng: np.random.Generator, *, whole: bool) -> Picture:
        image = picture.rgb.astype(np.float32)
        paster = Paster(image, picture, zoom, rng)
        _mark_road(image, picture, zoom, rng)
        if rng.random() < (0.2 if whole else 0.02) and not (picture.surfaces[-1] == BODY).any():
            windscreens.add_bonnet(image, picture, rng)
        if rng.random() < (0.04 if whole else 0.01):
            add_wall(image, picture, self._walls, rng)
        if whole and rng.random() < 0.2:
            self._block_the_way(paster, rng)
        self._paste_no_obstacles(paster, rng)
        if rng.random() < 0.85:
            self._litter(paster, rng, scale=len(image) / 416 if whole else 1.5)
        if rng.random() < 0.06:
            road_marks.add_wet_reflection(image, picture.ground, rng)
        if rng.random() < 0.15:
            windscreens.add_reflection(image, self._sprite(picture, rng), rng)
        if rng.random() < 0.25:
            windscreens.add_spots(image, rng)
        picture.rgb = through_a_camera(image, rng)
        _mark_darkness(picture)
        if rng.random() < (0.09 if whole else 0.02):
            windscreens.cover_lens(picture, rng)
        return picture

    def _block_the_way(self, paster: Paster, rng: np.random.Generator) -> None:
        """Something large and near, whose foot may be behind the bonnet or below the frame."""
        height, width = paster.picture.surfaces.shape
        foot = int(width * rng.normal(0.5, 0.13)), int(height * rng.uniform(0.7, 1.1))
        size = height * log_uniform(0.3, 1.4, rng)
        if self._cut_outs[ROAD_USER] and rng.random() < 0.2:
            paster.paste(self._cut_out(ROAD_USER, 12, rng), foot, 0.7 * size, ROAD_USER)
        else:
            paster.paste(self._sprite(paster.picture, rng, best_of=12), foot, size)

    def _paste_no_obstacles(self, paster: Paster, rng: np.random.Generator) -> None:
        """The same seams on people, on the dashboard and where nothing can stand, so that a seam means nothing."""
        picture, surfaces = paster.picture, paster.picture.surfaces
        if rng.random() < 0.25:
            scenery = labelled_as(surfaces, (BACKGROUND, WALL, SCENERY))
            if spot := _spot(scenery & (cv2.blur(picture.ground, (41, 81)) == 0), rng):
                paster.paste(self._sprite(picture, rng), spot[:2], log_uniform(10, 70, rng), None)
        if rng.random() < 0.3 and (spot := _spot(surfaces == BODY, rng, nearness=0.5)) and spot[2] > 25:
            paster.paste(self._sprite(picture, rng), spot[:2], rng.uniform(0.15, 0.45) * spot[2], None)
        if self._cut_outs[ROAD_USER] and rng.random() < 0.2 and (spot := _spot(surfaces == ROAD, rng)):
            size = (spot[2] + 30) * rng.uniform(0.4, 1)
            paster.paste(self._cut_out(ROAD_USER, 3, rng), spot[:2], size, ROAD_USER)

    def _litter(self, paster: Paster, rng: np.random.Generator, scale: float) -> None:
        """`scale` is the picture's magnification over that of a whole view."""
        picture = paster.picture
        road, ground = picture.surfaces == ROAD, picture.ground > 0
        open_road = cv2.erode(road.astype(np.uint8), np.ones((5, 15), np.uint8)) > 0
        plans = []
        for _ in range(rng.choice([0, 1, 2], p=[0.6, 0.3, 0.1])):
            if spot := _spot(road if road.any() and rng.random() < 0.6 else ground, rng, nearness=0.7):
                sprite = self._sprite(picture, rng, best_of=6)
                plans.append(
                    (sprite, spot[:2], min(log_uniform(0.12, 0.5, rng) * len(road), 3 * min(sprite.shape[:2])))
                )
        for _ in range(rng.integers(2, 9)):
            on_road = open_road.mean() > 0.01 and rng.random() < 0.9
            if spot := _spot(open_road if on_road else ground, rng, nearness=1.8):
                least = _SMALLEST * log_uniform(1, 1.8, rng) * (1 if on_road else 2.2)  # Off the road it is litter.
                size = max((spot[2] + 25 * scale) * log_uniform(0.09, 0.65, rng), least)
                plans.append((self._sprite(picture, rng), spot[:2], size))
        if rng.random() < 0.12 and (spot := _spot(road, rng, nearness=1)):  # A rockfall or a spilt load.
            for x, y in rng.normal(spot[:2], (60 * scale, 15 * scale), (rng.integers(5, 16), 2)).astype(int):
                if 0 <= y < road.shape[0] and 0 <= x < road.shape[1] and road[y, x]:
                    plans.append((sprites.rock(picture.rgb, rng), (x, y), log_uniform(_SMALLEST, 26 * scale, rng)))
        for plan in sorted(plans, key=lambda plan: plan[1][1]):  # The nearer goes in front.
            paster.paste(*plan)

    def _sprite(self, picture: Picture, rng: np.random.Generator, best_of: int = 2) -> Frame:
        if rng.random() < 0.1:
            return sprites.rock(
                self._cut_out(OBSTACLE, 4, rng)[..., :3] if self._cut_outs[OBSTACLE] else picture.rgb, rng
            )
        if not self._cut_outs[OBSTACLE] or rng.random() < 0.38:
            return sprites.solid(picture.rgb, rng)
        return self._cut_out(OBSTACLE, best_of, rng)

    def _cut_out(self, surface: int, best_of: int, rng: np.random.Generator) -> Frame:
        """The largest of some drawn at random, since a small one is blurred when it is pasted large."""
        drawn = (self._cut_outs[surface][index] for index in rng.integers(len(self._cut_outs[surface]), size=best_of))
        return np.asarray(max(drawn, key=np.size)[:, :: rng.choice([-1, 1])])


def _mark_road(image: Floats, picture: Picture, zoom: float, rng: np.random.Generator) -> None:
    ground, road = picture.ground, picture.surfaces == ROAD
    if not ground.any():
        return
    if rng.random() < (0.7 if zoom > 1.3 else 0.3):
        road_marks.add_grain(image, ground, rng)
    for _ in range(rng.integers(5)):
        if spot := _spot(road, rng):
            road_marks.add_mark(image, ground, spot[:2], (spot[2] + 30) * rng.uniform(0.15, 1.2), rng)
    if rng.random() < 0.25:
        road_marks.add_leaves(image, road, ground * min(1, float(image.mean() / 90)), rng)
    if rng.random() < 0.15:
        road_marks.add_shadows(image, ground, rng)


def _mark_darkness(picture: Picture) -> None:
    light = cv2.blur(cv2.cvtColor(picture.rgb, cv2.COLOR_RGB2GRAY), (15, 9))
    picture.surfaces[(light < _DARK) & labelled_as(picture.surfaces, GROUND)] = HIDDEN
    picture.surfaces[(light < _DIM) & (picture.surfaces == ROAD)] = DIM_ROAD


def _spot(allowed: np.ndarray, rng: np.random.Generator, nearness: float = 1.35) -> tuple[int, int, int] | None:
    """An allowed x and y, and how far that is below the first allowed row. Far rows are drawn most."""
    rows = np.flatnonzero(np.count_nonzero(allowed, 1) > 8)
    if len(rows) < 6:
        return None
    y = rows[2 + int((len(rows) - 2) * rng.random() ** nearness)]
    return int(rng.choice(np.flatnonzero(allowed[y]))), int(y), int(y - rows[0])


def _view(scene: Scene, shape: tuple[int, int], zoom: float, rng: np.random.Generator, *, far: bool = False) -> Picture:
    """A part that holds ground; with `far`, one that has the road's far end where a band has it."""
    surfaces, boxes = scene.ground_truth()
    users = scene.road_users(surfaces)
    size, seen = np.array(surfaces.shape[::-1]), np.array(shape[::-1]) / zoom
    spot = _spot(surfaces == ROAD, rng, 4 if far else 1) or _spot(labelled_as(surfaces, GROUND), rng)
    anchor = np.array(spot[:2]) if spot else rng.uniform(0, size)
    corner = (anchor - seen * rng.uniform(0.1, 0.9, 2)).clip(0, (size - seen).clip(0))
    if far and spot:
        corner[1] = np.clip(spot[1] - spot[2] - seen[1] * rng.uniform(0.1, 0.45), 0, max(0, size[1] - seen[1]))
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
    rgb, surfaces = np.array(rgb[columns], np.uint8), surfaces[columns].copy()
    return Picture(rgb, surfaces, in_view(boxes), in_view(users), scene.sample.path.name)
