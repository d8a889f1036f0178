"""Starts the detector, and plays a bag to it if one is named. Imports nothing of the package: `python` may differ."""

import sys
from pathlib import Path

import yaml
from launch.actions import DeclareLaunchArgument, EmitEvent, ExecuteProcess, OpaqueFunction
from launch.events import matches_action
from launch.events.process import ShutdownProcess
from launch_ros.actions import Node

from launch import LaunchDescription

NODE_NAME = "cgs_detector"
CONFIG = Path(__file__).parents[1] / "config"
ARGUMENTS = {
    "image": ("image", "The one camera's image topic, raw or compressed."),
    "cameras": ("", "Several cameras, as front=/a/image_raw,rear=/b/image_raw."),
    "points": ("points", "The lidar's topic."),
    "depth": ("depth", "The one camera's depth topic."),
    "odom": ("odom", "The odometry's topic."),
    "params_file": ("", "A file of parameters."),
    "vehicle": ("false", "Use the vehicle profile, with the parameter file on top of it."),
    "python": ("python3", "The interpreter that has the package's dependencies."),
    "use_sim_time": ("false", "Take the time from /clock, which the bag then supplies."),
    "bag": ("", "A bag to play to the node in real time."),
    "bag_topic": ("", "The bag's image topic, where it has several."),
}
DEFAULTS = yaml.safe_load((CONFIG / "detector.yaml").read_text())["/**"]["ros__parameters"]
"""Each parameter is an argument too, and takes the type of its default."""
BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
COULD_NOT_START = 1


def generate_launch_description():
    return describe(ARGUMENTS, processes)


def describe(arguments, function):
    of_parameters = dict.fromkeys(DEFAULTS, ("", "The parameter of that name, in place of the parameter file's."))
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, (default, meaning) in (arguments | of_parameters | arguments).items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=function)])


def processes(context, parameters=(), remappings=(), defaults=()):
    """The planners' launch files add `parameters` and `remappings`, and `defaults` that the user's file overrides."""
    given = context.launch_configurations
    python, cameras = str(Path(given["python"]).expanduser()), cameras_of(given)
    files = [CONFIG / ("vehicle.yaml" if flag(given, "vehicle") else "detector.yaml"), *defaults]
    files += [Path(given["params_file"]).expanduser()] if given["params_file"] else []
    if given["params_file"] and not files[-1].is_file():  # launch_ros would only warn, and start on the defaults.
        raise RuntimeError(f"params_file {files[-1]} is not a file")

    overrides = parameters_of(given, cameras) | dict(parameters)
    overrides |= {name: True for name in ("use_sim_time", "vehicle") if flag(given, name)}
    overrides |= {"cameras": list(cameras)} if cameras else {}
    inputs = [(f"{name}/image", topic) for name, topic in cameras.items() if topic]
    inputs += [(name, given[name]) for name in ("image", "points", "depth", "odom") if given[name] != name]
    detector = Node(
        executable=python,
        exec_name="detector",
        arguments=["-m", "cgs_perception.ros"],
        # With both, the overrides are filed under the node's full name, and so win over any key of the file.
        name=NODE_NAME,
        namespace="",
        parameters=[*(each if isinstance(each, dict) else str(each) for each in files), overrides],
        remappings=[*inputs, *remappings],
        output="screen",
        respawn=True,
        respawn_delay=1.0,
        on_exit=give_up_if_it_cannot_start,
    )
    if not given["bag"]:
        return [detector]
    replay = [python, "-m", "cgs_perception.cli", "replay", f"--node={given.get('ros_namespace', '')}/{NODE_NAME}"]
    replay += ["--clock"] if flag(given, "use_sim_time") else []
    replay += [f"--topic={given['bag_topic']}"] if given["bag_topic"] else []
    replay += ["--", str(Path(given["bag"]).expanduser())]
    return [detector, ExecuteProcess(cmd=replay, name="replay", output="screen")]


def parameters_of(given, cameras):
    """The arguments that are parameters: of the node, or of one camera, as `rear.max_rate_hz` is."""
    values = {}
    for name, text in given.items():
        camera, dot, own = name.rpartition(".")
        if text != "" and own not in ("cameras", "vehicle") and (camera in cameras if dot else own in DEFAULTS):
            values[name] = typed(given, name, type(DEFAULTS.get(own, "")))
    return values


def typed(given, name, kind):
    if kind is bool:
        return flag(given, name)
    try:
        return [int(each) for each in given[name].strip("[] ").split(",")] if kind is list else kind(given[name])
    except ValueError:
        wanted = {list: "a list such as [0, 0, 640, 360]", int: "a whole number", float: "a number such as 1.5"}[kind]
        raise RuntimeError(f"{name} is {given[name]}, but must be {wanted}") from None


def flag(given, name):
    if given[name].lower() not in BOOLEANS:
        raise RuntimeError(f"{name} is {given[name]}, but must be true or false")
    return BOOLEANS[given[name].lower()]


def cameras_of(given):
    """Each camera's name, and its topic if one is given."""
    entries = [entry.partition("=") for entry in given["cameras"].strip("[] ").split(",") if entry.strip()]
    cameras = {name.strip(): topic.strip() for name, _, topic in entries}
    if len(cameras) < len(entries):
        raise RuntimeError(f"cameras is {given['cameras']}, which names a camera twice")
    if cameras and given["image"] != "image":
        raise RuntimeError(f"image is {given['image']}, but has no effect beside cameras: give cameras:=NAME=TOPIC")
    return cameras


def give_up_if_it_cannot_start(event, context):
    """A restart would not help. Within another's launch only this process ends, and the others go on."""
    if event.returncode != COULD_NOT_START or context.is_shutdown:
        return None
    if launch_is_ours():  # `ros2 launch` exits with 0 whatever became of its processes, unless this raises.
        raise RuntimeError("the detector could not start: its last line says why")
    return [EmitEvent(event=ShutdownProcess(process_matcher=matches_action(event.action)))]


def launch_is_ours():
    """Whether the command line names one of these launch files, by its package or by its path."""
    here, words = Path(__file__).resolve().parent, sys.argv[1:]
    return "cgs_perception" in words or any(
        Path(word).resolve().parent == here for word in words if word.endswith(".py")
    )
