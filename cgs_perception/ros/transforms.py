"""The fixed transforms of /tf_static. tf2_ros would also listen to all of /tf, in Python."""

import numpy as np
from tf2_msgs.msg import TFMessage

from cgs_perception.detections import Floats
from cgs_perception.errors import InputError
from cgs_perception.scene.pose import transform_matrix

_Link = tuple[str, tuple[float, float, float], tuple[float, float, float, float]]


class StaticTransforms:
    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}
        self.version = 0

    def add(self, message: TFMessage) -> None:
        for each in message.transforms:
            shift, turn = each.transform.translation, each.transform.rotation
            link = each.header.frame_id.lstrip("/"), (shift.x, shift.y, shift.z), (turn.x, turn.y, turn.z, turn.w)
            self._links[each.child_frame_id.lstrip("/")] = link
        self.version += 1

    def between(self, source: str, target: str) -> Floats:
        """The 4×4 matrix that takes points from `source` to `target`."""
        from_source, from_target = self._ancestors(source), self._ancestors(target)
        common = next((frame for frame in from_source if frame in from_target), None)
        if common is None:
            raise InputError(f"/tf_static does not link {source!r} to {target!r}, and height_m is not set")
        return np.asarray(np.linalg.inv(from_target[common]) @ from_source[common])

    def _ancestors(self, frame: str) -> dict[str, Floats]:
        frame = frame.lstrip("/")
        matrices: dict[str, Floats] = {frame: np.eye(4)}
        while (link := self._links.get(frame)) and link[0] not in matrices:
            matrices[link[0]] = transform_matrix(*link[1:]) @ matrices[frame]
            frame = link[0]
        return matrices
