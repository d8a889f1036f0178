"""The JSON lines that `cgs detect` writes: one for each frame that could be read."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, cast

import numpy as np
from pydantic import FiniteFloat, StringConstraints, TypeAdapter
from typing_extensions import NotRequired, TypedDict

from cgs_perception.detections import Detections, Floats
from cgs_perception.errors import InputError
from cgs_perception.limits import MOST_TEXT_BYTES
from cgs_perception.media.documents import faults_of
from cgs_perception.media.frames import SourceFrame
from cgs_perception.scene.pipeline import Outcome
from cgs_perception.scene.visibility import BLIND


class _Record(TypedDict):
    kind: Literal["known", "taught", "unknown"]
    label: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    score: FiniteFloat
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


class _Line(TypedDict):
    source: str
    width: int
    height: int
    status: NotRequired[str]
    detections: NotRequired[list[_Record]]


class DetectionLine(NamedTuple):
    source: str
    width: int
    height: int
    detections: Detections


def format_line(frame: SourceFrame, outcome: Outcome) -> str:
    height, width = frame.rgb.shape[:2]
    line: dict[str, object] = {"source": str(frame.source), "frame": frame.index, "width": width, "height": height}
    line |= {key: value for key, value in (("topic", frame.topic), ("stamp_ns", frame.stamp_ns)) if value is not None}
    line |= {"status": outcome.visibility.state, "reason": outcome.visibility.reason}
    if not outcome.blind:
        line["detections"] = records = outcome.published.to_records()
        for row, in_metres in (outcome.metres.to_records() if outcome.metres else {}).items():
            records[row] |= in_metres
        if outcome.road:
            line["road_edge"] = _corners(outcome.road.edge((height, width)))
    return json.dumps(line, allow_nan=False) + "\n"


def _corners(edge: Floats) -> Any:
    """Without the points in the middle of a level stretch."""
    level = np.r_[False, (edge[1:-1, 1] == edge[:-2, 1]) & (edge[1:-1, 1] == edge[2:, 1]), False][: len(edge)]
    return edge[~level].round(1).tolist()


def read_lines(path: Path) -> Iterator[DetectionLine]:
    """Each line, with its boxes best first. A blind frame has found nothing."""
    adapter = TypeAdapter(_Line)
    for number, text in enumerate(_lines(path), 1):
        if not text.strip():
            continue
        with faults_of(f"{path} line {number}"):
            if len(text) > MOST_TEXT_BYTES:
                raise InputError(f"it is over the limit of {MOST_TEXT_BYTES:,} bytes")
            line = adapter.validate_python(json.loads(text))
            if "detections" not in line and line.get("status") != BLIND:
                raise InputError("it has no detections, and its status is not blind")
        records = cast("list[dict[str, Any]]", sorted(line.get("detections", []), key=lambda each: -each["score"]))
        yield DetectionLine(line["source"], line["width"], line["height"], Detections.from_records(records))


def _lines(path: Path) -> Iterator[str]:
    with faults_of(path), path.open(encoding="utf-8-sig") as file:
        yield from iter(partial(file.readline, MOST_TEXT_BYTES + 1), "")
