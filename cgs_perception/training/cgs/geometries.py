"""The five target geometries D of the paper's table 3."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from cgs_perception.detections import Floats
from cgs_perception.evaluation.truth import Truth
from cgs_perception.training.cgs.examples import Box, Support
from cgs_perception.training.cgs.plan import TEXT_MODEL, Geometry
from cgs_perception.training.cgs.text_geometry import text_embeddings, text_geometry
from cgs_perception.training.visual_geometry import CropMoments, crop, visual_geometry

GEOMETRY_SHOTS = 50
"""Where a class has more boxes, this many stand for it."""


class TargetGeometries:
    """Makes D between the classes of a support set, in its order. Crops and embeddings are computed once."""

    def __init__(self, descriptions: Mapping[str, str], text_model: str = TEXT_MODEL) -> None:
        self._descriptions, self._text_model = descriptions, text_model
        self._moments: dict[tuple[Box, ...], CropMoments] = {}

    def target(self, geometry: Geometry, support: Support, seed: int) -> Floats:
        if geometry == "none":
            return np.zeros((len(support), len(support)))
        if geometry == "visual":
            return self._visual(support)
        if geometry == "random":
            return random_geometry(self._visual(support), seed)
        text = text_geometry(np.stack([self._embeddings[name] for name in support]))
        return text if geometry == "text" else combined_geometry(self._visual(support), text)

    def reference(self, geometry: Geometry, support: Support, seed: int) -> Floats:
        """What to hold the learnt geometry against: the target, or the visual one where there was none."""
        return self.target("visual" if geometry == "none" else geometry, support, seed)

    def moments(self, support: Support) -> list[CropMoments]:
        """Of each class's crops. The latest set of each class is remembered."""
        missing = {name: tuple(boxes) for name, boxes in support.items() if tuple(boxes) not in self._moments}
        fresh = {name: CropMoments() for name in missing}
        rows: dict[Truth, list[Box]] = defaultdict(list)
        for box in (box for boxes in missing.values() for box in boxes):
            rows[box.image].append(box)
        for image, boxes in rows.items():
            rgb = image.sample.read()
            for box in boxes:
                fresh[box.label].add(crop(rgb, image.boxes_xyxy[box.row]))
        self._moments = {boxes: kept for boxes, kept in self._moments.items() if boxes[0].label not in missing}
        self._moments |= {missing[name]: moments for name, moments in fresh.items()}
        return [self._moments[tuple(boxes)] for boxes in support.values()]

    def _visual(self, support: Support) -> Floats:
        moments = self.moments(support)
        second_moments = np.array([each.second_moment for each in moments])
        return visual_geometry(np.stack([each.mean_crop() for each in moments]), second_moments)

    @cached_property
    def _embeddings(self) -> dict[str, Floats]:
        embeddings = text_embeddings(list(self._descriptions.values()), self._text_model)
        return dict(zip(self._descriptions, embeddings, strict=True))


def random_geometry(visual: Floats, seed: int) -> Floats:
    """D_rand: the same dissimilarities, dealt to other pairs of classes."""
    pairs = np.triu_indices(len(visual), 1)
    upper = np.zeros_like(visual)
    upper[pairs] = np.random.default_rng(seed).permutation(visual[pairs])
    return upper + upper.T


def combined_geometry(visual: Floats, text: Floats) -> Floats:
    """The paper does not say how it joins the two. Here each is scaled to unit spread, so that they count alike."""
    if len(visual) < 3:
        return visual + text
    pairs = np.triu_indices(len(visual), 1)
    first, second = (each / (each[pairs].std() or 1) for each in (visual, text))
    return np.asarray(first + second)
