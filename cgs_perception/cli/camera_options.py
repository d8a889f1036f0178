"""The options that say where a camera is and how it sees, for the commands that give or record metres."""

import argparse
from pathlib import Path

from cgs_perception.cli.options import add_sensor_options
from cgs_perception.errors import InputError
from cgs_perception.media.camera_file import CameraFile, read_camera_file
from cgs_perception.media.surveying import Survey
from cgs_perception.scene.pose import CameraPose
from cgs_perception.scene.surveyor import Mount


def add_camera_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--calibration", type=Path, metavar="F.yaml", help="as ROS's camera_calibration saves it")
    parser.add_argument("--height", type=float, metavar="M", help="the camera's height above the road")
    parser.add_argument("--pitch", type=float, default=0.0, metavar="DEG", help="with --height, how far it looks down")


def add_survey_options(parser: argparse.ArgumentParser) -> None:
    add_camera_options(parser)
    parser.add_argument("--base-frame", default=Mount.base_frame, help="of a bag's transforms (default: %(default)s)")
    parser.add_argument("--road-z", type=float, default=0.0, metavar="M", help="the road's height in that frame")
    add_sensor_options(parser)


def calibration_of(args: argparse.Namespace) -> CameraFile | None:
    return read_camera_file(args.calibration) if args.calibration else None


def pose_of(args: argparse.Namespace) -> CameraPose | None:
    if args.pitch and not args.height:
        raise InputError("--pitch has no effect without --height")
    return CameraPose.from_height(args.height, args.pitch) if args.height is not None else None


def survey_of(args: argparse.Namespace) -> Survey:
    mount = Mount(args.base_frame, args.height if pose_of(args) else 0.0, args.pitch, args.road_z)
    return Survey(calibration_of(args), mount, points=args.points, odom=args.odom)
