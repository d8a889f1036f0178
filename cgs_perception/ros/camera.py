# rclpy is only partly typed.
# mypy: allow-untyped-calls
"""The way of one camera's frames, from its subscription to its outputs."""

from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic, monotonic_ns
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from rclpy.node import Node
from std_msgs.msg import Header

from cgs_perception.detections import Detections
from cgs_perception.errors import CgsError, InputError
from cgs_perception.media.encodings import decode_message
from cgs_perception.media.ignore_mask import read_ignore_mask
from cgs_perception.ros.geometry import Geometry
from cgs_perception.ros.health import FINE, Finding, Health, worst
from cgs_perception.ros.image_input import ImageInput
from cgs_perception.ros.label_map import LabelMap
from cgs_perception.ros.messages import LEVELS
from cgs_perception.ros.metres import Metres
from cgs_perception.ros.model import Model
from cgs_perception.ros.outputs import Outputs
from cgs_perception.ros.parameters import CameraParameters
from cgs_perception.ros.transforms import StaticTransforms
from cgs_perception.ros.window import Window
from cgs_perception.ros.worker import Worker
from cgs_perception.scene.pipeline import Outcome, Pipeline
from cgs_perception.scene.visibility import BLIND, DEGRADED, OK

_WARN, _ERROR = DiagnosticStatus.WARN, DiagnosticStatus.ERROR


class Camera:
    """Advertises when made, and takes images once started. What it holds goes onto the stack that it is given."""

    def __init__(
        self, held: ExitStack, node: Node, name: str, given: CameraParameters, label_map: LabelMap | None
    ) -> None:
        self._node, self._given = node, given
        self._ignore = read_ignore_mask(Path(given.ignore_mask)) if given.ignore_mask else None
        self._pipeline = Pipeline(given.tracker, frozen_after_s=given.frozen_after_s, drivable=given.drivable)
        self._outputs = Outputs(held, node, name, given, label_map)
        self.input = ImageInput(node, name, given, self._receive)
        self._name = f"{node.get_name()}: {self.input.topic}"

    def check_classes(self, classes: Collection[str]) -> None:
        if self._ignore:
            self._ignore.check_classes(classes)

    def start(
        self, held: ExitStack, model: Model, transforms: StaticTransforms, inference: Worker, drawing: Worker
    ) -> None:
        self._model, self._inference, self._drawing = model, inference, drawing
        self._geometry = Geometry(self._given, self.input, transforms)
        self.health, self._logged, self._next_turn = Health(self._given.silence_s, self._given.deadline_s), FINE, 0.0
        self._pipeline.reset()
        held.callback(self.input.close)
        self.input.follow_publishers()

    def diagnose(self, of_the_node: Finding, facts: dict[str, str]) -> DiagnosticStatus:
        """The camera's state, which is also logged whenever it changes."""
        own = self.health.report(self.input.explain_silence)
        if own != self._logged:
            self._logged, logger = own, self._node.get_logger()
            if own == FINE:
                logger.info(f"{self.input.topic}: detecting again")
            elif own.level == _WARN:
                logger.warning(f"{self.input.topic}: {own.message}")
            else:
                logger.error(f"{self.input.topic}: {own.message}")
        level, message = worst(of_the_node, own)
        values = [KeyValue(key=key, value=value) for key, value in (self.health.figures() | facts).items()]
        return DiagnosticStatus(
            name=self._name, hardware_id=self.input.topic, level=level, message=message, values=values
        )

    def _receive(self, image: Any) -> None:
        arrived = monotonic()
        self.health.received()
        if arrived < self._next_turn:
            self.health.passed_over("skipped")
            return
        if rate := self._given.max_rate_hz:  # Half a period of slack, so that jitter costs no frame.
            self._next_turn = max(self._next_turn + 1 / rate, arrived + 0.5 / rate)
        if self._inference.submit(self, partial(self._process, image, arrived)):
            self.health.passed_over("dropped")

    def _process(self, image: Any, arrived: float) -> None:
        """On an inference thread. A frame that could not be looked at gets a status, and never an empty array."""
        try:
            fate, finding, withheld = self._look(image, arrived)
            reason = "" if finding == FINE else finding.message
        except CgsError as error:
            fate, level = ("bad", _WARN) if isinstance(error, InputError) else ("failed", _ERROR)
            finding, reason, withheld = Finding(level, f"refused a frame: {error}"), str(error), []
        self.health.finished(fate, finding, monotonic() - arrived)
        state = BLIND if fate != "processed" else DEGRADED if reason else OK
        self._outputs.status(image.header, self._name, state, reason, withheld)

    def _look(self, image: Any, arrived: float) -> tuple[str, Finding, list[str]]:
        """The frame's fate, what was wrong with it, and the arrays that a degraded frame did not publish."""
        header, rgb = image.header, decode_message(image)
        window = Window.of(rgb, self._given.crop, self._geometry.turns(header.frame_id))
        part, stamp_ns = window.cut(rgb), _stamp_ns(header) or int(arrived * 1e9)
        outcome = self._pipeline.process(self._model.look, part, stamp_ns, window.mask(self._ignore), monotonic_ns())
        finding = Finding(LEVELS[outcome.visibility.state], outcome.visibility.reason or FINE.message)
        if outcome.detections is None:
            return "blind", finding, []
        if self._too_old(header, arrived):
            limit = f"{self._given.max_age_s:g} s"
            return "stale", Finding(_ERROR, f"withheld a result: its stamp is over {limit} from the node's time"), []
        found = window.to_frame(outcome.detections)
        withheld = self._outputs.boxes(header, found, even_if_empty=outcome.conclusive)
        self._outputs.pictures(header, rgb, replace(outcome, detections=found), window, self._drawing)
        # A still picture's boxes are true of that picture, but say nothing of the road: no planner gets them.
        if outcome.visibility.cause != "frozen" and (fault := self._for_planners(header, outcome, found, window)):
            finding = finding if outcome.blind else Finding(_ERROR, fault)
        if outcome.blind:
            return "blind", finding, []
        late = monotonic() - arrived > self._given.deadline_s
        return "processed", worst(finding, self.health.late) if late else finding, withheld

    def _for_planners(self, header: Header, outcome: Outcome, found: Detections, window: Window) -> str:
        """Publishes what is subscribed to. Gives what is wrong with the calibration or the pose, if anything is."""
        assert outcome.detections is not None
        assert outcome.road is not None
        try:
            rectify = partial(self._geometry.rectify, window=window)
            self._outputs.for_autoware(header, found, rectify, even_if_empty=outcome.conclusive)
            if not self._outputs.wants_metres:
                return ""
            metres = Metres(
                outcome.detections, outcome.road, window, header.frame_id, self._geometry, self._given.ground
            )
        except InputError as error:
            return f"no output for planners: {error}"
        self._outputs.in_metres(header, found, metres)
        return metres.doubt and f"no road is cleared, since {metres.doubt}"

    def _too_old(self, header: Header, arrived: float) -> bool:
        """A stamp from the future counts too: with clocks that far apart, the age is unknown."""
        if not self._given.max_age_s:
            return False
        by_stamp_s = abs(self._node.get_clock().now().nanoseconds - _stamp_ns(header)) / 1e9
        return bool(max(by_stamp_s, monotonic() - arrived) > self._given.max_age_s)


def _stamp_ns(header: Header) -> int:
    return int(header.stamp.sec * 10**9 + header.stamp.nanosec)
