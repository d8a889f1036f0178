"""A node as a process of its own, and a probe that talks to it over DDS."""

import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from array import array
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import rclpy
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rclpy.exceptions import InvalidHandle
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from cgs_perception.ros import topics

ROOT = Path(__file__).parents[2]
LAUNCH_FILE = ROOT / "launch/detector.launch.py"
INSTALLED = [str(Path(sys.executable).with_name("detector"))]
SCRIPTED = [sys.executable, str(Path(__file__).with_name("scripted_node.py"))]
DEADLINE_S = 120
CAR = ("car", 0.875, [10, 20, 50, 40])
_numbers = itertools.count(1)


def scene(height=48, width=64, cue=(0, 0, 0)):
    """What the scripted detector finds `CAR` in."""
    rgb = np.zeros((height, width, 3), np.uint8)
    rgb[20:40, 10:50, 0] = 255
    rgb[0, 0] = cue
    return rgb


def new_header():
    """From 2020, and with a stamp of its own."""
    header = Header(frame_id="cam_optical")
    header.stamp.sec, header.stamp.nanosec = 1_600_000_000 + next(_numbers), 123_456_789
    return header


def raw(pixels, encoding="rgb8", **fields):
    layout = {"height": pixels.shape[0], "width": pixels.shape[1], "step": pixels[0].nbytes} | fields
    return Image(header=new_header(), encoding=encoding, data=array("B", pixels.tobytes()), **layout)


def compressed(data, label="jpeg"):
    return CompressedImage(header=new_header(), format=label, data=array("B", data))


def boxes(message):
    """(label, score, xyxy) for each detection."""
    found = []
    for detection in message.detections:
        (result,), box = detection.results, detection.bbox
        x, y = box.center.position.x, box.center.position.y
        xyxy = [x - box.size_x / 2, y - box.size_y / 2, x + box.size_x / 2, y + box.size_y / 2]
        found.append((result.hypothesis.class_id, result.hypothesis.score, xyxy))
    return found


class Rig:
    """One node in a namespace of its own, with every output but the debug image recorded."""

    def __init__(self, folder):
        self.namespace = f"/test_{os.getpid()}_{next(_numbers)}"
        self.name = f"{self.namespace}/cgs_detector"
        self.process = None
        self.heard = defaultdict(list)
        self._log = folder / f"{self.namespace[1:]}.log"
        self._log.touch()
        self._cameras = {}
        self.probe = rclpy.create_node("probe", namespace=self.namespace)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.probe)
        self._spinning = True
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()
        for topic in (topics.DETECTIONS, topics.KNOWN, topics.UNKNOWN, topics.FRAME_STATUS, topics.DIAGNOSTICS):
            self.listen(topic)

    def start(self, command=SCRIPTED, *ros_args, **parameters):
        words = [*command, "--ros-args", "-r", f"__ns:={self.namespace}", *ros_args]
        words += [word for name, value in parameters.items() for word in ("-p", f"{name}:={value}")]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(words, stdout=log, stderr=log, cwd=self._log.parent)
        return self

    def close(self):
        if self.process is not None:
            self.process.kill()
            self.process.wait()
        self._spinning = False
        self._thread.join()
        self._executor.shutdown()
        self.probe.destroy_node()

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.process.wait(DEADLINE_S)

    @property
    def log(self):
        return self._log.read_text()

    def wait(self, condition, deadline_s=DEADLINE_S):
        deadline = time.monotonic() + deadline_s
        while not (result := condition()):
            assert self.process is None or self.process.poll() is None, f"the node ended:\n{self.log}"
            assert time.monotonic() < deadline, f"waited in vain:\n{self.log}"
            time.sleep(0.005)
        return result

    def listen(self, topic):
        name, qos = topic.name.replace("~", self.name), topic._replace(depth=1000).qos
        return self.probe.create_subscription(topic.type, name, self.heard[topic].append, qos)

    def camera(self, kind=Image, name=None, reliability=ReliabilityPolicy.RELIABLE):
        """A publisher that the node is connected to. `send` uses the first of each kind."""
        self.wait(lambda: "active on" in self.log, deadline_s=900)  # A first start builds the back end.
        self.wait(lambda: all(self.probe.count_publishers(each.topic_name) for each in self.probe.subscriptions))
        name = name or ("image" if kind is Image else "image/compressed")
        publisher = self.probe.create_publisher(kind, name, QoSProfile(depth=100, reliability=reliability))
        self.wait(publisher.get_subscription_count)
        self._cameras.setdefault(kind, publisher)
        return publisher

    def send(self, image):
        (self._cameras.get(type(image)) or self.camera(type(image))).publish(image)

    def said(self, topic, image):
        return next((message for message in self.heard[topic] if message.header == image.header), None)

    def ask(self, image, topic=topics.DETECTIONS):
        self.send(image)
        return self.wait(lambda: self.said(topic, image))

    def diagnostics(self):
        return [each for report in self.heard[topics.DIAGNOSTICS] for each in report.status if self._owns(each)]

    def counts(self):
        latest = self.diagnostics()[-1:]
        return {each.key: int(each.value) for status in latest for each in status.values if each.value.isdigit()}

    def call(self, service, name, **fields):
        client = self.probe.create_client(service, f"{self.name}/{name}")
        self.wait(client.service_is_ready)
        future = client.call_async(service.Request(**fields))
        self.wait(future.done)
        return future.result()

    def state(self):
        return self.call(GetState, "get_state").current_state.label

    def change(self, transition):
        number = getattr(Transition, f"TRANSITION_{transition.upper()}")
        return self.call(ChangeState, "change_state", transition=Transition(id=number)).success

    def _owns(self, status):
        return f"{self.namespace}/" in status.name

    def _spin(self):
        while self._spinning:
            with suppress(InvalidHandle):
                self._executor.spin_once(0.02)
