"""A data set's labels as one detector must read them: known, unknown or not judged."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cgs_perception.detections import UNKNOWN, Flags, Floats
from cgs_perception.errors import InputError
from cgs_perception.media.datasets import Dataset, Sample, detector_class
from cgs_perception.media.images import open_image

CLEAR, OBSTACLE, NOT_JUDGED = 0, 1, 255
"""The values of an obstacle mask."""


@dataclass(frozen=True, eq=False)
class Truth:
    """The N labelled boxes of one frame."""

    sample: Sample
    labels: NDArray[np.str_]
    """The detector's name for each, or `unknown`."""
    ignored: Flags
    """Crowds, and categories that are neither an object nor background: a box on one is neither right nor wrong."""
    masked: bool
    """Whether the sample's mask says where the ground is clear."""

    @property
    def boxes_xyxy(self) -> Floats:
        return self.sample.boxes_xyxy

    @property
    def unknown(self) -> Flags:
        return np.asarray((self.labels == UNKNOWN) & ~self.ignored)

    @property
    def known(self) -> Flags:
        return np.asarray((self.labels != UNKNOWN) & ~self.ignored)

    @property
    def obstacle(self) -> Flags:
        return self.unknown | (self.sample.corner_case & ~self.ignored)

    def clear_ground(self) -> Flags | None:
        """H×W, or None where there is no obstacle mask."""
        mask = _read_mask(self.sample) if self.masked else None
        if mask is None:
            return None
        if mask.shape != (self.sample.height, self.sample.width):
            raise InputError(f"{self.sample.mask_path} is not of its image's size")
        return np.asarray(mask == CLEAR)


def read_truth(dataset: Dataset, classes: Collection[str]) -> list[Truth]:
    names = {key: detector_class(category, classes) or UNKNOWN for key, category in dataset.categories.items()}
    unjudged = [key for key, category in dataset.categories.items() if category.unjudged]
    masked = all(map(_may_be_obstacle_mask, dataset.samples))
    return [
        Truth(
            sample,
            labels=np.array([names[key] for key in sample.category_ids.tolist()], np.str_),
            ignored=sample.crowd | np.isin(sample.category_ids, unjudged),
            masked=masked and sample.mask_path is not None,
        )
        for sample in dataset.samples
    ]


def _read_mask(sample: Sample) -> NDArray[np.uint8] | None:
    if sample.mask_path is None:
        return None
    with open_image(sample.mask_path) as image:
        return np.asarray(image if image.mode in ("L", "P") else image.convert("L"))


def _may_be_obstacle_mask(sample: Sample) -> bool:
    """Masks with other values are class maps, in which 0 does not mean clear ground."""
    try:
        mask = _read_mask(sample)
    except InputError:  # Reported when its frame is judged.
        return True
    return mask is None or not ((mask > OBSTACLE) & (mask < NOT_JUDGED)).any()
