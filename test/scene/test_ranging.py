"""Ranges from sizes, the horizon and the lidar, which err on the near side."""

from dataclasses import replace

import numpy as np
import pytest
from staged_scenes import Drive, box, cloud, face_points, road_points

from cgs_perception.media.message_types import new, new_header
from cgs_perception.media.pose_message import to_fixed_transform
from cgs_perception.scene.free_space import FREE
from cgs_perception.scene.pose import CameraPose


def ranges(metres):
    return metres.placed.positions[:, 0].tolist(), np.sqrt(metres.placed.covariances[:, 0, 0]).tolist()


def people(pose):
    return [("person", box(x, y, 0.5, 1.7, pose)) for x, y in ((12, 4), (18, -4), (25, 3), (30, -9))]


def test_people_show_the_horizon_and_so_correct_the_range_of_an_unknown():
    braking = CameraPose.from_height(1.5, 1.2)
    crate = ("unknown", box(20, pose=braking))
    assert ranges(Drive().see(crate))[0][0] > 27
    assert ranges(Drive().see(crate, *people(braking)))[0] == pytest.approx([20, 12, 18, 25, 30], rel=0.08)


def test_a_pose_that_keeps_disagreeing_is_named_and_a_bump_is_not():
    drive, tilted = Drive(), people(CameraPose.from_height(1.5, 2.2))
    assert not [each for each in (drive.see(*tilted).advice for _ in range(30)) if each]
    assert "2° lower than its pose says" in [drive.see(*tilted) for _ in range(400)][-1].advice


@pytest.mark.parametrize(("label", "height"), [("person", 1.0), ("car", 0.5), ("truck", 1.0)])
@pytest.mark.parametrize("x", [6, 12, 20])
def test_a_child_or_a_misnamed_small_thing_is_not_taken_for_a_large_one_far_off(label, height, x):
    assert 0.8 * x < ranges(Drive().see((label, box(x, height=height))))[0][0] < 1.1 * x


def test_cars_that_a_barrier_half_hides_for_a_moment_do_not_put_the_pose_in_doubt():
    halves, drive = [("car", box(20, y, 1.8, 0.5)) for y in (4, 7, 10)], Drive()
    assert "measure 0.5 m high" in Drive().see(*halves).doubt
    assert [bool(drive.see(*things).doubt) for things in [[], *[halves] * 12]][1::11] == [False, True]
    assert not Drive().see(*halves, ("car", box(15, 0, 1.8, 1.5))).doubt


def test_a_person_whose_legs_a_car_hides_is_doubtful():
    metres = Drive().see(("person", box(14, 0, 0.5, 1.8, foot=0.9)), ("car", box(10, 0, 1.8, 1.3)))
    (range_m, _), (sigma, _) = ranges(metres)
    assert metres.placed.doubtful.tolist() == [True, False]
    assert range_m - 14 < 2 * sigma


def test_a_parked_car_that_leaves_the_view_reaches_towards_us_but_stays_out_of_our_way():
    metres = Drive(front_m=1).see(("car", [520, 235, 640, 475]))
    x, y, _ = metres.obstacles.T
    assert (metres.placed.cut_off[0], x.min(), y.max() < -1) == (True, pytest.approx(1), True)
    assert not metres.motions.in_corridor[0]


def test_the_flank_of_a_parked_car_does_not_put_it_into_the_corridor():
    (left, *_), (_, top, right, bottom) = box(14, -2.4, 1.8, 1.5), box(10, -2.4, 1.8, 1.5)
    assert Drive().see(("car", [left, top, right, bottom])).obstacles[:, 1].max() == pytest.approx(-1.45, abs=0.15)


def test_a_foot_behind_the_bonnet_is_cut_off():
    drive = Drive()
    drive.bonnet_row = 100
    assert drive.see(("unknown", [300, 200, 400, 398]), ("unknown", box(9, 3))).placed.cut_off.tolist() == [True, False]


def scanned(points, late_ms=0, frame_id="base_link", thing=None):
    drive = Drive()
    drive.sensors.clouds.append(cloud(drive.stamp_ns - late_ms * 10**6, frame_id, points))
    return drive.see(("unknown", thing or box(20)))


def test_the_lidar_gives_the_range_and_no_road_is_free_behind_the_thing():
    metres = scanned(road_points() + face_points(16) + face_points(30, 0, 4, 2) + [(8, 0, 1)])
    assert (ranges(metres)[0], metres.placed.scanned[0]) == (pytest.approx([16], abs=0.05), True)
    column, row = ((np.array([(14, 0), (18, 0)]) - metres.view.origin) // metres.view.cell_m).astype(int).T
    assert (metres.grid()[row, column] == FREE).tolist() == [True, False]


@pytest.mark.parametrize(
    "given",
    [
        {"points": road_points()},
        {"points": road_points() + face_points(35, 0, 4, 2)},
        {"points": face_points(16), "late_ms": 100},
        {"points": np.full((5, 3), np.nan)},
        {"points": np.empty((0, 3))},
    ],
    ids=["only road", "only what lies behind", "late", "not finite", "empty"],
)
def test_where_the_lidar_misses_the_cameras_range_stands(given):
    metres = scanned(**given)
    assert (ranges(metres)[0], metres.placed.scanned[0], metres.advice) == (pytest.approx([20], abs=0.05), False, "")


def test_the_lidar_places_a_thing_uphill_that_the_camera_cannot():
    uphill = np.add(face_points(30), (0, 0, 1.6))
    assert ranges(scanned(uphill, thing=box(30, height=2.4, foot=1.6)))[0] == pytest.approx([30], abs=0.05)


def test_a_lidar_that_cannot_be_used_is_named_and_costs_no_box():
    assert "does not link 'lidar'" in scanned(face_points(16), frame_id="lidar").advice
    drive = Drive()
    whole = cloud(drive.stamp_ns, "base_link", face_points(16))
    drive.sensors.clouds.append(replace(whole, data=whole.data[:-20]))
    metres = drive.see(("unknown", box(20)))
    assert ("do not fit its data" in metres.advice, len(metres.placed)) == (True, 1)


@pytest.mark.parametrize(("encoding", "values"), [("16UC1", np.uint16(17000)), ("32FC1", np.float32(17))])
def test_a_registered_depth_image_gives_the_range(encoding, values):
    drive, depth, (x0, y0, x1, y1) = Drive(), np.zeros((240, 320), values.dtype), np.int32(box(20)) // 2
    depth[y0:y1, x0:x1] = values
    layout = {"height": 240, "width": 320, "step": depth[0].nbytes, "encoding": encoding}
    header = new_header(drive.stamp_ns, "camera")
    drive.surveyor.depths.append(new("sensor_msgs/Image", header=header, data=depth.ravel().view(np.uint8), **layout))
    assert ranges(drive.see(("unknown", box(20))))[0] == pytest.approx([17], abs=0.05)


def test_a_moving_mount_is_followed_through_tf():
    drive = Drive(height_m=0)
    for pitch in (0, 5):
        pose, drive.stamp_ns = CameraPose.from_height(1.5, pitch), drive.stamp_ns + 5 * 10**9
        drive.sensors.transforms.add_moving(to_fixed_transform(new_header(drive.stamp_ns, "camera"), pose))
        assert ranges(drive.see(("unknown", box(20, pose=pose))))[0] == pytest.approx([20], rel=0.01)
