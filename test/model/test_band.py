import pytest
import torch

from cgs_perception.candidates import BACKGROUND, ROAD, SURFACES
from cgs_perception.model.band import ABOVE_FAR_END, STEP, band_rows, cut_band, far_end
from cgs_perception.network_spec import BAND_HEIGHT

VIEW_HW, VALID_HW = torch.tensor([400.0, 720.0]), torch.tensor([750.0, 1333.0])


def surfaces(*road_rows):
    labels = torch.full((104, 184), BACKGROUND)
    for rows in road_rows:
        labels[rows] = ROAD
    return torch.nn.functional.one_hot(labels, len(SURFACES)).permute(2, 0, 1).float()


@pytest.mark.parametrize("first", [10, 45, 70])
def test_the_band_starts_just_above_the_far_end_however_the_camera_is_pitched(first):
    far = far_end(surfaces(slice(first, 95), slice(2, 3)), VIEW_HW)  # A speck of "road" in the sky does not count.
    top, end = band_rows(far, VALID_HW).flatten().tolist()
    assert far.item() == pytest.approx(first / 100)
    assert (top, end - top) == (pytest.approx(7.5 * first - ABOVE_FAR_END, abs=STEP / 2), BAND_HEIGHT)


@pytest.mark.parametrize("road", [slice(0, 100), slice(93, 100), slice(0, 0)], ids=["all", "at the bottom", "none"])
def test_the_band_has_one_shape_and_stays_within_the_picture(road):
    rows = band_rows(far_end(surfaces(road), VIEW_HW), VALID_HW)
    pixels = torch.arange(800.0)[:, None].expand(1, 3, 800, 8)
    band = cut_band(pixels, rows)
    assert 0 <= rows[0] < rows[1] <= VALID_HW[0]
    assert torch.equal(band, pixels[:, :, int(rows[0]) : int(rows[0]) + BAND_HEIGHT])
