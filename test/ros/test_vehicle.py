"""The vehicle profile, and the transport settings that ship with it."""

import os
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from ros.harness import CAR, ROOT, SCRIPTED, SOURCED, boxes, raw, scene

from cgs_perception.detector import Detector
from cgs_perception.errors import BackendError
from cgs_perception.ros.model import Model
from cgs_perception.ros.parameters import Parameters
from cgs_perception.ros.transport import own_profile


def test_the_profile_refuses_a_machine_without_a_gpu_and_keeps_off_the_network(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    monkeypatch.setattr("cgs_perception.ros.model.has_nvidia_gpu", lambda: False)
    with pytest.raises(BackendError, match="only on a GPU, and this machine has none"):
        Model(ExitStack(), Parameters(vehicle=True), print)
    assert os.environ["HF_HUB_OFFLINE"] == "1"


def test_with_building_off_a_missing_engine_is_an_error(small_bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("CGS_CACHE", str(tmp_path))
    with pytest.raises(BackendError, match="not built for this machine, and building is off: run `cgs export`"):
        Detector.load(small_bundle, "cpu", may_build=False)
    assert not list(tmp_path.glob("engines/*"))


@pytest.mark.parametrize("prefix", [[], SOURCED, ["env", "ROS_LOCALHOST_ONLY=1"]], ids=["bare", "sourced", "localhost"])
def test_no_camera_can_send_to_the_node_through_shared_memory(rig, prefix):
    assert boxes(rig.start([*prefix, *SCRIPTED]).ask(raw(scene(1080, 1920)))) == [CAR]
    opened = [str(each.resolve()) for each in Path(f"/proc/{rig.process.pid}/fd").iterdir()]
    assert not [name for name in opened if re.search(r"_port\d+_el", name)]  # A reader holds its port's lock.
    assert "XMLPARSER" not in rig.log
    assert "env" in prefix or "/dev/shm/fast" not in Path(f"/proc/{rig.process.pid}/maps").read_text()


@pytest.mark.parametrize("own", ["FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS"])
def test_the_node_keeps_the_vehicles_own_transport_settings(monkeypatch, own):
    monkeypatch.setattr(os, "environ", {own: "theirs"})
    with own_profile():
        assert os.environ == {own: "theirs"}


@pytest.mark.parametrize(
    ("shell", "fast", "cyclone"),
    [
        ({}, "{config}/fastdds.xml", "file://{config}/cyclonedds.xml"),
        ({"FASTRTPS_DEFAULT_PROFILES_FILE": "a.xml", "CYCLONEDDS_URI": "b.xml"}, "a.xml", "b.xml"),
        ({"ROS_LOCALHOST_ONLY": "1"}, "", "file://{config}/cyclonedds.xml"),
    ],
)
def test_the_transport_settings_yield_to_the_vehicles_own(shell, fast, cyclone):
    echo = ["bash", "-c", 'echo "$FASTRTPS_DEFAULT_PROFILES_FILE|$CYCLONEDDS_URI"']
    printed = subprocess.check_output([*SOURCED, *echo], env={"PATH": os.environ["PATH"], **shell}, text=True)
    assert printed.strip() == f"{fast}|{cyclone}".format(config=ROOT / "config")
