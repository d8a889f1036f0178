"""Options that several commands share."""

import argparse
from pathlib import Path

from cgs_perception.decision.settings import METHODS
from cgs_perception.runtime import BACKENDS


def share(text: str) -> float:
    """An argparse type for a number from 0 to 1."""
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1")
    return float(text)


def positive(text: str) -> int:
    """An argparse type for a count of at least 1."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not at least 1")
    return int(text)


def rate(text: str) -> float:
    """An argparse type for a number above 0."""
    if not 0 < float(text) < 1e6:
        raise argparse.ArgumentTypeError(f"{text} is not a number above 0")
    return float(text)


def seed(text: str) -> int:
    """An argparse type for a seed that NumPy, torch and scikit-learn all take."""
    if not 0 <= int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and {2**31 - 1}")
    return int(text)


def add_detector_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", type=Path, metavar="BUNDLE", help="a bundle folder, or a shipped one: default or fast"
    )
    parser.add_argument("--backend", choices=BACKENDS, default="auto", help="default: auto, the first that passes")


def add_drive_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--clear-drive", nargs="+", type=Path, metavar="INPUT", help="bags, videos or folders")
    group.add_argument("--fps", type=rate, help="the frame rate of a folder of images")
    group.add_argument("--topic", help="the image topic of a bag")


def add_decision_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--method", choices=METHODS, default=METHODS[0], help="how unknowns are scored")
    parser.add_argument("--ignore-mask", type=Path, metavar="FILE", help="an image or polygons: bonnet and mirrors")


def add_sensor_options(parser: argparse.ArgumentParser) -> None:
    for option, sensor in (("--points", "lidar"), ("--odom", "odometry")):
        parser.add_argument(option, metavar="TOPIC", help=f"the bag's {sensor}, if it has several; '' for none")
