"""Speeds, times to collision and the corridor."""

import numpy as np
import pytest
from staged_scenes import Drive, box, odometry


@pytest.mark.parametrize("speed", [3, 14, 28])
def test_the_closing_speed_is_known_by_twenty_metres_from_boxes_that_jitter(speed):
    drive, random = Drive(front_m=2), np.random.default_rng(speed)
    for x in np.arange(20, 46, speed / 10)[::-1]:
        metres = drive.see(("unknown", box(x) + random.normal(0, 0.5, 4)), ("unknown", box(x, 4)))
    assert metres.motions.velocities[0] == pytest.approx([-speed, 0], rel=0.2, abs=0.7)
    assert metres.motions.times_to_collision == pytest.approx([18 / speed, np.inf], rel=0.25)
    assert metres.motions.in_corridor.tolist() == [True, False]


def test_a_new_thing_has_no_speed_unless_odometry_says_how_fast_we_near_it():
    assert np.isnan(Drive().see(("unknown", box(20))).motions.times_to_collision[0])
    drive = Drive()
    drive.sensors.odometry.append(odometry(drive.stamp_ns, 10))
    assert drive.see(("unknown", box(20))).motions.times_to_collision[0] == pytest.approx(2)


def test_a_thing_that_keeps_its_distance_is_never_reached_though_odometry_comes_and_goes():
    drive = Drive()
    for frame in range(30):
        if 5 < frame < 15:
            drive.sensors.odometry.append(odometry(drive.stamp_ns, 15))
        motions = drive.see(("unknown", box(15))).motions
        assert frame < 3 or (motions.times_to_collision[0], abs(motions.velocities[0, 0]) < 0.2) == (np.inf, True)


def test_the_corridor_bends_with_the_vehicle():
    drive = Drive()
    drive.sensors.odometry.append(odometry(drive.stamp_ns, 10, yaw_rate=0.2))
    assert drive.see(("unknown", box(20)), ("unknown", box(20, 4.2))).motions.in_corridor.tolist() == [False, True]


def test_a_thing_that_passes_under_the_view_keeps_nearing():
    drive = Drive()
    seen = [drive.see(("unknown", box(x, 0, 0.4, 1.6))).placed.positions[0, 0] for x in np.arange(8, 0.9, -0.5)]
    assert seen[-1] == pytest.approx(1, abs=0.3)


def test_a_thing_that_is_suddenly_much_nearer_is_not_smoothed_away():
    drive = Drive()
    assert [drive.see(("unknown", box(x))).placed.positions[0, 0] for x in [25] * 10 + [8]][-1] == pytest.approx(
        8, abs=0.3
    )
