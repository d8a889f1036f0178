"""The detector under the vehicle profile, with boxes for Autoware's ROI fusion."""

import re
import runpy
from pathlib import Path

DETECTOR = runpy.run_path(str(Path(__file__).with_name("detector.launch.py")))
ARGUMENTS = DETECTOR["ARGUMENTS"] | {
    "cameras": ("camera0=/sensing/camera/camera0/image_rect_color", "Each camera's name and image topic."),
    "vehicle": ("true", DETECTOR["ARGUMENTS"]["vehicle"][1]),
    "mode": ("beside", "beside Autoware's own 2D detector, or replace it."),
    "label_map": (str(DETECTOR["CONFIG"] / "autoware_labels.yaml"), "The file that maps classes to Autoware's labels."),
}


def generate_launch_description():
    return DETECTOR["describe"](ARGUMENTS, processes)


def processes(context):
    given = context.launch_configurations
    if given["mode"] not in ("beside", "replace"):
        raise RuntimeError(f"mode is {given['mode']}, but must be beside or replace")
    remappings = in_place_of_autowares(DETECTOR["cameras_of"](given)) if given["mode"] == "replace" else []
    return DETECTOR["processes"](context, {"autoware": given["mode"], "label_map": given["label_map"]}, remappings)


def in_place_of_autowares(cameras):
    """camera3 publishes rois3."""
    numbers = [re.search(r"\d*$", name)[0] for name in cameras]
    if not numbers or not all(numbers) or len(set(numbers)) < len(numbers):
        raise RuntimeError(f"cameras has {list(cameras)}, but to replace, each name must end in its Autoware number")
    return [
        (f"~/{name}/rois", f"/perception/object_recognition/detection/rois{number}")
        for name, number in zip(cameras, numbers, strict=True)
    ]
