"""A transcript held to its scenario's limits. What could not be measured fails."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from cgs_perception.evaluation.latency import Latency
from cgs_perception.evaluation.results import Evaluation
from cgs_perception.ros.hil.scenario import Fault, Limits, Scenario
from cgs_perception.ros.hil.steps import ORDINARY
from cgs_perception.ros.hil.transcript import LEVELS, Transcript

_NOT_MEASURED = "could not be measured"


class Check(NamedTuple):
    name: str
    passed: bool | None
    """None for a figure with no limit."""
    measured: str
    limit: str = ""


def check(scenario: Scenario, transcript: Transcript, evaluation: Evaluation | None) -> list[Check]:
    limits, sent = scenario.limits, f"{len(transcript.exchanges)} images in {transcript.duration_s:.1f} s"
    checks = [Check("run", transcript.stopped is None, transcript.stopped or sent, "reaches its end")]
    if not transcript.exchanges:
        return checks
    checks.append(_none_of("source", transcript.unread, "every frame can be read"))
    checks.append(_none_of("answers", transcript.bad_answers, "the image's header, and finite, labelled boxes"))
    checks += _timing(scenario, transcript)
    checks += _accuracy(limits, evaluation)
    if limits.worst_diagnostics:
        checks.append(_quiet_diagnostics(scenario, transcript))
    for fault in scenario.faults:
        checks += _fault(fault, limits, transcript)
    return checks


def _none_of(name: str, problems: Sequence[str], limit: str) -> Check:
    return Check(
        name, not problems, f"{len(problems)} wrong; the first: {problems[0]}" if problems else "none wrong", limit
    )


def _bounded(
    name: str, value: float | None, note: str = "", *, least: float | None = None, most: float | None = None
) -> Check:
    measured = _NOT_MEASURED if value is None else f"{value:.{4 if value < 10 else 5}g}{note}"
    if least is not None:
        return Check(name, value is not None and value >= least, measured, f"at least {least:g}")
    if most is not None:
        return Check(name, value is not None and value <= most, measured, f"at most {most:g}")
    return Check(name, None, measured)


def _timing(scenario: Scenario, transcript: Transcript) -> Iterator[Check]:
    limits, ordinary = scenario.limits, transcript.ordinary
    pairs = pairwise(transcript.exchanges)
    gaps = [late.sent_s - early.sent_s for early, late in pairs if late.role == ORDINARY and not late.fault]
    if gaps and not scenario.lockstep:  # A tester that falls behind would flatter the node.
        rate = len(gaps) / sum(gaps)
        yield _bounded("pace", rate / scenario.rate_hz, f" (sent at {rate:.1f} Hz)", least=limits.min_pace)

    latency = Latency([each.latency_ms for each in ordinary if each.latency_ms is not None])
    answered = len(latency.milliseconds)
    refusals = Counter(each.refusal for each in ordinary if each.answered_s is None and each.refusal)
    why = "".join(f"; {count} refused: {reason}" for reason, count in refusals.most_common(1))
    yield _bounded(
        "delivery", answered / len(ordinary), f" ({answered} of {len(ordinary)}{why})", least=limits.min_delivery
    )
    yield _bounded("latency p50, ms", latency.p50 if answered else None, most=limits.max_latency_p50_ms)
    yield _bounded("latency p99, ms", latency.p99 if answered else None, most=limits.max_latency_p99_ms)


def _accuracy(limits: Limits, evaluation: Evaluation | None) -> Iterator[Check]:
    if evaluation is None:
        if limits.needs_labels:
            yield Check("accuracy", False, _NOT_MEASURED, "a labelled frame is answered")
        return
    (dataset,) = evaluation.datasets.values()
    (result,) = dataset.methods.values()
    obstacles = result.obstacles
    recall, found = (
        obstacles.recall.value if obstacles.recall else None,
        f" ({obstacles.found} of {obstacles.obstacles})",
    )
    yield _bounded("obstacle recall", recall, found, least=limits.min_recall)
    alarms = obstacles.false_alarms_per_frame.value
    yield _bounded("false alarms a frame", alarms, most=limits.max_false_alarms_per_frame)
    if limits.min_known_ap50 is not None:
        yield _bounded("known AP50", result.open_set.known.ap50, least=limits.min_known_ap50)
    if limits.min_coda_corner_ar is not None:
        corner = result.coda.ar_agnostic_corner if result.coda else None
        yield _bounded("CODA corner AR", corner, least=limits.min_coda_corner_ar)


def _quiet_diagnostics(scenario: Scenario, transcript: Transcript) -> Check:
    """Away from the start, before which the camera was silent, and from the faults."""
    allowed, grace_s = scenario.limits.worst_diagnostics, scenario.limits.recover_within_s
    spans = [(-float("inf"), 0.0), *filter(None, map(transcript.span, scenario.faults))]
    quiet = [each for each in transcript.diagnoses if not any(a <= each.time_s <= b + grace_s for a, b in spans)]
    limit = f"at worst {allowed}, between faults"
    if not quiet:
        return Check("diagnostics", False, f"none heard later than {grace_s:g} s after the start or a fault", limit)
    worst = max(quiet, key=lambda each: each.level)
    measured = f"{worst} at {worst.time_s:.1f} s" if worst.level else f"OK in all {len(quiet)} reports"
    return Check("diagnostics", worst.level <= LEVELS.index(allowed), measured, limit)


def _fault(fault: Fault, limits: Limits, transcript: Transcript) -> Iterator[Check]:
    if (span := transcript.span(fault)) is None:
        yield Check(fault.name, False, "the run ended before it", "is injected")
        return
    start_s, end_s = span
    if fault.must_be_reported:
        yield _reported(fault, limits.report_within_s, transcript, start_s)
    if fault.kind in ("corrupt", "black"):
        own = [each for each in transcript.exchanges if each.fault == fault]
        clear = sum(each.answered_s is not None and not each.boxes for each in own)
        yield Check(
            f"{fault.name}: not a clear road", not clear, f"{clear} of {len(own)} got an empty array", "none does"
        )
    answers = [each.answered_s - end_s for each in transcript.ordinary if each.sent_s >= end_s and each.answered_s]
    yield _bounded(f"{fault.name}: answers again, s", min(answers, default=None), most=limits.recover_within_s)


def _reported(fault: Fault, within_s: float, transcript: Transcript, start_s: float) -> Check:
    """A level that was raised already says nothing about this fault."""
    name, limit = f"{fault.name}: reported", f"WARN or ERROR within {within_s:g} s"
    before = [each for each in transcript.diagnoses if each.time_s < start_s][-1:]
    level = before[0].level if before else 0
    raised = [each for each in transcript.diagnoses if 0 <= each.time_s - start_s <= within_s and each.level > level]
    if raised:
        return Check(name, True, f"{raised[0]} after {raised[0].time_s - start_s:.1f} s", limit)
    if level:
        return Check(name, False, f"it was {before[0]} already", limit)
    return Check(name, False, "the level did not rise" if transcript.diagnoses else "no diagnostics were heard", limit)
