"""Starts the detector, and plays a bag to it if one is named. Imports nothing of the package: `python` may differ."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction
from launch_ros.actions import Node

from launch import LaunchDescription

NODE_NAME = "cgs_detector"
ARGUMENTS = {
    "image": ("image", "The camera's image topic, raw or compressed."),
    "bundle": ("", "The bundle's folder, in place of the parameter file's."),
    "backend": ("", "auto, tensorrt, cuda or cpu, in place of the parameter file's."),
    "params_file": (str(Path(__file__).parents[1] / "config" / "detector.yaml"), "The parameter file."),
    "python": ("python3", "The interpreter that has the package's dependencies."),
    "use_sim_time": ("false", "Take the time from /clock, which the bag then supplies."),
    "bag": ("", "A bag to play to the node in real time."),
    "bag_topic": ("", "The bag's image topic, where it has several."),
}
BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, (default, meaning) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=processes)])


def processes(context):
    given = context.launch_configurations
    python, params_file = (Path(given[name]).expanduser() for name in ("python", "params_file"))
    if not params_file.is_file():  # launch_ros would only warn, and start on the defaults.
        raise RuntimeError(f"params_file {params_file} is not a file")
    sim_time = BOOLEANS.get(given["use_sim_time"].lower())
    if sim_time is None:
        raise RuntimeError(f"use_sim_time is {given['use_sim_time']}, but must be true or false")

    overrides = {name: given[name] for name in ("bundle", "backend") if given[name]}
    detector = Node(
        executable=str(python),
        exec_name="detector",
        arguments=["-m", "cgs_perception.ros"],
        # With both, the overrides are filed under the node's full name, and so win over any key of the file.
        name=NODE_NAME,
        namespace="",
        parameters=[str(params_file), overrides | ({"use_sim_time": True} if sim_time else {})],
        remappings=[("image", given["image"])],
        output="screen",
        on_exit=fail_on_crash,
    )
    if not given["bag"]:
        return [detector]
    replay = [str(python), "-m", "cgs_perception.cli", "replay", f"--node={given.get('ros_namespace', '')}/{NODE_NAME}"]
    replay += ["--clock"] if sim_time else []
    replay += [f"--topic={given['bag_topic']}"] if given["bag_topic"] else []
    replay += ["--", str(Path(given["bag"]).expanduser())]
    return [detector, ExecuteProcess(cmd=replay, name="replay", output="screen")]


def fail_on_crash(event, context):
    """`ros2 launch` exits with 0 whatever became of its processes, unless a handler raises."""
    if event.returncode and not context.is_shutdown:
        raise RuntimeError(f"the detector ended with status {event.returncode}")
