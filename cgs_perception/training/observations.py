"""The network's candidates on real labelled images, beside their labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from tqdm import tqdm

from cgs_perception.boxes import overlaps
from cgs_perception.candidates import Candidates
from cgs_perception.detections import UNKNOWN, Floats, Frame
from cgs_perception.evaluation.truth import Truth
from cgs_perception.media.datasets import detector_class
from cgs_perception.training.scenes import Scene

Observe = Callable[[Frame], Candidates]


@dataclass(frozen=True, eq=False)
class Observation:
    truth: Truth
    held_out: bool
    candidates: Candidates

    @property
    def shape(self) -> tuple[int, int]:
        return self.truth.sample.height, self.truth.sample.width

    @property
    def iou(self) -> Floats:
        """(N, T) between the candidates and the labelled boxes."""
        return overlaps(self.candidates.boxes_xyxy.clip(0, 1) * (self.shape[::-1] * 2), self.truth.boxes_xyxy)[0]


def choose_scenes(datasets: Sequence[Sequence[Scene]], count: int, seed: int) -> list[Scene]:
    """Up to `count` scenes with boxes, drawn from each data set in turn; a larger count only adds to them."""
    rng = np.random.default_rng(seed)
    queues = [
        [scene for scene in scenes if scene.categories and scene.held_out == held]
        for held in (False, True)
        for scenes in datasets
    ]
    shuffled = [[queue[index] for index in rng.permutation(len(queue))] for queue in queues]
    return [scene for turn in zip_longest(*shuffled) for scene in turn if scene][:count]


def observe_scenes(scenes: Sequence[Scene], classes: Sequence[str], observe: Observe) -> list[Observation]:
    return [
        Observation(_truth(scene, classes), scene.held_out, observe(scene.sample.read()))
        for scene in tqdm(scenes, "labelled images", mininterval=1)
    ]


def _truth(scene: Scene, classes: Sequence[str]) -> Truth:
    labels = np.array([detector_class(category, classes) or UNKNOWN for category in scene.categories], np.str_)
    unjudged = np.array([category.unjudged for category in scene.categories], bool)
    return Truth(scene.sample, labels, scene.sample.crowd | unjudged, masked=False)
