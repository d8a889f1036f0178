"""The node's parameters, each declared once. Tests hold config/detector.yaml and docs/node.md to this."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from cgs_perception.decision.settings import METHODS, Settings
from cgs_perception.errors import InputError
from cgs_perception.runtime import BACKENDS

FROM_BUNDLE = -1.0
"""Stands for "not set", which a ROS parameter cannot say."""


def _choice(choices: tuple[str, ...], meaning: str) -> Any:
    return Field(choices[0], description=meaning, json_schema_extra={"enum": list(choices)})


def _threshold(meaning: str) -> Any:
    return Field(FROM_BUNDLE, ge=FROM_BUNDLE, le=1.0, description=f"{meaning} Below 0: the bundle's own.")


class Parameters(BaseModel):
    """Strict, except that a whole number may stand for a double."""

    model_config = ConfigDict(frozen=True, strict=True)

    bundle: str = Field("", description="The bundle's folder. Empty: the bundle that ships in the package.")
    backend: str = _choice(BACKENDS, "What runs the network. A back end asked for by name never falls back.")
    gpu_id: int = Field(0, ge=0, le=63, description="The GPU that a GPU back end uses.")
    method: str = _choice(METHODS, "How unknown objects are scored.")
    known_threshold: float = _threshold("The least confidence of a known box.")
    unknown_threshold: float = _threshold("The least objectness of an unknown box.")
    ignore_mask: str = Field("", description="A file that marks the bonnet and mirrors. Empty: no mask.")
    autostart: bool = Field(True, description="Configure and activate at start. False leaves it to a manager.")

    @property
    def settings(self) -> Settings:
        known, unknown = (None if value < 0 else value for value in (self.known_threshold, self.unknown_threshold))
        return Settings(self.method, known, unknown)


SCHEMA: dict[str, dict[str, Any]] = Parameters.model_json_schema()["properties"]
"""For each parameter its `type`, `default` and `description`, and any `minimum`, `maximum` or `enum`."""


def parse_parameters(values: Mapping[str, object]) -> Parameters:
    for name, value in values.items():
        if name not in SCHEMA:
            raise InputError(f"there is no parameter {name!r}: choose from {', '.join(SCHEMA)}")
        if value not in SCHEMA[name].get("enum", [value]):
            raise InputError(f"parameter {name} is {value!r}: choose from {', '.join(SCHEMA[name]['enum'])}")
    try:
        return Parameters.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"parameter {problem['loc'][0]} is {problem['input']!r}: {problem['msg'].lower()}") from None
