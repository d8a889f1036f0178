"""Ranges, speeds and stops on real roads, against their targets. Run with `-m slow -s` to see the figures."""

import json
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image
from rclpy.duration import Duration
from ros.harness import DEADLINE_S, INSTALLED, boxes, raw
from sensor_msgs.msg import CameraInfo
from staged_scenes import cloud

from cgs_perception import Detector
from cgs_perception.boxes import overlaps
from cgs_perception.cli.main import main
from cgs_perception.media.datasets import load_dataset
from cgs_perception.media.images import read_image
from cgs_perception.media.message_types import serialise
from cgs_perception.media.metric_messages import TRACK
from cgs_perception.ros import topics
from cgs_perception.scene.camera_model import CameraModel
from cgs_perception.scene.ground import place
from cgs_perception.scene.pose import CameraPose
from cgs_perception.scene.stamps import stamp_ns_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("remembering")]
KITTI = {"focal_px": 721.54, "vanishing_point": (609.56, 172.85), "height_m": 1.65}


def within(figure, target, recorded):
    """`recorded` is the figure past which a target that is not met yet is a regression."""
    if target < figure <= recorded:
        pytest.xfail("short of the target, as docs/accuracy.md says")
    assert figure <= target


def detected(frame, boxes_xyxy):
    """The true range and the box's row, for each object within 40 m that a box fits."""
    fits = overlaps(np.reshape([each["box"] for each in frame["objects"]], (-1, 4)), np.reshape(boxes_xyxy, (-1, 4)))[0]
    best = (fits >= 0.5) & (fits == fits.max(0, initial=0)) & (fits == fits.max(1, initial=0, keepdims=True))
    pairs = [(frame["objects"][thing]["near_m"], row) for thing, row in np.argwhere(best)]
    return [each for each in pairs if each[0] <= 40]


def camera_options(folder, clip, width, height):
    (x, y), focal = clip["vanishing_point"], clip["focal_px"]
    matrix = {"data": [focal, 0, x, 0, focal, y, 0, 0, 1]}
    (folder / "camera.yaml").write_text(
        json.dumps({"image_width": width, "image_height": height, "camera_matrix": matrix})
    )
    return ["--calibration", str(folder / "camera.yaml"), "--height", str(clip["height_m"])]


def detections(folder, *words):
    assert main(["detect", *map(str, words), "--output", str(folder / "a.jsonl"), "--overwrite"]) == 0
    lines = map(json.loads, (folder / "a.jsonl").read_text().splitlines())
    return [[each for each in line["detections"] if "position" in each] for line in lines]


def test_the_camera_alone_ranges_kittis_objects(shared_data):
    detector, rows = Detector.load(), []
    for name, frame in json.loads((shared_data / "ranges/frames.json").read_text()).items():
        found = detector.detect(rgb := read_image(shared_data / "ranges/images" / name))
        placed = place(found, CameraModel(*rgb.shape[1::-1], k=frame["k"]), CameraPose.from_height(1.65))
        by_row = dict(
            zip(placed.rows, zip(placed.positions[:, 0], placed.covariances[:, 0, 0] ** 0.5, strict=True), strict=True)
        )
        rows += [(true_m, *by_row.get(row, (np.nan, np.nan))) for true_m, row in detected(frame, found.boxes_xyxy)]
    true_m, range_m, sigma = np.transpose(rows)
    error = range_m - true_m
    median, covered = np.nanmedian(abs(error) / true_m), np.mean(abs(error) <= 2 * sigma)
    too_far, unplaced = np.mean(error > np.maximum(2 * sigma, 0.1 * true_m)), np.isnan(error).mean()
    print(f"{len(rows)} objects: {median=:.3f} {covered=:.3f} {too_far=:.3f} {unplaced=:.3f}")
    assert (covered >= 0.9, too_far <= 0.02, unplaced <= 0.02) == (True, True, True)
    within(median, 0.07, 0.08)


def test_the_node_ranges_them_with_the_lidar(rig, shared_data):
    rig.listen(topics.TRACKS)
    info, lidar = topics.CAMERA_INFO.advertise(rig.probe), topics.POINTS.advertise(rig.probe)
    rig.start(INSTALLED, height_m=1.65, deadline_s=600).camera()
    rig.wait(lambda: info.get_subscription_count() and lidar.get_subscription_count())
    errors = []
    for name, frame in json.loads((shared_data / "ranges/frames.json").read_text()).items():
        image = raw(read_image(shared_data / "ranges/images" / name))
        info.publish(CameraInfo(width=image.width, height=image.height, k=np.array(frame["k"])))
        points = np.load(shared_data / "ranges/points" / f"{name[:-4]}.npy")
        lidar.publish(serialise(cloud(stamp_ns_of(image), image.header.frame_id, points)))
        assert all(each.wait_for_all_acked(Duration(seconds=DEADLINE_S)) for each in (info, lidar))
        rig.ask(image, topics.FRAME_STATUS)
        array, tracks = (rig.wait(lambda t=t, i=image: rig.said(t, i)) for t in (topics.DETECTIONS, topics.TRACKS))
        by_id = {str(each["id"]): each["x"] for each in np.frombuffer(tracks.data, TRACK)}
        pairs = detected(frame, [box for *_, box in boxes(array)])
        errors += [abs(by_id.get(array.detections[row].id, np.inf) / true_m - 1) for true_m, row in pairs]
    median, p90 = np.percentile(errors, [50, 90])
    print(f"{len(errors)} objects with the lidar: {median=:.3f} {p90=:.3f}")
    assert median <= 0.03
    within(p90, 0.1, 0.22)


def test_ranges_step_smoothly_on_the_kitti_drive_and_an_id_is_one_thing(shared_data, tmp_path):
    assert main(["bag", str(shared_data / "kitti_drive/images"), str(tmp_path / "bag"), "--sequence"]) == 0
    frames = detections(tmp_path, tmp_path / "bag", *camera_options(tmp_path, KITTI, 1242, 375))
    people, vehicles = (
        {each["track"] for frame in frames for each in frame if each["label"] in labels}
        for labels in (["person"], ["car", "truck", "bus"])
    )
    ranges = [{each["track"]: np.hypot(*each["position"][:2]) for each in frame} for frame in frames]
    pairs = np.array(
        [(before[key], now[key]) for before, now in pairwise(ranges) for key in before.keys() & now.keys()]
    )
    jumps = np.abs(np.diff(pairs[pairs.min(1) <= 30])) > 3
    print(f"{jumps.sum()} of {len(jumps)} range steps exceed 3 m")
    assert not people & vehicles
    within(jumps.mean(), 0.02, 0.035)


def test_the_closing_speed_of_each_approach_is_known_by_twenty_metres(shared_data, tmp_path):
    errors = {}
    for name, clip in json.loads((shared_data / "approaches/clips.json").read_text()).items():
        frames = detections(tmp_path, shared_data / "approaches" / name, *camera_options(tmp_path, clip, 1280, 720))
        frame, truth = [each for each in zip(frames, clip["obstacle"], strict=True) if each[1]["range_m"] >= 20][-1]
        fits = overlaps(np.array([truth["box"]], float), np.array([each["box"] for each in frame]))[0][0]
        errors[name] = round(abs(-frame[fits.argmax()]["velocity"][0] / clip["speed_m_s"] - 1), 2)
    print(errors)
    assert max(errors.values()) <= 0.2


def test_the_vehicle_stops_short_of_real_obstacles_and_not_for_nothing(rig, shared_data, tmp_path):
    obstacles = [{"width_m": 0.6}]
    for sample in load_dataset(shared_data / "obstacles/smiyc").samples[::7]:
        picture, mask = Image.fromarray(sample.read()), np.asarray(Image.open(sample.mask_path)) == 1
        picture.putalpha(Image.fromarray(mask))
        largest = max(sample.boxes_xyxy, key=lambda box: min(box[2:] - box[:2]))
        picture.crop(largest.tolist()).save(tmp_path / f"{sample.path.stem}.png")
        obstacles.append({"picture": f"{sample.path.stem}.png", "width_m": 0.5})
    clip = json.loads((shared_data / "drives/clips.json").read_text())["motorway.mp4"]
    stopping = {"calibration": camera_options(tmp_path, clip, 1280, 720)[1], "height_m": clip["height_m"]}
    stopping |= {"obstacles": obstacles, "start_m": 55, "speeds_km_h": [30, 50, 60, 70]}
    scenario = {"source": str(shared_data / "drives/motorway.mp4"), "rate_hz": 5, "frames": 40, "stopping": stopping}
    (tmp_path / "stop.yaml").write_text(json.dumps(scenario))
    node = rig.start(INSTALLED, deadline_s=600, silence_s=600).name
    assert main(["hil", str(tmp_path / "stop.yaml"), "--node", node, "--output", str(tmp_path / "out")]) == 0
