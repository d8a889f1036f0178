import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from small_models import full_size_spec, small_spec

from cgs_perception.bundle import Bundle
from cgs_perception.errors import BackendError
from cgs_perception.model.backbone import normalise
from cgs_perception.network_spec import resized_shape
from cgs_perception.runtime.cache import EngineCache
from cgs_perception.runtime.cpu import CpuBackend
from cgs_perception.runtime.cpu_runtimes import OnnxRuntime, native_runtime
from cgs_perception.runtime.deviation import breaches, deviations
from cgs_perception.runtime.painting import paint
from cgs_perception.runtime.photographs import photograph
from cgs_perception.runtime.reference import ReferenceBackend
from cgs_perception.runtime.resizing import Resizer


@pytest.fixture
def spec(small_bundle):
    return Bundle.load(small_bundle).network


class Tampered(OnnxRuntime):
    """Offers bf16, and scales the backbones' maps by a factor for each precision."""

    def __init__(self, **factors):
        super().__init__()
        self.description, self.precisions, self.factors = f"tampered {factors}", tuple(factors), factors

    def compile(self, file, precision):
        graph = super().compile(file, precision)
        return graph if "features" not in file.name else lambda x: [self.factors[precision] * y for y in graph(x)]


@pytest.mark.parametrize("runtime", [native_runtime, OnnxRuntime])
@pytest.mark.parametrize(
    "variant", ["plain", "detr", *(pytest.param(each, marks=pytest.mark.slow) for each in ("two-stage", "box-refine"))]
)
def test_one_export_gives_the_fp32_models_results_at_every_size(spec_of, monkeypatch, variant, runtime):
    monkeypatch.setenv("CGS_CPU_PRECISION", "fp32")
    spec = spec_of(variant)
    cache = EngineCache(spec)
    backend, reference = CpuBackend(cache, runtime()), ReferenceBackend(spec)
    files = set(cache.used)
    frames = [photograph(*shape) for shape in [(160, 213), (256, 144), (77, 256), (160, 160)]]
    results = [backend.run(frame) for frame in frames]  # All first: no frame may overwrite an earlier result.
    for frame, found in zip(frames, results, strict=True):
        assert max(map(max, deviations(reference.run(frame), found).values())) < 2e-3, frame.shape
    assert breaches(reference.run(photograph(9, 256)), backend.run(photograph(9, 256))) == []
    assert set(cache.used) == files


@pytest.mark.slow
@pytest.mark.parametrize("kind", [{"stem": False}, {"band": False, "context": False}], ids=["format 1", "no band"])
def test_the_other_kinds_of_network_export_too(tmp_path, monkeypatch, kind):
    monkeypatch.setenv("CGS_CPU_PRECISION", "fp32")
    spec, frame = small_spec(tmp_path, **kind), photograph(256, 144)
    found = CpuBackend(EngineCache(spec)).run(frame)
    assert max(map(max, deviations(ReferenceBackend(spec).run(frame), found).values())) < 2e-3


def test_the_default_precision_agrees_with_fp32_on_a_camera_frame(spec):
    frame = photograph(720, 1280)
    assert breaches(ReferenceBackend(spec).run(frame), CpuBackend(EngineCache(spec)).run(frame)) == []


@pytest.mark.slow
@pytest.mark.parametrize("family", ["detr", "plain"])
def test_a_full_size_network_agrees_with_fp32_on_kittis_strip(tmp_path, family):
    spec, frame = full_size_spec(tmp_path, family), photograph(375, 1242)
    assert breaches(ReferenceBackend(spec).run(frame), CpuBackend(EngineCache(spec)).run(frame)) == []


def test_rounding_does_not_eat_the_edge_of_a_full_size_frame(spec):
    cache, runtime = EngineCache(spec), native_runtime()
    CpuBackend(cache, runtime)
    (file,) = (file for file in cache.used if "road_features" in file.name)
    pixels, rounded = normalise(torch.from_numpy(photograph(800, 1066))[None]), {"bf16", "fp32"} & {*runtime.precisions}
    fast, exact = (runtime.compile(file, p)([pixels.contiguous().numpy()])[0] for p in (min(rounded), "fp32"))
    assert np.abs(fast - exact).mean((0, 1, 2)).max() < 0.03 * np.abs(exact).mean()


def test_blank_frames_and_slivers_give_finite_results(spec):
    backend = CpuBackend(EngineCache(spec))
    for shape, level in [((480, 640), 0), ((480, 640), 255), ((1, 1), 9), ((1, 3000), 9), ((3000, 1), 9)]:
        assert all(np.isfinite(array).all() for array in backend.run(np.full((*shape, 3), level, np.uint8)))


def test_bf16_that_fails_its_self_check_gives_way_to_fp32(spec, caplog):
    assert CpuBackend(EngineCache(spec), Tampered(bf16=1.5, fp32=1)).description.endswith("FP32 backbones")
    assert "bf16 is not used: it failed its self-check" in caplog.text


def test_a_back_end_that_failed_its_self_check_fails_it_at_the_next_start_too(spec):
    for _ in range(2):
        with pytest.raises(BackendError, match="of the head are off"):
            CpuBackend(EngineCache(spec), Tampered(fp32=1.5))


def test_a_pass_is_remembered_and_non_finite_output_is_still_an_error(spec):
    runtime = Tampered(fp32=1)
    CpuBackend(EngineCache(spec), runtime)
    runtime.factors["fp32"] = np.nan
    backend = CpuBackend(EngineCache(spec), runtime)
    with pytest.raises(BackendError, match="non-finite"):
        backend.run(photograph(90, 160))
    backend.close()
    with pytest.raises(BackendError, match="closed"):
        backend.run(photograph(90, 160))


def test_a_precision_that_the_processor_lacks_is_refused(spec, monkeypatch):
    monkeypatch.setenv("CGS_CPU_PRECISION", "int4")
    with pytest.raises(BackendError, match="'int4', but this processor has"):
        CpuBackend(EngineCache(spec))


WARM_START = """
import sys
import numpy as np
from cgs_perception import Detector
from cgs_perception.runtime.cache import EngineCache
from cgs_perception.runtime.cpu import CpuBackend
from cgs_perception.runtime.cpu_runtimes import OnnxRuntime

detector = Detector.load(sys.argv[1], "cpu")
detector.detect(np.zeros((48, 64, 3), np.uint8))
CpuBackend(EngineCache(detector.bundle.network), OnnxRuntime()).run(np.zeros((48, 64, 3), np.uint8))
print([name for name in ("torch", "transformers", "onnx", "skimage", "openvino_telemetry") if sys.modules.get(name)])
"""


def test_a_warm_start_imports_no_torch_no_transformers_and_no_telemetry(spec, small_bundle):
    CpuBackend(EngineCache(spec))
    assert subprocess.check_output([sys.executable, "-c", WARM_START, small_bundle], text=True) == "[]\n"


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_neither_runtime_opens_a_network_socket_or_writes_an_identifier(spec, small_bundle, tmp_path):
    CpuBackend(EngineCache(spec))
    (tmp_path / "home").mkdir()
    # Both libraries stay silent where they see signs of CI, which would hide a fault.
    environment = {name: os.environ[name] for name in ("PATH", "CGS_CACHE", "LD_LIBRARY_PATH") if name in os.environ}
    trace = ["strace", "-f", "-e", "trace=socket", "-e", "inject=socket:error=EACCES", "-o", tmp_path / "calls"]
    command = [*trace, sys.executable, "-c", WARM_START, small_bundle]
    subprocess.run(command, env=environment | {"HOME": str(tmp_path / "home")}, check=True)
    assert "AF_INET" not in (tmp_path / "calls").read_text()
    assert list((tmp_path / "home").iterdir()) == []


@pytest.mark.parametrize("shape", [(1080, 1920), (2160, 3840), (480, 640), (375, 1242), (750, 1333)])
def test_resizing_is_close_to_the_antialiased_bilinear_filter(shape):
    frame = np.tile(photograph(400, 1200), (6, 4, 1))[: shape[0], : shape[1]].copy()
    valid = resized_shape(*shape)
    expected = torch.zeros(*valid, 3)
    paint(expected, torch.from_numpy(frame), valid)
    resize = Resizer()
    found = resize(frame, valid)
    assert np.abs(found - expected.numpy()).mean() < 1
    assert resize(frame, valid) is found
