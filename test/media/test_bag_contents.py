"""Chunks that are damaged or huge, and video in place of pictures."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from labelled import picture
from mcap.reader import make_reader
from mcap.writer import Writer as McapWriter
from media.test_bags import assert_frames, image
from rosbags.rosbag2 import Writer

from cgs_perception.errors import InputError
from cgs_perception.media.bags import COMPRESSED_IMAGE, COMPRESSED_VIDEO, IMAGE, typestore
from cgs_perception.media.encodings import decode_compressed
from cgs_perception.media.sources import read_frames


def five_chunks(path):
    """An MCAP file with a frame in each chunk; returns where each chunk starts."""
    with path.open("w+b") as file:
        writer = McapWriter(file, chunk_size=1)
        writer.start(profile="ros2")
        definition = typestore().generate_msgdef(IMAGE, ros_version=2)[0].encode()
        channel = writer.register_channel("/image", "cdr", writer.register_schema(IMAGE, "ros2msg", definition))
        for number in range(5):
            data = typestore().serialize_cdr(image(number, typestore()), IMAGE)
            writer.add_message(channel, 10**9 * number, bytes(data), 10**9 * number)
        writer.finish()
        file.seek(0)
        return [chunk.chunk_start_offset for chunk in make_reader(file).get_summary().chunk_indexes]


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def test_a_damaged_chunk_costs_only_its_own_frames(tmp_path):
    start, following = five_chunks(bag := tmp_path / "a.mcap")[1:3]
    overwrite(bag, start, bytes([0xAB]) * (following - start))
    errors = []
    frames = list(read_frames([bag], on_error=errors.append))
    assert [frame.stamp_ns // 10**9 for frame in frames] == [100, 102, 103, 104]
    assert_frames(frames[:1], [0])
    assert len(errors) == 1


def test_a_chunk_that_unpacks_to_gigabytes_is_refused_from_its_header(tmp_path):
    overwrite(bag := tmp_path / "a.mcap", five_chunks(bag)[1] + 25, struct.pack("<Q", 6 << 30))
    with pytest.raises(InputError, match="a chunk unpacks to over the limit"):
        list(read_frames([bag]))


def video_packets(pictures):
    encoder = av.CodecContext.create("libx264", "w")
    encoder.height, encoder.width = pictures[0].shape[:2]
    encoder.pix_fmt, encoder.time_base = "yuv444p", Fraction(1, 10)
    encoder.options = {"crf": "5", "tune": "zerolatency", "g": "3"}
    frames = [av.VideoFrame.from_ndarray(rgb, "rgb24") for rgb in pictures]
    return [bytes(packet) for frame in (*frames, None) for packet in encoder.encode(frame)]


def record_video(path, msgtype, packets):
    types = typestore().types
    with Writer(path, version=9) as writer:
        connection = writer.add_connection("/front", msgtype, typestore=typestore())
        for number, packet in enumerate(packets):
            stamp, data = types["builtin_interfaces/msg/Time"](100 + number, 0), np.frombuffer(packet, np.uint8)
            header = types["std_msgs/msg/Header"](stamp, "camera")
            fields = (header, "h264", data) if msgtype == COMPRESSED_IMAGE else (stamp, "camera", data, "h264")
            writer.write(connection, number + 1, typestore().serialize_cdr(types[msgtype](*fields), msgtype))
    return path


@pytest.mark.parametrize("msgtype", [COMPRESSED_IMAGE, COMPRESSED_VIDEO])
def test_h264_is_read_offline_from_its_first_key_frame(tmp_path, msgtype):
    pictures, errors = [np.roll(picture(), 2 * number, 1) for number in range(7)], []
    bag = record_video(tmp_path / "a", msgtype, video_packets(pictures)[1:])
    frames = list(read_frames([bag], on_error=errors.append))
    assert [frame.stamp_ns // 10**9 for frame in frames] == [102, 103, 104, 105]
    assert max(np.abs(frame.rgb - pictures[frame.index + 1].astype(int)).mean() for frame in frames) < 3
    assert ["before its first key frame" in str(error) for error in errors] == [True, True]


def test_a_single_frame_of_h264_is_refused_by_that_name():
    with pytest.raises(InputError, match=r"H\.264"):
        decode_compressed(video_packets([picture()])[0], "h264")
