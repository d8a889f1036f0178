"""Pairing detections with labelled boxes."""

import numpy as np

from cgs_perception.detections import Floats, Indices

MATCH_IOU = 0.5


def match(fit: Floats, threshold: float = MATCH_IOU) -> Indices:
    """(D, T) overlaps, best detection first, to the column that each row takes, or -1. A column is taken once."""
    taken = np.full(len(fit), -1)
    free = np.ones(fit.shape[1], bool)
    for row in np.flatnonzero((fit >= threshold).any(axis=1)):
        offers = fit[row] * free
        if offers[best := offers.argmax()] >= threshold:
            taken[row], free[best] = best, False
    return taken
