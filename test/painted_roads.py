"""Surface maps that are painted by hand, for the decision and the scene. Places are shares of the frame."""

from types import SimpleNamespace

import numpy as np
from small_bundles import candidates

from cgs_perception import Detector
from cgs_perception.candidates import BACKGROUND, BODY

SHAPE = (160, 256)
SKY, BONNET = ((0, 0, 1, 0.5), BACKGROUND), ((0, 0.8, 1, 1), BODY)


def painted(*patches, queries=(), obstacles=()):
    """Road below the middle, under each (box, surface) in turn."""
    found = candidates(queries, obstacles, SHAPE)
    for box, surface in (SKY, *patches):
        x0, y0, x1, y1 = np.round(np.multiply(box, found.surfaces.shape[:0:-1] * 2)).astype(int)
        found.surfaces[0, y0:y1, x0:x1] = surface
    return found


def live_picture(number):
    return np.random.default_rng(number).integers(0, 255, (10, 16, 3), np.uint8).repeat(16, 0).repeat(16, 1)


def drive(pipeline, bundle, frames, rate_hz=5, **options):
    """The outcome of each frame's candidates."""
    detector = Detector(bundle, SimpleNamespace(name="painted"))
    return [
        pipeline.process(lambda _, each=each: (detector, each), live_picture(n), n * 10**9 // rate_hz, **options)
        for n, each in enumerate(frames)
    ]
