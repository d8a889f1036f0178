"""The launch file's command lines, from a stand-in for `launch`, run for real."""

import shlex
import subprocess
from types import SimpleNamespace

import pytest
from rcl_interfaces.srv import GetParameters
from ros.harness import CAR, DEADLINE_S, LAUNCH_FILE, SCRIPTED, boxes, raw, scene
from ros.launch_stand_in import evaluate
from sensor_msgs.msg import Image

from cgs_perception.media.bag_writer import Shot, write_bag
from cgs_perception.media.frames import SourceFrame
from cgs_perception.ros import topics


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


@pytest.mark.parametrize("given", [{"params_file": "/no/such.yaml"}, {"use_sim_time": "maybe"}])
def test_a_wrong_argument_stops_the_launch(tmp_path, given):
    with pytest.raises(RuntimeError, match=next(iter(given.values()))):
        evaluate(LAUNCH_FILE, tmp_path, **given)


def test_a_crash_fails_the_launch_but_a_shutdown_does_not(tmp_path):
    (node,) = evaluate(LAUNCH_FILE, tmp_path)
    node.on_exit(SimpleNamespace(returncode=0), SimpleNamespace(is_shutdown=False))
    node.on_exit(SimpleNamespace(returncode=-2), SimpleNamespace(is_shutdown=True))
    with pytest.raises(RuntimeError, match="status -11"):
        node.on_exit(SimpleNamespace(returncode=-11), SimpleNamespace(is_shutdown=False))
