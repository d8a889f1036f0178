"""Which boxes go to Autoware, and under which of its labels."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from cgs_perception.detections import KNOWN, UNKNOWN, Detections, Indices
from cgs_perception.errors import InputError
from cgs_perception.scene.ground import GroundSettings, off_ground

LABELS = ("UNKNOWN", "CAR", "TRUCK", "BUS", "TRAILER", "MOTORCYCLE", "BICYCLE", "PEDESTRIAN")
"""`ObjectClassification`'s, in order, as far as Autoware's fusion takes them."""
IGNORE = "IGNORE"
_LEFT_OUT = -1
_NUMBERS = {label: number for number, label in enumerate(LABELS)} | {IGNORE: _LEFT_OUT}


class LabelMap:
    """`beside` another detector, it leaves road users to that one and calls the rest UNKNOWN."""

    def __init__(self, path: Path, *, beside: bool) -> None:
        self._path, self._beside = path, beside
        try:
            given = YAML(typ="safe", pure=True).load(path.read_bytes())  # Unlike PyYAML, it refuses a repeated class.
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        except YAMLError as error:
            raise InputError(f"{path}: {' '.join(str(error).split('To suppress')[0].split())}") from error
        if not (isinstance(given, dict) and given):
            raise InputError(f"{path} maps no class: it needs lines such as `person: PEDESTRIAN`")
        self._numbers = {}
        for name, label in given.items():
            if str(label).upper() not in _NUMBERS:
                raise InputError(f"{path} maps {name!r} to {label!r}: choose from {', '.join(_NUMBERS)}")
            self._numbers[str(name)] = _NUMBERS[label.upper()]
        if self._numbers.get(UNKNOWN, 0) != 0:
            raise InputError(f"{path} maps {UNKNOWN!r}, which always goes out as UNKNOWN")

    def check_classes(self, classes: Collection[str]) -> None:
        if misspelt := self._numbers.keys() - {*classes, UNKNOWN}:
            raise InputError(f"{self._path} maps {min(misspelt)!r}, which is not a class of this bundle")

    def select(self, found: Detections) -> tuple[Detections, Indices]:
        """The boxes to publish, and the label of each."""
        names = found.labels.tolist()
        numbers = np.array([self._numbers.get(name, 0) for name in names], int)
        mapped = np.array([name in self._numbers for name in names], bool)
        wanted = (numbers != _LEFT_OUT) & (mapped | ~off_ground(found, GroundSettings()))
        if self._beside:
            wanted &= (numbers == 0) | (found.kinds != KNOWN)
            numbers[:] = 0
        return found[wanted], numbers[wanted]
