"""The road network's head, from scenes: whitening, stored features of both views, then training. All of it resumes."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from cgs_perception.bundle import Bundle
from cgs_perception.errors import InputError
from cgs_perception.model.obstacle_head import ObstacleHead
from cgs_perception.network_spec import BAND_HEIGHT, INPUT_SIZE, NetworkSpec, resized_shape, whole_view_shape
from cgs_perception.storage import cache_folder, write_whole
from cgs_perception.training.hardware import training_device
from cgs_perception.training.obstacles.crop_store import CropStore
from cgs_perception.training.obstacles.frozen_features import fit_whitening, frozen_features
from cgs_perception.training.obstacles.head import train_head
from cgs_perception.training.obstacles.synthesis import Synthesiser
from cgs_perception.training.recipe import Recipe
from cgs_perception.training.scenes import Scene, fingerprint
from cgs_perception.training.teaching.carrying import embedding_key
from cgs_perception.weights import Weights

logger = logging.getLogger(__name__)

_HEAD_RECIPE = 2
"""Raise it with any change to synthesis or to the head's training, so that cached stages are not reused."""
_MOST_CROPS, _CROPS_AN_IMAGE, _EPOCHS = 12_288, 16, 6
_WHOLE_VIEWS, _BANDS = 3, 9
"""In a step. A whole view has about three times the pixels of a crop of the band."""
_BAND_WIDTH = 448


def fit_head(recipe: Recipe, scenes: Sequence[Scene]) -> tuple[NetworkSpec, dict[str, int]]:
    """The network with its trained head, and how long that was trained."""
    crops = recipe.crops or min(_MOST_CROPS, _CROPS_AN_IMAGE * len(scenes))
    steps = recipe.steps or max(100, _EPOCHS * crops // (_WHOLE_VIEWS + _BANDS))
    input_size = recipe.input_size or INPUT_SIZE
    donor = Bundle.load(recipe.embedding_from).network if recipe.embedding_from else None
    context, stem = Weights.of(recipe.context) if recipe.context else None, Weights.of(recipe.stem)
    if donor and not (context and donor.context and donor.context.sha256 == context.sha256):
        raise InputError(f"{donor.home} has no embedding of {recipe.context or 'a ResNet'} to keep")
    facts: list[object] = [_HEAD_RECIPE, context and context.sha256, stem.sha256, input_size, recipe.band, recipe.seed]
    facts += [donor and embedding_key(donor), fingerprint(scenes)]
    stage = cache_folder(f"calibration/{hashlib.sha256(repr(facts).encode()).hexdigest()[:24]}")
    head_file, detector = stage / f"{crops}-{steps}" / "head.safetensors", Weights.of(recipe.detector)
    spec = NetworkSpec(detector, context, head_file, input_size, recipe.int8, stem, recipe.band)
    if not head_file.is_file():
        logger.info("Training the road network on the %s. Its features are kept in %s", training_device().type, stage)
        untrained = replace(spec, head_file=stage / "untrained.safetensors")
        stores = _fill_stores(untrained, donor, scenes, crops, recipe.seed)
        whitening = ObstacleHead.load(untrained.head_file).whitening
        head = train_head(whitening, stores, steps, recipe.seed, spec.home / "checkpoint.pt")
        write_whole({head_file: head.to_bytes()}, overwrite=True)
    return spec, {"crops": crops, "steps": steps}


def _fill_stores(
    untrained: NetworkSpec, donor: NetworkSpec | None, scenes: Sequence[Scene], crops: int, seed: int
) -> dict[CropStore, int]:
    """Each view's store, with its batch size."""
    canvas = resized_shape(9, 16, untrained.input_size)
    height, width = (-(-side // 16) * 16 for side in (whole_view_shape(*canvas) if untrained.band else canvas))
    whole = _store(untrained.home / "whole", (height, width), crops, _WHOLE_VIEWS)
    band = _store(
        untrained.home / "band", (min(BAND_HEIGHT, canvas[0] // 16 * 16), min(_BAND_WIDTH, width)), crops, _BANDS
    )
    if not (whole.complete and band.complete and untrained.head_file.is_file()):
        synthesiser = Synthesiser(scenes, untrained.input_size)
        if not untrained.head_file.is_file():
            whitening = fit_whitening(untrained, band.pictures(synthesiser.band, seed, range(4)))
            if donor:
                whitening.taps[-1] = ObstacleHead.load(donor.head_file).whitening.taps[-1]
            torch.manual_seed(seed)
            head = ObstacleHead(whitening.channels, whitening.kept)
            head.whitening = whitening
            write_whole({untrained.head_file: head.to_bytes()})
        features = frozen_features(untrained)
        whole.fill(synthesiser.whole_view, features, seed)
        band.fill(synthesiser.band, features, seed)
    return {whole: _WHOLE_VIEWS, band: _BANDS}


def _store(folder: Path, shape: tuple[int, int], crops: int, batch: int) -> CropStore:
    return CropStore(folder, shape, max(1, crops * batch // (_WHOLE_VIEWS + _BANDS)))
