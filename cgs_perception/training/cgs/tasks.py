"""Which classes each task of the open-world protocol introduces."""

import numpy as np

from cgs_perception.media.datasets import plain_name
from cgs_perception.training.cgs.plan import Plan
from cgs_perception.training.cgs.splits import Splits

_COCO_TASKS = (
    "airplane bicycle bird boat bottle bus car cat chair cow dining-table dog horse motorcycle person potted-plant "
    "sheep couch train tv",
    "truck traffic-light fire-hydrant stop-sign parking-meter bench elephant bear zebra giraffe backpack umbrella "
    "handbag tie suitcase microwave oven toaster sink refrigerator",
    "frisbee skis snowboard sports-ball kite baseball-bat baseball-glove skateboard surfboard tennis-racket banana "
    "apple sandwich orange broccoli carrot hot-dog pizza donut cake",
    "bed toilet laptop mouse remote keyboard cell-phone book clock vase scissors teddy-bear hair-drier toothbrush "
    "wine-glass cup fork knife spoon bowl",
)
"""The usual split of COCO: PASCAL VOC's classes; outdoors and appliances; sports and food; indoors."""


def open_world_tasks(plan: Plan, splits: Splits) -> list[list[str]]:
    """The plan's own; else the usual four if the classes are COCO's; else four equal parts in the data's order."""
    if plan.tasks:
        splits.named(name for task in plan.tasks for name in task)  # No class may come in two tasks.
        return [splits.named(task) for task in plan.tasks]
    usual = [set(map(plain_name, task.split())) for task in _COCO_TASKS]
    tasks = [[name for name in splits.classes if plain_name(name) in task] for task in usual]
    if all(tasks) and sum(map(len, tasks)) == len(splits.classes):
        return tasks
    return [part.tolist() for part in np.array_split(np.array(splits.classes), len(_COCO_TASKS)) if len(part)]
