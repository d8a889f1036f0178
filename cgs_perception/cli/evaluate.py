"""`cgs evaluate`: accuracy on labelled data, as tables, JSON and a page; or phantoms on a drive."""

import argparse
from contextlib import ExitStack, closing
from pathlib import Path

from tqdm import tqdm

from cgs_perception.bundle import Bundle
from cgs_perception.cli.batch import Failures
from cgs_perception.cli.options import add_detector_options, add_drive_options
from cgs_perception.decision.kinds import Decision
from cgs_perception.decision.settings import METHODS
from cgs_perception.detector import Detector
from cgs_perception.errors import InputError
from cgs_perception.media.datasets import label_files, load_dataset
from cgs_perception.media.detecting import detect_frames
from cgs_perception.media.ignore_mask import read_ignore_mask
from cgs_perception.media.sources import read_frames
from cgs_perception.media.weather import CONDITIONS


def budget(text: str) -> float:
    if not 0 <= float(text) <= 100:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 100")
    return float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("datasets", nargs="*", type=Path, metavar="DATASET", help="COCO or CODA sets")
    parser.add_argument("--output", type=Path, metavar="DIR", help="where to write the report")
    parser.add_argument("--detections", type=Path, metavar="F.jsonl", help="score this `cgs detect` file instead")
    parser.add_argument("--method", action="append", choices=METHODS, help="may be repeated (default: all)")
    parser.add_argument("--weather", action="store_true", help=f"also under synthetic {', '.join(CONDITIONS)}")
    parser.add_argument("--ablation", action="store_true", help="also refit NAN-SPOT's forest without each feature")
    parser.add_argument("--budget", type=budget, default=0.2, metavar="N", help="false alarms a frame (default: 0.2)")
    parser.add_argument("--ignore-mask", type=Path, metavar="FILE", help="an image or polygons: bonnet and mirrors")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier report")
    add_detector_options(parser)
    add_drive_options(parser.add_argument_group("in place of data sets: count phantoms on a drive without obstacles"))


def run(args: argparse.Namespace) -> int:
    if bool(args.datasets) == bool(args.clear_drive):
        raise InputError("give either data sets or --clear-drive")
    return _on_drive(args) if args.clear_drive else _on_datasets(args)


def _on_drive(args: argparse.Namespace) -> int:
    from cgs_perception.evaluation.drives import DriveTally, as_drive, check_output

    for option in ("detections", "method", "weather", "ablation"):
        if getattr(args, option):
            raise InputError(f"--{option} needs labels, so it cannot go with --clear-drive")
    if args.output:
        check_output(args.output, overwrite=args.overwrite)
    failures, tally = Failures("evaluate"), DriveTally()
    ignore = read_ignore_mask(args.ignore_mask) if args.ignore_mask else None
    frames = as_drive(read_frames(args.clear_drive, topic=args.topic, on_error=failures), args.fps)
    with closing(Detector.load(args.model, args.backend)) as detector:
        for result in tqdm(detect_frames(detector, frames, failures, ignore=ignore), leave=False, disable=None):
            tally.add(*result)
    print("\n".join(f"{name}: {value}" for name, value in tally.figures.items()))
    if args.output:
        tally.write(args.output)
        print(f"\nwrote {args.output}")
    return failures.exit_status()


def _on_datasets(args: argparse.Namespace) -> int:
    from cgs_perception.evaluation.from_detector import DetectorObserver, Plan
    from cgs_perception.evaluation.from_file import FileObserver
    from cgs_perception.evaluation.protocol import Observer, evaluate
    from cgs_perception.evaluation.report import ReportFiles
    from cgs_perception.evaluation.tables import tables

    for option in ("method", "weather", "ablation", "ignore_mask"):
        if args.detections and getattr(args, option):
            raise InputError(f"--{option.replace('_', '-')} needs the detector, so it cannot go with --detections")
    inputs = [file for path in args.datasets for file in label_files(path)] + [args.detections or Path()]
    files = ReportFiles(args.output, inputs, overwrite=args.overwrite) if args.output else None
    failures, datasets = Failures("evaluate"), []
    for path in args.datasets:
        try:
            datasets.append(load_dataset(path))
        except InputError as error:
            failures(error)
    if not datasets:
        return 1

    with ExitStack() as stack:
        observer: Observer
        if args.detections:
            observer = FileObserver(args.detections, Decision(Bundle.load(args.model)).classes)
        else:
            plan = Plan(
                methods=list(dict.fromkeys(args.method or ())),
                conditions=list(CONDITIONS) if args.weather else [],
                ablation=args.ablation,
                ignore=read_ignore_mask(args.ignore_mask) if args.ignore_mask else None,
            )
            observer = DetectorObserver(stack.enter_context(closing(Detector.load(args.model, args.backend))), plan)
        evaluation = evaluate(datasets, observer, budget=args.budget, on_error=failures)

    print("\n\n".join(table.as_text() for table in tables(evaluation)))
    if files:
        files.write(evaluation)
        print(f"\nwrote {files.json} and {files.html}")
    return failures.exit_status()
