"""`cgs hil` over real DDS. The limits on time are generous, or ones that the node misses by construction."""

import itertools
import json
import os
import time
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import yaml
from labelled import write_dataset, write_lines
from PIL import Image
from rclpy.serialization import serialize_message
from ros.foreign_node import array_of, foreign_node
from ros.harness import DEADLINE_S, INSTALLED, ROOT, new_header, raw, road, scene
from ros.scripted_node import CRASH
from rosbags.rosbag2 import Writer
from sensor_msgs.msg import CameraInfo
from small_bundles import write_bundle
from std_msgs.msg import Header

from cgs_perception.cli.main import main
from cgs_perception.evaluation.coda import COMMON
from cgs_perception.media.bags import typestore
from cgs_perception.ros.hil.scenario import read_scenario

SIZE = (160, 120)
CORNER = {"corner_case": True}
CAR, DEBRIS, ELSEWHERE = [10, 20, 50, 40], [90, 70, 120, 100], [60, 5, 80, 15]
LABELS = [[("car", CAR), ("debris", DEBRIS, CORNER)]] * 4 + [[("car", CAR)]]
_numbers = itertools.count()


@pytest.fixture
def coda(tmp_path):
    """The scripted node finds every car, three of the four debris, and one phantom."""
    folder = write_dataset(tmp_path / "coda", LABELS, SIZE, images=False, categories=COMMON)
    for number, blue in enumerate([DEBRIS, DEBRIS, None, DEBRIS, ELSEWHERE], 1):
        rgb = np.random.default_rng(number).integers(60, 140, (12, 16, 1), np.uint8).repeat(10, 0).repeat(10, 1)
        rgb = rgb.repeat(3, 2)
        for (x0, y0, x1, y1), colour in [(CAR, (255, 0, 0))] + [(blue, (0, 0, 255))] * bool(blue):
            rgb[y0:y1, x0:x1] = colour
        Image.fromarray(rgb).save(folder / f"images/{number:04d}.jpg", "png")
    return folder


@pytest.fixture
def namespace():
    return f"/hil_{os.getpid()}_{next(_numbers)}"


def hil(folder, *options, **scenario):
    """The exit status, the names of the checks that failed, and the report."""
    file = folder / "scenario.yaml"
    file.write_text(yaml.safe_dump({"timeout_s": DEADLINE_S} | scenario))
    return run(folder, file, *options)


def run(folder, file, *options):
    status = main(["hil", str(file), "--output", str(folder / "out"), *map(str, options)])
    cases = ElementTree.parse(folder / "out/junit.xml").iter("testcase")
    failed = [case.get("name") for case in cases if case.find("failure") is not None]
    return status, failed, json.loads((folder / "out/report.json").read_text())


def foreign(namespace, **more):
    return {"node": f"{namespace}/foreign", "source": "coda", "classes": ["car"], "lockstep": True} | more


def figures(evaluation):
    (dataset,) = evaluation["datasets"].values()
    (result,) = dataset["methods"].values()
    return result


def measured(report, name):
    return next(each["measured"] for each in report["checks"] if each["name"] == name)


def test_the_coda_replay_gives_the_figures_of_cgs_evaluate(running, coda, tmp_path):
    status, failed, report = run(tmp_path, ROOT / "config/scenario_coda.yaml", "--source", coda, "--node", running.name)
    assert (status, failed) == (0, [])
    assert (measured(report, "obstacle recall"), measured(report, "false alarms a frame")) == ("0.75 (3 of 4)", "0.2")

    blues = [[DEBRIS], [DEBRIS], [], [DEBRIS], [ELSEWHERE]]
    lines = [[("car", 0.875, CAR), *(("unknown", 0.5, box) for box in boxes)] for boxes in blues]
    words = ["--detections", write_lines(tmp_path / "a.jsonl", lines, SIZE), "--output", tmp_path / "offline"]
    assert main(list(map(str, ["evaluate", coda, *words, "--model", write_bundle(tmp_path / "bundle").path]))) == 0
    assert figures(report["evaluation"]) == figures(json.loads((tmp_path / "offline/report.json").read_text()))
    assert figures(report["evaluation"])["coda"]["ar_agnostic_corner"] == pytest.approx(0.75)


@pytest.mark.slow
def test_a_real_network_in_the_node_scores_as_it_does_offline(rig, coda, small_bundle, tmp_path):
    rig.start(INSTALLED, bundle=small_bundle, backend="cpu")
    *_, report = hil(tmp_path, source="coda", node=rig.name, lockstep=True, timeout_s=900)
    model = ["--model", str(small_bundle), "--backend", "cpu"]
    main(["evaluate", str(coda), *model, "--method", "fused", "--output", str(tmp_path / "direct")])
    main(["detect", str(coda), *model, "--output", str(tmp_path / "a.jsonl")])
    main(["evaluate", str(coda), *model, "--detections", str(tmp_path / "a.jsonl"), "--output", str(tmp_path / "file")])
    live = figures(report["evaluation"])
    direct, file = (figures(json.loads((tmp_path / name / "report.json").read_text())) for name in ("direct", "file"))
    assert live["obstacles"]["false_alarms"] > 0
    for name in ("found", "recall", "false_alarms_per_frame", "stray_known_per_frame", "by_size"):
        assert live["obstacles"][name] == direct["obstacles"][name]
    assert (live["coda"], live["open_set"]) == (file["coda"], file["open_set"])


def test_a_bags_own_labels_are_scored_and_the_node_rides_out_faults(running, coda, tmp_path):
    assert main(["bag", str(coda), str(tmp_path / "bag"), "--compressed"]) == 0
    faults = [
        {"kind": "corrupt", "at_frame": 1, "frames": 2, "reported": False},
        {"kind": "black", "at_frame": 2, "seconds": 0.1, "reported": False},
        {"kind": "time_jump", "at_frame": 3, "seconds": -4},
        {"kind": "dropout", "at_frame": 4, "seconds": 0.1, "reported": False},
    ]
    limits = {"min_delivery": 1, "min_recall": 0.75, "recover_within_s": DEADLINE_S}
    status, failed, report = hil(
        tmp_path, source="bag", node=running.name, lockstep=True, frames=10, faults=faults, limits=limits
    )
    assert (status, failed, measured(report, "obstacle recall")) == (0, [], "0.75 (6 of 8)")
    assert [each["role"] for each in report["frames"] if each["latency_ms"] is None] == ["corrupt", "corrupt", "black"]


@pytest.mark.slow
def test_the_node_reports_and_survives_every_fault_of_the_shipped_scenario(rig, tmp_path):
    (tmp_path / "drive").mkdir()
    for number in range(12):
        cv2.imwrite(str(tmp_path / f"drive/{number}.png"), road())
    scenario = read_scenario(ROOT / "config/scenario_faults.yaml").model_dump(exclude_unset=True)
    scenario["limits"] = {"min_delivery": 0.5, "min_pace": 0, "report_within_s": 5, "recover_within_s": 5}
    assert hil(tmp_path, **scenario, source="drive", node=rig.start().name)[:2] == (0, [])


def test_a_node_that_is_too_slow_fails(coda, namespace, tmp_path):
    def slowly(image):
        time.sleep(0.1)
        return array_of(image.header, ("unknown", 0.9, DEBRIS))

    limits = {"max_latency_p50_ms": 99, "min_recall": 1, "min_pace": 0}
    with foreign_node(namespace, slowly):
        status, failed, _ = hil(tmp_path, **foreign(namespace, lockstep=False, rate_hz=50, limits=limits))
    assert (status, failed) == (1, ["latency p50, ms"])


def test_a_node_that_is_wrong_fails(coda, namespace, tmp_path):
    with foreign_node(namespace, lambda image: array_of(image.header, ("unknown", 0.9, ELSEWHERE))):
        result = hil(tmp_path, **foreign(namespace, limits={"min_recall": 0.1, "max_false_alarms_per_frame": 0.5}))
    assert result[:2] == (1, ["obstacle recall", "false alarms a frame"])


def test_a_node_that_loses_frames_fails(coda, namespace, tmp_path):
    def all_but_one(image):
        return None if image.header.stamp.sec == 1_700_000_002 else array_of(image.header)

    with foreign_node(namespace, all_but_one):
        status, failed, report = hil(tmp_path, **foreign(namespace, lockstep=False, rate_hz=50, limits={"min_pace": 0}))
    assert (status, failed, measured(report, "delivery")) == (1, ["delivery"], "0.8 (4 of 5)")


def test_a_node_that_calls_a_corrupt_frame_a_clear_road_and_says_nothing_fails(coda, namespace, tmp_path):
    more = {"faults": [{"kind": "corrupt", "at_frame": 2, "frames": 1}], "limits": {"recover_within_s": DEADLINE_S}}
    with foreign_node(namespace, lambda image: array_of(image.header)):
        status, failed, _ = hil(tmp_path, **foreign(namespace, diagnostics_name=namespace, **more))
    assert (status, failed) == (1, ["corrupt at frame 2: reported", "corrupt at frame 2: not a clear road"])


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (lambda image: array_of(Header(stamp=image.header.stamp, frame_id="map")), "in 'map', not 'camera'"),
        (lambda image: array_of(image.header, ("car", 0.9, [0, 0, np.nan, 5])), "not finite"),
    ],
)
def test_malformed_answers_fail(coda, namespace, tmp_path, answer, reason):
    with foreign_node(namespace, answer):
        _, failed, report = hil(tmp_path, **foreign(namespace))
    assert failed == ["answers"]
    assert reason in measured(report, "answers")


@pytest.mark.slow
def test_a_node_that_dies_fails_and_leaves_a_report(rig, tmp_path):
    (tmp_path / "drive").mkdir()
    for number, rgb in enumerate([scene(), scene(cue=CRASH)]):
        Image.fromarray(rgb).save(tmp_path / f"drive/{number}.png")
    status, failed, report = hil(tmp_path, source="drive", node=rig.start().name, lockstep=True)
    assert (status, failed) == (1, ["run", "delivery"])
    assert "stopped before it answered frame 1" in measured(report, "run")


def test_a_scenario_that_names_another_domain_does_not_reach_this_one(coda, namespace, tmp_path):
    other = 215 + (int(os.environ["ROS_DOMAIN_ID"]) - 214) % 17
    with foreign_node(namespace, lambda image: array_of(image.header)) as node:
        status, failed, report = hil(tmp_path, **foreign(namespace, domain=other, timeout_s=1))
    assert (status, failed, node.images) == (1, ["run"], [])
    assert measured(report, "run").endswith(f"/foreign/detections in ROS domain {other}")


def test_one_camera_of_several_gets_the_bags_images_and_calibration(namespace, tmp_path):
    messages = {"/left/image_raw": raw(scene()), "/left/camera_info": CameraInfo(header=new_header(), width=64)}
    with Writer(tmp_path / "bag", version=8) as writer:
        for name, message in messages.items():
            connection = writer.add_connection(name, f"sensor_msgs/msg/{type(message).__name__}", typestore=typestore())
            writer.write(connection, 1, serialize_message(message))
    with foreign_node(namespace, lambda image: array_of(image.header), cameras=("front/", "rear/")) as node:
        assert hil(tmp_path, **foreign(namespace, source="bag", camera="rear", frames=5))[:2] == (0, [])
        deadline = time.monotonic() + DEADLINE_S
        while not node.calibrations and time.monotonic() < deadline:
            time.sleep(0.01)
    assert {camera for camera, _ in node.images} == {"rear/"}
    assert messages["/left/image_raw"] in [image for _, image in node.images]
    assert node.calibrations[-1].width == 64
