"""Enough of `launch` and `launch_ros` to turn a launch file into command lines. Neither is on PyPI."""

import runpy
import sys
from types import SimpleNamespace
from unittest.mock import patch

import yaml


def load(path, node=None):
    """The launch file's globals."""
    actions = SimpleNamespace(
        DeclareLaunchArgument=lambda name, *, default_value, description: (name, default_value),
        EmitEvent=lambda *, event: event,
        OpaqueFunction=lambda *, function: function,
        ExecuteProcess=lambda *, cmd, name, output: SimpleNamespace(cmd=cmd, on_exit=None),
    )
    modules = {
        "launch": SimpleNamespace(LaunchDescription=list),
        "launch.actions": actions,
        "launch.events": SimpleNamespace(matches_action=lambda action: action),
        "launch.events.process": SimpleNamespace(ShutdownProcess=lambda *, process_matcher: ("end", process_matcher)),
        "launch_ros": SimpleNamespace(),
        "launch_ros.actions": SimpleNamespace(Node=node),
    }
    with patch.dict(sys.modules, modules):
        return runpy.run_path(str(path))


def evaluate(path, folder, **given):
    """The launch file's processes, each with its `cmd`. Parameter files are written to `folder`."""

    def node(*, executable, exec_name, arguments, name, namespace, parameters, remappings, output, **restart):
        namespace = namespace or given.get("ros_namespace", "")
        cmd = [executable, *arguments, "--ros-args", "-r", f"__node:={name}", "-r", f"__ns:={namespace or '/'}"]
        for index, each in enumerate(parameters):
            file = each if isinstance(each, str) else folder / f"launch_params_{index}"
            if isinstance(each, dict):
                file.write_text(yaml.dump({f"{namespace}/{name}": {"ros__parameters": each}}))
            cmd += ["--params-file", str(file)]
        cmd += [word for old, new in remappings for word in ("-r", f"{old}:={new}")]
        return SimpleNamespace(cmd=cmd, **restart)

    context = SimpleNamespace(launch_configurations=dict(given))
    processes = []
    for entity in load(path, node)["generate_launch_description"]():
        if callable(entity):
            processes += entity(context)
        else:
            context.launch_configurations.setdefault(*entity)
    return processes
