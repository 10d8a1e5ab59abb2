"""Maps of the line or the plane with one border: their normal form, and a scan of every word."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.jit import kernel
from plrnn_widgets.lanes import lane_rows

NEUTRAL = 1e-12  # a stability condition met by less than this is not met
EVERY_WORD_UP_TO = 14  # the period up to which no search is needed
_LANES = 64  # pixels that are tested together


class NormalForm(NamedTuple):
    """x' = T x + y + μ, y' = −D x, with the trace and determinant of the side that x is on.

    By Cayley–Hamilton the rectifier's argument x follows this map, so existence and stability
    depend on nothing else. For a `PlanarMap`, x is z₁ and μ = (1 − d) h₁ + c h₂.
    """

    T_L: Any
    T_R: Any
    D_L: Any
    D_R: Any
    mu: Any

    @classmethod
    def at(cls, family: Family, *values: Any) -> "NormalForm":
        """Of z' = [[a, c], [b, d]] z + w relu(v·z + e) + h, for arrays of parameter values."""
        if family.size == 1:
            a, w, v, h, e = family.entries(*values)
            return cls(a, a + v * w, 0.0, 0.0, v * h + e * (1 - a))
        a, c, b, d, w1, w2, v1, v2, h1, h2, e = family.entries(*values)
        T, D = a + d, a * d - b * c
        mu = v1 * ((1 - d) * h1 + c * h2) + v2 * (b * h1 + (1 - a) * h2) + e * (1 - T + D)
        D_R = D + (v1 * d - v2 * b) * w1 + (v2 * a - v1 * c) * w2
        return cls(T, T + v2 * w2 + v1 * w1, D, D_R, mu)


class Words(NamedTuple):
    """Every cycle's word once, in dictionary order, so that neighbours share their beginnings."""

    letters: NDArray[np.uint8]  # (words, max_period), 1 for R
    lengths: NDArray[np.int64]
    shared: NDArray[np.int64]  # how many letters each has in common with the word before


@functools.cache
def all_words(max_period: int) -> Words:
    """The Lyndon words with R before L, by Duval's algorithm."""
    rows, word, shared = [], [1], 0
    while True:
        rows.append([len(word), shared, *word, *[0] * (max_period - len(word))])
        following = (word * max_period)[:max_period]
        while following and not following[-1]:
            following.pop()
        if not following:
            table = np.array(rows)
            return Words(table[:, 2:].astype(np.uint8), table[:, 0].copy(), table[:, 1].copy())
        word, shared = [*following[:-1], 0], min(len(word), len(following) - 1)


# The kernel's arrays are made of rows of lanes. `maps` holds the normal form, left side first.
# Each step t = −1, 0, 1 … of a word has x_t = u x_0 + v y_0 + w μ and a product of determinants.
_T, _D, _MU, _MAP = (_LANES * row for row in (0, 2, 4, 5))
_U, _V, _W, _PRODUCT, _STEP = (_LANES * row for row in range(5))


def scan_words(
    family: Family, x: Floats, y: Floats, max_period: int, rows: slice
) -> NDArray[np.int64]:
    """Where each word is a stable cycle, as runs (word, start, stop) of flat pixel indices.

    Where μ = 0 every cycle has shrunk to one point on the border, which counts as L.
    """
    with np.errstate(all="ignore"):
        normal = NormalForm.at(family, _in_lanes(x), y[rows, None, None])
    maps = _maps(normal, (len(y[rows]), -(-len(x) // _LANES)))
    work = lane_rows(_LANES + (max_period + 2) * _STEP, 1)
    alive, steps = work[:_LANES], work[_LANES:]
    steps[_STEP + _U :][:_LANES] = steps[_STEP + _PRODUCT :][:_LANES] = 1
    words, blocks, capacity = all_words(max_period), maps.reshape(-1, _MAP), 4096
    while True:
        runs, witnesses = np.empty((capacity, 3), np.int64), np.zeros(len(words.lengths), np.uint8)
        count = _scan(blocks, len(x), rows.start, *words, witnesses, steps, alive, runs)
        if count <= capacity:
            break
        capacity = count
    if np.count_nonzero(normal.mu) == np.size(normal.mu):
        return runs[:count]
    padded = np.pad(_at_origin(maps).reshape(len(maps), -1)[:, : len(x)], ((0, 0), (1, 1)))
    down, across = np.nonzero(np.diff(padded))
    ends = ((rows.start + down) * len(x) + across).reshape(-1, 2)
    return np.vstack([runs[:count], np.c_[np.full(len(ends), len(words.lengths) - 1), ends]])


def origin_attracts(normal: NormalForm) -> NDArray[np.bool_]:
    """For a row of maps with μ = 0."""
    values = np.broadcast_arrays(*map(np.atleast_1d, normal))
    lanes = NormalForm._make(map(_in_lanes, values))
    return _at_origin(_maps(lanes, (len(lanes.mu),))).ravel()[: len(values[0])]


def _in_lanes(values: Floats) -> Floats:
    places = np.arange(len(values) + -len(values) % _LANES)
    return values.take(places, mode="clip").reshape(-1, _LANES)


def _maps(normal: NormalForm, shape: tuple[int, ...]) -> Floats:
    """The kernels' layout. |μ| is only a scale."""
    maps = lane_rows(math.prod(shape) * _MAP, 1).reshape(*shape, 5, _LANES)
    for row, values in enumerate(normal._replace(mu=np.sign(normal.mu))):
        maps[..., row, :] = values
    return maps


def _at_origin(maps: Floats) -> NDArray[np.bool_]:
    attracts = np.zeros((maps.size // _MAP, _LANES), bool)
    _iterate_origin(maps.reshape(-1, _MAP), np.empty((5, _LANES)), attracts)
    return attracts


@kernel(fastmath={"contract"})
def _scan(
    all_maps: Floats, width: int, first_row: int,
    letters: NDArray[np.uint8], lengths: NDArray[np.int64], shared: NDArray[np.int64],
    witnesses: NDArray[np.uint8], steps: Floats, alive: Floats, runs: NDArray[np.int64],
) -> int:  # fmt: skip
    """A word's witness is the point that last ruled it out. Tried first, it mostly does again."""
    count, left, row = 0, 0, first_row
    for block in range(len(all_maps)):
        maps = all_maps[block]
        for word in range(len(lengths)):
            period = lengths[word]
            for t in range(shared[word], period):
                old = (t & 255) * _STEP  # masks tell the compiler that no index is negative
                now, new, y_0 = old + _STEP, old + 2 * _STEP, 0.0 if t else 1.0
                side, before = letters[word, t] * _LANES, letters[word, t - 1] * _LANES
                for i in range(_LANES):
                    T, D = maps[_T + side + i], maps[_D + before + i]
                    steps[new + _U + i] = T * steps[now + _U + i] - D * steps[old + _U + i]
                    steps[new + _V + i] = T * steps[now + _V + i] - D * steps[old + _V + i] + y_0
                    steps[new + _W + i] = T * steps[now + _W + i] - D * steps[old + _W + i] + 1.0
                    steps[new + _PRODUCT + i] = steps[now + _PRODUCT + i] * maps[_D + side + i]

            old, before = (period & 255) * _STEP, letters[word, period - 1] * _LANES
            now, survivors = old + _STEP, 0
            for i in range(_LANES):
                trace = steps[now + _U + i] - maps[_D + before + i] * steps[old + _V + i]
                survivors += abs(trace) < 1.0 + steps[now + _PRODUCT + i]
            for tried in range(period if survivors else 0):
                t = witnesses[word]
                at, sign, survivors = (t + 1) * _STEP, 2.0 * letters[word, t] - 1.0, 0
                for i in range(_LANES):
                    # One round is [[1 − a, c], [b, 1 − d]] z + μ (p, q). P(1) must be positive.
                    D, product = -maps[_D + before + i], steps[now + _PRODUCT + i]
                    a, c, p = 1.0 - steps[now + _U + i], steps[now + _V + i], steps[now + _W + i]
                    b, q = D * steps[old + _U + i], D * steps[old + _W + i]
                    d = 1.0 - D * steps[old + _V + i]
                    at_one = a + d - 1.0 + product
                    x = steps[at + _U + i] * (d * p + c * q) + steps[at + _V + i] * (b * p + a * q)
                    x = (x + steps[at + _W + i] * at_one) * maps[_MU + i] * sign
                    keep = (x > 0.0) & (at_one > NEUTRAL) & (product < 1.0 - NEUTRAL)
                    keep &= (at_one + NEUTRAL < 2.0 + 2.0 * product) & (alive[i] >= tried)
                    alive[i] = tried + 1.0 if keep else 0.0
                    survivors += keep
                if not survivors:
                    break
                witnesses[word] = t + 1 if t + 1 < period else 0

            i = 0
            while survivors and i < _LANES and left + i < width:
                start = i
                while i < _LANES and left + i < width and alive[i] > 0.0:
                    i += 1
                if i > start and count < len(runs):
                    first = row * width + left
                    runs[count, 0], runs[count, 1], runs[count, 2] = word, first + start, first + i
                count += i > start
                i += 1
        left += _LANES
        if left >= width:
            left, row = 0, row + 1
    return count


@kernel(fastmath={"contract"})
def _iterate_origin(all_maps: Floats, work: Floats, attracts: NDArray[np.bool_]) -> None:
    """At μ = 0 no multipliers decide whether the origin attracts, so follow rays from it.

    A ray's size must peak lower in the second half of the run than in the first.
    """
    x, y, size, early, late = work[0], work[1], work[2], work[3], work[4]
    for block in range(len(all_maps)):
        maps, stable, survivors = all_maps[block], attracts[block], 0
        for i in range(_LANES):
            stable[i] = maps[_MU + i] == 0
            for side in range(i, 2 * _LANES, _LANES):  # a multiplier of 1 or more has its own ray
                T, D = maps[_T + side], maps[_D + side]
                stable[i] &= (1 - T + D > NEUTRAL) & ((T < 2) | (T * T < 4 * D))
            survivors += stable[i]
        for ray in range(6 if survivors else 0):
            for i in range(_LANES):
                x[i], y[i], size[i] = np.cos(ray + 0.3), np.sin(ray + 0.3), 1.0
                early[i], late[i] = 1e-90, 0.0
            for turn in range(-4, 32):
                for _ in range(7):
                    for i in range(_LANES):
                        left, right = min(x[i], 0.0), max(x[i], 0.0)
                        x[i] = maps[_T + i] * left + maps[_T + _LANES + i] * right + y[i]
                        y[i] = -maps[_D + i] * left - maps[_D + _LANES + i] * right
                peak = early if turn < 16 else late
                for i in range(_LANES):
                    norm = abs(x[i]) + abs(y[i]) + 1e-100
                    x[i], y[i] = x[i] / norm, y[i] / norm
                    size[i] = min(max(size[i] * norm, 1e-100), 1e100) if turn >= 0 else 1.0
                    peak[i] = max(peak[i], size[i] * (turn >= 0))
            for i in range(_LANES):
                stable[i] &= (late[i] < 0.999 * early[i]) & (abs(x[i]) <= 1.0)
