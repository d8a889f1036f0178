"""An evaluation as tables of text, for the terminal and the report alike."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from cgs_perception.evaluation.intervals import Estimate
from cgs_perception.evaluation.obstacle_figures import SIZES, ObstacleFigures
from cgs_perception.evaluation.results import Evaluation, MethodResult

UNDEFINED = "n/a"


class Table(NamedTuple):
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    names: int = 2
    """How many of the first columns name the row."""

    def as_text(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join([self.title, *("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)])


def tables(evaluation: Evaluation) -> list[Table]:
    """Those that have a row; the first is recall beside false alarms."""
    return [table for table in _tables(evaluation) if table.rows]


def _tables(evaluation: Evaluation) -> Iterator[Table]:
    def rows(cells: Callable[[MethodResult], list[list[str]]]) -> list[list[str]]:
        return [
            [name, method, *row]
            for name, dataset in evaluation.datasets.items()
            for method, result in dataset.methods.items()
            for row in cells(result)
        ]

    start = ["data set", "method"]
    obstacle = ["found", "recall", "false alarms a frame", f"recall at {evaluation.false_alarm_budget:g} a frame"]
    yield Table(
        "Obstacles",
        "At the published thresholds, with 95 % intervals. The recall at a budget sweeps the threshold for each set.",
        [*start, *obstacle, "stray known a frame"],
        rows(lambda result: [[*_obstacle_cells(result.obstacles), _number(result.obstacles.stray_known_per_frame)]]),
    )
    yield Table(
        "Recall by size",
        "At the published thresholds. Small is under 32 px a side, large from 96.",
        [*start, *SIZES, "false alarms a frame"],
        rows(_size_cells),
    )
    yield Table(
        "Synthetic weather",
        "The same frames, altered. Real weather can be harder.",
        [*start, "condition", *obstacle],
        rows(lambda result: [[name, *_obstacle_cells(figures)] for name, figures in result.conditions.items()]),
        names=3,
    )
    yield Table(
        "Open-set metrics",
        "mAP and the unknown figures are means over IoU 0.5 to 0.95, with no false-alarm limit. "
        "Lower is better for wilderness impact (WI) and AOSE.",
        [*start, "known mAP", "known AP50", "unknown recall", "unknown AP", "WI %", "AOSE"],
        rows(_open_set_cells),
    )
    yield Table(
        "CODA",
        "The official figures, from 0 to 1.",
        [*start, "AP-common", "AP-agnostic", "AR-agnostic", "AR-agnostic-corner", "AR COMMON", "AR NOVEL"],
        rows(lambda result: [list(map(_number, vars(result.coda).values()))] if result.coda else []),
    )
    yield Table(
        "Score separation",
        "Wasserstein-1 distances. A good objectness is far from the background and alike for known and unknown.",
        ["data set", "score", "background to known", "background to unknown", "unknown to known"],
        [
            [name, score, *map(_number, (each.background_known, each.background_unknown, each.unknown_known))]
            for name, dataset in evaluation.datasets.items()
            for score, each in dataset.separations.items()
        ],
    )
    yield Table(
        "Feature ablation",
        "NAN-SPOT's forest, fitted on one half of the set's frames and scored on the other, both ways.",
        ["data set", "features", "known mAP", "unknown recall", "unknown AP", "unknown recall, best 10"],
        [
            [
                name,
                f"without {row.without}" if row.without else "all five",
                *map(_number, (row.known.ap, row.unknown.recall, row.unknown.ap, row.unknown_recall_of_best_10)),
            ]
            for name, dataset in evaluation.datasets.items()
            for row in dataset.ablation
        ],
    )


def _number(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.3f}"


def _estimate(estimate: Estimate | None) -> str:
    return UNDEFINED if estimate is None else f"{estimate.value:.3f} [{estimate.low:.2f}, {estimate.high:.2f}]"


def _obstacle_cells(figures: ObstacleFigures) -> list[str]:
    estimates = figures.recall, figures.false_alarms_per_frame, figures.within_budget.recall
    return [f"{figures.found} of {figures.obstacles}", *map(_estimate, estimates)]


def _size_cells(result: MethodResult) -> list[list[str]]:
    figures = result.obstacles
    sizes = [f"{_estimate(size.recall)} of {size.obstacles}" for size in figures.by_size.values()]
    return [[*sizes, _number(figures.false_alarms_per_frame.value)]] if figures.obstacles else []


def _open_set_cells(result: MethodResult) -> list[list[str]]:
    known, unknown, impact = result.open_set.known, result.open_set.unknown, result.open_set.wilderness_impact
    if known.ap is None and unknown.ap is None:
        return []
    values = known.ap, known.ap50, unknown.recall, unknown.ap, None if impact is None else 100 * impact
    return [[*map(_number, values), str(result.open_set.aose)]]
