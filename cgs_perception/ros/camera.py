# rclpy is only partly typed.
# mypy: allow-untyped-calls
"""Everything that belongs to one camera: its input, its outputs and its health."""

from collections.abc import Callable
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from rclpy.node import Node
from std_msgs.msg import Header

from cgs_perception.detections import Detections, Frame
from cgs_perception.errors import CgsError
from cgs_perception.media.drawing import draw
from cgs_perception.ros import messages, topics
from cgs_perception.ros.health import Health
from cgs_perception.ros.image_input import ImageInput
from cgs_perception.ros.worker import Worker


class Camera:
    """Advertises when made, and takes images between `start` and `stop`."""

    def __init__(self, node: Node, detect: Callable[[Frame], Detections]) -> None:
        self._node = node
        self._detect = detect
        self._arrays = [topic.advertise(node) for topic in (topics.DETECTIONS, topics.KNOWN, topics.UNKNOWN)]
        self._frame_status = topics.FRAME_STATUS.advertise(node)
        self._debug_image = topics.DEBUG_IMAGE.advertise(node)

    def start(self, inference: Worker, drawing: Worker) -> None:
        self._inference, self._drawing = inference, drawing
        self._health = Health()
        self._logged = "ok"
        self.input = ImageInput(self._node, self._receive)
        self._name = f"{self._node.get_name()}: {self.input.topic}"

    def stop(self) -> None:
        self.input.close()

    def close(self) -> None:
        for publisher in (*self._arrays, self._frame_status, self._debug_image):
            self._node.destroy_publisher(publisher)

    def diagnose(self) -> DiagnosticStatus:
        """The camera's state, which is also logged whenever it changes."""
        status = self._health.report(self.input.explain_silence)
        status.name = self._name
        status.values = [KeyValue(key=key, value=str(count)) for key, count in self._health.counts.items()]
        if status.message != self._logged:
            self._logged = status.message
            if status.level == DiagnosticStatus.OK:
                self._node.get_logger().info(f"{self.input.topic}: detecting again")
            elif status.level == DiagnosticStatus.WARN:
                self._node.get_logger().warning(status.message)
            else:
                self._node.get_logger().error(status.message)
        return status

    def _receive(self, image: Any) -> None:
        self._health.received(dropped_another=self._inference.submit(self, partial(self._process, image)))

    def _process(self, image: Any) -> None:
        """On the inference thread. A frame that could not be looked at gets a status, and never an empty array."""
        try:
            rgb = messages.decode(image)
            found = self._detect(rgb)
        except CgsError as error:
            self._health.refused(error)
            self._frame_status.publish(messages.to_frame_status(image.header, self._name, str(error)))
            return
        for publisher, array in zip(self._arrays, messages.to_arrays(image.header, found), strict=True):
            publisher.publish(array)
        self._health.processed()
        self._frame_status.publish(messages.to_frame_status(image.header, self._name, None))
        if self._debug_image.get_subscription_count():
            self._drawing.submit(self, partial(self._draw, image.header, rgb, found))

    def _draw(self, header: Header, rgb: Frame, found: Detections) -> None:
        self._debug_image.publish(messages.to_image(header, draw(rgb, found)))
