"""A node as a process of its own, and a probe that talks to it over DDS."""

import itertools
import os
import re
import signal
import subprocess
import sys
import threading
import time
from array import array
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import rclpy
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.exceptions import InvalidHandle
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header

from cgs_perception.ros import topics
from cgs_perception.ros.discovery import Handshake

ROOT = Path(__file__).parents[2]
LAUNCH_FILE = ROOT / "launch/detector.launch.py"
INSTALLED = [str(Path(sys.executable).with_name("detector"))]
SCRIPTED = [sys.executable, str(Path(__file__).with_name("scripted_node.py"))]
INSTANT = [sys.executable, str(Path(__file__).with_name("instant_node.py"))]
SOURCED = ["bash", "-c", 'source "$0" && exec "$@"', str(ROOT / "config/transport.bash")]
DEADLINE_S = 120
CAR = ("car", 0.875, [10, 20, 50, 40])
_numbers, _pictures = itertools.count(1), itertools.count()


def road(height=48, width=64):
    """A grey pattern in which the scripted detector finds nothing. Like a live picture, it differs from the last."""
    tones = np.where(np.indices((6, 8)).sum(0) % 2, 70, next(_pictures) % 16).astype(np.uint8)
    return cv2.cvtColor(cv2.resize(tones, (width, height), interpolation=cv2.INTER_NEAREST), cv2.COLOR_GRAY2RGB)


def scene(height=48, width=64, cue=(0, 0, 0)):
    """What the scripted detector finds `CAR` in."""
    rgb = road(height, width)
    rgb[20:40, 10:50] = (255, 0, 0)
    rgb[0, 0] = cue
    return rgb


def new_header():
    """From 2020, and too long after the last for a track to carry over."""
    header = Header(frame_id="cam_optical")
    header.stamp.sec, header.stamp.nanosec = 1_600_000_000 + 2 * next(_numbers), 123_456_789
    return header


def stamped(image, stamp_ns):
    image.header.stamp.sec, image.header.stamp.nanosec = divmod(stamp_ns, 10**9)
    return image


def raw(pixels, encoding="rgb8", **fields):
    layout = {"height": pixels.shape[0], "width": pixels.shape[1], "step": pixels[0].nbytes} | fields
    return Image(header=new_header(), encoding=encoding, data=array("B", pixels.tobytes()), **layout)


def compressed(data, label="jpeg"):
    return CompressedImage(header=new_header(), format=label, data=array("B", data))


def calibration(width, height, focal_px=100.0, d=()):
    k = [focal_px, 0, width / 2, 0, focal_px, height / 2, 0, 0, 1]
    return CameraInfo(width=width, height=height, k=np.array(k, float), d=array("d", d))


def boxes(message):
    """(label, score, xyxy) for each detection."""
    found = []
    for detection in message.detections:
        (result,), box = detection.results, detection.bbox
        x, y = box.center.position.x, box.center.position.y
        xyxy = [x - box.size_x / 2, y - box.size_y / 2, x + box.size_x / 2, y + box.size_y / 2]
        found.append((result.hypothesis.class_id, result.hypothesis.score, xyxy))
    return found


def usage(process):
    """Its memory in kB, and its threads."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return [int(re.search(rf"{field}:\s+(\d+)", status)[1]) for field in ("VmRSS", "Threads")]


class Rig:
    """One node in a namespace of its own, with its boxes, frame statuses and diagnostics recorded."""

    def __init__(self, folder, cameras=("",)):
        self.namespace = f"/test_{os.getpid()}_{next(_numbers)}"
        self.name = f"{self.namespace}/cgs_detector"
        self.process = None
        self.heard = defaultdict(list)
        self._log = folder / f"{self.namespace[1:]}.log"
        self._log.touch()
        self._cameras, self._discovered = {}, None
        self.probe = rclpy.create_node("probe", namespace=self.namespace)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.probe)
        self._spinning = True
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()
        self.listen(topics.DIAGNOSTICS)
        for topic in (topics.DETECTIONS, topics.KNOWN, topics.UNKNOWN, topics.FRAME_STATUS):
            for camera in cameras:
                self.listen(topic.of(camera))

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
        self.await_discovery()
        self._cameras.setdefault(kind, publisher)
        return publisher

    def calibrate(self, name, width, height, focal_px=100.0, d=()):
        """Publishes a `CameraInfo` once, latched."""
        publisher = topics.Topic(name, CameraInfo, latched=True).advertise(self.probe)
        publisher.publish(calibration(width, height, focal_px, d))
        return publisher

    def send(self, image):
        camera = self._cameras.get(type(image)) or self.camera(type(image))
        self.await_discovery()
        camera.publish(image)

    def await_discovery(self):
        """Until the node knows every endpoint that the probe has now."""
        if self._discovered != self._endpoints():
            self.wait(Handshake(self.probe, self.name).done)
            self._discovered = self._endpoints()

    def said(self, topic, image):
        return next((each for each in reversed(self.heard[topic]) if each.header.stamp == image.header.stamp), None)

    def ask(self, image, topic=topics.DETECTIONS):
        self.send(image)
        return self.wait(lambda: self.said(topic, image))

    def diagnostics(self, camera=""):
        statuses = [each for report in self.heard[topics.DIAGNOSTICS] for each in report.status]
        return [each for each in statuses if f"{self.namespace}/{camera}" in each.name]

    def shown(self, level, words):
        """Waits for diagnostics to say so."""
        return self.wait(lambda: [each for each in self.diagnostics() if each.level == level and words in each.message])

    def figures(self, camera=""):
        return {each.key: each.value for status in self.diagnostics(camera)[-1:] for each in status.values}

    def counts(self, camera=""):
        """Those above 0."""
        return {key: int(value) for key, value in self.figures(camera).items() if value.isdigit() and int(value)}

    def set(self, **values):
        changes = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        return self.call(SetParametersAtomically, "set_parameters_atomically", parameters=changes).result

    def call(self, service, name, **fields):
        name = f"{self.name}/{name}"
        made = (client for client in self.probe.clients if client.srv_name == name)
        client = next(made, None) or self.probe.create_client(service, name)
        self.wait(client.service_is_ready)
        self.await_discovery()
        future = client.call_async(service.Request(**fields))
        self.wait(future.done)
        return future.result()

    def state(self):
        return self.call(GetState, "get_state").current_state.label

    def change(self, transition):
        number = getattr(Transition, f"TRANSITION_{transition.upper()}")
        return self.call(ChangeState, "change_state", transition=Transition(id=number)).success

    def _endpoints(self):
        return self.process, *self.probe.publishers, *self.probe.subscriptions, *self.probe.clients

    def _spin(self):
        while self._spinning:
            with suppress(InvalidHandle):
                self._executor.spin_once(0.02)
