"""The COCO JSON format, as labelling tools write it."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AliasPath, BaseModel, ConfigDict, Field, StringConstraints, field_validator, model_validator

from cgs_perception.limits import MOST_CATEGORIES, MOST_LABEL_BYTES
from cgs_perception.media.documents import read_json

Id = Annotated[int | str, Field(union_mode="left_to_right")]
"""`7` and `"7"` are the same id."""
_Number = Annotated[float, Field(allow_inf_nan=False, ge=-(10**6), le=10**6)]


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
    bbox: tuple[_Number, _Number, _Number, _Number]
    iscrowd: bool | None = None
    corner_case: bool | None = None
    rotation: _Number | None = Field(None, validation_alias=AliasPath("attributes", "rotation"))
    """CVAT's: the degrees by which `bbox` is turned about its centre."""
    occluded: Any = Field(None, validation_alias=AliasPath("attributes", "occluded"))
    """CVAT writes it for every shape."""

    @model_validator(mode="after")
    def _brush_masks_are_objects(self) -> "CocoAnnotation":
        """CVAT sets `iscrowd` on whatever was drawn with its brush, only because COCO stores crowds that way."""
        if self.iscrowd and self.occluded is not None:
            self.iscrowd = False
        return self

    @property
    def upright_xywh(self) -> tuple[float, float, float, float]:
        if not self.rotation:
            return self.bbox
        x, y, width, height = self.bbox
        cos, sin = (abs(function(math.radians(self.rotation))) for function in (math.cos, math.sin))
        across, down = abs(width) * cos + abs(height) * sin, abs(width) * sin + abs(height) * cos
        return x + (width - across) / 2, y + (height - down) / 2, across, down


class CocoCategory(_Entry):
    id: Id
    name: Annotated[str, StringConstraints(min_length=1)]
    supercategory: Any = None
    role: Literal["known", "novel", "structure", "ambiguous"] | None = None
    coco_name: str | None = None

    @field_validator("role", mode="before")
    @classmethod
    def _in_any_case(cls, role: Any) -> Any:
        return (role.strip().lower() or None) if isinstance(role, str) else role


class CocoFile(_Entry):
    images: list[CocoImage]
    annotations: list[CocoAnnotation]
    categories: list[CocoCategory] = Field(max_length=MOST_CATEGORIES)
    info: Any = None

    @model_validator(mode="before")
    @classmethod
    def _is_coco(cls, content: Any) -> Any:
        if isinstance(content, list):
            raise ValueError("a list is not COCO format: choose COCO when exporting")
        return content

    @property
    def classes(self) -> list[CocoCategory]:
        """The categories, without the parent of them all that Roboflow adds."""
        parents = {str(each.supercategory) for each in self.categories}
        used = {box.category_id for box in self.annotations}
        return [c for c in self.categories if c.id in used or not (c.supercategory == "none" and c.name in parents)]


def read_coco_file(path: Path) -> CocoFile:
    return read_json(path, CocoFile, MOST_LABEL_BYTES)
