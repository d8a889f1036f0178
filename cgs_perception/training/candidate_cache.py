"""The network's pass over an image, kept on disk by content, so that no feature is computed twice."""

import hashlib

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from cgs_perception.candidates import Candidates
from cgs_perception.detections import Frame
from cgs_perception.network_spec import NetworkSpec
from cgs_perception.runtime.backend import Backend
from cgs_perception.runtime.cache import DEFINITIONS, source_files
from cgs_perception.runtime.cpu_graphs import INT8_RECIPE
from cgs_perception.storage import atomically, cache_folder
from cgs_perception.weights import sha256_of


class CandidateCache:
    def __init__(self, spec: NetworkSpec, backend: Backend) -> None:
        self._backend = backend
        code = sha256_of(*source_files((*DEFINITIONS, *INT8_RECIPE, "runtime/resizing.py")))
        source = hashlib.sha256(repr((code, spec.key, backend.name, backend.description)).encode())
        self._folder = cache_folder(f"candidates/{source.hexdigest()[:24]}")

    def candidates(self, rgb: Frame) -> Candidates:
        digest = hashlib.sha256(np.ascontiguousarray(rgb).data)
        digest.update(repr(rgb.shape).encode())
        file = self._folder / f"{digest.hexdigest()[:32]}.safetensors"
        try:
            arrays = load(file.read_bytes())
        except (FileNotFoundError, SafetensorError):
            found = self._backend.run(np.ascontiguousarray(rgb))
            found = found._replace(feature_map=found.feature_map.astype(np.float16))  # Nearly all of the megabyte.
            arrays = {name: np.ascontiguousarray(array) for name, array in found._asdict().items()}
            with atomically(file, overwrite=True) as scratch:
                scratch.write_bytes(save(arrays))
        return Candidates(**arrays)
