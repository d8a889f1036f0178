"""The ONNX files of the `cpu` back end, one for each stage of the network, in FP32 or INT8, from the cache."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cgs_perception.runtime.cache import EngineCache, source_files
from cgs_perception.runtime.canvases import snug_canvas
from cgs_perception.runtime.cpu_runtimes import CpuRuntime, Graph
from cgs_perception.runtime.photographs import assorted_photographs
from cgs_perception.stages import BACKBONES, run_detector
from cgs_perception.weights import sha256_of

if TYPE_CHECKING:
    from cgs_perception.runtime.export import StageExporter

INT8_RECIPE = ("runtime/quantisation.py", "runtime/photographs.py", "runtime/cpu_graphs.py")
_ROAD_SIDE = 448
"""The side of the pictures that the road network's ranges are taken on: one window of DINOv2."""


class CpuGraphs:
    """A stage's file is named after the weights in it, so bundles with the same detector or head share those files."""

    def __init__(self, cache: EngineCache, runtime: CpuRuntime) -> None:
        self._cache, self._runtime, self._spec = cache, runtime, cache.spec

    def file(self, stage: str, precision: str) -> Path:
        weights = self._weights_in(stage)
        source = self._cache.file(f"{stage}.onnx", "fp32", lambda file: self._exporter.write(stage, file), weights)
        if precision != "int8" or stage not in (*BACKBONES, "queries"):
            return source
        # The ranges come from the same photographs on every machine, so a bundle need not hold them.
        side = _ROAD_SIDE if stage == "road_features" else snug_canvas(self._spec.input_size)[0]
        facts = side, sha256_of(*source_files(INT8_RECIPE))
        return self._cache.file(f"{stage}-int8.onnx", facts, partial(self._quantise, stage, source, side), weights)

    def compile(self, stage: str, file: Path, precision: str) -> Graph:
        """Only the backbones leave FP32: bf16 would round a coordinate by several pixels."""
        return self._runtime.compile(file, precision if stage in BACKBONES else "fp32")

    def open(self, stage: str, precision: str) -> Graph:
        return self.compile(stage, self.file(stage, precision), precision)

    @cached_property
    def _exporter(self) -> "StageExporter":
        from cgs_perception.runtime.export import StageExporter

        return StageExporter(self._spec)

    def _weights_in(self, stage: str) -> object:
        spec = self._spec
        if stage == "views":
            return "no weights", spec.band
        if stage == "queries" or (stage == "detector_features" and spec.stem):
            return spec.detector.sha256
        if stage == "road_features":
            return sha256_of(spec.head_file), [each and each.sha256 for each in (spec.context, spec.stem)]
        return spec.key

    def _quantise(self, stage: str, source: Path, side: int, file: Path) -> None:
        from cgs_perception.runtime.quantisation import quantise_backbones, quantise_feed_forward

        quantise = quantise_backbones if stage in BACKBONES else quantise_feed_forward
        quantise(source, file, partial(self._examples, stage, side))

    def _examples(self, stage: str, side: int, probe: Path) -> Iterator[Sequence[NDArray[Any]]]:
        """The outputs of `probe`, standing in for that stage, on each photograph."""
        views, graphs = self.open("views", "fp32"), {stage: self._runtime.compile(probe, "fp32")}
        if stage == "queries":
            graphs["detector_features"] = self.open("detector_features", "int8")
        for rgb in assorted_photographs(side):
            valid_hw = np.array(rgb.shape[:2], np.float32)
            pixels = views([rgb, valid_hw])[0]
            if stage in BACKBONES:
                yield graphs[stage]([pixels])
            else:
                yield run_detector(self._spec, lambda name, inputs: graphs[name](inputs), pixels, valid_hw)[0]
