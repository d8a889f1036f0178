"""Metres for recorded frames, from a bag's calibration and sensors, or from the user's own figures."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from cgs_perception.errors import InputError
from cgs_perception.media import bags
from cgs_perception.media.camera_file import CameraFile
from cgs_perception.media.frames import OnError, SourceFrame
from cgs_perception.media.message_types import new_header
from cgs_perception.media.pose_message import FIXED_TOPIC, MOVING_TOPIC
from cgs_perception.scene.calibration import Calibration
from cgs_perception.scene.ground import GroundSettings
from cgs_perception.scene.metres import Metres
from cgs_perception.scene.pipeline import Outcome
from cgs_perception.scene.sensors import Sensors
from cgs_perception.scene.stamps import stamp_ns_of
from cgs_perception.scene.surveyor import Mount, Surveyor

logger = logging.getLogger(__name__)

_AHEAD_NS = 10**8


@dataclass(frozen=True)
class Survey:
    """What the user says of the camera. It counts before what a bag says."""

    calibration: CameraFile | None = None
    mount: Mount = field(default_factory=Mount)
    settings: GroundSettings = field(default_factory=GroundSettings)
    points: str | None = None
    odom: str | None = None
    """None takes the bag's only topic of that type, and the empty string takes none."""

    @property
    def insisted_on(self) -> bool:
        return bool(self.calibration or self.mount.height_m or self.points or self.odom)


def with_metres(
    results: Iterable[tuple[SourceFrame, Outcome]], survey: Survey, on_error: OnError
) -> Iterator[tuple[SourceFrame, Outcome]]:
    """A source that gives no metres keeps its boxes. That is an error only if the user asked for metres."""
    for source, its_results in groupby(results, lambda result: result[0].source):
        with ExitStack() as held:
            camera, said = _RecordedCamera(held, source, survey, on_error), set()
            for frame, outcome in its_results:
                try:
                    metres = camera.measure(frame, outcome)
                    problem = metres and (metres.doubt or metres.advice)
                except InputError as error:
                    metres, problem = None, f"no metres: {error}"
                if problem and problem not in said:
                    said.add(problem)
                    if metres is None and survey.insisted_on:
                        on_error(InputError(f"{source}: {problem}"))
                    else:
                        logger.warning("%s: %s", source, problem)
                yield frame, replace(outcome, metres=metres)


class _RecordedCamera:
    def __init__(self, held: ExitStack, source: Path, survey: Survey, on_error: OnError) -> None:
        self._held, self._source, self._survey, self._on_error = held, source, survey, on_error
        self._sensors, self._info = Sensors(), None
        self._surveyor = Surveyor(survey.mount, survey.settings, self._sensors)
        self._calibration: Calibration | None = None
        self._streams: list[_Stream] = []
        self._calibrated = survey.insisted_on

    def measure(self, frame: SourceFrame, outcome: Outcome) -> Metres | None:
        if self._calibration is None:
            self._calibration = Calibration(frame.topic or "", bags.camera_info_topic(frame.topic or ""))
            if frame.topic:
                self._open(frame.topic)
        if not self._calibrated or outcome.blind or outcome.detections is None or outcome.road is None:
            return None
        shape, stamp_ns = (frame.rgb.shape[0], frame.rgb.shape[1]), frame.stamp_ns or 0
        for stream in self._streams:
            stream.read_until(stamp_ns + _AHEAD_NS)
        given = self._survey.calibration
        if not (given or frame.topic):
            raise InputError("it holds no calibration: pass --calibration")
        camera = self._calibration.camera(given.to_info(new_header(0, ""), shape) if given else self._info, shape)
        metres = self._surveyor.measure(outcome.detections, outcome.road, camera, camera, frame.frame_id, stamp_ns)
        if metres.pose.turns:
            raise InputError("the camera is on its side or upside down: replay the bag to the node, which turns it")
        return metres

    def _open(self, image_topic: str) -> None:
        bag, sensors = self._held.enter_context(bags.Bag(self._source)), self._sensors
        calibrations = bag.named(bags.camera_info_topic(image_topic), bags.CAMERA_INFO)
        self._calibrated |= bool(calibrations)
        if not self._calibrated:
            return
        takers: list[tuple[list[str], Callable[[Any], None]]] = [
            (calibrations, lambda info: setattr(self, "_info", info)),
            (bag.named(MOVING_TOPIC, bags.TRANSFORMS), sensors.transforms.add_moving),
            (bag.sensor_topic(bags.CLOUD, self._survey.points), sensors.clouds.append),
            (bag.sensor_topic(bags.ODOMETRY, self._survey.odom), sensors.odometry.append),
        ]
        for fixed in self._decoded(bag.named(FIXED_TOPIC, bags.TRANSFORMS)):
            sensors.transforms.add_fixed(fixed)
        self._streams = [_Stream(self._decoded(names), take) for names, take in takers if names]

    def _decoded(self, topics: list[str]) -> Iterator[Any]:
        """Each stream has the bag open for itself. One that breaks off is reported, and the frames go on without it."""
        try:
            yield from map(bags.deserialize, self._held.enter_context(bags.Bag(self._source)).messages(topics))
        except InputError as error:
            self._on_error(InputError(f"{self._source} {', '.join(topics)}: {error}"))


class _Stream:
    """One topic, followed by its stamps, since a bag's own times may be of another clock."""

    def __init__(self, messages: Iterator[Any], take: Callable[[Any], None]) -> None:
        self._messages, self._take, self._stamp_ns = messages, take, -1

    def read_until(self, stamp_ns: int) -> None:
        while self._stamp_ns < stamp_ns and (message := next(self._messages, None)) is not None:
            self._take(message)
            self._stamp_ns = max(map(stamp_ns_of, getattr(message, "transforms", [message])), default=self._stamp_ns)
