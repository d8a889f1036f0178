"""The detector under the vehicle profile, for the costmap layer and collision monitor of config/nav2.yaml."""

import runpy
from pathlib import Path

DETECTOR = runpy.run_path(str(Path(__file__).with_name("detector.launch.py")))
ARGUMENTS = DETECTOR["ARGUMENTS"] | {
    "vehicle": ("true", DETECTOR["ARGUMENTS"]["vehicle"][1]),
    "base_frame": ("", "The robot's frame, in place of the parameter file's."),
    "height_m": ("", "The camera's height above the floor, where /tf_static does not hold its pose."),
    "pitch_deg": ("", "With a height, how far the camera looks down."),
}


def generate_launch_description():
    return DETECTOR["describe"](ARGUMENTS, processes)


def processes(context):
    given = context.launch_configurations
    parameters = {"base_frame": given["base_frame"]} if given["base_frame"] else {}
    for name in ("height_m", "pitch_deg"):
        try:
            parameters |= {name: float(given[name])} if given[name] else {}
        except ValueError:
            raise RuntimeError(f"{name} is {given[name]}, but must be a number such as 1.5") from None
    return DETECTOR["processes"](context, parameters)
