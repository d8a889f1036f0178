"""Video files, read and written through FFmpeg."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from cgs_perception.detections import Frame
from cgs_perception.errors import InputError
from cgs_perception.limits import IMAGE_LIMIT, MOST_PIXELS, MOST_SIDE
from cgs_perception.media.frames import DEFAULT_RATE, OnError, SourceFrame, raise_error
from cgs_perception.storage import atomically

WRITTEN_SUFFIXES = (".mp4", ".mkv", ".mov")
VIDEO_SUFFIXES = frozenset(
    {*WRITTEN_SUFFIXES, ".avi", ".m4v", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".wmv", ".flv", ".h264", ".h265"}
)
_END_TOLERANCE_S = 0.5
_DECODER = {"max_pixels": str(MOST_PIXELS)}
"""FFmpeg then refuses a larger frame before it makes room for one, whatever the file's header said."""


_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
"""Before 19, which ROS 2 Humble's Python cannot have, PyAV refuses a file whose tags are not UTF-8."""


def read_video(path: Path, on_error: OnError = raise_error, stride: int = 1) -> Iterator[SourceFrame]:
    """The frames, upright, stamped from the start of the file. A damaged frame is reported and keeps its index."""
    try:
        # The whitelist keeps a playlist that is named like a video from reaching the network.
        options = _DECODER | {"protocol_whitelist": "file"}
        with av.open(f"file:{path}", options=options, **_ANY_TAGS) as container:
            if not container.streams.video:
                raise InputError(f"{path} holds no video")
            stream = container.streams.video[0]
            if stream.codec_context is None:
                raise InputError(f"{path}: FFmpeg has no decoder for its codec")
            stream.codec_context.options = dict(_DECODER)
            rate = float(stream.guessed_rate or stream.average_rate or DEFAULT_RATE)
            for index, frame in islice(enumerate(_decode(path, container, stream)), 0, None, stride):
                if frame is None or max(frame.width, frame.height) > MOST_SIDE:
                    on_error(InputError(f"{path} frame {index}: the picture is damaged, or over {IMAGE_LIMIT}"))
                    continue
                rgb = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                stamp_ns = round(1e9 * (index / rate if frame.time is None else frame.time))
                yield SourceFrame(path, index, np.ascontiguousarray(rgb), stamp_ns, rate)
    except av.FFmpegError as error:
        raise InputError(f"{path}: not a readable video ({error.strerror})") from None


def _decode(path: Path, container: Any, stream: Any) -> Iterator[Any]:
    """Each frame, or None for one that the decoder refuses."""
    reached = 0.0
    for packet in container.demux(stream):
        if packet.pts is not None:
            reached = max(reached, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        try:
            frames = [None] if packet.is_corrupt else packet.decode()
        except av.FFmpegError:
            frames = [None]
        yield from (None if frame is None or frame.is_corrupt else frame for frame in frames)
    promised = float((stream.duration or 0) * stream.time_base)
    if not promised and len(container.streams) == 1:
        promised = (container.duration or 0) / av.time_base
    if 0 < reached < promised - _END_TOLERANCE_S:
        raise InputError(f"{path} is cut off at {reached:.1f} s of {promised:.1f} s")


def check_video_name(path: Path) -> None:
    if path.suffix.lower() not in WRITTEN_SUFFIXES:
        raise InputError(f"{path}: a video's name must end in one of {', '.join(WRITTEN_SUFFIXES)}")


@contextmanager
def write_video(
    path: Path, rate: float = DEFAULT_RATE, *, overwrite: bool = False
) -> Iterator[Callable[[Frame], None]]:
    """Yield a function that adds a frame to an H.264 file. Frames are fitted, undistorted, to the first one's size."""
    check_video_name(path)
    with atomically(path, overwrite=overwrite) as scratch, av.open(f"file:{scratch}", "w") as container:
        stream = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), {"preset": "ultrafast"})
        codec = stream.codec_context
        codec.pix_fmt = "yuv420p"
        codec.colorspace = 6  # BT.601, which the conversion uses; players guess BT.709 for HD.
        count = 0

        def write(rgb: Frame) -> None:
            nonlocal count
            if not count:
                codec.height, codec.width = (side + side % 2 for side in rgb.shape[:2])
            planes = np.asarray(cv2.cvtColor(_fit(rgb, codec.height, codec.width), cv2.COLOR_RGB2YUV_I420), np.uint8)
            frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
            frame.pts, count = count, count + 1
            container.mux(stream.encode(frame))

        yield write
        if not count:
            raise InputError(f"{path}: there is no frame to write")
        container.mux(stream.encode(None))


def _fit(rgb: Frame, height: int, width: int) -> Frame:
    if rgb.shape[:2] == (height, width):
        return rgb
    own = np.array(rgb.shape[:2])
    if not ((own + own % 2) == (height, width)).all():
        rows, columns = np.maximum(own * min(height / own[0], width / own[1]), 1).round().astype(int).tolist()
        rgb = np.asarray(cv2.resize(rgb, (columns, rows), interpolation=cv2.INTER_AREA), np.uint8)
    down, across = height - rgb.shape[0], width - rgb.shape[1]
    return np.pad(rgb, ((down // 2, down - down // 2), (across // 2, across - across // 2), (0, 0)))
