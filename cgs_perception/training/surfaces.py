"""What a label's name means to the obstacle head. The names cover ADE20K, CamVid and the usual driving sets."""

from cgs_perception.candidates import SURFACES
from cgs_perception.media.datasets import plain_name

BACKGROUND, ROAD, VERGE, OBSTACLE, ROAD_USER = range(len(SURFACES))
UNSURE = 255

_NAMES = {
    ROAD: "road, path, runway, dirt track, lane marking, road marking, crosswalk, parking, drivable",
    VERGE: "sidewalk, pavement, earth, grass, field, sand, land, terrain, ground, floor, rug, verge",
    ROAD_USER: "person, pedestrian, cyclist, bicyclist, rider, car, van, bus, truck, tram, train, trailer, tricycle, "
    "bicycle, motorcycle, minibike, vehicle, boat, ship, airplane",
    UNSURE: "unlabelled, unlabeled, void, ignore",
    BACKGROUND: "background, wall, building, house, hovel, skyscraper, tower, bridge, pier, grandstand, stage, sky, "
    "ceiling, tree, palm, plant, vegetation, mountain, hill, water, sea, river, lake, waterfall, swimming pool, "
    "windowpane, door, screen door, curtain, blind, mirror, shelf, fence, railing, bannister, guard rail, column, "
    "pole, streetlight, light, traffic light, sign, sign symbol, signboard, traffic sign, stop sign, trade name, "
    "flag, awning, canopy, booth, stairs, stairway, step, escalator, base, counter, countertop, bar, fireplace",
}
_SURFACE_OF = {plain_name(name): surface for surface, names in _NAMES.items() for name in names.split(",")}

STREET_FURNITURE = frozenset({"pole", "sign", "signsymbol", "signboard", "trafficsign", "fence", "railing", "column"})
"""Scenery as a rule, but the names under which the public sets also file cones, bollards and barriers."""


def surface_of(name: str) -> int:
    """Whatever is not ground, scenery or a road user is a loose thing that could be in the way.

    >>> SURFACES[surface_of("Dirt_Track")], SURFACES[surface_of("pallet")]
    ('road', 'obstacle')
    """
    return _SURFACE_OF.get(plain_name(name), OBSTACLE)
