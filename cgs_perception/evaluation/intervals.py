"""95 % confidence intervals for counts made frame by frame.

Boxes of one frame are not independent, so frames are resampled. Resampling alone claims certainty where nothing or
everything happened, so each interval is widened to hold the exact one for independent events.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from cgs_perception.detections import Floats

_TAILS = (0.025, 0.975)
_RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


class FrameBootstrap:
    def __init__(self, frames: int) -> None:
        draws = np.random.default_rng(0).multinomial(frames, np.full(frames, 1 / frames), _RESAMPLES)
        self._weights = draws.astype(np.float32)

    def share(self, hits: Floats, totals: Floats) -> Estimate | None:
        """Hits over totals, both (F,); None if there was nothing to hit."""
        count, total = int(hits.sum()), int(totals.sum())
        if not total:
            return None
        drawn = self._sums(totals)
        low = stats.beta.ppf(_TAILS[0], count, total - count + 1) if count else 0.0
        high = stats.beta.ppf(_TAILS[1], count + 1, total - count) if count < total else 1.0
        return _widest(count / total, self._sums(hits)[drawn > 0] / drawn[drawn > 0], low, high)

    def rate(self, events: Floats) -> Estimate:
        """Events a frame, from the (F,) counts."""
        count, frames = int(events.sum()), len(events)
        low = stats.gamma.ppf(_TAILS[0], count) if count else 0.0
        high = stats.gamma.ppf(_TAILS[1], count + 1)
        return _widest(count / frames, self._sums(events) / frames, low / frames, high / frames)

    def _sums(self, counts: Floats) -> Floats:
        return np.asarray(self._weights @ counts.astype(np.float32))


def _widest(value: float, resampled: Floats, low: float, high: float) -> Estimate:
    lower, upper = np.quantile(resampled, _TAILS).tolist()
    return Estimate(value, float(min(low, lower)), float(max(high, upper)))
