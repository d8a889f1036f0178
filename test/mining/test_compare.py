import json

import numpy as np
import pytest
from mining.fleet import LEFT, RIGHT, SIZE, cgs
from small_bundles import write_bundle

from cgs_perception import Detections
from cgs_perception.evaluation.comparison import Change
from cgs_perception.media.images import read_image


@pytest.fixture
def blind(tmp_path):
    """It sees no unknown."""
    return write_bundle(tmp_path / "blind", input_size=SIZE, heat=4).path


def test_boxes_are_paired_by_label_first():
    def found(*boxes):
        return Detections.from_records([{"kind": "known", "label": n, "score": 1, "box": box} for n, box in boxes])

    old = found(("person", LEFT), ("bicycle", LEFT), ("unknown", RIGHT))
    change = Change.between(old, found(("bicycle", LEFT), ("cone", RIGHT), ("dog", (0, 0, 9, 9))), ["person"])
    assert [each.labels.tolist() for each in (change.kept, change.lost, change.gained)] == [
        ["bicycle"],
        ["person"],
        ["dog"],
    ]
    assert (change.renamings, change.protected) == (["unknown to cone"], 1)


def test_a_bundle_passes_against_itself_and_nothing_is_overwritten(base, fleet, tmp_path, capsys):
    assert [cgs("compare", base.path, base.path, fleet, "--output", tmp_path / "out") for _ in range(2)] == [0, 1]
    printed = capsys.readouterr()
    assert "lost: none\ngained: none\nrenamed: none" in printed.out
    assert "exists already" in printed.err
    assert not list(tmp_path.glob("out/*.jpg"))


def test_lost_boxes_fail_the_gate_and_the_worst_frames_are_drawn(base, blind, fleet, tmp_path, capsys):
    assert cgs("compare", base.path, blind, fleet, "--output", tmp_path / "out", "--pictures", 4) == 1
    assert "FAIL: 93.3% of the boxes were lost" in capsys.readouterr().out
    pictures = sorted(tmp_path.glob("out/*.jpg"))
    assert [each.stem[5:] for each in pictures] == [*(f"monday.00000{n}" for n in range(3)), "tuesday.000000"]
    assert np.ptp(read_image(pictures[0])[160, RIGHT[2] + 2]) > 100
    lines = [json.loads(line) for line in (tmp_path / "out/changes.jsonl").read_text().splitlines()]
    assert [len(line["lost"]) for line in lines] == [2, 2, 2, 1, 2, 2, 1, 1, 1]
    assert cgs("compare", base.path, blind, fleet, "--output", tmp_path / "allowed", "--max-lost", 0.95) == 0


def test_gained_boxes_fail_past_their_limit(base, blind, fleet, tmp_path, capsys):
    assert cgs("compare", blind, base.path, fleet, "--output", tmp_path / "a") == 1
    assert "FAIL: 1.556 boxes a frame were gained" in capsys.readouterr().out
    assert cgs("compare", blind, base.path, fleet, "--output", tmp_path / "b", "--max-gained", 2) == 0


def test_one_renamed_protected_box_fails_also_with_another_network(base, fleet, tmp_path, capsys):
    vans = write_bundle(tmp_path / "vans", labels=(None, "person", "van", "dog", "chair"))
    assert cgs("compare", base.path, vans.path, fleet, "--output", tmp_path / "out") == 1
    printed = capsys.readouterr().out
    assert "renamed: 1 car to van" in printed
    assert "FAIL: 1 protected" in printed


def test_an_unreadable_input_never_passes(base, fleet, tmp_path):
    (tmp_path / "bad.mp4").write_text("no video")
    assert cgs("compare", base.path, base.path, tmp_path / "bad.mp4", fleet, "--output", tmp_path / "some") == 1
    assert cgs("compare", base.path, base.path, tmp_path / "bad.mp4", "--output", tmp_path / "none") == 1
    assert not (tmp_path / "none").exists()
