"""Class-geometry supervision: equation 2, and the prototype matching that it is added to."""

import torch
import torch.nn.functional as F
from torch import Tensor

_NO_SPREAD = 1e-6


def squared_euclidean(first: Tensor, second: Tensor) -> Tensor:
    """(N, E) and (M, E) to (N, M)."""
    return (first.square().sum(1, keepdim=True) - 2 * first @ second.T + second.square().sum(1)).clamp(min=0)


def cosine_distance(first: Tensor, second: Tensor) -> Tensor:
    """(N, E) and (M, E) to (N, M): 1 - cos."""
    return (1 - F.normalize(first) @ F.normalize(second).T).clamp(min=0)


DISTANCES = {"squared-euclidean": squared_euclidean, "cosine": cosine_distance}
"""The paper's choices of d."""


def standardised_pairs(matrix: Tensor) -> Tensor:
    """Ĝ or D̂: the entries i < j of a (C, C) matrix, at zero mean and unit deviation; all zero if they are equal."""
    pairs = matrix[torch.ones_like(matrix, dtype=torch.bool).triu(1)]
    if len(pairs) < 2 or pairs.std(correction=0) <= _NO_SPREAD * pairs.abs().mean():
        return 0 * pairs
    return (pairs - pairs.mean()) / pairs.std(correction=0)


def class_geometry_loss(learnt: Tensor, target: Tensor) -> Tensor:
    """L_CG between the prototypes' distances G and the target D, both (C, C).

    The paper leaves σ = 0 undefined. A target without spread, as with two classes, asks nothing: the loss is 0.
    Prototypes that are all equally far apart have Ĝ = 0, and so a loss of 1.
    """
    wanted = standardised_pairs(target)
    if not wanted.any():
        return 0 * learnt.sum()
    return F.mse_loss(standardised_pairs(learnt), wanted)


def prototype_matching_loss(distances: Tensor, classes: Tensor, temperature: float) -> Tensor:
    """L_task: cross entropy of (N, C) distances from queries to prototypes."""
    return F.cross_entropy(-distances / temperature, classes)


def class_means(embeddings: Tensor, classes: Tensor, count: int) -> Tensor:
    """The prototypes p_c (count, E) of (N, E) embeddings with (N,) class numbers; zero for a class with none."""
    members = F.one_hot(classes, count).T.to(embeddings.dtype)
    return members @ embeddings / members.sum(1, keepdim=True).clamp(min=1)
