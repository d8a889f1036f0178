# rclpy is only partly typed.
# mypy: allow-untyped-calls
"""The node's topics, each declared once. A test holds docs/node.md to this."""

from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import OccupancyGrid, Odometry
from rclpy.node import Node
from rclpy.publisher import Publisher, PublisherEventCallbacks  # type: ignore[attr-defined]
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray, LabelInfo, VisionInfo
from visualization_msgs.msg import MarkerArray


class Topic(NamedTuple):
    name: str
    type: Any
    depth: int = 10
    latched: bool = False
    reliable: bool = True

    @property
    def qos(self) -> QoSProfile:
        durability = DurabilityPolicy.TRANSIENT_LOCAL if self.latched else DurabilityPolicy.VOLATILE
        reliability = ReliabilityPolicy.RELIABLE if self.reliable else ReliabilityPolicy.BEST_EFFORT
        return QoSProfile(depth=self.depth, durability=durability, reliability=reliability)

    def of(self, camera: str) -> "Topic":
        """`image` becomes `front/image`, and `~/known` becomes `~/front/known`."""
        private, tail = ("~/", self.name[2:]) if self.name.startswith("~/") else ("", self.name)
        return self._replace(name=f"{private}{camera}/{tail}") if camera else self

    def advertise(self, node: Node) -> Publisher:
        # The executor polls every event handler for every image. A subscriber warns of a QoS mismatch by itself.
        quiet = PublisherEventCallbacks(use_default_callbacks=False)
        return node.create_publisher(self.type, self.name, self.qos, event_callbacks=quiet)


IMAGE = Topic("image", Image, depth=5)
COMPRESSED_IMAGE = Topic("image/compressed", CompressedImage, depth=5)
CAMERA_INFO = Topic("camera_info", CameraInfo, depth=1)
TF_STATIC = Topic("/tf_static", TFMessage, depth=100, latched=True)
TF = Topic("/tf", TFMessage, depth=100)
POINTS = Topic("points", PointCloud2, depth=5)
DEPTH = Topic("depth", Image, depth=5)
ODOMETRY = Topic("odom", Odometry)

DETECTIONS = Topic("~/detections", Detection2DArray)
KNOWN = Topic("~/known", Detection2DArray)
UNKNOWN = Topic("~/unknown", Detection2DArray)
FRAME_STATUS = Topic("~/frame_status", DiagnosticArray)
DEBUG_IMAGE = Topic("~/debug_image", Image, depth=1)
DETECTIONS_3D = Topic("~/detections_3d", Detection3DArray)
TRACKS = Topic("~/tracks", PointCloud2)
MARKERS = Topic("~/markers", MarkerArray)
OBSTACLES = Topic("~/obstacles", PointCloud2)
KEEP_OUT = Topic("~/keep_out", PointCloud2)
VIEW = Topic("~/view", PointCloud2)
FREE_SPACE = Topic("~/free_space", OccupancyGrid)
SURFACES = Topic("~/surfaces", Image, depth=1)

LABEL_INFO = Topic("~/label_info", LabelInfo, depth=1, latched=True)
VISION_INFO = Topic("~/vision_info", VisionInfo, depth=1, latched=True)
DIAGNOSTICS = Topic("/diagnostics", DiagnosticArray)
