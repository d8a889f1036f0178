"""A scenario's source as serialised images, with their labels where it has any."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rosbags.serde import SerdeError

from cgs_perception.detections import Frame
from cgs_perception.errors import InputError
from cgs_perception.media import bags
from cgs_perception.media.bag_writer import DETECTIONS, START_NS, STILL_GAP_NS, TRUTH_TOPIC
from cgs_perception.media.datasets import Category, Dataset, Sample, label_files, load_dataset
from cgs_perception.media.encodings import decode_compressed
from cgs_perception.media.frames import OnError, decode_each
from cgs_perception.media.message_types import vision_typestore
from cgs_perception.media.sources import find_sources, read_sources
from cgs_perception.ros.hil.scenario import Scenario
from cgs_perception.ros.serialised import camera_info_beside, serialise_image, stamp_of_bytes


class Shot(NamedTuple):
    data: bytes
    frame_id: str
    step_ns: int
    """From the stamp of the frame before. Long between unrelated pictures, so that nothing is tracked across."""
    sample: Sample | None = None


def picture_size(image: Any) -> tuple[int, int]:
    """The height and width of an `Image` or a `CompressedImage`."""
    height, width = (
        (image.height, image.width) if hasattr(image, "encoding") else decode_compressed(image.data).shape[:2]
    )
    return height, width


class PictureFeed:
    """A data set, a folder of images or a video."""

    camera_info: bytes | None = None
    start_ns = START_NS

    def __init__(self, path: Path, scenario: Scenario) -> None:
        self.msgtype = bags.COMPRESSED_IMAGE if scenario.compressed else bags.IMAGE
        self.dataset = load_dataset(path) if label_files(path) else None
        self._sources = [] if self.dataset else find_sources([path])
        self._scenario = scenario
        self._still_ns = round(1e9 / scenario.rate_hz) if scenario.sequence else STILL_GAP_NS

    def shots(self, on_error: OnError) -> Iterator[Shot]:
        if self.dataset:
            samples = self.dataset.samples
            yield from decode_each(lambda sample: self._shot(sample.read(), self._still_ns, sample), samples, on_error)
            return
        source, last_ns = None, 0
        for frame in read_sources(self._sources, topic=self._scenario.source_topic, on_error=on_error):
            step_ns = self._still_ns
            if frame.stamp_ns is not None:
                step_ns = frame.stamp_ns - last_ns if frame.source == source else STILL_GAP_NS
                source, last_ns = frame.source, frame.stamp_ns
            yield self._shot(frame.rgb, step_ns)

    def _shot(self, rgb: Frame, step_ns: int, sample: Sample | None = None) -> Shot:
        frame_id = self._scenario.frame_id
        return Shot(serialise_image(rgb, self.msgtype, frame_id), frame_id, step_ns, sample)


class BagFeed:
    """One camera of a bag, byte for byte. Its labels are those that `cgs bag` wrote."""

    def __init__(self, path: Path, scenario: Scenario) -> None:
        self._path = path
        self._samples: dict[int, Sample] = {}
        with bags.Bag(path) as bag:
            self._topic = bag.image_topic(scenario.source_topic)
            self.msgtype = bag.topics[self._topic].msgtype
            self.camera_info = camera_info_beside(bag, self._topic)
            labelled = TRUTH_TOPIC in bag.topics and bag.topics[TRUTH_TOPIC].msgtype == DETECTIONS
            self._labels = dict(map(self._labelled, bag.messages([TRUTH_TOPIC] * labelled)))
        self._names = sorted({name for things in self._labels.values() for name, _ in things})
        categories = dict(enumerate(map(Category, self._names)))
        self.dataset = Dataset(path.name, path, categories, [], {}) if self._labels else None
        """Gains each sample when its image is first read, which gives its size."""
        self.start_ns = START_NS

    def shots(self, on_error: OnError) -> Iterator[Shot]:
        last_ns = None
        with bags.Bag(self._path) as bag:
            for index, message in enumerate(bag.messages([self._topic])):
                try:
                    image = bags.deserialize(message)
                    stamp_ns = stamp_of_bytes(message.data) or message.time_ns
                    sample = self._sample(index, stamp_ns, image)
                except InputError as error:
                    on_error(InputError(f"{self._path} frame {index}: {error}"))
                    continue
                if last_ns is None:
                    self.start_ns = last_ns = stamp_ns
                yield Shot(message.data, image.header.frame_id, stamp_ns - last_ns, sample)
                last_ns = stamp_ns

    def _labelled(self, message: bags.Message) -> tuple[int, list[tuple[str, list[float]]]]:
        things = []
        try:
            array: Any = vision_typestore().deserialize_cdr(message.data, DETECTIONS)
            for detection in array.detections:
                centre, across, down = (
                    detection.bbox.center.position,
                    detection.bbox.size_x / 2,
                    detection.bbox.size_y / 2,
                )
                box = [centre.x - across, centre.y - down, centre.x + across, centre.y + down]
                things.append((detection.results[0].hypothesis.class_id, box))
        except (SerdeError, IndexError):
            raise InputError(f"{self._path}: {TRUTH_TOPIC} holds a message that is not a list of named boxes") from None
        return stamp_of_bytes(message.data), things

    def _sample(self, index: int, stamp_ns: int, image: Any) -> Sample | None:
        if self.dataset and stamp_ns in self._labels and index not in self._samples:
            things, (height, width) = self._labels[stamp_ns], picture_size(image)
            boxes = np.array([box for _, box in things], np.float32).reshape(-1, 4)
            keys, no = np.array([self._names.index(name) for name, _ in things], int), np.zeros(len(things), bool)
            self._samples[index] = Sample(self._path / f"frame {index}", width, height, boxes, keys, no, no)
            self.dataset.samples.append(self._samples[index])
        return self._samples.get(index)


Feed = PictureFeed | BagFeed


def open_feed(scenario: Scenario) -> Feed:
    if scenario.source is None:
        raise InputError("the scenario has no `source`: add one, or pass --source")
    path = Path(scenario.source)
    feed = BagFeed(path, scenario) if bags.is_bag(path) else PictureFeed(path, scenario)
    if scenario.limits.needs_labels and feed.dataset is None:
        raise InputError(f"the scenario has limits on accuracy, but {path} has no labels")
    return feed
