"""`cgs export`: engines ahead of time, and deployment folders."""

import argparse
from pathlib import Path

from cgs_perception.bundle import Bundle
from cgs_perception.cli.backend_options import add_backend_options
from cgs_perception.deployment import build_ahead, write_onnx


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_backend_options(parser)
    target = parser.add_mutually_exclusive_group()
    target.add_argument("--output", type=Path, metavar="DIR", help="also write the bundle, weights and engines here")
    target.add_argument("--onnx", type=Path, metavar="FILE", help="write the FP16 ONNX graph instead of building")


def run(args: argparse.Namespace) -> int:
    bundle = Bundle.load(args.model)
    if args.onnx:
        write_onnx(bundle, args.onnx)
        print(f"Wrote {args.onnx}")
        return 0
    print(f"Built and checked: {build_ahead(bundle, args.backend, gpu_id=args.gpu_id, output=args.output)}")
    if args.output:
        print(f"Wrote {args.output}: use it as the bundle on the vehicle\nTerms: {bundle.manifest.terms}")
    return 0
