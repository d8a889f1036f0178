from types import SimpleNamespace

import pytest
from diagnostic_msgs.msg import DiagnosticStatus

from cgs_perception.errors import BackendError, InputError
from cgs_perception.ros.health import Health

OK = (DiagnosticStatus.OK, "ok")


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr("cgs_perception.ros.health.monotonic", lambda: clock.now)
    return clock


def state(health):
    status = health.report(lambda: "silent")
    return status.level, status.message


def test_a_camera_is_silent_only_once_the_node_has_waited_for_it(clock):
    health = Health()
    health.received(dropped_another=False)
    clock.now = 5
    assert state(health) == OK
    health.processed()
    clock.now = 7
    assert state(health) == OK
    clock.now = 9
    assert state(health) == (DiagnosticStatus.WARN, "silent")


def test_hung_inference_is_an_error_however_many_frames_arrive(clock):
    health = Health()
    for clock.now in range(12):
        health.received(dropped_another=clock.now > 1)
    assert state(health) == (DiagnosticStatus.ERROR, "no result for over 10 s")
    health.processed()
    assert state(health) == OK


def test_a_fault_between_two_reports_is_reported_once_and_the_worst_wins(clock):
    health = Health()
    health.refused(BackendError("non-finite"))
    health.refused(InputError("short"))
    assert state(health) == (DiagnosticStatus.ERROR, "refused a frame: non-finite")
    assert state(health) == (DiagnosticStatus.WARN, "refused a frame: short")
    health.processed()
    assert state(health) == OK
