"""Transcripts written by hand, so that limits on time are tested without a clock."""

from xml.etree import ElementTree

import pytest

from cgs_perception.errors import InputError
from cgs_perception.ros.hil.checks import check
from cgs_perception.ros.hil.report import Outcome, ReportFolder
from cgs_perception.ros.hil.scenario import Fault, Limits, Scenario
from cgs_perception.ros.hil.transcript import Diagnosis, Exchange, Transcript

DROPOUT = Fault(kind="dropout", at_frame=50, seconds=3)
REPORTED, AGAIN = "dropout at frame 50: reported", "dropout at frame 50: answers again, s"


def transcript(levels="0000002200000000", period_s=0.1):
    """120 frames answered in 20 ms, with a dropout from 5 s to 8 s, and a level for each second."""
    times = [frame * period_s + 3 * (frame >= 50) for frame in range(120)]
    exchanges = [Exchange(frame, time_s, answered_s=time_s + 0.02) for frame, time_s in enumerate(times)]
    exchanges[50].fault = DROPOUT
    return Transcript(exchanges, [Diagnosis(second + 0.5, int(level), "said") for second, level in enumerate(levels)])


def failed(heard, faults=(DROPOUT,), **limits):
    scenario = Scenario(faults=list(faults), limits=Limits(worst_diagnostics="OK", **limits))
    return [each.name for each in check(scenario, heard, None) if each.passed is False]


def test_a_node_within_every_limit_passes():
    assert failed(transcript(), max_latency_p50_ms=21, max_latency_p99_ms=21) == []


def test_a_few_slow_frames_breach_p99_alone():
    heard = transcript()
    heard.exchanges[10].answered_s += 0.2
    heard.exchanges[20].answered_s += 0.2
    assert failed(heard, max_latency_p50_ms=21, max_latency_p99_ms=200) == ["latency p99, ms"]


@pytest.mark.parametrize(
    ("levels", "names"),
    [
        ("1100001111000000", []),
        ("0000000000000000", [REPORTED]),
        ("0000000001000000", [REPORTED]),
        ("0000001111111000", ["diagnostics"]),
        ("1111111111111111", ["diagnostics", REPORTED]),
        ("", ["diagnostics", REPORTED]),
    ],
)
def test_diagnostics_must_rise_for_a_fault_in_time_and_fall_again(levels, names):
    assert failed(transcript(levels)) == names


def test_a_node_that_never_comes_back_fails():
    heard = transcript()
    for each in heard.exchanges[50:]:
        each.answered_s = None
    assert failed(heard) == ["delivery", AGAIN]


def test_a_tester_that_cannot_keep_the_rate_does_not_pass_the_node():
    assert "pace" in failed(transcript(period_s=0.12))


def test_what_could_not_be_measured_fails():
    late = Fault(kind="burst", at_frame=500, frames=5)
    assert failed(transcript(), [DROPOUT, late], min_recall=0) == ["accuracy", "burst at frame 500"]
    heard = transcript()
    heard.unread.append("7.jpg is cut off")
    assert failed(heard) == ["source"]


def test_names_and_messages_stay_text_in_the_reports_and_an_earlier_report_is_kept(tmp_path):
    text, heard = '<script>"é" & ]]> $x^$', transcript()
    heard.stopped = f"{text}\x1b\x00"
    scenario = Scenario(name=text, node=text, source=text, faults=[DROPOUT])
    ReportFolder(tmp_path, [], overwrite=False).write(Outcome(scenario, heard, None, check(scenario, heard, None)))
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert (suite.get("name"), suite.get("failures"), int(suite.get("tests"))) == (text, "1", len(suite))
    assert suite.find("testcase/failure").get("message").startswith(text)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert ("<script>" in page, "&lt;script&gt;" in page, "FAILED 1 of" in page) == (False, True, True)
    with pytest.raises(InputError, match="pass --overwrite"):
        ReportFolder(tmp_path, [], overwrite=False)
