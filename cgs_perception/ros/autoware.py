"""Boxes for Autoware's ROI fusion. Imported only when asked for, since its message packages are optional."""

import numpy as np
from std_msgs.msg import Header

from cgs_perception.detections import Floats, Indices
from cgs_perception.errors import InputError
from cgs_perception.ros.topics import Topic

try:
    from autoware_perception_msgs.msg import ObjectClassification
    from tier4_perception_msgs.msg import DetectedObjectsWithFeature, DetectedObjectWithFeature
except ImportError as error:
    raise InputError(f"parameter autoware needs Autoware's messages: source its workspace ({error})") from error

ROIS = Topic("~/rois", DetectedObjectsWithFeature)


def to_rois(header: Header, boxes_xyxy: Floats, scores: Floats, labels: Indices) -> DetectedObjectsWithFeature:
    """The boxes must be clipped to the image, since a ROI is unsigned. One with no area is left out."""
    objects = []
    for box, score, label in zip(boxes_xyxy.astype(float).round(2), scores.tolist(), labels.tolist(), strict=True):
        if (box[2:] > box[:2]).all():
            (x0, y0), (x1, y1) = np.floor(box[:2]).astype(int).tolist(), np.ceil(box[2:]).astype(int).tolist()
            each = DetectedObjectWithFeature()
            each.object.existence_probability = score
            each.object.classification = [ObjectClassification(label=label, probability=1.0)]
            roi = each.feature.roi
            roi.x_offset, roi.y_offset, roi.width, roi.height = x0, y0, x1 - x0, y1 - y0
            objects.append(each)
    return DetectedObjectsWithFeature(header=header, feature_objects=objects)
