"""Novel-class insertion, as in the class-geometry paper: old prototypes stay, new ones find their place among them."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from cgs_perception.decision.prototypes import PrototypeSpace
from cgs_perception.detections import Floats
from cgs_perception.model.class_geometry import class_geometry_loss, prototype_matching_loss, squared_euclidean
from cgs_perception.training.teaching.shots import Shot
from cgs_perception.training.visual_geometry import visual_geometry

PER_CLASS = ("prototypes", "mean_crops", "second_moments")

_STEPS = 40
_TEMPERATURE = 0.1
_GEOMETRY_WEIGHT = 0.1


def embed_shots(space: PrototypeSpace, shots: Sequence[Shot]) -> Floats:
    return space.embed(np.concatenate([shot.view.pool(shot.box[None]) for shot in shots]))


def insert_prototypes(space: PrototypeSpace, classes: Mapping[str, Sequence[Shot]]) -> PrototypeSpace:
    """The space with a prototype appended for each class: from the support mean, by L_task + λ L_CG."""
    supports = [embed_shots(space, shots) for shots in classes.values()]
    added = {
        "prototypes": [support.mean(0) for support in supports],
        "mean_crops": [np.mean([shot.mean_crop for shot in shots], 0, np.float32) for shots in classes.values()],
        "second_moments": [np.mean([shot.second_moment for shot in shots]) for shots in classes.values()],
    }
    grown = {
        name: np.concatenate([space.arrays[name], np.array(added[name], space.arrays[name].dtype)])
        for name in PER_CLASS
    }
    target = torch.tensor(visual_geometry(grown["mean_crops"], grown["second_moments"]), dtype=torch.float32)
    old = torch.tensor(space.arrays["prototypes"])
    new = torch.tensor(grown["prototypes"][len(old) :], requires_grad=True)
    # The old classes' examples are gone, so their prototypes stand in for them.
    queries = torch.cat([old, *map(torch.tensor, supports)])
    answers = torch.tensor(np.repeat(np.arange(len(target)), [1] * len(old) + [len(each) for each in supports]))
    optimiser = torch.optim.SGD([new], 0.02)
    for _ in range(_STEPS):
        prototypes = torch.cat([old, new])
        task = prototype_matching_loss(squared_euclidean(queries, prototypes), answers, _TEMPERATURE)
        optimiser.zero_grad()
        (task + _GEOMETRY_WEIGHT * class_geometry_loss(squared_euclidean(prototypes, prototypes), target)).backward()
        optimiser.step()
    grown["prototypes"][len(old) :] = new.detach().numpy()
    return PrototypeSpace(space.arrays | grown)
