# rclpy is only partly typed.
# mypy: allow-untyped-calls
"""The lifecycle node. Configured, it holds the model; active, it takes images."""

import traceback
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType  # type: ignore[attr-defined]
from rclpy.duration import Duration
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from std_msgs.msg import Header
from vision_msgs.msg import VisionInfo

from cgs_perception.detector import Detector
from cgs_perception.errors import CgsError, InputError
from cgs_perception.ros import NODE_NAME, topics
from cgs_perception.ros.camera import Camera
from cgs_perception.ros.declaration import declare_parameters
from cgs_perception.ros.health import FINE, Finding, worst
from cgs_perception.ros.label_map import LabelMap
from cgs_perception.ros.messages import to_label_info
from cgs_perception.ros.model import InferenceLostError, Model, labels_of
from cgs_perception.ros.parameters import LIVE, parse_parameters
from cgs_perception.ros.sensor_input import SensorInput
from cgs_perception.ros.swap_record import SwapRecord
from cgs_perception.ros.worker import Worker

WATCH_PERIOD_S = 0.1
DIAGNOSTICS_PERIOD_S = 1.0


def explain(error: Exception) -> str:
    """One line for a failure that was foreseen, the traceback for any other."""
    foreseen = isinstance(error, CgsError | InferenceLostError | OSError)
    return str(error) if foreseen else "".join(traceback.format_exception(error))


class DetectorNode(LifecycleNode):
    def __init__(self) -> None:
        super().__init__(NODE_NAME, automatically_declare_parameters_from_overrides=True)
        self.parameters, self._camera_parameters = declare_parameters(self)
        self._diagnostics = topics.DIAGNOSTICS.advertise(self)
        self._label_info = topics.LABEL_INFO.advertise(self)
        self._vision_info = topics.VISION_INFO.advertise(self)
        self._sensor_input = SensorInput(self)
        self._swaps = SwapRecord(self.get_fully_qualified_name(), self.parameters.bundle)
        lost = self._swaps.lost() if self.parameters.allow_bundle_swap else ""
        self._lost_swap = Finding(DiagnosticStatus.WARN, lost) if lost else FINE
        if lost:
            self.get_logger().warning(lost)
        self._model: Model | None = None
        self._cameras: list[Camera] = []
        self._started: list[Camera] = []
        self._bundles_run = 0
        # What each state holds, released in reverse on leaving it.
        self._configured, self._active = ExitStack(), ExitStack()
        self.add_on_set_parameters_callback(self._on_parameters)

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._enter(self._configure, self._configured)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._enter(self._activate, self._active)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._active.close()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.release()
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_cleanup

    def release(self) -> None:
        self._active.close()
        self._configured.close()
        if self.parameters.allow_bundle_swap:
            self._swaps.forget()

    def report_crash(self, error: Exception) -> None:
        self.get_logger().fatal(explain(error))
        self._trouble = Finding(DiagnosticStatus.ERROR, f"the node is ending: {error}")
        self._diagnose()
        self._diagnostics.wait_for_all_acked(Duration(seconds=1))

    def _enter(self, step: Callable[[ExitStack], None], held: ExitStack) -> TransitionCallbackReturn:
        try:
            step(held)
        except Exception as error:  # rclpy would swallow it without a word.
            self.get_logger().fatal(explain(error))
            held.close()
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _configure(self, held: ExitStack) -> None:
        given, self._label_map = self.parameters, None
        if given.autoware != "none":
            self._label_map = LabelMap(Path(given.label_map).expanduser(), beside=given.autoware == "beside")
        held.callback(self._cameras.clear)
        self._cameras += [
            Camera(held, self, name, own, self._label_map) for name, own in self._camera_parameters.items()
        ]
        self.get_logger().info("loading the model; a first start also builds its back end, which can take minutes")
        self._model = Model(held, given, self._check)
        held.callback(setattr, self, "_model", None)
        self._took_over(self._model.detector)
        self._every(held, WATCH_PERIOD_S, self._watch_loading)

    def _activate(self, held: ExitStack) -> None:
        assert self._model is not None
        self._workers = inference, drawing = Worker("inference", self._model.threads), Worker("drawing")
        held.callback(self._model.stop_checking)
        held.callback(drawing.stop)
        held.callback(inference.stop)
        held.callback(self._started.clear)
        held.callback(self._sensor_input.close)
        self._sensor_input.follow_publishers()
        for camera in self._cameras:
            camera.start(held, self._model, self._sensor_input.sensors, inference, drawing)
            self._started.append(camera)
        self._every(held, WATCH_PERIOD_S, self._watch)
        self._every(held, DIAGNOSTICS_PERIOD_S, self._diagnose)
        self.get_logger().info(f"active on {', '.join(camera.input.topic for camera in self._cameras)}")

    def _every(self, held: ExitStack, period_s: float, callback: Callable[[], None]) -> None:
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # Simulated time may stand still.
        held.callback(self.destroy_timer, self.create_timer(period_s, callback, clock=steady))

    def _check(self, detector: Detector) -> None:
        if self._label_map:
            self._label_map.check_classes(labels_of(detector))
        for camera in self._cameras:
            camera.check_classes(detector.classes)

    def _on_parameters(self, changes: list[Any]) -> SetParametersResult:
        try:
            values = {each.name: each.value for each in changes if each.name in LIVE}
            wanted = parse_parameters(self.parameters.model_dump() | values)
            if wanted.bundle != self.parameters.bundle:
                if not wanted.allow_bundle_swap:
                    raise InputError("the bundle is fixed, unless the node is started with allow_bundle_swap")
                if self._model:
                    self._model.prepare(wanted)
        except Exception as error:  # Whatever is wrong with a bundle, the running one must carry on.
            self.get_logger().warning(f"refused a parameter: {explain(error)}")
            return SetParametersResult(successful=False, reason=str(error))
        self.parameters = wanted
        if self._model and self._model.detector.settings != wanted.settings:
            self._model.detector.settings = wanted.settings
            self._announce(self._model.detector)
        return SetParametersResult(successful=True)

    def _watch_loading(self) -> None:
        try:
            if self._model and self._model.swap_if_ready():
                self._took_over(self._model.detector)
                self._lost_swap = FINE
                self._note_swap()
        except Exception as error:  # As above.
            failed = f"kept the running bundle, since {self.parameters.bundle} did not load"
            self.get_logger().error(f"{failed}: {explain(error)}")
            self._trouble = Finding(DiagnosticStatus.WARN, f"{failed}: {error}")
            self.parameters = self.parameters.model_copy(update={"bundle": self._running_bundle})
            self.set_parameters([Parameter("bundle", value=self._running_bundle)])

    def _note_swap(self) -> None:
        try:
            self._swaps.note(self.parameters.bundle)
        except (CgsError, OSError) as error:
            self.get_logger().warning(f"a restart will not be able to report this swap: {error}")

    def _took_over(self, detector: Detector) -> None:
        name, backend, bundle = detector.bundle.manifest.detector.name, detector.backend.name, str(detector.bundle.path)
        self.get_logger().info(f"detector {name}, bundle {bundle}, back end {backend} ({detector.backend_reason})")
        self._facts, self._trouble = {"backend": backend, "bundle": bundle}, FINE
        self._running_bundle = self.parameters.bundle
        self._bundles_run += 1
        self._announce(detector)

    def _announce(self, detector: Detector) -> None:
        header, bundle = self._header(), detector.bundle
        self._label_info.publish(to_label_info(header, labels_of(detector), detector.thresholds.known))
        info = VisionInfo(header=header, method=f"{detector.settings.method} on {bundle.manifest.detector.name}")
        info.database_location, info.database_version = str(bundle.path), self._bundles_run
        self._vision_info.publish(info)

    def _watch(self) -> None:
        """A crashed or hung thread ends the process, rather than leaving a node that looks alive."""
        assert self._model is not None
        self._model.check_for_hang()
        for worker in self._workers:
            worker.check()
        self._sensor_input.follow_publishers()
        for camera in self._started:
            camera.watch()
        if any(camera.health.has_worsened() for camera in self._started):
            self._diagnose()

    def _diagnose(self) -> None:
        statuses = [camera.diagnose(worst(self._trouble, self._lost_swap), self._facts) for camera in self._started]
        self._diagnostics.publish(DiagnosticArray(header=self._header(), status=statuses))
        self._trouble = FINE

    def _header(self) -> Header:
        return Header(stamp=self.get_clock().now().to_msg())
