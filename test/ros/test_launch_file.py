"""The launch file's command lines, from a stand-in for `launch`, run for real."""

import shlex
import subprocess
import time
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from rcl_interfaces.srv import GetParameters
from ros.harness import CAR, DEADLINE_S, LAUNCH_FILE, SCRIPTED, boxes, raw, scene, stamped
from ros.launch_stand_in import evaluate
from sensor_msgs.msg import Image, RegionOfInterest

from cgs_perception.media.bag_writer import Shot, write_bag
from cgs_perception.media.frames import SourceFrame
from cgs_perception.ros import topics
from cgs_perception.ros.autoware import ROIS
from cgs_perception.ros.main import CRASHED
from cgs_perception.ros.parameters import parse_cameras, parse_parameters

AUTOWARE, NAV2 = LAUNCH_FILE.with_name("autoware.launch.py"), LAUNCH_FILE.with_name("nav2.launch.py")


@pytest.fixture
def python(tmp_path):
    """An interpreter, under an awkward name, whose node has the scripted detector."""
    path = tmp_path / "my $python"
    scripted = f'if [ "$2" = cgs_perception.ros ]; then shift 2; exec {shlex.join(SCRIPTED)} "$@"; fi'
    path.write_text(f'#!/bin/sh\n{scripted}\nexec {shlex.quote(SCRIPTED[0])} "$@"\n')
    path.chmod(0o755)
    return str(path)


def test_with_no_arguments_only_the_node_starts_with_the_shipped_parameters(tmp_path):
    (node,) = evaluate(LAUNCH_FILE, tmp_path)
    assert node.cmd[:3] == ["python3", "-m", "cgs_perception.ros"]
    assert node.cmd[node.cmd.index("--params-file") + 1] == str(LAUNCH_FILE.parents[1] / "config/detector.yaml")


def test_arguments_stay_text_and_win_over_the_parameter_file(rig, tmp_path, python):
    file = tmp_path / "mine.yaml"
    file.write_text("/**:\n  ros__parameters:\n    bundle: old\n    backend: cuda\n    gpu_id: 2\n")
    given = {"image": "front/image_raw", "bundle": "007: $(rm) 'é' #1", "params_file": str(file), "python": python}
    (node,) = evaluate(LAUNCH_FILE, tmp_path, ros_namespace=rig.namespace, **given)
    rig.start(node.cmd).camera(Image, "front/image_raw")
    assert boxes(rig.ask(raw(scene()))) == [CAR]
    assert "loaded 007: $(rm) 'é' #1 cuda " in rig.log
    assert "gpu_id=2" in rig.log


def test_a_bag_is_played_to_the_node_and_drives_its_clock(rig, tmp_path, python):
    write_bag(tmp_path / "a; bag", [Shot(SourceFrame(tmp_path, 0, scene()))], topic="/recorded")
    given = {"bag": str(tmp_path / "a; bag"), "bag_topic": "/recorded", "use_sim_time": "True", "backend": "cpu"}
    node, player = evaluate(LAUNCH_FILE, tmp_path, ros_namespace=rig.namespace, python=python, **given)
    assert rig.start(node.cmd).call(GetParameters, "get_parameters", names=["use_sim_time"]).values[0].bool_value
    assert "--clock" in player.cmd
    subprocess.run(player.cmd, check=True, timeout=DEADLINE_S)
    assert boxes(rig.wait(lambda: rig.heard[topics.DETECTIONS])[0]) == [CAR]
    assert "loaded None cpu " in rig.log


@pytest.mark.parametrize("rig", [["camera3"]], indirect=True)
def test_autowares_launch_file_can_replace_its_detector_under_the_vehicle_profile(rig, tmp_path, python):
    labels, file = tmp_path / "labels.yaml", tmp_path / "mine.yaml"
    labels.write_text("car: TRUCK")
    file.write_text("/**:\n  ros__parameters:\n    vehicle: false\n    max_age_s: 3600\n    hang_s: 600\n")
    given = {"cameras": "camera3=three/image_rect_color", "label_map": str(labels), "params_file": str(file)}
    (node,) = evaluate(AUTOWARE, tmp_path, ros_namespace=rig.namespace, python=python, mode="replace", **given)
    rois = ROIS._replace(name="/perception/object_recognition/detection/rois3")
    rig.listen(rois)
    rig.calibrate("three/camera_info", 64, 48, d=[-0.3, 0.1, 0, 0, 0])
    rig.start(node.cmd).camera(Image, "three/image_rect_color")
    rig.wait(
        lambda: rig.ask(stamped(raw(scene()), time.time_ns()), topics.FRAME_STATUS.of("camera3")) and rig.heard[rois]
    )
    (car,) = rig.heard[rois][0].feature_objects
    assert car.object.classification[0].label == 2
    assert car.feature.roi == RegionOfInterest(x_offset=10, y_offset=20, width=40, height=20)
    assert "allow_cpu=False may_build=False" in rig.log


def test_the_planners_launch_files_give_valid_parameters_with_the_vehicle_profile(tmp_path):
    def parameters(path, **given):
        (node,) = evaluate(path, tmp_path, **given)
        files = [Path(word) for flag, word in pairwise(node.cmd) if flag == "--params-file"]
        sections = [section for file in files for section in yaml.safe_load(file.read_text()).values()]
        values = {name: value for section in sections for name, value in section["ros__parameters"].items()}
        values.pop("use_sim_time", None)
        return parse_cameras(values, common := parse_parameters(values)), common

    cameras, common = parameters(AUTOWARE)
    assert (common.vehicle, common.autoware, cameras["camera0"].max_age_s) == (True, "beside", 0.3)
    cameras, common = parameters(NAV2, height_m="1", pitch_deg="-2.5", cameras="[front, rear]")
    assert (common.vehicle, cameras["rear"].height_m, cameras["front"].pitch_deg) == (True, 1, -2.5)
    assert not parameters(NAV2, vehicle="false")[1].vehicle
    assert (common.drivable, parameters(NAV2, use_sim_time="true")[1].frozen_after_s) == ("paved", 0)
    wheels = [("wheel_base", 2.75), ("front_overhang", 1.0), ("wheel_radius", 0.4)]
    assert parameters(AUTOWARE, global_params=wheels)[1].front_m == 3.75

    given = {"unknown_threshold": "1", "allow_bundle_swap": "True", "crop": "[0, 8, 0, 0]", "base_frame": "007"}
    cameras, common = parameters(
        LAUNCH_FILE, cameras="front,rear", **given, **{"rear.height_m": "2", "other.gpu_id": "x"}
    )
    assert (common.unknown_threshold, common.allow_bundle_swap, common.crop) == (1, True, [0, 8, 0, 0])
    assert (common.base_frame, cameras["front"].height_m, cameras["rear"].height_m) == ("007", 0, 2)


@pytest.mark.parametrize(
    ("path", "given", "reason"),
    [
        (LAUNCH_FILE, {"params_file": "/no/such.yaml"}, "/no/such.yaml"),
        (LAUNCH_FILE, {"use_sim_time": "maybe"}, "maybe"),
        (LAUNCH_FILE, {"cameras": "a=/a,a=/b"}, "twice"),
        (AUTOWARE, {"image": "/front/image_raw"}, "no effect beside cameras"),
        (AUTOWARE, {"mode": "instead"}, "beside or replace"),
        (AUTOWARE, {"mode": "replace", "cameras": "front=/a"}, "must end in its Autoware number"),
        (NAV2, {"height_m": "1,5"}, "1,5"),
    ],
)
def test_a_wrong_argument_stops_the_launch(tmp_path, path, given, reason):
    with pytest.raises(RuntimeError, match=reason):
        evaluate(path, tmp_path, **given)


def test_a_crash_restarts_the_node_and_a_failed_start_ends_no_launch_but_our_own(tmp_path, monkeypatch):
    (node,) = evaluate(LAUNCH_FILE, tmp_path)
    node.on_exit(SimpleNamespace(returncode=0), SimpleNamespace(is_shutdown=False))
    node.on_exit(SimpleNamespace(returncode=-2), SimpleNamespace(is_shutdown=True))
    assert node.respawn
    for status in (CRASHED, -11):
        node.on_exit(SimpleNamespace(returncode=status), SimpleNamespace(is_shutdown=False))
    failure = SimpleNamespace(returncode=1, action=node), SimpleNamespace(is_shutdown=False)
    monkeypatch.setattr("sys.argv", ["ros2", "launch", "autoware_launch", "detector.launch.py"])
    assert node.on_exit(*failure) == [("end", node)]
    for words in (["cgs_perception", "nav2.launch.py"], [str(LAUNCH_FILE)]):
        monkeypatch.setattr("sys.argv", ["ros2", "launch", *words])
        with pytest.raises(RuntimeError, match="could not start"):
            node.on_exit(*failure)
