"""A run's charts, each as the bytes of a PNG file."""

from collections.abc import Mapping, Sequence
from io import BytesIO

import numpy as np
from matplotlib.figure import Figure

from cgs_perception.training.cgs.plan import GEOMETRIES, Outcome, Trial
from cgs_perception.training.cgs.summary import Row, class_pairs

_COLOURS = dict(zip(GEOMETRIES, ("#555555", "#cc79a7", "#009e73", "#0072b2", "#d55e00"), strict=True))


def target_against_learnt(outcomes: Mapping[Trial, Outcome]) -> bytes:
    """A panel for each geometry and number of shots, with a dot for each pair of classes in each seed."""
    geometries = list(dict.fromkeys(trial.geometry for trial in outcomes))
    shots = list(dict.fromkeys(trial.shots for trial in outcomes))
    figure = Figure((1 + 2.4 * len(geometries), 0.8 + 2.3 * len(shots)), layout="constrained")
    panels = figure.subplots(len(shots), len(geometries), sharex=True, sharey=True, squeeze=False)
    for (row, column), axes in np.ndenumerate(panels):
        geometry, count = geometries[column], shots[row]
        pairs = [class_pairs(each) for trial, each in outcomes.items() if trial[:2] == (geometry, count)]
        target, learnt = np.concatenate(pairs, axis=1)
        axes.axline((0, 0), slope=1, color="black", linestyle=":", linewidth=1)
        axes.scatter(target, learnt, s=7, alpha=0.5, color=_COLOURS[geometry], linewidths=0)
        name = "none (against visual)" if geometry == "none" else geometry
        fit = f"r = {np.mean(target * learnt):.2f}" if target.any() else "too few classes"
        axes.set_title(f"{name}\n{f'{count} shots, ' if count else ''}{fit}", fontsize="medium")
    figure.supxlabel("target D, standardised", fontsize="medium")
    figure.supylabel("learnt G, standardised", fontsize="medium")
    return _png(figure)


def figures_against_shots(rows: Sequence[Row], names: Sequence[str]) -> bytes:
    """A panel for each named figure. Bars are one standard deviation over the seeds."""
    figure = Figure((4.4 * len(names), 3.6), layout="constrained")
    shots = sorted({row.shots or 0 for row in rows})
    for name, axes in zip(names, figure.subplots(1, len(names), squeeze=False)[0], strict=True):
        for place, geometry in enumerate(GEOMETRIES):
            line = [row for row in rows if (row.figure, row.geometry) == (name, geometry)]
            points = sorted((shots.index(row.shots or 0), row.value.mean, row.value.deviation or 0) for row in line)
            if points:
                x, means, bars = np.array(points).T
                axes.errorbar(x + 0.04 * (place - 2), means, bars, marker=".", color=_COLOURS[geometry], label=geometry)
        axes.set(xlabel="shots", ylabel=name, xticks=range(len(shots)), xticklabels=shots)
    figure.axes[0].legend(fontsize="small")
    return _png(figure)


def _png(figure: Figure) -> bytes:
    for axes in figure.axes:
        axes.grid(alpha=0.25)
    file = BytesIO()
    figure.savefig(file, format="png", dpi=110)
    return file.getvalue()
