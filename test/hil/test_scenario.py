import os
import re
from pathlib import Path

import pytest
from labelled import save_picture

from cgs_perception.cli.main import main
from cgs_perception.errors import InputError
from cgs_perception.ros.hil.network import network_of
from cgs_perception.ros.hil.scenario import Fault, Limits, Obstacle, Scenario, Stopping, read_scenario

ROOT = Path(__file__).parents[2]


def read(folder, text, encoding="utf-8"):
    (folder / "night run.yaml").write_bytes(text.encode(encoding))
    return read_scenario(folder / "night run.yaml")


def test_the_shipped_scenarios_are_valid_and_stay_on_localhost():
    assert {read_scenario(path).domain for path in ROOT.glob("config/scenario_*.yaml")} == {None}


def test_the_manual_lists_every_field():
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/hil.md").read_text(encoding="utf-8")))
    assert {*Scenario.model_fields, *Limits.model_fields, *Fault.model_fields} <= listed
    assert {*Stopping.model_fields, *Obstacle.model_fields} <= listed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_paths_count_from_the_file_and_the_name_is_the_files(tmp_path, encoding):
    scenario = read(tmp_path, "source: bags\\straße\r\nrate_hz: 3e1\r\n", encoding)
    assert (scenario.source, scenario.name, scenario.rate_hz) == (str(tmp_path / "bags/straße"), "night run", 30)


def test_a_choice_may_be_in_any_letter_case(tmp_path):
    text = "stamps: Now\nlimits: {worst_diagnostics: ok}\nfaults: [{kind: Black, at_frame: 1, seconds: 1}]"
    scenario = read(tmp_path, text)
    assert (scenario.stamps, scenario.limits.worst_diagnostics, scenario.faults[0].kind) == ("now", "OK", "black")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "the top level"),
        ("limits: {min_recal: 0.5}", "limits.min_recal: Extra inputs"),
        ("limits:\n  min_recall:", "limits.min_recall: give it a value"),
        ("limits: {min_recall: 50}", "less than or equal to 1, not 50"),
        ("limits: {max_latency_p99_ms: .nan}", "finite"),
        ("limits: {min_recall: 0.5}\nlimits: {}", "line 2 is not YAML: found duplicate key"),
        ("rate_hz: [", "is not YAML"),
        ("rate_hz: true", "rate_hz"),
        ("domain: 233", "domain"),
        ("faults: [{kind: smoke, at_frame: 1}]", r"faults\[0\].kind"),
        ("faults: [{kind: dropout, at_frame: 1, frames: 3}]", "takes `seconds`"),
        ("faults: [{kind: dropout, at_frame: 1, seconds: -1}]", "cannot be of -1 seconds"),
        ("faults: [{kind: burst, at_frame: 1, frames: 9}, {kind: black, at_frame: 5, seconds: 1}]", "must come after"),
        ("frames: 5\nfaults: [{kind: burst, at_frame: 5, frames: 2}]", "beyond the 5 frames"),
    ],
)
def test_a_wrong_scenario_is_refused_in_one_line(tmp_path, text, reason):
    with pytest.raises(InputError, match=reason) as refusal:
        read(tmp_path, text)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("lockstep: true", "pass --source"),
        ("source: nowhere", "no such file or folder"),
        ("source: drive\nlimits: {min_recall: 0.5}", "has no labels"),
    ],
)
def test_a_source_that_cannot_serve_is_refused_before_any_node_is_sought(tmp_path, capsys, text, reason):
    save_picture(tmp_path / "drive/1.png")
    (tmp_path / "a.yaml").write_text(text)
    assert main(["hil", str(tmp_path / "a.yaml")]) == 1
    assert reason in capsys.readouterr().err


def test_a_shell_set_up_for_a_vehicle_counts_only_when_the_scenario_names_a_domain(monkeypatch):
    shell = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_STATIC_PEERS": "localhost", "CYCLONEDDS_URI": "car.xml"}
    for name, value in shell.items():
        monkeypatch.setenv(name, value)
    with network_of(Scenario()):
        assert list(map(os.environ.get, shell)) == ["LOCALHOST", None, None]
    with network_of(Scenario(domain=0)):
        assert list(map(os.environ.get, shell)) == list(shell.values())


def test_a_named_profile_is_used_and_must_exist_and_cannot_open_humble_up(tmp_path, monkeypatch):
    monkeypatch.delenv("ROS_DISTRO", raising=False)
    scenario = read(tmp_path, "fastdds_profile: large.xml")
    with pytest.raises(InputError, match="no such DDS profile"), network_of(scenario):
        pass
    (tmp_path / "large.xml").touch()
    with network_of(scenario):
        assert os.environ["FASTRTPS_DEFAULT_PROFILES_FILE"] == str(tmp_path / "large.xml")
    monkeypatch.setenv("ROS_DISTRO", "humble")
    with network_of(scenario):
        assert (os.environ["ROS_LOCALHOST_ONLY"], os.environ.get("FASTRTPS_DEFAULT_PROFILES_FILE")) == ("1", None)
