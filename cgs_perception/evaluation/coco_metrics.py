"""Average precision and recall as COCO defines them, from `faster-coco-eval`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster
from numpy.typing import NDArray

from cgs_perception.detections import Flags, Floats


class Labelled(NamedTuple):
    boxes_xyxy: Floats
    labels: NDArray[np.str_]
    crowd: Flags


class Scored(NamedTuple):
    boxes_xyxy: Floats
    labels: NDArray[np.str_]
    scores: Floats


@dataclass(frozen=True)
class CocoFigures:
    """Means over the classes that have labels; None where there is no label to find."""

    ap: float | None = None
    """Over IoU 0.5, 0.55, … 0.95."""
    ap50: float | None = None
    recall: float | None = None
    """Over the same IoUs."""
    recall50: float | None = None


def one_class(count: int) -> NDArray[np.str_]:
    """Labels for a class-agnostic figure."""
    return np.full(count, "object")


def coco_figures(truths: Sequence[Labelled], found: Sequence[Scored], *, top: int = 100) -> CocoFigures:
    """One entry of each for every frame. `top` boxes of a class count in a frame."""
    names = sorted({name for truth in truths for name in truth.labels[~truth.crowd].tolist()})
    if not names:
        return CocoFigures()
    ids = {name: number for number, name in enumerate(names, 1)}
    evaluation = COCOeval_faster(_coco(truths, "iscrowd", ids), _coco(found, "score", ids), "bbox")
    evaluation.print_function = lambda *_: None
    evaluation.params.maxDets = [top]
    del evaluation.params.areaRng[1:], evaluation.params.areaRngLbl[1:]  # All sizes together.
    evaluation.evaluate()
    precision, recall = (np.asarray(evaluation.eval[name]) for name in ("precision", "recall"))
    return CocoFigures(*(float(values.mean()) for values in (precision, precision[0], recall, recall[0])))


def _coco(frames: Sequence[Labelled] | Sequence[Scored], extra: str, ids: dict[str, int]) -> COCO:
    entries: list[dict[str, Any]] = []
    for image_id, (boxes, labels, values) in enumerate(frames, 1):
        for (x0, y0, x1, y1), label, value in zip(boxes.tolist(), labels.tolist(), values.tolist(), strict=True):
            if label in ids:
                width, height = max(x1 - x0, 0), max(y1 - y0, 0)
                entries.append(
                    {
                        "id": len(entries) + 1,
                        "image_id": image_id,
                        "category_id": ids[label],
                        "bbox": [x0, y0, width, height],
                        "area": width * height,
                        extra: value,
                    }
                )
    images = [{"id": image_id} for image_id in range(1, len(frames) + 1)]
    return COCO({"images": images, "annotations": entries, "categories": [{"id": key} for key in ids.values()]})
