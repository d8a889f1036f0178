"""The compressed chunks that MCAP and ROS 1 files keep their messages in: a limit to their size, and damaged ones."""

import bz2
import struct
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import lz4.frame
import zstandard

from cgs_perception.limits import MOST_IMAGE_BYTES

_MCAP_MAGIC, _CHUNK = b"\x89MCAP0\r\n", 6
_RECORD = struct.Struct("<BQ")
_CHUNK_HEADER = struct.Struct("<16xQ4xI")
"""Its size once unpacked, and the length of its compression's name."""


def check_mcap_chunks(path: Path) -> None:
    """From their headers alone, before any is unpacked."""
    with path.open("rb") as file:
        if file.read(len(_MCAP_MAGIC)) != _MCAP_MAGIC:
            return
        end = path.stat().st_size
        while len(start := file.read(_RECORD.size)) == _RECORD.size:
            kind, length = _RECORD.unpack(start)
            if (following := file.tell() + length) > end:
                return
            if kind == _CHUNK and length >= _CHUNK_HEADER.size:
                size, name = _CHUNK_HEADER.unpack(header := file.read(_CHUNK_HEADER.size))
                packed = file.read(min(length - len(header), 64))[name + 8 :]
                own = zstandard.frame_content_size(packed) if packed.startswith(zstandard.FRAME_HEADER) else 0
                _check_size(max(size, own))
            file.seek(following)


def limit_chunks(reader: Any) -> None:
    """Hold an open `rosbags` reader, of either kind, to the limit."""
    for chunk in getattr(getattr(reader, "storage", None), "chunks", ()):
        _check_size(chunk.uncompressed_size)
    for place, chunk in getattr(reader, "chunks", {}).items():
        kind = {bz2.decompress: bz2.BZ2Decompressor, lz4.frame.decompress: lz4.frame.LZ4FrameDecompressor}
        if chunk.decompressor in kind:
            reader.chunks[place] = chunk._replace(decompressor=partial(_unpack, kind[chunk.decompressor]))


def whole_messages(reader: Any, connections: Sequence[Any]) -> Iterator[tuple[Any, int, bytes]]:
    """The reader's messages. A damaged chunk of an MCAP file is raised only after those of the later chunks."""
    last_ns = -1
    try:
        for message in reader.messages(connections):
            last_ns = message[1]
            yield message
    except Exception:  # Parsers and decompressors share no base class.
        storage: Any = getattr(reader, "storage", None)
        chunks = getattr(storage, "chunks", [])
        for chunk in sorted(chunks, key=lambda chunk: chunk.message_start_time):
            storage.chunks = [chunk]
            try:
                messages = list(reader.messages(connections, start=last_ns + 1))
            except Exception:
                continue
            finally:
                storage.chunks = chunks
            yield from messages
        raise


def _unpack(decompressor: Any, data: bytes) -> bytes:
    unpacked = bytes(decompressor().decompress(data, max_length=MOST_IMAGE_BYTES + 1))
    _check_size(len(unpacked))
    return unpacked


def _check_size(size: int) -> None:
    if size > MOST_IMAGE_BYTES:
        raise ValueError(f"a chunk unpacks to over the limit of {MOST_IMAGE_BYTES:,} bytes")
