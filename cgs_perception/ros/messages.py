"""The node's own messages, and what a player reads from its answers. A frame's messages are made in `media`."""

from collections.abc import Sequence

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray, LabelInfo, VisionClass

from cgs_perception.detections import KNOWN, TAUGHT, UNKNOWN, Detections
from cgs_perception.scene.visibility import BLIND, DEGRADED, OK, Visibility

LEVELS = {OK: DiagnosticStatus.OK, DEGRADED: DiagnosticStatus.WARN, BLIND: DiagnosticStatus.ERROR}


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


def visibility_of(frame_status: DiagnosticArray) -> Visibility:
    status = frame_status.status[0]
    return Visibility(status.message, reason=next((each.value for each in status.values if each.key == "reason"), ""))


def withheld_by(frame_status: DiagnosticArray) -> set[str]:
    return {each.value for each in frame_status.status[0].values if each.key == "withheld"}


def refusal_of(frame_status: DiagnosticArray) -> str | None:
    status = frame_status.status[0]
    return str(status.values[0].value) if status.level == DiagnosticStatus.ERROR else None


def to_label_info(header: Header, classes: Sequence[str], threshold: float) -> LabelInfo:
    class_map = [VisionClass(class_id=index, class_name=name) for index, name in enumerate([*classes, UNKNOWN])]
    return LabelInfo(header=header, class_map=class_map, threshold=float(threshold))
