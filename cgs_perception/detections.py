"""What the pipeline says of one frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

KNOWN = "known"
TAUGHT = "taught"
UNKNOWN = "unknown"

Frame = NDArray[np.uint8]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]
Indices = NDArray[np.integer[Any]]


@dataclass(frozen=True, eq=False)
class Detections:
    """The boxes of one frame, best first. Empty means "looked and saw nothing"; a failure is an exception.

    >>> found = Detections.from_records([{"kind": "known", "label": "car", "score": 0.9, "box": [1, 2, 30, 40]}])
    >>> len(found), len(found[found.kinds == "unknown"])
    (1, 0)
    """

    boxes_xyxy: Floats
    """(N, 4) in the source image's pixels, clipped to it."""
    scores: Floats
    """(N,) the class confidence of a known box, the objectness of an unknown one."""
    labels: NDArray[np.str_]
    """(N,) the class name, or `unknown`."""
    kinds: NDArray[np.str_]
    """(N,) `known`, `taught` or `unknown`."""
    confident: Flags
    """(N,) passes the detector's own thresholds. False for boxes that a `min_score` or a tracker added."""
    embeddings: Floats
    """(N, E) in the bundle's prototype space; E is 0 for boxes read from records."""
    nearest: NDArray[np.str_]
    """(N,) the class of the nearest prototype: what an unknown looks most like."""
    distances: Floats
    """(N,) the squared distance to that prototype."""
    track_ids: Indices | None = None
    """(N,) from 1, the same for one thing from frame to frame. None unless a tracker saw the frame."""
    bridged: Flags | None = None
    """(N,) not seen in this frame, but carried forward by the tracker. None unless a tracker saw the frame."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Flags | Indices | slice) -> Detections:
        return replace(self, **{name: column[rows] for name, column in vars(self).items() if column is not None})

    def joined(self, other: Detections) -> Detections:
        """These boxes, then those of `other`, which must be tracked if these are."""
        columns = {name: column for name, column in vars(self).items() if column is not None}
        return replace(self, **{name: np.concatenate([own, getattr(other, name)]) for name, own in columns.items()})

    def to_records(self) -> list[dict[str, Any]]:
        """The `detections` list of a `cgs detect` line."""
        boxes = self.boxes_xyxy.astype(float).round(2).tolist()
        records: list[dict[str, Any]] = [
            {"kind": str(kind), "label": str(label), "score": round(float(score), 6), "box": box}
            for kind, label, score, box in zip(self.kinds, self.labels, self.scores, boxes, strict=True)
        ]
        if self.track_ids is not None:
            for record, track in zip(records, self.track_ids.tolist(), strict=True):
                record["track"] = track
        if self.bridged is not None:
            for row in np.flatnonzero(self.bridged):
                records[row]["bridged"] = True
        return records

    @classmethod
    def from_records(cls, records: Sequence[dict[str, Any]]) -> Detections:
        tracked = bool(records) and all("track" in record for record in records)
        return cls(
            boxes_xyxy=np.array([record["box"] for record in records], np.float32).reshape(len(records), 4),
            scores=np.array([record["score"] for record in records], np.float32),
            labels=np.array([record["label"] for record in records], np.str_),
            kinds=np.array([record["kind"] for record in records], np.str_),
            confident=np.ones(len(records), bool),
            embeddings=np.empty((len(records), 0), np.float32),
            nearest=np.full(len(records), ""),
            distances=np.full(len(records), np.inf, np.float32),
            track_ids=np.array([record["track"] for record in records], np.int64) if tracked else None,
            bridged=np.array([record.get("bridged", False) for record in records], bool) if tracked else None,
        )
