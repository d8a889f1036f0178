"""Reading ROS 1 and ROS 2 bags, without ROS."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from rosbags import rosbag1
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from cgs_perception.errors import InputError
from cgs_perception.media.bag_chunks import limit_chunks, whole_messages
from cgs_perception.media.bag_files import Contents, contents_of, is_bag_folder, is_storage, open_storage, unpacked
from cgs_perception.media.encodings import decode_message, is_video
from cgs_perception.media.frames import OnError, SourceFrame, decode_each, raise_error
from cgs_perception.media.video_messages import decode_video_messages

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
CLOUD = "sensor_msgs/msg/PointCloud2"
ODOMETRY = "nav_msgs/msg/Odometry"
COMPRESSED_VIDEO = "foxglove_msgs/msg/CompressedVideo"
_VIDEO_FIELDS = "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format"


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
    store = get_typestore(Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg(_VIDEO_FIELDS, COMPRESSED_VIDEO))
    return store


def is_bag(path: Path) -> bool:
    return is_bag_folder(path) if path.is_dir() else _is_ros1(path) or is_storage(path)


def camera_info_topic(image_topic: str) -> str:
    return image_topic.removesuffix("/compressed").rpartition("/")[0] + "/camera_info"


def deserialize(message: Message) -> Any:
    try:
        return typestore().deserialize_cdr(message.data, message.msgtype)
    except SerdeError:
        raise InputError(f"the message is not a whole {message.msgtype}") from None


class Bag:
    """A ROS 1 file, a rosbag2 folder (split, compressed or unfinished), or one file of such a folder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.topics: dict[str, Topic] = {}
        self._stack = ExitStack()
        self._readers: dict[Path, Any] = {}
        self._listed: dict[str, int] = {}
        self._unreadable: list[InputError] = []

    def __enter__(self) -> Bag:
        if not self.path.exists():
            raise InputError(f"{self.path}: no such file or folder")
        with _as_input_error(self.path):
            files, self._listed = contents_of(self.path) if self.path.is_dir() else Contents([self.path], {})
        with ExitStack() as stack:
            for file in files:
                try:
                    with _as_input_error(file):
                        opened = rosbag1.Reader(file) if _is_ros1(file) else open_storage(file)
                        reader = stack.enter_context(opened)
                        limit_chunks(reader)
                        self._readers[file] = reader
                except InputError as error:
                    self._unreadable.append(error)
            if not self._readers:
                raise self._unreadable[0]
            self._stack = stack.pop_all()
        for connection in (each for reader in self._readers.values() for each in reader.connections):
            _, earlier = self.topics.get(connection.topic, ("", 0))
            self.topics[connection.topic] = Topic(connection.msgtype, earlier + connection.msgcount)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def duration_ns(self) -> int:
        used = [reader for reader in self._readers.values() if any(each.msgcount for each in reader.connections)]
        return int(max(reader.end_time for reader in used) - min(reader.start_time for reader in used)) if used else 0

    @property
    def image_topics(self) -> list[str]:
        """Topics that hold at least one raw or compressed image."""
        kinds = (IMAGE, COMPRESSED_IMAGE, COMPRESSED_VIDEO)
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

    def named(self, name: str, msgtype: str) -> list[str]:
        """The bag's spellings of that topic, which may lack the leading slash."""
        return [
            each
            for each, topic in self.topics.items()
            if (each.strip("/"), topic.msgtype) == (name.strip("/"), msgtype) and topic.messages
        ]

    def sensor_topic(self, msgtype: str, wanted: str | None) -> list[str]:
        """The wanted topic of that type; with none wanted, the bag's only one. Never a guess among several."""
        names = [name for name, topic in self.topics.items() if topic.msgtype == msgtype and topic.messages]
        if wanted is None:
            return names if len(names) == 1 else []
        if wanted and not self.named(wanted, msgtype):
            raise InputError(
                f"{self.path} has no {msgtype} on {wanted}: it has them on {', '.join(names) or 'no topic'}"
            )
        return self.named(wanted, msgtype)

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        """The messages of those topics, in recorded order. What is damaged or missing is raised after the rest."""
        if not topics:
            return
        counts: Counter[str] = Counter()
        faults = list(self._unreadable)
        for file in self._readers:
            try:
                for message in self._messages_in(file, topics):
                    counts[message.topic] += 1
                    yield message
            except InputError as error:
                faults.append(error)
        if faults:
            raise InputError("; ".join(map(str, faults)))
        for name in self.topics.keys() & topics:
            if counts[name] < (listed := self._listed.get(name, self.topics[name].messages)):
                raise InputError(f"{self.path} lists {listed} messages on {name}, but holds {counts[name]}")

    def _messages_in(self, file: Path, topics: Collection[str]) -> Iterator[Message]:
        reader, ros1 = self._readers[file], _is_ros1(file)
        connections = [each for each in reader.connections if each.topic in topics]
        with _as_input_error(file):
            for connection, time_ns, data in whole_messages(reader, connections) if connections else ():
                cdr = bytes(typestore().ros1_to_cdr(data, connection.msgtype)) if ros1 else unpacked(bytes(data))
                yield Message(connection.topic, connection.msgtype, time_ns, cdr)

    def holds_video(self, topic: str) -> bool:
        """Whether the topic's pictures are frames of H.264 or H.265, which cannot be decoded one by one."""
        kind, first = self.topics[topic].msgtype, self._first(topic)
        return kind == COMPRESSED_VIDEO or (kind == COMPRESSED_IMAGE and first is not None and is_video(first.data))

    def _is_depth(self, topic: str) -> bool:
        if (image := self._first(topic)) is None:
            return False
        encoding = image.encoding if self.topics[topic].msgtype == IMAGE else image.format
        return bool(encoding.startswith(("16UC1", "32FC1")))

    def _first(self, topic: str) -> Any:
        try:
            return deserialize(next(self.messages([topic])))
        except (InputError, StopIteration):
            return None


def _is_ros1(file: Path) -> bool:
    return file.name.lower().endswith((".bag", ".bag.active"))


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # On a damaged file, the parsers and decompressors raise errors of every kind.
        reason = " ".join(str(getattr(error, "strerror", None) or error).split()) or type(error).__name__
        raise InputError(f"{path}: not a readable bag ({reason})") from error


def read_bag(
    path: Path, topic: str | None = None, on_error: OnError = raise_error, stride: int = 1
) -> Iterator[SourceFrame]:
    """The frames of one image topic. A bad frame is reported and keeps its index."""
    with Bag(path) as bag:
        name = bag.image_topic(topic)
        rate = (bag.topics[name].messages - 1) * 1e9 / max(bag.duration_ns, 1) or None

        stamps: dict[int, tuple[int, str]] = {}

        def fail(index: int, error: InputError) -> InputError:
            return InputError(f"{path} {name} frame {index}: {error}")

        def decode(numbered: tuple[int, Message]) -> SourceFrame:
            index, message = numbered
            try:
                image = deserialize(message)
                return SourceFrame(
                    path, index, decode_message(image), _stamp_ns(image, message), rate, name, _frame_id(image)
                )
            except InputError as error:
                raise fail(index, error) from None

        def packets() -> Iterator[tuple[int, Any]]:
            for index, message in enumerate(bag.messages([name])):
                try:
                    packet = deserialize(message)
                except InputError as error:
                    on_error(fail(index, error))
                    continue
                stamps[index] = _stamp_ns(packet, message), _frame_id(packet)
                yield index, packet

        if not bag.holds_video(name):
            yield from decode_each(decode, islice(enumerate(bag.messages([name])), 0, None, stride), on_error)
            return
        for index, picture in decode_video_messages(packets()):
            stamp_ns, frame_id = stamps.pop(index)
            if isinstance(picture, InputError):
                on_error(fail(index, picture))
            elif not index % stride:
                yield SourceFrame(path, index, picture, stamp_ns, rate, name, frame_id)


def _frame_id(image: Any) -> str:
    return str(getattr(image, "header", image).frame_id)


def _stamp_ns(image: Any, message: Message) -> int:
    stamp = image.timestamp if message.msgtype == COMPRESSED_VIDEO else image.header.stamp
    return int(stamp.sec * 10**9 + stamp.nanosec) or message.time_ns
