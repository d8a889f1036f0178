import io
import os
import shutil
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from mining.fleet import COLOURS, LEFT, RIGHT, SIZE, BlockNetwork, Page, cgs, look, picture, record, records_of
from PIL import Image
from small_bundles import WIDTH

from cgs_perception import Detector
from cgs_perception.errors import BackendError
from cgs_perception.media.bag_writer import START_NS
from cgs_perception.media.frames import SourceFrame
from cgs_perception.media.images import read_image
from cgs_perception.media.videos import write_video
from cgs_perception.mining import grouping
from cgs_perception.mining.finds import finds
from cgs_perception.mining.folder import MiningFolder
from cgs_perception.mining.records import Records


@pytest.fixture
def mine(base, tmp_path):
    return lambda *words: cgs("mine", "--output", tmp_path / "mined", "--model", base.path, *words)


def test_a_track_is_one_record_with_its_best_crop_frame_and_origin(mine, tmp_path):
    boxes = [(200, 100, 240 + 4 * n, 160 + 6 * n) for n in (0, 1, 2, 3, 2, 1)]
    bag = record(tmp_path / "drive", [picture(n, cone=box, car=RIGHT) for n, box in enumerate(boxes)], 0.1)
    assert mine(bag) == 0
    records = Records(MiningFolder.open(tmp_path / "mined"))
    (found,) = records_of(tmp_path / "mined")
    expected = {"recording": str(bag), "topic": "/image", "frame": 3, "stamp_ns": START_NS + 3 * 10**8, "sightings": 6}
    assert {key: found[key] for key in expected} == expected
    assert (found["kind"], found["box"], found["others"]) == ("unknown", pytest.approx(boxes[3]), [])
    np.testing.assert_allclose(records.embeddings, [look(COLOURS["cone"])], atol=1e-6)
    assert np.abs(read_image(records.picture(0)) - picture(3, cone=boxes[3], car=RIGHT).astype(int)).mean() < 2
    np.testing.assert_allclose(Image.open(io.BytesIO(records.crop(0))).getpixel((30, 45)), COLOURS["cone"], atol=6)


def test_a_known_track_is_kept_only_if_it_is_mostly_far_from_the_prototypes(base):
    class FarAtFirst(BlockNetwork):
        calls = 0

        def run(self, rgb):
            found, self.calls = super().run(rgb), self.calls + 1
            found.features[0] = np.roll(found.features[0], 10 * (self.calls == 1))
            return found

    frames = [SourceFrame(Path(), n, picture(car=LEFT, odd_dog=RIGHT), 1 + n * 10**8) for n in range(4)]
    assert [each.detection.labels.tolist() for each, _ in finds(Detector(base, FarAtFirst()), frames)] == [["dog"]]


@pytest.mark.parametrize("step_ns", [0, 2 * 10**8, -(10**8)])
def test_frames_are_let_go_as_tracks_end(base, step_ns):
    alive = weakref.WeakSet()
    cones = [LEFT, LEFT, None, None, None, None]

    def frames():
        for n, cone in enumerate(cones * 10):
            rgb = picture(n, cone=cone) if cone else picture(n)
            alive.add(frame := SourceFrame(Path(), n, rgb, START_NS + n * step_ns))
            yield frame

    held = [len(alive) for _ in finds(Detector(base, BlockNetwork()), frames())]
    assert len(held) == (10 if step_ns > 0 else 20)
    assert max(held) <= 7


def test_groups_are_ranked_by_size_and_recordings(mined):
    groups = Page(mined).listing()["groups"]
    assert [(group["size"], group["recordings"]) for group in groups] == [(6, 2), (5, 1), (3, 1)]


def test_many_records_are_grouped_through_k_means(monkeypatch):
    monkeypatch.setattr(grouping, "_MOST_LEAVES", 40)
    kinds = np.arange(400) % 4
    embeddings = np.eye(8)[kinds] + np.random.default_rng(0).normal(0, 0.05, (400, 8))
    groups = grouping.cluster(embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True))
    assert len(set(groups)) == len(set(zip(groups, kinds, strict=True))) == 4


def test_the_stride_holds_for_bags_videos_and_images(mine, tmp_path):
    (stills := tmp_path / "in" / os.fsdecode(b"st\xffills")).mkdir(parents=True)
    pictures = [picture(n, cone=LEFT) for n in range(5)]
    record(tmp_path / "in/bag", pictures)
    with write_video(tmp_path / "in/clip.mp4") as add:
        for n, rgb in enumerate(pictures):
            add(rgb)
            Image.fromarray(rgb).save(stills / f"{n}.png")
    assert mine(tmp_path / "in", "--stride", 2) == 0
    assert [receipt.frames for receipt in MiningFolder.open(tmp_path / "mined").receipts()] == [3, 3, 3]
    found = [(Path(each["source"]).name, each["frame"]) for each in records_of(tmp_path / "mined")]
    expected = [("bag", 0), ("bag", 2), ("bag", 4), ("0.png", 0), ("2.png", 0), ("4.png", 0)]
    assert [each for each in found if each[0] != "clip.mp4"] == expected


def test_a_second_run_does_only_what_is_new_wherever_the_old_now_lies(mine, mined, fleet, tmp_path, capsys):
    moved = shutil.copytree(fleet, tmp_path / "moved")
    for number in (1, 2):
        Image.fromarray(picture(50 + number, cone=LEFT)).save(moved / f"{number}.png")
        assert mine(moved, "--topic", "image") == 0
        printed = capsys.readouterr().out
        assert printed.startswith("frames: 1,")
        assert f"new records: 1; files mined before: {1 + number}" in printed
    assert len(records_of(mined)) == 16


def test_a_recording_that_grew_doubles_nothing(mine, tmp_path):
    for length in (2, 3):
        assert mine(record(tmp_path / f"bag{length}", [picture(n, cone=LEFT) for n in range(length)])) == 0
    assert sorted(each["frame"] for each in records_of(tmp_path / "mined")) == [0, 1, 2]


def test_a_killed_run_resumes_with_nothing_lost_or_doubled(mine, base, fleet, pristine, tmp_path):
    script = (
        "import itertools, os, sys; from mining import fleet; run, calls = fleet.BlockNetwork.run, itertools.count(1)\n"
        "fleet.BlockNetwork.run = lambda *args: os.kill(os.getpid(), 9) if next(calls) == 8 else run(*args)\n"
        "fleet.cgs(*sys.argv[1:])"
    )
    words = [sys.executable, "-c", script, "mine", fleet, "--output", tmp_path / "mined", "--model", base.path]
    assert subprocess.run(words, cwd=Path(__file__).parents[1], check=False).returncode == -9
    assert Page(tmp_path / "mined").groups() == [("open", 4), ("open", 3)]
    assert mine(fleet) == 0
    assert records_of(tmp_path / "mined") == records_of(pristine)
    assert not list(tmp_path.glob("mined/parts/.*"))


def test_unreadable_inputs_are_reported_and_tried_again_while_the_rest_are_done(mine, fleet, tmp_path, capsys):
    for name in ("a.bag", "b.mp4", "c.jpg"):
        (tmp_path / name).write_text(f"not {name}")
    for _ in range(2):
        assert mine(*(tmp_path / name for name in ("a.bag", "b.mp4", "c.jpg", "absent")), fleet) == 1
        errors = capsys.readouterr().err
        assert [errors.count(name) for name in ("a.bag", "b.mp4", "c.jpg", "absent")] == [1, 1, 1, 1]
        assert len(records_of(tmp_path / "mined")) == 14


def test_a_recording_on_which_the_back_end_fails_is_not_taken_as_done(mine, fleet, tmp_path, monkeypatch, capsys):
    def fail(*_):
        raise BackendError("it gave non-finite output")

    with monkeypatch.context() as patch:
        patch.setattr(BlockNetwork, "run", fail)
        assert mine(fleet) == 1
    assert "tuesday frame 0: it gave non-finite output" in capsys.readouterr().err
    assert Page(tmp_path / "mined").groups() == []
    assert mine(fleet) == 0
    assert len(records_of(tmp_path / "mined")) == 14


def test_a_mining_folder_among_the_inputs_is_not_mined(mine, mined, capsys):
    assert mine(mined.parent) == 0
    assert capsys.readouterr().out.startswith("frames: 0;")


def test_a_folder_that_is_foreign_or_busy_is_refused(mine, mined, fleet, capsys):
    assert mine(fleet, "--output", fleet) == 1
    assert "exists and is not a mining folder" in capsys.readouterr().err
    with MiningFolder.open(mined).locked("mine"):
        assert mine(fleet) == 1
    assert "another `cgs mine` is using" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("pattern", "content", "cause"),
    [
        ("mining.json", '{"format_version": 3}', "is of format 3, but this release reads"),
        ("mining.json", "{", "mining.json is damaged"),
        ("parts/*/records.parquet", "cut", "records.parquet is damaged"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused_by_name(mined, capsys, pattern, content, cause):
    next(mined.glob(pattern)).write_text(content)
    assert cgs("review", mined, "--no-browser") == 1
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("module", "user", "words", "extra"),
    [("ray", "on_ray", ["--ray", "auto"], "ray"), ("pyarrow", "miner records", [], "mining")],
)
def test_a_missing_extra_names_its_install_command(mine, fleet, monkeypatch, capsys, module, user, words, extra):
    monkeypatch.setitem(sys.modules, module, None)
    for name in user.split():
        monkeypatch.delitem(sys.modules, f"cgs_perception.mining.{name}", raising=False)
    assert mine(fleet, *words) == 1
    assert f"{module} is missing: add the `{extra}` extra with {sys.executable} -m pip" in capsys.readouterr().err


def test_a_folder_of_format_1_opens(tmp_path):
    page = Page(shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "old"))
    assert page.groups() == [("cône", 2), ("background", 1), ("dropped", 1)]
    first = min(page.members(page.ids()[0]), key=lambda each: each["frame"])
    assert (first["recording"], first["topic"], first["box"]) == (
        "/data/drive",
        "/image",
        pytest.approx([8, 8, 24, 32]),
    )
    assert Image.open(io.BytesIO(page.client.get(f"/frames/{first['id']}").data)).size == (64, 40)
    assert Image.open(io.BytesIO(page.client.get(f"/crops/{first['id']}").data)).format == "JPEG"
    assert cgs("review", tmp_path / "old", "--export", tmp_path / "coco") == 0


def test_a_folder_of_format_1_takes_new_recordings_under_another_network_and_loses_nothing(mine, fleet, tmp_path):
    old = shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "mined")
    stored = {file: file.read_bytes() for pattern in ("parts/**/*.*", "decisions/*") for file in old.glob(pattern)}
    assert mine(fleet) == 0
    assert {file: file.read_bytes() for file in stored} == stored
    assert Records(MiningFolder.open(old)).embeddings.shape == (4 + 14, WIDTH)
    assert {("cône", 2), ("background", 1), ("dropped", 1), ("open", 6)} <= set(Page(old).groups())


def test_blind_frames_are_not_mined(mine, tmp_path):
    night = np.zeros((*SIZE, 3), np.uint8)
    night[120:250, 60:150] = COLOURS["stain"]
    assert mine(record(tmp_path / "drive", [night, picture(cone=LEFT)])) == 0
    assert [each["frame"] for each in records_of(tmp_path / "mined")] == [1]


@pytest.mark.parametrize(("address", "variable"), [("local", ""), ("", ""), ("auto", "local")])
def test_no_address_makes_ray_start_a_cluster(mine, fleet, monkeypatch, capsys, address, variable):
    monkeypatch.setenv("RAY_ADDRESS", variable)
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was started"))
    assert mine(fleet, "--ray", address) == 1
    assert "is no running cluster" in capsys.readouterr().err
