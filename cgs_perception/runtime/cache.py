"""Graphs, engines and self-check results, each made once and named after all that it depends on."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Iterable
from importlib.resources import files
from pathlib import Path

from filelock import FileLock

from cgs_perception.errors import NotBuiltError
from cgs_perception.network_spec import NetworkSpec
from cgs_perception.storage import atomically, cache_folder
from cgs_perception.weights import sha256_of

FOLDER = "engines"
"""Its name in the user's cache and in a deployment folder."""

DEFINITIONS = (
    "model/attention.py",
    "model/backbone.py",
    "model/band.py",
    "model/constants.py",
    "model/context.py",
    "model/deformable_attention.py",
    "model/negative_aware_norm.py",
    "model/network.py",
    "model/obstacle_head.py",
    "model/precision.py",
    "model/proposals.py",
    "model/query_detector.py",
    "model/road_features.py",
    "runtime/export.py",
    "runtime/painting.py",
    "candidates.py",
    "network_spec.py",
    "stages.py",
)
"""The source that ends up in a graph. An upgrade that changes any of it rebuilds every engine."""

_PICKLED = ".pt2"
"""Loading a PyTorch program can run code, so one is taken from the user's own cache alone."""

_log = logging.getLogger(__name__)


def source_files(names: Iterable[str]) -> list[Path]:
    return [Path(str(files("cgs_perception"))) / name for name in names]


class EngineCache:
    """One network's files. A file counts only while it matches the checksum beside it."""

    def __init__(self, spec: NetworkSpec, *, may_build: bool = True) -> None:
        self.spec, self._may_build = spec, may_build
        self.used: dict[Path, str] = {}
        """The files handed out so far, with their checksums."""
        configs = [weights.folder(spec.home) / "config.json" for weights in spec.checkpoints]
        self._weights, self._definition = spec.key, sha256_of(*configs, *source_files(DEFINITIONS))

    def file(self, name: str, facts: object, write: Callable[[Path], object], weights: object = None) -> Path:
        """The file that `write` makes for this network and these facts, whose `repr` must be stable.

        For a file that holds only a part of the network, `weights` names that part.
        """
        key = hashlib.sha256(repr((weights or self._weights, self._definition, facts)).encode()).hexdigest()[:24]
        deployed = self.spec.home / FOLDER / f"{key}-{name}"
        if deployed.suffix != _PICKLED and self._accept(deployed):
            return deployed
        path = cache_folder(FOLDER) / deployed.name
        if self._accept(path):
            return path
        if not self._may_build and path.suffix != ".json":  # A self-check's result is not a build.
            raise NotBuiltError(f"{name} is not built for this machine, and building is off: run `cgs export` first")
        with FileLock(f"{path}.lock"):
            if not self._accept(path):  # Another process may have made it while this one waited.
                _log.info("%s %s, once", "Replacing a damaged" if path.exists() else "Making", name)
                for unfinished in path.parent.glob(f".{path.name}.*"):  # Left by a build that was killed.
                    shutil.rmtree(unfinished)
                with atomically(path, overwrite=True) as scratch:
                    write(scratch)
                checksum = sha256_of(path)
                with atomically(_checksum_file(path), overwrite=True) as scratch:
                    scratch.write_text(checksum)
                self.used[path] = checksum
        return path

    def deploy(self, home: Path) -> None:
        """Copy the files handed out so far to where a bundle in `home` finds them."""
        (home / FOLDER).mkdir(exist_ok=True)
        for path in (path for path in self.used if path.suffix != _PICKLED):
            for file in (path, _checksum_file(path)):
                shutil.copyfile(file, home / FOLDER / file.name)

    def _accept(self, path: Path) -> bool:
        if not (path.is_file() and _checksum_file(path).is_file()):
            return False
        checksum = sha256_of(path)
        whole = _checksum_file(path).read_bytes() == checksum.encode()
        if whole:
            self.used[path] = checksum
        return whole


def _checksum_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.sha256")
