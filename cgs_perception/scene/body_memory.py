"""The outline of the vehicle's own body over the last seconds, so that one misjudged frame does not move it."""

from collections import deque

import numpy as np

from cgs_perception.decision.own_body import COLUMNS
from cgs_perception.detections import Floats

_KEPT, _EVERY_S = 15, 0.15


class BodyMemory:
    """It remembers only what the road network called `body`. What merely stands still never becomes a part of it."""

    def __init__(self) -> None:
        self._outlines: deque[Floats] = deque(maxlen=_KEPT)
        self._stamp_ns = 0
        self.outline: Floats = np.ones(COLUMNS, np.float32)

    def add(self, outline: Floats, stamp_ns: int) -> None:
        if not self._outlines or stamp_ns - self._stamp_ns >= _EVERY_S * 1e9:
            self._outlines.append(outline)
            self._stamp_ns, self.outline = stamp_ns, np.sort(self._outlines, 0)[(len(self._outlines) - 1) // 2]
