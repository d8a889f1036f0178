from types import SimpleNamespace

import pytest
from diagnostic_msgs.msg import DiagnosticStatus

from cgs_perception.ros.health import FINE, Finding, Health

WARN, ERROR = DiagnosticStatus.WARN, DiagnosticStatus.ERROR


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr("cgs_perception.ros.health.monotonic", lambda: clock.now)
    return clock


@pytest.fixture
def health(clock):
    return Health(silence_s=1.5, deadline_s=4)


def state(health):
    return health.report(lambda: "silent")


def test_a_camera_that_has_not_started_is_a_warning_and_one_that_stops_is_an_error(health, clock):
    clock.now = 2
    assert state(health) == (WARN, "silent")
    health.received()
    clock.now = 5
    assert state(health) == FINE
    health.finished("processed", FINE, 3)
    clock.now = 6
    assert not health.has_worsened()
    clock.now = 7
    assert health.has_worsened()
    assert state(health) == (ERROR, "silent")
    assert not health.has_worsened()


def test_a_frame_that_is_overdue_shows_before_it_ends_however_many_frames_arrive(health, clock):
    for clock.now in range(6):
        health.received()
        if clock.now > 1:
            health.passed_over("dropped")
    assert state(health) == (WARN, "missed the deadline: no result within 4 s")
    health.finished("processed", FINE, 5)
    assert state(health) == FINE


def test_a_fault_between_two_reports_is_reported_once_and_the_worst_wins(health):
    health.finished("failed", Finding(ERROR, "non-finite"), 0)
    health.finished("bad", Finding(WARN, "short"), 0)
    assert state(health) == (ERROR, "non-finite")
    assert state(health) == (WARN, "short")
    health.finished("processed", FINE, 0)
    assert state(health) == FINE


def test_rates_are_of_the_last_seconds_and_latencies_of_answered_frames(health, clock):
    for clock.now in range(1, 11):
        for frame in range(30 if clock.now > 5 else 100):
            health.received()
            health.passed_over("dropped") if frame % 3 else health.finished(
                "processed", FINE, 0.5 if not frame else 0.02
            )
        figures = health.figures()
    assert (figures["input_hz"], figures["output_hz"]) == ("30.0", "10.0")
    assert (figures["latency_p50_ms"], figures["latency_p99_ms"]) == ("20.0", "500.0")
