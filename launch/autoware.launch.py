"""The detector under the vehicle profile, with objects for Autoware's tracker and boxes for its ROI fusion."""

import re
import runpy
from pathlib import Path

DETECTOR = runpy.run_path(str(Path(__file__).with_name("detector.launch.py")))
ARGUMENTS = DETECTOR["ARGUMENTS"] | {
    "cameras": ("camera0=/sensing/camera/camera0/image_rect_color", "Each camera's name and image topic."),
    "vehicle": ("true", DETECTOR["ARGUMENTS"]["vehicle"][1]),
    "mode": ("beside", "beside Autoware's own 2D detector, or replace it."),
    "label_map": (str(DETECTOR["CONFIG"] / "autoware_labels.yaml"), "The file that maps classes to Autoware's labels."),
    "points": ("/sensing/lidar/concatenated/pointcloud", DETECTOR["ARGUMENTS"]["points"][1]),
    "odom": ("/localization/kinematic_state", DETECTOR["ARGUMENTS"]["odom"][1]),
    "objects": ("/perception/object_recognition/detection/camera_only/objects", "The tracker's input for the objects."),
}


def generate_launch_description():
    return DETECTOR["describe"](ARGUMENTS, processes)


def processes(context):
    given = context.launch_configurations
    if given["mode"] not in ("beside", "replace"):
        raise RuntimeError(f"mode is {given['mode']}, but must be beside or replace")
    cameras = DETECTOR["cameras_of"](given)
    remappings = [(f"~/{name}/objects", given["objects"]) for name in cameras] or [("~/objects", given["objects"])]
    remappings += in_place_of_autowares(cameras) if given["mode"] == "replace" else []
    return DETECTOR["processes"](context, {"autoware": given["mode"]}, remappings, size_of_the_vehicle(given))


def size_of_the_vehicle(given):
    """From the parameters that Autoware's launch sets on every node, where this one is included in it."""
    known = dict(each for each in given.get("global_params", ()) if isinstance(each, tuple))
    lengths = {
        "front_m": ("wheel_base", "front_overhang"),
        "corridor_m": ("wheel_tread", "left_overhang", "right_overhang"),
    }
    return [{name: float(sum(map(known.get, parts)))} for name, parts in lengths.items() if set(parts) <= set(known)]


def in_place_of_autowares(cameras):
    """camera3 publishes rois3."""
    numbers = [re.search(r"\d*$", name)[0] for name in cameras]
    if not numbers or not all(numbers) or len(set(numbers)) < len(numbers):
        raise RuntimeError(f"cameras has {list(cameras)}, but to replace, each name must end in its Autoware number")
    return [
        (f"~/{name}/rois", f"/perception/object_recognition/detection/rois{number}")
        for name, number in zip(cameras, numbers, strict=True)
    ]
