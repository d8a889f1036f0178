"""Frozen `transformers` models, loaded from a folder without running any code of theirs."""

import json
from pathlib import Path
from typing import Any

import transformers

from cgs_perception.errors import BundleError

_DETECTORS = {"detr": "DetrForObjectDetection", "deformable_detr": "DeformableDetrForObjectDetection"}
_CONTEXTS = {"dinov2": "Dinov2Model"}


def load_detector(folder: Path) -> Any:
    return _load(folder, _DETECTORS)


def load_context(folder: Path) -> Any:
    return _load(folder, _CONTEXTS)


def detector_config(folder: Path) -> Any:
    return _model_class(folder, _DETECTORS).config_class.from_pretrained(folder)


def _model_class(folder: Path, supported: dict[str, str]) -> Any:
    family = json.loads((folder / "config.json").read_bytes()).get("model_type")
    if family not in supported:
        raise BundleError(f"{folder} holds a {family!r} model, but only {' or '.join(supported)} fits here")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return getattr(transformers, supported[family])


def _load(folder: Path, supported: dict[str, str]) -> Any:
    model, report = _model_class(folder, supported).from_pretrained(
        folder, use_safetensors=True, dtype="float32", output_loading_info=True
    )
    if report["missing_keys"]:
        raise BundleError(f"{folder} lacks weights, such as {min(report['missing_keys'])}")
    return model.eval().requires_grad_(False)
