"""Everything that is fitted for one checkpoint, as a folder: a JSON manifest and two safetensors files."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from safetensors import numpy as safetensors

from cgs_perception.errors import BundleError
from cgs_perception.network_spec import NetworkSpec
from cgs_perception.storage import atomically
from cgs_perception.weights import Weights, sha256_of

FORMAT_VERSION = 2
SHIPPED = {name: Path(__file__).parent / "bundles" / name for name in ("default", "fast")}

_MANIFEST, _HEAD, _DECISION = "manifest.json", "head.safetensors", "decision.safetensors"

Arrays = dict[str, NDArray[Any]]
Share = Annotated[float, Field(ge=0, le=1)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Thresholds(_Record):
    """The least score at which a box of each kind is published."""

    known: Share
    unknown: Share


class Rejection(_Record):
    """A known box under `doubtful_below` that is over `distance` from every prototype may become an unknown."""

    distance: float
    doubtful_below: Share


class TrainingSet(_Record):
    name: str
    images: int
    masks: int


class TaughtClass(_Record):
    name: str
    threshold: Share
    """On its template's raw score."""
    replaces: tuple[str, ...]
    """The protected classes whose boxes it may rename."""
    examples: int
    proposed: int
    """The examples that got a candidate box."""
    recall: Share | None
    precision: Share | None
    """Both from the examples, each left out in turn."""
    collides_with: str | None


class Manifest(_Record):
    format_version: int = FORMAT_VERSION
    detector: Weights
    context: Weights | None
    stem: Weights | None = None
    """The road network's own ResNet. Format 1 has none: its head reads the detector's."""
    band: bool = False
    input_size: tuple[Annotated[int, Field(ge=32, le=4096)], Annotated[int, Field(ge=32, le=4096)]]
    int8: bool = False
    """A CPU runs the network in INT8 where it can."""
    labels: tuple[str | None, ...]
    """The class of each of the checkpoint's score columns; None for a gap in its ids."""
    multi_label: bool
    """The checkpoint scores each class by itself, so one query can stand for several."""
    protected: tuple[str, ...]
    prototype_classes: tuple[str, ...]
    taught: tuple[TaughtClass, ...] = ()
    thresholds: dict[str, Thresholds]
    """For each method that the bundle holds."""
    rejection: Rejection
    training_data: tuple[TrainingSet, ...]
    terms: str
    """What the training data allows. Bundles made from this one inherit it."""
    fit: dict[str, Any] = {}
    """How the stages were fitted, and what they measured on held-out images. For people; nothing reads it."""
    sha256: dict[str, str] = {}


@dataclass(frozen=True, eq=False)
class Bundle:
    path: Path
    manifest: Manifest
    arrays: Arrays

    @classmethod
    def load(cls, path: Path | str | None = None) -> Bundle:
        """Open a bundle folder or, where there is none of that name, `default` or `fast`. Nothing in it is run."""
        folder = Path(path).expanduser() if path else SHIPPED["default"]
        if not (folder / _MANIFEST).exists():
            folder = SHIPPED.get(str(folder), folder)
        manifest = _read_manifest(folder)
        for name in (_HEAD, _DECISION):
            if not (folder / name).is_file() or sha256_of(folder / name) != manifest.sha256.get(name):
                raise BundleError(f"{folder} is damaged: {name} is missing or is not the file that was written")
        return cls(folder, manifest, safetensors.load((folder / _DECISION).read_bytes()))

    @classmethod
    def write(cls, path: Path, manifest: Manifest, head: bytes, arrays: Arrays) -> Bundle:
        """Write a new bundle, whole or not at all."""
        with atomically(path) as folder:
            folder.mkdir()
            (folder / _HEAD).write_bytes(head)
            (folder / _DECISION).write_bytes(safetensors.save({name: a.copy("C") for name, a in arrays.items()}))
            hashes = {name: sha256_of(folder / name) for name in (_HEAD, _DECISION)}
            text = manifest.model_copy(update={"sha256": hashes, "format_version": FORMAT_VERSION}).model_dump_json(
                indent=1
            )
            (folder / _MANIFEST).write_text(text + "\n", "utf-8")
        return cls.load(path)

    def derive(self, path: Path, changes: dict[str, Any], arrays: Arrays | None = None) -> Bundle:
        """Write a bundle with the same network and terms, but with those fields of the manifest or other arrays."""
        head = (self.path / _HEAD).read_bytes()
        return Bundle.write(path, self.manifest.model_copy(update=changes), head, arrays or self.arrays)

    @property
    def files(self) -> list[Path]:
        return [self.path / name for name in (_MANIFEST, _HEAD, _DECISION)]

    @property
    def network(self) -> NetworkSpec:
        manifest = self.manifest
        shared = ("detector", "context", "stem", "band", "input_size", "int8")
        return NetworkSpec(head_file=self.path / _HEAD, **{name: getattr(manifest, name) for name in shared})

    def group(self, prefix: str) -> Arrays:
        """The arrays named `prefix/…`, by the rest of their names."""
        start = f"{prefix}/"
        return {name.removeprefix(start): array for name, array in self.arrays.items() if name.startswith(start)}

    def fetch_weights(self) -> None:
        """Download the pretrained weights if they are not here, and check them."""
        for weights in self.network.checkpoints:
            weights.folder(self.path)


def grouped(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `Bundle.group`."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def _read_manifest(folder: Path) -> Manifest:
    file = folder / _MANIFEST
    if not file.is_file():
        raise BundleError(f"{folder} is not a bundle: it has no {_MANIFEST} (`cgs calibrate` makes one)")
    try:
        content = json.loads(file.read_bytes())
    except ValueError as error:
        raise BundleError(f"{file} is damaged: {error}") from error
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise BundleError(f"{file} is not the manifest of a cgs_perception bundle")
    if not 1 <= version <= FORMAT_VERSION:
        raise BundleError(f"{folder} is of format {version}, but this release reads 1 to {FORMAT_VERSION}: upgrade it")
    try:
        return Manifest.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise BundleError(f"{file} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
