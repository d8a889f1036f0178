import itertools
import json
import os
import signal
import tempfile
import threading
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import zstandard
from labelled import found
from painted_roads import live_picture
from PIL import Image
from small_bundles import open_road

from cgs_perception.cli.main import main
from cgs_perception.detector import Detector
from cgs_perception.errors import BackendError
from cgs_perception.media import outputs
from cgs_perception.media.drawing import COLOURS
from cgs_perception.media.images import read_image
from cgs_perception.media.videos import read_video, write_video

NUMBERS = itertools.count()


def picture(height=48, width=64):
    """Sharp, and never the same twice."""
    return cv2.resize(live_picture(next(NUMBERS)), (width, height), interpolation=cv2.INTER_NEAREST)


def save_picture(path, *shape):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture(*shape)).save(path)
    return path


class Scripted:
    """Sees a car in a frame 64 px wide, nothing in others, and fails on one 13 px wide."""

    backend = SimpleNamespace(name="scripted")
    thresholds = SimpleNamespace(known=0.5, unknown=0.5)
    bundle = SimpleNamespace(manifest=SimpleNamespace(protected=("car",)))
    frames = 0

    def detect(self, rgb, **_):
        self.frames += 1
        if rgb.shape[1] == 13:
            raise BackendError("non-finite output")
        return found(("car", 0.5, [10, 20, 40, 40])) if rgb.shape[1] == 64 else found()

    def candidates(self, rgb):
        return SimpleNamespace(found=self.detect(rgb), **open_road(rgb.shape[:2]))

    def decide(self, candidates, *_, **__):
        return candidates.found

    def close(self):
        pass


@pytest.fixture
def scripted(monkeypatch, tmp_path):
    detector = Scripted()
    monkeypatch.setattr(Detector, "load", lambda *_, **__: detector)
    monkeypatch.chdir(tmp_path)
    save_picture(tmp_path / "drive/1.png")
    save_picture(tmp_path / "drive/2.png", 30, 40)
    return detector


def detect(*words):
    return main(["detect", *map(str, words)])


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_every_frame_has_a_line_also_when_nothing_is_found(scripted, tmp_path, capsys):
    assert detect("drive", "--output", "out.jsonl") == 0
    car = {"kind": "known", "label": "car", "score": 0.5, "box": [10, 20, 40, 40]}
    first, second = lines(tmp_path / "out.jsonl")
    assert np.interp([2, 25], *np.transpose(first.pop("road_edge"))).tolist() == [4, 44]  # It ends before the car.
    seen = {"status": "ok", "reason": ""}
    assert first == {"source": "drive/1.png", "frame": 0, "width": 64, "height": 48, "detections": [car]} | seen
    assert (second["source"], second["status"], second["detections"]) == ("drive/2.png", "ok", [])
    assert detect("drive") == 0
    assert capsys.readouterr().out == (tmp_path / "out.jsonl").read_text()


def test_a_frame_that_could_not_be_looked_at_has_no_line_and_fails_the_run(scripted, tmp_path, capsys):
    (tmp_path / "drive/0.jpg").write_bytes(save_picture(tmp_path / "whole.jpg").read_bytes()[:-200])
    save_picture(tmp_path / "drive/1b.png", 13, 13)
    assert detect("drive", "missing.mp4", "--output", "out.jsonl") == 1
    assert [line["source"] for line in lines(tmp_path / "out.jsonl")] == ["drive/1.png", "drive/2.png"]
    errors = capsys.readouterr().err
    assert all(part in errors for part in ("0.jpg", "1b.png frame 0: non-finite", "missing.mp4", "left out: 3"))


@pytest.mark.parametrize(("tone", "cause"), [(0, "black"), (255, "blinded"), (128, "smeared")])
def test_a_blind_frame_in_a_bag_says_so_and_lists_no_detections(scripted, tmp_path, tone, cause):
    Image.new("RGB", (64, 48), (tone,) * 3).save(tmp_path / "drive/1.png")
    main(["bag", "drive", "bag"])
    assert detect("bag", "--output", "out.jsonl") == 0
    blind, seen = lines(tmp_path / "out.jsonl")
    assert (blind["status"], blind["reason"].partition(":")[0], seen["status"]) == ("blind", cause, "ok")
    assert not {"detections", "road_edge"} & blind.keys()


def test_sigterm_leaves_no_unfinished_output_and_no_unpacked_bag(scripted, tmp_path, monkeypatch):
    def terminate_second(rgb, **_):
        if rgb.shape[1] != 64:
            signal.raise_signal(signal.SIGTERM)
        return found()

    monkeypatch.setattr(scripted, "detect", terminate_second)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    main(["bag", "drive", "bag"])
    (stored,) = tmp_path.glob("bag/*.db3")
    (tmp_path / "a.db3.zstd").write_bytes(zstandard.compress(stored.read_bytes()))
    with pytest.raises(SystemExit, match="143"):
        detect("a.db3.zstd", "--output", "out.jsonl", "--draw", "out")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.db3.zstd", "bag", "drive"]


def test_with_no_good_frame_nothing_is_written(scripted, tmp_path):
    (tmp_path / "bad.jpg").write_text("no")
    assert detect("bad.jpg", "--output", "out.jsonl", "--draw", "out.mp4") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.jpg", "drive"]


def test_frames_of_videos_and_bags_are_numbered_and_stamped(scripted, tmp_path):
    with write_video(tmp_path / "clip.mp4", 25) as add:
        add(picture())
        add(picture())
    main(["bag", "drive", "bag"])
    assert detect("clip.mp4", "bag", "--output", "out.jsonl", "--draw", "out.mp4") == 0
    assert [(each["frame"], each.get("topic"), each["stamp_ns"]) for each in lines(tmp_path / "out.jsonl")] == [
        (0, None, 0),
        (1, None, 40_000_000),
        (0, "/image", 1_700_000_000 * 10**9),
        (1, "/image", 1_700_000_002 * 10**9),
    ]
    assert [frame.rate for frame in read_video(tmp_path / "out.mp4")] == [25] * 4


def test_each_video_is_tracked_by_itself_and_stills_in_a_bag_are_not_linked(scripted, tmp_path):
    for name in ("a.mp4", "b.mp4"):
        with write_video(tmp_path / name, 25) as add:
            for _ in range(3):
                add(picture())
    save_picture(tmp_path / "drive/2.png")
    main(["bag", "drive", "stills"])
    main(["bag", "drive", "sequence", "--sequence"])
    assert detect("a.mp4", "b.mp4", "stills", "sequence", "drive", "--output", "out.jsonl") == 0
    tracks = [box.get("track") for line in lines(tmp_path / "out.jsonl") for box in line["detections"]]
    assert tracks == [1, 1, 1, 1, 1, 1, 1, 2, 1, 1, None, None]


@pytest.mark.parametrize(("options", "added"), [((), True), (("--min-score", 0), False), (("--no-tracking",), False)])
def test_a_missed_frame_is_bridged_but_not_for_curves(scripted, tmp_path, monkeypatch, options, added):
    car = ("car", 0.5, [10, 20, 40, 40])
    answers = [found(car)] * 3 + [found()]
    monkeypatch.setattr(scripted, "detect", lambda *_, **__: answers.pop(0))
    with write_video(tmp_path / "clip.mp4", 10) as add:
        for _ in range(4):
            add(picture())
    assert detect("clip.mp4", "--output", "out.jsonl", *options) == 0
    bridged = {"kind": "known", "label": "car", "score": 0.39685, "box": car[2], "track": 1, "bridged": True}
    assert lines(tmp_path / "out.jsonl")[3]["detections"] == [bridged] * added


def test_pictures_of_the_same_name_are_all_drawn_beside_the_lines(scripted, tmp_path):
    save_picture(tmp_path / "drive/rear/1.png", 20, 20)
    assert detect("drive", "--output", "out/lines.jsonl", "--draw", "out") == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["1-2.jpg", "1.jpg", "2.jpg", "lines.jsonl"]
    assert abs(read_image(tmp_path / "out/1.jpg")[6, 35].astype(int) - COLOURS["known"]).max() < 40


@pytest.mark.parametrize(
    ("option", "name", "file"), [("--output", "a", "a"), ("--draw", "a.mp4", "a.mp4"), ("--draw", "a", "a/1.jpg")]
)
def test_earlier_output_is_replaced_only_when_asked(scripted, tmp_path, option, name, file):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_bytes(b"earlier")
    assert detect("drive", option, name) == 1
    assert ((tmp_path / file).read_bytes(), scripted.frames) == (b"earlier", 0)
    assert detect("drive", option, name, "--overwrite") == 0
    assert (tmp_path / file).read_bytes() != b"earlier"


@pytest.mark.parametrize("words", [("--output", "drive/1.png"), ("--draw", "drive"), ("--output", "drive")])
def test_an_input_is_never_written_over(scripted, words):
    assert (detect("drive", *words, "--overwrite"), scripted.frames) == (1, 0)


def test_an_interrupted_run_leaves_the_earlier_output(scripted, tmp_path, monkeypatch):
    def interrupt_second(rgb, **_):
        if rgb.shape[1] != 64:
            raise KeyboardInterrupt
        return found()

    monkeypatch.setattr(scripted, "detect", interrupt_second)
    (tmp_path / "out.jsonl").write_text("earlier")
    assert detect("drive", "--output", "out.jsonl", "--draw", "out.mp4", "--overwrite") == 130
    assert (tmp_path / "out.jsonl").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["drive", "out.jsonl"]


def test_a_pipe_is_written_to_and_stays_a_pipe(scripted, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    assert detect("drive", "--output", "pipe") == 0
    assert (os.read(reader, 9999).count(b"\n"), (tmp_path / "pipe").is_fifo()) == (2, True)
    os.close(reader)


def test_drawing_runs_during_inference(scripted, tmp_path, monkeypatch):
    drawn = threading.Event()
    monkeypatch.setattr(outputs, "draw_outcome", lambda rgb, _: drawn.set() or rgb)
    for number in range(3, 7):
        save_picture(tmp_path / f"drive/{number}.png", 20, 20 + number)
    overlapped = []

    def wait_in_the_last(rgb, **_):
        if rgb.shape[1] == 26:
            overlapped.append(drawn.wait(10))
        return found()

    monkeypatch.setattr(scripted, "detect", wait_in_the_last)
    assert (detect("drive", "--draw", "out.mp4"), overlapped) == (0, [True])


def test_the_lines_are_what_the_detector_says(small_bundle, tmp_path):
    image = save_picture(tmp_path / "a.png", 96, 128)
    assert detect(image, "--model", small_bundle, "--min-score", 0, "--output", tmp_path / "out.jsonl") == 0
    expected = Detector.load(small_bundle).detect(read_image(image), min_score=0).to_records()
    assert lines(tmp_path / "out.jsonl")[0]["detections"] == expected != []
