"""Thresholds and bundles that change while the node runs."""

import signal
from contextlib import closing

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.srv import GetParameters
from ros.harness import INSTANT, Rig, raw, scene
from ros.instant_node import BOXES, BROKEN_HEAD, SLOW_HEAD
from small_bundles import write_bundle

from cgs_perception.bundle import Bundle
from cgs_perception.ros import topics
from cgs_perception.ros.swap_record import SwapRecord


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swapping")
    (folder / "labels.yaml").write_text("person: PEDESTRIAN")
    with closing(Rig(folder)) as rig:
        rig.folder, rig.first = folder, write_bundle(folder / "first")
        rig.listen(topics.VISION_INFO)
        rig.listen(topics.LABEL_INFO)
        options = {"autoware": "beside", "label_map": folder / "labels.yaml", "deadline_s": 600, "silence_s": 600}
        rig.start(INSTANT, bundle=rig.first.path, allow_bundle_swap="true", **options).ask(raw(scene()))
        yield rig


def like_the_first(rig, name, head=b"", **changes):
    manifest = rig.first.manifest.model_copy(update=changes)
    return str(Bundle.write(rig.folder / name, manifest, head, rig.first.arrays).path)


def count(rig):
    return len(rig.ask(raw(scene())).detections)


def model(rig):
    return rig.wait(lambda: rig.heard[topics.VISION_INFO])[-1]


def test_a_threshold_takes_effect_at_once_and_a_wrong_one_changes_nothing(rig):
    assert rig.set(known_threshold=0.9895).successful
    assert count(rig) == BOXES // 2
    rig.wait(lambda: rig.heard[topics.LABEL_INFO][-1].threshold == pytest.approx(0.9895))
    for wrong in (1.5, float("nan"), "high"):
        assert not rig.set(known_threshold=0.5, unknown_threshold=wrong).successful
    assert count(rig) == BOXES // 2
    assert rig.set(known_threshold=-1.0).successful
    assert count(rig) == BOXES


def test_a_bundle_of_the_same_network_takes_over_the_running_back_end(rig):
    before, renamed = model(rig), like_the_first(rig, "renamed", labels=(None, "person", "van", "dog", "chair"))
    assert rig.set(bundle=renamed).successful
    rig.wait(lambda: model(rig).database_location == renamed)
    assert model(rig).database_version == before.database_version + 1
    assert rig.ask(raw(scene())).detections[0].results[0].hypothesis.class_id == "van"
    rig.wait(lambda: rig.heard[topics.LABEL_INFO][-1].class_map[1].class_name == "van")
    assert "opening renamed" not in rig.log
    assert "closed" not in rig.log


def test_a_bad_bundle_leaves_the_old_one_running(rig):
    running = model(rig).database_location
    assert "is not a bundle" in rig.set(bundle=str(rig.folder)).reason
    no_people = like_the_first(rig, "no people", labels=(None, "cat", "car", "dog", "chair"))
    assert "maps 'person', which is not a class" in rig.set(bundle=no_people).reason

    assert rig.set(bundle=like_the_first(rig, "broken", BROKEN_HEAD)).successful
    rig.shown(DiagnosticStatus.WARN, "broken did not load: it failed its self-check")
    assert rig.call(GetParameters, "get_parameters", names=["bundle"]).values[0].string_value == running
    assert (count(rig), model(rig).database_location) == (BOXES, running)


def test_another_network_loads_beside_the_running_one_and_every_frame_is_answered(rig):
    slow = like_the_first(rig, "slow", SLOW_HEAD)
    assert rig.set(bundle=slow).successful
    rig.wait(lambda: count(rig) == BOXES and "opening slow" in rig.log)
    assert "still loading" in rig.set(bundle=str(rig.first.path)).reason
    assert model(rig).database_location != slow
    (rig.folder / "loaded").touch()
    rig.wait(lambda: count(rig) == BOXES and "closed first" in rig.log and model(rig).database_location == slow)
    rig.wait(lambda: rig.figures()["bundle"] == slow)
    assert rig.stop() == 0
    assert "closed slow" in rig.log


def test_a_node_that_comes_back_from_a_crash_says_that_it_lost_its_swapped_bundle(tmp_path):
    first, second = (str(write_bundle(tmp_path / name).path) for name in ("first", "second"))
    with closing(Rig(tmp_path)) as rig:

        def start():
            rig.start(INSTANT, bundle=first, allow_bundle_swap="true", wheel_radius=0.4, silence_s=600)
            rig.wait(lambda: "active on" in rig.log)

        start()
        assert rig.set(bundle=second).successful
        rig.wait(lambda: f"bundle {second}" in rig.log and rig.set(known_threshold=0.5).successful)
        rig.stop(signal.SIGKILL)
        start()
        rig.shown(DiagnosticStatus.WARN, f"{second} had been swapped in")
        assert rig.stop() == 0
        assert not SwapRecord(rig.name, first).lost()
