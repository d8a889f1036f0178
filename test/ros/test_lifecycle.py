"""Starting, stopping and being managed."""

import signal
import time

import pytest
from rcl_interfaces.srv import DescribeParameters, GetParameters, SetParameters
from rclpy.parameter import Parameter
from ros.harness import CAR, DEADLINE_S, INSTALLED, SCRIPTED, boxes, raw, scene, usage
from ros.scripted_node import HANG, NEVER_LOADS

from cgs_perception.ros import topics


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_node_activates_itself_names_its_model_and_ends_cleanly_on_a_signal(rig, number):
    assert boxes(rig.start().ask(raw(scene()))) == [CAR]
    assert rig.state() == "active"
    assert "detector colours, bundle /scripted, back end scripted (a test)" in rig.log
    assert rig.stop(number) == 0
    assert "closed the detector" in rig.log
    assert "Traceback" not in rig.log


def test_a_signal_ends_a_start_that_takes_long(rig):
    rig.start(bundle=NEVER_LOADS).wait(lambda: "loaded" in rig.log)
    assert rig.stop(signal.SIGTERM) == 0
    assert "Traceback" not in rig.log


def test_a_manager_can_take_the_node_through_every_state_and_back(rig):
    assert rig.start(autostart="false").state() == "unconfigured"
    assert "loaded" not in rig.log
    for loads in (1, 2):
        assert rig.change("configure")
        assert rig.change("activate")
        camera, image = rig.camera(), raw(scene())
        camera.publish(image)
        assert boxes(rig.wait(lambda image=image: rig.said(topics.DETECTIONS, image))) == [CAR]
        assert rig.change("deactivate")
        rig.wait(lambda camera=camera: not camera.get_subscription_count())
        assert rig.change("cleanup")
        rig.wait(lambda: not rig.probe.count_publishers(f"{rig.name}/detections"))
        assert rig.log.count("closed the detector") == loads


def test_parameters_reach_the_detector_and_a_whole_number_stands_for_a_double(rig):
    rig.start(bundle="/a b", backend="cuda", gpu_id=1, method="closed-set", known_threshold=1)
    (value,) = rig.call(GetParameters, "get_parameters", names=["known_threshold"]).values
    assert value.double_value == 1.0
    settings = "Settings(method='closed-set', known_threshold=1.0, unknown_threshold=None)"
    assert f"loaded /a b cuda {settings} gpu_id=1 allow_cpu=False may_build=True" in rig.log

    (described,) = rig.call(DescribeParameters, "describe_parameters", names=["known_threshold"]).descriptors
    assert described.floating_point_range[0].to_value == 1.0
    assert "confidence" in described.description
    change = Parameter("backend", value="cpu").to_parameter_msg()
    assert not rig.call(SetParameters, "set_parameters", parameters=[change]).results[0].successful
    assert "allow_bundle_swap" in rig.set(bundle="/other").reason


@pytest.mark.parametrize(
    ("ros_args", "reason"),
    [
        (["-p", "ignore_mak:=mask.png"], "there is no parameter 'ignore_mak'"),
        (["-p", "bundle:=/no/such/bundle"], "/no/such/bundle"),
        (["-p", "ignore_mask:=/no/such/mask.png"], "/no/such/mask.png"),
        (["-p", "front.crop:=[0, 0, 9, 9]"], "cameras does not list 'front'"),
        (["--params-file", "/no/such/file.yaml"], "/no/such/file.yaml"),
    ],
)
def test_a_node_that_cannot_start_says_why_and_fails(rig, ros_args, reason):
    assert rig.start(INSTALLED, *ros_args).process.wait(DEADLINE_S) == 1
    assert reason in rig.log
    assert "Traceback" not in rig.log


@pytest.mark.slow
def test_a_signal_ends_the_node_even_while_inference_hangs(rig):
    rig.start(SCRIPTED).send(raw(scene(cue=HANG)))
    rig.wait(lambda: "hanging" in rig.log)
    assert rig.stop(signal.SIGTERM) == 0


def test_memory_and_threads_stay_flat_over_twenty_activations(rig):
    camera, readings = rig.start().camera(), []
    for _ in range(20):
        for _ in range(10):
            rig.ask(raw(scene(240, 320)))
            rig.heard[topics.DETECTIONS].clear()
        readings.append(usage(rig.process))
        assert rig.change("deactivate")
        rig.wait(lambda: not camera.get_subscription_count())
        assert rig.change("activate")
        rig.wait(camera.get_subscription_count)
        time.sleep(0.05)
    (warm_kb, warm_threads), (last_kb, last_threads) = readings[3], readings[-1]
    assert last_kb - warm_kb < 20_000
    assert last_threads == warm_threads
