"""Fitting a bundle, stage by stage: road network, prototype space, objectness, thresholds. Slow ones are cached."""

import logging
import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from cgs_perception.bundle import Arrays, Bundle, Manifest, Rejection, Thresholds, TrainingSet, grouped
from cgs_perception.candidates import ROAD_USER
from cgs_perception.decision.objectness import features_of_methods
from cgs_perception.decision.phantoms import Phantoms
from cgs_perception.errors import InputError
from cgs_perception.media.datasets import Dataset
from cgs_perception.model.network import detector_classes
from cgs_perception.model.pretrained import detector_config
from cgs_perception.network_spec import NetworkSpec
from cgs_perception.runtime.selection import open_backend
from cgs_perception.storage import refuse_existing
from cgs_perception.training import nan_spot
from cgs_perception.training.candidate_cache import CandidateCache
from cgs_perception.training.fusion import Trial, averaged, false_alarm_scores, fit_committee, run_trials
from cgs_perception.training.observations import choose_scenes, observe_scenes
from cgs_perception.training.obstacles.fitting import fit_head
from cgs_perception.training.obstacles.synthesis import Synthesiser
from cgs_perception.training.prototype_space import fit_prototype_space
from cgs_perception.training.recipe import Recipe
from cgs_perception.training.scenes import Scene, load_scenes
from cgs_perception.training.surfaces import surface_of
from cgs_perception.training.teaching.background import sample_background
from cgs_perception.training.thresholds import known_thresholds, threshold_within

logger = logging.getLogger(__name__)

_LEAST_IMAGES = 12
_MOST_SYNTHETIC_FRAMES = 400
_COCO_GAPS = (0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
_UNSTATED_TERMS = "Not stated. The terms of the data sets under training_data apply."


def calibrate(recipe: Recipe, output: Path) -> Bundle:
    refuse_existing(output)
    datasets, by_dataset = zip(*map(load_scenes, recipe.datasets + recipe.road_data), strict=True)
    labelled, scenes = by_dataset[: len(recipe.datasets)], [scene for each in by_dataset for scene in each]
    _check([scene for each in labelled for scene in each], scenes)
    parent = Bundle.load(recipe.head_from) if recipe.head_from else None
    if parent:
        spec, head_fit = _kept_network(parent, recipe), parent.manifest.fit.get("head")
    else:
        spec, head_fit = fit_head(recipe, [scene for scene in scenes if not scene.held_out])
    folder = spec.detector.folder(spec.home)
    labels = _labels(detector_classes(folder))
    classes = [label for label in labels if label]

    held_out = Synthesiser([scene for scene in scenes if scene.held_out], spec.input_size)
    frames = recipe.synthetic_frames or min(_MOST_SYNTHETIC_FRAMES, 4 * len(held_out.scenes))
    backend, reason = open_backend(spec, recipe.backend)
    logger.info("Back end: %s", reason)
    with closing(backend):
        observe = CandidateCache(spec, backend).candidates
        observations = observe_scenes(choose_scenes(labelled, recipe.images, recipe.seed), classes, observe)
        prototypes = fit_prototype_space(observations, recipe.seed)
        trials = run_trials(held_out, frames, recipe.seed, observe)

    logger.info("Fitting objectness and thresholds")
    known, doubtful_below = known_thresholds(observations, labels)
    thresholds = {"fused": Thresholds(known=known, unknown=0.5), "closed-set": Thresholds(known=known, unknown=1)}
    arrays = grouped("prototypes", prototypes.space.arrays)
    arrays["background"] = sample_background(observations, recipe.seed)
    for method in nan_spot.FITTERS:
        estimator, thresholds[method] = nan_spot.fit_nan_spot(method, observations, labels, recipe.seed)
        arrays |= grouped(f"objectness/{method}", estimator.arrays)

    sources = [
        TrainingSet(name=_name(dataset), images=len(each), masks=sum(bool(s.mask_names) for s in each))
        for dataset, each in zip(datasets, by_dataset, strict=True)
    ]
    donor = parent or (Bundle.load(recipe.embedding_from) if recipe.embedding_from else None)
    manifest = Manifest(
        **{name: value for name, value in vars(spec).items() if name != "head_file"},
        labels=labels,
        multi_label=detector_config(folder).model_type == "deformable_detr",
        protected=tuple(name for name in classes if surface_of(name) == ROAD_USER),
        prototype_classes=prototypes.classes,
        thresholds=thresholds,
        rejection=Rejection(distance=prototypes.rejection_distance, doubtful_below=doubtful_below),
        training_data=tuple(dict.fromkeys([*(donor.manifest.training_data if donor else ()), *sources])),
        terms=_terms(donor.manifest.terms if donor else "", recipe.terms or ""),
        fit={
            "seed": recipe.seed,
            "head": head_fit,
            "labelled_images": len(observations),
            "synthetic_frames": len(trials),
            "geometry_weight": prototypes.geometry_weight,
            "held_out_prototype_accuracy": prototypes.held_out_accuracy,
        },
    )
    manifest, arrays = _with_objectness(Bundle(output, manifest, arrays), trials, recipe)
    return Bundle.write(output, manifest, spec.head_file.read_bytes(), arrays)


def _with_objectness(bundle: Bundle, trials: Sequence[Trial], recipe: Recipe) -> tuple[Manifest, Arrays]:
    """The manifest and arrays of a bundle that lacks only the fused estimator and its threshold, with both."""
    manifest = bundle.manifest
    members = fit_committee(trials, features_of_methods(manifest)["fused"], recipe.seed)
    scores, unknown = false_alarm_scores(trials, members, bundle), recipe.unknown_threshold
    if unknown is None:
        unknown = threshold_within(scores, int(recipe.false_alarms * len(trials)))
    changes = {
        "thresholds": manifest.thresholds
        | {"fused": Thresholds(known=manifest.thresholds["fused"].known, unknown=unknown)},
        "fit": manifest.fit | {"false_alarms_per_frame": round(np.count_nonzero(scores >= unknown) / len(trials), 4)},
    }
    return manifest.model_copy(update=changes), bundle.arrays | grouped("objectness/fused", averaged(members))


def _kept_network(parent: Bundle, recipe: Recipe) -> NetworkSpec:
    """The parent's network with the views that were asked for. Says what of the parent will not be kept."""
    spec, manifest = parent.network, parent.manifest
    lost = {
        "taught classes": (manifest.taught, f"carry them over with `cgs teach --from {parent.path}`"),
        "background prototypes": (Phantoms.of(parent), "teach them again with `cgs teach --background`"),
        "threshold from a clear drive": (manifest.fit.get("clear_drive"), "choose it again with --clear-drive"),
    }
    for name, (held, remedy) in lost.items():
        if held:
            logger.warning("The new bundle will not have the %s of %s: %s", name, parent.path, remedy)
    size, band = recipe.input_size or spec.input_size, spec.band and recipe.band
    return replace(spec, int8=spec.int8 or recipe.int8, input_size=size, band=band)


def _terms(inherited: str, given: str) -> str:
    """Each sentence once, so that terms do not grow from one bundle to the next."""
    sentences = re.split(r"(?<=\.)\s+", f"{inherited} {given}".strip())
    return " ".join(dict.fromkeys(sentences)) or _UNSTATED_TERMS


def _labels(names: Sequence[str]) -> tuple[str | None, ...]:
    """Checkpoints trained on COCO have 91 columns for its 80 classes, and some give the spare ones names."""
    spare = _COCO_GAPS if len(names) == 91 and (names[1], names[90]) == ("person", "toothbrush") else ()
    return tuple(None if name == "N/A" or column in spare else name for column, name in enumerate(names))


def _check(labelled: Sequence[Scene], scenes: Sequence[Scene]) -> None:
    if sum(bool(scene.categories) for scene in labelled) < _LEAST_IMAGES or not any(s.held_out for s in labelled):
        raise InputError(
            f"calibration needs at least {_LEAST_IMAGES} images with boxes, and does well from some hundreds"
        )
    if not any(scene.mask_names for scene in scenes):
        logger.warning(
            "No data set has masks, so the road is guessed to be a wedge below the horizon and only drawn shapes are "
            "pasted on it. Masks would show the head where the road really ends and give it real objects to paste: "
            "fewer phantoms at the roadside, and more kinds of obstacle found."
        )


def _name(dataset: Dataset) -> str:
    """A split's name says little without that of the folder above it."""
    is_split = dataset.name in ("train", "val", "valid", "test")
    return f"{dataset.root.absolute().parent.name}/{dataset.name}" if is_split else dataset.name
