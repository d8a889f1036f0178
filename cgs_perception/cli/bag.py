"""`cgs bag`: a data set, a folder of images or a video to a rosbag2."""

import argparse
import re
from pathlib import Path

from tqdm import tqdm

from cgs_perception.cli.batch import Failures
from cgs_perception.cli.camera_options import add_camera_options, calibration_of, pose_of
from cgs_perception.media.bag_writer import STILL_GAP_NS, read_shots, write_bag
from cgs_perception.media.frames import DEFAULT_RATE


def topic_name(text: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is not a ROS topic name, such as /front/image")
    return "/" + text.lstrip("/")


def frame_rate(text: str) -> float:
    if not 0.01 <= float(text) <= 1000:
        raise argparse.ArgumentTypeError(f"{text} is not between 0.01 and 1000")
    return float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="a COCO or CODA set, a folder or a video")
    parser.add_argument("out", type=Path, metavar="OUT", help="the bag's folder, which must not exist")
    parser.add_argument("--sequence", action="store_true", help="the images are consecutive frames of one camera")
    parser.add_argument("--rate", type=frame_rate, metavar="HZ", help=f"implies --sequence (default: {DEFAULT_RATE:g})")
    parser.add_argument("--compressed", action="store_true", help="write TOPIC/compressed: a much smaller bag")
    parser.add_argument("--topic", type=topic_name, default="/image", help="default: /image")
    parser.add_argument("--frame-id", default="camera", help="default: camera")
    add_camera_options(parser)


def run(args: argparse.Namespace) -> int:
    failures = Failures("bag")
    count = write_bag(
        args.out,
        tqdm(read_shots(args.dataset, failures), unit="frame", leave=False, disable=None),
        topic=args.topic,
        frame_id=args.frame_id,
        compressed=args.compressed,
        still_gap_ns=round(1e9 / (args.rate or DEFAULT_RATE)) if args.sequence or args.rate else STILL_GAP_NS,
        calibration=calibration_of(args),
        pose=pose_of(args),
    )
    print(f"wrote {args.out}, frames: {count}")
    return failures.exit_status()
