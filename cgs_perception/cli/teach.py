"""`cgs teach`."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from cgs_perception.bundle import Bundle, TaughtClass
from cgs_perception.cli.options import add_detector_options, positive, seed
from cgs_perception.decision.phantoms import Phantoms, without_phantoms
from cgs_perception.errors import InputError
from cgs_perception.mining.folder import is_mining_folder
from cgs_perception.storage import refuse_existing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument(
        "dataset", nargs="?", type=Path, metavar="DATASET", help="COCO, YOLO, crops, or a mining folder"
    )
    action.add_argument(
        "--from", dest="source", type=Path, metavar="BUNDLE", help="carry that bundle's taught classes over to --model"
    )
    action.add_argument("--list", action="store_true", help="show --model's taught classes")
    action.add_argument("--remove", nargs="+", metavar="CLASS", help="write a bundle without these taught classes")
    action.add_argument("--remove-background", action="store_true", help="write one without background prototypes")
    parser.add_argument("--output", type=Path, metavar="DIR", help="the new bundle")
    parser.add_argument("--shots", type=positive, default=10, metavar="K", help="boxes for each class (default: 10)")
    parser.add_argument("--seed", type=seed, default=0, metavar="N", help="which boxes are drawn")
    parser.add_argument("--only", nargs="+", default=(), metavar="CLASS", help="teach just these")
    parser.add_argument(
        "--replace", nargs="+", default=(), metavar="CLASS", help="protected classes that they may rename"
    )
    parser.add_argument(
        "--background", action="store_true", help="also silence unknowns like a mining folder's non-obstacles"
    )
    add_detector_options(parser)


def run(args: argparse.Namespace) -> int:
    bundle = Bundle.load(args.model)
    if args.list:
        _report(bundle.manifest.taught)
        _report_background(bundle)
        return 0
    if not args.output:
        raise InputError("--output must name the new bundle, since a bundle is never changed in place")
    refuse_existing(args.output)
    if args.background and not (args.dataset and is_mining_folder(args.dataset)):
        raise InputError("--background takes a mining folder, whose groups were marked in `cgs review`")
    if args.remove_background:
        without_phantoms(bundle).derive(args.output, {})
    elif args.source:
        from cgs_perception.training.teaching.carrying import carry_over

        _report(carry_over(Bundle.load(args.source), bundle, args.output, args.seed))
    elif args.remove:
        from cgs_perception.training.teaching.syllabus import Syllabus

        syllabus = Syllabus(bundle)
        for name in args.remove:
            syllabus.remove(name)
        syllabus.write(args.output)
    else:
        _teach(bundle, args)
    print(f"Wrote {args.output}")
    return 0


def _teach(bundle: Bundle, args: argparse.Namespace) -> None:
    from cgs_perception.media.examples import load_examples
    from cgs_perception.training.teaching.lesson import NothingToTeachError, teach

    if is_mining_folder(args.dataset):
        from cgs_perception.mining.lessons import Lessons

        lessons = Lessons(args.dataset)
        if not (lessons.named or args.background):
            raise InputError(f"{args.dataset} has no named group: name some with `cgs review`, or pass --background")
        dataset, bundle = (
            lessons.dataset(),
            lessons.with_background(bundle, args.backend) if args.background else bundle,
        )
    else:
        dataset = load_examples(args.dataset)
    options = {"shots": args.shots, "seed": args.seed, "only": args.only, "replaces": args.replace}
    try:
        _report(teach(bundle, dataset, args.output, backend=args.backend, **options))
    except NothingToTeachError:
        if not args.background:
            raise
        bundle.derive(args.output, {})
    _report_background(bundle)


def _report_background(bundle: Bundle) -> None:
    if count := len(Phantoms.of(bundle)):
        print(f"Background prototypes: {count}")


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
