"""What a label's name means to the road network. The names cover ADE20K, CamVid and the usual driving sets."""

import numpy as np

from cgs_perception.candidates import (
    BACKGROUND,
    BODY,
    HIDDEN,
    OBSTACLE,
    PAVEMENT,
    ROAD,
    ROAD_USER,
    SURFACES,
    VERGE,
    WALL,
)
from cgs_perception.media.datasets import plain_name, synonyms_of

SCENERY, OFF_ROAD, DIM_ROAD, NO_OBSTACLE = range(len(SURFACES), len(SURFACES) + 4)
UNSURE = 255
_CHOICES = {
    SCENERY: (BACKGROUND, WALL),
    OFF_ROAD: (VERGE, PAVEMENT),
    DIM_ROAD: (ROAD, HIDDEN),
    NO_OBSTACLE: tuple(surface for surface in range(len(SURFACES)) if surface != OBSTACLE),
}
"""A pixel's label is a surface, or one of these, which leave a choice of surfaces open."""

ALLOWED = np.array(
    [[each in _CHOICES.get(label, [label]) for each in range(len(SURFACES))] for label in range(NO_OBSTACLE + 1)]
)
"""(labels, surfaces): whether that surface is a right answer for that label."""
GROUND = (ROAD, VERGE, PAVEMENT, OFF_ROAD)

_NAMES = {
    ROAD: "road, path, runway, dirt track, lane marking, road marking, crosswalk, parking, drivable",
    VERGE: "earth, grass, field, sand, land, terrain, verge",
    PAVEMENT: "sidewalk, pavement, floor, rug",
    OFF_ROAD: "ground, off-road",
    ROAD_USER: "person, car, van, bus, truck, train, trailer, tricycle, bicycle, motorcycle, vehicle, boat, ship, "
    "airplane",
    BODY: "own vehicle, ego vehicle, bonnet, dashboard",
    WALL: "wall, building, house, hovel, skyscraper, windowpane, door, screen door, fence, railing, bannister, "
    "guard rail, column",
    BACKGROUND: "sky, ceiling, tree, palm, plant, vegetation, mountain, hill, water, sea, river, lake, waterfall, "
    "swimming pool, pole, streetlight, light, traffic light, flag",
    SCENERY: "background, scenery, tower, bridge, pier, grandstand, stage, curtain, blind, mirror, shelf, sign, "
    "sign symbol, signboard, traffic sign, stop sign, trade name, awning, canopy, booth, stairs, stairway, step, "
    "escalator, base, counter, countertop, bar, fireplace",
    NO_OBSTACLE: "no obstacle",
    UNSURE: "unlabelled, unlabeled, void, ignore",
}
_LABEL_OF = {
    synonym: label for label, names in _NAMES.items() for name in names.split(",") for synonym in synonyms_of(name)
}

STREET_FURNITURE = frozenset({"pole", "sign", "signsymbol", "signboard", "trafficsign", "fence", "railing", "column"})
"""Scenery as a rule, but the names under which the public sets also file cones, bollards and barriers."""


def surface_of(name: str) -> int:
    """Whatever is not ground, scenery or a road user is a loose thing that could be in the way.

    >>> [SURFACES[surface_of(name)] for name in ("Dirt_Track", "child", "pallet")]
    ['road', 'road_user', 'obstacle']
    """
    return _LABEL_OF.get(plain_name(name), OBSTACLE)


def labelled_as(labels: np.ndarray, wanted: tuple[int, ...]) -> np.ndarray:
    """`np.isin` for a picture of labels, several times as fast."""
    table = np.zeros(256, bool)
    table[list(wanted)] = True
    return np.asarray(table.take(labels))
