"""`cgs export`, `verify`, `bench` and `doctor`."""

import os
import re
import shutil
import subprocess
import sys
from functools import partial

import cv2
import numpy as np
import onnx
import pytest
from small_bundles import write_bundle
from small_models import small_spec

from cgs_perception import Bundle, Detector
from cgs_perception.benchmarks import frames as frames_benchmark
from cgs_perception.benchmarks.stock_pipeline import StockPipeline
from cgs_perception.cli.main import main
from cgs_perception.installation import Installation
from cgs_perception.runtime.cpu import CpuBackend
from cgs_perception.runtime.photographs import photograph
from cgs_perception.runtime.reference import ReferenceBackend


@pytest.fixture
def cgs(small_bundle, capsys):
    def cgs(*words, model=small_bundle):
        status = main([*map(str, words), "--model", str(model), "--backend", "cpu"])
        return status, "".join(capsys.readouterr())

    return cgs


@pytest.fixture
def frames(tmp_path):
    for index, shape in enumerate([(144, 256), (160, 213), (100, 256)]):
        cv2.imwrite(str(tmp_path / f"{index}.png"), photograph(*shape)[..., ::-1])
    return tmp_path


def test_a_deployment_folder_starts_with_no_checkpoint_no_cache_and_no_torch(cgs, tmp_path):
    bundle = write_bundle(tmp_path / "source" / "bundle", small_spec(tmp_path / "source"), known=0.6)
    assert cgs("export", "--output", tmp_path / "built", model=bundle.path)[0] == 0
    expected = Detector.load(bundle.path, "cpu").detect(photograph(90, 160)).to_records()
    shutil.rmtree(tmp_path / "source")
    (tmp_path / "built").rename(tmp_path / "vehicle")
    script = """
import sys
sys.modules.update(torch=None, huggingface_hub=None)
from cgs_perception import Detector
from cgs_perception.runtime.photographs import photograph
print(Detector.load(sys.argv[1], "cpu").detect(photograph(90, 160)).to_records())
"""
    environment = os.environ | {"CGS_CACHE": str(tmp_path / "empty")}
    found = subprocess.check_output([sys.executable, "-c", script, tmp_path / "vehicle"], env=environment, text=True)
    assert expected
    assert found == f"{expected}\n"
    assert not (tmp_path / "empty").exists()
    assert ReferenceBackend(Bundle.load(tmp_path / "vehicle").network).run(photograph(90, 160)).class_scores.max() > 0.6


@pytest.mark.parametrize("option", ["--output", "--onnx"])
def test_export_overwrites_nothing(cgs, tmp_path, option):
    (tmp_path / "mine").write_text("kept")
    status, text = cgs("export", option, tmp_path / "mine")
    assert (status, "exists already" in text, (tmp_path / "mine").read_text()) == (1, True, "kept")


def test_export_writes_an_onnx_graph_of_standard_operators(cgs, tmp_path):
    assert cgs("export", "--onnx", tmp_path / "network.onnx")[0] == 0
    onnx.checker.check_model(tmp_path / "network.onnx", full_check=True)
    assert {node.domain for node in onnx.load(tmp_path / "network.onnx").graph.node} == {""}


def test_verify_passes_a_sound_back_end_and_times_it(cgs, frames, monkeypatch):
    monkeypatch.setenv("CGS_CPU_PRECISION", "fp32")
    status, text = cgs("verify", frames, "--frames", 2)
    assert status == 0, text
    assert re.search(r"Frames: 2; boxes: [1-9]\d*; lost or added: 0\n.*median 1.0000.*Latency: p50", text, re.S)


def test_verify_fails_a_back_end_whose_boxes_drift(cgs, frames, small_bundle, monkeypatch):
    Detector.load(small_bundle, "cpu")
    run = CpuBackend.run
    monkeypatch.setattr(CpuBackend, "run", lambda *a: run(*a)._replace(boxes_xyxy=run(*a).boxes_xyxy + 0.01))
    status, text = cgs("verify", frames)
    assert (status, "FAILED" in text, "boxes drift" in text) == (1, True, True)


def test_verify_reports_a_bad_input_and_does_the_rest(cgs, frames):
    (frames / "1.png").write_bytes(b"cut")
    status, text = cgs("verify", frames)
    assert (status, "1.png" in text, "Frames: 2" in text) == (1, True, True)


def test_bench_holds_each_size_and_scene_to_the_stock_pipeline(cgs, monkeypatch):
    monkeypatch.setattr(frames_benchmark, "StockPipeline", partial(StockPipeline, input_size=(64, 96)))
    status, text = cgs("bench", "--only", "frame", "--sizes", "320x180", "64x48", "--runs", 1)
    rows = re.findall(r"^(\d+x\d+), \S+, (empty road|crowd): p50 .*× +stock", text, re.M)
    assert (status, rows) == (0, [(size, scene) for size in ("320x180", "64x48") for scene in ("empty road", "crowd")])
    assert text.count("GFLOP") == text.count("floor") == 2


def test_bench_refuses_a_size_that_is_not_one(cgs, capsys):
    with pytest.raises(SystemExit):
        cgs("bench", "--sizes", "0x100")
    assert "0x100 is not WIDTHxHEIGHT" in capsys.readouterr().err


def test_the_stock_pipeline_finds_what_ours_does(spec_of):
    frame = photograph(320, 512)
    stock = StockPipeline(spec_of("detr"), "cpu", "FP32", spec_of("detr").input_size)(frame, threshold=0)
    ours = ReferenceBackend(spec_of("detr")).run(frame)
    np.testing.assert_allclose(stock["scores"], ours.class_scores.max(1), atol=5e-3)
    np.testing.assert_allclose(stock["boxes"], ours.boxes_xyxy[:20] * (512, 320, 512, 320), atol=1)


def test_doctor_names_the_back_end_and_the_terms(cgs, monkeypatch):
    monkeypatch.setattr(Installation, "traps", lambda self: [])
    status, text = cgs("doctor")
    assert status == 0
    assert re.search(rf"numpy +{np.__version__}\n.*Terms +Random weights.\nBack end +cpu .*because", text, re.S)


def test_doctor_lists_every_problem_and_fails(cgs, tmp_path, monkeypatch):
    monkeypatch.setattr(Installation, "traps", lambda self: ["a trap"])
    status, text = cgs("doctor", model=tmp_path)
    assert (status, "Problem: a trap" in text, f"Problem: {tmp_path} is not a bundle" in text) == (1, True, True)
