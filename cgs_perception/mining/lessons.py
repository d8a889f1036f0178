"""A review's decisions, in the forms that a bundle is taught from."""

from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from cgs_perception.bundle import Bundle
from cgs_perception.decision.phantoms import fit_phantoms, with_phantoms
from cgs_perception.detections import UNKNOWN
from cgs_perception.detector import Detector
from cgs_perception.errors import InputError
from cgs_perception.media.datasets import Category, Dataset, Sample
from cgs_perception.mining.decisions import Decisions
from cgs_perception.mining.embeddings import embed
from cgs_perception.mining.folder import MiningFolder, space_of
from cgs_perception.mining.grouping import cluster
from cgs_perception.mining.records import Records

_LOOK_SPREAD = 0.25
"""A dismissed group may hold several looks, and their common mean would lie where none of them does."""


class Lessons:
    def __init__(self, path: Path) -> None:
        self.records = Records(MiningFolder.open(path))
        self.decisions = Decisions(self.records)
        self.named = dict(sorted(self.decisions.having("named"), key=lambda pile: pile[0]))
        self.dismissed = [rows for _, rows in self.decisions.having("background")]

    def frames(self) -> dict[Path, list[tuple[int, dict[str, Any]]]]:
        """Each frame's named records, each with its class's place in `named`, from 1."""
        frames: dict[Path, list[tuple[int, dict[str, Any]]]] = {}
        for category, rows in enumerate(self.named.values(), 1):
            for row in rows.tolist():
                frames.setdefault(self.records.picture(row), []).append((category, self.records[row]))
        return frames

    def dataset(self) -> Dataset:
        """The named records in their whole frames."""
        root = self.records.folder.path
        categories = dict(enumerate(map(Category, self.named), 1))
        return Dataset(root.name, root, categories, [_sample(*frame) for frame in self.frames().items()], {})

    def with_background(self, bundle: Bundle, backend: str = "auto") -> Bundle:
        """The bundle, not yet written, with prototypes for the unknowns that were marked as no obstacles."""
        unknown = self.records.column("kind") == UNKNOWN
        dismissed = [rows[unknown[rows]] for rows in self.dismissed if unknown[rows].any()]
        if not dismissed:
            raise InputError(f"{self.records.folder.path} has no unknown that is marked as not an obstacle")
        groups = [*dismissed, np.concatenate([np.empty(0, int), *self.named.values()])]
        if space_of(bundle) == self.records.folder.space:
            embeddings = [self.records.embeddings[rows] for rows in groups]
        else:
            with closing(Detector.load(bundle.path, backend)) as detector:
                embeddings = [embed(self.records, rows, detector) for rows in groups]
        looks = []
        for members in embeddings[:-1]:
            look_of = cluster(members, _LOOK_SPREAD)
            looks += [members[look_of == look] for look in np.unique(look_of)]
        return with_phantoms(bundle, fit_phantoms(looks), embeddings[-1])


def _sample(picture: Path, named: list[tuple[int, dict[str, Any]]]) -> Sample:
    """The frame's other mined boxes may be of any class, so they are crowds: neither examples nor background."""
    boxes = [(category, tuple(record["box"])) for category, record in named]
    unnamed = sorted({tuple(box) for _, record in named for box in record["others"]} - {box for _, box in boxes})
    boxes += [(category, box) for category in sorted({category for category, _ in named}) for box in unnamed]
    return Sample(
        path=picture,
        width=named[0][1]["width"],
        height=named[0][1]["height"],
        boxes_xyxy=np.array([box for _, box in boxes], np.float32),
        category_ids=np.array([category for category, _ in boxes]),
        crowd=np.arange(len(boxes)) >= len(named),
        corner_case=np.zeros(len(boxes), bool),
    )
