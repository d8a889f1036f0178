"""What the pipeline says of one frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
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
    """(N,) passes the detector's own thresholds. False only for boxes that a `min_score` let through."""
    embeddings: Floats
    """(N, E) in the bundle's prototype space; E is 0 for boxes read from records."""
    nearest: NDArray[np.str_]
    """(N,) the class of the nearest prototype: what an unknown looks most like."""
    distances: Floats
    """(N,) the squared distance to that prototype."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Flags | Indices | slice) -> Detections:
        return Detections(*(getattr(self, field.name)[rows] for field in fields(self)))

    def to_records(self) -> list[dict[str, Any]]:
        """The `detections` list of a `cgs detect` line."""
        boxes = self.boxes_xyxy.astype(float).round(2).tolist()
        return [
            {"kind": str(kind), "label": str(label), "score": round(float(score), 6), "box": box}
            for kind, label, score, box in zip(self.kinds, self.labels, self.scores, boxes, strict=True)
        ]

    @classmethod
    def from_records(cls, records: Sequence[dict[str, Any]]) -> Detections:
        return cls(
            boxes_xyxy=np.array([record["box"] for record in records], np.float32).reshape(len(records), 4),
            scores=np.array([record["score"] for record in records], np.float32),
            labels=np.array([record["label"] for record in records], np.str_),
            kinds=np.array([record["kind"] for record in records], np.str_),
            confident=np.ones(len(records), bool),
            embeddings=np.empty((len(records), 0), np.float32),
            nearest=np.full(len(records), ""),
            distances=np.full(len(records), np.inf, np.float32),
        )
