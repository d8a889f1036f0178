"""The order of the network's stages. A GPU runs them as one graph, and the CPU as a graph each.

A stage is the method of that name in `model.network.Network`. Tensors are torch's or NumPy's, as `run` gives them.
"""

from collections.abc import Callable, Sequence
from typing import Any

from cgs_perception.network_spec import NetworkSpec

Run = Callable[[str, Sequence[Any]], Sequence[Any]]
"""Runs a stage on its inputs. The outputs need only last until that stage runs again."""

BACKBONES = ("detector_features", "road_features")
"""The stages that hold nearly all the arithmetic and no coordinates, so that all of them bears rounding."""


def stages_of(spec: NetworkSpec) -> list[str]:
    return ["views", *BACKBONES[: 2 if spec.stem else 1], "queries", "whole_view", "candidates"]


def run_stages(spec: NetworkSpec, run: Run, canvas: Any, valid_hw: Any) -> Sequence[Any]:
    """The tensors of `Candidates`."""
    pixels, view_hw, *shrunk = run("views", [canvas, valid_hw])
    queries, features = run_detector(spec, run, pixels, valid_hw)
    if spec.stem:
        features = run("road_features", shrunk or [pixels])
    whole = run("whole_view", [pixels, valid_hw, view_hw, *features])
    if spec.band:
        whole = [*whole[:-1], *run("road_features", whole[-1:])]
    return run("candidates", [valid_hw, view_hw, *queries, *whole])


def run_detector(spec: NetworkSpec, run: Run, pixels: Any, valid_hw: Any) -> tuple[Sequence[Any], Sequence[Any]]:
    """The queries; and for a head without a stem, its fine and coarse features."""
    maps = run("detector_features", [pixels])
    for_head = 0 if spec.stem else 2
    return run("queries", [pixels, valid_hw, *maps[for_head:]]), maps[:for_head]
