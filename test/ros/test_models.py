"""The installed node around real networks: a small Deformable DETR, and the default model."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from ros.harness import INSTALLED, ROOT, boxes, compressed, raw
from skimage import data

from cgs_perception.boxes import overlaps
from cgs_perception.cli.main import main
from cgs_perception.media.images import encode_image
from cgs_perception.media.videos import read_video
from cgs_perception.ros import topics


@pytest.mark.parametrize("masked", [False, True])
def test_the_node_gives_what_cgs_detect_gives(rig, small_bundle, tmp_path, masked):
    rgb, lines, mask = data.coffee(), tmp_path / "offline.jsonl", tmp_path / "left half.png"
    Image.fromarray(rgb).save(tmp_path / "frame.png")
    Image.fromarray(np.tile(np.arange(600) < 300, (400, 1))).save(mask)

    def offline(*options):
        words = ["detect", tmp_path / "frame.png", "--model", small_bundle, "--backend", "cpu", "--output", lines]
        assert main([*map(str, words), "--overwrite", *options]) == 0
        return json.loads(lines.read_text())["detections"]

    expected = offline()
    assert {each["kind"] for each in expected} == {"known", "unknown"}
    if masked:
        everything, expected = expected, offline("--ignore-mask", str(mask))
        assert 0 < len(expected) < len(everything)

    rig.start(INSTALLED, bundle=small_bundle, backend="cpu", **({"ignore_mask": mask} if masked else {}))
    for image in (raw(rgb), raw(rgb[..., ::-1], "bgr8"), compressed(encode_image(rgb, "png"), "png")):
        assert boxes(rig.ask(image)) == [
            (each["label"], pytest.approx(each["score"], abs=1e-4), pytest.approx(each["box"], abs=0.02))
            for each in expected
        ]
    unknowns = rig.wait(lambda: rig.said(topics.UNKNOWN, image)).detections
    assert len(unknowns) == sum(each["kind"] == "unknown" for each in expected)
    assert "back end cpu" in rig.log
    assert rig.stop() == 0


def test_the_default_model_finds_a_person_where_she_was_put_at_each_resolution_of_one_stream(rig):
    rig.start(INSTALLED, "--params-file", ROOT / "config/detector.yaml")
    for width, height, x, y in ((1280, 720, 700, 150), (720, 1280, 100, 700), (1355, 721, 50, 20)):
        rgb = np.full((height, width, 3), 128, np.uint8)
        rgb[y : y + 512, x : x + 512] = data.astronaut()
        people = [box for label, _, box in boxes(rig.ask(raw(rgb), topics.KNOWN)) if label == "person"]
        astronaut = np.array([[20, 15, 365, 512]]) + (x, y) * 2
        assert overlaps(np.array(people[:1]).reshape(-1, 4), astronaut)[0].max(initial=0) > 0.8
    assert "detector facebook/detr-resnet-50" in rig.log


@pytest.mark.slow
def test_the_demo_leaves_a_video_and_a_summary_of_the_street(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/demo", "--out", tmp_path], check=True, timeout=900)
    assert len(list(read_video(tmp_path / "annotated.mp4"))) == 36
    assert {"car", "person", "bicycle"} <= set((tmp_path / "summary.txt").read_text().split())


def test_the_demo_takes_a_folder_and_goes_on_past_a_bad_file(tmp_path):
    drive, out = tmp_path / "my drive", tmp_path / "out"
    drive.mkdir()
    (drive / "1.jpg").write_text("not a picture")
    Image.fromarray(data.astronaut()).save(drive / "2.png")
    command = [sys.executable, ROOT / "scripts/demo", "--out", out, drive]
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=900)
    assert result.returncode == 1
    assert "1.jpg" in result.stderr
    assert [frame.rgb.shape for frame in read_video(out / "annotated.mp4")] == [(512, 512, 3)]
    assert ["known", "person", "1", "1"] in [line.split() for line in (out / "summary.txt").read_text().splitlines()]


def test_the_demo_names_an_input_that_is_missing(tmp_path):
    command = [sys.executable, ROOT / "scripts/demo", "--out", tmp_path, "no such drive"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (1, "demo: no such drive: no such file or folder\n")


@pytest.mark.slow
def test_a_first_start_on_the_cpu_builds_in_another_process(rig, small_bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("CGS_CACHE", str(tmp_path / "empty cache"))
    assert boxes(rig.start(INSTALLED, bundle=small_bundle, backend="cpu").ask(raw(data.coffee())))
    assert "Making road_features.onnx" in rig.log
    assert "libtorch" not in Path(f"/proc/{rig.process.pid}/maps").read_text()


@pytest.mark.slow
@pytest.mark.usefixtures("remembering")
def test_a_whole_drive_replayed_over_dds_gives_the_boxes_of_cgs_detect(rig, shared_data, tmp_path):
    bag, offline, online = (str(tmp_path / name) for name in ("bag", "offline.jsonl", "online.jsonl"))
    assert main(["bag", str(shared_data / "drives/wet.mp4"), bag]) == 0
    assert main(["detect", bag, "--output", offline]) == 0
    assert main(["replay", bag, "--node", rig.start(INSTALLED).name, "--lockstep", "--output", online]) == 0
    expected, answered = (
        [json.loads(line) for line in Path(name).read_text().splitlines()] for name in (offline, online)
    )
    assert len(answered) == len(expected) > 50
    for ours, theirs in zip(answered, expected, strict=True):
        assert [(each["label"], each["box"]) for each in ours["detections"]] == [
            (each["label"], pytest.approx(each["box"], abs=0.02)) for each in theirs["detections"]
        ]
