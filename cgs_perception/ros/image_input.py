# rclpy is only partly typed.
# mypy: allow-untyped-calls
"""One camera's subscriptions, kept in step with whoever publishes its images."""

from collections import deque
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo

from cgs_perception.ros import topics
from cgs_perception.ros.messages import stamp_of
from cgs_perception.ros.parameters import CameraParameters
from cgs_perception.ros.subscription import HealingSubscription

_TYPES = {f"sensor_msgs/msg/{topic.type.__name__}": topic.type for topic in (topics.IMAGE, topics.COMPRESSED_IMAGE)}
_OUR_PICTURES = ("/debug_image", "/surfaces")
_TWINS_AS_PROOF = 5
"""This many stamps seen both raw and compressed mean that one camera sends every frame twice."""


class ImageInput:
    def __init__(self, node: Node, camera: str, given: CameraParameters, on_image: Callable[[Any], None]) -> None:
        self._node, self._given, self._on_image = node, given, on_image
        self._subscriptions: dict[str, HealingSubscription] = {}
        self._recent: deque[tuple[type, tuple[int, int]]] = deque(maxlen=16)
        self._twins: set[tuple[int, int]] = set()
        self.info: CameraInfo | None = None
        self.topic: str = node.resolve_topic_name(topics.IMAGE.of(camera).name)
        self._compressed_topic = self._remapped_or(topics.COMPRESSED_IMAGE.of(camera), f"{self.topic}/compressed")
        parent = self.topic.removesuffix("/compressed").rpartition("/")[0]
        self.info_topic = self._remapped_or(topics.CAMERA_INFO.of(camera), f"{parent}/camera_info")

    def follow_publishers(self) -> None:
        self._follow_info()
        self._follow_images(self.topic, topics.IMAGE)
        if self._twins and not self._node.count_publishers(self.topic):
            self._twins.clear()
        if len(self._twins) < _TWINS_AS_PROOF:
            self._follow_images(self._compressed_topic, topics.COMPRESSED_IMAGE)
        else:
            self._unsubscribe(self._compressed_topic)

    def explain_silence(self) -> str:
        published = [
            name
            for name, types in self._node.get_topic_names_and_types()
            if _TYPES.keys() & types and self._node.count_publishers(name) and not name.endswith(_OUR_PICTURES)
        ]
        return (
            f"no images on {self.topic} or {self._compressed_topic}; "
            f"image topics with a publisher: {', '.join(sorted(published)) or 'none'}"
        )

    def close(self) -> None:
        for name in list(self._subscriptions):
            self._unsubscribe(name)

    def _remapped_or(self, topic: topics.Topic, beside_the_image: str) -> str:
        """As in image_transport, a companion topic follows a remapped `image`, unless it is remapped itself."""
        name: str = self._node.resolve_topic_name(topic.name)
        return beside_the_image if name == self._node.resolve_topic_name(topic.name, only_expand=True) else name

    def _follow_images(self, name: str, usual: topics.Topic) -> None:
        """Reliable where possible: best effort loses most large frames, but is all that a best-effort camera admits."""
        publishers = [each for each in self._node.get_publishers_info_by_topic(name) if each.topic_type in _TYPES]
        kind = _TYPES[publishers[0].topic_type] if publishers else usual.type
        choice = self._given.input_reliability
        reliable = _all_reliable(publishers) if choice == "auto" else choice == "reliable"
        self._subscribe(topics.Topic(name, kind, self._given.input_depth, reliable=reliable), self._receive, publishers)

    def _follow_info(self) -> None:
        """Some drivers send it once, and only a transient-local subscriber gets that."""
        publishers = self._node.get_publishers_info_by_topic(self.info_topic)
        latched = {each.qos_profile.durability for each in publishers} == {DurabilityPolicy.TRANSIENT_LOCAL}
        topic = topics.CAMERA_INFO._replace(name=self.info_topic, latched=latched, reliable=_all_reliable(publishers))
        self._subscribe(topic, self._receive_info, [] if self.info else publishers)

    def _subscribe(self, topic: topics.Topic, callback: Callable[[Any], None], awaited: list[Any]) -> None:
        """`awaited` are the publishers from which a message is due."""
        if (current := self._subscriptions.get(topic.name)) and current.topic != topic:
            self._unsubscribe(topic.name)
            reliability = topic.qos.reliability.short_key
            self._node.get_logger().info(f"{topic.name}: now taking {topic.type.__name__}, {reliability}")
        if topic.name not in self._subscriptions:
            self._subscriptions[topic.name] = HealingSubscription(self._node, topic, callback)
        self._subscriptions[topic.name].watch(message_due=bool(awaited))

    def _unsubscribe(self, name: str) -> None:
        if name in self._subscriptions:
            self._subscriptions.pop(name).close()

    def _receive_info(self, info: CameraInfo) -> None:
        self.info = info

    def _receive(self, image: Any) -> None:
        stamp = stamp_of(image)
        if any(kind is not type(image) and seen == stamp for kind, seen in self._recent):
            self._twins.add(stamp)
        self._recent.append((type(image), stamp))
        self._on_image(image)


def _all_reliable(publishers: list[Any]) -> bool:
    return all(each.qos_profile.reliability != ReliabilityPolicy.BEST_EFFORT for each in publishers)
