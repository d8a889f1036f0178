"""ROS messages to and from the pipeline's types."""

from array import array
from collections.abc import Sequence
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, LabelInfo, ObjectHypothesisWithPose, VisionClass

from cgs_perception.detections import KNOWN, TAUGHT, UNKNOWN, Detections, Frame
from cgs_perception.media.encodings import decode_compressed, decode_raw


def stamp_of(message: Any) -> tuple[int, int]:
    return message.header.stamp.sec, message.header.stamp.nanosec


def decode(image: Any) -> Frame:
    """The pixels of an `Image` or a `CompressedImage`."""
    if hasattr(image, "encoding"):
        return decode_raw(image.encoding, image.height, image.width, image.step, image.is_bigendian, image.data)
    return decode_compressed(image.data)


def to_image(header: Header, rgb: Frame) -> Image:
    height, width = rgb.shape[:2]
    data = array("B", rgb.tobytes())  # rclpy checks any other sequence byte by byte: a second for 1080p.
    return Image(header=header, height=height, width=width, encoding="rgb8", step=3 * width, data=data)


def to_arrays(header: Header, found: Detections) -> tuple[Detection2DArray, Detection2DArray, Detection2DArray]:
    """Every box, the known ones, and the rest."""
    every, known, rest = (Detection2DArray(header=header) for _ in range(3))
    rows = zip(found.boxes_xyxy.tolist(), found.labels.tolist(), found.scores.tolist(), found.kinds, strict=True)
    for (x0, y0, x1, y1), label, score, kind in rows:
        result = ObjectHypothesisWithPose()
        result.hypothesis.class_id, result.hypothesis.score = label, score
        detection = Detection2D(header=header, results=[result])
        box = detection.bbox
        box.center.position.x, box.center.position.y = (x0 + x1) / 2, (y0 + y1) / 2
        box.size_x, box.size_y = x1 - x0, y1 - y0
        every.detections.append(detection)
        (known if kind == KNOWN else rest).detections.append(detection)
    return every, known, rest


def from_arrays(every: Detection2DArray, known: Detection2DArray) -> Detections:
    known_labels = {detection.results[0].hypothesis.class_id for detection in known.detections}
    records = []
    for detection in every.detections:
        label, score = detection.results[0].hypothesis.class_id, detection.results[0].hypothesis.score
        centre, across, down = detection.bbox.center.position, detection.bbox.size_x / 2, detection.bbox.size_y / 2
        box = [centre.x - across, centre.y - down, centre.x + across, centre.y + down]
        kind = KNOWN if label in known_labels else UNKNOWN if label == UNKNOWN else TAUGHT
        records.append({"kind": kind, "label": label, "score": score, "box": box})
    return Detections.from_records(records)


def to_frame_status(header: Header, name: str, refusal: str | None) -> DiagnosticArray:
    status = DiagnosticStatus(name=name, level=DiagnosticStatus.OK, message="ok")
    if refusal is not None:
        status.level, status.message = DiagnosticStatus.ERROR, "blind"
        status.values = [KeyValue(key="reason", value=refusal)]
    return DiagnosticArray(header=header, status=[status])


def refusal_of(frame_status: DiagnosticArray) -> str | None:
    status = frame_status.status[0]
    return str(status.values[0].value) if status.level == DiagnosticStatus.ERROR else None


def to_label_info(header: Header, classes: Sequence[str], threshold: float) -> LabelInfo:
    class_map = [VisionClass(class_id=index, class_name=name) for index, name in enumerate([*classes, UNKNOWN])]
    return LabelInfo(header=header, class_map=class_map, threshold=float(threshold))
