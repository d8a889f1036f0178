# rclpy is only partly typed.
# mypy: allow-untyped-calls
"""The lifecycle node. Configured, it holds the model; active, it takes images."""

import traceback
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray, KeyValue
from rclpy.clock import Clock, ClockType  # type: ignore[attr-defined]
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from std_msgs.msg import Header
from vision_msgs.msg import VisionInfo

from cgs_perception.detector import Detector
from cgs_perception.errors import CgsError
from cgs_perception.media.ignore_mask import read_ignore_mask
from cgs_perception.ros import NODE_NAME, topics
from cgs_perception.ros.camera import Camera
from cgs_perception.ros.declaration import declare_parameters
from cgs_perception.ros.messages import to_label_info
from cgs_perception.ros.worker import Worker

WATCH_PERIOD_S = 0.1
DIAGNOSTICS_PERIOD_S = 1.0


class DetectorNode(LifecycleNode):
    def __init__(self) -> None:
        super().__init__(NODE_NAME, automatically_declare_parameters_from_overrides=True)
        self.parameters = declare_parameters(self)
        self._diagnostics = topics.DIAGNOSTICS.advertise(self)
        self._label_info = topics.LABEL_INFO.advertise(self)
        self._vision_info = topics.VISION_INFO.advertise(self)
        # What each state holds, released in reverse on leaving it.
        self._configured, self._active = ExitStack(), ExitStack()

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

    def _enter(self, step: Callable[[ExitStack], None], held: ExitStack) -> TransitionCallbackReturn:
        try:
            step(held)
        except Exception as error:  # rclpy would swallow it without a word.
            self.get_logger().fatal(str(error) if isinstance(error, CgsError | OSError) else traceback.format_exc())
            held.close()
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _configure(self, held: ExitStack) -> None:
        given = self.parameters
        ignore = read_ignore_mask(Path(given.ignore_mask).expanduser()) if given.ignore_mask else None
        self.get_logger().info("loading the model; a first start also builds its back end, which can take minutes")
        bundle = Path(given.bundle).expanduser() if given.bundle else None
        detector = Detector.load(bundle, given.backend, settings=given.settings, gpu_id=given.gpu_id, allow_cpu=False)
        held.callback(detector.close)
        self._announce(detector)
        self._cameras = [Camera(self, partial(detector.detect, ignore=ignore))]
        held.callback(self._cameras.clear)
        for camera in self._cameras:
            held.callback(camera.close)

    def _announce(self, detector: Detector) -> None:
        name, backend, bundle = detector.bundle.manifest.detector.name, detector.backend.name, str(detector.bundle.path)
        self.get_logger().info(f"detector {name}, bundle {bundle}, back end {backend} ({detector.backend_reason})")
        self._model = [KeyValue(key="backend", value=backend), KeyValue(key="bundle", value=bundle)]
        header = self._header()
        self._label_info.publish(to_label_info(header, detector.classes, detector.thresholds.known))
        method = f"{detector.settings.method} on {name}"
        self._vision_info.publish(VisionInfo(header=header, method=method, database_location=bundle))

    def _activate(self, held: ExitStack) -> None:
        self._workers = inference, drawing = Worker("inference"), Worker("drawing")
        held.callback(drawing.stop)
        held.callback(inference.stop)
        for camera in self._cameras:
            camera.start(inference, drawing)
            held.callback(camera.stop)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # Simulated time may stand still.
        for period, callback in ((WATCH_PERIOD_S, self._watch), (DIAGNOSTICS_PERIOD_S, self._diagnose)):
            held.callback(self.destroy_timer, self.create_timer(period, callback, clock=steady))
        self.get_logger().info(f"active on {', '.join(camera.input.topic for camera in self._cameras)}")

    def _watch(self) -> None:
        for worker in self._workers:
            worker.check()  # A crashed thread ends the process, rather than leaving a node that looks alive.
        for camera in self._cameras:
            camera.input.follow_publishers()

    def _diagnose(self) -> None:
        statuses = [camera.diagnose() for camera in self._cameras]
        for status in statuses:
            status.values += self._model
        self._diagnostics.publish(DiagnosticArray(header=self._header(), status=statuses))

    def _header(self) -> Header:
        return Header(stamp=self.get_clock().now().to_msg())
