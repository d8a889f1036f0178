"""A class's template by ridge regression of IoU, against its own images, other classes and the bundle's background."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve

from cgs_perception.boxes import areas, overlaps
from cgs_perception.decision.search import search
from cgs_perception.decision.templates import MIRRORED, REGIONS, Template
from cgs_perception.detections import Floats
from cgs_perception.training.teaching.shots import Shot

_RIDGE = 2.0
"""For each example."""
_JITTERS = 100
_RIVAL_JITTERS = 60
_HARD_BOXES = 30
_IOU_SPAN = (0.25, 0.8)
"""The IoUs that score 0 and 1."""
_FOLDS = 20
"""Up to this many examples are left out one at a time; more, in this many groups."""


@dataclass(frozen=True, eq=False)
class Sums:
    """The normal equations of some boxes, with a last column of ones for the bias. They add and subtract."""

    gram: Floats
    moment: Floats

    @classmethod
    def of(cls, described: Floats, targets: Floats) -> Sums:
        flat = described.reshape(len(described), int(np.prod(described.shape[1:])))
        rows = np.hstack([flat, np.ones((len(flat), 1), np.float32)])
        return cls(rows.T @ rows, rows.T @ targets.astype(np.float32))

    def plus(self, other: Sums, sign: int = 1) -> Sums:
        return Sums(self.gram + sign * other.gram, self.moment + sign * other.moment)

    def template(self, examples: int, aspect: float) -> Template:
        """Symmetric left to right, as if each box had been shown mirrored too."""
        width = (len(self.moment) - 1) // len(REGIONS)
        mirror = np.append((MIRRORED[:, None] * width + np.arange(width)).ravel(), len(self.moment) - 1)
        gram = (self.gram + self.gram.take(mirror, 0).take(mirror, 1)) / 2
        gram[np.diag_indices(len(gram) - 1)] += _RIDGE * examples
        solution = solve(gram, (self.moment + self.moment[mirror]) / 2, assume_a="pos", check_finite=False)
        return Template(solution[:-1].reshape(len(REGIONS), width).astype(np.float32), float(solution[-1]), aspect)


class TemplateFit:
    def __init__(self, shots: Sequence[Shot], rivals: Sequence[Shot], background: Floats, rng: np.random.Generator):
        self._count = len(shots)
        sides = np.array([shot.box[2:] - shot.box[:2] for shot in shots])
        self._aspect = float(np.exp(np.log(sides[:, 0] / sides[:, 1]).mean()))
        # Other classes' images may show this class unlabelled, so only boxes about their own examples are used.
        negatives = np.concatenate(
            [background, *(shot.view.describe(_jittered(shot, _RIVAL_JITTERS, 0.7, rng)) for shot in rivals)]
        )
        fixed = Sums.of(negatives, np.zeros(len(negatives)))
        self._boxes = [
            _labelled(shot, np.concatenate([_jittered(shot, _JITTERS, 0.7, rng), shot.proposals[::3]]))
            for shot in shots
        ]
        first = fixed.plus(self._sums(range(len(shots)))).template(self._count, self._aspect)
        for index, shot in enumerate(shots):  # What the first template mistakes for the object.
            hard = _labelled(shot, search([first], shot.view, _HARD_BOXES)[0][0])
            self._boxes[index] = (
                np.concatenate([self._boxes[index][0], hard[0]]),
                np.concatenate([self._boxes[index][1], hard[1]]),
            )
        self._all = fixed.plus(self._sums(range(len(shots))))
        self.template = self._all.template(self._count, self._aspect)

    def leaving_out(self) -> Iterator[tuple[int, Template]]:
        """Each example's index, with a template that was fitted without it."""
        for fold in range(min(self._count, _FOLDS) if self._count > 1 else 0):
            left_out = range(fold, self._count, _FOLDS)
            template = self._all.plus(self._sums(left_out), -1).template(self._count - len(left_out), self._aspect)
            yield from ((index, template) for index in left_out)

    def _sums(self, indices: range) -> Sums:
        return Sums.of(*(np.concatenate([self._boxes[index][part] for index in indices]) for part in (0, 1)))


def _jittered(shot: Shot, count: int, most: float, rng: np.random.Generator) -> Floats:
    sides, centre = shot.box[2:] - shot.box[:2], (shot.box[:2] + shot.box[2:]) / 2
    spread = most * rng.random((count, 1)) ** 0.7
    centres = centre + 0.6 * spread * sides * rng.normal(size=(count, 2))
    sizes = sides * np.exp(0.7 * spread * (rng.normal(size=(count, 2)) + rng.normal(size=(count, 1))))
    return np.asarray(np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, shot.extent), np.float32)


def _labelled(shot: Shot, boxes: Floats) -> tuple[Floats, Floats]:
    boxes = boxes[areas(boxes) > 0]
    iou, inside = overlaps(boxes, np.vstack([shot.box, shot.others]))
    judged = ((iou.argmax(1) == 0) & (iou[:, 0] > 0)) | (inside.max(1) < 0.15)
    return shot.view.describe(boxes[judged]), np.interp(iou[judged, 0], _IOU_SPAN, (0, 1))
