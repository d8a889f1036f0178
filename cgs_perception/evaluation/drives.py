"""Phantoms on a drive without obstacles: every unknown or taught thing that would be published, counted once."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from cgs_perception.candidates import BODY, ROAD
from cgs_perception.decision.surface_map import SurfaceMap
from cgs_perception.detections import TAUGHT, UNKNOWN, Detections
from cgs_perception.errors import InputError
from cgs_perception.media.drawing import draw
from cgs_perception.media.frames import SourceFrame
from cgs_perception.media.images import encode_image
from cgs_perception.media.outputs import check_output_file
from cgs_perception.scene.pipeline import TRACKING, Outcome
from cgs_perception.storage import as_text, write_whole

MOST_PICTURES = 500
_REPORT, _PICTURES = "phantoms.json", "phantom-[0-9][0-9][0-9][0-9].jpg"
_PICTURE_SIDE = 1280


@dataclass
class Phantom:
    """One track, as it was first published."""

    source: str
    frame: int
    label: str
    score: float
    box: list[float]
    frames: int = 0
    on_road: bool = False
    """In some frame it stood on the road, and not beside it."""
    picture: bytes = b""


@dataclass
class DriveTally:
    kinds: tuple[str, ...] = (UNKNOWN, TAUGHT)
    pictures: int = MOST_PICTURES
    """How many of the first phantoms get one."""
    seconds: float = 0
    """Of driving that was seen. Blind frames and pauses add none."""
    frames: int = 0
    blind_frames: int = 0
    phantom_frames: int = 0
    phantoms: dict[tuple[Path, int], Phantom] = field(default_factory=dict)
    _last: tuple[Path, int] | None = None

    def add(self, frame: SourceFrame, outcome: Outcome) -> None:
        assert frame.stamp_ns is not None
        before, self._last = self._last, None if outcome.blind else (frame.source, frame.stamp_ns)
        self.frames += 1
        self.blind_frames += outcome.blind
        if before and self._last and before[0] == frame.source:
            step_s = (frame.stamp_ns - before[1]) / 1e9
            self.seconds += step_s if 0 < step_s <= TRACKING.max_gap_s else 0
        found = outcome.published[np.isin(outcome.published.kinds, self.kinds)]
        self.phantom_frames += bool(len(found))
        for row, record in enumerate(found.to_records()):
            key = frame.source, record["track"]
            if key not in self.phantoms:
                picture = _picture(frame, found[row : row + 1]) if len(self.phantoms) < self.pictures else b""
                seen = record["label"], record["score"], record["box"]
                self.phantoms[key] = Phantom(as_text(frame.source), frame.index, *seen, picture=picture)
            self.phantoms[key].frames += 1
            self.phantoms[key].on_road |= _on_road(frame, found[row : row + 1], outcome.surfaces)

    @property
    def figures(self) -> dict[str, float]:
        if not self.seconds:
            raise InputError(
                f"{self.blind_frames} of the drive's {self.frames} frames are blind, so it proves nothing"
                if self.blind_frames
                else "the drive has no two frames in sequence"
            )
        minutes, on_road = self.seconds / 60, sum(each.on_road for each in self.phantoms.values())
        return {
            "minutes seen": round(minutes, 2),
            "frames": self.frames,
            "blind frames": self.blind_frames,
            "frames with a phantom": self.phantom_frames,
            "phantoms": len(self.phantoms),
            "phantoms a minute": round(len(self.phantoms) / minutes, 2),
            "phantoms on the road": on_road,
            "phantoms on the road a minute": round(on_road / minutes, 2),
        }

    def write(self, folder: Path) -> None:
        """The figures, each phantom's record and its picture, in place of any earlier report's."""
        names = [
            f"phantom-{number:04}.jpg" if each.picture else None
            for number, each in enumerate(self.phantoms.values(), 1)
        ]
        records = [vars(each) | {"picture": name} for each, name in zip(self.phantoms.values(), names, strict=True)]
        files = {folder / name: each.picture for each, name in zip(self.phantoms.values(), names, strict=True) if name}
        files[folder / _REPORT] = json.dumps({"figures": self.figures, "phantoms": records}, indent=1).encode()
        write_whole(files, overwrite=True)
        for stale in set(folder.glob(_PICTURES)) - files.keys():
            stale.unlink()


def check_output(folder: Path, *, overwrite: bool) -> None:
    """Refuse now what `DriveTally.write` would replace."""
    for file in (folder / _REPORT, *folder.glob(_PICTURES)):
        check_output_file(file, (), overwrite=overwrite)


def as_drive(frames: Iterable[SourceFrame], fps: float | None) -> Iterator[SourceFrame]:
    """The frames, with each folder's images stamped as a recording at that rate."""
    counts: dict[Path, int] = {}
    for frame in frames:
        if frame.stamp_ns is None:
            if fps is None:
                raise InputError(f"{frame.source} has no time stamp: give the camera's frame rate with --fps")
            index = counts[frame.source.parent] = counts.get(frame.source.parent, -1) + 1
            frame = replace(frame, source=frame.source.parent, index=index, stamp_ns=round(index * 1e9 / fps))
        yield frame


def _on_road(frame: SourceFrame, found: Detections, surfaces: SurfaceMap | None) -> bool:
    assert surfaces is not None
    x0, _, x1, y1 = surfaces.cells(found.boxes_xyxy / (frame.rgb.shape[1::-1] * 2))[0]
    under = surfaces.showing(ROAD, BODY)[y1 : y1 + 2, x0:x1]
    return bool(not under.size or under.mean() >= 0.5)


def _picture(frame: SourceFrame, found: Detections) -> bytes:
    scale = min(1, _PICTURE_SIDE / max(frame.rgb.shape))
    small = np.asarray(cv2.resize(frame.rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.uint8)
    return encode_image(draw(small, replace(found, boxes_xyxy=found.boxes_xyxy * scale)), quality=80)
