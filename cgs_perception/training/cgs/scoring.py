"""From classified candidates to a frame's boxes, and from those to the paper's figures."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torchvision.ops import batched_nms

from cgs_perception.boxes import overlaps
from cgs_perception.detections import UNKNOWN, Floats
from cgs_perception.evaluation.coco_metrics import CocoFigures, Labelled, Scored, coco_figures
from cgs_perception.evaluation.matching import MATCH_IOU, match
from cgs_perception.evaluation.open_set import unknown_figures
from cgs_perception.training.cgs.plan import Figures
from cgs_perception.training.cgs.splits import LabelledImage
from cgs_perception.training.cgs.views import View

MOST_BOXES, MOST_UNKNOWNS = 100, 10
"""In a frame."""


def best_boxes(view: View, labels: NDArray[np.str_], scores: Floats) -> Scored:
    """Best first, without duplicates, and without classes that the image's data set does not label."""
    numbers = np.unique(labels, return_inverse=True)[1]
    tensors = (torch.from_numpy(each) for each in (view.pixels_xyxy, scores.astype(np.float32), numbers))
    rows = batched_nms(*tensors, MATCH_IOU).numpy()
    unknown = labels[rows] == UNKNOWN
    wanted = np.where(unknown, unknown.cumsum() <= MOST_UNKNOWNS, np.isin(labels[rows], view.image.listed))
    rows = rows[wanted][:MOST_BOXES]
    return Scored(view.pixels_xyxy[rows], labels[rows], scores[rows])


def class_figures(images: Sequence[LabelledImage], found: Sequence[Scored], classes: Collection[str]) -> CocoFigures:
    """Means over those of `classes` that the images show."""
    labelled = []
    for image in images:
        rows = np.isin(image.labels, list(classes))
        labelled.append(Labelled(image.boxes_xyxy[rows], image.labels[rows], image.ignored[rows]))
    return coco_figures(labelled, found)


def discovery_figures(images: Sequence[LabelledImage], found: Sequence[Scored]) -> Figures:
    """U-Recall at IoU 0.5, beside its price: the unknown boxes of a frame that find no unknown object."""
    figures, false_alarms = unknown_figures(images, found), 0
    for image, boxes in zip(images, found, strict=True):
        iou, _ = overlaps(boxes.boxes_xyxy[boxes.labels == UNKNOWN], image.boxes_xyxy[image.unknown])
        false_alarms += int((match(iou) < 0).sum())
    return {
        "unknown_recall": figures.recall50,
        "unknown_ap50": figures.ap50,
        "false_unknowns_a_frame": false_alarms / len(images),
    }
