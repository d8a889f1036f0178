"""A recorded drive with its calibration and sensors, through the node, `cgs detect` and `cgs hil`."""

import json
from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from rclpy.serialization import deserialize_message
from ros.harness import SCRIPTED, Rig, raw, road, stamped
from ros.scripted_node import ScriptedDetector
from rosbags.rosbag2 import Writer
from staged_scenes import CALIBRATION, LEVEL, box, cloud, face_points, odometry, road_points

from cgs_perception.cli.main import main
from cgs_perception.detector import Detector
from cgs_perception.media.bag_writer import START_NS, writing_to
from cgs_perception.media.bags import Bag
from cgs_perception.media.camera_file import read_camera_file
from cgs_perception.media.message_types import new_header
from cgs_perception.media.metric_messages import TRACK
from cgs_perception.media.picture_messages import to_image
from cgs_perception.media.pose_message import to_fixed_transform
from cgs_perception.ros import topics
from cgs_perception.scene.pose import CameraPose

RANGES_M = [16, 15, 14, 13]
LIDAR = CameraPose.from_transform((1, 0, 2), (0, 0, 1, 0))
RECORDED = (topics.DETECTIONS, topics.DETECTIONS_3D, topics.TRACKS, topics.OBSTACLES, topics.FREE_SPACE, topics.MARKERS)


def frame(range_m):
    rgb, (x0, y0, x1, y1) = road(480, 640), np.round(box(range_m)).astype(int)
    rgb[y0:y1, x0:x1] = (0, 0, 255)
    return rgb


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The lidar finds the obstacle a metre nearer than its foot says, and its scans are recorded after the images."""
    folder = tmp_path_factory.mktemp("sensors")
    (folder / "camera.yaml").write_text(CALIBRATION)
    (folder / "stills").mkdir()
    (folder / "clear").mkdir()
    with Writer(folder / "bag", version=8) as writer:
        write = writing_to(writer)
        for name, pose in (("front", LEVEL), ("lidar", LIDAR)):
            write("/tf_static", START_NS, to_fixed_transform(new_header(START_NS, name), pose))
        for n, range_m in enumerate(RANGES_M):
            header = new_header(stamp_ns := START_NS + n * 10**8, "front")
            write("/front/camera_info", stamp_ns, read_camera_file(folder / "camera.yaml").to_info(header, (480, 640)))
            write("/wheels", stamp_ns, odometry(stamp_ns, 10))
            write("/front/image_raw", stamp_ns, to_image(header, frame(range_m)))
            points = (np.array(road_points() + face_points(range_m - 1)) - (1, 0, 2)) * (-1, -1, 1)
            write("/velodyne", stamp_ns + 2 * 10**7, cloud(stamp_ns, "lidar", points))
            Image.fromarray(frame(range_m)).save(folder / f"stills/{n}.png")
            Image.fromarray(road(480, 640)).save(folder / f"clear/{n}.png")
    return folder


@pytest.fixture
def detect(monkeypatch, tmp_path):
    detector = ScriptedDetector(None, None, settings=None, gpu_id=0, allow_cpu=True, may_build=True)
    detector.look = lambda rgb: (detector, detector.candidates(rgb))
    monkeypatch.setattr(Detector, "load", lambda *_, **__: detector)

    def run(*words, status=0):
        assert main(["detect", *map(str, words), "--overwrite", "--output", str(tmp_path / "a.jsonl")]) == status
        return [json.loads(line)["detections"][0] for line in (tmp_path / "a.jsonl").read_text().splitlines()]

    return run


def test_a_bags_own_calibration_and_sensors_give_metres(folder, detect):
    first, *_, last = detect(folder / "bag")
    assert (first["position"], first["velocity"], first["time_to_collision_s"]) == ([15, 0, 0], [-10, 0], 1.5)
    assert (last["position"][0], last["in_corridor"]) == (12, True)
    assert detect(folder / "bag", "--points", "")[0]["position"][0] == pytest.approx(16, abs=0.2)


def test_a_calibration_file_and_a_height_give_metres_and_can_go_into_a_bag(folder, detect, tmp_path):
    camera = ["--calibration", str(folder / "camera.yaml"), "--height", "1.5"]
    assert main(["bag", str(folder / "stills"), str(tmp_path / "bag"), *camera]) == 0
    for found in (detect(folder / "stills", *camera), detect(tmp_path / "bag")):
        assert [each["position"][0] for each in found] == pytest.approx(RANGES_M, abs=0.2)
    assert "position" not in detect(folder / "stills")[0]


def test_metres_that_were_asked_for_and_cannot_be_given_are_an_error_that_loses_no_box(
    folder, detect, tmp_path, capsys
):
    (tmp_path / "other.yaml").write_text(CALIBRATION.replace("480", "400"))
    for words, reason in (
        (["--height", 1.5], "pass --calibration"),
        (["--calibration", folder / "camera.yaml"], "no height is given"),
        (["--calibration", tmp_path / "other.yaml", "--height", 1.5], "camera_info is for 640x400"),
    ):
        assert len(detect(folder / "stills", *words, status=1)) == len(RANGES_M)
        assert reason in capsys.readouterr().err
    detect(folder / "bag", "--points", "/ouster", status=1)
    assert "it has them on /velodyne" in capsys.readouterr().err


@pytest.mark.usefixtures("detect")
def test_a_replayed_bag_gives_the_messages_that_cgs_detect_records(folder, tmp_path):
    assert main(["detect", str(folder / "bag"), "--output", str(tmp_path / "run.mcap")]) == 0
    with closing(Rig(tmp_path)) as rig, Bag(tmp_path / "run.mcap") as recorded:
        for topic in RECORDED[1:]:
            rig.listen(topic)
        rig.start(SCRIPTED, deadline_s=600).wait(lambda: "active on" in rig.log)
        rig.await_discovery()
        assert main(["replay", str(folder / "bag"), "--node", rig.name, "--lockstep"]) == 0
        rig.wait(lambda: all(len(rig.heard[topic]) == len(RANGES_M) for topic in RECORDED))
        for topic in RECORDED:
            messages = recorded.messages([topic.name.replace("~", "/cgs_detector")])
            assert [deserialize_message(each.data, topic.type) for each in messages] == rig.heard[topic]
        assert {"/image/compressed", "/camera_info", "/tf_static"} <= set(recorded.topics)
    (track,) = np.frombuffer(rig.heard[topics.TRACKS][-1].data, TRACK)
    assert [track[name] for name in ("id", "x", "vx", "scanned")] == pytest.approx([1, 12, -10, 1], abs=0.01)


def test_a_bridged_box_has_a_falling_score_and_is_named_as_such(tmp_path):
    with closing(Rig(tmp_path)) as rig:
        rig.start(SCRIPTED, deadline_s=600)
        for n, rgb in enumerate([frame(16), frame(16), road(480, 640)]):
            array = rig.ask(image := stamped(raw(rgb), START_NS + n * 15 * 10**7))
        status = rig.wait(lambda: rig.said(topics.FRAME_STATUS, image)).status[0]
    assert array.detections[0].results[0].hypothesis.score == pytest.approx(0.5 / 2**0.5)
    assert [(each.key, each.value) for each in status.values] == [("bridged", array.detections[0].id)]


def test_the_stopping_test_reports_gaps_impacts_and_stops_for_nothing(folder, tmp_path):
    Image.new("RGBA", (40, 50), (0, 0, 255, 255)).save(tmp_path / "blue.png")
    for name in ("clear", "stills"):  # Bright enough that the obstacle keeps the colour which the detector boxes.
        (tmp_path / name).mkdir()
        for path in (folder / name).iterdir():
            Image.fromarray(np.maximum(Image.open(path), np.uint8(55))).save(tmp_path / name / path.name)

    def run(source, obstacles):
        stopping = {"calibration": str(folder / "camera.yaml"), "height_m": 1.5, "start_m": 30, "obstacles": obstacles}
        scenario = {
            "source": source,
            "node": rig.name,
            "rate_hz": 5,
            "stopping": stopping | {"speeds_km_h": [40, 60, 90]},
        }
        (tmp_path / "stop.yaml").write_text(json.dumps(scenario))
        status = main(["hil", str(tmp_path / "stop.yaml"), "--output", str(tmp_path / "out"), "--overwrite"])
        return status, {
            each["name"]: each["measured"] for each in json.loads((tmp_path / "out/report.json").read_text())["checks"]
        }

    with closing(Rig(tmp_path)) as rig:
        rig.start(SCRIPTED, deadline_s=600, frozen_after_s=0, silence_s=600)
        status, said = run("clear", [{"picture": "blue.png"}])
        assert (status, said["highest speed that stops"], said["no obstacle at 30 km/h"]) == (
            0,
            "40 km/h",
            "did not stop",
        )
        assert said["blue (1) at 30 km/h"].startswith("stood 2.")
        assert said["blue (1) at 60 km/h"].startswith("hit it at 37 km/h")
        status, said = run("clear", [{}])
        assert (status, said["carton (1) at 30 km/h"]) == (1, "hit it at 30 km/h, without braking")
        status, said = run("stills", [{}])
        assert (status, said["no obstacle at 30 km/h"].startswith("stopped at frame 0")) == (1, True)
        assert said["carton (1) at 30 km/h"].startswith("stopped for nothing")
