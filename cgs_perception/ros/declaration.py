# rclpy is only partly typed.
# mypy: allow-untyped-calls
"""Tells ROS of the node's parameters."""

from array import array
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from cgs_perception.ros.parameters import (
    LIVE,
    SCHEMA,
    CameraParameters,
    Parameters,
    is_ours,
    parse_cameras,
    parse_parameters,
)

_OF_ROS_ITSELF = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def declare_parameters(node: Node) -> tuple[Parameters, dict[str, CameraParameters]]:
    """Check what the user gave, and declare every parameter with its type, range and meaning.

    The node must have declared its overrides automatically. That shows a misspelt name, which ROS would
    ignore, and lets `1` stand for `1.0`, which ROS would refuse.
    """
    overrides: dict[str, Any] = node.get_parameters_by_prefix("")
    given = {name: each.value for name, each in overrides.items() if not name.startswith(_OF_ROS_ITSELF)}
    given = {name: list(value) if isinstance(value, array) else value for name, value in given.items()}
    if foreign := [name for name in given if not is_ours(name, given.get("cameras"))]:
        node.get_logger().info(f"ignoring parameters that are not this node's: {', '.join(foreign)}")
    given = {name: value for name, value in given.items() if name not in foreign}
    parameters = parse_parameters(given)
    cameras = parse_cameras(given, parameters)
    for name in given:
        node.undeclare_parameter(name)
    for prefix, group in {"": parameters, **{f"{name}.": own for name, own in cameras.items() if name}}.items():
        for name, value in group:
            node.declare_parameter(prefix + name, value, _descriptor(name), ignore_override=True)
    return parameters, cameras


def _descriptor(name: str) -> ParameterDescriptor:
    schema = SCHEMA[name]
    descriptor = ParameterDescriptor(description=schema["description"], read_only=name not in LIVE)
    descriptor.additional_constraints = ", ".join(schema.get("enum", ()))
    if schema["type"] == "number":
        descriptor.floating_point_range = [FloatingPointRange(from_value=schema["minimum"], to_value=schema["maximum"])]
    elif schema["type"] == "integer":
        descriptor.integer_range = [IntegerRange(from_value=schema["minimum"], to_value=schema["maximum"])]
    return descriptor
