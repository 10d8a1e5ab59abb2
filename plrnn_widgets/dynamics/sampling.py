"""Thinning out an orbit. Every k-th state would miss whole bands of an attractor, or of a cycle."""

import numpy as np

from plrnn_widgets.checks import Floats, Integers


def scattered(total: int, count: int) -> Integers:
    """Up to `count` indices below `total`, of which every initial part is evenly spread."""
    if total <= count:
        return np.argsort(np.arange(total) * 0.6180339887498949 % 1)
    return ((np.arange(count) * 0.6180339887498949 + 0.31) % 1 * total).astype(np.int64)


def thinned(states: Floats, count: int) -> Floats:
    """At most `count` of the states, in their order."""
    return states[np.sort(scattered(len(states), count))]
