"""ROS 2 messages without ROS: plain objects, and the bytes that a publisher and a bag both take."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

_VISION_MSGS = {
    "Point2D": "float64 x\nfloat64 y",
    "Pose2D": "Point2D position\nfloat64 theta",
    "BoundingBox2D": "Pose2D center\nfloat64 size_x\nfloat64 size_y",
    "BoundingBox3D": "geometry_msgs/Pose center\ngeometry_msgs/Vector3 size",
    "ObjectHypothesis": "string class_id\nfloat64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis\ngeometry_msgs/PoseWithCovariance pose",
    "Detection2D": "std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox2D bbox\nstring id",
    "Detection3D": "std_msgs/Header header\nObjectHypothesisWithPose[] results\nBoundingBox3D bbox\nstring id",
    "Detection2DArray": "std_msgs/Header header\nDetection2D[] detections",
    "Detection3DArray": "std_msgs/Header header\nDetection3D[] detections",
}


@cache
def vision_typestore() -> Typestore:
    """The standard messages, and the detections of `vision_msgs`."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, fields in _VISION_MSGS.items():
        store.register(get_types_from_msg(fields, f"vision_msgs/msg/{name}"))
    return store


@cache
def maker(name: str) -> Callable[..., Any]:
    """The constructor of a type such as `std_msgs/Header`. Fields that are left out are empty, and shared."""
    store, msgtype = vision_typestore(), name if "/msg/" in name else name.replace("/", "/msg/")
    defaults = {field: _empty(*kind) for field, kind in store.fielddefs[msgtype][1]}
    return partial(store.types[msgtype], **defaults | ({"w": 1.0} if msgtype.endswith("/Quaternion") else {}))


def new(name: str, /, **fields: Any) -> Any:
    return maker(name)(**fields)


def new_header(stamp_ns: int, frame_id: str) -> Any:
    seconds, nanoseconds = divmod(stamp_ns, 10**9)
    stamp = new("builtin_interfaces/Time", sec=seconds, nanosec=nanoseconds)
    return new("std_msgs/Header", stamp=stamp, frame_id=frame_id)


def serialise(message: Any) -> bytes:
    return bytes(vision_typestore().serialize_cdr(message, message.__msgtype__))


def _empty(kind: Nodetype, details: Any) -> Any:
    if kind == Nodetype.NAME:
        return new(details)
    if kind == Nodetype.BASE:
        return "" if details[0] == "string" else 0
    (inner_kind, inner), count = details
    if inner_kind == Nodetype.NAME or inner[0] == "string":
        return []
    return np.zeros(count if kind == Nodetype.ARRAY else 0, inner[0])
