"""`cgs evaluate`: accuracy on labelled data, as tables, JSON and a page."""

import argparse
from contextlib import ExitStack, closing
from pathlib import Path

from cgs_perception.bundle import Bundle
from cgs_perception.cli.batch import Failures
from cgs_perception.cli.options import add_detector_options
from cgs_perception.decision.kinds import Decision
from cgs_perception.decision.settings import METHODS
from cgs_perception.detector import Detector
from cgs_perception.errors import InputError
from cgs_perception.media.datasets import label_files, load_dataset
from cgs_perception.media.ignore_mask import read_ignore_mask
from cgs_perception.media.weather import CONDITIONS


def budget(text: str) -> float:
    if not 0 <= float(text) <= 100:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 100")
    return float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("datasets", nargs="+", type=Path, metavar="DATASET", help="COCO or CODA sets")
    parser.add_argument("--output", type=Path, metavar="DIR", help="where to write report.json and report.html")
    parser.add_argument("--detections", type=Path, metavar="F.jsonl", help="score this `cgs detect` file instead")
    parser.add_argument("--method", action="append", choices=METHODS, help="may be repeated (default: all)")
    parser.add_argument("--weather", action="store_true", help=f"also under synthetic {', '.join(CONDITIONS)}")
    parser.add_argument("--ablation", action="store_true", help="also refit NAN-SPOT's forest without each feature")
    parser.add_argument("--budget", type=budget, default=0.2, metavar="N", help="false alarms a frame (default: 0.2)")
    parser.add_argument("--ignore-mask", type=Path, metavar="FILE", help="an image or polygons: bonnet and mirrors")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier report")
    add_detector_options(parser)


def run(args: argparse.Namespace) -> int:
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
