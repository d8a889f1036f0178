from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, squareform

from cgs_perception.model.class_geometry import (
    DISTANCES,
    class_geometry_loss,
    class_means,
    squared_euclidean,
    standardised_pairs,
)
from cgs_perception.training.cgs.plan import DISTANCE_NAMES

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def matrix(*pairs):
    return torch.tensor(squareform(np.array(pairs, float)))


@st.composite
def geometries(draw):
    """G and D for 3 to 7 classes, from nearly alike to unrelated."""
    rng, count = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(3, 7))
    distance, points = DISTANCES[draw(st.sampled_from(DISTANCE_NAMES))], rng.normal(size=(count, 4))
    moved = points + rng.normal(0, draw(st.sampled_from([0.01, 0.1, 0.5, 10])), points.shape)
    return tuple(distance(torch.tensor(each), torch.tensor(each)) for each in (moved, points))


@quick
@given(geometries())
def test_proposition_1_the_mean_distortion_is_at_most_the_root_of_the_loss(pair):
    learnt, target = pair
    distortion = (standardised_pairs(learnt) - standardised_pairs(target)).abs().mean()
    assert distortion <= class_geometry_loss(learnt, target).sqrt() + 1e-12


def test_proposition_2_distortion_within_half_the_margin_keeps_the_order_of_neighbours():
    met, swapped = [], []

    @quick
    @given(geometries())
    def check(pair):
        learnt, target = (squareform(standardised_pairs(each).numpy()) for each in pair)
        distortion = np.abs(learnt - target)
        for i, j, k in permutations(range(len(target)), 3):
            if (margin := target[i, k] - target[i, j]) > 0:
                kept = bool(pair[0][i, j] <= pair[0][i, k])
                (met if max(distortion[i, j], distortion[i, k]) <= margin / 2 else swapped).append(kept)
        assert all(met)

    check()
    assert len(met) > 100
    assert not all(swapped)  # Without the condition the order does change, so the test can fail.


@quick
@given(geometries(), st.floats(0.01, 100), st.floats(0, 10))
def test_the_loss_is_twice_one_minus_the_correlation_whatever_the_units(pair, scale, shift):
    learnt, target = pair
    correlation = np.corrcoef([each.numpy()[np.triu_indices(len(each), 1)] for each in pair])[0, 1]
    assert class_geometry_loss(scale * learnt + shift, target).item() == pytest.approx(2 * (1 - correlation), abs=1e-6)


def test_the_loss_of_a_worked_example():
    assert class_geometry_loss(matrix(1, 3, 2), matrix(10, 20, 30)).item() == pytest.approx(1)


@pytest.mark.parametrize("target", [matrix(), matrix(3), matrix(2, 2, 2), matrix(0, 0, 0)])
def test_a_target_without_spread_asks_nothing(target):
    prototypes = torch.arange(2.0 * len(target)).view(-1, 2).requires_grad_()
    loss = class_geometry_loss(squared_euclidean(prototypes, prototypes), target)
    loss.backward()
    assert (loss.item(), prototypes.grad.abs().sum().item()) == (0, 0)


@pytest.mark.parametrize("name", DISTANCE_NAMES)
def test_collapsed_prototypes_have_a_loss_of_one_and_a_finite_gradient(name):
    prototypes = torch.ones(3, 4, requires_grad=True)
    loss = class_geometry_loss(DISTANCES[name](prototypes, prototypes), matrix(1, 2, 3).float())
    loss.backward()
    assert loss.item() == pytest.approx(1)
    assert prototypes.grad.isfinite().all()


@pytest.mark.parametrize(("name", "reference"), list(zip(DISTANCES, ["sqeuclidean", "cosine"], strict=True)))
def test_distances_agree_with_scipy(name, reference):
    first, second = np.split(np.random.default_rng(0).normal(size=(7, 5)), [3])
    assert DISTANCES[name](torch.tensor(first), torch.tensor(second)).numpy() == pytest.approx(
        cdist(first, second, reference)
    )


def test_a_prototype_is_the_mean_of_its_class():
    means = class_means(torch.tensor([[1.0, 2], [5, 5], [3, 0]]), torch.tensor([2, 0, 2]), 3)
    assert means.tolist() == [[5, 5], [0, 0], [2, 1]]
