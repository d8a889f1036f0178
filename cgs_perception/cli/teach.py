"""`cgs teach`."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from cgs_perception.bundle import Bundle, TaughtClass
from cgs_perception.cli.options import add_detector_options, positive, seed
from cgs_perception.errors import InputError
from cgs_perception.storage import refuse_existing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("dataset", nargs="?", type=Path, metavar="DATASET", help="COCO, YOLO, or folders of crops")
    action.add_argument("--list", action="store_true", help="show --model's taught classes")
    action.add_argument("--remove", nargs="+", metavar="CLASS", help="write a bundle without these taught classes")
    parser.add_argument("--output", type=Path, metavar="DIR", help="the new bundle")
    parser.add_argument("--shots", type=positive, default=10, metavar="K", help="boxes for each class (default: 10)")
    parser.add_argument("--seed", type=seed, default=0, metavar="N", help="which boxes are drawn")
    parser.add_argument("--only", nargs="+", default=(), metavar="CLASS", help="teach just these")
    parser.add_argument(
        "--replace", nargs="+", default=(), metavar="CLASS", help="protected classes that they may rename"
    )
    add_detector_options(parser)


def run(args: argparse.Namespace) -> int:
    bundle = Bundle.load(args.model)
    if args.list:
        _report(bundle.manifest.taught)
        return 0
    if not args.output:
        raise InputError("--output must name the new bundle, since a bundle is never changed in place")
    refuse_existing(args.output)
    from cgs_perception.media.examples import load_examples
    from cgs_perception.training.teaching.lesson import teach
    from cgs_perception.training.teaching.syllabus import Syllabus

    if args.remove:
        syllabus = Syllabus(bundle)
        for name in args.remove:
            syllabus.remove(name)
        syllabus.write(args.output)
    else:
        options = {"shots": args.shots, "seed": args.seed, "only": args.only, "replaces": args.replace}
        _report(teach(bundle, load_examples(args.dataset), args.output, backend=args.backend, **options))
    print(f"Wrote {args.output}")
    return 0


def _report(classes: Iterable[TaughtClass]) -> None:
    lines, warnings = [], []
    for each in classes:
        estimate = "one example gives no estimate"
        if each.recall is not None:
            estimate = f"left out in turn: recall {each.recall:.2f}, precision {each.precision:.2f}"
        renames = f"; may rename {', '.join(each.replaces)}" if each.replaces else ""
        lines.append(f"{each.name}: {each.examples} examples, threshold {each.threshold:.2f}; {estimate}{renames}")
        if each.collides_with:
            warnings.append(
                f"{each.name} collides with {each.collides_with}: half its examples or more lie about as near to it"
            )
        if missed := each.examples - each.proposed:
            warnings.append(
                f"{each.name}: {missed} examples get no candidate box, so only the search can find such ones"
            )
    print("\n".join(lines) or "No taught classes")
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
