"""From a labelled data set to a bundle that knows its classes."""

import logging
from collections.abc import Collection
from contextlib import closing, nullcontext
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cgs_perception.bundle import Bundle, TaughtClass, TrainingSet
from cgs_perception.detections import UNKNOWN
from cgs_perception.errors import InputError
from cgs_perception.media.datasets import Dataset, plain_name
from cgs_perception.runtime.backend import Backend
from cgs_perception.runtime.selection import open_backend
from cgs_perception.storage import as_text
from cgs_perception.training.candidate_cache import CandidateCache
from cgs_perception.training.teaching.shots import Shot, choose_shots, take_shot
from cgs_perception.training.teaching.syllabus import Syllabus, check_limits

logger = logging.getLogger(__name__)


class NothingToTeachError(InputError):
    """The data set has no class that is new."""


def teach(
    bundle: Bundle,
    dataset: Dataset,
    output: Path,
    *,
    shots: int = 10,
    seed: int = 0,
    only: Collection[str] = (),
    replaces: Collection[str] = (),
    backend: str | Backend = "auto",
) -> list[TaughtClass]:
    """Write a bundle with the data set's new classes, or `only` those. They may rename the protected `replaces`."""
    if misspelt := set(replaces) - set(bundle.manifest.protected):
        raise InputError(
            f"{min(misspelt)!r} is not a protected class: those are {', '.join(bundle.manifest.protected)}"
        )
    syllabus, rng = Syllabus(bundle), np.random.default_rng(seed)
    new = _new_classes(dataset, syllabus, only)
    wanted = {name: ids for name, ids in new.items() if not only or plain_name(name) in map(plain_name, only)}
    chosen = {name: picks for name, ids in wanted.items() if (picks := choose_shots(dataset.samples, ids, shots, rng))}
    if not chosen:
        raise NothingToTeachError(f"{dataset.root} has no box of a class that the detector lacks")
    check_limits(len(chosen), shots)  # Before the network has run.
    for name, picks in chosen.items():
        if len(picks) < shots:
            logger.warning("%s has only %d of the %d boxes asked for", name, len(picks), shots)

    every_id = [key for ids in new.values() for key in ids]
    examples: dict[str, list[Shot]] = {name: [] for name in chosen}
    using = closing(open_backend(bundle.network, backend)[0]) if isinstance(backend, str) else nullcontext(backend)
    with using as opened:
        observe, size = CandidateCache(bundle.network, opened).candidates, bundle.manifest.input_size
        queue = [(name, *pick) for name, picks in chosen.items() for pick in picks]
        for name, sample, row in tqdm(queue, "examples", leave=False, disable=None):
            examples[name].append(take_shot(sample, row, every_id, observe, size, syllabus.background, rng))
    taught = syllabus.teach(examples, dict.fromkeys(examples, replaces), seed)
    images = len({sample for _, sample, _ in queue})
    syllabus.write(output, TrainingSet(name=as_text(dataset.name), images=images, masks=0))
    return taught


def _new_classes(dataset: Dataset, syllabus: Syllabus, only: Collection[str]) -> dict[str, list[int]]:
    """The category ids of each class that the detector does not have, with spellings of one name merged."""
    taken = {plain_name(label) for label in (*syllabus.bundle.manifest.labels, UNKNOWN, "") if label is not None}
    spellings: dict[str, str] = {}
    new: dict[str, list[int]] = {}
    for key, category in dataset.categories.items():
        plain = plain_name(category.name)
        if plain not in taken:
            new.setdefault(spellings.setdefault(plain, syllabus.spelling(as_text(category.name))), []).append(key)
        elif any(key in sample.category_ids for sample in dataset.samples):
            logger.warning("%r is not taught, since the detector uses that name already", category.name)
    if absent := [name for name in only if plain_name(name) not in spellings]:
        raise InputError(f"{dataset.root} has no new class {absent[0]!r}: it has {', '.join(new) or 'none'}")
    return new
