"""The scenario file. A test holds docs/hil.md to these fields."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from cgs_perception.media.documents import read_yaml
from cgs_perception.media.frames import DEFAULT_RATE
from cgs_perception.ros import NODE_NAME

_Share = Annotated[float, Field(ge=0, le=1)]
_Positive = Annotated[float, Field(gt=0, le=10**6)]
_NotNegative = Annotated[float, Field(ge=0, le=100)]
_Speed = Annotated[float, Field(ge=1, le=400)]
_Count = Annotated[int, Field(ge=1)]
_Text = Annotated[str, Field(min_length=1)]
_LOWER = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)
_UPPER = BeforeValidator(lambda word: word.upper() if isinstance(word, str) else word)
_PATHS = ("source", "fastdds_profile", "cyclonedds_profile")


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _given(cls, value: Any, validate: Any) -> Any:
        if value is None:  # Or a limit whose number was forgotten would pass every node.
            raise ValueError("give it a value or leave it out")
        return validate(value)


class Fault(_Section):
    kind: Annotated[Literal["dropout", "corrupt", "black", "frozen", "burst", "time_jump"], _LOWER]
    at_frame: _Count
    seconds: Annotated[float, Field(ge=-(10**8), le=10**8)] = 0
    frames: _Count = 1
    reported: bool = True

    @model_validator(mode="after")
    def _sized(self) -> "Fault":
        needed, other = ("frames", "seconds") if self.kind in ("corrupt", "burst") else ("seconds", "frames")
        if needed not in self.model_fields_set or (other in self.model_fields_set and self.kind != "time_jump"):
            raise ValueError(f"a {self.kind} fault takes `{needed}`, and not `{other}`")
        if needed == "seconds" and not (self.seconds > 0 or (self.kind == "time_jump" and self.seconds)):
            raise ValueError(f"a {self.kind} fault cannot be of {self.seconds:g} seconds")
        return self

    @property
    def name(self) -> str:
        return f"{self.kind.replace('_', ' ')} at frame {self.at_frame}"

    @property
    def frames_taken(self) -> int:
        """How many of the source's frames are part of it."""
        return self.frames if self.kind != "corrupt" and "frames" in self.model_fields_set else 0

    @property
    def must_be_reported(self) -> bool:
        """A burst or a time jump is the node's to absorb."""
        return self.reported and self.kind not in ("burst", "time_jump")


class Limits(_Section):
    min_delivery: _Share = 0.99
    min_pace: _Share = 0.9
    max_latency_p50_ms: _Positive | None = None
    max_latency_p99_ms: _Positive | None = None
    min_recall: _Share | None = None
    max_false_alarms_per_frame: Annotated[float, Field(ge=0)] | None = None
    min_known_ap50: _Share | None = None
    min_coda_corner_ar: _Share | None = None
    worst_diagnostics: Annotated[Literal["OK", "WARN"], _UPPER] | None = None
    report_within_s: _Positive = 3
    recover_within_s: _Positive = 3

    @property
    def needs_labels(self) -> bool:
        accuracy = self.min_recall, self.max_false_alarms_per_frame, self.min_known_ap50, self.min_coda_corner_ar
        return any(limit is not None for limit in accuracy)


class Obstacle(_Section):
    picture: _Text | None = None
    width_m: Annotated[float, Field(ge=0.05, le=10)] = 0.6
    left_m: Annotated[float, Field(ge=-10, le=10)] = 0


class Stopping(_Section):
    calibration: _Text
    height_m: _Positive
    pitch_deg: Annotated[float, Field(ge=-90, le=90)] = 0
    base_frame: _Text = "base_link"
    front_m: _NotNegative = 2
    corridor_m: _Positive = 2
    start_m: Annotated[float, Field(ge=1, le=500)] = 60
    speeds_km_h: list[_Speed] = [30, 50, 70, 90]
    must_stop_km_h: _Speed = 30
    latency_s: _NotNegative = 0.1
    delay_s: _NotNegative = 0.3
    deceleration_m_s2: _Positive = 4
    margin: _NotNegative = 0.2
    obstacles: Annotated[list[Obstacle], Field(min_length=1)] = [Obstacle()]

    def stopping_distance(self, speed_m_s: float) -> float:
        """From the moment at which a frame is taken."""
        return speed_m_s * (self.latency_s + self.delay_s) + speed_m_s**2 / (2 * self.deceleration_m_s2)


class Scenario(_Section):
    name: _Text = "scenario"
    source: _Text | None = None
    source_topic: _Text | None = None
    sequence: bool = False
    compressed: bool = False
    frame_id: str = "camera"
    frames: _Count | None = None
    rate_hz: Annotated[float, Field(ge=0.01, le=1000)] = DEFAULT_RATE
    lockstep: bool = False
    stamps: Annotated[Literal["recorded", "now"], _LOWER] = "recorded"
    clock: bool = False
    node: _Text = NODE_NAME
    camera: _Text | None = None
    image_topic: _Text | None = None
    detections_topic: _Text | None = None
    best_effort: bool = False
    diagnostics_name: _Text | None = None
    classes: list[_Text] | None = None
    domain: Annotated[int, Field(ge=0, le=232)] | None = None
    fastdds_profile: _Text | None = None
    cyclonedds_profile: _Text | None = None
    timeout_s: _Positive = 120
    faults: list[Fault] = Field(default_factory=list)
    limits: Limits = Limits()
    stopping: Stopping | None = None

    @model_validator(mode="after")
    def _faults_fit(self) -> "Scenario":
        if self.stopping and (other := {"faults", "limits", "stamps", "compressed"} & self.model_fields_set):
            raise ValueError(f"a stopping test takes no `{min(other)}`")
        for first, second in pairwise(self.faults):
            if second.at_frame < first.at_frame + max(first.frames_taken, 1):
                raise ValueError(f"the {second.name} must come after the {first.name}")
        if self.faults and self.frames and self.faults[-1].at_frame >= self.frames:
            raise ValueError(f"the {self.faults[-1].name} lies beyond the {self.frames} frames")
        return self


def read_scenario(path: Path) -> Scenario:
    """Paths in the file count from its folder."""
    scenario = read_yaml(path, Scenario)

    def beside(text: str) -> str:
        return str(path.parent / Path(text.replace("\\", "/")).expanduser())

    paths: dict[str, object] = {name: beside(getattr(scenario, name)) for name in _PATHS if getattr(scenario, name)}
    if given := scenario.stopping:
        things = [
            each.model_copy(update={"picture": each.picture and beside(each.picture)}) for each in given.obstacles
        ]
        paths["stopping"] = given.model_copy(update={"calibration": beside(given.calibration), "obstacles": things})
    return scenario.model_copy(update=paths | ({} if "name" in scenario.model_fields_set else {"name": path.stem}))
