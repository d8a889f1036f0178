import pytest
import torch

from cgs_perception.candidates import PAVEMENT, ROAD, SURFACES, VERGE
from cgs_perception.model.negative_aware_norm import negative_aware_norm
from cgs_perception.model.obstacle_head import ObstacleHead
from cgs_perception.model.proposals import propose
from cgs_perception.training.obstacles.loss import centre_heat, obstacle_loss, surface_loss
from cgs_perception.training.surfaces import OFF_ROAD, UNSURE


def test_nan_is_the_l1_norm_over_the_count_of_active_neurons():
    assert negative_aware_norm(torch.tensor([[3.0, -2, 0, 1], [-1, -1, 0, 0]])).tolist() == [3, 2]


def test_even_a_box_between_cells_has_a_peak_of_one_and_padding_has_none():
    heat = centre_heat(torch.tensor([[[13.0, 21, 20, 26], [0, 0, 0, 0]]]), 6, 6)
    assert (heat[0, 0, 2, 2].item(), heat[0, 1].max().item()) == (1, 0)


def test_a_saved_head_gives_the_same_maps(tmp_path):
    head = ObstacleHead([4, 6, 8], [3, 4, 5]).eval()
    (tmp_path / "head").write_bytes(head.to_bytes())
    taps = [torch.randn(1, 4, 18, 26), torch.randn(1, 6, 9, 13), torch.randn(1, 8, 5, 7)]
    torch.testing.assert_close(ObstacleHead.load(tmp_path / "head")(taps), head(taps), atol=5e-3, rtol=0)


def test_the_loss_teaches_the_head_to_box_what_it_is_shown():
    torch.manual_seed(0)
    pyramid = ObstacleHead([4, 4, 4], [4, 4, 4]).pyramid
    fine, coarse, box = torch.randn(1, 8, 12, 12), torch.randn(1, 4, 6, 6), [30.0, 50, 62, 70]
    optimiser = torch.optim.Adam(pyramid.parameters(), 3e-3)
    for _ in range(80):
        optimiser.zero_grad()
        obstacle_loss(pyramid(fine, coarse), torch.tensor([[[*box, 1]]]), torch.full((1, 48, 48), ROAD)).backward()
        optimiser.step()
    boxes, _, peaks = propose(pyramid(fine, coarse), torch.tensor([96.0, 96]), 0)
    assert boxes[0].tolist() == pytest.approx(box, abs=3)
    assert peaks[0, 0] > 0.6 > peaks[1, 0]


def test_a_label_that_leaves_a_choice_accepts_each_of_its_surfaces_and_no_other():
    def loss(answer, label):
        return surface_loss(20 * torch.eye(len(SURFACES))[answer].view(1, -1, 1, 1), torch.full((1, 2, 2), label))

    assert max(loss(VERGE, OFF_ROAD), loss(PAVEMENT, OFF_ROAD), loss(ROAD, UNSURE)) < 1e-4
    assert min(loss(ROAD, OFF_ROAD), loss(VERGE, PAVEMENT)) > 10
