"""Where derived files live, and writes that are whole or absent."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import environ
from pathlib import Path

from platformdirs import user_cache_path

from cgs_perception.errors import InputError


def cache_folder(name: str) -> Path:
    """A folder of the user's cache, or of `$CGS_CACHE`, made if missing."""
    folder = Path(environ.get("CGS_CACHE") or user_cache_path("cgs_perception")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def refuse_existing(path: Path) -> None:
    """An empty file or folder holds nothing to lose, so it counts as free."""
    if path.exists() and (any(path.iterdir()) if path.is_dir() else path.stat().st_size > 0):
        raise InputError(f"{path} exists already: choose another name or remove it")


@contextmanager
def atomically(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield an unused path of the same name, for a file or a folder, and move it to `path` if the block succeeds.

    `overwrite` replaces a file, never a folder that holds anything.
    """
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError(f"{path} is a device or a pipe: name a file")
    if not overwrite or path.is_dir():
        refuse_existing(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{path.name}.", dir=path.parent))
    try:
        yield scratch / path.name
        (scratch / path.name).replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
