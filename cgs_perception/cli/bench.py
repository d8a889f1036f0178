"""`cgs bench`: a frame's time beside the stock `transformers` pipeline's."""

import argparse
import re
from contextlib import closing

from cgs_perception.cli.backend_options import add_backend_options
from cgs_perception.cli.options import positive
from cgs_perception.detector import Detector

_SIZES = ("1920x1080", "640x480", "1242x375", "3840x2160")


def frame_shape(text: str) -> tuple[int, int]:
    """An argparse type: `WIDTHxHEIGHT` to (height, width)."""
    sides = re.fullmatch(r"([1-9]\d{0,3})[x×]([1-9]\d{0,3})", text.lower())
    if not sides:
        raise argparse.ArgumentTypeError(f"{text} is not WIDTHxHEIGHT, each from 1 to 9999")
    return int(sides[2]), int(sides[1])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_backend_options(parser)
    parser.add_argument(
        "--sizes",
        nargs="+",
        type=frame_shape,
        default=[frame_shape(size) for size in _SIZES],
        metavar="WxH",
        help=f"default: {' '.join(_SIZES)}",
    )
    parser.add_argument("--runs", type=positive, metavar="N", help="for each row (default: 10 on a CPU, 200 on a GPU)")


def run(args: argparse.Namespace) -> int:
    from cgs_perception.evaluation.benchmark import benchmark  # Brings torch and transformers: not for `--help`.

    with closing(Detector.load(args.model, args.backend, gpu_id=args.gpu_id, allow_cpu=False)) as detector:
        runs = args.runs or (10 if detector.backend.name == "cpu" else 200)
        print(f"Detector: {detector.bundle.manifest.detector.name}\nBack end: {detector.backend_reason}")
        print(f"Runs for each row: {runs}\n")
        print(f"{'frame':<11}{'pipeline':<16}{'p50 ms':>9}{'p99 ms':>9}{'over FP32':>11}{'over faster':>13}")
        for row in benchmark(detector, args.sizes, runs, args.gpu_id):
            size, times = f"{row.shape[1]}x{row.shape[0]}", f"{row.latency.p50:>9.1f}{row.latency.p99:>9.1f}"
            print(f"{size:<11}{row.pipeline:<16}{times}{row.over_fp32:>10.2f}×{row.over_faster:>12.2f}×", flush=True)
    return 0
