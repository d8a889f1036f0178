"""Metres, Nav2's clouds and Autoware's ROIs over DDS. A 640x480 camera, 1.5 m up, with a focal length of 500 px."""

from contextlib import closing

import cv2
import numpy as np
import pytest
import yaml
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import TransformStamped
from ros.harness import ROOT, SCRIPTED, Rig, boxes, raw, road
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker

from cgs_perception.candidates import SURFACES
from cgs_perception.ros import topics
from cgs_perception.ros.autoware import OBJECTS, ROIS
from cgs_perception.scene.ranging import OVERHANG_M

NAMES = ["mounted", "measured", "wide", "lost"]
OUTPUTS = (topics.DETECTIONS_3D, topics.MARKERS, topics.OBSTACLES, topics.VIEW, ROIS)
MAPS = (topics.FREE_SPACE, topics.SURFACES)
OPTICAL, UNTURNED = (-0.5, 0.5, -0.5, 0.5), (0.0, 0.0, 0.0, 1.0)
BARREL = [-0.3, 0.08, 0, 0, 0]
RED, GREEN, BLUE = np.eye(3) * 255
WALL, MUD = RED + BLUE, RED + GREEN
AT_10_M, AT_30_M, IN_THE_SKY = (270, 265, 320, 315), (400, 245, 420, 265), (500, 100, 530, 140)
CAR_X = 2 + 10 - OVERHANG_M + 0.5


def link(parent, child, shift, turn):
    each = TransformStamped(child_frame_id=child)
    each.header.frame_id, to, by = parent, each.transform.translation, each.transform.rotation
    (to.x, to.y, to.z), (by.x, by.y, by.z, by.w) = shift, turn
    return each


def roll(quarters):
    """Clockwise about the optical axis, which turns the picture anticlockwise."""
    return 0.0, 0.0, np.sin(quarters * np.pi / 4), np.cos(quarters * np.pi / 4)


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planners")
    (folder / "labels.yaml").write_text("car: CAR\ncone: BICYCLE\n")
    own = {"measured.height_m": 1.5, "measured.pitch_deg": 2, "measured.max_range_m": 15, "wide.height_m": 1.5}
    own |= {"mounted.road_z_m": -0.25, "frozen_after_s": 0, "wide.frozen_after_s": 0.01}
    with closing(Rig(folder, NAMES)) as rig:
        mount = link("chassis", "mount", (1.0, 0.0, 1.25), UNTURNED)
        base = link("chassis", "base_link", (-1.0, 0.0, 0.0), UNTURNED)
        lens = link("mount", "cam_optical", (0.0, 0.0, 0.0), OPTICAL)
        turned = [link("cam_optical", f"turned_{n}", (0.0, 0.0, 0.0), roll(n)) for n in (1, 2, 3)]
        nodding = link("cam_optical", "nodding", (0.0, 0.0, 0.0), (np.sin(0.07), 0.0, 0.0, np.cos(0.07)))
        for transforms in ([mount, base], [lens, nodding, *turned]):
            topics.TF_STATIC.advertise(rig.probe).publish(TFMessage(transforms=transforms))
        for name in NAMES[:3]:
            rig.calibrate(f"{name}/camera_info", 640, 480, 500, BARREL * (name == "wide"))
            for topic in (*OUTPUTS, *MAPS, OBJECTS, topics.KEEP_OUT):
                rig.listen(topic.of(name))
        rig.start(SCRIPTED, cameras=NAMES, autoware="beside", label_map=folder / "labels.yaml", deadline_s=600, **own)
        rig.inputs = {name: rig.camera(Image, f"{name}/image") for name in NAMES}
        for name in NAMES[:3]:
            rig.wait(lambda name=name: send(rig, name)[1].message == "ok")
        yield rig


def send(rig, camera, *things, rgb=None, frame_id="cam_optical"):
    rgb = road(480, 640) if rgb is None else rgb
    for (x0, y0, x1, y1), colour in things:
        rgb[y0:y1, x0:x1] = colour
    image = raw(rgb)
    image.header.frame_id = frame_id
    rig.inputs[camera].publish(image)
    return image, rig.wait(lambda: rig.said(topics.FRAME_STATUS.of(camera), image)).status[0]


def answer(rig, camera, topic, *things):
    image, _ = send(rig, camera, *things)
    return rig.wait(lambda: rig.said(topic.of(camera), image))


def points(cloud):
    assert [(field.name, field.offset, field.datatype) for field in cloud.fields] == [
        ("x", 0, 7),
        ("y", 4, 7),
        ("z", 8, 7),
    ]
    assert (cloud.header.frame_id, len(cloud.data)) == ("base_link", cloud.width * cloud.point_step)
    return np.frombuffer(cloud.data, "<f4").reshape(-1, 3)


def test_boxes_stand_on_the_road_where_tf_static_puts_them_and_one_in_the_sky_gets_no_position(rig):
    array = answer(rig, "mounted", topics.DETECTIONS_3D, (AT_10_M, RED), (AT_30_M, GREEN), (IN_THE_SKY, BLUE))
    car, cone = array.detections
    centre, size = car.bbox.center.position, car.bbox.size
    assert (array.header.frame_id, car.header) == ("base_link", array.header)
    assert (centre.x, centre.y, centre.z) == pytest.approx((CAR_X, 0.5, 0.25), abs=0.01)
    assert (size.x, size.y, size.z) == pytest.approx((1, 1, 1), abs=0.01)
    assert cone.bbox.center.position.x - cone.bbox.size.x / 2 == pytest.approx(2 + 30, rel=0.002)
    near, far = (each.results[0].pose.covariance[0] ** 0.5 for each in (car, cone))
    # Range² / height × half a degree, and more since the car is too low to be one.
    assert (0.74 < near < 2, 5.9 < far < 9) == (True, True)
    flat = rig.wait(lambda: rig.said(topics.DETECTIONS.of("mounted"), array))
    assert [car.id, cone.id] == [each.id for each in flat.detections[:2]]
    assert car.results[0].hypothesis.class_id == "car"


def test_height_and_pitch_stand_in_for_tf_and_the_range_is_capped(rig):
    (car,) = answer(rig, "measured", topics.DETECTIONS_3D, (AT_10_M, RED), (AT_30_M, GREEN)).detections
    expected = 1.5 / np.tan(np.arctan(75 / 500) + np.radians(2)) - OVERHANG_M
    assert car.bbox.center.position.x - car.bbox.size.x / 2 == pytest.approx(expected, rel=0.002)


def test_markers_replace_the_last_frames(rig):
    image, _ = send(rig, "mounted", (AT_10_M, RED))
    heard = rig.heard[topics.MARKERS.of("mounted")]
    rig.wait(lambda: heard and heard[-1].markers[0].header.stamp == image.header.stamp)
    wipe, cube, text = heard[-1].markers
    assert (wipe.action, cube.type, text.text.split()[0]) == (Marker.DELETEALL, Marker.CUBE, "car")
    assert (cube.pose.position.x, cube.scale.y) == pytest.approx((CAR_X, 1), abs=0.01)


def test_even_a_small_obstacle_has_enough_points_at_a_height_that_nav2_keeps(rig):
    cloud = points(answer(rig, "measured", topics.OBSTACLES, ((318, 394, 324, 400), BLUE)))
    assert len(np.unique(cloud, axis=0)) >= 16
    assert np.ptp(cloud[:, :2], axis=0).max() < 0.1
    config = yaml.safe_load((ROOT / "config/nav2.yaml").read_text())
    source = config["local_costmap"]["local_costmap"]["ros__parameters"]["camera_layer"]["obstacles"]
    assert max(source["min_obstacle_height"], 0.05) < cloud[0, 2] < min(source["max_obstacle_height"], 0.5)
    assert not len(points(answer(rig, "measured", topics.OBSTACLES)))


def test_on_an_open_road_the_view_is_an_arc_whose_rays_clear_every_cell_that_the_camera_covers(rig):
    x, y, _ = points(answer(rig, "measured", topics.VIEW)).T
    bearings = np.degrees(np.arctan2(y, x))
    assert np.diff(bearings).max() == pytest.approx(0.2, abs=0.001)
    assert (bearings.min(), bearings.max()) == pytest.approx((-33, 33), abs=0.5)
    assert np.hypot(x, y)[np.abs(bearings) < 32] == pytest.approx(15)


def cell(grid, x, y):
    origin, size = grid.info.origin.position, grid.info.resolution
    return grid.data[int((y - origin.y) / size) * grid.info.width + int((x - origin.x) / size)]


def test_the_grid_is_free_up_to_an_obstacle_blocked_there_and_not_seen_behind_it_or_under_the_camera(rig):
    grid = answer(rig, "mounted", topics.FREE_SPACE, (AT_10_M, BLUE))
    assert grid.header.frame_id == "base_link"
    assert [cell(grid, 2 + x, 0.05 * x) for x in (1, 5, 8.5, 10.05, 20)] == [-1, 0, 0, 100, -1]
    assert cell(grid, 22, -3) == 0
    x, y, _ = points(rig.wait(lambda: rig.said(topics.VIEW.of("mounted"), grid))).T
    assert 8.5 < (x - 2)[np.abs(y / (x - 2) - 0.05) < 0.04].max() <= 10


def test_a_wall_is_an_obstacle_though_it_has_no_box(rig):
    x, y, _ = points(answer(rig, "mounted", topics.OBSTACLES, ((0, 200, 640, 340), WALL))).T
    assert (x - 2, np.diff(np.sort(y)).max() <= 0.1) == (pytest.approx(7.3, abs=0.3), True)


def test_mud_blocks_nothing_and_nothing_in_or_behind_it_is_cleared(rig):
    image, status = send(rig, "mounted", ((0, 330, 320, 480), MUD))
    cloud, view, grid, surfaces = (
        rig.wait(lambda topic=topic: rig.said(topic.of("mounted"), image))
        for topic in (topics.OBSTACLES, topics.VIEW, *MAPS)
    )
    assert (status.message, status.values[0].value.partition(":")[0]) == ("degraded", "covered")
    assert (len(points(cloud)), points(view)[:, 1].max() < 0) == (0, True)
    assert [cell(grid, 22, y) for y in (3, -3)] == [-1, 0]
    labels = np.reshape(surfaces.data, (480, 640))
    assert (surfaces.encoding, [SURFACES[each] for each in labels[400, [100, 500]]]) == ("mono8", ["hidden", "road"])


def test_with_all_the_road_hidden_no_output_reads_as_clear_and_what_is_found_still_goes_out(rig):
    mud = ((0, 240, 640, 480), MUD)
    image, status = send(rig, "mounted", mud)
    assert (status.message, unanswered(rig, "mounted", image)) == ("blind", set(OUTPUTS) - {topics.MARKERS})
    assert not rig.said(topics.DETECTIONS.of("mounted"), image)
    image, status = send(rig, "mounted", mud, (AT_10_M, RED))
    assert (status.message, unanswered(rig, "mounted", image)) == ("degraded", {topics.VIEW, ROIS})
    assert not rig.said(topics.UNKNOWN.of("mounted"), image)
    assert set(rig.said(topics.FREE_SPACE.of("mounted"), image).data) == {-1, 100}


def test_an_upside_down_camera_gives_the_upright_ones_metres(rig):
    upright = road(480, 640)
    upright[265:315, 270:320] = RED
    image, status = send(rig, "mounted", rgb=np.rot90(upright, 2).copy(), frame_id="turned_2")
    (car,) = rig.wait(lambda: rig.said(topics.DETECTIONS_3D.of("mounted"), image)).detections
    assert (car.bbox.center.position.x, car.bbox.center.position.y) == pytest.approx((CAR_X, 0.5), abs=0.01)
    assert (status.message, boxes(rig.said(topics.DETECTIONS.of("mounted"), image))[0][2]) == (
        "ok",
        [320, 165, 370, 215],
    )


@pytest.mark.parametrize("quarters", [1, 3])
def test_so_does_a_camera_on_its_side(rig, quarters):
    upright = road(640, 480)
    upright[345:395, 190:240] = RED
    image, _ = send(rig, "mounted", rgb=np.rot90(upright, quarters).copy(), frame_id=f"turned_{quarters}")
    (car,) = rig.wait(lambda: rig.said(topics.DETECTIONS_3D.of("mounted"), image)).detections
    assert (car.bbox.center.position.x, car.bbox.center.position.y) == pytest.approx((CAR_X, 0.5), abs=0.01)


def test_a_pitch_that_is_8_degrees_off_is_named_and_clears_nothing(rig):
    image, status = send(rig, "mounted", (AT_10_M, RED), frame_id="nodding")
    assert (status.message, "pitch or calibration is wrong" in status.values[0].value) == ("degraded", True)
    assert topics.VIEW in unanswered(rig, "mounted", image)
    assert boxes(rig.said(topics.DETECTIONS.of("mounted"), image)) == [("car", 0.875, list(AT_10_M))]


def test_beside_autowares_detector_only_what_it_lacks_goes_out_as_unknown_in_rectified_pixels(rig):
    corner = (500, 330, 540, 370)
    rois = answer(rig, "wide", ROIS, (AT_10_M, RED), (AT_30_M, GREEN), (corner, BLUE))
    assert rois.header.frame_id == "cam_optical"
    objects = [each.object for each in rois.feature_objects]
    assert [(each.classification[0].label, each.existence_probability) for each in objects] == [(0, 0.75), (0, 0.5)]
    k = np.array([[500, 0, 320], [0, 500, 240], [0, 0, 1.0]])
    expected = cv2.undistortPoints(np.array(corner, float).reshape(2, 1, 2), k, np.array(BARREL), P=k).ravel()
    roi = rois.feature_objects[1].feature.roi
    assert [roi.x_offset, roi.y_offset, roi.x_offset + roi.width, roi.y_offset + roi.height] == pytest.approx(
        expected, abs=1.5
    )


def test_a_roi_is_clipped_or_left_out_and_an_empty_frame_is_published(rig):
    (each,) = answer(rig, "wide", ROIS, ((0, 200, 90, 280), BLUE), ((0, 0, 8, 8), GREEN)).feature_objects
    assert (each.feature.roi.x_offset, 0 < each.feature.roi.width < 90) == (0, True)
    assert answer(rig, "wide", ROIS).feature_objects == []


def unanswered(rig, camera, image):
    for topic in (topics.DETECTIONS_3D, topics.OBSTACLES, topics.VIEW, topics.FREE_SPACE, topics.UNKNOWN, ROIS):
        answer(rig, camera, topic)
    return {topic for topic in OUTPUTS if topic != topics.MARKERS and not rig.said(topic.of(camera), image)}


def test_no_planner_hears_from_a_black_or_frozen_camera(rig):
    everything = set(OUTPUTS) - {topics.MARKERS}
    assert unanswered(rig, "wide", send(rig, "wide", rgb=np.zeros((480, 640, 3), np.uint8))[0]) == everything
    still, sent = road(480, 640), []
    rig.wait(lambda: sent.append(send(rig, "wide", (AT_10_M, BLUE), rgb=still)) or sent[-1][1].message == "blind")
    assert unanswered(rig, "wide", sent[-1][0]) == everything


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"frame_id": "elsewhere"}, "/tf_static does not link 'elsewhere' to 'base_link'"),
        ({"frame_id": "mount"}, "must be in an optical frame"),
        ({"rgb": road(240, 320)}, "the image is 320x240, but camera_info is for 640x480"),
    ],
)
def test_a_wrong_pose_or_calibration_gives_a_reason_and_no_cloud(rig, given, reason):
    image, status = send(rig, "mounted", **given)
    assert status.message == "degraded"
    assert reason in status.values[0].value
    assert {topics.OBSTACLES, topics.VIEW, topics.DETECTIONS_3D} <= unanswered(rig, "mounted", image)
    rig.shown(DiagnosticStatus.ERROR, reason)


def test_a_missing_or_wrong_calibration_matters_only_once_someone_wants_metres(rig):
    assert send(rig, "lost")[1].message == "ok"
    rig.listen(topics.OBSTACLES.of("lost"))
    rig.wait(lambda: send(rig, "lost")[1].message == "degraded")
    rig.shown(DiagnosticStatus.ERROR, f"nothing has come on {rig.namespace}/lost/camera_info")
    assert boxes(answer(rig, "lost", topics.DETECTIONS, (AT_10_M, RED))) == [("car", 0.875, list(AT_10_M))]

    info = topics.Topic("lost/camera_info", CameraInfo, reliable=False).advertise(rig.probe)
    for k, reason in (([0] * 9, "not calibrated"), ([500, 0, 320, 0, 500, 240, 0, 0, 0], "has no inverse")):
        wrong = CameraInfo(width=640, height=480, k=np.array(k, float))
        rig.wait(
            lambda wrong=wrong, reason=reason: info.publish(wrong) or reason in send(rig, "lost")[1].values[0].value
        )
    assert not rig.heard[topics.OBSTACLES.of("lost")]


def test_the_node_warns_when_the_fusion_whose_detector_it_replaces_does_not_listen(tmp_path):
    (tmp_path / "labels.yaml").write_text("car: CAR")
    with closing(Rig(tmp_path)) as own:
        own.listen(OBJECTS)
        own.start(SCRIPTED, autoware="replace", label_map=tmp_path / "labels.yaml", silence_s=600)
        assert own.shown(DiagnosticStatus.WARN, "does not listen")[0].message.endswith(f"{own.name}/rois")


def test_autowares_tracker_gets_what_its_own_detector_lacks_as_boxes_in_metres(rig):
    objects = answer(rig, "mounted", OBJECTS, (AT_30_M, RED), (AT_10_M, BLUE))
    (each,) = objects.objects
    centre, size = each.kinematics.pose_with_covariance.pose.position, each.shape.dimensions
    assert (objects.header.frame_id, each.classification[0].label, each.existence_probability) == ("base_link", 0, 0.5)
    assert (centre.x, centre.y, size.y) == pytest.approx((12.5, 0.5, 1), abs=0.3)
    assert each.kinematics.has_position_covariance


@pytest.mark.parametrize("given", [{"rgb": np.zeros((480, 640, 3), np.uint8)}, {"frame_id": "elsewhere"}])
def test_a_camera_that_gives_no_metres_shuts_the_way_ahead_and_leaves_the_way_back_open(rig, given):
    assert not len(points(answer(rig, "mounted", topics.KEEP_OUT)))
    image, _ = send(rig, "mounted", **given)
    x, y, _ = points(rig.wait(lambda: rig.said(topics.KEEP_OUT.of("mounted"), image))).T
    assert (x.min(), x.max(), y.min(), y.max()) == pytest.approx((2.05, 2.25, -1, 1), abs=0.01)
