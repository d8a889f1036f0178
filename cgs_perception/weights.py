"""Finding pretrained weights by hub name or folder, and tying a bundle to them."""

from __future__ import annotations

import hashlib
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from cgs_perception.errors import BundleError

WEIGHT_FILES = ("*.json", "*.safetensors")
"""All that is ever downloaded or copied of a checkpoint: nothing that can hold code."""


def sha256_of(*files: Path) -> str:
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            while chunk := stream.read(1 << 20):
                digest.update(chunk)
    return digest.hexdigest()


def find_checkpoint(name: str) -> Path:
    """The folder of a checkpoint. The hub is asked only for one that is not on this machine."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _from_hub(name)
    if not (folder / "config.json").is_file() or not any(folder.glob("*.safetensors")):
        raise BundleError(f"{name} lacks config.json or safetensors weights (pickled weights are never loaded)")
    return folder


def _from_hub(name: str) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        cached = [try_to_load_from_cache(name, file) for file in ("config.json", "model.safetensors")]
        if all(isinstance(file, str) for file in cached):
            return Path(str(cached[0])).parent
        return Path(snapshot_download(name, allow_patterns=list(WEIGHT_FILES)))
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise BundleError(f"{name} is not a folder, and could not be downloaded: {cause}") from error


class Weights(BaseModel):
    """One checkpoint, as a bundle names it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    sha256: str = Field(pattern="^[0-9a-f]{64}$")

    @classmethod
    def of(cls, name: str) -> Weights:
        folder = find_checkpoint(name)
        local = Path(name).expanduser().is_dir()
        return cls(name=str(folder.resolve()) if local else name, sha256=_weight_hash(folder))

    def deployed_folder(self, home: Path) -> Path:
        """Where a deployment folder keeps its own copy."""
        return home / "weights" / self.sha256[:16]

    def folder(self, home: Path) -> Path:
        """The checkpoint's folder, after checking that it holds these very weights."""
        deployed = self.deployed_folder(home)
        folder = deployed if deployed.is_dir() else find_checkpoint(self.name)
        if _weight_hash(folder) != self.sha256:
            raise BundleError(f"{folder} holds other weights than {home} was fitted for: run `cgs calibrate` on them")
        return folder


def _weight_hash(folder: Path) -> str:
    return sha256_of(*sorted(folder.glob("*.safetensors")))
