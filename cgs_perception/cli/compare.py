"""`cgs compare`: what a new bundle loses and gains on recordings."""

import argparse
import tempfile
from pathlib import Path

from tqdm import tqdm

from cgs_perception.bundle import Bundle
from cgs_perception.cli.batch import Failures
from cgs_perception.cli.options import positive, share
from cgs_perception.evaluation.comparison import Limits, compare
from cgs_perception.evaluation.comparison_report import write_comparison
from cgs_perception.media.ignore_mask import read_ignore_mask
from cgs_perception.media.sources import find_sources, read_sources
from cgs_perception.runtime import BACKENDS


def limit(text: str) -> float:
    if not float(text) >= 0:
        raise argparse.ArgumentTypeError(f"{text} is not at least 0")
    return float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="a bundle folder, or the name of a shipped one, such as `default`")
    parser.add_argument("new", metavar="NEW", help="the bundle that is to replace it")
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="images, folders, videos or bags")
    parser.add_argument("--output", type=Path, metavar="DIR", help="for the pictures (default: a temporary folder)")
    parser.add_argument(
        "--pictures", type=positive, default=200, metavar="N", help="of the worst frames (default: 200)"
    )
    for name, kind, default, meaning in (
        ("lost", share, Limits.lost, "the share of OLD's boxes that may go"),
        ("gained", limit, Limits.gained, "the boxes a frame that may come"),
        ("protected", limit, Limits.protected, "the people and vehicles that may go or be renamed"),
    ):
        parser.add_argument(f"--max-{name}", type=kind, default=default, metavar="X", help=f"{meaning} ({default})")
    parser.add_argument("--topic", help="the image topic, for a bag with several")
    parser.add_argument("--backend", choices=BACKENDS, default="auto", help="default: auto, the first that passes")
    parser.add_argument("--ignore-mask", type=Path, metavar="FILE", help="an image or polygons: bonnet and mirrors")


def run(args: argparse.Namespace) -> int:
    old, new = Bundle.load(args.old), Bundle.load(args.new)
    ignore = read_ignore_mask(args.ignore_mask) if args.ignore_mask else None
    failures = Failures("compare")
    sources = find_sources(args.inputs, failures)
    if not sources:
        return 1
    output = args.output or Path(tempfile.mkdtemp(prefix="cgs-compare-"))
    frames = read_sources(sources, topic=args.topic, on_error=failures)
    changes = compare(old, new, tqdm(frames, unit="frame", leave=False, disable=None), args.backend, ignore)
    totals = write_comparison(changes, output, args.pictures)
    print(f"frames: {totals.frames}; boxes of {args.old}: {totals.old_boxes}")
    for verb, counts in (("lost", totals.lost), ("gained", totals.gained), ("renamed", totals.renamed)):
        labels = ", ".join(f"{count} {label}" for label, count in counts.most_common())
        print(f"{verb}: {labels or 'none'}")
    print(f"Wrote {output}")
    breaches = totals.breaches(Limits(args.max_lost, args.max_gained, args.max_protected))
    print("\n".join(f"FAIL: {breach}" for breach in breaches) or "Within the limits")
    return max(failures.exit_status(), bool(breaches))
