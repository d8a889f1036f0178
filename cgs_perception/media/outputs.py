"""Where the results of a run over frames go: JSON lines or an MCAP file, and drawn pictures or a video."""

import sys
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from itertools import chain, count
from pathlib import Path

from cgs_perception.errors import InputError
from cgs_perception.media.detection_lines import format_line
from cgs_perception.media.drawing import draw_outcome
from cgs_perception.media.frames import DEFAULT_RATE, SourceFrame
from cgs_perception.media.images import IMAGE_SUFFIXES, encode_image
from cgs_perception.media.overlap import WORKERS, map_ahead
from cgs_perception.media.videos import VIDEO_SUFFIXES, check_video_name, write_video
from cgs_perception.scene.pipeline import Outcome
from cgs_perception.storage import atomically, short_name, write_whole

Result = tuple[SourceFrame, Outcome]
_VIDEO_RATES = (0.5, 120.0)


def check_output_file(path: Path, resolved_inputs: Collection[Path], *, overwrite: bool) -> None:
    """Refuse now what would be refused, or would do harm, after a long run."""
    if path.resolve() in resolved_inputs:
        raise InputError(f"{path} is one of the inputs: write to another file")
    if path.is_dir():
        raise InputError(f"{path} is a folder: name a file")
    if file := next((parent for parent in path.parents if parent.is_file()), None):
        raise InputError(f"{file} is a file, not a folder")
    if not overwrite and path.is_file() and path.stat().st_size:
        raise InputError(f"{path} exists already: choose another name or pass --overwrite")


class Outputs:
    """Checks its paths when made, so that a run is refused before the detector is loaded."""

    def __init__(self, lines: Path | None, drawn: Path | None, sources: Collection[Path], *, overwrite: bool) -> None:
        self._lines, self._drawn, self._overwrite = lines, drawn, overwrite
        self._sources = sources
        inputs = {path.resolve() for path in sources}
        if lines is not None:
            check_output_file(lines, inputs, overwrite=overwrite)
        if drawn is None:
            return
        if lines is not None and drawn.resolve() == lines.resolve():
            raise InputError(f"{drawn} cannot take both the detections and the drawings")
        if drawn.suffix.lower() in VIDEO_SUFFIXES:
            check_video_name(drawn)
            check_output_file(drawn, inputs, overwrite=overwrite)
        elif drawn.suffix.lower() in IMAGE_SUFFIXES or drawn.is_file():
            raise InputError(f"{drawn}: drawings go to a folder, or to a video such as {drawn.stem}.mp4")
        elif drawn.resolve() in {path.parent for path in inputs} | {path.parent.resolve() for path in sources}:
            raise InputError(f"{drawn} holds the inputs: draw into another folder")
        elif not overwrite and any(drawn.glob("*.jpg")):
            raise InputError(f"{drawn} holds pictures already: choose another folder or pass --overwrite")

    def write(self, results: Iterable[Result]) -> None:
        """Consume `results` on this thread while others draw and write. With no result, nothing is written."""
        rest = iter(results)
        first = next(rest, None)
        if first is None:
            raise InputError("no frame could be read, so nothing was written")
        with self._open_results() as keep, ExitStack() as stack:
            steps = _passing(lambda result: keep(*result), chain([first], rest), workers=1)
            if self._drawn is not None and self._drawn.suffix.lower() in VIDEO_SUFFIXES:
                rate = min(max(first[0].rate or DEFAULT_RATE, _VIDEO_RATES[0]), _VIDEO_RATES[1])
                add = stack.enter_context(write_video(self._drawn, rate, overwrite=self._overwrite))
                steps = _passing(lambda result: add(draw_outcome(result[0].rgb, result[1])), steps, workers=1)
            elif self._drawn is not None:
                steps = _passing(self._picture_writer(self._drawn), steps)
            with closing(steps):
                for _ in steps:
                    pass

    def _picture_writer(self, folder: Path) -> Callable[[Result], None]:
        stems: dict[Path, str] = {}
        taken: set[str] = set()
        untried = cache(_names)
        for source in self._sources:
            stem = next(name for name in untried(short_name(source.resolve().stem)) if name.casefold() not in taken)
            taken.add(stem.casefold())
            stems[source] = stem

        def write(result: Result) -> None:
            frame, outcome = result
            name = stems[frame.source] + (f".{frame.index:06d}" if frame.sequential else "")
            write_whole(
                {folder / f"{name}.jpg": encode_image(draw_outcome(frame.rgb, outcome))}, overwrite=self._overwrite
            )

        return write

    @contextmanager
    def _open_results(self) -> Iterator[Callable[[SourceFrame, Outcome], object]]:
        with ExitStack() as stack:
            path, file = self._lines, sys.stdout
            if path is not None and path.suffix.lower() == ".mcap":
                from cgs_perception.media.recording import recording

                yield stack.enter_context(recording(path.resolve(), overwrite=self._overwrite))
                return
            if path is not None:
                if path.is_file() or not path.exists():  # A pipe or a device is written to, never replaced.
                    path = stack.enter_context(atomically(path.resolve(), overwrite=self._overwrite))
                file = stack.enter_context(path.open("w", encoding="utf-8"))
            yield lambda frame, outcome: file.write(format_line(frame, outcome))


def _names(stem: str) -> Iterator[str]:
    return chain([stem], (f"{stem}-{number}" for number in count(2)))


def _passing(
    action: Callable[[Result], object], results: Iterable[Result], workers: int = WORKERS
) -> Generator[Result, None, None]:
    """Each result, once `action` has been done to it on another thread."""

    def act(result: Result) -> Result:
        action(result)
        return result

    for future in map_ahead(act, results, workers):
        yield future.result()
