"""`cgs calibrate`."""

import argparse
from contextlib import closing
from pathlib import Path

from cgs_perception.cli.options import add_detector_options, add_drive_options, positive, rate, seed, share
from cgs_perception.errors import InputError
from cgs_perception.storage import refuse_existing
from cgs_perception.training.recipe import DEFAULT_CONTEXT, DEFAULT_DETECTOR, DEFAULT_STEM, Recipe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("datasets", nargs="*", type=Path, metavar="DATASET", help="COCO-format data, ADE20K or CamVid")
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="the new bundle")
    parser.add_argument(
        "--road-data", nargs="+", type=Path, default=(), metavar="DATASET", help="sets for the road network alone"
    )
    add_detector_options(parser)
    network = parser.add_argument_group(
        "the network (with --model, that bundle's is kept, and only its views can change)"
    )
    network.add_argument("--detector", metavar="NAME", help=f"a hub name or folder (default: {DEFAULT_DETECTOR})")
    network.add_argument("--context", metavar="NAME", help=f"a DINOv2, or `none` (default: {DEFAULT_CONTEXT})")
    network.add_argument("--stem", metavar="NAME", help=f"the road network's ResNet (default: {DEFAULT_STEM})")
    network.add_argument(
        "--embedding-from",
        type=Path,
        metavar="BUNDLE",
        help="keep its embedding, so that its taught classes carry over",
    )
    network.add_argument("--no-band", action="store_true", help="one view, at --input-size, as in the fast preset")
    network.add_argument("--input-size", nargs=2, type=positive, metavar=("SHORT", "LONG"), help="default: 800 1333")
    network.add_argument("--crops", type=positive, help="synthetic crops for the head, 0.6 MB of disk each")
    network.add_argument("--steps", type=positive, help="the head's training steps")
    rest = parser.add_argument_group("the later stages")
    rest.add_argument("--int8", action="store_true", help="let CPUs run it in INT8; check it with `cgs verify`")
    rest.add_argument(
        "--images", type=positive, default=Recipe.images, help="labelled images for prototypes and NAN-SPOT"
    )
    rest.add_argument("--synthetic-frames", type=positive, help="held-out frames for objectness")
    rest.add_argument("--false-alarms", type=rate, default=Recipe.false_alarms, help="a frame (default: %(default)s)")
    rest.add_argument("--unknown-threshold", type=share, metavar="S", help="one chosen elsewhere, in place of that")
    rest.add_argument("--terms", help="what the data's licences allow, for the manifest")
    rest.add_argument("--seed", type=seed, default=0)
    drive = parser.add_argument_group(
        "in place of data sets: choose --model's threshold from a drive without obstacles"
    )
    add_drive_options(drive)
    drive.add_argument("--phantoms-per-hour", type=rate, metavar="RATE")
    drive.add_argument("--ignore-mask", type=Path, metavar="FILE", help="the one that the vehicle will use")


def run(args: argparse.Namespace) -> int:
    if bool(args.datasets) == bool(args.clear_drive) or bool(args.clear_drive) != bool(args.phantoms_per_hour):
        raise InputError("give either data sets, or --clear-drive with --phantoms-per-hour")
    fixed = ["detector", "context", "stem", "embedding_from", "crops", "steps"]
    fixed += ["input_size", "no_band", "road_data", "unknown_threshold"] if args.clear_drive else []
    if (args.model or args.clear_drive) and (given := [name for name in fixed if getattr(args, name)]):
        raise InputError(f"--{given[0].replace('_', '-')} has no effect here, since the bundle's network is kept")
    if args.input_size and not 32 <= args.input_size[0] <= args.input_size[1] <= 4096:
        raise InputError("--input-size takes the short side, then the long one, each from 32 to 4096")
    refuse_existing(args.output)
    if args.clear_drive:
        _from_drive(args)
    else:
        _from_datasets(args)
    return 0


def _from_datasets(args: argparse.Namespace) -> None:
    from cgs_perception.training.calibration import calibrate

    recipe = Recipe(
        datasets=tuple(args.datasets),
        road_data=tuple(args.road_data),
        detector=args.detector or DEFAULT_DETECTOR,
        context=None if args.context == "none" else args.context or DEFAULT_CONTEXT,
        stem=args.stem or DEFAULT_STEM,
        embedding_from=args.embedding_from,
        band=not args.no_band,
        input_size=(args.input_size[0], args.input_size[1]) if args.input_size else None,
        int8=args.int8,
        head_from=args.model,
        crops=args.crops,
        steps=args.steps,
        images=args.images,
        synthetic_frames=args.synthetic_frames,
        false_alarms=args.false_alarms,
        unknown_threshold=args.unknown_threshold,
        terms=args.terms,
        backend=args.backend,
        seed=args.seed,
    )
    limits = calibrate(recipe, args.output).manifest.thresholds["fused"]
    print(f"Wrote {args.output}: known boxes from {limits.known:.2f}, unknown ones from {limits.unknown:.3f}")


def _from_drive(args: argparse.Namespace) -> None:
    from cgs_perception.detector import Detector
    from cgs_perception.media.ignore_mask import read_ignore_mask
    from cgs_perception.media.sources import read_frames
    from cgs_perception.training.clear_drive import choose_threshold, with_threshold

    pictures = args.output.with_name(f"{args.output.name}.phantoms")
    refuse_existing(pictures)
    ignore = read_ignore_mask(args.ignore_mask) if args.ignore_mask else None
    frames = read_frames(args.clear_drive, topic=args.topic)
    with closing(Detector.load(args.model, args.backend)) as detector:
        result, tally = choose_threshold(detector, frames, args.phantoms_per_hour, args.fps, ignore)
    with_threshold(detector.bundle, result, args.output)
    print(f"Wrote {args.output}: unknown boxes from {result.threshold:.3f} (was {detector.thresholds.unknown:.3f})")
    print(f"{result.phantoms} phantoms in {60 * result.hours:.1f} minutes: under {result.proven_per_hour:.1f} an hour")
    if result.phantoms:
        tally.write(pictures)
        print(f"Their pictures are in {pictures}")
    if result.proven_per_hour > args.phantoms_per_hour:
        print(
            f"The drive is too short to prove your rate: that takes at least {180 / args.phantoms_per_hour:.0f} minutes"
        )
