"""Frames and their labels, written as a rosbag2 that every ROS 2 from Humble on plays."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags
from rosbags.rosbag2 import Writer

from cgs_perception import __version__
from cgs_perception.errors import InputError
from cgs_perception.media.bags import COMPRESSED_IMAGE, camera_info_topic
from cgs_perception.media.camera_file import CameraFile
from cgs_perception.media.datasets import Sample, label_files, load_dataset
from cgs_perception.media.frames import OnError, SourceFrame, decode_each, raise_error
from cgs_perception.media.images import encode_image, open_image
from cgs_perception.media.message_types import new, new_header, serialise, vision_typestore
from cgs_perception.media.picture_messages import to_array, to_hypothesis, to_image
from cgs_perception.media.pose_message import FIXED_TOPIC, LATCHED, to_fixed_transform
from cgs_perception.media.sources import find_sources, read_sources
from cgs_perception.scene.pose import CameraPose
from cgs_perception.storage import atomically

DETECTIONS = "vision_msgs/msg/Detection2DArray"
TRUTH_TOPIC = "/ground_truth"
STILL_GAP_NS = 2 * 10**9
"""Between unrelated pictures: longer than any track lives."""
START_NS = 1_700_000_000 * 10**9
"""Fixed, so that the same input gives the same stamps; not 0, which ROS reads as "no stamp"."""

Truth = Sequence[tuple[str, Sequence[float]]]
"""A class name and (x0, y0, x1, y1) for each labelled object."""


class Shot(NamedTuple):
    frame: SourceFrame
    truth: Truth | None = None


def read_shots(path: Path, on_error: OnError = raise_error) -> Iterator[Shot]:
    """The frames of a data set with their labels, or those of any other input without."""
    if not label_files(path):
        return map(Shot, read_sources(find_sources([path]), on_error=on_error))
    dataset = load_dataset(path)

    def read(sample: Sample) -> Shot:
        names = [dataset.categories[key].name for key in sample.category_ids.tolist()]
        truth = list(zip(names, sample.boxes_xyxy.tolist(), strict=True))
        return Shot(SourceFrame(sample.path, 0, sample.read()), truth)

    return decode_each(read, dataset.samples, on_error)


def write_bag(
    path: Path,
    shots: Iterable[Shot],
    *,
    topic: str = "/image",
    frame_id: str = "camera",
    compressed: bool = False,
    still_gap_ns: int = STILL_GAP_NS,
    calibration: CameraFile | None = None,
    pose: CameraPose | None = None,
) -> int:
    """Write the bag whole or not at all, and return its number of frames. A video keeps its own timing."""
    if set(str(path.resolve() if path.is_dir() else path)) & set("?#%"):
        raise InputError(f"{path}: SQLite cannot write to a path with ?, # or % in it")
    if topic == TRUTH_TOPIC:
        raise InputError(f"{TRUTH_TOPIC} carries the labels: choose another topic for the images")
    count = 0
    # SQLite, since Humble has no MCAP plugin by default; version 8, since Humble cannot parse version 9's QoS lists.
    with _naming_failures(path), atomically(path) as scratch, Writer(scratch, version=8) as writer:
        writer.set_custom_data("written_by", f"cgs_perception {__version__}")
        write = writing_to(writer)
        for stamp_ns, (frame, truth) in _stamped(shots, still_gap_ns):
            header = new_header(stamp_ns, frame_id)
            if pose and not count:
                write(FIXED_TOPIC, stamp_ns, to_fixed_transform(header, pose))
            if calibration:
                write(camera_info_topic(topic), stamp_ns, calibration.to_info(header, frame.rgb.shape[:2]))
            if truth is not None:
                hypotheses = [to_hypothesis(name, 1.0) for name, _ in truth]
                write(TRUTH_TOPIC, stamp_ns, to_array(header, [box for _, box in truth], hypotheses, [""] * len(truth)))
            if compressed:
                write(f"{topic}/compressed", stamp_ns, compressed_image(header, frame))
            else:
                write(topic, stamp_ns, to_image(header, frame.rgb))
            count += 1
        if not count:
            raise InputError(f"{path} was not written: no frame could be read")
    return count


def writing_to(writer: Writer) -> Callable[[str, int, Any], None]:
    """What writes a message, given its topic and time."""

    @cache
    def connection(topic: str, msgtype: str) -> Any:
        offered = [LATCHED] if topic == FIXED_TOPIC else []
        return writer.add_connection(topic, msgtype, typestore=vision_typestore(), offered_qos_profiles=offered)

    return lambda topic, time_ns, message: writer.write(
        connection(topic, message.__msgtype__), time_ns, serialise(message)
    )


@contextmanager
def _naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:  # How SQLite reports a full disk.
        raise InputError(f"{path} was not written: {error}") from None


def _stamped(shots: Iterable[Shot], still_gap_ns: int) -> Iterator[tuple[int, Shot]]:
    stamp_ns, last = START_NS, None
    for shot in shots:
        frame = shot.frame
        if last is None:
            pass
        elif frame.stamp_ns is None and last.stamp_ns is None:
            stamp_ns += still_gap_ns
        elif frame.stamp_ns is not None and last.stamp_ns is not None and frame.source == last.source:
            stamp_ns += max(frame.stamp_ns - last.stamp_ns, 1)
        else:
            stamp_ns += STILL_GAP_NS
        last = frame
        yield stamp_ns, shot


def compressed_image(header: object, frame: SourceFrame) -> Any:
    """A plain JPEG or PNG file goes in byte for byte; any other still losslessly; video frames as JPEG."""
    kind = "jpeg" if frame.sequential else _plain_format(frame.source)
    data = frame.source.read_bytes() if kind and not frame.sequential else encode_image(frame.rgb, kind or "png")
    label = f"bgr8; {kind or 'png'} compressed bgr8"
    return new(COMPRESSED_IMAGE, header=header, format=label, data=np.frombuffer(data, np.uint8))


def _plain_format(path: Path) -> str | None:
    with open_image(path) as image:
        upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
        return image.format.lower() if upright and image.mode == "RGB" and image.format in ("JPEG", "PNG") else None
