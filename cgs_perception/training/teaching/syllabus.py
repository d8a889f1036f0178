"""A bundle's taught classes, opened for change."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import count, takewhile
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cgs_perception.bundle import Arrays, Bundle, TaughtClass, TrainingSet, grouped
from cgs_perception.decision.consistency import check_consistency
from cgs_perception.decision.prototypes import PrototypeSpace
from cgs_perception.detections import Floats
from cgs_perception.errors import InputError
from cgs_perception.media.datasets import plain_name
from cgs_perception.training.teaching.background import from_bytes
from cgs_perception.training.teaching.insertion import PER_CLASS, insert_prototypes
from cgs_perception.training.teaching.shots import Shot
from cgs_perception.training.teaching.template_fit import TemplateFit
from cgs_perception.training.teaching.validation import validate

MOST_CLASSES = 64
MOST_SHOTS = 200
_MOST_RIVALS = 40
"""A class is fitted against this many examples of others, the most alike, so that its cost does not grow with them."""


def check_limits(classes: int, shots: int) -> None:
    if classes > MOST_CLASSES or shots > MOST_SHOTS:
        raise InputError(f"a bundle holds at most {MOST_CLASSES} taught classes of {MOST_SHOTS} examples each")


class Syllabus:
    """Classes that are neither taught again nor removed keep every byte."""

    def __init__(self, bundle: Bundle) -> None:
        check_consistency(bundle)
        self.bundle = bundle
        self.background = from_bytes(bundle.arrays["background"])
        self.classes = {each.name: each for each in bundle.manifest.taught}
        self.shots: dict[str, list[Shot]] = {}
        self._templates: dict[str, Arrays] = {}
        self._space = PrototypeSpace(bundle.group("prototypes"))
        self._prototype_classes = list(bundle.manifest.prototype_classes)
        for index, name in enumerate(self.classes):
            stored = takewhile(bool, (bundle.group(f"taught/{index}/shots/{shot}") for shot in count()))
            self.shots[name] = [Shot.from_arrays(arrays) for arrays in stored]
            self._templates[name] = bundle.group(f"taught/{index}/template")

    def spelling(self, name: str) -> str:
        """The taught class that `name` means, whatever its case and spacing; else `name`."""
        return next((taught for taught in self.classes if plain_name(taught) == plain_name(name)), name)

    def remove(self, name: str) -> None:
        name = self.spelling(name)
        if name not in self.classes:
            raise InputError(
                f"{name!r} is not a taught class of {self.bundle.path}: it has {', '.join(self.classes) or 'none'}"
            )
        row = self._prototype_classes.index(name)
        arrays = self._space.arrays
        self._space = PrototypeSpace(arrays | {part: np.delete(arrays[part], row, 0) for part in PER_CLASS})
        del self.classes[name], self.shots[name], self._templates[name], self._prototype_classes[row]

    def teach(
        self, examples: Mapping[str, Sequence[Shot]], replaces: Mapping[str, Collection[str]], seed: int
    ) -> list[TaughtClass]:
        """Add classes. One that is there already is fitted again, on its earlier examples and the new ones.

        `replaces` holds the protected classes that each may rename.
        """
        lessons = {name: _distinct([*self.shots.get(name, ()), *shots]) for name, shots in examples.items()}
        check_limits(len({*self.classes, *lessons}), max(map(len, lessons.values())))
        allowed = {name: self.classes[name].replaces for name in lessons if name in self.classes}
        for name in allowed:
            self.remove(name)
        self.shots |= lessons
        embeddings = {
            name: self._space.embed(np.concatenate([shot.view.pool(shot.box[None]) for shot in shots]))
            for name, shots in self.shots.items()
        }
        self._space = insert_prototypes(self._space, lessons, [embeddings[name] for name in lessons])
        self._prototype_classes += lessons
        rng = np.random.default_rng(seed)
        for name, shots in tqdm(lessons.items(), "classes", leave=False, disable=None):
            fit = TemplateFit(shots, self._rivals(name, embeddings, rng), self.background, rng)
            estimate = validate(fit, shots, embeddings[name], self._space, self._prototype_classes.index(name))
            self._templates[name] = {
                key: np.array(value, np.float32, ndmin=1) for key, value in vars(fit.template).items()
            }
            self.classes[name] = TaughtClass(
                name=name,
                threshold=estimate.threshold,
                replaces=tuple(sorted({*allowed.get(name, ()), *replaces.get(name, ())})),
                examples=len(shots),
                proposed=sum(shot.proposed for shot in shots),
                recall=estimate.recall,
                precision=estimate.precision,
                collides_with=None if estimate.rival is None else self._prototype_classes[estimate.rival],
            )
        return [self.classes[name] for name in lessons]

    def write(self, output: Path, *sources: TrainingSet) -> Bundle:
        bundle = self.bundle
        arrays = {name: array for name, array in bundle.arrays.items() if not name.startswith("taught/")}
        arrays |= grouped("prototypes", self._space.arrays)
        for index, name in enumerate(self.classes):
            arrays |= grouped(f"taught/{index}/template", self._templates[name])
            for number, shot in enumerate(self.shots[name]):
                arrays |= grouped(f"taught/{index}/shots/{number}", shot.to_arrays())
        changes = {
            "taught": tuple(self.classes.values()),
            "prototype_classes": tuple(self._prototype_classes),
            "training_data": (*bundle.manifest.training_data, *sources),
        }
        return bundle.derive(output, changes, arrays)

    def _rivals(self, name: str, embeddings: Mapping[str, Floats], rng: np.random.Generator) -> list[Shot]:
        others = [other for other in self.shots if other != name]
        shots = [shot for other in others for shot in self.shots[other]]
        likeness = np.array([each for other in others for each in embeddings[other] @ embeddings[name].mean(0)])
        return [shots[index] for index in rng.permutation(np.sort(np.argsort(-likeness)[:_MOST_RIVALS]))]


def _distinct(shots: Sequence[Shot]) -> list[Shot]:
    """The same box given twice would be its own neighbour when left out."""
    return list({(shot.mean_crop.tobytes(), shot.second_moment): shot for shot in shots}.values())
