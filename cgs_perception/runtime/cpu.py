"""The `cpu` back end: an ONNX graph for each stage of the network, in the fastest precision that passes."""

import logging
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from os import environ

import numpy as np

from cgs_perception.candidates import Candidates
from cgs_perception.detections import Frame
from cgs_perception.errors import BackendError, NotBuiltError
from cgs_perception.network_spec import resized_shape
from cgs_perception.runtime.backend import failing_as_backend, finite_candidates
from cgs_perception.runtime.cache import EngineCache
from cgs_perception.runtime.cpu_graphs import CpuGraphs
from cgs_perception.runtime.cpu_runtimes import CpuRuntime, Graph, native_runtime
from cgs_perception.runtime.deviation import INT8_LIMITS, LIMITS
from cgs_perception.runtime.resizing import Resizer
from cgs_perception.runtime.self_check import self_check
from cgs_perception.stages import run_stages, stages_of

_CHECKED_FRAMES = ((1080, 1920), (480, 640))
_log = logging.getLogger(__name__)


class CpuBackend:
    name = "cpu"

    def __init__(self, cache: EngineCache, runtime: CpuRuntime | None = None) -> None:
        runtime = runtime or native_runtime()
        precisions = _precisions(runtime, cache.spec.int8)
        self._spec, self._resize, graphs = cache.spec, Resizer(), CpuGraphs(cache, runtime)
        self._graphs: dict[str, Graph] = {}
        for precision in precisions:
            self.precision, self.description = precision, f"{runtime.description}, {precision.upper()} backbones"
            try:
                with failing_as_backend("preparing the network"):
                    self._open(cache, graphs, precision)
                break
            except BackendError as error:
                if precision == precisions[-1] or isinstance(error, NotBuiltError):
                    raise
                _log.warning("%s is not used: %s", precision, error)

    def run(self, rgb: Frame) -> Candidates:
        if not self._graphs:
            raise BackendError("the cpu back end is closed")
        valid = resized_shape(rgb.shape[0], rgb.shape[1], self._spec.input_size)
        with failing_as_backend("the cpu back end"):
            canvas, valid_hw = self._resize(rgb, valid), np.array(valid, np.float32)
            outputs = run_stages(self._spec, lambda stage, inputs: self._graphs[stage](inputs), canvas, valid_hw)
            return finite_candidates(outputs, self.name)

    def close(self) -> None:
        self._graphs = {}

    def _open(self, cache: EngineCache, graphs: CpuGraphs, precision: str) -> None:
        stages, limits = stages_of(self._spec), INT8_LIMITS if precision == "int8" else LIMITS
        files = [graphs.file(stage, precision) for stage in stages]
        with ThreadPoolExecutor(2) as pool:
            compiled = pool.map(partial(graphs.compile, precision=precision), stages, files)
            self._graphs = dict(zip(stages, compiled, strict=True))
        subject = self.description, [cache.used[file] for file in files]
        for frame in _CHECKED_FRAMES:
            shape = resized_shape(*frame, self._spec.input_size)
            self_check(cache, self.run, shape, padded=False, subject=subject, limits=limits)


def _precisions(runtime: CpuRuntime, int8: bool) -> list[str]:
    chosen = environ.get("CGS_CPU_PRECISION", "").lower()
    if chosen and chosen not in runtime.precisions:
        raise BackendError(f"CGS_CPU_PRECISION is {chosen!r}, but this processor has {', '.join(runtime.precisions)}")
    usable = [each for each in runtime.precisions if int8 or each != "int8"]
    return [chosen] if chosen else usable[: usable.index("fp32") + 1]
