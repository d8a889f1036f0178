"""Frozen `transformers` and `timm` models, loaded from a folder without running any code of theirs."""

import json
import re
from pathlib import Path
from typing import Any

import transformers
from safetensors import SafetensorError
from safetensors.torch import load_file

from cgs_perception.errors import BundleError

_DETECTORS = {"detr": "DetrForObjectDetection", "deformable_detr": "DeformableDetrForObjectDetection"}
_CONTEXTS = {"dinov2": "Dinov2Model"}


def load_detector(folder: Path) -> Any:
    return _load(folder, _DETECTORS)


def load_context(folder: Path) -> Any:
    return _load(folder, _CONTEXTS)


def load_stem(folder: Path) -> Any:
    """One of timm's ResNets. Its last stage and its classifier are never run, so the checkpoint may lack them."""
    import timm

    name = json.loads((folder / "config.json").read_bytes()).get("architecture")
    if not (isinstance(name, str) and re.fullmatch(r"resnet\d+[a-z]?", name) and timm.is_model(name)):
        raise BundleError(f"{folder} holds no ResNet of timm's, such as timm/resnet18.a1_in1k")
    model = timm.create_model(name)
    try:
        report = model.load_state_dict(load_file(min(folder.glob("*.safetensors"))), strict=False)
    except (SafetensorError, RuntimeError) as error:
        raise BundleError(f"{folder} is damaged, or its weights do not fit its config.json: {error}") from error
    if missing := [key for key in report.missing_keys if not key.startswith(("layer4", "fc"))]:
        raise BundleError(f"{folder} lacks weights, such as {min(missing)}")
    return model.eval().requires_grad_(False)


def detector_config(folder: Path) -> Any:
    return _config(folder, _DETECTORS)


def _config(folder: Path, supported: dict[str, str]) -> Any:
    settings = json.loads((folder / "config.json").read_bytes())
    if (family := settings.get("model_type")) not in supported:
        raise BundleError(f"{folder} holds a {family!r} model, but only {' or '.join(supported)} fits here")
    if (
        settings.get("use_timm_backbone", True)
        and settings.get("backbone_kwargs")
        and not settings.get("backbone_config")
    ):
        # As transformers 4 saved it. Left so, the library would ask the hub whether the backbone's name is a model's.
        timm = {"model_type": "timm_backbone", "backbone": settings.pop("backbone"), "use_pretrained_backbone": False}
        settings["backbone_config"] = timm | settings.pop("backbone_kwargs")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return getattr(transformers, supported[family]).config_class.from_dict(settings)


def _load(folder: Path, supported: dict[str, str]) -> Any:
    config = _config(folder, supported)
    try:
        model, report = getattr(transformers, supported[config.model_type]).from_pretrained(
            folder, config=config, use_safetensors=True, dtype="float32", output_loading_info=True
        )
    except (SafetensorError, RuntimeError) as error:
        raise BundleError(f"{folder} is damaged, or its weights do not fit its config.json: {error}") from error
    if report["missing_keys"]:
        raise BundleError(f"{folder} lacks weights, such as {min(report['missing_keys'])}")
    return model.eval().requires_grad_(False)
