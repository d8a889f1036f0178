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
from cgs_perception.media.publication import status_notes
from cgs_perception.ros.health import FINE, Finding, Health, worst
from cgs_perception.ros.image_input import ImageInput
from cgs_perception.ros.label_map import LabelMap
from cgs_perception.ros.messages import LEVELS
from cgs_perception.ros.model import Model
from cgs_perception.ros.outputs import Outputs
from cgs_perception.ros.parameters import CameraParameters
from cgs_perception.ros.worker import Worker
from cgs_perception.scene.calibration import Calibration
from cgs_perception.scene.metres import Metres, curtain
from cgs_perception.scene.pipeline import Outcome, Pipeline
from cgs_perception.scene.sensors import Sensors
from cgs_perception.scene.stamps import stamp_ns_of
from cgs_perception.scene.surveyor import Surveyor
from cgs_perception.scene.visibility import BLIND, DEGRADED, OK
from cgs_perception.scene.window import Window, WindowLens

_WARN, _ERROR = DiagnosticStatus.WARN, DiagnosticStatus.ERROR
_DISCOVERY_S = 10.0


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

    def start(self, held: ExitStack, model: Model, sensors: Sensors, inference: Worker, drawing: Worker) -> None:
        self._model, self._inference, self._drawing = model, inference, drawing
        self._calibration = Calibration(self.input.topic, self.input.info_topic, self._given.pixels)
        self._surveyor = Surveyor(self._given.mount, self._given.ground, sensors)
        self._started_at = self._answered_at = monotonic()
        self.health, self._logged, self._next_turn = Health(self._given.silence_s, self._given.deadline_s), FINE, 0.0
        self._pipeline.reset()
        held.callback(self.input.close)
        self.input.follow_publishers()

    def watch(self) -> None:
        self.input.follow_publishers()
        self.input.follow_depth(self._surveyor.depths.append)
        if monotonic() - self._answered_at > self._given.silence_s:
            self._keep_out(self._node.get_clock().now().to_msg())

    def diagnose(self, of_the_node: Finding, facts: dict[str, str]) -> DiagnosticStatus:
        """The camera's state, which is also logged whenever it changes."""
        own = self.health.report(self.input.explain_silence)
        if monotonic() - self._started_at > _DISCOVERY_S and (unheard := self._outputs.unheard):
            own = worst(own, Finding(_WARN, f"Autoware does not listen: no one subscribes to {' or '.join(unheard)}"))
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
        self._gave_metres = False
        try:
            fate, finding, notes = self._look(image, arrived)
            reason = "" if finding == FINE else finding.message
        except CgsError as error:
            fate, level = ("bad", _WARN) if isinstance(error, InputError) else ("failed", _ERROR)
            finding, reason, notes = Finding(level, f"refused a frame: {error}"), str(error), []
        if not self._gave_metres:
            self._keep_out(image.header.stamp)
        self._answered_at = monotonic()
        self.health.finished(fate, finding, self._answered_at - arrived)
        state = BLIND if fate != "processed" else DEGRADED if reason else OK
        self._outputs.status(image.header, self._name, state, reason, notes)

    def _look(self, image: Any, arrived: float) -> tuple[str, Finding, list[tuple[str, str]]]:
        """The frame's fate, what was wrong with it, and the notes for its status."""
        header, rgb, stamp_ns = image.header, decode_message(image), stamp_ns_of(image) or int(arrived * 1e9)
        window = Window.of(rgb, self._given.crop, self._turns(header.frame_id, stamp_ns))
        mask = window.mask(self._ignore)
        outcome = self._pipeline.process(self._model.look, window.cut(rgb), stamp_ns, mask, monotonic_ns())
        finding = Finding(LEVELS[outcome.visibility.state], outcome.visibility.reason or FINE.message)
        if outcome.detections is None:
            return "blind", finding, []
        if self._too_old(stamp_ns_of(image), arrived):
            limit = f"{self._given.max_age_s:g} s"
            return "stale", Finding(_ERROR, f"withheld a result: its stamp is over {limit} from the node's time"), []
        found, metres = window.to_frame(outcome.detections), None
        self._outputs.boxes(header, found, conclusive=outcome.conclusive)
        # A still picture's boxes are true of that picture, but say nothing of the road: no planner gets them.
        if outcome.visibility.cause != "frozen":
            metres, fault = self._for_planners(header, stamp_ns, outcome, found, window)
            finding = finding if outcome.blind else worst(fault, finding)
        self._outputs.pictures(header, rgb, replace(outcome, detections=found, metres=metres), window, self._drawing)
        if outcome.blind:
            return "blind", finding, []
        late = monotonic() - arrived > self._given.deadline_s
        notes = status_notes(found, conclusive=outcome.conclusive)
        return "processed", worst(finding, self.health.late) if late else finding, notes

    def _for_planners(
        self, header: Header, stamp_ns: int, outcome: Outcome, found: Detections, window: Window
    ) -> tuple[Metres | None, Finding]:
        """Publishes what is subscribed to, and finds what is wrong with the calibration, the pose or the lidar."""
        assert outcome.detections is not None
        assert outcome.road is not None
        calibrated = partial(self._calibration.camera, self.input.info, window.frame)
        try:
            self._outputs.rois(header, found, lambda boxes: calibrated().rectify(boxes), conclusive=outcome.conclusive)
            if not self._outputs.wants_metres:
                return None, FINE
            lens = WindowLens(calibrated(), window)
            metres = self._surveyor.measure(
                outcome.detections, outcome.road, lens, lens.camera, header.frame_id, stamp_ns
            )
        except InputError as error:
            return None, Finding(_ERROR, f"no output for planners: {error}")
        self._outputs.in_metres(header, found, metres)
        self._gave_metres = True
        if metres.doubt:
            return metres, Finding(_ERROR, f"no road is cleared, since {metres.doubt}")
        return metres, Finding(_WARN, metres.advice) if metres.advice else FINE

    def _keep_out(self, stamp: Any) -> None:
        self._outputs.keep_out(stamp, lambda: curtain(self._given.ground, self._surveyor.last_pose))

    def _turns(self, frame_id: str, stamp_ns: int) -> int:
        """How the camera is mounted. Without a pose, it is taken to be upright."""
        try:
            return self._surveyor.pose(frame_id, stamp_ns).turns
        except InputError:
            return 0

    def _too_old(self, stamp_ns: int, arrived: float) -> bool:
        """A stamp from the future counts too: with clocks that far apart, the age is unknown."""
        if not self._given.max_age_s:
            return False
        by_stamp_s = abs(self._node.get_clock().now().nanoseconds - stamp_ns) / 1e9
        return bool(max(by_stamp_s, monotonic() - arrived) > self._given.max_age_s)
