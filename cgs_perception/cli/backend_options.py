"""The options of the commands that examine a back end."""

import argparse

from cgs_perception.cli.options import add_detector_options


def add_backend_options(parser: argparse.ArgumentParser) -> None:
    add_detector_options(parser)
    parser.add_argument("--gpu-id", type=int, default=0, metavar="N", help="which GPU (default: 0)")
