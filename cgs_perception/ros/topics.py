# rclpy is only partly typed.
# mypy: allow-untyped-calls
"""The node's topics, each declared once. A test holds docs/node.md to this."""

from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2DArray, LabelInfo, VisionInfo


class Topic(NamedTuple):
    name: str
    type: Any
    depth: int = 10
    latched: bool = False

    @property
    def qos(self) -> QoSProfile:
        durability = DurabilityPolicy.TRANSIENT_LOCAL if self.latched else DurabilityPolicy.VOLATILE
        return QoSProfile(depth=self.depth, durability=durability)

    def advertise(self, node: Node) -> Publisher:
        return node.create_publisher(self.type, self.name, self.qos)


IMAGE = Topic("image", Image, depth=5)
COMPRESSED_IMAGE = Topic("image/compressed", CompressedImage, depth=5)

DETECTIONS = Topic("~/detections", Detection2DArray)
KNOWN = Topic("~/known", Detection2DArray)
UNKNOWN = Topic("~/unknown", Detection2DArray)
FRAME_STATUS = Topic("~/frame_status", DiagnosticArray)
DEBUG_IMAGE = Topic("~/debug_image", Image, depth=1)

LABEL_INFO = Topic("~/label_info", LabelInfo, depth=1, latched=True)
VISION_INFO = Topic("~/vision_info", VisionInfo, depth=1, latched=True)
DIAGNOSTICS = Topic("/diagnostics", DiagnosticArray)
