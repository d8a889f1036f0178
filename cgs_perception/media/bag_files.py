"""The storage files of a ROS 2 bag. Each is opened by itself, so that a damaged one costs only its own messages."""

import logging
import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import zstandard
from pydantic import AliasPath, BaseModel, Field
from rosbags import rosbag2

from cgs_perception.errors import InputError
from cgs_perception.limits import MOST_IMAGE_BYTES
from cgs_perception.media.bag_chunks import check_mcap_chunks
from cgs_perception.media.documents import read_yaml
from cgs_perception.media.listing import in_natural_order, is_stray
from cgs_perception.media.unfinished_mcap import UnfinishedMcap, is_unfinished_mcap

logger = logging.getLogger(__name__)

METADATA = "metadata.yaml"
_STORAGE = re.compile(r"(?P<stem>.*)(?P<kind>\.mcap|\.db3)(?P<packed>\.zstd)?", re.IGNORECASE)
_ROOT = "rosbag2_bagfile_information"


class _Topic(BaseModel):
    name: str = Field(validation_alias=AliasPath("topic_metadata", "name"))
    message_count: int


class _Metadata(BaseModel):
    files: list[str] = Field(validation_alias=AliasPath(_ROOT, "relative_file_paths"), min_length=1)
    topics: list[_Topic] = Field(validation_alias=AliasPath(_ROOT, "topics_with_message_count"))


class Contents(NamedTuple):
    files: list[Path]
    listed: dict[str, int]
    """The number of messages that the recorder says each topic has."""


def is_storage(path: Path) -> bool:
    return bool(_STORAGE.fullmatch(path.name))


def is_bag_folder(folder: Path) -> bool:
    stems = [found["stem"] for file in _stored(folder) if (found := _STORAGE.fullmatch(file.name))]
    # A recorder that was killed leaves no metadata.yaml, but has named its files after their folder.
    unfinished = all(re.fullmatch(rf"{re.escape(folder.resolve().name)}_\d+", stem) for stem in stems)
    return bool(stems) and (unfinished or (folder / METADATA).is_file())


def contents_of(folder: Path) -> Contents:
    stored = _stored(folder)
    if not stored:
        raise InputError(f"{folder} is not a bag: it holds no .mcap or .db3")
    if (folder / METADATA).is_file():
        try:
            metadata = read_yaml(folder / METADATA, _Metadata)
        except InputError as error:
            logger.warning("%s; reading the bag's files without it", error)
        else:
            files = [folder / PureWindowsPath(name).name for name in metadata.files]
            return Contents(files, {topic.name: topic.message_count for topic in metadata.topics})
    # A recorder that was killed while it compressed a file leaves the whole one beside half of the other.
    return Contents([file for file in stored if file.with_suffix("") not in stored], {})


@contextmanager
def open_storage(file: Path) -> Iterator[Any]:
    """A `rosbags` reader. It gets a plain name, since it would take a `#`, `?` or `%` in a path for part of a URI."""
    name = _STORAGE.fullmatch(file.name)
    if name is None:
        raise InputError(f"{file} is not a bag: its name must end in .bag, .mcap or .db3")
    with TemporaryDirectory() as folder:
        plain, log = Path(folder, f"bag{name['kind'].lower()}"), Path(f"{file}-wal")
        if name["packed"]:
            with file.open("rb") as source, plain.open("wb") as target:
                zstandard.ZstdDecompressor().copy_stream(source, target)
        elif log.is_file() and log.stat().st_size:  # Holds the last messages of a recorder that was killed.
            shutil.copyfile(file, plain)
            shutil.copyfile(log, f"{plain}-wal")
            with closing(sqlite3.connect(plain)) as database:
                database.execute("PRAGMA wal_checkpoint")
        else:
            plain.symlink_to(file.resolve(strict=True))
        check_mcap_chunks(plain)
        if unfinished := is_unfinished_mcap(plain):
            logger.warning("%s was not closed by its recorder: reading the messages that are whole", file)
        try:
            reader = UnfinishedMcap(plain) if unfinished else rosbag2.Reader(plain)
            with reader:
                yield reader
        except rosbag2.ReaderError as error:
            raise rosbag2.ReaderError(str(error).replace(str(plain), file.name)) from error


def unpacked(data: bytes) -> bytes:
    """A message of a bag that may be compressed message by message. No CDR starts as zstd does."""
    if not data.startswith(zstandard.FRAME_HEADER):
        return data
    if (size := zstandard.frame_content_size(data)) > MOST_IMAGE_BYTES:
        raise ValueError(f"a message of {size:,} bytes is over the limit of {MOST_IMAGE_BYTES:,}")
    return zstandard.decompress(data, MOST_IMAGE_BYTES)


def _stored(folder: Path) -> list[Path]:
    return in_natural_order(file for file in folder.iterdir() if is_storage(file) and not is_stray(file.name))
