"""Plays a bag's images and sensors to a running node, and gathers what it says of each image."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from time import monotonic, sleep
from typing import Any, NamedTuple

from cgs_perception.detections import Detections
from cgs_perception.errors import InputError
from cgs_perception.media import bags
from cgs_perception.media.encodings import decode_message
from cgs_perception.media.frames import OnError, SourceFrame, raise_error
from cgs_perception.media.message_types import new, serialise
from cgs_perception.media.pose_message import FIXED_TOPIC, MOVING_TOPIC
from cgs_perception.ros import NODE_NAME, topics
from cgs_perception.ros.link import Link
from cgs_perception.ros.messages import from_arrays, refusal_of, visibility_of, withheld_by
from cgs_perception.ros.serialised import camera_info_beside
from cgs_perception.scene.sensors import SCAN_SLACK_S
from cgs_perception.scene.stamps import stamp_ns_of
from cgs_perception.scene.visibility import Visibility


class Answer(NamedTuple):
    """With neither detections nor a refusal, the node dropped the frame for a newer one."""

    frame: int
    stamp: int
    read: Callable[[], SourceFrame]
    """Decodes the image that was sent."""
    detections: Detections | None = None
    refusal: str | None = None
    visibility: Visibility = Visibility()


def replay(
    path: Path,
    *,
    topic: str | None = None,
    node: str = NODE_NAME,
    camera: str = "",
    image_topic: str | None = None,
    lockstep: bool = False,
    clock: bool = False,
    points: str | None = None,
    odom: str | None = None,
    timeout_s: float = 600.0,
    on_error: OnError = raise_error,
) -> Iterator[Answer]:
    """One answer for each image sent, in order. A message that is not an image at all goes to `on_error`."""
    with bags.Bag(path) as bag, ExitStack() as held:
        name = bag.image_topic(topic)
        if bag.holds_video(name):
            raise InputError(f"{name} holds H.264 or H.265, which the node does not take: run `cgs detect` on the bag")
        rate = (bag.topics[name].messages - 1) * 1e9 / max(bag.duration_ns, 1) or None

        def read(index: int, image: Any) -> SourceFrame:
            return SourceFrame(path, index, decode_message(image), stamp_ns_of(image), rate, name)

        link = Link(held, node, timeout_s, camera=camera)
        answers = _Answers(link)
        link.connect(bag.topics[name].msgtype, image_topic, clock=clock, camera_info=camera_info_beside(bag, name))
        offset_s = None
        for index, message in enumerate(_images_among_sensors(bag, name, link, points, odom)):
            try:
                image = bags.deserialize(message)
            except InputError as error:
                on_error(InputError(f"frame {index}: {error}"))
                continue
            if not lockstep:
                offset_s = monotonic() - message.time_ns / 1e9 if offset_s is None else offset_s
                sleep(max(offset_s + message.time_ns / 1e9 - monotonic(), 0))
            answers.pending.append(Answer(index, stamp_ns_of(image), partial(read, index, image)))
            link.send(message.data, message.time_ns)
            yield from answers.ready(wait=lockstep)
        yield from answers.ready(wait=True)


def _images_among_sensors(
    bag: bags.Bag, image_topic: str, link: Link, points: str | None, odom: str | None
) -> Iterator[bags.Message]:
    """The images. The transforms, clouds and odometry that were recorded up to each are sent before it is given."""
    fixed = [
        each
        for message in bag.messages(bag.named(FIXED_TOPIC, bags.TRANSFORMS))
        for each in bags.deserialize(message).transforms
    ]
    if fixed:
        link.offer(topics.TF_STATIC)(serialise(new(bags.TRANSFORMS, transforms=fixed)))
    wanted = {
        topics.TF: bag.named(MOVING_TOPIC, bags.TRANSFORMS),
        topics.POINTS: bag.sensor_topic(bags.CLOUD, points),
        topics.ODOMETRY: bag.sensor_topic(bags.ODOMETRY, odom),
    }
    senders = {name: link.offer(topic) for topic, names in wanted.items() for name in names}
    waiting: deque[bags.Message] = deque()
    try:
        for message in bag.messages([image_topic, *senders]):
            # A scan may be recorded just after its image. The network gives it time to arrive; lockstep would not.
            while waiting and (not senders or message.time_ns - waiting[0].time_ns > SCAN_SLACK_S * 1e9):
                yield waiting.popleft()
            if message.topic == image_topic:
                waiting.append(message)
            else:
                senders[message.topic](message.data)
    except InputError:
        yield from waiting
        raise
    yield from waiting


class _Answers:
    """Pairs what the node says with the frames that are `pending`."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self.pending: deque[Answer] = deque()
        self._statuses = self._inbox(topics.FRAME_STATUS)
        self._arrays = self._inbox(topics.DETECTIONS), self._inbox(topics.KNOWN)

    def ready(self, *, wait: bool) -> Iterator[Answer]:
        while self.pending and (wait or self._statuses or not self._link.in_touch()):
            status = self._next(self._statuses)
            # The last of equal stamps, so that a camera that never stamps its images still comes to an end.
            places = [place for place, sent in enumerate(self.pending) if sent.stamp == stamp_ns_of(status)]
            if not places:
                continue
            yield from (self.pending.popleft() for _ in range(places[-1]))
            refusal = refusal_of(status)
            sent = self._arrays[:1] if topics.KNOWN.name in withheld_by(status) else self._arrays
            found = None if refusal else from_arrays(*(self._take(inbox, stamp_ns_of(status)) for inbox in sent))
            yield self.pending.popleft()._replace(detections=found, refusal=refusal, visibility=visibility_of(status))

    def _next(self, inbox: deque[Any]) -> Any:
        self._link.await_answer(lambda: inbox, f"frame {self.pending[0].frame}")
        return inbox.popleft()

    def _take(self, inbox: deque[Any], stamp: int) -> Any:
        while stamp_ns_of(message := self._next(inbox)) != stamp:
            pass
        return message

    def _inbox(self, topic: topics.Topic) -> deque[Any]:
        inbox: deque[Any] = deque()
        self._link.listen(topic.of(self._link.camera), inbox.append)
        return inbox
