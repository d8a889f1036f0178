"""A camera's pose as the message of /tf_static."""

from typing import Any

import cv2
import numpy as np
from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime

from cgs_perception.media.message_types import new
from cgs_perception.scene.pose import CameraPose
from cgs_perception.scene.surveyor import Mount

FIXED_TOPIC, MOVING_TOPIC = "/tf_static", "/tf"
_UNSET = QosTime(0, 0)
LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    _UNSET,
    _UNSET,
    QosLiveliness.AUTOMATIC,
    _UNSET,
    avoid_ros_namespace_conventions=False,
)
"""How a player must offer /tf_static, or no listener takes it."""


def to_fixed_transform(header: Any, pose: CameraPose, base_frame: str = Mount.base_frame) -> Any:
    """`header` is that of the camera's image."""
    turn = cv2.Rodrigues(pose.matrix[:3, :3])[0].ravel()
    half = np.linalg.norm(turn) / 2
    (x, y, z), shift = turn * np.sinc(half / np.pi) / 2, dict(zip("xyz", pose.matrix[:3, 3], strict=True))
    rotation = new("geometry_msgs/Quaternion", x=x, y=y, z=z, w=np.cos(half))
    transform = new("geometry_msgs/Transform", translation=new("geometry_msgs/Vector3", **shift), rotation=rotation)
    base = new("std_msgs/Header", stamp=header.stamp, frame_id=base_frame)
    link = new("geometry_msgs/TransformStamped", header=base, child_frame_id=header.frame_id, transform=transform)
    return new("tf2_msgs/TFMessage", transforms=[link])
