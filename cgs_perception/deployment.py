"""Building engines ahead of time, and a folder that holds all that a vehicle needs to start."""

import shutil
from contextlib import closing
from pathlib import Path

from cgs_perception.bundle import Bundle
from cgs_perception.runtime.cache import EngineCache
from cgs_perception.runtime.canvases import canvases, example_frame
from cgs_perception.runtime.photographs import photograph
from cgs_perception.runtime.selection import open_from
from cgs_perception.storage import atomically, refuse_existing
from cgs_perception.weights import WEIGHT_FILES


def build_ahead(bundle: Bundle, backend: str = "auto", *, gpu_id: int = 0, output: Path | None = None) -> str:
    """Build and check a back end for every shape of frame, and say which it is.

    `output` becomes a bundle that also holds the pretrained weights and the engines.
    """
    if output:
        refuse_existing(output)
    spec = bundle.network
    cache = EngineCache(spec)
    opened, reason = open_from(cache, backend, gpu_id=gpu_id, allow_cpu=False)
    with closing(opened):
        for canvas in canvases(spec.input_size):
            opened.run(photograph(*example_frame(canvas, spec.input_size)))
    if output:
        with atomically(output) as folder:
            _copy(bundle.files, folder)
            for weights in spec.checkpoints:
                source = weights.folder(spec.home)
                _copy([file for kind in WEIGHT_FILES for file in source.glob(kind)], weights.deployed_folder(folder))
            cache.deploy(folder)
    return reason


def write_onnx(bundle: Bundle, file: Path) -> None:
    """The FP16 graph for the wide canvas, in standard operators alone, for tools such as `trtexec`."""
    from cgs_perception.runtime.export import export_half

    with atomically(file) as scratch:
        export_half(bundle.network, canvases(bundle.network.input_size)[0], scratch)


def _copy(files: list[Path], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copyfile(file, folder / file.name)
