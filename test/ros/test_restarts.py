"""A node that is killed outright gets frames again when it is restarted, and nobody else notices."""

import os
import random
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest
from ros.harness import INSTANT, ROOT, SOURCED
from sensor_msgs.msg import Image

from cgs_perception.ros import topics

FIRST_FRAME_S, LONGEST_WAIT_S = 10, 3


def seconds_of(stamp):
    return stamp.sec + stamp.nanosec / 1e9


def in_background(held, *command, **options):
    process = held.enter_context(subprocess.Popen(command, **options))
    held.callback(process.terminate)


def kill_and_restart(rig, held, times, prefix):
    """The seconds from each start's activation to its first cloud, and another subscriber's longest wait."""
    arrivals, delays, rng = [], [], random.Random(0)
    rig.probe.create_subscription(Image, "image", lambda _: arrivals.append(time.monotonic()), 10, raw=True)
    rig.listen(topics.OBSTACLES)
    in_background(held, *prefix, sys.executable, "-m", "ros.steady_camera", rig.namespace, cwd=ROOT / "test")
    rig.wait(lambda: arrivals)
    for _ in range(times):
        started, clouds = time.time(), rig.heard[topics.OBSTACLES]
        rig.start([*prefix, *INSTANT]).wait(lambda: "active on" in rig.log)
        active = time.monotonic()
        rig.wait(lambda: clouds and seconds_of(clouds[-1].header.stamp) > started, FIRST_FRAME_S)  # noqa: B023
        delays.append(time.monotonic() - active)
        time.sleep(rng.uniform(0, 0.3))
        rig.process.kill()
        rig.process.wait()
        for messages in rig.heard.values():
            messages.clear()
    return delays, np.diff([*arrivals, time.monotonic()]).max()


def test_a_killed_node_gets_frames_again(rig):
    with ExitStack() as held:
        _, longest_wait_s = kill_and_restart(rig, held, 2, [])
    assert longest_wait_s < LONGEST_WAIT_S


@pytest.mark.slow
@pytest.mark.parametrize("prefix", [[], SOURCED], ids=["defaults", "transport.bash"])
def test_a_hundred_kills_on_a_busy_machine_starve_neither_the_node_nor_another_subscriber(rig, prefix):
    with ExitStack() as held:
        for _ in os.sched_getaffinity(0):
            in_background(held, sys.executable, "-c", "while True: pass")
        delays, longest_wait_s = kill_and_restart(rig, held, 100, prefix)
    print(f"first cloud after {np.median(delays):.2f} s, at most {max(delays):.2f}; longest wait {longest_wait_s:.2f}")
    assert longest_wait_s < LONGEST_WAIT_S
