"""Why nothing would be published, and that the node connects or says so."""

import cv2
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import ReliabilityPolicy
from ros.harness import CAR, SCRIPTED, boxes, compressed, raw, scene
from sensor_msgs.msg import CompressedImage, Image

from cgs_perception.ros import topics

PNG = cv2.imencode(".png", scene()[..., ::-1])[1].tobytes()


def test_the_node_follows_the_camera_from_best_effort_to_reliable(rig):
    def reliabilities():
        found = rig.probe.get_subscriptions_info_by_topic(f"{rig.namespace}/image")
        return [each.qos_profile.reliability for each in found]

    lossy = rig.start().camera(reliability=ReliabilityPolicy.BEST_EFFORT)
    rig.wait(lambda: lossy.publish(raw(scene())) or rig.heard[topics.DETECTIONS])
    assert boxes(rig.heard[topics.DETECTIONS][0]) == [CAR]

    rig.probe.destroy_publisher(lossy)
    reliable, image = rig.camera(), raw(scene(1080, 1920))
    rig.wait(lambda: reliabilities() == [ReliabilityPolicy.RELIABLE] and reliable.get_subscription_count())
    reliable.publish(image)
    assert boxes(rig.wait(lambda: rig.said(topics.DETECTIONS, image))) == [CAR]


def test_the_quality_of_service_can_be_chosen(rig):
    rig.start(input_reliability="best_effort", output_reliability="best_effort")
    found = rig.wait(lambda: rig.probe.get_subscriptions_info_by_topic(f"{rig.namespace}/image"))
    found += rig.wait(lambda: rig.probe.get_publishers_info_by_topic(f"{rig.name}/detections"))
    assert [each.qos_profile.reliability for each in found] == [ReliabilityPolicy.BEST_EFFORT] * 2


def test_a_misspelt_topic_is_named_beside_the_ones_that_exist_even_while_time_stands_still(rig):
    rig.probe.create_publisher(Image, "front/image_raw", 1)
    rig.start(SCRIPTED, "-r", "image:=front/image_rwa", use_sim_time="true")

    def warnings():
        return [each for each in rig.diagnostics() if f"{rig.namespace}/front/image_raw" in each.message]

    warning = rig.wait(warnings)[0]
    assert warning.level == DiagnosticStatus.WARN
    assert warning.message.startswith(f"no images on {rig.namespace}/front/image_rwa or ")
    assert "debug_image" not in warning.message
    assert warning.message in rig.log


def test_a_camera_that_sends_every_frame_twice_is_taken_raw_and_compressed_follows_the_remapping(rig):
    rig.start(SCRIPTED, "-r", "image:=front/image_raw")
    plain = rig.camera(Image, "front/image_raw")
    packed = rig.camera(CompressedImage, "front/image_raw/compressed")
    assert boxes(rig.ask(compressed(PNG))) == [CAR]

    def send_both():
        image, twin = raw(scene()), compressed(PNG)
        twin.header = image.header
        packed.publish(twin)
        return rig.ask(image)

    rig.wait(lambda: send_both() and not packed.get_subscription_count())
    rig.probe.destroy_publisher(plain)
    rig.wait(packed.get_subscription_count)
    assert boxes(rig.ask(compressed(PNG))) == [CAR]


def test_the_image_topic_may_itself_be_a_compressed_one(rig):
    rig.start(SCRIPTED, "-r", "image:=front/jpeg").camera(CompressedImage, "front/jpeg")
    assert boxes(rig.ask(compressed(PNG))) == [CAR]
