"""The mining folder: a stored format that every later release must open. docs/mining.md describes it."""

from __future__ import annotations

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, ValidationError

from cgs_perception.bundle import Bundle
from cgs_perception.errors import InputError
from cgs_perception.media.documents import first_fault
from cgs_perception.storage import write_whole

FORMAT_VERSION = 2
RECEIPT = "receipt.json"
_MANIFEST = "mining.json"

Stored = TypeVar("Stored", bound=BaseModel)


class _Version(BaseModel):
    format_version: int


class _Manifest(_Version):
    space: str = Field(pattern="^[0-9a-f]+$")


class Receipt(BaseModel):
    """What was mined into one part."""

    recording: str
    fingerprints: list[str]
    stride: int
    frames: int
    records: int
    problems: list[str]


def is_mining_folder(path: Path) -> bool:
    return (path / _MANIFEST).is_file()


def read_json(file: Path, kind: type[Stored]) -> Stored:
    try:
        return kind.model_validate_json(file.read_bytes())
    except ValidationError as error:
        raise InputError(f"{file} is damaged: {first_fault(error)}") from None


def write_json(file: Path, content: BaseModel) -> None:
    write_whole({file: content.model_dump_json().encode() + b"\n"})


@dataclass(frozen=True)
class MiningFolder:
    path: Path
    space: str
    """Names the embedding space of its records. Teaching keeps a bundle's space; calibrating makes another."""

    @classmethod
    def open(cls, path: Path) -> MiningFolder:
        if not is_mining_folder(path):
            raise InputError(f"{path} is not a mining folder: it has no {_MANIFEST} (`cgs mine` makes one)")
        version = read_json(path / _MANIFEST, _Version).format_version
        if not 1 <= version <= FORMAT_VERSION:
            raise InputError(f"{path} is of format {version}, but this release reads 1 to {FORMAT_VERSION}: upgrade it")
        return cls(path.resolve(), read_json(path / _MANIFEST, _Manifest).space)

    @classmethod
    def for_bundle(cls, path: Path, bundle: Bundle) -> MiningFolder:
        """The folder to add that bundle's records to, made if it is absent or empty. It may be in another space."""
        if not is_mining_folder(path):
            if path.is_file() or any(path.glob("[!.]*")):
                raise InputError(f"{path} exists and is not a mining folder: choose another name")
            cls(path, space_of(bundle)).write_manifest()
        return cls.open(path)

    def write_manifest(self) -> None:
        manifest = _Manifest(format_version=FORMAT_VERSION, space=self.space)
        write_whole({self.path / _MANIFEST: manifest.model_dump_json().encode() + b"\n"}, overwrite=True)

    def embeddings_of(self, part: Path) -> Path:
        """The file that replaces a part's own embeddings, if the part was mined in another space than the folder's."""
        return self.path / "embeddings" / self.space / f"{part.name}.parquet"

    def part(self, key: str) -> Path:
        return self.path / "parts" / key

    def parts(self) -> list[Path]:
        """The finished ones. A part appears whole and never changes."""
        return sorted(self.path.glob("parts/[!.]*"))

    def receipts(self) -> list[Receipt]:
        return [read_json(part / RECEIPT, Receipt) for part in self.parts()]

    def remove_unfinished_parts(self) -> None:
        for scratch in self.path.glob("parts/.*"):
            shutil.rmtree(scratch, ignore_errors=True)

    def inside(self, file: Path) -> Path:
        """A folder may come from someone else, and a link in it must not put other files on a page or in an export."""
        if not file.resolve().is_relative_to(self.path):
            raise InputError(f"{file} is a link that leaves the mining folder")
        return file

    @contextmanager
    def locked(self, command: str) -> Iterator[None]:
        """One `mine` and one `review` at a time. The lock ends with its process."""
        try:
            held = FileLock(self.path / f".{command}.lock").acquire(timeout=0)
        except Timeout:
            raise InputError(f"another `cgs {command}` is using {self.path}") from None
        with held:
            yield


def space_of(bundle: Bundle) -> str:
    projection = b"".join(bundle.arrays[f"prototypes/{name}"].tobytes() for name in ("centre", "projection"))
    return hashlib.sha256(bundle.network.key.encode() + projection).hexdigest()[:24]
