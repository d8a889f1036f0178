"""What `cgs train` is asked to run, and what one trial of it gives."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from cgs_perception.network_spec import INPUT_SIZE
from cgs_perception.training.recipe import DEFAULT_DETECTOR

Geometry = Literal["none", "random", "text", "both", "visual"]
GEOMETRIES: tuple[Geometry, ...] = get_args(Geometry)
DEFAULT_GEOMETRY: Geometry = "visual"
GEOMETRY_WEIGHTS = (0.01, 0.05, 0.1, 0.5, 1.0)
"""The paper's values of λ."""
DISTANCE_NAMES = ("squared-euclidean", "cosine")
TEXT_MODEL = "sentence-transformers/all-mpnet-base-v2"

Figures = dict[str, float | None]
"""None where there was nothing to measure."""


class Trial(NamedTuple):
    geometry: Geometry
    shots: int | None
    """None for every box there is."""
    seed: int

    @property
    def name(self) -> str:
        return f"{self.geometry}{f'-{self.shots}shot' if self.shots else ''}-seed{self.seed}"


@dataclass(frozen=True)
class Outcome:
    figures: Figures
    """Measured on the test images."""
    chosen: Figures
    """λ and τ_unk, and the validation figure that chose λ."""
    classes: list[str]
    target: list[list[float]]
    """D between `classes`. A trial without geometry holds the visual one, for comparison."""
    learnt: list[list[float]]
    """G between `classes`."""


@dataclass(frozen=True)
class Plan:
    """One trial for each geometry, number of shots and seed."""

    setting: str
    datasets: tuple[Path, ...]
    test: tuple[Path, ...] = ()
    images: int | None = None
    geometries: tuple[Geometry, ...] = (DEFAULT_GEOMETRY,)
    shots: tuple[int | None, ...] = (None,)
    seeds: tuple[int, ...] = (0,)
    distance: str = DISTANCE_NAMES[0]
    weights: tuple[float, ...] = GEOMETRY_WEIGHTS
    descriptions: Path | None = None
    text_model: str = TEXT_MODEL
    steps: int = 200
    """Episodes or minibatches, for each λ and task."""
    learning_rate: float = 1e-3
    classes: tuple[str, ...] = ()
    novel: tuple[str, ...] = ()
    tasks: tuple[tuple[str, ...], ...] = ()
    model: Path | None = None
    backend: str = "auto"
    detector: str = DEFAULT_DETECTOR
    input_size: tuple[int, int] = INPUT_SIZE
    batch: int = 2

    @property
    def trials(self) -> list[Trial]:
        every = (Trial(name, shots, seed) for seed in self.seeds for shots in self.shots for name in self.geometries)
        return list(dict.fromkeys(every))
