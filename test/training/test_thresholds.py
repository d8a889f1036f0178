import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from small_bundles import candidates, write_bundle

from cgs_perception import Detector
from cgs_perception.cli.main import main
from cgs_perception.errors import InputError
from cgs_perception.media.frames import SourceFrame
from cgs_perception.media.images import read_image
from cgs_perception.training.clear_drive import choose_threshold, with_threshold
from cgs_perception.training.nan_spot import pretest_threshold
from cgs_perception.training.prototype_space import rejection_distance

BOX, JPEG = (0.4, 0.6, 0.5, 0.7), b"\xff\xd8"


@pytest.fixture
def detector(tmp_path):
    """It sees one phantom, whose heat is the frame's first value in hundredths."""
    backend = SimpleNamespace(
        name="fixed", close=lambda: None, run=lambda rgb: candidates([], [(BOX, rgb[0, 0, 0] / 100)])
    )
    return Detector(write_bundle(tmp_path / "bundle"), backend)


def drive(heats, stamped=True):
    """Two frames a second."""
    for index, heat in enumerate(heats):
        rgb = np.random.default_rng(index).integers(0, 255, (6, 8, 3), np.uint8).repeat(8, 0).repeat(8, 1)
        rgb[0, 0, 0] = heat
        yield SourceFrame(Path("drive"), index, rgb, index * 5 * 10**8 if stamped else None)


def score_of(detector, heat):
    return detector.detect(next(drive([heat])).rgb, min_score=0).scores[0]


def test_the_pretest_maximises_the_sum_of_both_normalised_figures():
    epsilon = np.linspace(0, 1, 21)
    assert pretest_threshold(0.4 * (1 - epsilon**2), 0.01 * epsilon) == 0.5


def test_the_rejection_distance_parts_known_from_novel_but_keeps_nine_in_ten():
    known = np.arange(1.0, 21)
    assert rejection_distance(known, np.array([19.5, 30])) == 19
    assert rejection_distance(known, np.full(50, 5.5)) == 20


def test_only_what_would_be_published_counts_a_lasting_phantom_once_and_the_rate_is_proven(detector, tmp_path):
    heats = [0] * 121
    heats[10:40], heats[60:63], heats[80:83], heats[100] = [40] * 30, [30] * 3, [20] * 3, 90  # The last only flashes.
    result, tally = choose_threshold(detector, drive(heats), 390, None, None)  # A minute proves that with 2 seen.
    assert (result.hours, result.phantoms) == (pytest.approx(1 / 60), 2)
    assert 0 < result.threshold - score_of(detector, 20) <= 0.05
    assert result.proven_per_hour == pytest.approx(377.7, abs=0.1)
    assert [(each.frame, each.picture[:2]) for each in tally.phantoms.values()] == [(11, JPEG), (61, JPEG)]
    tuned = with_threshold(detector.bundle, result, tmp_path / "tuned")
    assert tuned.manifest.thresholds["fused"].unknown == result.threshold
    assert tuned.manifest.sha256 == detector.bundle.manifest.sha256


def test_a_short_drive_can_raise_the_threshold_but_not_lower_it(detector):
    assert choose_threshold(detector, drive([0, 9, 9, 0]), 1, None, None)[0].threshold == 0.5
    assert choose_threshold(detector, drive([0, 40, 40]), 1, None, None)[0].threshold > score_of(detector, 40) > 0.5


def test_stills_need_a_frame_rate(detector):
    with pytest.raises(InputError, match="--fps"):
        choose_threshold(detector, drive([0, 0], stamped=False), 1, None, None)
    assert choose_threshold(detector, drive([0] * 37, stamped=False), 1, 10, None)[0].hours == pytest.approx(0.001)


def test_a_threshold_that_would_blind_the_vehicle_is_refused(detector):
    with pytest.raises(InputError, match="publishes no unknown"):
        choose_threshold(detector, drive([0, 250, 250]), 1, None, None)


def test_blind_frames_prove_nothing(detector):
    black = (replace(frame, rgb=frame.rgb * 0) for frame in drive([0] * 50))
    with pytest.raises(InputError, match="50 of the drive's 50 frames are blind"):
        choose_threshold(detector, black, 10**6, None, None)


def test_evaluate_counts_the_phantoms_of_a_drive_and_shows_each(detector, tmp_path, monkeypatch):
    monkeypatch.setattr(Detector, "load", lambda *_, **__: detector)
    for frame in drive([0, 0, 60, 60, 60, 0, 0, 0, 0, 90, 0, 0, 0]):
        Image.fromarray(frame.rgb).save(tmp_path / f"{frame.index}.png")
    frames, report = (
        sorted(map(str, tmp_path.glob("*.png")), key=lambda name: int(Path(name).stem)),
        tmp_path / "report",
    )
    assert main(["evaluate", "--clear-drive", *frames, "--fps", "2", "--output", str(report)]) == 0
    written = json.loads((report / "phantoms.json").read_text())
    assert (written["figures"]["phantoms"], written["figures"]["phantoms a minute"]) == (1, 10)
    assert read_image(report / written["phantoms"][0]["picture"]).shape == (48, 64, 3)
