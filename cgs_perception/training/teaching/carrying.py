"""Taught classes, fitted again in another bundle from the feature maps that were stored with their examples."""

import hashlib
import logging
from pathlib import Path

from safetensors.numpy import load_file

from cgs_perception.bundle import Bundle, TaughtClass
from cgs_perception.decision.phantoms import Phantoms
from cgs_perception.errors import InputError
from cgs_perception.network_spec import NetworkSpec
from cgs_perception.training.teaching.syllabus import Syllabus

logger = logging.getLogger(__name__)


def embedding_key(spec: NetworkSpec) -> str:
    """Of the whitening that gives the feature map. It and its backbone fix what a map's values mean."""
    state = load_file(spec.head_file)
    last = max(name.rpartition(".")[0] for name in state if name.startswith("whitening"))
    return hashlib.sha256(
        b"".join(state[f"{last}.{part}"].astype("f4").tobytes() for part in ("weight", "bias"))
    ).hexdigest()


def carry_over(source: Bundle, target: Bundle, output: Path, seed: int = 0) -> list[TaughtClass]:
    """Write `target` with the taught classes of `source`. It needs no picture, and no pass of the network."""
    if not source.manifest.taught:
        raise InputError(f"{source.path} has no taught class")
    if _embedding(source.network) != _embedding(target.network):
        raise InputError(
            f"the examples in {source.path} are stored as features that {target.path} does not compute: "
            "teach these classes again from their pictures"
        )
    if Phantoms.of(source):
        logger.warning(
            "Background prototypes are not carried over: run `cgs teach --background` on their mining folder"
        )
    old, new = Syllabus(source), Syllabus(target)
    names = {name: new.spelling(name) for name in old.classes}
    replaces = {names[name]: each.replaces for name, each in old.classes.items()}
    taught = new.teach({names[name]: shots for name, shots in old.shots.items()}, replaces, seed)
    new.write(output, *(each for each in source.manifest.training_data if each not in target.manifest.training_data))
    return taught


def _embedding(spec: NetworkSpec) -> tuple[str, str]:
    return (spec.context or spec.stem or spec.detector).sha256, embedding_key(spec)
