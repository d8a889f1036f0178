import sys
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from gpu_stand_ins import HostDevice, StandInTensorRt
from small_models import full_size_spec

from cgs_perception.errors import BackendError
from cgs_perception.runtime import tensorrt_engines
from cgs_perception.runtime.cache import EngineCache
from cgs_perception.runtime.deviation import breaches
from cgs_perception.runtime.export import export_half
from cgs_perception.runtime.gpu import GpuBackend
from cgs_perception.runtime.photographs import photograph
from cgs_perception.runtime.reference import ReferenceBackend
from cgs_perception.runtime.tensorrt_engines import PLUGIN, TensorRtEngines, build_engine, registered_plugin

UNFIT = {"GridSample", "CumSum", "Loop", "If", "NonZero", "Shape"}
"""Silently wrong in some versions, or impossible to record in a CUDA graph."""


def opened(spec, trt=None, device=None):
    cache, device = EngineCache(spec), device or HostDevice()
    return GpuBackend(cache, device, TensorRtEngines(cache, device, trt or StandInTensorRt()))


@pytest.fixture
def spec(spec_of):
    return spec_of("detr")


@pytest.mark.parametrize("variant", ["detr", "two-stage"])
def test_the_fp16_graph_agrees_with_fp32_on_frames_that_share_a_canvas(spec_of, variant):
    backend, reference = opened(spec_of(variant)), ReferenceBackend(spec_of(variant), padded=True)
    frames = [photograph(*shape) for shape in [(720, 1280), (200, 450), (1080, 1920)]]
    results = [backend.run(frame) for frame in frames]  # All first: no frame may overwrite an earlier result.
    assert [breaches(reference.run(frame), found) for frame, found in zip(frames, results, strict=True)] == [[]] * 3


@pytest.mark.slow
def test_the_plugin_form_passes_the_self_check_with_a_reference_operator(spec_of):
    trt = StandInTensorRt("10.13.0", plugin_versions=("1", "2"))
    opened(spec_of("box-refine"), trt)
    nodes = [node for node in trt.built[0].graph.node if node.op_type == PLUGIN]
    assert [[(a.name, a.s) for a in node.attribute] for node in nodes] == [[("plugin_version", b"2")]] * 4
    assert not UNFIT & {node.op_type for node in trt.built[0].graph.node}


@pytest.mark.parametrize(("versions", "chosen"), [((), None), (("1",), (PLUGIN, "1")), (("1", "2"), (PLUGIN, "2"))])
def test_the_newest_registered_plugin_is_taken(versions, chosen):
    assert registered_plugin(StandInTensorRt(plugin_versions=versions)) == chosen


def test_another_canvas_is_built_once_when_its_first_frame_comes(spec):
    opened(spec)
    trt = StandInTensorRt()
    backend = opened(spec, trt)
    assert trt.built == []
    for frame in (photograph(640, 480), photograph(1280, 720)):
        assert breaches(ReferenceBackend(spec, padded=True).run(frame), backend.run(frame)) == []
    assert len(trt.built) == 1


def test_an_engine_is_rebuilt_for_another_version_gpu_or_plugin(spec, monkeypatch):
    opened(spec)
    monkeypatch.setattr(TensorRtEngines, "_build", lambda *_: 1 / 0)
    opened(spec)
    others = [
        (StandInTensorRt("11.0.0"), None),
        (None, HostDevice("Orin")),
        (StandInTensorRt(plugin_versions="1"), None),
    ]
    for trt, device in others:
        with pytest.raises(BackendError, match="ZeroDivisionError"):
            opened(spec, trt, device)


def test_a_frame_no_larger_than_an_earlier_one_needs_no_new_buffer(spec):
    device = HostDevice()
    backend = opened(spec, device=device)
    backend.run(photograph(720, 1280))
    buffers = device.pinned_buffers
    for shape in [(360, 640), (720, 1280)]:
        backend.run(photograph(*shape))
    assert device.pinned_buffers == buffers


def test_an_engine_whose_boxes_drift_is_never_used_and_frees_the_gpu(spec):
    opened(spec)
    trt, device = StandInTensorRt(), HostDevice()
    trt.tamper = lambda outputs: np.add(outputs["boxes_xyxy"], 0.02, out=outputs["boxes_xyxy"])
    with pytest.raises(BackendError, match=r"160×256 canvas, it failed its self-check.*boxes of the queries"):
        opened(spec, trt, device)
    assert device.released


def test_a_canvas_that_failed_is_not_tried_again_and_the_others_work(spec, monkeypatch):
    backend, builds = opened(spec), []
    monkeypatch.setattr(TensorRtEngines, "_build", lambda *_: builds.append(1) or 1 / 0)
    for _ in range(2):
        with pytest.raises(BackendError, match="160×224 canvas"):
            backend.run(photograph(480, 640))
    assert builds == [1]
    assert backend.run(photograph(720, 1280)).class_scores.max() > 0.1


def test_a_failed_or_non_finite_pass_is_an_error_and_the_next_frame_works(spec):
    trt, frame = StandInTensorRt(), photograph(720, 1280)
    backend = opened(spec, trt)
    first = backend.run(frame)
    trt.tamper = lambda outputs: outputs["class_scores"].fill(np.nan)
    with pytest.raises(BackendError, match="non-finite class_scores"):
        backend.run(frame)
    trt.tamper, trt.runs = lambda outputs: None, False
    with pytest.raises(BackendError, match="could not run the engine"):
        backend.run(frame)
    trt.runs = True
    np.testing.assert_array_equal(backend.run(frame).class_scores, first.class_scores)
    backend.close()
    with pytest.raises(BackendError, match="closed"):
        backend.run(frame)


def test_a_missing_or_old_tensorrt_is_named(monkeypatch):
    monkeypatch.setattr(tensorrt_engines, "find_spec", lambda name: None)
    with pytest.raises(BackendError, match=r"the `tensorrt` extra with .* pip install 'tensorrt>=10'"):
        tensorrt_engines.import_tensorrt()
    monkeypatch.setattr(tensorrt_engines, "find_spec", lambda name: name == "tensorrt")
    monkeypatch.setitem(sys.modules, "tensorrt", SimpleNamespace(__version__="8.6.2"))
    with pytest.raises(BackendError, match=r"8\.6\.2 is installed, but 10"):
        tensorrt_engines.import_tensorrt()


def test_a_graph_that_tensorrt_cannot_read_is_one_line(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(b"not a graph")
    with pytest.raises(BackendError, match=r"^TensorRT could not read the network: [^\n]+$"):
        build_engine(pytest.importorskip("tensorrt_rtx"), tmp_path / "cut.onnx", tmp_path / "engine")


@pytest.mark.parametrize("family", ["detr", "plain", "two-stage"])
@pytest.mark.slow
def test_tensorrt_rtx_builds_a_full_size_engine(tmp_path, family):
    trt = pytest.importorskip("tensorrt_rtx")
    export_half(full_size_spec(tmp_path, family), (800, 1344), tmp_path / "onnx", registered_plugin(trt))
    model = onnx.load(tmp_path / "onnx")
    operators = {node.op_type for node in model.graph.node}
    assert "LayerNormalization" in operators
    assert not operators & UNFIT

    build_engine(trt, tmp_path / "onnx", tmp_path / "engine")

    half_weights = sum(2 * np.prod(w.dims) for w in model.graph.initializer if w.data_type == onnx.TensorProto.FLOAT16)
    assert (tmp_path / "engine").stat().st_size > 0.9 * half_weights > 60e6
    for name in ("onnx", "engine"):  # pytest keeps the folders of its last runs.
        (tmp_path / name).unlink()
