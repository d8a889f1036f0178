"""Class-geometry supervision: equation 2, and the prototype matching that it is added to."""

import torch
import torch.nn.functional as F
from torch import Tensor

_NO_SPREAD = 1e-6


def squared_euclidean(first: Tensor, second: Tensor) -> Tensor:
    """(N, E) and (M, E) to (N, M)."""
    return (first.square().sum(1, keepdim=True) - 2 * first @ second.T + second.square().sum(1)).clamp(min=0)


def standardised_pairs(matrix: Tensor) -> Tensor:
    """The entries i < j of a (C, C) matrix, at zero mean and unit deviation; all zero if they do not differ."""
    pairs = matrix[torch.ones_like(matrix, dtype=torch.bool).triu(1)]
    if len(pairs) < 2 or pairs.std(correction=0) <= _NO_SPREAD * pairs.abs().mean():
        return 0 * pairs
    return (pairs - pairs.mean()) / pairs.std(correction=0)


def class_geometry_loss(learnt: Tensor, target: Tensor) -> Tensor:
    """L_CG between the prototypes' distances G and the target D, both (C, C).

    The paper leaves σ = 0 undefined. A target without spread, as with two classes, asks nothing: the loss is 0.
    """
    wanted = standardised_pairs(target)
    if not wanted.any():
        return 0 * learnt.sum()
    return F.mse_loss(standardised_pairs(learnt), wanted)


def prototype_matching_loss(distances: Tensor, classes: Tensor, temperature: float) -> Tensor:
    """L_task: cross entropy of (N, C) distances from queries to prototypes."""
    return F.cross_entropy(-distances / temperature, classes)
