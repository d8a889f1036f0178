"""Reading ROS 1 and ROS 2 bags, without ROS."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from cgs_perception.errors import InputError
from cgs_perception.media.encodings import decode_message
from cgs_perception.media.frames import OnError, SourceFrame, decode_each, raise_error
from cgs_perception.media.listing import in_natural_order
from cgs_perception.media.unfinished_mcap import UnfinishedMcap, is_unfinished_mcap

logger = logging.getLogger(__name__)

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
_STORAGE_SUFFIXES = (".mcap", ".db3")
BAG_SUFFIXES = frozenset({".bag", *_STORAGE_SUFFIXES})


class Topic(NamedTuple):
    msgtype: str
    messages: int


class Message(NamedTuple):
    topic: str
    msgtype: str
    time_ns: int
    """When it was recorded."""
    data: bytes
    """Serialised for ROS 2, also from a ROS 1 bag: ready for `publish()`."""


@cache
def typestore() -> Typestore:
    """The standard messages. A bag's own definitions are not read, so one that is broken cannot stop the rest."""
    return get_typestore(Stores.ROS2_HUMBLE)


def is_bag(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix.lower() in BAG_SUFFIXES
    stored = [file.name for file in path.iterdir() if set(file.suffixes) & set(_STORAGE_SUFFIXES)]
    # A recorder that was killed leaves no metadata.yaml, but has named its files after their folder.
    unfinished = all(re.fullmatch(rf"{re.escape(path.resolve().name)}_\d+\.\w+", name) for name in stored)
    return bool(stored) and (unfinished or (path / "metadata.yaml").is_file())


def deserialize(message: Message) -> Any:
    try:
        return typestore().deserialize_cdr(message.data, message.msgtype)
    except SerdeError:
        raise InputError(f"the message is not a whole {message.msgtype}") from None


class Bag:
    """A ROS 1 file, a rosbag2 folder (split, compressed or unfinished), or a bare `.mcap` or `.db3`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.topics: dict[str, Topic] = {}
        self._stack = ExitStack()
        self._readers: list[Any] = []

    def __enter__(self) -> Bag:
        if not self.path.exists():
            raise InputError(f"{self.path}: no such file or folder")
        with self._as_input_error(), ExitStack() as stack:
            self._readers = [stack.enter_context(_reader(part)) for part in self._parts()]
            self._stack = stack.pop_all()
        for connection in (each for reader in self._readers for each in reader.connections):
            _, earlier = self.topics.get(connection.topic, ("", 0))
            self.topics[connection.topic] = Topic(connection.msgtype, earlier + connection.msgcount)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def duration_ns(self) -> int:
        return int(sum(reader.duration for reader in self._readers))

    @property
    def image_topics(self) -> list[str]:
        """Topics that hold at least one raw or compressed image."""
        kinds = (IMAGE, COMPRESSED_IMAGE)
        return sorted(name for name, topic in self.topics.items() if topic.msgtype in kinds and topic.messages)

    def image_topic(self, wanted: str | None = None) -> str:
        """The bag's name for `wanted`; with none wanted, its only camera topic. Never a guess among several."""
        topics = self.image_topics
        if not topics:
            raise InputError(f"{self.path} holds no images: its topics are {', '.join(self.topics) or 'none'}")
        if wanted is None:
            distinct = [name for name in topics if name not in {f"{raw}/compressed" for raw in topics}]
            cameras = [name for name in distinct if not self._is_depth(name)] or distinct
            if len(cameras) > 1:
                raise InputError(f"{self.path} has several image topics: choose with --topic from {', '.join(topics)}")
            return cameras[0]
        by_name = {name.strip("/"): name for name in topics}
        found = by_name.get(wanted.strip("/")) or by_name.get(f"{wanted.strip('/')}/compressed")
        if found is None:
            raise InputError(f"{self.path} has no image topic {wanted}: choose from {', '.join(topics)}")
        return found

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        """The messages of those topics, in recorded order."""
        counts: Counter[str] = Counter()
        with self._as_input_error():
            for reader in self._readers:
                connections = [each for each in reader.connections if each.topic in topics]
                for connection, time_ns, data in reader.messages(connections) if connections else ():
                    if isinstance(reader, rosbag1.Reader):
                        data = typestore().ros1_to_cdr(data, connection.msgtype)
                    counts[connection.topic] += 1
                    yield Message(connection.topic, connection.msgtype, time_ns, bytes(data))
        for name, topic in self.topics.items():
            if name in topics and counts[name] < topic.messages:
                raise InputError(f"{self.path} lists {topic.messages} messages on {name}, but holds {counts[name]}")

    def _is_depth(self, topic: str) -> bool:
        try:
            image = deserialize(next(self.messages([topic])))
        except InputError:
            return False
        encoding = image.encoding if self.topics[topic].msgtype == IMAGE else image.format
        return bool(encoding.startswith(("16UC1", "32FC1")))

    def _parts(self) -> list[Path]:
        if not self.path.is_dir() or (self.path / "metadata.yaml").is_file():
            return [self.path]
        parts = in_natural_order(file for file in self.path.iterdir() if file.suffix in _STORAGE_SUFFIXES)
        if not parts:
            raise InputError(f"{self.path} is not a bag: it holds no metadata.yaml, .mcap or .db3")
        return parts

    @contextmanager
    def _as_input_error(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # On a damaged file, the parsers and decompressors raise errors of every kind.
            reason = " ".join(str(error).split()) or type(error).__name__
            raise InputError(f"{self.path}: not a readable bag ({reason})") from error


def _reader(path: Path) -> Any:
    if path.is_file() and path.suffix.lower() == ".bag":
        return rosbag1.Reader(path)
    if is_unfinished_mcap(path):
        logger.warning("%s was not closed by its recorder: reading the messages that are whole", path)
        return UnfinishedMcap(path)
    return rosbag2.Reader(path)


def read_bag(path: Path, topic: str | None = None, on_error: OnError = raise_error) -> Iterator[SourceFrame]:
    """The frames of one image topic. A bad frame is reported and keeps its index."""
    with Bag(path) as bag:
        name = bag.image_topic(topic)
        rate = (bag.topics[name].messages - 1) * 1e9 / max(bag.duration_ns, 1) or None

        def decode(numbered: tuple[int, Message]) -> SourceFrame:
            index, message = numbered
            try:
                image = deserialize(message)
                rgb = decode_message(image)
            except InputError as error:
                raise InputError(f"{path} {name} frame {index}: {error}") from None
            stamp_ns = image.header.stamp.sec * 10**9 + image.header.stamp.nanosec
            return SourceFrame(path, index, rgb, stamp_ns or message.time_ns, rate, name)

        yield from decode_each(decode, enumerate(bag.messages([name])), on_error)
