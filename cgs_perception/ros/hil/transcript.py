"""What happened in a run. Times are in seconds on the tester's own steady clock, from the first frame."""

from dataclasses import dataclass, field
from typing import NamedTuple

from cgs_perception.detections import Detections
from cgs_perception.media.datasets import Sample
from cgs_perception.ros.hil.scenario import Fault
from cgs_perception.ros.hil.steps import ORDINARY

LEVELS = ("OK", "WARN", "ERROR", "STALE")


@dataclass
class Exchange:
    """One image, and what came back under its stamp."""

    frame: int
    sent_s: float
    role: str = ORDINARY
    fault: Fault | None = None
    frame_id: str = ""
    sample: Sample | None = None
    answered_s: float | None = None
    boxes: int = 0
    found: Detections | None = None
    """Kept only for a labelled frame."""
    refusal: str | None = None

    @property
    def latency_ms(self) -> float | None:
        return None if self.answered_s is None else 1000 * (self.answered_s - self.sent_s)


class Diagnosis(NamedTuple):
    time_s: float
    level: int
    message: str

    def __str__(self) -> str:
        return f"{LEVELS[self.level]} ({self.message})" if self.level else LEVELS[0]


@dataclass
class Transcript:
    exchanges: list[Exchange] = field(default_factory=list)
    diagnoses: list[Diagnosis] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    """The node's known classes."""
    bad_answers: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """Frames of the source that could not be sent."""
    stopped: str | None = None
    """Why the run ended early."""
    duration_s: float = 0

    @property
    def ordinary(self) -> list[Exchange]:
        return [each for each in self.exchanges if each.role == ORDINARY]

    def span(self, fault: Fault) -> tuple[float, float] | None:
        """When a fault began and ended; None if the run never came to it."""
        times = [each.sent_s for each in self.exchanges if each.fault == fault]
        return (times[0] - (fault.seconds if fault.kind == "dropout" else 0), times[-1]) if times else None
