"""What only a new process can mend ends this one, with a status that the launch file restarts it on."""

import signal

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from ros.harness import DEADLINE_S, raw, scene
from ros.scripted_node import CRASH, CUDA_FAULT, DEAD_HANG, HANG

from cgs_perception.ros import topics
from cgs_perception.ros.main import CRASHED


@pytest.mark.parametrize(
    ("cue", "reason"),
    [(CRASH, "an illegal memory access"), (CUDA_FAULT, "the cuda back end failed"), (HANG, "inference hangs")],
)
def test_a_crash_a_cuda_fault_or_a_hang_is_reported_and_ends_the_process(rig, cue, reason):
    rig.start(hang_s=1 if cue == HANG else 600).ask(raw(scene()))
    rig.send(raw(scene(cue=cue)))
    assert rig.process.wait(DEADLINE_S) == CRASHED
    rig.process = None
    assert reason in rig.log
    rig.shown(DiagnosticStatus.ERROR, reason)
    assert len(rig.heard[topics.DETECTIONS]) == 1


@pytest.mark.slow
def test_a_hang_that_stops_every_python_thread_still_ends_the_process(rig):
    rig.start(hang_s=1).ask(raw(scene()))
    rig.send(raw(scene(cue=DEAD_HANG)))
    assert rig.process.wait(DEADLINE_S) == -signal.SIGALRM
