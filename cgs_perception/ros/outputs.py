# rclpy is only partly typed.
# mypy: allow-untyped-calls
"""One camera's publishers. A message is made only while someone subscribes to it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from rclpy.node import Node
from std_msgs.msg import Header

from cgs_perception.detections import Detections, Floats, Frame
from cgs_perception.media import publication
from cgs_perception.media.drawing import draw_outcome
from cgs_perception.media.message_types import new, serialise
from cgs_perception.media.metric_messages import to_cloud
from cgs_perception.media.picture_messages import to_frame_status, to_image
from cgs_perception.ros import topics
from cgs_perception.ros.label_map import LabelMap
from cgs_perception.ros.parameters import CameraParameters
from cgs_perception.ros.worker import Worker
from cgs_perception.scene.metres import Metres
from cgs_perception.scene.pipeline import Outcome
from cgs_perception.scene.window import Window

_IN_METRES = (
    *(topics.DETECTIONS_3D, topics.TRACKS, topics.MARKERS),
    *(topics.OBSTACLES, topics.KEEP_OUT, topics.VIEW, topics.FREE_SPACE),
)
_IN_PIXELS = (topics.DETECTIONS, topics.KNOWN, topics.UNKNOWN, topics.FRAME_STATUS, topics.DEBUG_IMAGE, topics.SURFACES)


class Outputs:
    def __init__(
        self, held: ExitStack, node: Node, camera: str, given: CameraParameters, label_map: LabelMap | None
    ) -> None:
        self._base_frame, self._label_map = given.base_frame, label_map
        self._in_metres, self._for_autoware = list(_IN_METRES), []
        if label_map:
            from cgs_perception.ros.autoware import OBJECTS, ROIS

            self._in_metres.append(OBJECTS)
            self._for_autoware = [ROIS, OBJECTS]
        reliable = given.output_reliability == "reliable"
        self._publishers = {
            each.name: each.of(camera)._replace(reliable=reliable).advertise(node)
            for each in (*_IN_PIXELS, *_IN_METRES, *self._for_autoware)
        }
        for publisher in self._publishers.values():
            held.callback(node.destroy_publisher, publisher)

    @property
    def wants_metres(self) -> bool:
        return any(self._wanted(topic.name) for topic in self._in_metres)

    @property
    def unheard(self) -> list[str]:
        """The full names of the topics of which Autoware should take one, if it takes none."""
        replacing = self._label_map and not self._label_map.beside  # Its fusion then has no other ROIs.
        names = [topic.name for topic in self._for_autoware[: 1 if replacing else None]]
        return [] if any(map(self._wanted, names)) else [self._publishers[name].topic_name for name in names]

    def boxes(self, header: Header, found: Detections, *, conclusive: bool) -> None:
        for topic, make in publication.arrays(header, found, conclusive=conclusive):
            self._offer(topic, make)

    def rois(self, header: Header, found: Detections, rectify: Callable[[Floats], Floats], *, conclusive: bool) -> None:
        if self._label_map:
            from cgs_perception.ros.autoware import ROIS, to_rois

            if self._wanted(ROIS.name):
                chosen, labels = self._label_map.select(found)
                rois = to_rois(header, rectify(chosen.boxes_xyxy), chosen.scores, labels)
                if conclusive or rois.feature_objects:
                    self._publishers[ROIS.name].publish(rois)

    def in_metres(self, header: Header, found: Detections, metres: Metres) -> None:
        base = Header(stamp=header.stamp, frame_id=self._base_frame)
        for topic, make in publication.in_metres(base, found, metres):
            self._offer(topic, make)
        if self._label_map:
            from cgs_perception.ros.autoware import OBJECTS, to_objects

            if self._wanted(OBJECTS.name):
                objects = to_objects(base, found.scores, self._label_map.numbers(found), metres.placed)
                if metres.conclusive or objects.objects:
                    self._publishers[OBJECTS.name].publish(objects)

    def keep_out(self, stamp: Any, points: Callable[[], Floats]) -> None:
        """For a frame that gave no metres."""
        base = new("std_msgs/Header", stamp=stamp, frame_id=self._base_frame)
        self._offer(topics.KEEP_OUT.name, lambda: to_cloud(base, points()))

    def status(self, header: Header, name: str, state: str, reason: str, notes: Sequence[tuple[str, str]]) -> None:
        self._offer(topics.FRAME_STATUS.name, lambda: to_frame_status(header, name, state, reason, notes))

    def pictures(self, header: Header, rgb: Frame, outcome: Outcome, window: Window, drawing: Worker) -> None:
        """The outcome's boxes are in the frame's pixels, and its maps are of the window."""
        if surfaces := outcome.surfaces:
            self._offer(topics.SURFACES.name, lambda: to_image(header, window.labels_to_frame(surfaces.labels)))
        if self._wanted(topics.DEBUG_IMAGE.name):
            draw = partial(
                draw_outcome, rgb, outcome, lambda shares: window.points_to_frame(shares * window.shape[::-1])
            )
            drawing.submit(self, lambda: self._offer(topics.DEBUG_IMAGE.name, lambda: to_image(header, draw())))

    def _wanted(self, topic: str) -> bool:
        return bool(self._publishers[topic].get_subscription_count())

    def _offer(self, topic: str, make: Callable[[], Any]) -> None:
        if self._wanted(topic):
            self._publishers[topic].publish(serialise(make()))
