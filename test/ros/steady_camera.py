"""A reliable 30 Hz camera in a process of its own, with a latched calibration and pose. Its argument is a namespace."""

import itertools
import sys
import time

import rclpy
from geometry_msgs.msg import Quaternion, TransformStamped
from rclpy.serialization import serialize_message
from rclpy.signals import SignalHandlerOptions
from ros.harness import calibration, raw, road
from tf2_msgs.msg import TFMessage

from cgs_perception.ros import topics
from cgs_perception.ros.serialised import restamped

WIDTH, HEIGHT, RATE_HZ = 1280, 720, 30

if __name__ == "__main__":
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("camera", namespace=sys.argv[1])
    mount = TransformStamped(child_frame_id="cam_optical")
    mount.header.frame_id, mount.transform.translation.z = "base_link", 1.5
    mount.transform.rotation = Quaternion(x=-0.5, y=0.5, z=-0.5, w=0.5)
    topics.TF_STATIC.advertise(node).publish(TFMessage(transforms=[mount]))
    topics.CAMERA_INFO._replace(latched=True).advertise(node).publish(calibration(WIDTH, HEIGHT, 500))
    images = topics.IMAGE._replace(depth=10).advertise(node)
    for picture in itertools.cycle([serialize_message(raw(road(HEIGHT, WIDTH))) for _ in range(16)]):
        images.publish(restamped(picture, time.time_ns()))
        time.sleep(1 / RATE_HZ - time.monotonic() % (1 / RATE_HZ))
