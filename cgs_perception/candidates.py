"""What a back end hands to the decision."""

from typing import NamedTuple

from cgs_perception.detections import Floats

HEAD_BOXES = 64
"""Boxes that the road network's head proposes for each frame."""

MAP_STRIDE = 16
"""Pixels of the whole view to a cell of `Candidates.feature_map`."""
SURFACE_STRIDE = 4
"""Pixels of the whole view to a cell of `Candidates.surfaces`."""

SURFACES = ("background", "road", "verge", "obstacle", "road_user", "pavement", "wall", "body", "hidden")
"""What the head says each pixel shows. A head of bundle format 1 knows only the first five.

`verge` is unpaved ground, and `pavement` a footway or an indoor floor. `wall` is anything built and upright. `body` is
the vehicle that carries the camera. `hidden` is what cannot be seen, for darkness or for a covered lens.
"""
BACKGROUND, ROAD, VERGE, OBSTACLE, ROAD_USER, PAVEMENT, WALL, BODY, HIDDEN = range(len(SURFACES))
GROUND = (ROAD, VERGE, PAVEMENT)

HEAD_SCORES = (
    "heat",
    "quality",
    *(f"{surface}_{region}" for region in ("inside", "under", "around") for surface in SURFACES),
    "whole_view_heat",
    "in_band",
)
"""The columns of `Candidates.head_scores`. A box that lies in the band is described from the band."""


class Candidates(NamedTuple):
    """The detector's Q queries, then the head's boxes: N = Q + HEAD_BOXES rows, all FP32."""

    boxes_xyxy: Floats
    """(N, 4) as shares of the frame's width and height, not clipped."""
    class_scores: Floats
    """(Q, C) the probability of each of the checkpoint's labels, without DETR's no-object column."""
    nan: Floats
    """(N,) the negative-aware norm of the hidden vector that each box came from."""
    head_scores: Floats
    """(N, len(HEAD_SCORES)) the head's view of each box, each from 0 to 1."""
    features: Floats
    """(N, F) the feature map pooled over each box, which the prototype space projects."""
    feature_map: Floats
    """(H, W, F) unit vectors of frozen features, with the frame at the top left. Taught classes are sought in it."""
    surfaces: Floats
    """(2, h, w) each cell's likeliest surface and that surface's probability, with the frame at the top left."""
    view_hw: Floats
    """(2,) the frame's height and width in pixels of the whole view, which the two maps cover."""
    far_end: Floats
    """(1,) the row at which the road ends, as a share of the frame's height."""
    band_rows: Floats
    """(2,) the band's first and last row as shares of the frame's height; both 0 without a band."""
