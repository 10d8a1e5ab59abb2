"""Distances between the orbits of each cell, with every unit measured in its own scale."""

import numpy as np

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.jit import kernel, subroutine


@kernel
def link(
    states: Floats, cells: Integers, scale: Floats, radius: float, bounds: Floats, bound: float
) -> tuple[Integers, Integers]:
    """Single linkage within each cell, by flooding outwards from each unclaimed orbit.

    Returns the first row of each orbit's cluster, which is −1 beyond both `bound` and the cell's
    own, and the number of clusters in each cell.

    An orbit's key is its coordinate along one direction; most pairs are ruled out by their keys.
    """
    count, size = states.shape
    links, queue = np.empty(count, np.intp), np.empty(count, np.intp)
    waiting, waiting_keys, keys = np.empty(count, np.intp), np.empty(count), np.empty(count)
    first, clusters = 0, np.empty(len(scale), np.intp)
    for cell in range(len(scale)):
        clusters[cell] = 0
    while first < count:
        cell, end, left = cells[first], first, 0
        while end < count and cells[end] == cell:
            end += 1
        for i in range(end - 1, first - 1, -1):
            key = extent = 0.0
            for unit in range(size):
                coordinate = states[i, unit] / scale[cell, unit]
                key, extent = key + coordinate, extent + abs(coordinate)
            keys[i] = key / np.sqrt(size)
            links[i], waiting[left], waiting_keys[left] = -1, i, keys[i]
            left += extent < max(bounds[cell], bound) * size
        while left:
            left -= 1
            leader = queue[0] = waiting[left]
            queued = 1
            clusters[cell] += 1
            while queued:
                queued -= 1
                i = queue[queued]
                links[i], key, near, kept = leader, keys[i], 0, 0
                for place in range(left):
                    near += abs(waiting_keys[place] - key) <= radius
                if not near:
                    continue
                for place in range(left):
                    j = waiting[place]
                    if abs(keys[j] - key) <= radius and (
                        _distance(states, i, j, scale, cell, radius) <= radius
                    ):
                        queue[queued] = j
                        queued += 1
                    else:
                        waiting[kept], waiting_keys[kept] = j, keys[j]
                        kept += 1
                left = kept
        first = end
    return links, clusters


@kernel
def narrowest(states: Floats, cells: Integers, scale: Floats) -> Floats:
    """The smallest distance between two orbits of each cell."""
    gaps = np.empty(len(scale))
    for cell in range(len(scale)):
        gaps[cell] = np.inf
    for i in range(len(cells)):
        cell, j = cells[i], i + 1
        while j < len(cells) and cells[j] == cell:
            gaps[cell] = min(gaps[cell], _distance(states, i, j, scale, cell, gaps[cell]))
            j += 1
    return gaps


@subroutine(forceinline=True)
def _distance(states: Floats, i: int, j: int, scale: Floats, cell: int, enough: float) -> float:
    """The distance between two orbits, or infinity as soon as it is beyond `enough`."""
    square = 0.0
    for unit in range(states.shape[1]):
        square += ((states[i, unit] - states[j, unit]) / scale[cell, unit]) ** 2
        if square > enough * enough:
            return np.inf
    return np.sqrt(square)
