"""A run in one picture: latency, lost frames, faults and diagnostics against time."""

from io import BytesIO

from matplotlib.figure import Figure

from cgs_perception.ros.hil.scenario import Scenario
from cgs_perception.ros.hil.steps import ORDINARY
from cgs_perception.ros.hil.transcript import LEVELS, Transcript

_BLUE, _RED, _GREY = "#0072b2", "#d55e00", "#777777"


def timeline(scenario: Scenario, transcript: Transcript) -> bytes:
    """The bytes of a PNG file."""
    figure = Figure((11, 4.6), layout="constrained")
    latency, health = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    for ordinary, colour, label in ((True, _BLUE, "answered"), (False, _GREY, "answered, in a fault")):
        own = [each for each in transcript.exchanges if (each.role == ORDINARY) == ordinary]
        if points := [(each.sent_s, each.latency_ms) for each in own if each.latency_ms is not None]:
            latency.plot(*zip(*points, strict=True), ".", color=colour, markersize=4, label=label)
    if lost := [each.sent_s for each in transcript.ordinary if each.answered_s is None]:
        latency.plot(lost, [0] * len(lost), "x", color=_RED, clip_on=False, label="not answered")
    if limit := scenario.limits.max_latency_p99_ms:
        latency.axhline(limit, color="black", linestyle=":", linewidth=1, label="p99 limit")
    for fault in scenario.faults:
        if span := transcript.span(fault):
            for axes in (latency, health):
                axes.axvspan(*span, color="#e69f00", alpha=0.3)
            place = latency.get_xaxis_transform()
            latency.text(sum(span) / 2, 1.01, fault.kind.replace("_", " "), transform=place, ha="center", size="small")
    heard = [each for each in transcript.diagnoses if each.time_s >= 0]
    health.plot(
        [each.time_s for each in heard], [each.level for each in heard], ".-", color=_BLUE, drawstyle="steps-post"
    )
    health.set_yticks(range(len(LEVELS)), LEVELS)
    health.set(xlabel="seconds", ylabel="diagnostics", ylim=(-0.4, len(LEVELS) - 0.6))
    latency.set(ylabel="latency, ms", ylim=(0, 1.05 * latency.get_ylim()[1]))
    health.legend(
        *latency.get_legend_handles_labels(), loc="upper left", bbox_to_anchor=(0, -0.5), ncols=4, frameon=False
    )
    for axes in (latency, health):
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    file = BytesIO()
    figure.savefig(file, format="png", dpi=130)
    return file.getvalue()
