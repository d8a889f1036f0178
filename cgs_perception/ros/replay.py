"""Plays a bag's images to a running node, and gathers what it says of each."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import rclpy
from rclpy.context import Context
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node, NodeNameNonExistentError
from rclpy.signals import SignalHandlerOptions
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from cgs_perception.detections import Detections
from cgs_perception.errors import CgsError, InputError
from cgs_perception.media import bags
from cgs_perception.media.frames import OnError, SourceFrame, raise_error
from cgs_perception.ros import NODE_NAME, topics
from cgs_perception.ros.messages import decode, from_arrays, refusal_of, stamp_of

logger = logging.getLogger(__name__)

_POLL_S = 0.05
_INBOX_DEPTH = 100


class Answer(NamedTuple):
    """With neither detections nor a refusal, the node dropped the frame for a newer one."""

    frame: int
    stamp: tuple[int, int]
    read: Callable[[], SourceFrame]
    """Decodes the image that was sent."""
    detections: Detections | None = None
    refusal: str | None = None


def replay(
    path: Path,
    *,
    topic: str | None = None,
    node: str = NODE_NAME,
    lockstep: bool = False,
    clock: bool = False,
    timeout_s: float = 600.0,
    on_error: OnError = raise_error,
) -> Iterator[Answer]:
    """One answer for each image sent, in order. A message that is not an image at all goes to `on_error`."""
    with bags.Bag(path) as bag, ExitStack() as held:
        name = bag.image_topic(topic)
        rate = (bag.topics[name].messages - 1) * 1e9 / max(bag.duration_ns, 1) or None

        def read(index: int, image: Any) -> SourceFrame:
            seconds, nanoseconds = stamp_of(image)
            return SourceFrame(path, index, decode(image), seconds * 10**9 + nanoseconds, rate, name)

        link = _Link(held, node, timeout_s)
        images = link.connect(bag.topics[name].msgtype)
        time = link.own.create_publisher(Clock, "/clock", 10) if clock else None
        offset_s = None
        for index, message in enumerate(bag.messages([name])):
            try:
                image = bags.deserialize(message)
            except InputError as error:
                on_error(InputError(f"frame {index}: {error}"))
                continue
            if not lockstep:
                offset_s = monotonic() - message.time_ns / 1e9 if offset_s is None else offset_s
                link.listen_until(offset_s + message.time_ns / 1e9)
            if time is not None:
                time.publish(Clock(clock=Time(nanoseconds=message.time_ns).to_msg()))
            link.pending.append(Answer(index, stamp_of(image), partial(read, index, image)))
            images.publish(message.data)
            yield from link.answers(wait=lockstep)
        yield from link.answers(wait=True)


class _Link:
    """This end of a conversation with one node."""

    def __init__(self, held: ExitStack, node: str, timeout_s: float) -> None:
        self._peer = f"/{node.strip('/')}"
        self._timeout_s = timeout_s
        self.pending: deque[Answer] = deque()
        context = Context()
        rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
        held.callback(context.shutdown)
        self.own = Node(f"cgs_replay_{os.getpid()}", context=context)
        held.callback(self.own.destroy_node)
        self._executor = SingleThreadedExecutor(context=context)
        held.callback(self._executor.shutdown)
        self._executor.add_node(self.own)
        self._statuses = self._subscribe(topics.FRAME_STATUS)
        self._arrays = self._subscribe(topics.DETECTIONS), self._subscribe(topics.KNOWN)

    def connect(self, msgtype: str) -> Any:
        """Waits for the node to be active, and returns a publisher on the topic where it takes such images."""
        logger.info("waiting for %s", self._peer)
        name = self._wait(lambda: self._in_touch() and self._input_topic(msgtype), "is not active")
        if self.own.count_publishers(name):
            logger.warning("%s has another publisher: its frames will mix with the bag's", name)
        topic = topics.IMAGE if msgtype == bags.IMAGE else topics.COMPRESSED_IMAGE
        publisher = topic._replace(name=name).advertise(self.own)
        self._wait(publisher.get_subscription_count, f"has not connected to {name}")
        logger.info("playing to %s", name)
        return publisher

    def listen_until(self, moment: float) -> None:
        self._listen(0.0)
        while (left := moment - monotonic()) > 0:
            self._listen(min(left, _POLL_S))

    def answers(self, *, wait: bool) -> Iterator[Answer]:
        while self.pending and (wait or self._statuses or not self._in_touch()):
            status = self._next(self._statuses)
            # The last of equal stamps, so that a camera that never stamps its images still comes to an end.
            places = [place for place, sent in enumerate(self.pending) if sent.stamp == stamp_of(status)]
            if not places:
                continue
            yield from (self.pending.popleft() for _ in range(places[-1]))
            refusal = refusal_of(status)
            found = None if refusal else from_arrays(*(self._take(inbox, stamp_of(status)) for inbox in self._arrays))
            yield self.pending.popleft()._replace(detections=found, refusal=refusal)

    def _next(self, inbox: deque[Any]) -> Any:
        self._wait(lambda: inbox or not self._in_touch(), f"has not answered frame {self.pending[0].frame}")
        if not inbox:
            raise CgsError(f"{self._peer} stopped before it answered frame {self.pending[0].frame}")
        return inbox.popleft()

    def _take(self, inbox: deque[Any], stamp: tuple[int, int]) -> Any:
        while stamp_of(message := self._next(inbox)) != stamp:
            pass
        return message

    def _subscribe(self, topic: topics.Topic) -> deque[Any]:
        inbox: deque[Any] = deque()
        name = topic.name.replace("~", self._peer)
        try:  # A lambda, because rclpy inspects the callback's signature and a built-in has none.
            self.own.create_subscription(topic.type, name, lambda message: inbox.append(message), _INBOX_DEPTH)
        except InvalidTopicNameException:
            raise InputError(f"{self._peer} cannot be the name of a node") from None
        return inbox

    def _input_topic(self, msgtype: str) -> str | None:
        namespace, _, name = self._peer.rpartition("/")
        try:
            subscribed = self.own.get_subscriber_names_and_types_by_node(name, namespace or "/")
        except NodeNameNonExistentError:
            return None
        return next((str(topic) for topic, types in subscribed if msgtype in types), None)

    def _in_touch(self) -> bool:
        return all(self.own.count_publishers(each.topic_name) for each in self.own.subscriptions)

    def _listen(self, seconds: float) -> None:
        """Takes in what arrives within that time, or has arrived."""
        for _ in range(_INBOX_DEPTH):
            before = self._heard()
            self._executor.spin_once(seconds)
            if self._heard() == before:
                break
            seconds = 0.0

    def _heard(self) -> int:
        return sum(map(len, (self._statuses, *self._arrays)))

    def _wait(self, condition: Callable[[], Any], complaint: str) -> Any:
        deadline = monotonic() + self._timeout_s
        while not (result := condition()):
            if monotonic() > deadline:
                raise CgsError(f"{self._peer} {complaint} after {self._timeout_s:g} s")
            self._listen(_POLL_S)
        return result
