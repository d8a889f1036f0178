"""Eight cameras on one model, each with its own settings, tracks and health."""

import time
from contextlib import closing

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from PIL import Image as Picture
from ros.harness import CAR, SCRIPTED, Rig, boxes, raw, road, scene, stamped
from ros.scripted_node import FAINT, SLOW
from sensor_msgs.msg import Image

from cgs_perception.ros import topics

NAMES = ["front", "rear", "cropped", "limited", "untracked", "hurried", "fresh", "dirty"]
WARN, ERROR = DiagnosticStatus.WARN, DiagnosticStatus.ERROR
ARRAYS = (topics.DETECTIONS, topics.KNOWN, topics.UNKNOWN)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cameras")
    Picture.fromarray(np.tile(np.arange(128) >= 100, (96, 1))).save(folder / "right.png")
    own = {
        "cropped.crop": [40, 30, 0, 60],
        "cropped.ignore_mask": folder / "right.png",
        "limited.max_rate_hz": 0.001,
        "untracked.tracking": "false",
        "hurried.deadline_s": 0.1,
        "fresh.max_age_s": 600,
        "dirty.frozen_after_s": 0.01,
        "dirty.silence_s": 0.5,
    }
    with closing(Rig(folder, NAMES)) as rig:
        rig.start(SCRIPTED, cameras=NAMES, deadline_s=600, silence_s=600, **own)
        rig.inputs = {name: rig.camera(Image, f"{name}/image") for name in NAMES}
        yield rig


def ask(rig, camera, image, topic=topics.DETECTIONS):
    rig.inputs[camera].publish(image)
    return rig.wait(lambda: rig.said(topic.of(camera), image))


def status(rig, camera, image):
    (status,) = ask(rig, camera, image, topics.FRAME_STATUS).status
    return status.level, status.message, "".join(each.value for each in status.values)


def arrays_for(rig, camera, image):
    """Once a later frame is answered, none can still be on its way."""
    later = stamped(raw(scene()), time.time_ns())
    ask(rig, camera, later)
    rig.wait(lambda: all(rig.said(topic.of(camera), later) for topic in ARRAYS))
    return [boxes(array) for topic in ARRAYS if (array := rig.said(topic.of(camera), image))]


def test_a_fast_camera_does_not_starve_a_slow_one_and_their_results_do_not_mix(rig):
    upright = road(90, 40)
    upright[50:80, 5:25] = (0, 0, 255)
    slow = []
    for _ in range(2):
        slow.append(raw(upright))
        rig.inputs["rear"].publish(slow[-1])
        while not rig.said(topics.DETECTIONS.of("rear"), slow[-1]):
            rig.inputs["front"].publish(last := raw(scene(cue=SLOW)))
            time.sleep(1 / 30)
            assert rig.process.poll() is None
    rig.wait(lambda: rig.said(topics.DETECTIONS.of("front"), last))
    assert [boxes(each) for each in rig.heard[topics.DETECTIONS.of("rear")]] == [
        [("unknown", 0.5, [5, 50, 25, 80])]
    ] * 2
    assert all(boxes(each) == [CAR] for each in rig.heard[topics.DETECTIONS.of("front")])
    assert rig.log.count("loaded") == 1
    rig.wait(lambda: rig.counts("rear") == {"received": 2, "processed": 2})
    figures = rig.figures("rear")
    assert (figures["backend"], figures["bundle"]) == ("scripted", "/scripted")
    assert {"input_hz", "output_hz", "latency_p50_ms", "latency_p99_ms"} <= figures.keys()


def test_a_crop_and_a_mask_are_in_the_whole_frames_pixels_and_so_are_the_boxes(rig):
    rgb = road(96, 128)
    rgb[40:60, 70:95], rgb[2:20, 2:30], rgb[40:60, 105:125] = (255, 0, 0), (0, 255, 0), (0, 0, 255)
    assert boxes(ask(rig, "cropped", raw(rgb))) == [("car", 0.875, [70, 40, 95, 60])]
    assert status(rig, "cropped", raw(scene())) == (
        ERROR,
        "blind",
        "the crop [40, 30, 0, 60] does not fit into a 64x48 frame",
    )


def test_frames_beyond_the_rate_limit_are_skipped_and_counted(rig):
    assert boxes(ask(rig, "limited", raw(scene()))) == [CAR]
    for _ in range(3):
        rig.inputs["limited"].publish(raw(scene()))
    rig.wait(lambda: rig.counts("limited") == {"received": 4, "processed": 1, "skipped": 3})


def test_a_thing_keeps_its_id_while_faint_missed_or_renamed_until_time_runs_backwards(rig):
    def seen(rgb, tenths, camera="front"):
        array = ask(rig, camera, stamped(raw(rgb), 10**18 + tenths * 10**8))
        return [(each.results[0].hypothesis.class_id, each.id) for each in array.detections]

    renamed = road()
    renamed[20:40, 10:50] = (0, 0, 255)
    ((_, name),) = seen(scene(), 0)
    assert int(name) > 0
    pictures = [scene(), scene(), scene(cue=FAINT), road(), scene()]
    assert [seen(rgb, tenths) for tenths, rgb in enumerate(pictures, 1)] == [[("car", name)]] * 5
    assert seen(renamed, 6) == [("car", name)]  # A vehicle's name outlasts a short lapse.
    assert seen(scene(), -5) == [("car", str(int(name) + 1))]
    assert [seen(rgb, tenths, "untracked") for tenths, rgb in enumerate(pictures)] == [[("car", "")]] * 2 + [
        [],
        [],
        [("car", "")],
    ]


def test_a_result_after_its_deadline_is_published_as_degraded(rig):
    image = raw(scene(cue=SLOW))
    assert status(rig, "hurried", image) == (WARN, "degraded", "missed the deadline: no result within 0.1 s")
    assert arrays_for(rig, "hurried", image) == [[CAR], [CAR], []]
    rig.shown(WARN, "missed the deadline")


@pytest.mark.parametrize("offset_s", [-3600, 3600])
def test_a_result_past_the_maximum_age_is_withheld_and_reported(rig, offset_s):
    image = stamped(raw(scene()), time.time_ns() + offset_s * 10**9)
    level, state, reason = status(rig, "fresh", image)
    assert (level, state, reason) == (ERROR, "blind", "withheld a result: its stamp is over 600 s from the node's time")
    assert arrays_for(rig, "fresh", image) == []
    rig.shown(ERROR, reason)
    assert status(rig, "fresh", stamped(raw(scene()), time.time_ns())) == (DiagnosticStatus.OK, "ok", "")


@pytest.mark.parametrize(("tone", "cause"), [(0, "black"), (255, "blinded"), (120, "smeared")])
def test_a_camera_that_cannot_see_publishes_no_empty_road(rig, tone, cause):
    image = raw(np.full((48, 64, 3), tone, np.uint8))
    level, state, reason = status(rig, "dirty", image)
    assert (level, state, reason.split(":")[0]) == (ERROR, "blind", cause)
    assert arrays_for(rig, "dirty", image) == []
    rig.shown(ERROR, reason)


@pytest.mark.parametrize(("make", "published"), [(road, []), (scene, [[CAR], [CAR]])])
def test_a_frozen_camera_is_blind_and_gives_no_empty_array(rig, make, published):
    rgb, images = make(), []
    rig.wait(lambda: images.append(raw(rgb)) or status(rig, "dirty", images[-1])[1] == "blind")
    assert arrays_for(rig, "dirty", images[-1]) == published
    rig.shown(ERROR, "frozen")


def test_a_night_scene_is_not_blind_and_a_camera_that_then_stops_is_reported_alone(rig):
    night = np.random.default_rng(0).integers(0, 12, (96, 160, 3), np.uint8)
    night[30:38, 40:48] = night[30:38, 100:108] = 230
    assert status(rig, "dirty", raw(night))[1] == "ok"
    rig.wait(lambda: rig.diagnostics("dirty")[-1].message.startswith("no images"))
    assert [rig.diagnostics(name)[-1].level for name in ("dirty", "rear")] == [ERROR, DiagnosticStatus.OK]
