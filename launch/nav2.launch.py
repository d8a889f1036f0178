"""The detector under the vehicle profile, for the costmap layer and collision monitor of config/nav2.yaml."""

import runpy
from pathlib import Path

DETECTOR = runpy.run_path(str(Path(__file__).with_name("detector.launch.py")))
ARGUMENTS = DETECTOR["ARGUMENTS"] | {
    "vehicle": ("true", DETECTOR["ARGUMENTS"]["vehicle"][1]),
}


def generate_launch_description():
    return DETECTOR["describe"](ARGUMENTS, processes)


def processes(context):
    # A simulator's pictures have no noise, so a robot that stands still would seem to have a frozen camera.
    simulated = [{"frozen_after_s": 0.0}] if DETECTOR["flag"](context.launch_configurations, "use_sim_time") else []
    return DETECTOR["processes"](context, defaults=[DETECTOR["CONFIG"] / "nav2_detector.yaml", *simulated])
