"""What an evaluation finds. `report.json` is these records, field for field."""

from dataclasses import dataclass, field
from pathlib import Path

from cgs_perception.evaluation.ablation import AblationRow
from cgs_perception.evaluation.coda import CodaFigures
from cgs_perception.evaluation.obstacle_figures import ObstacleFigures, Reliability
from cgs_perception.evaluation.open_set import OpenSetFigures
from cgs_perception.evaluation.separation import Separation


@dataclass(frozen=True)
class Mistake:
    image: Path
    box_xyxy: list[float]
    score: float | None = None


@dataclass(frozen=True)
class MethodResult:
    obstacles: ObstacleFigures
    open_set: OpenSetFigures
    coda: CodaFigures | None
    reliability: Reliability | None
    conditions: dict[str, ObstacleFigures]
    worst_misses: list[Mistake]
    worst_phantoms: list[Mistake]


@dataclass(frozen=True)
class DatasetResult:
    frames: int
    frames_left_out: list[Path]
    obstacle_masks: bool
    unknown_categories: list[str]
    methods: dict[str, MethodResult]
    separations: dict[str, Separation] = field(default_factory=dict)
    ablation: list[AblationRow] = field(default_factory=list)


@dataclass(frozen=True)
class Evaluation:
    about: dict[str, str]
    """What was measured: the version, and the bundle and back end or the file of detections."""
    false_alarm_budget: float
    datasets: dict[str, DatasetResult]
    reliability: dict[str, Reliability]
    """For each method, over all the data sets that have obstacle masks."""
