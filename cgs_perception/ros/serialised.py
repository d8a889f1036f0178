"""Camera messages as the bytes that `publish()` takes. Needs no ROS."""

import struct
from dataclasses import replace
from typing import Any

import numpy as np

from cgs_perception.detections import Frame
from cgs_perception.media import bags
from cgs_perception.media.images import encode_image
from cgs_perception.media.message_types import new, new_header, serialise
from cgs_perception.media.picture_messages import to_image

_STAMP_START, _STAMP_END = 4, 12
"""A message that starts with a header has its stamp right after CDR's four leading bytes."""


def stamp_of_bytes(data: bytes) -> int:
    seconds, nanoseconds = _stamp_layout(data).unpack_from(data, _STAMP_START)
    return int(seconds * 10**9 + nanoseconds)


def restamped(data: bytes, stamp_ns: int) -> bytes:
    stamp = _stamp_layout(data).pack(*divmod(stamp_ns, 10**9))
    return b"".join((data[:_STAMP_START], stamp, memoryview(data)[_STAMP_END:]))


def serialise_image(rgb: Frame, msgtype: str, frame_id: str) -> bytes:
    """As `rgb8`, or compressed without loss."""
    header = new_header(0, frame_id)
    if msgtype == bags.IMAGE:
        return serialise(to_image(header, rgb))
    return serialise(new(msgtype, header=header, format="png", data=np.frombuffer(encode_image(rgb, "png"), np.uint8)))


def cut_short(image: Any) -> bytes:
    """A whole message that holds half of its picture."""
    return serialise(replace(image, data=image.data[: len(image.data) // 2]))


def camera_info_beside(bag: bags.Bag, image_topic: str) -> bytes | None:
    """The first calibration that the bag holds for that camera."""
    names = bag.named(bags.camera_info_topic(image_topic), bags.CAMERA_INFO)
    return next((message.data for message in bag.messages(names) if len(message.data) > _STAMP_END), None)


def _stamp_layout(data: bytes) -> struct.Struct:
    return struct.Struct("<iI" if data[1] & 1 else ">iI")
