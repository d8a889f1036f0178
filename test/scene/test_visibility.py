import cv2
import numpy as np
import pytest

from cgs_perception.errors import InputError
from cgs_perception.media.images import read_image
from cgs_perception.media.weather import darkness, to_frame
from cgs_perception.scene.visibility import VisibilityCheck

SHAPE = (360, 640, 3)
MS = 10**6


def street():
    blocks = np.random.default_rng(0).integers(30, 220, (9, 16, 3), np.uint8)
    return blocks.repeat(40, 0).repeat(40, 1)


def noisy(values, sigma, seed=0):
    return to_frame(values + np.random.default_rng(seed).normal(0, sigma, SHAPE))


def night():
    """Unlit but for two lamps and a patch of road in the headlights."""
    rgb = np.full(SHAPE, 4, np.uint8)
    cv2.ellipse(rgb, (320, 330), (150, 60), 0, 0, 360, (45, 45, 40), -1)
    rgb[150:158, 200:210] = rgb[150:158, 230:240] = 255
    return noisy(rgb, 3)


def burnt(share):
    rgb = street()
    rgb[: int(share * SHAPE[0])] = 255
    return rgb


@pytest.mark.parametrize(
    ("picture", "state", "cause"),
    [
        (street, "ok", ""),
        (night, "ok", ""),
        (lambda: street() // 6, "ok", ""),
        (lambda: burnt(0.4), "ok", ""),
        (lambda: noisy(0, 0), "blind", "black"),
        (lambda: noisy(16, 1), "blind", "black"),
        (lambda: noisy(20, 12), "blind", "black"),
        (lambda: noisy(255, 2), "blind", "blinded"),
        (lambda: burnt(0.7), "degraded", "blinded"),
        (lambda: noisy(128, 2), "blind", "smeared"),
        (lambda: noisy(128, 20), "degraded", "smeared"),
        (lambda: noisy(cv2.GaussianBlur(street(), (0, 0), 14), 2), "degraded", "smeared"),
        (lambda: np.full((2, 2, 3), 90, np.uint8), "blind", "smeared"),
    ],
)
def test_a_picture_is_judged_by_what_it_shows(picture, state, cause):
    seen = VisibilityCheck().update(picture(), 0)
    assert (seen.state, seen.cause) == (state, cause)
    assert seen.reason.startswith(cause)


def causes(check, frames, step_ms):
    return [check.update(rgb, number * step_ms * MS).cause for number, rgb in enumerate(frames)]


def test_a_picture_that_repeats_for_a_second_is_frozen_until_it_changes():
    frames = [street()] * 12 + [noisy(street(), 1)]
    assert causes(VisibilityCheck(), frames, 100) == [""] * 10 + ["frozen"] * 2 + [""]


def test_two_stale_buffers_in_turn_are_frozen():
    assert causes(VisibilityCheck(), [noisy(street(), 2, n % 2) for n in range(15)], 100)[-1] == "frozen"


def test_a_still_picture_under_a_ticking_clock_is_frozen():
    frames = [cv2.putText(noisy(street(), 2), f"12:00:{n:02}", (10, 30), 0, 1, (255,) * 3, 2) for n in range(15)]
    assert causes(VisibilityCheck(), frames, 100)[-1] == "frozen"


def test_a_still_that_is_sent_a_few_times_is_not_frozen_however_far_apart():
    assert set(causes(VisibilityCheck(), [street()] * 5, 5000)) == {""}


def test_a_parked_vehicle_with_a_live_camera_is_not_frozen():
    assert set(causes(VisibilityCheck(), (noisy(street(), 0.3, seed) for seed in range(8)), 500)) == {""}


def test_a_simulator_can_turn_the_frozen_check_off():
    assert set(causes(VisibilityCheck(frozen_after_s=0), [street()] * 20, 500)) == {""}
    with pytest.raises(InputError, match="frozen_after_s is -1"):
        VisibilityCheck(-1)


def test_a_black_picture_that_repeats_is_still_called_black():
    assert set(causes(VisibilityCheck(), [noisy(0, 0)] * 20, 500)) == {"black"}


@pytest.mark.slow
def test_real_frames_are_ok_by_day_and_darkened(shared_data):
    rng = np.random.default_rng(0)
    for folder in ("kitti_drive", "obstacles/*", "camvid"):
        for path in shared_data.glob(f"{folder}/images/*"):
            rgb = read_image(path)
            states = [VisibilityCheck().update(each, 0).state for each in (rgb, darkness(rgb, rng))]
            assert states == ["ok", "ok"], path
