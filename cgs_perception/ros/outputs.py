# rclpy is only partly typed.
# mypy: allow-untyped-calls
"""One camera's publishers. A message is made only while someone subscribes to it."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from typing import Any

import numpy as np
from rclpy.node import Node
from std_msgs.msg import Header

from cgs_perception.detections import KNOWN, Detections, Frame
from cgs_perception.media.drawing import draw
from cgs_perception.ros import messages, topics
from cgs_perception.ros.geometry import Geometry
from cgs_perception.ros.label_map import LabelMap
from cgs_perception.ros.metric_messages import to_array_3d, to_cloud, to_markers
from cgs_perception.ros.parameters import CameraParameters
from cgs_perception.ros.window import Window
from cgs_perception.ros.worker import Worker

_ALWAYS = (
    *(topics.DETECTIONS, topics.KNOWN, topics.UNKNOWN, topics.FRAME_STATUS, topics.DEBUG_IMAGE),
    *(topics.DETECTIONS_3D, topics.MARKERS, topics.OBSTACLES, topics.VIEW),
)


class Outputs:
    def __init__(
        self, held: ExitStack, node: Node, camera: str, given: CameraParameters, label_map: LabelMap | None
    ) -> None:
        self._base_frame, self._label_map = given.base_frame, label_map
        advertised = list(_ALWAYS)
        if label_map:
            from cgs_perception.ros.autoware import ROIS

            advertised.append(ROIS)
        reliable = given.output_reliability == "reliable"
        self._publishers = {each: each.of(camera)._replace(reliable=reliable).advertise(node) for each in advertised}
        for publisher in self._publishers.values():
            held.callback(node.destroy_publisher, publisher)

    def boxes(self, header: Header, found: Detections, *, even_if_empty: bool) -> None:
        known = found.kinds == KNOWN
        rows_of = {topics.DETECTIONS: np.ones_like(known), topics.KNOWN: known, topics.UNKNOWN: ~known}
        for topic, rows in rows_of.items():
            if (even_if_empty or rows.any()) and self._wanted(topic):
                self._publishers[topic].publish(messages.to_array(header, found[rows]))

    def for_planners(self, header: Header, found: Detections, window: Window, geometry: Geometry) -> None:
        """Raises an InputError if a subscriber's message needs a calibration or a pose that is missing."""
        if self._label_map:
            from cgs_perception.ros.autoware import ROIS, to_rois

            if self._wanted(ROIS):
                chosen, labels = self._label_map.select(found)
                rectified = geometry.rectify(chosen.boxes_xyxy, window)
                self._publishers[ROIS].publish(to_rois(header, rectified, chosen.scores, labels))
        placed = cache(partial(geometry.place, found, window, header.frame_id))
        base = Header(stamp=header.stamp, frame_id=self._base_frame)
        self._offer(topics.OBSTACLES, lambda: to_cloud(base, placed().footprints()))
        self._offer(topics.VIEW, lambda: to_cloud(base, geometry.far_edge(window, header.frame_id)))
        self._offer(topics.DETECTIONS_3D, lambda: to_array_3d(base, found, placed()))
        self._offer(topics.MARKERS, lambda: to_markers(base, found, placed()))

    def status(self, header: Header, name: str, state: str, reason: str) -> None:
        self._offer(topics.FRAME_STATUS, lambda: messages.to_frame_status(header, name, state, reason))

    def picture(self, header: Header, rgb: Frame, found: Detections, drawing: Worker) -> None:
        if self._wanted(topics.DEBUG_IMAGE):
            publisher = self._publishers[topics.DEBUG_IMAGE]
            drawing.submit(self, lambda: publisher.publish(messages.to_image(header, draw(rgb, found))))

    def _wanted(self, topic: topics.Topic) -> bool:
        return bool(self._publishers[topic].get_subscription_count())

    def _offer(self, topic: topics.Topic, make: Callable[[], Any]) -> None:
        if self._wanted(topic):
            self._publishers[topic].publish(make())
