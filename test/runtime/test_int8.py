import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch

from cgs_perception.model.backbone import normalise
from cgs_perception.runtime.cache import EngineCache
from cgs_perception.runtime.cpu import CpuBackend
from cgs_perception.runtime.cpu_graphs import CpuGraphs
from cgs_perception.runtime.cpu_runtimes import OnnxRuntime, native_runtime
from cgs_perception.runtime.photographs import photograph
from cgs_perception.stages import BACKBONES

needs_vnni = pytest.mark.skipif("int8" not in native_runtime().precisions, reason="this processor has no VNNI")


class Exact(OnnxRuntime):
    """Follows the quantise and dequantise operators to the letter, on any processor."""

    def __init__(self, factor=1):
        super().__init__()
        self.description, self.precisions, self.factor = f"exact {factor}", ("int8", "fp32"), factor

    def compile(self, file, precision):
        options = self._onnxruntime.SessionOptions()
        options.graph_optimization_level = self._onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = self._onnxruntime.InferenceSession(str(file), options)
        names, factor = [tensor.name for tensor in session.get_inputs()], self.factor if precision == "int8" else 1
        return lambda inputs: [factor * y for y in session.run(None, dict(zip(names, inputs, strict=True)))]


def rounded_layers(file):
    nodes = onnx.load(file).graph.node
    rounded = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
    return [node.op_type for node in nodes if node.op_type in ("Conv", "MatMul") and set(node.input[:2]) <= rounded]


@pytest.mark.parametrize("stage", BACKBONES)
@pytest.mark.parametrize("runtime", [Exact, pytest.param(native_runtime, marks=needs_vnni)])
def test_int8_maps_stay_near_fp32_at_every_size(spec_of, runtime, stage):
    graphs = CpuGraphs(EngineCache(spec_of("plain")), Exact())
    rounded, exact = runtime().compile(graphs.file(stage, "int8"), "int8"), graphs.open(stage, "fp32")
    for shape in [(160, 213), (256, 144), (77, 256), (470, 460)]:
        pixels = normalise(torch.from_numpy(photograph(*shape)[None, ::-1].copy())).contiguous().numpy()
        for found, expected in zip(rounded([pixels]), exact([pixels]), strict=True):
            assert 0 < np.linalg.norm(found - expected) < 0.08 * np.linalg.norm(expected), shape


def test_of_the_transformer_only_the_first_feed_forward_layers_are_rounded(spec_of):
    spec = spec_of("detr")
    config = json.loads((spec.detector.folder(spec.home) / "config.json").read_bytes())
    graphs = CpuGraphs(EngineCache(spec), Exact())
    road, queries = (rounded_layers(graphs.file(stage, "int8")) for stage in ("road_features", "queries"))
    assert set(road) == {"Conv", "MatMul"}
    assert queries == ["MatMul"] * (config["encoder_layers"] + config["decoder_layers"])


def test_int8_is_used_only_where_the_bundle_allows_it(spec_of):
    for allowed, precision in ((False, "fp32"), (True, "int8")):
        assert CpuBackend(EngineCache(replace(spec_of("detr"), int8=allowed)), Exact()).precision == precision


def test_int8_that_fails_its_self_check_gives_way(spec_of, caplog):
    spec = replace(spec_of("detr"), int8=True)
    CpuBackend(EngineCache(spec), Exact())
    assert CpuBackend(EngineCache(spec), Exact(1.5)).precision == "fp32"
    assert "int8 is not used: it failed its self-check" in caplog.text
