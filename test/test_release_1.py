"""What the first release's own code stores, from git history, works under this one."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cgs_perception import Bundle, Detector
from cgs_perception.boxes import overlaps
from cgs_perception.cli.main import main
from cgs_perception.media.datasets import load_dataset
from cgs_perception.mining.folder import MiningFolder
from cgs_perception.mining.records import Records

pytestmark = pytest.mark.slow
RELEASE = "48220dc"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Runs a command of that release, in a folder of its own."""
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parents[1], capture_output=True)
    if archive.returncode:
        pytest.skip("needs the git history")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)

    def run(*words):
        subprocess.run([sys.executable, "-m", "cgs_perception.cli", *map(str, words)], cwd=folder, check=True)

    return run


def cgs(*words):
    return main(list(map(str, words)))


@pytest.fixture(scope="module")
def taught(released, shared_data, tmp_path_factory):
    folder, examples = tmp_path_factory.mktemp("taught"), shared_data / "new_classes/support"
    for model in ("default", "fast"):
        released("teach", examples, "--shots", 5, "--model", model, "--output", folder / model)
    return folder


@pytest.mark.parametrize("model", ["default", "fast"])
def test_a_taught_bundle_gives_the_boxes_that_it_gave(released, taught, shared_data, tmp_path, monkeypatch, model):
    monkeypatch.setenv("CGS_CPU_PRECISION", "fp32")
    pictures = sorted(shared_data.glob("work_zones/images/*"))[:3]
    for name, run in (("then", released), ("now", cgs)):
        run("detect", *pictures, "--model", taught / model, "--output", tmp_path / name)
    then, now = (
        [each for line in (tmp_path / name).read_text().splitlines() for each in json.loads(line)["detections"]]
        for name in ("then", "now")
    )
    assert [each["label"] for each in now] == [each["label"] for each in then] != []
    np.testing.assert_allclose([each["box"] for each in now], [each["box"] for each in then], atol=0.5)


def test_its_classes_are_carried_over_from_the_default_but_not_from_fast(taught, shared_data, tmp_path, capsys):
    assert cgs("teach", "--from", taught / "default", "--output", tmp_path / "carried") == 0
    assert cgs("teach", "--from", taught / "fast", "--output", tmp_path / "never") == 1
    assert "teach these classes again from their pictures" in capsys.readouterr().err
    assert Bundle.load(tmp_path / "carried").network.key == Bundle.load().network.key
    val, hits = load_dataset(shared_data / "new_classes/val"), []
    for detector in (Detector.load(taught / "default"), Detector.load(tmp_path / "carried")):
        found = [(sample, detector.detect(sample.read())) for sample in val.samples[::4]]
        ious = [overlaps(sample.boxes_xyxy, each.boxes_xyxy[each.kinds == "taught"])[0] for sample, each in found]
        hits.append(sum((iou.max(1, initial=0) >= 0.5).sum() for iou in ious))
    print("objects with a taught box, before and after", hits)
    assert hits[1] >= 0.8 * hits[0] > 0


def test_its_mining_folder_takes_new_recordings_and_teaches(released, shared_data, tmp_path):
    from mining.fleet import Page

    pictures, mined = sorted(shared_data.glob("work_zones/images/*")), tmp_path / "mined"
    released("mine", *pictures[:6], "--output", mined)
    before = len(Records(MiningFolder.open(mined)))
    (page := Page(mined)).decide("name", groups=page.ids()[:1], name="barrel")
    assert cgs("teach", mined, "--output", tmp_path / "taught") == 0
    assert cgs("mine", *pictures[:9], "--output", mined) == 0
    assert len(Records(MiningFolder.open(mined))) > before > 0
    assert "barrel" in dict(Page(mined).groups())
