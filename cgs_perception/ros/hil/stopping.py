"""The stopping test: a simulated vehicle drives at an obstacle, and brakes on what the node really publishes."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import count, islice
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from cgs_perception.detections import Frame
from cgs_perception.errors import CgsError, InputError
from cgs_perception.media import bags
from cgs_perception.media.bag_writer import START_NS, STILL_GAP_NS
from cgs_perception.media.camera_file import read_camera_file
from cgs_perception.media.message_types import new_header, serialise
from cgs_perception.media.pose_message import to_fixed_transform
from cgs_perception.media.sources import find_sources, read_sources
from cgs_perception.ros import topics
from cgs_perception.ros.hil.checks import Check
from cgs_perception.ros.hil.network import network_of
from cgs_perception.ros.hil.scenario import Obstacle, Scenario, Stopping
from cgs_perception.ros.hil.staging import carton, pasted, read_cut_out
from cgs_perception.ros.hil.transcript import Transcript
from cgs_perception.ros.link import Link
from cgs_perception.ros.messages import visibility_of
from cgs_perception.ros.serialised import restamped, serialise_image
from cgs_perception.scene.pose import CameraPose
from cgs_perception.scene.sensors import cloud_points
from cgs_perception.scene.stamps import stamp_ns_of

_LEAST_SHARE = 0.6
"""Of the obstacle's range. A vehicle that brakes for something nearer has not braked for the obstacle."""

Ask = Callable[[Frame], tuple[float, str]]
"""From a frame to the range of the nearest thing in the corridor, and what is wrong with the frame, if anything."""


def run_stopping(scenario: Scenario, given: Stopping) -> tuple[Transcript, list[Check]]:
    """A node that is missing or dies does not raise: the checks say why the run stopped."""
    if scenario.source is None:
        raise InputError("the scenario has no `source`: add one, or pass --source")
    test, transcript, start_s = _Test(scenario, given, find_sources([Path(scenario.source)])), Transcript(), monotonic()
    checks: list[Check] = []
    with network_of(scenario), ExitStack() as held:
        link = Link(held, scenario.node, scenario.timeout_s, camera=scenario.camera or "", domain=scenario.domain)
        try:
            checks.extend(test.checks(_Node(link, scenario, given, test)))
        except CgsError as error:
            transcript.stopped = str(error)
    transcript.duration_s = monotonic() - start_s
    return transcript, [Check("run", not transcript.stopped, transcript.stopped or "ended", "reaches its end"), *checks]


class _Test:
    def __init__(self, scenario: Scenario, given: Stopping, sources: list[Path]) -> None:
        self._scenario, self._given, self._sources = scenario, given, sources
        calibration = read_camera_file(Path(given.calibration))
        self.pose, self._camera = CameraPose.from_height(given.height_m, given.pitch_deg), calibration.model()
        self.info = serialise(calibration.to_info(new_header(0, scenario.frame_id), next(self._frames()).shape))
        self._drive = self._frames()  # Each approach goes on where the last ended, or the camera would seem frozen.
        self._cut_outs = [read_cut_out(Path(each.picture)) if each.picture else carton() for each in given.obstacles]

    def checks(self, node: "_Node") -> Iterator[Check]:
        given, stopped_from = self._given, []
        for speed_km_h in sorted({*given.speeds_km_h, given.must_stop_km_h}):
            judged, gaps = speed_km_h <= given.must_stop_km_h, []
            for number, (obstacle, cut_out) in enumerate(zip(given.obstacles, self._cut_outs, strict=True), 1):
                gap_m, words = self._approach(node.afresh(), speed_km_h / 3.6, obstacle, cut_out)
                name = (
                    f"{Path(obstacle.picture).stem if obstacle.picture else 'carton'} ({number}) at {speed_km_h:g} km/h"
                )
                yield Check(name, gap_m > 0 if judged else None, words, "stops short of it" * judged)
                gaps.append(gap_m)
            if min(gaps) > 0:
                stopped_from.append(speed_km_h)
            elif speed_km_h >= given.must_stop_km_h:
                break
        reaction = f"{given.latency_s:g} s of latency, {given.delay_s:g} s of delay, {given.deceleration_m_s2:g} m/s²"
        yield Check(
            "highest speed that stops", None, f"{max(stopped_from):g} km/h" if stopped_from else "none", reaction
        )
        stop = self._clear_drive(node.afresh(), given.must_stop_km_h / 3.6)
        yield Check(f"no obstacle at {given.must_stop_km_h:g} km/h", not stop, stop or "did not stop", "does not stop")

    def _approach(self, ask: Ask, speed: float, obstacle: Obstacle, cut_out: Frame) -> tuple[float, str]:
        """The gap at standstill, which is negative for an impact, and that in words."""
        given = self._given
        for step, rgb in enumerate(self._drive):
            if (range_m := given.start_m - speed * step / self._scenario.rate_hz) <= given.front_m:
                break
            spot = np.array([range_m, obstacle.left_m])
            nearest_m, fault = ask(pasted(rgb, cut_out, obstacle.width_m, spot, self._camera, self.pose))
            if not self._brakes(nearest_m, speed):
                continue
            if nearest_m < _LEAST_SHARE * range_m:
                return (
                    -np.inf,
                    f"stopped for nothing at {range_m:.1f} m: {fault or f'a thing reported at {nearest_m:.1f} m'}",
                )
            gap_m = range_m - given.front_m - given.stopping_distance(speed)
            why = f"braked at {range_m:.1f} m for a thing reported at {nearest_m:.1f} m{fault and f' ({fault})'}"
            if gap_m > 0:
                return gap_m, f"stood {gap_m:.1f} m short; {why}"
            return gap_m, f"hit it at {3.6 * min(np.sqrt(-2 * given.deceleration_m_s2 * gap_m), speed):.0f} km/h; {why}"
        return -np.inf, f"hit it at {3.6 * speed:.0f} km/h, without braking"

    def _clear_drive(self, ask: Ask, speed: float) -> str:
        """Why the vehicle stopped on the drive as it is; empty if it did not."""
        frames = self._frames(passes=[1]) if self._scenario.frames is None else self._drive
        for step, rgb in enumerate(islice(frames, self._scenario.frames)):
            nearest_m, fault = ask(rgb)
            if self._brakes(nearest_m, speed):
                return f"stopped at frame {step}, for {fault or f'a thing reported at {nearest_m:.1f} m'}"
        return ""

    def _brakes(self, nearest_m: float, speed: float) -> bool:
        """When the next frame would come too late to keep the margin. Everything is taken to stand still."""
        given = self._given
        left_m = nearest_m - given.front_m - speed / self._scenario.rate_hz
        return left_m <= given.stopping_distance(speed) * (1 + given.margin)

    def _frames(self, passes: Iterable[int] | None = None) -> Iterator[Frame]:
        for _ in passes or count():
            frames = read_sources(self._sources, topic=self._scenario.source_topic)
            if (first := next(frames, None)) is None:
                raise InputError(f"{self._scenario.source} has no frames")
            yield first.rgb
            yield from (frame.rgb for frame in frames)


class _Node:
    """The node in lockstep. It hears `~/keep_out`, which also stops the vehicle where the camera cannot see."""

    def __init__(self, link: Link, scenario: Scenario, given: Stopping, test: _Test) -> None:
        self._link, self._scenario, self._given, self._stamp_ns = link, scenario, given, START_NS
        self._heard: dict[topics.Topic, Any] = {}
        for topic in (topics.KEEP_OUT, topics.FRAME_STATUS):
            link.listen(topic.of(link.camera)._replace(reliable=not scenario.best_effort), self._hearing(topic))
        link.connect(bags.IMAGE, scenario.image_topic, clock=scenario.clock, camera_info=test.info)
        header = new_header(START_NS, scenario.frame_id)
        link.offer(topics.TF_STATIC)(serialise(to_fixed_transform(header, test.pose, given.base_frame)))
        self._ask(np.zeros((1, 1, 3), np.uint8))  # Its answer shows that the calibration and the pose have had time.

    def afresh(self) -> Ask:
        """After a gap in the stamps, which ends every track."""
        self._stamp_ns += STILL_GAP_NS
        return self._ask

    def _hearing(self, topic: topics.Topic) -> Callable[[Any], None]:
        return lambda message: self._heard.update({topic: message} if stamp_ns_of(message) == self._stamp_ns else {})

    def _ask(self, rgb: Frame) -> tuple[float, str]:
        with self._link.lock:
            self._stamp_ns += round(1e9 / self._scenario.rate_hz)
            self._heard.clear()
        image = serialise_image(rgb, bags.IMAGE, self._scenario.frame_id)
        self._link.send(restamped(image, self._stamp_ns), self._stamp_ns)
        self._link.await_answer(lambda: len(self._heard) == 2, "a frame")
        x, y, _ = cloud_points(self._heard[topics.KEEP_OUT]).T
        nearest_m = float(x[(x > 0) & (np.abs(y) <= self._given.corridor_m / 2)].min(initial=np.inf))
        return nearest_m, visibility_of(self._heard[topics.FRAME_STATUS]).reason
