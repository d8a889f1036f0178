# rclpy is only partly typed.
# mypy: allow-untyped-calls
"""One camera's publishers. A message is made only while someone subscribes to it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
from rclpy.node import Node
from std_msgs.msg import Header

from cgs_perception.detections import KNOWN, Detections, Floats, Frame
from cgs_perception.media.drawing import draw_outcome
from cgs_perception.ros import messages, topics
from cgs_perception.ros.label_map import LabelMap
from cgs_perception.ros.metres import Metres
from cgs_perception.ros.metric_messages import to_array_3d, to_cloud, to_grid, to_markers
from cgs_perception.ros.parameters import CameraParameters
from cgs_perception.ros.window import Window
from cgs_perception.ros.worker import Worker
from cgs_perception.scene.pipeline import Outcome

_IN_METRES = (topics.DETECTIONS_3D, topics.MARKERS, topics.OBSTACLES, topics.VIEW, topics.FREE_SPACE)
_ALWAYS = (
    *(topics.DETECTIONS, topics.KNOWN, topics.UNKNOWN, topics.FRAME_STATUS, topics.DEBUG_IMAGE),
    *(topics.SURFACES, *_IN_METRES),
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

    def boxes(self, header: Header, found: Detections, *, even_if_empty: bool) -> list[str]:
        """Gives the names of the topics that were withheld for being empty."""
        known = found.kinds == KNOWN
        rows_of = {topics.DETECTIONS: np.ones_like(known), topics.KNOWN: known, topics.UNKNOWN: ~known}
        for topic, rows in rows_of.items():
            if (even_if_empty or rows.any()) and self._wanted(topic):
                self._publishers[topic].publish(messages.to_array(header, found[rows]))
        return [topic.name for topic, rows in rows_of.items() if not (even_if_empty or rows.any())]

    def for_autoware(
        self, header: Header, found: Detections, rectify: Callable[[Floats], Floats], *, even_if_empty: bool
    ) -> None:
        if self._label_map:
            from cgs_perception.ros.autoware import ROIS, to_rois

            if self._wanted(ROIS):
                chosen, labels = self._label_map.select(found)
                rois = to_rois(header, rectify(chosen.boxes_xyxy), chosen.scores, labels)
                if even_if_empty or rois.feature_objects:
                    self._publishers[ROIS].publish(rois)

    @property
    def wants_metres(self) -> bool:
        return any(map(self._wanted, _IN_METRES))

    def in_metres(self, header: Header, found: Detections, metres: Metres) -> None:
        base, placed = Header(stamp=header.stamp, frame_id=self._base_frame), metres.placed
        if self._wanted(topics.OBSTACLES) and (metres.conclusive or len(metres.obstacles)):
            self._publishers[topics.OBSTACLES].publish(to_cloud(base, metres.obstacles))
        if metres.conclusive:
            self._offer(topics.VIEW, lambda: to_cloud(base, metres.far_edge()))
        if metres.conclusive or len(placed):
            self._offer(topics.DETECTIONS_3D, lambda: to_array_3d(base, found, placed))
        self._offer(topics.FREE_SPACE, lambda: to_grid(base, metres.grid(), metres.view.origin, metres.view.cell_m))
        self._offer(topics.MARKERS, lambda: to_markers(base, found, placed))

    def status(self, header: Header, name: str, state: str, reason: str, withheld: Sequence[str] = ()) -> None:
        self._offer(topics.FRAME_STATUS, lambda: messages.to_frame_status(header, name, state, reason, withheld))

    def pictures(self, header: Header, rgb: Frame, outcome: Outcome, window: Window, drawing: Worker) -> None:
        """The outcome's boxes are in the frame's pixels, and its maps are of the window."""
        if surfaces := outcome.surfaces:
            self._offer(topics.SURFACES, lambda: messages.to_image(header, window.labels_to_frame(surfaces.labels)))
        if self._wanted(topics.DEBUG_IMAGE):
            publisher = self._publishers[topics.DEBUG_IMAGE]
            draw = partial(
                draw_outcome, rgb, outcome, lambda shares: window.points_to_frame(shares * window.shape[::-1])
            )
            drawing.submit(self, lambda: publisher.publish(messages.to_image(header, draw())))

    def _wanted(self, topic: topics.Topic) -> bool:
        return bool(self._publishers[topic].get_subscription_count())

    def _offer(self, topic: topics.Topic, make: Callable[[], Any]) -> None:
        if self._wanted(topic):
            self._publishers[topic].publish(make())
