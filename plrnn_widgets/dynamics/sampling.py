"""Thinning out an orbit. Every k-th state would miss whole bands of an attractor, or of a cycle."""

import numpy as np

from plrnn_widgets.checks import Floats, Integers

GOLDEN = 0.6180339887498949


def scattered(total: int, count: int) -> Integers:
    """Up to `count` indices below `total`, of which every initial part is evenly spread."""
    if total <= count:
        return np.argsort(np.arange(total) * GOLDEN % 1)
    return ((np.arange(count) * GOLDEN + 0.31) % 1 * total).astype(np.int64)


def thinned(states: Floats, count: int) -> Floats:
    """At most `count` of the states, in their order."""
    return states[np.sort(scattered(len(states), count))]


def flows(orbit: Floats) -> bool:
    """Whether its steps are small enough to join up as a line."""
    steps = np.abs(np.diff(orbit[:65], axis=0)).max(axis=1)
    return bool(steps.mean() <= 0.05 * np.ptp(orbit, axis=0).max())
