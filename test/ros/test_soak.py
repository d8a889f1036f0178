"""30,000 small frames through the real decision and tracker, as fast as they are answered."""

from queue import SimpleQueue

import numpy as np
import pytest
from ros.harness import DEADLINE_S, INSTANT, compressed, raw, road, scene, stamped, usage
from ros.instant_node import BOXES, NON_FINITE
from sensor_msgs.msg import CompressedImage
from small_bundles import write_bundle

from cgs_perception.ros import topics

FRAMES, WARM_UP = 30_000, 3_000
FAULTS = (
    lambda: raw(scene(), height=49),
    lambda: raw(np.zeros((48, 64), np.float32), "32FC1"),
    lambda: compressed(b"\xff\xd8\xff\xe0 cut off"),
    lambda: raw(scene(cue=NON_FINITE)),
    lambda: raw(np.zeros((48, 64, 3), np.uint8)),
    lambda: raw(np.full((48, 64, 3), 255, np.uint8)),
)


@pytest.mark.slow
@pytest.mark.parametrize("rig", [[]], indirect=True)
def test_a_soak_with_faults_shows_no_crash_and_under_20_mb_of_growth(rig, tmp_path):
    bundles = [str(write_bundle(tmp_path / name).path) for name in ("a", "b")]
    statuses, arrays, stamp_ns = SimpleQueue(), [], 10**18
    rig.probe.create_subscription(topics.FRAME_STATUS.type, f"{rig.name}/frame_status", statuses.put, 10)
    rig.probe.create_subscription(topics.DETECTIONS.type, f"{rig.name}/detections", arrays.append, 1000, raw=True)
    rig.probe.create_subscription(topics.OBSTACLES.type, f"{rig.name}/obstacles", id, 10, raw=True)
    rig.calibrate("camera_info", 64, 48)
    camera = rig.start(INSTANT, bundle=bundles[0], allow_bundle_swap="true", height_m=1.5).camera()
    packed = rig.camera(CompressedImage)
    for frame in range(FRAMES):
        faulty = frame % 50 == 49
        stamp_ns += {300: 30 * 10**9, 800: -20 * 10**9}.get(frame % 1000, 10**9 // 30)
        rig.send(image := stamped(FAULTS[frame // 50 % len(FAULTS)]() if faulty else raw(road()), stamp_ns))
        status = statuses.get(timeout=DEADLINE_S)
        assert (status.header, status.status[0].message == "blind") == (image.header, faulty)
        if frame % 1000 == 500:
            assert rig.set(bundle=bundles[frame // 1000 % 2], known_threshold=0.5 + frame / 10**5).successful
        if frame % 5000 == 2000:
            assert rig.change("deactivate")
            rig.wait(lambda: not camera.get_subscription_count() and not packed.get_subscription_count())
            assert rig.change("activate")
            rig.wait(lambda: camera.get_subscription_count() and packed.get_subscription_count())
        if frame == WARM_UP:
            warm_kb, _ = usage(rig.process)
    rig.wait(lambda: len(arrays) == FRAMES - FRAMES // 50)
    assert arrays[-1].count(b"car\0") == BOXES
    last_kb, _ = usage(rig.process)
    print(f"the node grew from {warm_kb / 1000:.1f} to {last_kb / 1000:.1f} MB")
    assert last_kb - warm_kb < 20_000
    assert rig.stop() == 0
