"""The commands that users wait for, on generated inputs."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from cgs_perception.benchmarks.inputs import FULL_HD, pan, write_coda, write_pictures
from cgs_perception.benchmarks.rows import Row
from cgs_perception.detections import Frame
from cgs_perception.detector import Detector
from cgs_perception.evaluation.from_file import FileObserver
from cgs_perception.evaluation.protocol import evaluate
from cgs_perception.evaluation.report import ReportFiles
from cgs_perception.media.bag_writer import read_shots, write_bag
from cgs_perception.media.datasets import load_dataset
from cgs_perception.media.detecting import detect_frames
from cgs_perception.media.outputs import Outputs
from cgs_perception.media.sources import find_sources, read_sources
from cgs_perception.media.videos import write_video

_FRAMES = (30, 600)
_SAMPLE = 10


def detect_rows(detector: Detector, seconds: float = 12) -> Iterator[Row]:
    """`cgs detect --output --draw` at 1080p for about that long on each kind of input, beside the detector alone."""
    sample = list(pan(_SAMPLE, FULL_HD))
    detector.detect(sample[0])
    before = _rate(detector, sample)
    count = min(max(round(seconds * before), _FRAMES[0]), _FRAMES[1])
    with TemporaryDirectory(prefix="cgs-bench-") as name:
        folder = Path(name)
        pictures = write_pictures(folder / "pictures", pan(count, FULL_HD))
        write_bag(folder / "bag", read_shots(pictures), compressed=True, still_gap_ns=10**8)
        with write_video(folder / "video.mp4") as add:
            for rgb in pan(count, FULL_HD):
                add(rgb)
        for what, source, drawn in (
            ("a folder, drawn as pictures", pictures, "drawn"),
            ("a video, drawn as a video", folder / "video.mp4", "drawn.mp4"),
            ("a bag of JPEG frames, drawn as a video", folder / "bag", "drawn.mp4"),
        ):
            start, sources = time.perf_counter(), find_sources([source])
            outputs = Outputs(folder / "found.jsonl", folder / drawn, sources, overwrite=True)
            outputs.write(detect_frames(detector, read_sources(sources)))
            rate, after = count / (time.perf_counter() - start), _rate(detector, sample)
            yield Row(f"cgs detect on {what}", rate, "frames/s", (before + after) / 2, "the detector alone")
            before = after


def evaluate_rows(images: int = 4884) -> Iterator[Row]:
    """`cgs evaluate --detections --output`, by default at CODA's size, with 100 detections an image."""
    with TemporaryDirectory(prefix="cgs-bench-") as name:
        labels, detections = write_coda(Path(name), images)
        start, dataset = time.perf_counter(), load_dataset(labels)
        ReportFiles(Path(name) / "report").write(evaluate([dataset], FileObserver(detections, ())))
        seconds, boxes = time.perf_counter() - start, sum(len(sample.boxes_xyxy) for sample in dataset.samples)
    yield Row(f"cgs evaluate on {images:,} images with {boxes:,} boxes, detections given", seconds, "s")


def _rate(detector: Detector, frames: list[Frame]) -> float:
    start = time.perf_counter()
    for rgb in frames:
        detector.detect(rgb)
    return len(frames) / (time.perf_counter() - start)
