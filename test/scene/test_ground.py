"""Held to OpenCV's projection, which shares no code with the camera model."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from labelled import found

from cgs_perception.errors import InputError
from cgs_perception.scene.camera_model import CameraModel
from cgs_perception.scene.ground import ABOVE_HORIZON, OFF_GROUND, TOO_FAR, GroundSettings, place
from cgs_perception.scene.pose import CameraPose, transform_matrix

SIZE = (1920, 1080)
K = np.array([[1000.0, 0, 950], [0, 1010, 530], [0, 0, 1]])
LENSES = {
    "none": ("plumb_bob", [0.0] * 5),
    "plumb_bob": ("plumb_bob", [-0.28, 0.09, 0.002, -0.001, -0.008]),
    "rational": ("rational_polynomial", [0.6, 0.05, 0.001, 0.002, 0.001, 0.85, 0.1, 0.002]),
    "equidistant": ("equidistant", [-0.03, 0.01, -0.004, 0.0005]),
}
OPTICAL = (-0.5, 0.5, -0.5, 0.5)
"""The optical frame of a level camera that looks forward."""
LEVEL = CameraPose.from_height(1.5)


def camera(lens="none", **fields):
    return CameraModel(*SIZE, K, LENSES[lens][1], LENSES[lens][0], **fields)


def project(points, lens="none"):
    model, d = LENSES[lens]
    function = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    return function(points.reshape(-1, 1, 3).copy(), np.zeros(3), np.zeros(3), K, np.array(d))[0].reshape(-1, 2)


def board(x, y, lens="none", pose=LEVEL, width=0.6, height=0.8):
    """The box around an upright board that faces the vehicle."""
    outline = np.array(
        [(x, y + a * width, pose.road_z + b * height, 1) for a in (-0.5, 0, 0.5) for b in (0, 0.5, 1)], float
    )
    pixels = project((outline @ np.linalg.inv(pose.matrix).T)[:, :3], lens)
    return np.concatenate([pixels.min(0), pixels.max(0)])


def placed(boxes, model=None, pose=LEVEL, label="unknown", **options):
    return place(found(*((label, 0.9, box) for box in boxes)), model or camera(), pose, **options)


@pytest.mark.parametrize("lens", LENSES)
def test_rays_undo_the_lens_out_to_the_corners(lens):
    pixels = np.array([(x, y) for x in np.linspace(0, 1920, 9) for y in np.linspace(0, 1080, 7)])
    assert abs(project(camera(lens).rays(pixels), lens) - pixels).max() < 0.1


@pytest.mark.parametrize("size", [(0.6, 0.8), (1.8, 1.5)])
@pytest.mark.parametrize("pitch", [-3, 0, 8])
@pytest.mark.parametrize("lens", LENSES)
def test_positions_are_within_two_percent_out_to_forty_metres(lens, pitch, size):
    pose = CameraPose.from_height(1.5, pitch)
    spots = np.array([(x, side * x) for x in (5, 10, 20, 30, 40) for side in (-0.4, -0.1, 0, 0.25)])
    result = placed([board(*spot, lens, pose, *size) for spot in spots], camera(lens), pose)
    errors = np.linalg.norm(result.positions[:, :2] - spots, axis=1) / np.linalg.norm(spots, axis=1)
    print(f"{lens}, pitch {pitch}, size {size}: worst error {errors.max():.2%}")
    assert errors.max() < 0.02
    assert result.sizes[:, 1:] == pytest.approx(np.tile(size, (len(spots), 1)), rel=0.15)


def test_size_centre_and_footprint_follow_the_near_face():
    result = placed([board(20, 3, width=1, height=2)])
    assert result.sizes[0] == pytest.approx([1, 1, 2], abs=0.01)
    assert result.centres[0] == pytest.approx([20.5, 3, 1], abs=0.01)
    points = result.footprints(0.11)
    assert len(np.unique(points.round(3), axis=0)) == 121
    assert np.concatenate([points.min(0), points.max(0)]) == pytest.approx([20, 2.5, 0, 21, 3.5, 0], abs=0.01)
    assert len(placed([board(20, 3, width=0.05)]).footprints()) == 16


def test_a_chain_of_transforms_places_a_rear_cameras_boxes_behind():
    mount = transform_matrix((-1, 0.5, 1.2), (0, 0, 2, 0))  # Half a turn, not normalised.
    pose = CameraPose(mount @ transform_matrix((0, 0, 0), OPTICAL), road_z=-0.3)
    result = placed([board(-21, 2, pose=pose)], pose=pose)
    assert result.positions[0] == pytest.approx([-21, 2, -0.3], abs=0.01)
    assert result.centres[0, 0] == pytest.approx(-21.3, abs=0.01)
    assert CameraPose.from_transform((0, 0, 1.5), OPTICAL).matrix == pytest.approx(LEVEL.matrix)


def test_binning_and_roi_come_from_camera_info():
    roi = SimpleNamespace(x_offset=200, y_offset=300, width=1400, height=700)
    model, d = LENSES["plumb_bob"]
    fields = {"k": K.ravel(), "d": d, "distortion_model": model, "r": np.eye(3).ravel(), "p": np.zeros(12)}
    info = SimpleNamespace(width=1920, height=1080, binning_x=2, binning_y=0, roi=roi, **fields)
    binned = CameraModel.from_camera_info(info)
    box = (board(30, -4, "plumb_bob") - (200, 300) * 2) / ((2, 1) * 2)
    assert placed([box], binned).positions[0] == pytest.approx([30, -4, 0], abs=0.1)
    assert binned.rectify(box[None])[0] == pytest.approx((board(30, -4) - (200, 300) * 2) / ((2, 1) * 2), abs=0.3)
    binned.check_shape((700, 700))
    with pytest.raises(InputError, match="image is 1920x1080, but camera_info is for 700x700"):
        binned.check_shape((1080, 1920))


@pytest.mark.parametrize("lens", LENSES)
def test_raw_and_rectified_images_agree_through_r_and_p(lens):
    r, p = (
        cv2.Rodrigues(np.array([0.02, -0.03, 0.0]))[0],
        np.array([[800, 0, 960, -90], [0, 800, 540, 0], [0, 0, 1, 0]]),
    )
    ray = np.array([-6, 1.5, 15.0])
    raw, rectified = project(ray, lens)[0], p[:, :3] @ r @ ray
    rectified = rectified[:2] / rectified[2]
    assert camera(lens, r=r, p=p).rectify(np.tile(raw, (1, 2)))[0] == pytest.approx(np.tile(rectified, 2), abs=0.05)
    already = camera(lens, r=r, p=p, rectified=True)
    assert already.rays(rectified[None])[0] == pytest.approx(ray / np.linalg.norm(ray), abs=1e-5)
    assert already.rectify(np.array([[-5.0, 1, 20, 30]])).tolist() == [[0, 1, 20, 30]]


def test_a_fisheye_sees_past_ninety_degrees_and_rectifies_into_the_image():
    wide = CameraModel(*SIZE, [500, 0, 960, 0, 500, 540, 0, 0, 1], [0] * 4, "equidistant")
    assert wide.rays(np.array([[960 + 500 * np.radians(100), 540]]))[0, 2] == pytest.approx(np.cos(np.radians(100)))
    assert wide.rectify(np.array([[1800.0, 500, 1900, 600]]))[0, ::2].tolist() == [1920, 1920]
    result = placed([[1800, 600, 1900, 800]], wide)
    assert result.positions[0, 0] < 0
    assert np.isfinite(result.sizes).all()


def test_no_position_is_invented():
    boxes = [[900, 400, 950, 500], [900, 500, 950, 530], board(60, 0), board(20, 0)]
    result = place(found(*(("unknown", 0.9, box) for box in boxes), ("traffic light", 0.9, boxes[3])), camera(), LEVEL)
    assert result.reasons.tolist() == [ABOVE_HORIZON, ABOVE_HORIZON, TOO_FAR, "", OFF_GROUND]
    assert (result.rows.tolist(), result.grounded.sum()) == ([3], 1)
    assert len(placed([board(60, 0)], settings=GroundSettings(max_range_m=70))) == 1


def test_a_backpack_is_on_the_road_unless_someone_carries_it():
    things = ("person", 0.9, [900, 500, 960, 700]), ("backpack", 0.9, [910, 540, 950, 600])
    assert place(found(*things), camera(), LEVEL).reasons.tolist() == ["", OFF_GROUND]
    assert place(found(things[1]), camera(), LEVEL).reasons.tolist() == [""]


def test_the_covariance_spans_what_half_a_degree_of_pitch_does():
    box = board(40, 0)
    near, far = (
        placed([box], pose=CameraPose.from_height(1.5, pitch), settings=GroundSettings(99)) for pitch in (0.5, -0.5)
    )
    along, across, _ = np.sqrt(np.diag(placed([box]).covariances[0]))
    assert along == pytest.approx((far.positions[0, 0] - near.positions[0, 0]) / 2, rel=0.1)
    assert across == pytest.approx(0.08, abs=0.01)
    values, vectors = np.linalg.eigh(placed([board(20, 10)]).covariances[0])
    assert values.min() > 0
    assert abs(vectors[:, -1]) == pytest.approx(np.array([2, 1, 0]) / 5**0.5, abs=0.01)


def test_a_box_that_runs_out_of_the_view_is_placed_and_marked_as_maybe_nearer():
    result = placed([[900, 600, 1000, 1074], [900, 600, 1000, 1050]])
    assert result.cut_off.tolist() == [True, False]
    assert result.covariances[0, 0, 0] > 20 * result.covariances[1, 0, 0]
    assert placed([[900, 600, 1000, 800]], bottom=800).cut_off.all()


def test_no_boxes_give_no_placements():
    result = placed([], camera("plumb_bob"))
    assert (result.centres.shape, result.footprints().shape) == ((0, 3), (0, 3))
    assert camera("plumb_bob").rectify(np.empty((0, 4))).shape == (0, 4)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: CameraModel(*SIZE, np.zeros(9)), "not calibrated"),
        (lambda: CameraModel(*SIZE, K * np.nan), "finite"),
        (lambda: CameraModel(*SIZE, K, [0.1], "kannala"), "'kannala' is not one of"),
        (lambda: CameraModel(*SIZE, K, [0.1] * 5, "equidistant"), "at most 4"),
        (lambda: CameraPose.from_height(0), "above the road"),
        (lambda: CameraPose.from_height(1, 120), "pitch"),
        (lambda: CameraPose.from_transform((0, 0, 1), (0, 0, 0, 0)), "all zeros"),
        (lambda: GroundSettings(max_range_m=-1), "max_range_m"),
    ],
)
def test_geometry_that_cannot_be_right_is_refused(make, reason):
    with pytest.raises(InputError, match=reason):
        make()
