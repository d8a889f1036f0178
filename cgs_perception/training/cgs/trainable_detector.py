"""DETR and Deformable DETR as `transformers` trains them: their classes, their inputs and their matching."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_convert
from transformers.loss.loss_deformable_detr import DeformableDetrHungarianMatcher
from transformers.loss.loss_for_object_detection import HungarianMatcher

from cgs_perception.media.datasets import Category, detector_class
from cgs_perception.model.backbone import normalise
from cgs_perception.network_spec import resized_shape
from cgs_perception.runtime.painting import paint
from cgs_perception.training.cgs.splits import LabelledImage

_SPARE = "N/A"
_NEW_CLASS_BIAS = -4.6
"""The logit of 0.01, at which focal loss starts a class."""


def is_deformable(model: Any) -> bool:
    return bool(model.config.model_type == "deformable_detr")


@torch.no_grad()
def set_classes(model: Any, classes: Sequence[str]) -> None:
    """Give the model these classes in place of its own. One that it had already keeps its weights."""
    config = model.config
    had = {name: column for column, name in config.id2label.items()}
    names, columns = list(classes), [had.get(name, had.get(detector_class(Category(name), had))) for name in classes]
    if getattr(config, "two_stage", False):  # Its first stage ranks proposals by column 0, whatever the classes.
        names, columns = [_SPARE, *names], [0, *columns]
    if not is_deformable(model):
        columns.append(config.num_labels)  # No object.
    for name, rows in model.named_parameters():
        if "class_embed" in name or "class_labels_classifier" in name:
            fresh = rows.new_full((len(columns),), _NEW_CLASS_BIAS if is_deformable(model) else 0)
            if rows.ndim > 1:
                fresh = 0.01 * torch.randn(len(columns), rows.shape[1]).to(rows)
            # Changed in place, so that layers that share their weights still do.
            rows.data = torch.stack(
                [new if old is None else rows[old] for new, old in zip(fresh, columns, strict=True)]
            )
    config.id2label = dict(enumerate(names))
    config.label2id = {name: column for column, name in enumerate(names)}


def model_inputs(
    images: Sequence[LabelledImage], mirrored: Sequence[bool], input_size: tuple[int, int], model: Any
) -> dict[str, Tensor]:
    """The images on one padded canvas, resized as the bundle's network will see them."""
    shapes = [resized_shape(image.sample.height, image.sample.width, input_size) for image in images]
    canvas = torch.zeros(len(images), *np.max(shapes, 0), 3, device=model.device)
    mask = torch.zeros(canvas.shape[:3], dtype=torch.long, device=model.device)
    for index, (image, mirror, shape) in enumerate(zip(images, mirrored, shapes, strict=True)):
        paint(
            canvas[index], torch.tensor(image.sample.read()[:, :: -1 if mirror else 1].copy()).to(model.device), shape
        )
        mask[index, : shape[0], : shape[1]] = 1
    return {"pixel_values": normalise(canvas) * mask[:, None], "pixel_mask": mask}


def model_labels(image: LabelledImage, mirror: bool, classes: Sequence[str], model: Any) -> dict[str, Tensor]:
    """The image's boxes of these classes, as the model's loss takes them."""
    rows = np.isin(image.labels, classes) & ~image.ignored
    shares = (image.boxes_xyxy[rows] / ([image.sample.width, image.sample.height] * 2)).clip(0, 1)
    boxes = box_convert(torch.tensor(shares, dtype=torch.float32, device=model.device), "xyxy", "cxcywh")
    if mirror:
        boxes[:, 0] = 1 - boxes[:, 0]
    columns = [model.config.label2id[name] for name in image.labels[rows].tolist()]
    return {"class_labels": torch.tensor(columns, dtype=torch.long, device=model.device), "boxes": boxes}


def matched_queries(model: Any, output: Any, labels: Sequence[dict[str, Tensor]]) -> tuple[Tensor, Tensor]:
    """The last hidden state (M, E) and the class column (M,) of each query that the loss gave an object to."""
    config = model.config
    matcher = DeformableDetrHungarianMatcher if is_deformable(model) else HungarianMatcher
    predicted = {"logits": output.logits, "pred_boxes": output.pred_boxes}
    pairs = matcher(config.class_cost, config.bbox_cost, config.giou_cost)(predicted, labels)
    hidden = [states[queries] for states, (queries, _) in zip(output.last_hidden_state, pairs, strict=True)]
    columns = [each["class_labels"][boxes] for each, (_, boxes) in zip(labels, pairs, strict=True)]
    return torch.cat(hidden), torch.cat(columns)
