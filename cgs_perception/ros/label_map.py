"""Which boxes go to Autoware, and under which of its labels."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from cgs_perception.detections import KNOWN, UNKNOWN, Detections, Indices
from cgs_perception.errors import InputError
from cgs_perception.media.datasets import plain_name
from cgs_perception.media.documents import read_yaml
from cgs_perception.scene.ground import GroundSettings, off_ground

LABELS = ("UNKNOWN", "CAR", "TRUCK", "BUS", "TRAILER", "MOTORCYCLE", "BICYCLE", "PEDESTRIAN", "ANIMAL", "HAZARD")
"""`ObjectClassification`'s, in order, as far as Autoware's fusion takes them."""
IGNORE = "IGNORE"
LEFT_OUT = -1
_NUMBERS = {label: number for number, label in enumerate(LABELS)} | {IGNORE: LEFT_OUT}


class LabelMap:
    """`beside` another detector, it leaves road users to that one and calls the rest UNKNOWN."""

    def __init__(self, path: Path, *, beside: bool) -> None:
        self._path, self.beside = path, beside
        given = read_yaml(path, object)
        if not (isinstance(given, dict) and given):
            raise InputError(f"{path} maps no class: it needs lines such as `person: PEDESTRIAN`")
        self._numbers: dict[str, int] = {}
        self._spellings = {plain_name(str(name)): str(name) for name in given}
        for name, label in given.items():
            if (number := _NUMBERS.get(str(label).strip().upper())) is None:
                raise InputError(f"{path} maps {name!r} to {label!r}: choose from {', '.join(_NUMBERS)}")
            if (plain := plain_name(str(name))) in self._numbers:
                raise InputError(f"{path} maps {name!r} twice")
            self._numbers[plain] = number
        if self._numbers.get(UNKNOWN, 0) != 0:
            raise InputError(f"{path} maps {UNKNOWN!r}, which always goes out as UNKNOWN")

    def check_classes(self, classes: Collection[str]) -> None:
        if misspelt := self._numbers.keys() - {*map(plain_name, classes), UNKNOWN}:
            name = self._spellings[min(misspelt)]
            raise InputError(f"{self._path} maps {name!r}, which is not a class of this bundle")

    def select(self, found: Detections) -> tuple[Detections, Indices]:
        """The boxes to publish, and the label of each."""
        numbers = self.numbers(found)
        return found[numbers != LEFT_OUT], numbers[numbers != LEFT_OUT]

    def numbers(self, found: Detections) -> Indices:
        """(N,) each box's label, or `LEFT_OUT`."""
        names = [plain_name(label) for label in found.labels.tolist()]
        numbers = np.array([self._numbers.get(name, 0) for name in names], int)
        mapped = np.array([name in self._numbers for name in names], bool)
        wanted = (numbers != LEFT_OUT) & (mapped | ~off_ground(found, GroundSettings()))
        if self.beside:
            wanted &= (numbers == 0) | (found.kinds != KNOWN)
            numbers[:] = 0
        return np.where(wanted, numbers, LEFT_OUT)
