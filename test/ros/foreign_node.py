"""Someone else's detector: it has no frame status, and does whatever the test's `answer` says."""

import threading
from contextlib import contextmanager

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import CameraInfo, Image
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose


def array_of(header, *boxes):
    array = Detection2DArray(header=header)
    for label, score, (x0, y0, x1, y1) in boxes:
        detection = Detection2D(results=[ObjectHypothesisWithPose()])
        detection.results[0].hypothesis.class_id, detection.results[0].hypothesis.score = label, score
        detection.bbox.center.position.x, detection.bbox.center.position.y = (x0 + x1) / 2, (y0 + y1) / 2
        detection.bbox.size_x, detection.bbox.size_y = float(x1 - x0), float(y1 - y0)
        array.detections.append(detection)
    return array


@contextmanager
def foreign_node(namespace, answer, cameras=("",)):
    """It says that it is fine after every image, and keeps the `images` and `calibrations` that it is sent."""
    node = rclpy.create_node("foreign", namespace=namespace)
    node.images, node.calibrations = [], []
    health = node.create_publisher(DiagnosticArray, "/diagnostics", 100)
    for camera in cameras:
        output = node.create_publisher(Detection2DArray, f"~/{camera}detections", 100)

        def take(image, camera=camera, output=output):
            node.images.append((camera, image))
            health.publish(DiagnosticArray(status=[DiagnosticStatus(name=f"{namespace} health", message="fine")]))
            if (array := answer(image)) is not None:
                output.publish(array)

        node.create_subscription(Image, f"{camera}image", take, 100)
        node.create_subscription(CameraInfo, f"{camera}camera_info", lambda info: node.calibrations.append(info), 100)
    executor, done = SingleThreadedExecutor(), threading.Event()
    executor.add_node(node)

    def spin():
        while not done.is_set():
            executor.spin_once(0.02)

    thread = threading.Thread(target=spin, daemon=True)
    thread.start()
    try:
        yield node
    finally:
        done.set()
        thread.join()
        executor.shutdown()
        node.destroy_node()
