"""The node's parameters, each declared once. Tests hold config/detector.yaml and docs/node.md to this."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from cgs_perception.decision.settings import METHODS, Settings
from cgs_perception.errors import InputError
from cgs_perception.limits import MOST_CAMERAS
from cgs_perception.runtime import BACKENDS
from cgs_perception.scene.ground import GroundSettings
from cgs_perception.scene.pipeline import TRACKING
from cgs_perception.scene.road_seen import DRIVABLE
from cgs_perception.scene.surveyor import Mount
from cgs_perception.scene.tracking import TrackerSettings

FROM_BUNDLE = -1.0
"""Stands for "not set", which a ROS parameter cannot say."""
LIVE = ("bundle", "known_threshold", "unknown_threshold")
"""What may be set while the node runs."""

_NEAR_MISS = 0.8
_GROUND = GroundSettings()
_Group = TypeVar("_Group", bound="CameraParameters")


def _choice(choices: tuple[str, ...], meaning: str) -> Any:
    return Field(choices[0], description=meaning, json_schema_extra={"enum": list(choices)})


def _number(default: float, least: float, most: float, meaning: str) -> Any:
    return Field(default, ge=least, le=most, description=meaning)


def _threshold(meaning: str) -> Any:
    return _number(FROM_BUNDLE, FROM_BUNDLE, 1.0, f"{meaning} Below 0: the bundle's own.")


class CameraParameters(BaseModel):
    """`crop` sets every camera's, `front.crop` one's. Strict, except that a whole number may stand for a double."""

    model_config = ConfigDict(frozen=True, strict=True)

    input_reliability: str = _choice(("auto", "reliable", "best_effort"), "For images. Auto follows the camera.")
    input_depth: int = _number(5, 1, 100, "How many images DDS may hold for the node.")
    output_reliability: str = _choice(("reliable", "best_effort"), "For the camera's outputs.")
    max_rate_hz: float = _number(0.0, 0.0, 1000.0, "Frames beyond this rate are skipped. 0: no limit.")
    crop: list[NonNegativeInt] = Field(
        [0, 0, 0, 0], min_length=4, max_length=4, description="The x, y, width and height to search. 0: to the edge."
    )
    ignore_mask: str = Field("", description="A file that marks the bonnet and mirrors. Empty: no mask.")
    tracking: bool = Field(True, description="Give ids, confirm unknowns over time, and bridge short gaps.")
    confirm_s: float = _number(TRACKING.confirm_s, 0.0, 10.0, "How long an unknown must persist. 0: not at all.")

    drivable: str = _choice(tuple(DRIVABLE), "What can be free. Paved adds footways and indoor floors.")
    pixels: str = _choice(("auto", "raw", "rectified"), "Auto takes a topic with image_rect in its name as rectified.")
    base_frame: str = Field("base_link", min_length=1, description="The frame of everything in metres; z is up.")
    road_z_m: float = _number(0.0, -10.0, 10.0, "The road's height in the base frame, for a pose from /tf_static.")
    height_m: float = _number(0.0, 0.0, 100.0, "The camera's height above the road. 0: the pose is on /tf_static.")
    pitch_deg: float = _number(0.0, -90.0, 90.0, "With a height, how far the camera looks down.")
    pitch_sigma_deg: float = _number(_GROUND.pitch_sigma_deg, 0.01, 10.0, "How much the pitch to the road varies.")
    max_range_m: float = _number(_GROUND.max_range_m, 1.0, 500.0, "Nothing farther gets a position.")
    front_m: float = _number(_GROUND.front_m, -30.0, 30.0, "The x of the vehicle's front in the base frame.")
    corridor_m: float = _number(_GROUND.corridor_m, 0.1, 20.0, "The width that the vehicle needs.")

    silence_s: float = _number(1.5, 0.1, 3600.0, "With no image for this long, the camera is silent.")
    frozen_after_s: float = _number(1.0, 0.0, 3600.0, "With one picture for this long, it is frozen. 0: never.")
    deadline_s: float = _number(1.5, 0.01, 3600.0, "A frame that takes longer from its arrival is degraded.")
    max_age_s: float = _number(0.0, 0.0, 3600.0, "A result whose stamp is older is withheld. 0: no limit.")

    @property
    def tracker(self) -> TrackerSettings | None:
        return TrackerSettings(confirm_s=self.confirm_s) if self.tracking else None

    @property
    def ground(self) -> GroundSettings:
        return GroundSettings(self.max_range_m, self.pitch_sigma_deg, front_m=self.front_m, corridor_m=self.corridor_m)

    @property
    def mount(self) -> Mount:
        return Mount(self.base_frame, self.height_m, self.pitch_deg, self.road_z_m)


class Parameters(CameraParameters):
    bundle: str = Field("", description="A bundle's folder, or fast for that preset. Empty: the default.")
    allow_bundle_swap: bool = Field(False, description="Let anyone on the network set the bundle while the node runs.")
    backend: str = _choice(BACKENDS, "What runs the network. A back end asked for by name never falls back.")
    gpu_id: int = _number(0, 0, 63, "The GPU that a GPU back end uses.")
    method: str = _choice(METHODS, "How unknown objects are scored.")
    known_threshold: float = _threshold("The least confidence of a known box.")
    unknown_threshold: float = _threshold("The least objectness of an unknown box.")
    cameras: list[str] = Field(
        [""], min_length=1, max_length=MOST_CAMERAS, description="The cameras' names. One empty name: a single camera."
    )
    autostart: bool = Field(True, description="Configure and activate at start. False leaves it to a manager.")
    hang_s: float = _number(60.0, 0.1, 3600.0, "Inference that takes longer ends the process.")
    vehicle: bool = Field(False, description="Insist on a GPU and a maximum age; build and download nothing.")
    autoware: str = _choice(("none", "beside", "replace"), "Publish boxes for Autoware, beside its detector or alone.")
    label_map: str = Field("", description="For Autoware, the file that maps classes to its labels.")

    @property
    def settings(self) -> Settings:
        known, unknown = (None if value < 0 else value for value in (self.known_threshold, self.unknown_threshold))
        return Settings(self.method, known, unknown)


SCHEMA: dict[str, dict[str, Any]] = Parameters.model_json_schema()["properties"]
"""For each parameter its `type`, `default` and `description`, and any `minimum`, `maximum` or `enum`."""


def is_ours(name: str, cameras: object) -> bool:
    """Whether a name is one of the node's, or a likely misspelling of one. A launch may set others on every node."""
    camera, dot, own = name.rpartition(".")
    if dot and isinstance(cameras, list) and camera in cameras:
        return True
    names = CameraParameters.model_fields if dot else SCHEMA
    return bool(get_close_matches(own.lower(), names, 1, _NEAR_MISS)) or any(
        each.startswith(f"{own}_") for each in names
    )


def parse_parameters(values: Mapping[str, object]) -> Parameters:
    """The names without a dot."""
    given = _parse(Parameters, {name: value for name, value in values.items() if "." not in name})
    well_named = all(re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) for name in given.cameras)
    if given.cameras != [""] and not (well_named and len(set(given.cameras)) == len(given.cameras)):
        raise InputError(f"parameter cameras is {given.cameras}: give distinct names of letters, digits and _")
    if given.vehicle and given.backend == "cpu":
        raise InputError("parameter backend is 'cpu', but the vehicle profile runs only on a GPU")
    if given.autoware != "none" and not given.label_map:
        raise InputError("parameter autoware needs a label_map, such as the package's config/autoware_labels.yaml")
    return given


def parse_cameras(values: Mapping[str, object], common: Parameters) -> dict[str, CameraParameters]:
    """Each camera's own values, over the common ones."""
    own = {name: common.model_dump(include=set(CameraParameters.model_fields)) for name in common.cameras}
    for dotted in (name for name in values if "." in name):
        camera, _, name = dotted.partition(".")
        if camera not in own:
            raise InputError(f"there is no parameter {dotted!r}: cameras does not list {camera!r}")
        own[camera][name] = values[dotted]
    cameras = {}
    for camera, its_values in own.items():
        prefix = camera and f"{camera}."
        cameras[camera] = given = _parse(CameraParameters, its_values, prefix)
        if common.vehicle and not given.max_age_s:
            raise InputError(f"parameter {prefix}max_age_s is 0, but the vehicle profile needs a maximum age")
        if given.pitch_deg and not given.height_m:
            raise InputError(f"parameter {prefix}pitch_deg has no effect without {prefix}height_m")
    return cameras


def _parse(group: type[_Group], values: Mapping[str, object], prefix: str = "") -> _Group:
    values = dict(values)
    for name, value in values.items():
        if name not in group.model_fields:
            choices = get_close_matches(name, group.model_fields) or group.model_fields
            raise InputError(f"there is no parameter {prefix + name!r}: choose from {', '.join(choices)}")
        if words := SCHEMA[name].get("enum"):
            values[name] = str(value).lower()
            if values[name] not in words:
                raise InputError(f"parameter {prefix}{name} is {value!r}: choose from {', '.join(words)}")
    try:
        return group.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        raise InputError(f"parameter {prefix}{name} is {values[name]!r}: {problem['msg'].lower()}") from None
