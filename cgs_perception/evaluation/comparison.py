"""What a new bundle loses, gains and renames on the same frames: the gate before a release."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

import numpy as np

from cgs_perception.boxes import overlaps
from cgs_perception.bundle import Bundle
from cgs_perception.decision.ignore import IgnoreMask
from cgs_perception.detections import Detections
from cgs_perception.detector import Detector
from cgs_perception.evaluation.matching import match
from cgs_perception.media.detecting import detect_side_by_side
from cgs_perception.media.frames import SourceFrame


@dataclass(frozen=True, eq=False)
class Change:
    """One frame's difference. `renamed_from` and `renamed_to` go row for row."""

    kept: Detections
    lost: Detections
    gained: Detections
    renamed_from: Detections
    renamed_to: Detections
    protected: int
    """The boxes of protected classes that were lost or renamed."""

    @classmethod
    def between(cls, old: Detections, new: Detections, protected: Collection[str]) -> Change:
        iou = overlaps(old.boxes_xyxy, new.boxes_xyxy)[0]
        same = match(iou * (old.labels[:, None] == new.labels))  # First, so that a rider is not paired with the bike.
        gone, come = old[same < 0], new[np.setdiff1d(np.arange(len(new)), same)]
        other = match(overlaps(gone.boxes_xyxy, come.boxes_xyxy)[0])
        return cls(
            kept=new[same[same >= 0]],
            lost=gone[other < 0],
            gained=come[np.setdiff1d(np.arange(len(come)), other)],
            renamed_from=gone[other >= 0],
            renamed_to=come[other[other >= 0]],
            protected=sum(label in protected for label in gone.labels.tolist()),
        )

    def __len__(self) -> int:
        return len(self.lost) + len(self.gained) + len(self.renamed_to)

    @property
    def renamings(self) -> list[str]:
        return [f"{old} to {new}" for old, new in zip(self.renamed_from.labels, self.renamed_to.labels, strict=True)]


@dataclass(frozen=True)
class Limits:
    lost: float = 0.01
    """A share of the old bundle's boxes."""
    gained: float = 0.1
    """Boxes a frame."""
    protected: int = 0


@dataclass
class Totals:
    frames: int = 0
    old_boxes: int = 0
    protected: int = 0
    lost: Counter[str] = field(default_factory=Counter)
    gained: Counter[str] = field(default_factory=Counter)
    renamed: Counter[str] = field(default_factory=Counter)

    def add(self, change: Change) -> None:
        self.frames += 1
        self.old_boxes += len(change.kept) + len(change.lost) + len(change.renamed_from)
        self.protected += change.protected
        self.lost.update(change.lost.labels.tolist())
        self.gained.update(change.gained.labels.tolist())
        self.renamed.update(change.renamings)

    def breaches(self, limits: Limits) -> list[str]:
        lost, gained = self.lost.total() / max(self.old_boxes, 1), self.gained.total() / max(self.frames, 1)
        faults = {
            f"{self.protected} protected boxes were lost or renamed (limit {limits.protected:g})": (
                self.protected > limits.protected
            ),
            f"{lost:.1%} of the boxes were lost (limit {limits.lost:.1%})": lost > limits.lost,
            f"{gained:.3f} boxes a frame were gained (limit {limits.gained:g})": gained > limits.gained,
        }
        return [fault for fault, present in faults.items() if present]


def compare(
    old: Bundle, new: Bundle, frames: Iterable[SourceFrame], backend: str = "auto", ignore: IgnoreMask | None = None
) -> Iterator[tuple[SourceFrame, Change]]:
    """What each would publish. Bundles of one network share its pass, so that only their decisions differ."""
    with ExitStack() as stack:
        before = stack.enter_context(closing(Detector.load(old.path, backend)))
        shared = old.network.key == new.network.key
        after = (
            Detector(new, before.backend) if shared else stack.enter_context(closing(Detector.load(new.path, backend)))
        )
        for frame, (was, now) in detect_side_by_side([before, after], frames, ignore=ignore):
            yield frame, Change.between(was.published, now.published, old.manifest.protected)
