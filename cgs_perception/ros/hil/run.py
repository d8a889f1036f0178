"""Plays a scenario to a running node, and notes when and what it answers."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from time import monotonic, sleep, time_ns
from typing import Any

import numpy as np
from tqdm import tqdm
from vision_msgs.msg import Detection2DArray

from cgs_perception.detections import KNOWN, UNKNOWN
from cgs_perception.errors import CgsError
from cgs_perception.media.bag_writer import STILL_GAP_NS
from cgs_perception.media.overlap import read_ahead
from cgs_perception.ros import topics
from cgs_perception.ros.hil.feed import Feed
from cgs_perception.ros.hil.network import network_of
from cgs_perception.ros.hil.scenario import Scenario
from cgs_perception.ros.hil.steps import ORDINARY, Step, steps
from cgs_perception.ros.hil.transcript import LEVELS, Diagnosis, Exchange, Transcript
from cgs_perception.ros.link import Link
from cgs_perception.ros.messages import from_arrays, refusal_of, withheld_by
from cgs_perception.ros.serialised import restamped
from cgs_perception.scene.stamps import stamp_ns_of

_WARM_UP = "warm-up"
_FIRST_RETRY_S = 2.0


def run_scenario(scenario: Scenario, feed: Feed) -> Transcript:
    """A node that is missing, dies or stops answering does not raise: the transcript says why the run stopped."""
    transcript = Transcript()
    planned = read_ahead(steps(scenario, feed, lambda error: transcript.unread.append(str(error))))
    first = next(planned)
    with network_of(scenario), ExitStack() as held:
        link = Link(held, scenario.node, scenario.timeout_s, camera=scenario.camera or "", domain=scenario.domain)
        run = _Run(scenario, feed, link, transcript)
        try:
            run.prepare(first)
            run.play(chain([first], planned))
        except CgsError as error:
            transcript.stopped = str(error)
        finally:
            ended_s = monotonic()
    run.conclude(ended_s)
    return transcript


class _Run:
    def __init__(self, scenario: Scenario, feed: Feed, link: Link, transcript: Transcript) -> None:
        self._scenario, self._feed, self._link, self._transcript = scenario, feed, link, transcript
        self._by_stamp: dict[int, Exchange] = {}
        self._labels: list[str] = list(scenario.classes or ())
        self._seen_known: set[str] = set()
        self._known_stamp_ns: int | None = None
        self._known_topic: str | None = None
        self._strays = 0

        detections, status, known = (
            topic.of(link.camera)._replace(reliable=not scenario.best_effort)
            for topic in (topics.DETECTIONS, topics.FRAME_STATUS, topics.KNOWN)
        )
        link.listen(detections._replace(name=scenario.detections_topic or detections.name), self._on_detections)
        link.listen(status, self._on_status, needed=False)
        link.listen(topics.DIAGNOSTICS, self._on_diagnostics, needed=False)
        if feed.dataset and not scenario.classes:
            link.listen(topics.LABEL_INFO, self._on_label_info, needed=False)
            self._known_topic = link.listen(known, self._on_known, needed=False)

    def prepare(self, first: Step) -> None:
        """Sends the first image until it is answered, so that no figure counts discovery or a first start."""
        scenario, link = self._scenario, self._link
        link.connect(self._feed.msgtype, scenario.image_topic, clock=scenario.clock, camera_info=self._feed.camera_info)
        if self._feed.dataset:
            link.require(lambda: self._labels, "has sent no label_info, and the scenario lists no `classes`,")
        deadline, patience_s = monotonic() + scenario.timeout_s, _FIRST_RETRY_S
        while True:
            stamp_ns = self._send(first._replace(role=_WARM_UP), self._feed.start_ns - STILL_GAP_NS)
            if link.wait(partial(self._settled, stamp_ns), min(patience_s, deadline - monotonic())):
                break
            if monotonic() >= deadline:
                hint = ": its answers do not carry the image's stamp" if self._strays else ""
                raise CgsError(f"{link.peer} has not answered a first image after {scenario.timeout_s:g} s{hint}")
            patience_s *= 2

    def play(self, planned: Iterable[Step]) -> None:
        scenario, period_s = self._scenario, 1 / self._scenario.rate_hz
        recorded_ns, due_s, stamp_ns = self._feed.start_ns - STILL_GAP_NS, monotonic() - period_s, 0
        was_paced = False
        for step in tqdm(planned, unit="frame", leave=False, disable=None, delay=1):
            recorded_ns += step.shot.step_ns
            paced = not (scenario.lockstep and step.role == ORDINARY)
            # A frame that is late goes at once, but those after it do not hurry to catch up.
            due_s = (
                max(due_s + (period_s if (paced or was_paced) and not step.hurried else 0), monotonic()) + step.pause_s
            )
            sleep(max(due_s - monotonic(), 0))
            stamp_ns = self._send(step, recorded_ns)
            if not (was_paced := paced):
                self._link.await_answer(partial(self._settled, stamp_ns), f"frame {step.frame}")
            elif step.role != "burst":  # Taking the next step starts more decoding, which would count as latency.
                self._link.wait(partial(self._settled, stamp_ns), due_s + period_s / 2 - monotonic())
        if not scenario.lockstep:  # A last frame that was dropped shows in the delivery.
            self._link.wait(lambda: self._settled(stamp_ns) or not self._link.in_touch(), scenario.timeout_s)

    def conclude(self, ended_s: float) -> None:
        """Once nothing listens any more: count time from the first frame, and tell known boxes from taught ones."""
        transcript = self._transcript
        start_s = transcript.exchanges[0].sent_s if transcript.exchanges else ended_s
        last_sent_s = transcript.exchanges[-1].sent_s if transcript.exchanges else ended_s
        transcript.duration_s = ended_s - start_s
        # After the last frame the camera is silent, and the node is right to say so.
        heard = [each for each in transcript.diagnoses if each.time_s <= last_sent_s]
        transcript.diagnoses = [each._replace(time_s=each.time_s - start_s) for each in heard]
        named = {label for each in transcript.exchanges if each.found for label in each.found.labels.tolist()}
        taught = set() if self._known_stamp_ns is None else named - self._seen_known
        transcript.classes = [label for label in self._labels if label != UNKNOWN and label not in taught]
        for each in transcript.exchanges:
            if each.role == ORDINARY and each.refusal is not None:  # Such as the boxes of a frozen picture.
                each.answered_s = each.found = None
            each.sent_s -= start_s
            each.answered_s = None if each.answered_s is None else each.answered_s - start_s
            if each.found is not None:
                known = np.isin(each.found.labels, transcript.classes)
                each.found = replace(each.found, kinds=np.where(known, KNOWN, each.found.kinds))

    def _send(self, step: Step, recorded_ns: int) -> int:
        stamp_ns = (time_ns() if self._scenario.stamps == "now" else recorded_ns) + step.jump_ns
        while stamp_ns in self._by_stamp:  # The stamp is what ties an answer to its image.
            stamp_ns += 1
        data = restamped(step.shot.data, stamp_ns)
        exchange = Exchange(step.frame, monotonic(), step.role, step.fault, step.shot.frame_id, step.shot.sample)
        self._by_stamp[stamp_ns] = exchange
        if step.role != _WARM_UP:
            self._transcript.exchanges.append(exchange)
        self._link.send(data, stamp_ns)
        return stamp_ns

    def _settled(self, stamp_ns: int) -> bool:
        exchange = self._by_stamp[stamp_ns]
        if exchange.answered_s is None or exchange.refusal is not None:
            return exchange.refusal is not None
        splits = self._known_topic is not None and self._link.has_publisher(self._known_topic)
        return not splits or self._known_stamp_ns == stamp_ns

    def _on_detections(self, array: Detection2DArray) -> None:
        now_s, exchange = monotonic(), self._by_stamp.get(stamp_ns_of(array))
        complain = self._transcript.bad_answers.append if self._transcript.exchanges else lambda _: None
        if exchange is None:
            self._strays += 1
            complain("an answer has a stamp that was never sent")
            return
        exchange.answered_s, exchange.boxes = exchange.answered_s or now_s, len(array.detections)
        if array.header.frame_id != exchange.frame_id:
            complain(f"frame {exchange.frame} came back in {array.header.frame_id!r}, not {exchange.frame_id!r}")
        if not all(detection.results for detection in array.detections):
            complain(f"frame {exchange.frame} has a box with no label")
            return
        found = from_arrays(array)
        sides = found.boxes_xyxy[:, 2:] - found.boxes_xyxy[:, :2]
        if not (np.isfinite(sides).all() and np.isfinite(found.scores).all() and (sides >= 0).all()):
            complain(f"frame {exchange.frame} has a box that is not finite, or is inside out")
        elif exchange.sample is not None:
            exchange.found = found[np.argsort(-found.scores, kind="stable")]

    def _on_known(self, array: Detection2DArray) -> None:
        self._seen_known.update(result.hypothesis.class_id for each in array.detections for result in each.results[:1])
        self._known_stamp_ns = stamp_ns_of(array)

    def _on_status(self, status: Any) -> None:
        if exchange := self._by_stamp.get(stamp_ns_of(status)):
            exchange.refusal = refusal_of(status)
            if topics.KNOWN.name in withheld_by(status):
                self._known_stamp_ns = stamp_ns_of(status)

    def _on_label_info(self, info: Any) -> None:
        self._labels = [each.class_name for each in info.class_map]

    def _on_diagnostics(self, report: Any) -> None:
        topic, name = self._link.image_topic, self._scenario.diagnostics_name
        endings = (f": {topic}", f": {topic.removesuffix('/compressed')}")
        own = [each for each in report.status if (name in each.name if name else each.name.endswith(endings))]
        if own:
            worst = max(own, key=lambda each: each.level)
            level = min(ord(worst.level), len(LEVELS) - 1)
            self._transcript.diagnoses.append(Diagnosis(monotonic(), level, worst.message))
