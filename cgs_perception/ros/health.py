"""What became of one camera's frames."""

from collections.abc import Callable
from threading import Lock
from time import monotonic

from diagnostic_msgs.msg import DiagnosticStatus

from cgs_perception.errors import CgsError, InputError

SILENCE_S = 3.0


class Health:
    """Fed from the executor's thread and the inference thread."""

    def __init__(self) -> None:
        self.counts = dict.fromkeys(("received", "processed", "dropped", "bad", "failed"), 0)
        self._lock = Lock()
        self._heard_at = monotonic()
        self._latest: DiagnosticStatus | None = None
        """The last frame's fault. It stands until a frame works."""
        self._unreported: DiagnosticStatus | None = None

    def received(self, *, dropped_another: bool) -> None:
        self._heard_at = monotonic()
        self.counts["received"] += 1
        self.counts["dropped"] += dropped_another

    def processed(self) -> None:
        self.counts["processed"] += 1
        self._latest = None

    def refused(self, error: CgsError) -> None:
        bad = isinstance(error, InputError)
        reason = f"refused a frame: {error}"
        fault = DiagnosticStatus(level=DiagnosticStatus.WARN if bad else DiagnosticStatus.ERROR, message=reason)
        with self._lock:
            self._latest, self._unreported = fault, _worst(fault, self._unreported)
            self.counts["bad" if bad else "failed"] += 1

    def report(self, explain_silence: Callable[[], str]) -> DiagnosticStatus:
        """The worst of what happened since the last report and what is still so."""
        silence = None
        if monotonic() - self._heard_at > SILENCE_S:
            silence = DiagnosticStatus(level=DiagnosticStatus.WARN, message=explain_silence())
        with self._lock:
            worst = _worst(self._unreported, silence, self._latest)
            self._unreported = None
        return DiagnosticStatus(level=worst.level, message=worst.message)


def _worst(*faults: DiagnosticStatus | None) -> DiagnosticStatus:
    fine = DiagnosticStatus(level=DiagnosticStatus.OK, message="ok")
    return max((fault for fault in faults if fault is not None), key=lambda fault: fault.level, default=fine)
