"""A frame with where it came from."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from cgs_perception.detections import Frame
from cgs_perception.errors import CgsError, InputError
from cgs_perception.media.overlap import Item, Result, map_ahead

DEFAULT_RATE = 10.0
"""Frames a second, where the source does not say."""

OnError = Callable[[InputError], None]
"""Told of each bad input or frame. If it returns, reading goes on."""


def raise_error(error: CgsError) -> None:
    raise error


@dataclass(frozen=True, eq=False)
class SourceFrame:
    source: Path
    index: int
    """The place in its video or topic, from 0, bad frames included. 0 for an image file."""
    rgb: Frame
    stamp_ns: int | None = None
    """The header's stamp in a bag, the time from the start in a video, None for an image file."""
    rate: float | None = None
    """The source's mean frames a second."""
    topic: str | None = None
    frame_id: str = "camera"

    @property
    def sequential(self) -> bool:
        """Whether frames of the same source and topic follow each other in time."""
        return self.stamp_ns is not None


def decode_each(decode: Callable[[Item], Result], items: Iterable[Item], on_error: OnError) -> Iterator[Result]:
    """Decode on several threads, in order. An item that `decode` refuses goes to `on_error`."""
    for future in map_ahead(decode, items):
        try:
            yield future.result()
        except InputError as error:
            on_error(error)
