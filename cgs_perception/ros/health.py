"""What became of one camera's frames."""

from collections.abc import Callable
from threading import Lock
from time import monotonic

from diagnostic_msgs.msg import DiagnosticStatus

from cgs_perception.errors import CgsError, InputError

_FATES = ("processed", "dropped", "bad", "failed")
SILENCE_S = 3.0
"""Idle for longer, the node says that no images arrive."""
STALL_S = 10.0
"""Busy with one frame for longer, it says that inference stands still."""


class Health:
    """Fed from the executor's thread and the inference thread."""

    def __init__(self) -> None:
        self.counts = dict.fromkeys(("received", *_FATES), 0)
        self._lock = Lock()
        self._since = monotonic()
        """When the present frame, or the wait for one, began."""
        self._latest: DiagnosticStatus | None = None
        """The last frame's fault. It stands until a frame works."""
        self._unreported: DiagnosticStatus | None = None

    def received(self, *, dropped_another: bool) -> None:
        with self._lock:
            if not self._busy():
                self._since = monotonic()
            self.counts["received"] += 1
            self.counts["dropped"] += dropped_another

    def processed(self) -> None:
        self._finished("processed", None)

    def refused(self, error: CgsError) -> None:
        bad = isinstance(error, InputError)
        level = DiagnosticStatus.WARN if bad else DiagnosticStatus.ERROR
        self._finished("bad" if bad else "failed", DiagnosticStatus(level=level, message=f"refused a frame: {error}"))

    def report(self, explain_silence: Callable[[], str]) -> DiagnosticStatus:
        """The worst of what happened since the last report and what is still so."""
        with self._lock:
            busy, waited_s, overdue = self._busy(), monotonic() - self._since, None
            if busy and waited_s > STALL_S:
                overdue = DiagnosticStatus(level=DiagnosticStatus.ERROR, message=f"no result for over {STALL_S:g} s")
            elif not busy and waited_s > SILENCE_S:
                overdue = DiagnosticStatus(level=DiagnosticStatus.WARN, message=explain_silence())
            worst = _worst(self._unreported, overdue, self._latest)
            self._unreported = None
        return DiagnosticStatus(level=worst.level, message=worst.message)

    def _busy(self) -> bool:
        return self.counts["received"] > sum(self.counts[fate] for fate in _FATES)

    def _finished(self, fate: str, fault: DiagnosticStatus | None) -> None:
        with self._lock:
            self.counts[fate] += 1
            self._since, self._latest = monotonic(), fault
            if fault is not None:
                self._unreported = _worst(fault, self._unreported)


def _worst(*faults: DiagnosticStatus | None) -> DiagnosticStatus:
    fine = DiagnosticStatus(level=DiagnosticStatus.OK, message="ok")
    return max((fault for fault in faults if fault is not None), key=lambda fault: fault.level, default=fine)
