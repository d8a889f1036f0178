# rclpy is only partly typed.
# mypy: allow-untyped-calls
"""One camera's subscriptions, kept in step with whoever publishes its images."""

from collections import deque
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from cgs_perception.ros import topics
from cgs_perception.ros.messages import stamp_of

_TYPES = {f"sensor_msgs/msg/{topic.type.__name__}": topic.type for topic in (topics.IMAGE, topics.COMPRESSED_IMAGE)}
_TWINS_AS_PROOF = 5
"""This many stamps seen both raw and compressed mean that one camera sends every frame twice."""


class ImageInput:
    def __init__(self, node: Node, on_image: Callable[[Any], None]) -> None:
        self._node = node
        self._on_image = on_image
        self._subscriptions: dict[str, Subscription] = {}
        self._recent: deque[tuple[type, tuple[int, int]]] = deque(maxlen=16)
        self._twins: set[tuple[int, int]] = set()
        self.topic: str = node.resolve_topic_name(topics.IMAGE.name)
        # As in image_transport, the compressed topic follows a remapped `image`, unless it is remapped itself.
        compressed = node.resolve_topic_name(topics.COMPRESSED_IMAGE.name)
        if compressed == node.resolve_topic_name(topics.COMPRESSED_IMAGE.name, only_expand=True):
            compressed = f"{self.topic}/compressed"
        self._compressed_topic: str = compressed
        self.follow_publishers()

    def follow_publishers(self) -> None:
        self._follow(self.topic, topics.IMAGE)
        if not self._node.count_publishers(self.topic):
            self._twins.clear()
        if len(self._twins) < _TWINS_AS_PROOF:
            self._follow(self._compressed_topic, topics.COMPRESSED_IMAGE)
        else:
            self._unsubscribe(self._compressed_topic)

    def explain_silence(self) -> str:
        published = [
            name
            for name, types in self._node.get_topic_names_and_types()
            if _TYPES.keys() & types
            and self._node.count_publishers(name)
            and name != self._node.resolve_topic_name(topics.DEBUG_IMAGE.name)
        ]
        return (
            f"no images on {self.topic} or {self._compressed_topic}; "
            f"image topics with a publisher: {', '.join(sorted(published)) or 'none'}"
        )

    def close(self) -> None:
        for name in list(self._subscriptions):
            self._unsubscribe(name)

    def _follow(self, name: str, usual: topics.Topic) -> None:
        """Reliable where possible: best effort loses most large frames, but is all that a best-effort camera admits."""
        publishers = [each for each in self._node.get_publishers_info_by_topic(name) if each.topic_type in _TYPES]
        current = self._subscriptions.get(name)
        kind = _TYPES[publishers[0].topic_type] if publishers else usual.type
        lossy = any(each.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for each in publishers)
        reliability = ReliabilityPolicy.BEST_EFFORT if lossy else ReliabilityPolicy.RELIABLE
        if current is not None:
            if (current.msg_type, current.qos_profile.reliability) == (kind, reliability):
                return
            self._unsubscribe(name)
            self._node.get_logger().info(f"{name}: now taking {kind.__name__}, {reliability.short_key}")
        qos = QoSProfile(depth=usual.depth, reliability=reliability)
        self._subscriptions[name] = self._node.create_subscription(kind, name, self._receive, qos)

    def _unsubscribe(self, name: str) -> None:
        if name in self._subscriptions:
            self._node.destroy_subscription(self._subscriptions.pop(name))

    def _receive(self, image: Any) -> None:
        stamp = stamp_of(image)
        if any(kind is not type(image) and seen == stamp for kind, seen in self._recent):
            self._twins.add(stamp)
        self._recent.append((type(image), stamp))
        self._on_image(image)
