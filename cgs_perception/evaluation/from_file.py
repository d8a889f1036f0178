"""Detections that `cgs detect` wrote earlier, paired with a data set's images."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path

from cgs_perception.detections import UNKNOWN
from cgs_perception.errors import InputError
from cgs_perception.evaluation.protocol import Observed
from cgs_perception.evaluation.tally import Tally, Views
from cgs_perception.evaluation.truth import Truth
from cgs_perception.media.detection_lines import DetectionLine, read_lines
from cgs_perception.media.frames import OnError


class FileObserver:
    """`classes` are those of the detector that wrote the file: it shows only the ones that were found."""

    def __init__(self, path: Path, classes: Collection[str]) -> None:
        self._path = path
        self._by_name: dict[str, list[tuple[Path, DetectionLine]]] = defaultdict(list)
        named = set(classes)
        for line in read_lines(path):
            source = Path(line.source.replace("\\", "/"))
            self._by_name[source.name].append((source, line))
            named.update(line.detections.labels[line.detections.kinds != UNKNOWN].tolist())
        if not self._by_name:
            raise InputError(f"{path} is empty: `cgs detect` writes a line for a frame with no detections too")
        self.about = {"detections": str(path)}
        self.classes: Collection[str] = sorted(named)

    def observe(self, name: str, truths: Sequence[Truth], on_error: OnError) -> Observed:
        tally = Tally()
        if not any(truth.sample.path.name in self._by_name for truth in truths):
            return Observed({}, {}, [])
        for truth in truths:
            try:
                line = self._line(truth.sample.path)
                truth.sample.check_size(line.width, line.height)
                tally.add(truth, Views(line.detections, line.detections, line.detections), truth.clear_ground())
            except InputError as error:
                on_error(error)
        return Observed({self._path.stem: tally}, {}, [])

    def _line(self, image: Path) -> DetectionLine:
        """The line whose source ends most like the image's path, since the file may come from another machine."""
        fits = [(_likeness(source, image), line) for source, line in self._by_name.get(image.name, [])]
        most = max((likeness for likeness, _ in fits), default=0)
        best = [line for likeness, line in fits if likeness == most > 0]
        if len(best) != 1:
            raise InputError(f"{self._path} has {len(best) or 'no'} lines for {image}")
        return best[0]


def _likeness(source: Path, image: Path) -> int:
    """How many last parts of the two paths agree; 0 for what is plainly another picture of the same name."""
    if source.is_file() and image.is_file() and source.stat().st_size != image.stat().st_size:
        return 0
    ours, theirs = (reversed(path.absolute().parts) for path in (source, image))
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(ours, theirs, strict=False))))
