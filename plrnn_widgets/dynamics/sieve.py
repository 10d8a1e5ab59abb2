"""Interval arithmetic that rules a word of a map with one border out of a whole tile of pixels."""

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.normal_form import LANES, MU
from plrnn_widgets.jit import kernel, subroutine
from plrnn_widgets.lanes import as_numbers, lane_rows

Interval = tuple[float, float]  # its middle and its radius

_TOGETHER = 32  # tiles
_PADDING = 1e-9  # of each interval, far more than rounding can add
# A round z ↦ M z + μ s has M = [[a, c], [b, d]], s = (p, q), and u first in adj(M) s.
_A, _B, _C, _D, _P, _Q, _U, _PRODUCT, _OUT, _ROUND = range(0, 20 * _TOGETHER, 2 * _TOGETHER)
_SIGN = 8 * _TOGETHER  # that of μ, or 0 if it varies. It follows the intervals of T and D.


def rule_out(maps: Floats, tree: Integers, excluded: NDArray[np.bool_]) -> None:
    """Set `excluded[word, tile]` where that cycle can be stable at none of the tile's pixels.

    `tree` has every string of letters after its beginning, as (length, first letter, last letter,
    the word of which it is a rotation or −1).
    """
    rounds = lane_rows((tree[:, 0].max() + 1) * _ROUND, 1)
    for one in _A, _D, _PRODUCT:
        rounds[one : one + _TOGETHER] = 1
    _sieve(maps, tree, lane_rows(_SIGN + _TOGETHER, 1), rounds, excluded)


@subroutine
def _bound(maps: Floats, lane: int, bounds: Floats) -> None:
    """The intervals of T and D on either side of one tile, and the sign of μ."""
    for row in range(MU // LANES + 1):
        low = high = maps[row * LANES]
        for i in range(row * LANES, (row + 1) * LANES):
            low, high = maps[i] if maps[i] < low else low, maps[i] if maps[i] > high else high
        at, middle = 2 * row * _TOGETHER + lane, (low + high) / 2
        if at >= _SIGN:
            bounds[at] = (low > 0) - (high < 0)
        else:
            bounds[at] = middle
            bounds[at + _TOGETHER] = high - middle + _PADDING * (1 + abs(low) + abs(high))


@subroutine(forceinline=True, fastmath={"contract"})
def _multiply(
    factor: Interval, rounds: Floats, source: int, plus: Interval, target: int
) -> Interval:
    """Write factor × source + plus to the target, and return it."""
    middle, radius = rounds[source], rounds[source + _TOGETHER]
    radius = abs(factor[0]) * radius + factor[1] * (abs(middle) + radius) + plus[1]
    middle = factor[0] * middle + plus[0]
    rounds[target], rounds[target + _TOGETHER] = middle, radius
    return middle, radius


@kernel(_nrt=False, fastmath={"contract"})
def _sieve(
    maps: Floats, tree: Integers, all_bounds: Floats, all_rounds: Floats,
    excluded: NDArray[np.bool_],
) -> None:  # fmt: skip
    """A stable cycle has |trace| < 1 + det < 2, and each of its points has the sign of μ (p − u).

    That form of the numerator cancels no large terms, which would widen the intervals.
    """
    bounds, rounds, zero = as_numbers(all_bounds), as_numbers(all_rounds), (0.0, 0.0)
    for first in range(0, len(maps), _TOGETHER):
        count = min(_TOGETHER, len(maps) - first)
        for lane in range(count):
            _bound(maps[first + lane], lane, all_bounds)
        for node in range(len(tree)):
            start, word = (tree[node, 0] - 1) * _ROUND, tree[node, 3]
            side, facing = 2 * _TOGETHER * tree[node, 2], 2.0 * tree[node, 1] - 1.0
            for i in range(_TOGETHER):
                old, new = start + i, start + _ROUND + i
                T = bounds[side + i], bounds[side + _TOGETHER + i]
                D = bounds[side + 4 * _TOGETHER + i], bounds[side + 5 * _TOGETHER + i]
                minus_D = -D[0], D[1]
                b = rounds[old + _B], rounds[old + _B + _TOGETHER]
                d = rounds[old + _D], rounds[old + _D + _TOGETHER]
                q = rounds[old + _Q] + 1.0, rounds[old + _Q + _TOGETHER]
                a = _multiply(T, rounds, old + _A, b, new + _A)
                _multiply(T, rounds, old + _C, d, new + _C)
                p = _multiply(T, rounds, old + _P, q, new + _P)
                _multiply(minus_D, rounds, old + _A, zero, new + _B)
                d = _multiply(minus_D, rounds, old + _C, zero, new + _D)
                _multiply(minus_D, rounds, old + _P, zero, new + _Q)
                u = _multiply(D, rounds, old + _U, d, new + _U)
                det = _multiply(D, rounds, old + _PRODUCT, zero, new + _PRODUCT)
                out = facing * bounds[_SIGN + i] * (p[0] - u[0]) + p[1] + u[1] < 0
                out |= abs(a[0] + d[0]) - a[1] - d[1] > 1 + det[0] + det[1]
                rounds[new + _OUT] = 1.0 if out | (det[0] - det[1] > 1) else 0.0
            for i in range(count if word >= 0 else 0):
                excluded[np.uint64(word), first + i] |= rounds[start + _ROUND + _OUT + i] > 0
