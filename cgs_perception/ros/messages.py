"""ROS messages to and from the pipeline's types."""

from array import array
from collections.abc import Sequence
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, LabelInfo, ObjectHypothesisWithPose, VisionClass

from cgs_perception.detections import KNOWN, TAUGHT, UNKNOWN, Detections, Frame
from cgs_perception.scene.visibility import BLIND, DEGRADED, OK, Visibility

LEVELS = {OK: DiagnosticStatus.OK, DEGRADED: DiagnosticStatus.WARN, BLIND: DiagnosticStatus.ERROR}


def stamp_of(message: Any) -> tuple[int, int]:
    return message.header.stamp.sec, message.header.stamp.nanosec


def to_image(header: Header, pixels: Frame) -> Image:
    """RGB, or one value a pixel."""
    (height, width), encoding = pixels.shape[:2], "rgb8" if pixels.ndim == 3 else "mono8"
    data = array("B", pixels.tobytes())  # rclpy checks any other sequence byte by byte: a second for 1080p.
    return Image(header=header, height=height, width=width, encoding=encoding, step=pixels[0].size, data=data)


def to_array(header: Header, found: Detections) -> Detection2DArray:
    detections = []
    for (x0, y0, x1, y1), result, name in zip(found.boxes_xyxy.tolist(), results_of(found), ids_of(found), strict=True):
        detection = Detection2D(header=header, results=[result], id=name)
        box = detection.bbox
        box.center.position.x, box.center.position.y = (x0 + x1) / 2, (y0 + y1) / 2
        box.size_x, box.size_y = x1 - x0, y1 - y0
        detections.append(detection)
    return Detection2DArray(header=header, detections=detections)


def results_of(found: Detections) -> list[ObjectHypothesisWithPose]:
    results = [ObjectHypothesisWithPose() for _ in range(len(found))]
    for result, label, score in zip(results, found.labels.tolist(), found.scores.tolist(), strict=True):
        result.hypothesis.class_id, result.hypothesis.score = label, score
    return results


def ids_of(found: Detections) -> list[str]:
    return [""] * len(found) if found.track_ids is None else list(map(str, found.track_ids.tolist()))


def from_arrays(every: Detection2DArray, known: Detection2DArray | None = None) -> Detections:
    known_labels = {detection.results[0].hypothesis.class_id for detection in (known.detections if known else ())}
    records = []
    for detection in every.detections:
        label, score = detection.results[0].hypothesis.class_id, detection.results[0].hypothesis.score
        centre, across, down = detection.bbox.center.position, detection.bbox.size_x / 2, detection.bbox.size_y / 2
        box = [centre.x - across, centre.y - down, centre.x + across, centre.y + down]
        kind = KNOWN if label in known_labels else UNKNOWN if label == UNKNOWN else TAUGHT
        records.append({"kind": kind, "label": label, "score": score, "box": box})
    return Detections.from_records(records)


def to_frame_status(
    header: Header, name: str, state: str, reason: str, withheld: Sequence[str] = ()
) -> DiagnosticArray:
    """`withheld` names the arrays that a degraded frame does not publish, since they would be empty."""
    values = [KeyValue(key="reason", value=reason)] if reason else []
    values += [KeyValue(key="withheld", value=topic) for topic in withheld]
    status = DiagnosticStatus(name=name, level=LEVELS[state], message=state, values=values)
    return DiagnosticArray(header=header, status=[status])


def visibility_of(frame_status: DiagnosticArray) -> Visibility:
    status = frame_status.status[0]
    return Visibility(status.message, reason=str(status.values[0].value) if status.values else "")


def withheld_by(frame_status: DiagnosticArray) -> set[str]:
    return {each.value for each in frame_status.status[0].values if each.key == "withheld"}


def refusal_of(frame_status: DiagnosticArray) -> str | None:
    status = frame_status.status[0]
    return str(status.values[0].value) if status.level == DiagnosticStatus.ERROR else None


def to_label_info(header: Header, classes: Sequence[str], threshold: float) -> LabelInfo:
    class_map = [VisionClass(class_id=index, class_name=name) for index, name in enumerate([*classes, UNKNOWN])]
    return LabelInfo(header=header, class_map=class_map, threshold=float(threshold))
