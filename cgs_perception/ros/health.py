"""What became of one camera's frames."""

from collections import deque
from collections.abc import Callable
from threading import Lock
from time import monotonic
from typing import NamedTuple

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus

_FATES = ("processed", "skipped", "dropped", "bad", "failed", "blind", "stale")
_RATE_WINDOW_S = 3.0
_LATENCIES = 300


class Finding(NamedTuple):
    """Its message holds nothing that changes from frame to frame, since every change is logged."""

    level: bytes = DiagnosticStatus.OK
    message: str = "ok"


FINE = Finding()


def worst(*findings: Finding) -> Finding:
    """Of equally bad ones, the first."""
    return max(findings, key=lambda finding: finding.level)


class Health:
    """Fed from the executor's thread and the inference thread."""

    def __init__(self, silence_s: float, deadline_s: float) -> None:
        self._silence_s, self._deadline_s = silence_s, deadline_s
        self.late = Finding(DiagnosticStatus.WARN, f"missed the deadline: no result within {deadline_s:g} s")
        self._counts = dict.fromkeys(("received", *_FATES), 0)
        self._lock = Lock()
        self._since = monotonic()
        """When the present frame, or the wait for one, began."""
        self._latest = FINE
        """The last frame's fault. It stands until a frame works."""
        self._unreported = self._reported = FINE
        self._latencies_s: deque[float] = deque(maxlen=_LATENCIES)
        self._tallies = deque([(self._since, 0, 0)])

    def received(self) -> None:
        with self._lock:
            if not self._busy():
                self._since = monotonic()
            self._counts["received"] += 1

    def passed_over(self, fate: str) -> None:
        with self._lock:
            self._counts[fate] += 1

    def finished(self, fate: str, finding: Finding, latency_s: float) -> None:
        with self._lock:
            self._counts[fate] += 1
            self._since, self._latest = monotonic(), finding
            self._unreported = worst(finding, self._unreported)
            if fate in ("processed", "stale"):
                self._latencies_s.append(latency_s)

    def has_worsened(self) -> bool:
        """Since the last report."""
        with self._lock:
            return self._finding(str).level > self._reported.level

    def report(self, explain_silence: Callable[[], str]) -> Finding:
        """The worst of what happened since the last report and what is still so."""
        with self._lock:
            self._reported, self._unreported = self._finding(explain_silence), FINE
            return self._reported

    def figures(self) -> dict[str, str]:
        with self._lock:
            counts, latencies_s, now = dict(self._counts), list(self._latencies_s), monotonic()
        while len(self._tallies) > 1 and now - self._tallies[1][0] >= _RATE_WINDOW_S:
            self._tallies.popleft()
        then, received, processed = self._tallies[0]
        self._tallies.append((now, counts["received"], counts["processed"]))
        span_s = max(now - then, 1e-3)
        measured = {
            "input_hz": (counts["received"] - received) / span_s,
            "output_hz": (counts["processed"] - processed) / span_s,
        }
        for percentile in (50, 95, 99) if latencies_s else ():
            measured[f"latency_p{percentile}_ms"] = 1000 * float(np.percentile(latencies_s, percentile))
        return {name: str(count) for name, count in counts.items()} | {name: f"{v:.1f}" for name, v in measured.items()}

    def _finding(self, explain_silence: Callable[[], str]) -> Finding:
        busy, waited_s, overdue = self._busy(), monotonic() - self._since, FINE
        if busy and waited_s > self._deadline_s:
            overdue = self.late
        elif not busy and waited_s > self._silence_s:
            level = DiagnosticStatus.ERROR if self._counts["received"] else DiagnosticStatus.WARN
            overdue = Finding(level, explain_silence())
        return worst(self._unreported, overdue, self._latest)

    def _busy(self) -> bool:
        return self._counts["received"] > sum(self._counts[fate] for fate in _FATES)
