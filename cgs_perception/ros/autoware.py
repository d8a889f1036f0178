"""Boxes for Autoware's fusion and tracker. Imported only when asked for, since its message packages are optional."""

import numpy as np
from std_msgs.msg import Header

from cgs_perception.detections import Floats, Indices
from cgs_perception.errors import InputError
from cgs_perception.media.metric_messages import pose_covariances
from cgs_perception.ros.label_map import LEFT_OUT
from cgs_perception.ros.topics import Topic
from cgs_perception.scene.ground import Placements

try:
    from autoware_perception_msgs.msg import DetectedObject, DetectedObjects, ObjectClassification
    from tier4_perception_msgs.msg import DetectedObjectsWithFeature, DetectedObjectWithFeature
except ImportError as error:
    raise InputError(f"parameter autoware needs Autoware's messages: source its workspace ({error})") from error

ROIS = Topic("~/rois", DetectedObjectsWithFeature)
OBJECTS = Topic("~/objects", DetectedObjects)
_LEAST_SIDE_M = 0.2
"""Autoware's obstacle stop passes over anything under 0.1 m long."""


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


def to_objects(header: Header, scores: Floats, labels: Indices, placed: Placements) -> DetectedObjects:
    """Bounding boxes, with neither heading nor speed. `scores` and `labels` are of all boxes, placed or not."""
    objects, centres, covariances = [], placed.centres.tolist(), pose_covariances(placed)
    for n in np.flatnonzero(labels[placed.rows] != LEFT_OUT):
        each = DetectedObject(existence_probability=float(scores[placed.rows[n]]))
        each.classification = [ObjectClassification(label=int(labels[placed.rows[n]]), probability=1.0)]
        located, size = each.kinematics.pose_with_covariance, each.shape.dimensions
        position, turn = located.pose.position, located.pose.orientation
        position.x, position.y, position.z = centres[n]
        turn.z, turn.w = float(np.sin(placed.yaws[n] / 2)), float(np.cos(placed.yaws[n] / 2))
        located.covariance, each.kinematics.has_position_covariance = covariances[n], True
        size.x, size.y, size.z = np.maximum(placed.sizes[n], _LEAST_SIDE_M).tolist()
        objects.append(each)
    return DetectedObjects(header=header, objects=objects)
