from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from small_bundles import candidates, write_bundle

from cgs_perception import Detector
from cgs_perception.errors import InputError
from cgs_perception.media.frames import SourceFrame
from cgs_perception.training.clear_drive import choose_threshold, with_threshold
from cgs_perception.training.nan_spot import pretest_threshold
from cgs_perception.training.prototype_space import rejection_distance

BOX = (0.4, 0.6, 0.5, 0.7)


@pytest.fixture
def detector(tmp_path):
    """It sees one phantom, whose heat is the frame's first value in hundredths."""
    backend = SimpleNamespace(name="fixed", run=lambda rgb: candidates([], [(BOX, rgb[0, 0, 0] / 100)]))
    return Detector(write_bundle(tmp_path / "bundle"), backend)


def drive(heats, stamped=True):
    """A frame a second."""
    for index, heat in enumerate(heats):
        yield SourceFrame(
            Path("drive"), index, np.full((40, 40, 3), heat, np.uint8), index * 10**9 if stamped else None
        )


def score_of(detector, heat):
    return detector.detect(next(drive([heat])).rgb, min_score=0).scores[0]


def test_the_pretest_maximises_the_sum_of_both_normalised_figures():
    epsilon = np.linspace(0, 1, 21)
    assert pretest_threshold(0.4 * (1 - epsilon**2), 0.01 * epsilon) == 0.5


def test_the_rejection_distance_parts_known_from_novel_but_keeps_nine_in_ten():
    known = np.arange(1.0, 21)
    assert rejection_distance(known, np.array([19.5, 30])) == 19
    assert rejection_distance(known, np.full(50, 5.5)) == 20


def test_a_lasting_phantom_counts_once_and_the_rate_is_proven(detector, tmp_path):
    heats = [0] * 361
    heats[10:40], heats[100], heats[200], heats[300] = [20] * 30, 16, 12, 9
    result = choose_threshold(detector, drive(heats), 65, None, None)  # Six minutes prove 65 an hour with 2 seen.
    assert (result.hours, result.phantoms) == (pytest.approx(0.1), 2)
    assert result.threshold == pytest.approx(score_of(detector, 12), abs=0.001)
    assert result.proven_per_hour == pytest.approx(62.96, abs=0.01)
    tuned = with_threshold(detector.bundle, result, tmp_path / "tuned")
    assert tuned.manifest.thresholds["fused"].unknown == result.threshold
    assert tuned.manifest.sha256 == detector.bundle.manifest.sha256


def test_a_short_drive_can_raise_the_threshold_but_not_lower_it(detector):
    assert choose_threshold(detector, drive([0, 9, 0]), 1, None, None).threshold == 0.5
    assert choose_threshold(detector, drive([0, 40, 0]), 1, None, None).threshold > score_of(detector, 40) > 0.5


def test_stills_need_a_frame_rate(detector):
    with pytest.raises(InputError, match="--fps"):
        choose_threshold(detector, drive([0, 0], stamped=False), 1, None, None)
    assert choose_threshold(detector, drive([0] * 36, stamped=False), 1, 10, None).hours == pytest.approx(0.001)


def test_a_threshold_that_would_blind_the_vehicle_is_refused(detector):
    with pytest.raises(InputError, match="publishes no unknown"):
        choose_threshold(detector, drive([0, 250, 0]), 1, None, None)
