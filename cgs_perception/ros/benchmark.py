"""A node of our own under 1080p cameras at 30 Hz: frames lost, latency and memory. It stays on this machine."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from time import monotonic, sleep
from typing import Any

from cgs_perception.benchmarks.inputs import FULL_HD, pan
from cgs_perception.benchmarks.memory import peak_megabytes
from cgs_perception.benchmarks.rows import Row
from cgs_perception.errors import CgsError
from cgs_perception.evaluation.latency import Latency
from cgs_perception.media.bags import IMAGE
from cgs_perception.media.camera_file import CameraFile
from cgs_perception.media.message_types import new_header, serialise
from cgs_perception.ros import NODE_NAME, topics
from cgs_perception.ros.hil.network import network_of
from cgs_perception.ros.hil.scenario import Scenario
from cgs_perception.ros.link import Link
from cgs_perception.ros.serialised import restamped, serialise_image
from cgs_perception.scene.stamps import stamp_ns_of

NODE = (sys.executable, "-m", "cgs_perception.ros")
_RATE_HZ = 30
_PICTURES = 7
_TIMEOUT_S, _LAST_ANSWER_S = 120.0, 5.0


class _Camera:
    def __init__(self, held: ExitStack, node: str, name: str, outputs: Sequence[topics.Topic]) -> None:
        self.link = Link(held, node, _TIMEOUT_S, camera=name)
        self.sent: dict[int, float] = {}
        self.answered: dict[int, float] = {}
        self._stamp_ns = 0
        self.link.listen((topics.FRAME_STATUS if outputs else topics.DETECTIONS).of(name), self._hear)
        for topic in outputs:
            self.link.listen(topic.of(name), len, raw=True)
        self.link.connect(IMAGE, clock=False, camera_info=_calibration() if outputs else None)

    def send(self, pictures: Sequence[bytes]) -> None:
        self._stamp_ns += 10**9 // _RATE_HZ
        image = restamped(pictures[self._stamp_ns % len(pictures)], self._stamp_ns)
        self.sent[self._stamp_ns] = monotonic()
        self.link.send(image, self._stamp_ns)

    def await_last_answer(self) -> None:
        self.link.wait(lambda: self._stamp_ns in self.answered, _LAST_ANSWER_S)

    def _hear(self, array: Any) -> None:
        self.answered[stamp_ns_of(array)] = monotonic()


def node_rows(
    what: str,
    parameters: dict[str, Any],
    cameras: int,
    seconds: float = 10,
    command: Sequence[str] = NODE,
    outputs: Sequence[topics.Topic] = (),
) -> Iterator[Row]:
    """Latency runs from `publish` to the received detections. The cameras' frames are spread evenly over a period.

    With `outputs`, those are subscribed to, and it runs to the frame's status, which is published last.
    """
    space, names = f"/cgs_bench_{os.getpid()}", [f"camera{number}" for number in range(cameras)]
    words = ["--ros-args", "--log-level", "fatal", "-r", f"__ns:={space}", "-r", f"/diagnostics:={space}/diagnostics"]
    for name, value in ({"cameras": names} | parameters).items():
        words += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    pictures = [serialise_image(rgb, IMAGE, "camera") for rgb in pan(_PICTURES, FULL_HD)]
    profile = os.environ.get("FASTRTPS_DEFAULT_PROFILES_FILE")
    with network_of(Scenario(fastdds_profile=profile) if profile else Scenario()), ExitStack() as held:
        node = held.enter_context(subprocess.Popen([*command, *words], stdout=subprocess.DEVNULL))
        held.callback(node.terminate)
        drivers = [_Camera(held, f"{space}/{NODE_NAME}", name, outputs) for name in names]
        _play(drivers, pictures, 1)
        for driver in drivers:
            driver.sent.clear()
        _play(drivers, pictures, seconds)
        delays = [
            1000 * (each.answered[key] - at)
            for each in drivers
            for key, at in each.sent.items()
            if key in each.answered
        ]
        if not delays:
            raise CgsError("the node answered no frame: run it by hand to see why")
        megabytes = peak_megabytes(node.pid)
    what = f"node, {what}, {cameras} × 1080p at {_RATE_HZ} Hz"
    yield Row(f"{what}: answered", len(delays), "frames", sum(len(driver.sent) for driver in drivers), "sent")
    yield Row(f"{what}: p50", Latency(delays).p50, "ms")
    yield Row(f"{what}: p99", Latency(delays).p99, "ms")
    yield Row(f"{what}: peak resident memory", megabytes, "MB")


def _calibration() -> bytes:
    height, width = FULL_HD
    matrix = {"data": [width, 0, width / 2, 0, width, 0, 0, 0, 1]}
    camera = CameraFile.model_validate({"image_width": width, "image_height": height, "camera_matrix": matrix})
    return serialise(camera.to_info(new_header(0, "camera"), FULL_HD))


def _play(drivers: Sequence[_Camera], pictures: Sequence[bytes], seconds: float) -> None:
    start = monotonic()
    for tick in range(max(round(seconds * _RATE_HZ), 1) * len(drivers)):
        sleep(max(start + tick / _RATE_HZ / len(drivers) - monotonic(), 0))
        drivers[tick % len(drivers)].send(pictures)
    for driver in drivers:
        driver.await_last_answer()
