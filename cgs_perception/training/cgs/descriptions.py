"""What each class looks like, in words: the user's file, or else the class's name."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from cgs_perception.errors import InputError
from cgs_perception.media.datasets import plain_name

logger = logging.getLogger(__name__)


def class_descriptions(classes: Sequence[str], file: Path | None = None) -> dict[str, str]:
    """One for each class.

    >>> class_descriptions(["traffic_cone"])
    {'traffic_cone': 'A photo of this object: traffic cone.'}
    """
    described = {name: f"A photo of this object: {name.replace('_', ' ')}." for name in classes}
    if file is None:
        return described
    spelling, given, strangers = {plain_name(name): name for name in classes}, {}, []
    for key, text in _entries(file):
        if not isinstance(key, str) or not isinstance(text, str) or not text.strip():
            raise InputError(f"{file}: {key!r:.60} must be followed by its description, as one piece of text")
        if (name := spelling.get(plain_name(key))) is None:
            strangers.append(key)
        elif name in given:
            raise InputError(f"{file} describes {name!r} twice")
        else:
            given[name] = " ".join(text.split())
    if not given:
        raise InputError(f"{file} describes none of the training data's classes, such as {classes[0]!r}")
    if strangers:
        logger.warning("%s: the training data has no class %s", file, ", ".join(map(repr, strangers)))
    if len(given) < len(classes):
        logger.info("%s describes %d of the %d classes; the rest go by their names", file, len(given), len(classes))
    return described | given


def _entries(file: Path) -> Sequence[tuple[Any, Any]]:
    """Pairs rather than a dictionary, which would hide a repeated name; and text, so that `no` is not False."""
    try:
        if file.suffix.lower() == ".json":
            if isinstance(pairs := json.loads(file.read_bytes(), object_pairs_hook=tuple), tuple):
                return pairs
        elif isinstance(node := yaml.compose(file.read_bytes(), yaml.BaseLoader), yaml.MappingNode):
            return [(key.value, value.value) for key, value in node.value]
    except (ValueError, yaml.YAMLError) as error:
        raise InputError(f"{file} is not valid UTF-8 YAML or JSON: {' '.join(str(error).split())}") from None
    raise InputError(f"{file} must map class names to descriptions, like `crate: a slatted wooden box`")
