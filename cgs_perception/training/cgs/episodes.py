"""The paper's algorithm 1, with a projection of frozen features as the encoder f_θ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from cgs_perception.decision.prototypes import PrototypeSpace
from cgs_perception.detections import Floats, Indices
from cgs_perception.model.class_geometry import DISTANCES, class_geometry_loss, class_means, prototype_matching_loss
from cgs_perception.training.cgs.plan import Plan

WAYS, QUERIES = 16, 5
"""Classes in an episode, and queries of each."""
TEMPERATURE = 0.1
"""Embeddings are unit vectors, whose distances are too small to be logits as they are."""

_WIDTH = 128


@dataclass(frozen=True)
class Episodes:
    shots: int = 5
    count: int = Plan.steps
    learning_rate: float = Plan.learning_rate
    distance: str = Plan.distance


def principal_space(features: Floats, centre: Floats) -> PrototypeSpace:
    """Where training starts. The principal axes keep what the frozen features know of classes that come later."""
    axes = np.linalg.svd(features - centre, full_matrices=False)[2]
    return PrototypeSpace({"centre": centre.astype(np.float32), "projection": axes[:_WIDTH].T.astype(np.float32)})


def train_projection(
    start: PrototypeSpace, by_class: Sequence[Floats], target: Floats, weight: float, episodes: Episodes, seed: int
) -> PrototypeSpace:
    """Minimise L_task + λ L_CG over episodes of each class's (N, F) features, for the (C, C) target geometry."""
    rng, distance = np.random.default_rng(seed), DISTANCES[episodes.distance]
    centred = torch.from_numpy(np.concatenate(by_class) - start.arrays["centre"]).float()
    rows = np.split(np.arange(len(centred)), np.cumsum([len(each) for each in by_class])[:-1])
    projection = torch.tensor(start.arrays["projection"].copy("C"), requires_grad=True)
    optimiser = torch.optim.Adam([projection], episodes.learning_rate, fused=True)
    for _ in range(episodes.count):
        ways = rng.permutation(len(rows))[:WAYS]
        support, queries = zip(*(_divide(rng.permutation(rows[way]), episodes.shots) for way in ways), strict=True)
        embedded = F.normalize(centred[np.concatenate(support + queries)] @ projection)
        of_support, of_queries = embedded.tensor_split([sum(map(len, support))])
        prototypes = class_means(of_support, class_numbers(support), len(ways))
        task = prototype_matching_loss(distance(of_queries, prototypes), class_numbers(queries), TEMPERATURE)
        geometry = class_geometry_loss(distance(prototypes, prototypes), torch.tensor(target[ways][:, ways]).float())
        optimiser.zero_grad()
        (task + weight * geometry).backward()
        optimiser.step()
    return PrototypeSpace({"centre": start.arrays["centre"], "projection": projection.detach().numpy()})


def class_numbers(groups: Sequence[Floats | Indices]) -> Tensor:
    """For each row of the groups laid end to end, which group it is from."""
    return torch.from_numpy(np.repeat(np.arange(len(groups)), [len(group) for group in groups]))


def _divide(rows: Indices, shots: int) -> tuple[Indices, Indices]:
    """Support and queries. A class with too few for both is halved, and a single example is both."""
    if len(rows) >= shots + QUERIES:
        return rows[:shots], rows[shots : shots + QUERIES]
    return rows[: (len(rows) + 1) // 2], rows[(len(rows) + 1) // 2 :] if len(rows) > 1 else rows
