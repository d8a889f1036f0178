"""The COCO JSON format, as labelling tools write it."""

import json
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, StringConstraints, ValidationError

from cgs_perception.errors import InputError

Id = Annotated[int | str, Field(union_mode="left_to_right")]
"""`7` and `"7"` are the same id."""


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)


class CocoImage(_Entry):
    id: Id
    file_name: Annotated[str, StringConstraints(min_length=1)]
    width: Annotated[int, Field(ge=0)] | None = None
    height: Annotated[int, Field(ge=0)] | None = None


class CocoAnnotation(_Entry):
    image_id: Id
    category_id: Id
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    iscrowd: bool | None = None
    corner_case: bool | None = None


class CocoCategory(_Entry):
    id: Id
    name: Annotated[str, StringConstraints(min_length=1)]
    role: str | None = None
    coco_name: str | None = None


class CocoFile(_Entry):
    images: list[CocoImage]
    annotations: list[CocoAnnotation]
    categories: list[CocoCategory]
    info: Any = None


def first_fault(error: ValidationError) -> str:
    """One line, such as `annotations[3].bbox: Field required`."""
    fault = error.errors()[0]
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]).lstrip(".")
    found = "" if isinstance(fault["input"], dict | list) else f", not {fault['input']!r:.40}"
    return f"{place or 'the top level'}: {fault['msg']}{found}"


def read_coco_file(path: Path) -> CocoFile:
    try:
        return CocoFile.model_validate(json.loads(path.read_bytes()))
    except ValidationError as error:
        raise InputError(f"{path} is not COCO-format labels: {first_fault(error)}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
