"""Reading an ignore mask from an image, or from polygons in YAML or JSON."""

import json
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import yaml
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cgs_perception.decision.ignore import IgnoreMask
from cgs_perception.detections import Flags
from cgs_perception.errors import InputError
from cgs_perception.media.images import read_image

_Side = Annotated[int, Field(ge=1, le=16384)]
_Coordinate = Annotated[float, Field(ge=-1e5, le=1e5)]


class _MaskFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    image: str | None = None
    size: tuple[_Side, _Side] | None = None
    polygons: list[Annotated[list[tuple[_Coordinate, _Coordinate]], Field(min_length=3)]] = []
    drops: list[str] = []


def read_ignore_mask(path: Path | str) -> IgnoreMask:
    path = Path(path).expanduser()
    described = _description(path) if path.suffix.lower() in (".yaml", ".yml", ".json") else _MaskFile(image=path.name)
    if described.image and not (described.size or described.polygons):
        ignored = _painted(path.parent / described.image.replace("\\", "/"))
    elif described.size and described.polygons and not described.image:
        drawn = np.zeros(described.size[::-1], np.uint8)
        for polygon in described.polygons:
            cv2.fillPoly(drawn, [np.round(polygon).astype(np.int32)], (1,))
        ignored = drawn > 0
    else:
        raise InputError(f"{path} needs either `image`, or `size: [width, height]` and `polygons` in pixels")
    # An inverted mask would blind the camera and look like an empty road.
    if not 0.0001 < ignored.mean() <= 0.5:
        raise InputError(
            f"{path} hides {ignored.mean():.0%} of the frame, but must hide some and at most half: "
            "white, or a polygon in pixels, marks what to ignore"
        )
    return IgnoreMask(ignored, described.drops, str(path))


def _description(path: Path) -> _MaskFile:
    try:
        parse = json.loads if path.suffix.lower() == ".json" else yaml.safe_load
        return _MaskFile.model_validate(parse(path.read_bytes()))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (yaml.YAMLError, json.JSONDecodeError, UnicodeError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from error
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, first['loc'])) or 'its content'}: {first['msg']}") from error


def _painted(path: Path) -> Flags:
    """White on black, 1 on 0, or any paint on a transparent layer."""
    brightness = read_image(path).max(2)
    with Image.open(path) as image:
        opaque = np.asarray(image.convert("RGBA"))[..., 3] > 127
    return opaque if not opaque.all() else brightness > brightness.max() / 2
