"""The transforms of /tf_static and /tf. It takes the messages of rclpy or of a bag, and needs no ROS."""

from collections import defaultdict, deque
from typing import Any

import numpy as np

from cgs_perception.detections import Floats
from cgs_perception.errors import InputError
from cgs_perception.scene.pose import transform_matrix
from cgs_perception.scene.stamps import nearest

_HISTORY = 500
_SLACK_S = 0.2


class Transforms:
    def __init__(self) -> None:
        self._fixed: dict[str, Any] = {}
        self._moving: defaultdict[str, deque[Any]] = defaultdict(lambda: deque(maxlen=_HISTORY))
        self._fixed_chains: dict[tuple[str, str], Floats] = {}
        self.lacking = False
        """Set by whoever needed a link that /tf_static lacks. Listening to /tf costs time, so the node waits for it."""

    def add_fixed(self, message: Any) -> None:
        self._fixed |= {each.child_frame_id.lstrip("/"): each for each in message.transforms}
        self._fixed_chains = {}

    def add_moving(self, message: Any) -> None:
        for each in message.transforms:
            self._moving[each.child_frame_id.lstrip("/")].append(each)

    def between(self, source: str, target: str, stamp_ns: int) -> Floats:
        """The 4×4 matrix that takes points from `source` to `target`."""
        chains = self._fixed_chains
        if (source, target) in chains:
            return chains[source, target]
        for time_ns in (None, stamp_ns):
            from_source, from_target = self._ancestors(source, time_ns), self._ancestors(target, time_ns)
            if (common := next((frame for frame in from_source if frame in from_target), None)) is not None:
                matrix = np.asarray(np.linalg.inv(from_target[common]) @ from_source[common])
                return chains.setdefault((source, target), matrix) if time_ns is None else matrix
        raise InputError(f"/tf_static does not link {source!r} to {target!r}, nor does /tf at that time")

    def _ancestors(self, frame: str, stamp_ns: int | None) -> dict[str, Floats]:
        frame = frame.lstrip("/")
        matrices: dict[str, Floats] = {frame: np.eye(4)}
        while (link := self._link(frame, stamp_ns)) and (parent := link.header.frame_id.lstrip("/")) not in matrices:
            shift, turn = link.transform.translation, link.transform.rotation
            matrix = transform_matrix((shift.x, shift.y, shift.z), (turn.x, turn.y, turn.z, turn.w))
            matrices[parent], frame = matrix @ matrices[frame], parent
        return matrices

    def _link(self, frame: str, stamp_ns: int | None) -> Any:
        if frame in self._fixed or stamp_ns is None:
            return self._fixed.get(frame)
        return nearest(self._moving.get(frame, ()), stamp_ns, _SLACK_S)
