# rclpy is only partly typed.
# mypy: allow-untyped-calls
"""A stand-in camera's end of the conversation with a running node. `cgs replay` and `cgs hil` both send through it."""

import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Condition, Event
from time import monotonic
from typing import Any

import rclpy
from rclpy.context import Context
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node, NodeNameNonExistentError
from rclpy.signals import SignalHandlerOptions
from rosgraph_msgs.msg import Clock

from cgs_perception.errors import CgsError, InputError
from cgs_perception.media import bags
from cgs_perception.ros import topics
from cgs_perception.ros.discovery import Handshake
from cgs_perception.ros.serialised import restamped, stamp_of_bytes

logger = logging.getLogger(__name__)

_POLL_S = 0.05
_DISCOVERY_S = 5.0
_INBOX_DEPTH = 100
_DETECTIONS = "vision_msgs/msg/Detection2DArray"


class Link:
    """Listens on a thread of its own, so that a message is heard when it arrives. Callbacks run under `lock`."""

    def __init__(
        self, held: ExitStack, node: str, timeout_s: float, *, camera: str = "", domain: int | None = None
    ) -> None:
        self.peer = f"/{node.strip('/')}"
        self.timeout_s = timeout_s
        self.image_topic = ""
        self.lock = Condition()
        self.camera = camera
        self._needed: list[str] = []
        self._clock: Any = None
        self._calibration: tuple[Any, bytes] | None = None
        context = Context()
        rclpy.init(args=[], context=context, domain_id=domain, signal_handler_options=SignalHandlerOptions.NO)
        held.callback(context.shutdown)
        self._own = Node(f"cgs_player_{os.getpid()}_{id(self):x}", context=context)
        held.callback(self._own.destroy_node)
        executor, done = SingleThreadedExecutor(context=context), Event()
        held.callback(executor.shutdown)
        executor.add_node(self._own)

        def spin() -> None:
            while not done.is_set():
                executor.spin_once(_POLL_S)

        self._spinning = held.enter_context(ThreadPoolExecutor(1)).submit(spin)
        held.callback(done.set)

    def listen(
        self, topic: topics.Topic, callback: Callable[[Any], object], *, needed: bool = True, raw: bool = False
    ) -> str:
        """Returns the topic's full name. The node counts as there while each `needed` topic has a publisher."""
        name, qos = topic.name.replace("~", self.peer), topic._replace(depth=_INBOX_DEPTH).qos

        def hear(message: Any) -> None:
            with self.lock:
                callback(message)
                self.lock.notify_all()

        try:
            self._own.create_subscription(topic.type, name, hear, qos, raw=raw)
        except InvalidTopicNameException:
            raise InputError(f"{self.peer} cannot be the name of a node, or {name} that of its topic") from None
        self._needed += [name] * needed
        return name

    def connect(self, msgtype: str, image_topic: str | None = None, *, clock: bool, camera_info: bytes | None) -> None:
        """Waits for the node to be active, and advertises on `image_topic`, or wherever it takes such images."""
        logger.info("waiting for %s", self.peer)
        name = self.wait(lambda: self.in_touch() and (image_topic or self._input(msgtype)), self.timeout_s)
        if not name:
            raise CgsError(f"{self.peer} is not active after {self.timeout_s:g} s: {self._lacking(msgtype)}")
        if self.has_publisher(name):
            logger.warning("%s has another publisher: its frames will mix with these", name)
        self.image_topic = name
        topic = topics.IMAGE if msgtype == bags.IMAGE else topics.COMPRESSED_IMAGE
        self._images = topic._replace(name=name).advertise(self._own)
        if clock:
            self._clock = topics.Topic("/clock", Clock).advertise(self._own)
        wanted = self.wait(lambda: self._inputs(bags.CAMERA_INFO), _DISCOVERY_S) if camera_info else []
        if camera_info and len(wanted) == 1 and not self.has_publisher(wanted[0]):
            publisher = topics.CAMERA_INFO._replace(name=wanted[0], latched=True).advertise(self._own)
            self._calibration = publisher, camera_info
            self.require(publisher.get_subscription_count, f"has not connected to {wanted[0]}")
        self.require(self._images.get_subscription_count, f"has not connected to {name}")
        self.wait(Handshake(self._own, self.peer).done, _DISCOVERY_S)  # Another maker's node may not answer at all.
        logger.info("playing to %s", name)

    def offer(self, topic: topics.Topic) -> Callable[[bytes], None]:
        """What sends serialised messages to one of the node's other inputs, once the node is connected to it."""
        if not topic.name.startswith("/"):
            names = self._inputs(f"{topic.type.__module__.split('.')[0]}/msg/{topic.type.__name__}")
            if not names:
                logger.warning("%s takes no %s, so none is played", self.peer, topic.type.__name__)
                return lambda _: None
            topic = topic._replace(name=names[0])
        publisher = topic._replace(depth=_INBOX_DEPTH).advertise(self._own)
        if topic != topics.TF:  # The node listens to /tf only once it has missed a link.
            self.wait(publisher.get_subscription_count, _DISCOVERY_S)
            self.wait(Handshake(self._own, self.peer).done, _DISCOVERY_S)
        return publisher.publish

    def send(self, image: bytes, time_ns: int) -> None:
        """A serialised image, after the clock and the calibration where they are wanted."""
        if self._clock is not None:
            time = Clock()
            time.clock.sec, time.clock.nanosec = divmod(time_ns, 10**9)
            self._clock.publish(time)
        if self._calibration is not None:
            publisher, camera_info = self._calibration
            publisher.publish(restamped(camera_info, stamp_of_bytes(image)))
        self._images.publish(image)

    def wait(self, condition: Callable[[], Any], seconds: float) -> Any:
        """What `condition` gives once it is true, or when the time is up."""
        deadline = monotonic() + seconds
        with self.lock:
            while not (result := condition()) and (left := deadline - monotonic()) > 0:
                if self._spinning.done():
                    self._spinning.result()
                self.lock.wait(min(left, _POLL_S))
        return result

    def require(self, condition: Callable[[], Any], complaint: str) -> None:
        if not self.wait(condition, self.timeout_s):
            raise CgsError(f"{self.peer} {complaint} after {self.timeout_s:g} s")

    def await_answer(self, answered: Callable[[], Any], what: str) -> None:
        self.require(lambda: answered() or not self.in_touch(), f"has not answered {what}")
        if not answered():
            raise CgsError(f"{self.peer} stopped before it answered {what}")

    def in_touch(self) -> bool:
        return all(map(self.has_publisher, self._needed))

    def has_publisher(self, name: str) -> bool:
        try:
            return bool(self._own.count_publishers(name))
        except InvalidTopicNameException:
            raise InputError(f"{name} cannot be the name of a topic") from None

    def _input(self, msgtype: str) -> str | None:
        names = self._inputs(msgtype)
        names = [name for name in names if "depth" not in name] or names
        if len(names) > 1:
            raise InputError(f"{self.peer} takes images on {', '.join(names)}: name the topic to send on")
        return names[0] if names else None

    def _inputs(self, msgtype: str) -> list[str]:
        names = self._topics(self._own.get_subscriber_names_and_types_by_node, msgtype)
        return [name for name in names if f"/{self.camera}/" in name] or names

    def _topics(self, lookup: Callable[[str, str], Any], msgtype: str) -> list[str]:
        namespace, _, name = self.peer.rpartition("/")
        try:
            return [str(topic) for topic, types in lookup(name, namespace or "/") if msgtype in types]
        except NodeNameNonExistentError:
            return []

    def _lacking(self, msgtype: str) -> str:
        if self.in_touch():
            return f"it subscribes to no {msgtype}"
        missing = next((name for name in self._needed if not self.has_publisher(name)), "its output")
        if offered := self._topics(self._own.get_publisher_names_and_types_by_node, _DETECTIONS):
            return f"nothing publishes {missing}, but it has {', '.join(offered)}"
        return f"nothing publishes {missing} in ROS domain {self._own.context.get_domain_id()}"
