"""Finding pretrained weights by hub name or folder, and tying a bundle to them."""

from __future__ import annotations

import hashlib
import json
import os
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from cgs_perception.errors import BundleError

WEIGHT_FILES = ("*.json", "*.safetensors")
_DAY_S = 86_400
"""All that is ever downloaded or copied of a checkpoint: nothing that can hold code."""

_REDIRECTING = ("quantization_config", "transformers_weights", "configuration_files")
_BUILT_IN = (None, "eager", "sdpa")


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
    _check_is_data(folder)
    return folder


def _check_is_data(folder: Path) -> None:
    """Settings can make `transformers` and `timm` fetch and run a kernel, or unpickle some other file."""
    if not (folder / "config.json").is_file() or not any(folder.glob("*.safetensors")):
        raise BundleError(f"{folder} lacks config.json or safetensors weights (pickled weights are never loaded)")
    for file in (folder / "config.json", *folder.glob("*.safetensors.index.json")):
        try:
            content = json.loads(file.read_bytes(), object_hook=partial(_check_settings, file))
        except (ValueError, RecursionError) as error:
            raise BundleError(f"{file} is damaged: {error}") from None
        if not isinstance(content, dict):
            raise BundleError(f"{file} is damaged: it holds no settings")
    if (folder / "adapter_config.json").exists():
        raise BundleError(f"{folder} holds an adapter, which loads other checkpoints: merge it into the weights")


def _check_settings(file: Path, settings: dict[str, Any]) -> dict[str, Any]:
    shards = [shard.name for shard in file.parent.glob("*.safetensors")] if "weight_map" in settings else []
    for key, value in settings.items():
        if (
            (key in _REDIRECTING and value)
            or (key.removesuffix("_internal").endswith("_implementation") and value not in _BUILT_IN)
            or (key in ("backbone", "architecture") and isinstance(value, str) and ":" in value)
            or (key == "weight_map" and isinstance(value, dict) and any(each not in shards for each in value.values()))
        ):
            raise BundleError(f"{file}: its {key} would load code or files besides the checkpoint's own safetensors")
    return settings


def _from_hub(name: str) -> Path:
    from huggingface_hub import constants, snapshot_download, try_to_load_from_cache

    # The library has read the variable by now, but its downloader reads it again.
    constants.HF_HUB_DISABLE_TELEMETRY, os.environ["HF_HUB_DISABLE_TELEMETRY"] = True, "1"
    # A timeout that stands for "never" overflows the wait for a socket, which holds at most 24 days.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _DAY_S)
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
        folder = find_checkpoint(str(deployed) if deployed.is_dir() else self.name)
        if _weight_hash(folder) != self.sha256:
            raise BundleError(f"{folder} holds other weights than {home} was fitted for: run `cgs calibrate` on them")
        return folder


def _weight_hash(folder: Path) -> str:
    return sha256_of(*sorted(folder.glob("*.safetensors")))
