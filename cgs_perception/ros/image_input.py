# rclpy is only partly typed.
# mypy: allow-untyped-calls
"""One camera's subscriptions, kept in step with whoever publishes its images."""

from collections import deque
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy
from sensor_msgs.msg import CameraInfo

from cgs_perception.ros import topics
from cgs_perception.ros.parameters import CameraParameters
from cgs_perception.ros.subscription import Subscriptions, all_reliable
from cgs_perception.scene.stamps import stamp_ns_of

_TYPES = {f"sensor_msgs/msg/{topic.type.__name__}": topic.type for topic in (topics.IMAGE, topics.COMPRESSED_IMAGE)}
_OUR_PICTURES = ("/debug_image", "/surfaces")
_TWINS_AS_PROOF = 5
"""This many stamps seen both raw and compressed mean that one camera sends every frame twice."""


class ImageInput:
    def __init__(self, node: Node, camera: str, given: CameraParameters, on_image: Callable[[Any], None]) -> None:
        self._node, self._given, self._on_image = node, given, on_image
        self._subscriptions = Subscriptions(node)
        self._recent: deque[tuple[type, int]] = deque(maxlen=16)
        self._twins: set[int] = set()
        self.info: CameraInfo | None = None
        self.topic: str = node.resolve_topic_name(topics.IMAGE.of(camera).name)
        self._compressed_topic = self._remapped_or(topics.COMPRESSED_IMAGE.of(camera), f"{self.topic}/compressed")
        parent = self.topic.removesuffix("/compressed").rpartition("/")[0]
        self.info_topic = self._remapped_or(topics.CAMERA_INFO.of(camera), f"{parent}/camera_info")
        self._depth = topics.DEPTH._replace(name=node.resolve_topic_name(topics.DEPTH.of(camera).name))

    def follow_publishers(self) -> None:
        self._follow_info()
        self._follow_images(self.topic, topics.IMAGE)
        if self._twins and not self._node.count_publishers(self.topic):
            self._twins.clear()
        if len(self._twins) < _TWINS_AS_PROOF:
            self._follow_images(self._compressed_topic, topics.COMPRESSED_IMAGE)
        else:
            self._subscriptions.drop(self._compressed_topic)

    def follow_depth(self, on_depth: Callable[[Any], None]) -> None:
        """Only once it has a publisher, so that a player finds just one subscription for images."""
        if self._node.count_publishers(self._depth.name):
            self._subscriptions.follow(self._depth, on_depth)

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
        self._subscriptions.close()

    def _remapped_or(self, topic: topics.Topic, beside_the_image: str) -> str:
        """As in image_transport, a companion topic follows a remapped `image`, unless it is remapped itself."""
        name: str = self._node.resolve_topic_name(topic.name)
        return beside_the_image if name == self._node.resolve_topic_name(topic.name, only_expand=True) else name

    def _follow_images(self, name: str, usual: topics.Topic) -> None:
        """Reliable where possible: best effort loses most large frames, but is all that a best-effort camera admits."""
        publishers = [each for each in self._node.get_publishers_info_by_topic(name) if each.topic_type in _TYPES]
        kind = _TYPES[publishers[0].topic_type] if publishers else usual.type
        choice = self._given.input_reliability
        reliable = all_reliable(publishers) if choice == "auto" else choice == "reliable"
        topic = topics.Topic(name, kind, self._given.input_depth, reliable=reliable)
        self._subscriptions.keep(topic, self._receive, message_due=bool(publishers))

    def _follow_info(self) -> None:
        """Some drivers send it once, and only a transient-local subscriber gets that."""
        publishers = self._node.get_publishers_info_by_topic(self.info_topic)
        latched = {each.qos_profile.durability for each in publishers} == {DurabilityPolicy.TRANSIENT_LOCAL}
        topic = topics.CAMERA_INFO._replace(name=self.info_topic, latched=latched, reliable=all_reliable(publishers))
        self._subscriptions.keep(topic, self._receive_info, message_due=bool(publishers) and not self.info)

    def _receive_info(self, info: CameraInfo) -> None:
        self.info = info

    def _receive(self, image: Any) -> None:
        stamp = stamp_ns_of(image)
        if any(kind is not type(image) and seen == stamp for kind, seen in self._recent):
            self._twins.add(stamp)
        self._recent.append((type(image), stamp))
        self._on_image(image)
