"""`cgs detect`: images, folders, videos and bags to JSON lines and drawings."""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from tqdm import tqdm

from cgs_perception.cli.batch import Failures
from cgs_perception.cli.camera_options import add_survey_options, survey_of
from cgs_perception.cli.options import add_decision_options, add_detector_options, share
from cgs_perception.decision.settings import Settings
from cgs_perception.detections import KNOWN, TAUGHT, UNKNOWN
from cgs_perception.detector import Detector
from cgs_perception.media.detecting import detect_frames
from cgs_perception.media.ignore_mask import read_ignore_mask
from cgs_perception.media.images import IMAGE_SUFFIXES
from cgs_perception.media.outputs import Outputs, Result
from cgs_perception.media.sources import find_sources, read_sources
from cgs_perception.media.surveying import with_metres
from cgs_perception.scene.pipeline import Pipeline
from cgs_perception.scene.road_seen import DRIVABLE
from cgs_perception.scene.tracking import TrackerSettings
from cgs_perception.scene.visibility import BLIND, DEGRADED


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="images, folders, videos or bags")
    parser.add_argument(
        "--output", type=Path, metavar="FILE", help="JSON lines (default: standard output), or an .mcap"
    )
    parser.add_argument("--draw", type=Path, metavar="PATH", help="a folder for pictures, or an .mp4, .mkv or .mov")
    parser.add_argument("--topic", help="the image topic, for a bag with several")
    parser.add_argument("--min-score", type=share, metavar="S", help="replaces every threshold; 0 for curves and mAP")
    parser.add_argument("--no-tracking", action="store_true", help="take a video's or bag's frames one by one")
    parser.add_argument(
        "--confirm-s",
        type=float,
        default=TrackerSettings.confirm_s,
        metavar="S",
        help="how long an unknown must persist in a video or bag (default: %(default)s)",
    )
    parser.add_argument(
        "--frozen-after-s", type=float, default=1.0, metavar="S", help="one picture for this long is frozen; 0: never"
    )
    parser.add_argument("--drivable", choices=DRIVABLE, default="road", help="paved adds footways and indoor floors")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier output")
    add_survey_options(parser)
    add_detector_options(parser)
    add_decision_options(parser)


def run(args: argparse.Namespace) -> int:
    failures = Failures("detect")
    sources = find_sources(args.inputs, failures)
    if not sources:
        return 1
    outputs = Outputs(args.output, args.draw, sources, overwrite=args.overwrite)
    ignore = read_ignore_mask(args.ignore_mask) if args.ignore_mask else None
    total = len(sources) if all(path.suffix.lower() in IMAGE_SUFFIXES for path in sources) else None
    tracking = None if args.no_tracking else TrackerSettings(confirm_s=args.confirm_s)
    options = {"min_score": args.min_score, "frozen_after_s": args.frozen_after_s, "drivable": args.drivable}
    new_pipeline = partial(Pipeline, tracking, **options)
    new_pipeline()  # A wrong setting is refused before the network is loaded.
    survey = survey_of(args)
    counts: Counter[str] = Counter()

    def results(detector: Detector) -> Iterator[Result]:
        frames = read_sources(sources, topic=args.topic, on_error=failures)
        found = detect_frames(detector, frames, failures, new_pipeline=new_pipeline, ignore=ignore)
        for frame, outcome in tqdm(
            with_metres(found, survey, failures), total=total, unit="frame", leave=False, disable=None
        ):
            counts.update(["frames", outcome.visibility.state, *outcome.published.kinds.tolist()])
            yield frame, outcome

    with closing(Detector.load(args.model, args.backend, settings=Settings(args.method))) as detector:
        if ignore:
            ignore.check_classes(detector.classes)
        backend, start = detector.backend.name, time.perf_counter()
        outputs.write(results(detector))
        rate = counts["frames"] / (time.perf_counter() - start)
    boxes = ", ".join(f"{counts[kind]} {kind}" for kind in (KNOWN, TAUGHT, UNKNOWN))
    unseen = "".join(f"; {counts[state]} {state}" for state in (DEGRADED, BLIND) if counts[state])
    print(f"frames: {counts['frames']}, at {rate:.1f} a second on {backend}{unseen}; boxes: {boxes}", file=sys.stderr)
    return failures.exit_status()
