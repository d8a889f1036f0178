"""H.264 and H.265 in a bag's messages. Each frame depends on earlier ones, so they are decoded in order."""

from collections.abc import Iterable, Iterator
from typing import Any

import av

from cgs_perception.detections import Frame
from cgs_perception.errors import InputError
from cgs_perception.limits import MOST_PIXELS


def decode_video_messages(messages: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Frame | InputError]]:
    """For each numbered `CompressedImage` or `CompressedVideo`, its picture or why it has none."""
    decoder: Any = None
    waiting: set[int] = set()

    def decoded(packet: Any) -> Iterator[tuple[int, Frame | InputError]]:
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            return
        for frame in frames:
            if frame.pts in waiting and not frame.is_corrupt:
                waiting.remove(frame.pts)
                yield frame.pts, frame.to_ndarray(format="rgb24")

    for index, message in messages:
        if decoder is None:
            decoder = av.CodecContext.create(
                "hevc" if "265" in message.format or "hevc" in message.format else "h264", "r"
            )
            decoder.options = {"max_pixels": str(MOST_PIXELS)}
        packet = av.Packet(bytes(message.data))
        packet.pts = index
        waiting.add(index)
        yield from decoded(packet) if packet.size else ()
    yield from decoded(None) if decoder else ()
    for index in sorted(waiting):
        yield index, InputError("the video's picture is damaged, or comes before its first key frame")
