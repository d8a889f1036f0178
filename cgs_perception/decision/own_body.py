"""The bonnet and dashboard of the vehicle that carries the camera. Only the `body` surface tells where they are."""

import numpy as np

from cgs_perception.candidates import BODY, GROUND
from cgs_perception.decision.surface_map import SurfaceMap
from cgs_perception.detections import Flags, Floats

COLUMNS = 32
"""An outline is the body's top row in each of this many columns, as a share of the height; 1 where there is none."""
_HIGHEST = 0.45
_WIDE = 0.4
_WIDE_SLACK, _SLACK = 0.05, 0.01
"""How far a box may overshoot the outline and still lie on the body, as a share of the frame's height."""
_BARE = 0.85
_RIDDEN = ("bicycle", "motorcycle")


def body_outline(surfaces: SurfaceMap) -> Floats:
    """In each column, the row from which the body outweighs all else down to the bottom of the frame."""
    rows, columns = surfaces.labels.shape
    chosen = ((np.arange(COLUMNS) + 0.5) * columns / COLUMNS).astype(int)
    votes = np.where(surfaces.labels[: int(_HIGHEST * rows) : -1, chosen] == BODY, 1, -1)
    depths = np.vstack([np.zeros((1, COLUMNS), int), votes.cumsum(0)]).argmax(0)
    return np.asarray(np.minimum((rows - depths) / surfaces.extent[1], 1), np.float32)


def on_body(boxes: Floats, names: np.ndarray, outline: Floats, surfaces: SurfaceMap) -> Flags:
    """Which boxes, as shares of the frame, are the body or something on it. A person or a rider never is."""
    edges = np.arange(COLUMNS) / COLUMNS
    spanned = (boxes[:, :1] < edges + 1 / COLUMNS) & (boxes[:, 2:3] > edges)
    highest = np.where(spanned, outline, 1).min(1)
    wide = boxes[:, 2] - boxes[:, 0] > _WIDE
    below = (boxes[:, 1] >= highest - np.where(wide, _WIDE_SLACK, _SLACK)) & (highest < 1)
    below &= (boxes[:, 1] + 2 * boxes[:, 3]) / 3 > highest
    loose = wide & ~below & (boxes[:, 3] > (1 + highest) / 2) & (highest < 1)
    for row in np.flatnonzero(loose):
        below[row] = _holds_nothing(boxes[row], highest[row], surfaces)
    return np.asarray(below & (names != "person") & (wide | ~np.isin(names, _RIDDEN)))


def _holds_nothing(box: Floats, outline: float, surfaces: SurfaceMap) -> bool:
    """The detector often draws the bonnet's box too high. Then all that it holds above the outline is bare ground."""
    quarter = (box[2] - box[0]) / 4
    ahead = np.array([[box[0] + quarter, box[1], box[2] - quarter, outline]])
    return bool(surfaces.share(ahead, *GROUND, BODY)[0] >= _BARE)
