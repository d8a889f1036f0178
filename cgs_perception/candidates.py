"""What a back end hands to the decision."""

from typing import NamedTuple

from cgs_perception.detections import Floats

HEAD_BOXES = 64
"""Boxes that the obstacle head proposes for each frame."""

MAP_STRIDE = 16
"""Pixels of the resized frame to a cell of `Candidates.feature_map`."""

SURFACES = ("background", "road", "verge", "obstacle", "road_user")
"""What the obstacle head says each pixel shows. `verge` is ground that is not road: pavement, earth, grass."""

HEAD_SCORES = (
    "heat",
    "quality",
    *(f"{surface}_{region}" for region in ("inside", "under", "around") for surface in SURFACES),
)
"""The columns of `Candidates.head_scores`."""


class Candidates(NamedTuple):
    """The detector's Q queries, then the obstacle head's boxes: N = Q + HEAD_BOXES rows, all FP32."""

    boxes_xyxy: Floats
    """(N, 4) as shares of the frame's width and height, not clipped."""
    class_scores: Floats
    """(Q, C) the probability of each of the checkpoint's labels, without DETR's no-object column."""
    nan: Floats
    """(N,) the negative-aware norm of the hidden vector that each box came from."""
    head_scores: Floats
    """(N, len(HEAD_SCORES)) the obstacle head's view of each box, each from 0 to 1."""
    features: Floats
    """(N, F) the feature map pooled over each box, which the prototype space projects."""
    feature_map: Floats
    """(H, W, F) unit vectors of frozen features, with the frame at the top left. Taught classes are sought in it."""
