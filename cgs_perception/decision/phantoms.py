"""Background prototypes: looks that a user has said are no obstacle. They silence unknowns and nothing else."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cgs_perception.bundle import Bundle, grouped
from cgs_perception.decision.prototypes import PrototypeSpace
from cgs_perception.detections import Flags, Floats

_GROUP = "phantoms"
_REACH = (0.15, 0.4)
"""The least and the most squared distance within which a prototype silences, whatever its examples span."""
_SLACK = 1.5
_CLEARANCE = 0.5
"""A prototype reaches at most this share of the squared distance to anything that was named as an obstacle."""


@dataclass(frozen=True, eq=False)
class Phantoms:
    centres: Floats
    """(P, E) in the bundle's prototype space."""
    reaches: Floats
    """(P,) squared distances."""

    @classmethod
    def of(cls, bundle: Bundle) -> Phantoms:
        if stored := bundle.group(_GROUP):
            return cls(stored["centres"], stored["reaches"])
        return cls(bundle.arrays["prototypes/prototypes"][:0], np.empty(0, np.float32))

    def __len__(self) -> int:
        return len(self.reaches)

    def distances(self, embeddings: Floats) -> Floats:
        return PrototypeSpace({"prototypes": self.centres}).distances(embeddings)

    def silences(self, embeddings: Floats, class_distances: Floats) -> Flags:
        """Which boxes are within a prototype's reach, and nearer to it than to any class's prototype."""
        if not len(self):
            return np.zeros(len(embeddings), bool)
        return np.asarray((self.distances(embeddings) < np.minimum(self.reaches, class_distances[:, None])).any(1))


def fit_phantoms(looks: Sequence[Floats]) -> Phantoms:
    """A prototype for each set of embeddings."""
    centres = np.stack([look.mean(0) for look in looks])
    spans = [((look - centre) ** 2).sum(1).max() for look, centre in zip(looks, centres, strict=True)]
    return Phantoms(centres, (_SLACK * np.array(spans, np.float32)).clip(*_REACH))


def with_phantoms(bundle: Bundle, added: Phantoms, obstacles: Floats) -> Bundle:
    """The bundle, not yet written, with these prototypes too. Old and new keep clear of the obstacles' embeddings."""
    old = Phantoms.of(bundle)
    centres, firsts = np.unique(np.concatenate([old.centres, added.centres]), axis=0, return_index=True)
    both = Phantoms(centres, np.concatenate([old.reaches, added.reaches])[firsts])
    clear = _CLEARANCE * both.distances(obstacles).min(0, initial=np.inf)
    arrays = {"centres": centres, "reaches": np.minimum(both.reaches, clear).astype(np.float32)}
    return replace(bundle, arrays=bundle.arrays | grouped(_GROUP, arrays))


def without_phantoms(bundle: Bundle) -> Bundle:
    return replace(bundle, arrays={name: a for name, a in bundle.arrays.items() if not name.startswith(f"{_GROUP}/")})
