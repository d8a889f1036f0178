"""The messages that are in a picture's pixels, and a frame's status."""

from collections.abc import Sequence
from typing import Any

from cgs_perception.detections import Detections, Floats, Frame
from cgs_perception.media.message_types import new
from cgs_perception.scene.visibility import BLIND, DEGRADED, OK

_LEVELS = {OK: 0, DEGRADED: 1, BLIND: 2}


def to_image(header: Any, pixels: Frame) -> Any:
    """RGB, or one value a pixel."""
    (height, width), encoding = pixels.shape[:2], "rgb8" if pixels.ndim == 3 else "mono8"
    layout = {"height": height, "width": width, "encoding": encoding, "step": pixels[0].size}
    return new("sensor_msgs/Image", header=header, data=pixels.ravel(), **layout)


def to_array(header: Any, boxes_xyxy: Floats | Sequence[Sequence[float]], hypotheses: list[Any], ids: list[str]) -> Any:
    detections = []
    for (x0, y0, x1, y1), hypothesis, name in zip(boxes_xyxy, hypotheses, ids, strict=True):
        centre = new("vision_msgs/Pose2D", position=new("vision_msgs/Point2D", x=(x0 + x1) / 2, y=(y0 + y1) / 2))
        box = new("vision_msgs/BoundingBox2D", center=centre, size_x=x1 - x0, size_y=y1 - y0)
        results = [new("vision_msgs/ObjectHypothesisWithPose", hypothesis=hypothesis)]
        detections.append(new("vision_msgs/Detection2D", header=header, results=results, bbox=box, id=name))
    return new("vision_msgs/Detection2DArray", header=header, detections=detections)


def to_detections(header: Any, found: Detections) -> Any:
    return to_array(header, found.boxes_xyxy.tolist(), hypotheses_of(found), ids_of(found))


def to_hypothesis(label: str, score: float) -> Any:
    return new("vision_msgs/ObjectHypothesis", class_id=label, score=score)


def hypotheses_of(found: Detections) -> list[Any]:
    return list(map(to_hypothesis, found.labels.tolist(), found.scores.tolist()))


def ids_of(found: Detections) -> list[str]:
    return [""] * len(found) if found.track_ids is None else list(map(str, found.track_ids.tolist()))


def to_frame_status(header: Any, name: str, state: str, reason: str, notes: Sequence[tuple[str, str]] = ()) -> Any:
    pairs = [("reason", reason), *notes] if reason else notes
    values = [new("diagnostic_msgs/KeyValue", key=key, value=value) for key, value in pairs]
    status = new("diagnostic_msgs/DiagnosticStatus", name=name, level=_LEVELS[state], message=state, values=values)
    return new("diagnostic_msgs/DiagnosticArray", header=header, status=[status])
