"""The report's charts, each as the bytes of a PNG file."""

from collections.abc import Mapping
from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cgs_perception.evaluation.obstacle_figures import ObstacleFigures, Reliability
from cgs_perception.evaluation.separation import GROUPS, Separation

_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#555555")
_GROUP_COLOURS = dict(zip(GROUPS, ("#888888", "#0072b2", "#d55e00"), strict=True))
_SIZE = (5.4, 3.8)


def recall_curves(series: Mapping[str, ObstacleFigures], budget: float) -> bytes:
    """Recall against false alarms a frame, with the published operating point of each series as a dot."""
    figure = Figure(_SIZE, layout="constrained")
    axes = figure.subplots()
    for place, (name, figures) in enumerate(series.items()):
        points = [(point.false_alarms_per_frame, point.recall) for point in figures.curve if point.recall]
        if not points or figures.recall is None:
            continue
        limits, colour = (figures.curve[0].budget, figures.curve[-1].budget), _COLOURS[place % len(_COLOURS)]
        points.append((limits[1], points[-1][1]))
        rates = np.clip([rate for rate, _ in points], *limits)
        values, lows, highs = np.array([(recall.value, recall.low, recall.high) for _, recall in points]).T
        axes.step(rates, values, where="post", color=colour, linestyle=_dashes(place), label=name)
        if place == 0:
            axes.fill_between(rates, lows, highs, step="post", color=colour, alpha=0.15, linewidth=0)
        alarms = np.clip(figures.false_alarms_per_frame.value, *limits)
        axes.plot(alarms, figures.recall.value, "o", color=colour, clip_on=False, zorder=10 - place)
        axes.set_xlim(limits)
    axes.axvline(budget, color="black", linestyle=":", linewidth=1)
    axes.set(xscale="log", xlabel="false alarms a frame", ylabel="obstacle recall", ylim=(-0.02, 1.02))
    axes.xaxis.set_major_formatter("{x:g}")
    return _finish(figure, axes)


def reliability_curves(series: Mapping[str, Reliability]) -> bytes:
    figure = Figure(_SIZE, layout="constrained")
    axes = figure.subplots()
    axes.plot((0, 1), (0, 1), color="black", linestyle=":", linewidth=1)
    for place, (name, curve) in enumerate(series.items()):
        scores, shares, boxes = np.array([(each.mean_score, each.share_right, each.boxes) for each in curve.bins]).T
        colour, label = _COLOURS[place % len(_COLOURS)], f"{name} (error {curve.expected_calibration_error:.3f})"
        axes.plot(scores, shares, color=colour, linestyle=_dashes(place), label=label)
        axes.scatter(scores, shares, s=6 + 8 * np.log(boxes), color=colour)
    axes.set(xlabel="score of an unknown box", ylabel="share that is real", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return _finish(figure, axes)


def densities(separations: Mapping[str, Separation]) -> bytes:
    columns = min(len(separations), 3)
    rows = -(-len(separations) // columns)
    figure = Figure((3.6 * columns, 2.5 * rows), layout="constrained")
    for place, (score, separation) in enumerate(separations.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.set_yscale("symlog", linthresh=1)
        for group, density in separation.densities.items():
            edges = np.linspace(0, 1, len(density) + 1)
            axes.stairs(density, edges, fill=True, alpha=0.45, color=_GROUP_COLOURS[group], label=group)
        axes.set(xlabel=score, ylabel="density", xlim=(0, 1))
        axes.yaxis.set_major_formatter("{x:g}")
    return _finish(figure, figure.axes[0])


def _dashes(place: int) -> tuple[int, tuple[int, ...]]:
    """A pattern for each series, since the baselines often lie on top of each other."""
    return 0, (6 - place % 5, place) if place else ()


def _finish(figure: Figure, with_legend: Axes) -> bytes:
    for axes in figure.axes:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    for text in with_legend.legend(fontsize="small").get_texts():
        text.set_parse_math(False)  # A name with dollar signs is not a formula.
    file = BytesIO()
    figure.savefig(file, format="png", dpi=130)
    return file.getvalue()
