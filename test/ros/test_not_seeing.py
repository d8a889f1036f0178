"""The real node and the default bundle, on a street that the camera cannot see as it should."""

import json
from contextlib import closing

import cv2
import numpy as np
import pytest
from ros.harness import INSTALLED, Rig, boxes, compressed, raw
from ros.test_planners import cell, points
from skimage import data

from cgs_perception.cli.main import main
from cgs_perception.media.images import encode_image, read_image
from cgs_perception.media.weather import smooth_noise, to_frame
from cgs_perception.ros import topics

pytestmark = pytest.mark.slow
WIDTH, HEIGHT, FOCAL_PX, HORIZON, HEIGHT_M = 1242, 375, 721.54, 172.85, 1.65
RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def street(shared_data):
    return read_image(shared_data / "kitti_drive/images/000.jpg")


@pytest.fixture(scope="module")
def rig(tmp_path_factory, street):
    with closing(Rig(tmp_path_factory.mktemp("not_seeing"))) as rig:
        for topic in (topics.OBSTACLES, topics.VIEW, topics.FREE_SPACE):
            rig.listen(topic)
        rig.calibrate("camera_info", WIDTH, HEIGHT, FOCAL_PX)
        pitch_deg = np.degrees((HEIGHT / 2 - HORIZON) / FOCAL_PX)
        rig.start(INSTALLED, height_m=HEIGHT_M, pitch_deg=pitch_deg, deadline_s=600)
        rig.wait(lambda: rig.ask(raw(noisy(street)), topics.FRAME_STATUS).status[0].message == "ok")
        rig.street = street
        yield rig


def noisy(values):
    return to_frame(values + RNG.normal(0, 2, np.shape(values)))


def heard(rig, image):
    """The frame's state, and what each topic said of it. A later frame's answers show that no more will come."""
    state = rig.ask(image, topics.FRAME_STATUS).status[0].message
    later = raw(noisy(rig.street))
    rig.send(later)
    wanted = (topics.DETECTIONS, topics.OBSTACLES, topics.VIEW, topics.FREE_SPACE)
    rig.wait(lambda: all(rig.said(topic, later) for topic in wanted))
    return state, {topic: rig.said(topic, image) for topic in wanted}


def covered(rgb, where, colour):
    return np.where(where[..., None], colour, rgb)


def below(share):
    return np.broadcast_to(np.arange(HEIGHT)[:, None] >= share * HEIGHT, (HEIGHT, WIDTH))


def filling(picture):
    return cv2.resize(np.uint8(picture), (WIDTH, HEIGHT), interpolation=cv2.INTER_NEAREST)


HIDING = {
    "mud": lambda rgb: covered(rgb, below(0.45), (60, 40, 25)),
    "snow": lambda rgb: covered(rgb, below(0.4), (238, 238, 242)),
    "tape": lambda rgb: covered(rgb, below(0.1), (120, 120, 125)),
    "a cap with a clock": lambda rgb: cv2.putText(rgb * 0, "2027-01-04 12:00:00", (20, 40), 0, 1, (255,) * 3, 2),
    "one lamp": lambda rgb: cv2.circle(rgb * 0, (800, 90), 14, (255, 240, 200), -1),
    "a brick wall": lambda rgb: filling(np.tile(data.brick()[..., None] * (1, 0.6, 0.5), (1, 3, 1))),
    "blur": lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 10),
    "a finger": lambda rgb: (200, 90, 70) * (0.8 + 0.1 * smooth_noise(rgb.shape, (200, 400), RNG))[..., None],
    "static": lambda rgb: RNG.integers(0, 255, rgb.shape),
    "colour bars": lambda rgb: filling(190 * (np.arange(7, -1, -1)[None, :, None] >> np.array([1, 2, 0]) & 1)),
}


@pytest.mark.parametrize("name", HIDING)
def test_with_the_road_hidden_nothing_reads_as_clear_on_the_node_or_offline(rig, street, tmp_path, name):
    state, said = heard(rig, raw(rgb := noisy(HIDING[name](street))))
    assert (state != "ok", said[topics.VIEW]) == (True, None)
    assert not said[topics.DETECTIONS] or said[topics.DETECTIONS].detections
    assert not said[topics.OBSTACLES] or said[topics.OBSTACLES].width
    assert not said[topics.FREE_SPACE] or 0 not in said[topics.FREE_SPACE].data
    (tmp_path / "a.png").write_bytes(encode_image(rgb, "png"))
    assert main(["detect", str(tmp_path / "a.png"), "--output", str(tmp_path / "a.jsonl")]) == 0
    assert json.loads((tmp_path / "a.jsonl").read_text())["status"] == state


def test_a_tiny_frame_and_an_unfinished_jpeg_clear_nothing(rig, street):
    jpeg = encode_image(street)
    for image in (raw(cv2.resize(street, (64, 36))), compressed(jpeg[: len(jpeg) * 35 // 100] + b"\xff\xd9")):
        state, said = heard(rig, image)
        assert (state != "ok", said[topics.VIEW], said[topics.OBSTACLES]) == (True, None, None)


def test_twelve_bits_in_mono16_give_the_boxes_of_mono8(rig, street):
    grey = cv2.cvtColor(street, cv2.COLOR_RGB2GRAY)
    twelve = (grey * (4095 / 255)).round().astype("<u2")
    assert boxes(rig.ask(raw(twelve, "mono16"))) == boxes(rig.ask(raw(grey, "mono8"))) != []


def test_an_obstacle_that_overfills_the_frame_is_blocked_at_the_nearest_range(rig, shared_data):
    from scene.test_kitti_drive import cut_outs

    for sprite in cut_outs(shared_data / "obstacles/road_anomaly"):
        for zoom in (0.9, 1.5, 3):
            scale = zoom * HEIGHT / len(sprite)
            corner = (WIDTH - scale * sprite.shape[1]) / 2, HEIGHT * (1.05 - zoom + max(zoom - 1.1, 0) / 2)
            large = cv2.warpAffine(sprite, np.c_[np.eye(2) * scale, corner], (WIDTH, HEIGHT))
            alpha = large[..., 3:] / 255
            _, said = heard(rig, raw(noisy(rig.street * (1 - alpha) + large[..., :3] * alpha)))
            x, y, _ = points(said[topics.OBSTACLES]).T
            assert x[np.abs(y) < 2].min() < 6.5, zoom
            assert cell(said[topics.FREE_SPACE], 15, 0) != 0


@pytest.mark.parametrize("seed", range(24))
def test_whatever_covers_a_part_of_the_lens_nothing_under_it_is_cleared(rig, street, seed):
    rng, mask = np.random.default_rng(seed), np.zeros((HEIGHT, WIDTH), np.uint8)
    outline = rng.uniform((350, 200), (900, 375)) + rng.normal(0, rng.uniform(40, 200), (rng.integers(3, 9), 2))
    cv2.fillConvexPoly(mask, cv2.convexHull(outline.astype(np.int32)), 1)
    _, said = heard(rig, raw(noisy(covered(street, mask > 0, rng.uniform(0, 255, 3)))))
    grid = said[topics.FREE_SPACE]
    rows, columns = np.nonzero(np.reshape(grid.data, (grid.info.height, -1)) == 0)
    origin = grid.info.origin.position
    x, y = origin.x + (columns + 0.5) * grid.info.resolution, origin.y + (rows + 0.5) * grid.info.resolution
    pixels = (HORIZON + FOCAL_PX * HEIGHT_M / x).clip(0, HEIGHT - 1), (WIDTH / 2 - FOCAL_PX * y / x).clip(0, WIDTH - 1)
    well_inside = cv2.erode(mask, np.ones((15, 15), np.uint8))  # The surface map's cells are 7 px wide.
    assert not well_inside[tuple(each.astype(int) for each in pixels)].any()
