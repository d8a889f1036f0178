"""Timing calls."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

Result = TypeVar("Result")


@dataclass
class Latency:
    milliseconds: list[float] = field(default_factory=list)

    def time(self, call: Callable[[], Result]) -> Result:
        start = time.perf_counter()
        result = call()
        self.milliseconds.append(1000 * (time.perf_counter() - start))
        return result

    @property
    def p50(self) -> float:
        return float(np.median(self.milliseconds))

    @property
    def p99(self) -> float:
        """A time that was really taken: with under 100 calls, the longest."""
        return float(np.percentile(self.milliseconds, 99, method="higher"))
