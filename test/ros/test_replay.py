import json
import subprocess
import sys

import pytest
from rclpy.serialization import serialize_message
from ros.harness import DEADLINE_S, SCRIPTED, compressed, raw, road, scene
from ros.scripted_node import CRASH, NON_FINITE, SLOW
from rosbags.rosbag2 import Writer
from rosgraph_msgs.msg import Clock

from cgs_perception.cli.main import main
from cgs_perception.media.bags import typestore
from cgs_perception.media.images import encode_image
from cgs_perception.media.videos import read_video
from cgs_perception.ros import topics
from cgs_perception.ros.discovery import Handshake
from cgs_perception.ros.link import Link

CAR = {"kind": "known", "label": "car", "score": 0.875, "box": [10, 20, 50, 40]}


def bag_of(folder, images, msgtype="Image", gap_ns=20_000_000):
    with Writer(folder / "-a bag", version=8) as writer:
        connection = writer.add_connection("/recorded", f"sensor_msgs/msg/{msgtype}", typestore=typestore())
        for index, image in enumerate(images):
            data = image if isinstance(image, bytes) else serialize_message(image)
            writer.write(connection, 1_600_000_000 * 10**9 + index * gap_ns, data)
    return folder / "-a bag"


def replay(rig, bag, *options):
    return main(["replay", str(bag), "--node", rig.name, "--timeout", str(DEADLINE_S), *map(str, options)])


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_lockstep_waits_for_a_late_node_and_gets_an_answer_for_every_image(rig, tmp_path):
    rgb = scene(cue=SLOW)
    rgb[2:6, 30:41, 1] = rgb[42:48, 0:8, 2] = 255
    bag, lines, video = bag_of(tmp_path, [raw(rgb) for _ in range(4)]), tmp_path / "a.jsonl", tmp_path / "a.mp4"
    command = [sys.executable, "-m", "cgs_perception.cli", "replay", bag, "--node", rig.name, "--lockstep"]
    with subprocess.Popen([*command, "--output", lines, "--draw", video], stderr=subprocess.PIPE, text=True) as player:
        assert any(f"waiting for {rig.name}" in line for line in player.stderr)
        rig.start(SCRIPTED, "-r", "image:=front/image_raw")
        assert "4 sent, 4 answered, 0 refused, 0 dropped" in player.communicate(timeout=DEADLINE_S)[1]
    assert player.returncode == 0
    cone = {"kind": "taught", "label": "cone", "score": 0.75, "box": [30, 2, 41, 6]}
    unknown = {"kind": "unknown", "label": "unknown", "score": 0.5, "box": [0, 42, 8, 48]}
    assert [(line["frame"], line["detections"]) for line in read(lines)] == [
        (n, [CAR, cone, unknown]) for n in range(4)
    ]
    assert len(list(read_video(video))) == 4


def test_bad_frames_are_reported_and_do_not_hang_lockstep(running, tmp_path, capsys):
    images = [raw(scene(), "32FC1"), raw(scene()), b"\0\1\0\0cut", raw(scene()), raw(scene(cue=NON_FINITE))]
    assert replay(running, bag_of(tmp_path, images), "--lockstep", "--output", tmp_path / "a.jsonl") == 1
    assert [(line["frame"], line["detections"]) for line in read(tmp_path / "a.jsonl")] == [(1, [CAR]), (3, [CAR])]
    printed = capsys.readouterr().err
    assert "frame 0: cannot decode the encoding '32FC1'" in printed
    assert "frame 2: the message is not a whole" in printed
    assert "frame 4: the back end gave non-finite output" in printed


def test_lockstep_keeps_compressed_images_with_no_stamps_apart(running, tmp_path):
    images = [compressed(encode_image(rgb, "png")) for rgb in (scene(), road(), scene())]
    for image in images:
        image.header.stamp.sec = image.header.stamp.nanosec = 0
    bag = bag_of(tmp_path, images, "CompressedImage")
    assert replay(running, bag, "--lockstep", "--output", tmp_path / "a.jsonl") == 0
    assert [line["detections"] for line in read(tmp_path / "a.jsonl")] == [[CAR], [], [CAR]]


def test_real_time_outruns_a_slow_node_ends_on_the_last_frame_and_supplies_the_clock(
    running, tmp_path, capsys, monkeypatch
):
    def connect_to_the_probe_too(link, *words, **options):
        connect(link, *words, **options)
        running.wait(link._clock.get_subscription_count)
        running.wait(Handshake(link._own, running.probe.get_fully_qualified_name()).done)

    clock, connect = topics.Topic("/clock", Clock), Link.connect
    monkeypatch.setattr(Link, "connect", connect_to_the_probe_too)
    running.listen(clock)
    bag = bag_of(tmp_path, [raw(scene(cue=SLOW)) for _ in range(40)])
    assert replay(running, bag, "--clock", "--output", tmp_path / "a.jsonl") == 0
    frames = [line["frame"] for line in read(tmp_path / "a.jsonl")]
    assert frames[-1] == 39
    assert len(frames) < 40
    assert f"40 sent, {len(frames)} answered, 0 refused, {40 - len(frames)} dropped" in capsys.readouterr().err
    assert running.wait(lambda: running.heard[clock])[-1].clock.sec == 1_600_000_000


def test_a_node_that_dies_ends_the_replay_with_an_error(rig, tmp_path, capsys):
    assert replay(rig.start(), bag_of(tmp_path, [raw(scene()), raw(scene(cue=CRASH))]), "--lockstep") == 1
    assert f"{rig.name} stopped before it answered frame 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--timeout", "1"], "cgs_detector is not active after 1 s"),
        (["--topic", "/rear"], "has no image topic /rear: choose from /recorded"),
        (["--node", "not a name"], "cannot be the name of a node"),
    ],
)
def test_a_replay_that_cannot_start_says_why(rig, tmp_path, capsys, options, reason):
    assert replay(rig, bag_of(tmp_path, [raw(scene())]), *options) == 1
    assert reason in capsys.readouterr().err


def test_without_ros_the_command_says_what_it_needs(monkeypatch, capsys):
    for name in ("replay", "link"):
        monkeypatch.delitem(sys.modules, f"cgs_perception.ros.{name}", raising=False)
    monkeypatch.setitem(sys.modules, "rclpy", None)
    assert main(["replay", "bag"]) == 1
    assert "needs ROS 2" in capsys.readouterr().err
