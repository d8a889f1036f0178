"""Which messages a frame gives, for the node to publish and for `cgs detect` to record.

Nothing empty is offered unless the road was seen, so that "could not look" never reads as "clear".
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from cgs_perception.detections import KNOWN, Detections
from cgs_perception.media.metric_messages import to_array_3d, to_cloud, to_grid, to_markers, to_tracks
from cgs_perception.media.picture_messages import ids_of, to_detections
from cgs_perception.scene.metres import Metres, curtain

Offers = Iterator[tuple[str, Callable[[], Any]]]
"""Topics, each with what makes its message."""


def arrays(header: Any, found: Detections, *, conclusive: bool) -> Offers:
    for topic, rows in _split(found).items():
        if conclusive or rows.any():
            yield topic, partial(to_detections, header, found[rows])


def status_notes(found: Detections, *, conclusive: bool) -> list[tuple[str, str]]:
    """The arrays that are withheld for being empty, and the ids of the boxes that were not seen in this frame."""
    notes = [("withheld", topic) for topic, rows in _split(found).items() if not (conclusive or rows.any())]
    return notes + [("bridged", name) for name in (() if found.bridged is None else ids_of(found[found.bridged]))]


def in_metres(header: Any, found: Detections, metres: Metres) -> Offers:
    placed = metres.placed
    if metres.conclusive or len(placed) or len(metres.obstacles):
        yield "~/obstacles", lambda: to_cloud(header, metres.obstacles)
    unseen = np.empty((0, 3)) if metres.conclusive else curtain(metres.settings, metres.pose)
    yield "~/keep_out", lambda: to_cloud(header, np.concatenate([metres.obstacles, unseen]))
    if metres.conclusive or len(placed):
        yield "~/tracks", lambda: to_tracks(header, found, placed, metres.motions)
        yield "~/detections_3d", lambda: to_array_3d(header, found, placed)
    if metres.conclusive:
        yield "~/view", lambda: to_cloud(header, metres.far_edge())
    yield "~/free_space", lambda: to_grid(header, metres.grid(), metres.view.origin, metres.view.cell_m)
    yield "~/markers", lambda: to_markers(header, found, placed)


def _split(found: Detections) -> dict[str, Any]:
    known = found.kinds == KNOWN
    return {"~/detections": np.ones_like(known), "~/known": known, "~/unknown": ~known}
