from types import SimpleNamespace

import numpy as np
import pytest
from small_bundles import candidates, write_bundle

from cgs_perception import Detector
from cgs_perception.errors import BackendError, InputError

FRAME = np.zeros((100, 200, 3), np.uint8)


def detector_of(folder, found):
    return Detector(write_bundle(folder / "bundle"), SimpleNamespace(name="fixed", run=lambda rgb: found))


def test_a_frame_gives_the_records_of_a_detect_line(tmp_path):
    detector = detector_of(tmp_path, candidates([((0.1, 0.2, 0.4, 0.6), "car", 0.75)]))
    assert detector.detect(FRAME).to_records() == [
        {"kind": "known", "label": "car", "score": 0.75, "box": [20, 20, 80, 60]}
    ]


@pytest.mark.parametrize("frame", [FRAME[..., 0], FRAME.astype(float), FRAME[:0], FRAME.transpose(2, 0, 1), None])
def test_a_frame_of_another_form_is_refused(tmp_path, frame):
    with pytest.raises(InputError, match="a frame must be"):
        detector_of(tmp_path, candidates()).detect(frame)


def test_non_finite_output_is_an_error_and_not_an_empty_road(tmp_path):
    found = candidates()
    found.class_scores[:] = np.nan
    with pytest.raises(BackendError, match="non-finite"):
        detector_of(tmp_path, found).detect(FRAME)
