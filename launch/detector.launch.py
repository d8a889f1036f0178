"""Starts the detector, and plays a bag to it if one is named. Imports nothing of the package: `python` may differ."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction
from launch_ros.actions import Node

from launch import LaunchDescription

NODE_NAME = "cgs_detector"
CONFIG = Path(__file__).parents[1] / "config"
ARGUMENTS = {
    "image": ("image", "The one camera's image topic, raw or compressed."),
    "cameras": ("", "Several cameras, as front=/a/image_raw,rear=/b/image_raw."),
    "bundle": ("", "The bundle's folder, in place of the parameter file's."),
    "backend": ("", "auto, tensorrt, cuda or cpu, in place of the parameter file's."),
    "params_file": ("", "A file of parameters."),
    "vehicle": ("false", "Use the vehicle profile, with the parameter file on top of it."),
    "python": ("python3", "The interpreter that has the package's dependencies."),
    "use_sim_time": ("false", "Take the time from /clock, which the bag then supplies."),
    "bag": ("", "A bag to play to the node in real time."),
    "bag_topic": ("", "The bag's image topic, where it has several."),
}
BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
COULD_NOT_START = 1


def generate_launch_description():
    return describe(ARGUMENTS, processes)


def describe(arguments, function):
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, (default, meaning) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=function)])


def processes(context, parameters=(), remappings=()):
    """The planners' launch files add `parameters` and `remappings` of their own."""
    given = context.launch_configurations
    python, cameras = str(Path(given["python"]).expanduser()), cameras_of(given)
    files = [CONFIG / ("vehicle.yaml" if flag(given, "vehicle") else "detector.yaml")]
    files += [Path(given["params_file"]).expanduser()] if given["params_file"] else []
    if not files[-1].is_file():  # launch_ros would only warn, and start on the defaults.
        raise RuntimeError(f"params_file {files[-1]} is not a file")

    overrides = {name: given[name] for name in ("bundle", "backend") if given[name]} | dict(parameters)
    overrides |= {name: True for name in ("use_sim_time", "vehicle") if flag(given, name)}
    overrides |= {"cameras": list(cameras)} if cameras else {}
    inputs = [(f"{name}/image", topic) for name, topic in cameras.items() if topic]
    detector = Node(
        executable=python,
        exec_name="detector",
        arguments=["-m", "cgs_perception.ros"],
        # With both, the overrides are filed under the node's full name, and so win over any key of the file.
        name=NODE_NAME,
        namespace="",
        parameters=[*map(str, files), overrides],
        remappings=[("image", given["image"]), *inputs, *remappings],
        output="screen",
        respawn=True,
        respawn_delay=1.0,
        on_exit=fail_if_it_cannot_start,
    )
    if not given["bag"]:
        return [detector]
    replay = [python, "-m", "cgs_perception.cli", "replay", f"--node={given.get('ros_namespace', '')}/{NODE_NAME}"]
    replay += ["--clock"] if flag(given, "use_sim_time") else []
    replay += [f"--topic={given['bag_topic']}"] if given["bag_topic"] else []
    replay += ["--", str(Path(given["bag"]).expanduser())]
    return [detector, ExecuteProcess(cmd=replay, name="replay", output="screen")]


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


def fail_if_it_cannot_start(event, context):
    """A restart would not help, and `ros2 launch` exits with 0 whatever became of its processes, unless this raises."""
    if event.returncode == COULD_NOT_START and not context.is_shutdown:
        raise RuntimeError("the detector could not start: its last line says why")
