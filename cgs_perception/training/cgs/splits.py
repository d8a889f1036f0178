"""COCO-format data as training, validation and test images, with one name for each class."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from cgs_perception.detections import UNKNOWN
from cgs_perception.errors import InputError
from cgs_perception.evaluation.truth import Truth
from cgs_perception.media.datasets import Category, plain_name
from cgs_perception.training.scenes import Scene, fingerprint, load_scenes

_TEST_EVERY = 5


@dataclass(frozen=True, eq=False)
class LabelledImage(Truth):
    listed: tuple[str, ...]
    """The classes of its data set. Things of other classes may be in the picture without a label."""

    def knowing(self, classes: Collection[str]) -> LabelledImage:
        """With every other class called `unknown`."""
        return replace(self, labels=np.where(np.isin(self.labels, list(classes)), self.labels, UNKNOWN))


@dataclass(frozen=True, eq=False)
class Splits:
    training: list[LabelledImage]
    validation: list[LabelledImage]
    test: list[LabelledImage]
    classes: tuple[str, ...]
    """Those that the training data lists, in its order."""
    fingerprint: str

    def named(self, typed: Iterable[str]) -> list[str]:
        """The classes that a user means, whatever their case and separators."""
        spelling = {plain_name(name): name for name in self.classes}
        found: list[str] = []
        for word in typed:
            if (name := spelling.get(plain_name(word))) is None:
                near = "".join(f": did you mean {each!r}?" for each in get_close_matches(word, self.classes, 1))
                raise InputError(f"the training data has no class {word!r}{near}")
            if name in found:
                raise InputError(f"the class {name!r} is named twice")
            found.append(name)
        return found


def load_splits(datasets: Sequence[Path], test_sets: Sequence[Path], most: int | None = None) -> Splits:
    """A sixth of `datasets` validates. Without `test_sets`, a fifth of the rest tests. No seed changes the parts."""
    spelling = {UNKNOWN: UNKNOWN}
    fitted = _read(datasets, spelling)
    classes = tuple(spelling.values())[1:]
    tested = _read(test_sets, spelling)
    seen: set[Path] = set()
    for scene in (*fitted, *tested):
        if (path := scene.sample.path.resolve()) in seen:
            raise InputError(f"{path} is in the data twice: training, validation and test images must differ")
        seen.add(path)
    training = [scene for scene in fitted if not scene.held_out]
    test = list(tested) if test_sets else training[_TEST_EVERY - 1 :: _TEST_EVERY]
    if not test_sets:
        del training[_TEST_EVERY - 1 :: _TEST_EVERY]
    parts = {"training": training, "validation": [scene for scene in fitted if scene.held_out], "test": test}
    images = fitted | tested
    for name, scenes in parts.items():
        parts[name] = [scenes[index] for index in sorted(np.random.default_rng(0).permutation(len(scenes))[:most])]
        if not any(images[scene].known.any() for scene in parts[name]):
            raise InputError(f"no {name} image has a box: {len(images)} images are too few, or too few are labelled")
    return Splits(
        **{name: [images[scene] for scene in scenes] for name, scenes in parts.items()},
        classes=classes,
        fingerprint=fingerprint([scene for scenes in parts.values() for scene in scenes]),
    )


def _read(paths: Sequence[Path], spelling: dict[str, str]) -> dict[Scene, LabelledImage]:
    """`spelling` grows by each new class, so that data sets that spell one differently agree."""
    images = {}
    for dataset, scenes in map(load_scenes, paths):
        names: dict[Category, str] = {}
        for category in dataset.categories.values():
            if not category.unjudged:
                name = category.coco_name or category.name
                names[category] = spelling.setdefault(plain_name(name), name)
        listed = tuple(names.values())
        for scene in scenes:
            labels = np.array([names.get(category, UNKNOWN) for category in scene.categories], np.str_)
            ignored = scene.sample.crowd | np.array([category not in names for category in scene.categories], bool)
            images[scene] = LabelledImage(scene.sample, labels, ignored, masked=False, listed=listed)
    return images
