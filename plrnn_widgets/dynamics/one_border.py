"""Every word of a map with one border, tested at every pixel of a parameter plane."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.normal_form import (
    DET,
    LANES,
    MU,
    SLACK,
    TILE,
    TRACE,
    origin_attracts,
    tiled_normal_forms,
)
from plrnn_widgets.dynamics.sieve import rule_out
from plrnn_widgets.jit import kernel
from plrnn_widgets.lanes import lane_rows

EVERY_WORD_UP_TO = 14  # the period up to which no search is needed

_SIEVED_RESOLUTION, _SIEVED_PERIOD = 160, 5  # below these, ruling words out of tiles does not pay
# Each step t = −1, 0, 1 … of a word has x_t = u x_0 + v y_0 + w μ and a product of determinants.
_U, _V, _W, _PRODUCT, _STEP = range(0, 5 * LANES, LANES)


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


@functools.cache
def _rotations(max_period: int) -> Integers:
    """The tree of `rule_out`."""
    letters, lengths, _ = all_words(max_period)
    words = (tuple(row[:k]) for row, k in zip(letters.tolist(), lengths.tolist(), strict=True))
    owners = {w[t:] + w[:t]: number for number, w in enumerate(words) for t in range(len(w))}
    strings = (s for k in range(max_period) for s in itertools.product((0, 1), repeat=k + 1))
    return np.array([(len(s), s[0], s[-1], owners.get(s, -1)) for s in sorted(strings)])


def scan_words(family: Family, x: Floats, y: Floats, max_period: int, rows: slice) -> Integers:
    """Where each word is a stable cycle, as runs (word, start, stop) of flat pixel indices.

    Where μ = 0 every cycle has shrunk to one point on the border, which counts as L.
    """
    words, maps, capacity = all_words(max_period), tiled_normal_forms(family, x, y[rows]), 4096
    count = len(words.lengths)
    excluded = np.zeros((count, len(maps)), bool)
    work = lane_rows((max_period + 2) * _STEP, 1), np.zeros(LANES)
    if min(len(x), len(y)) >= _SIEVED_RESOLUTION and max_period >= _SIEVED_PERIOD:
        rule_out(maps, _rotations(max_period), excluded)
    while True:
        runs, memory = np.empty((capacity, 3), np.int64), np.zeros((count, TILE + 1), np.int64)
        found = _scan(maps, len(x), rows.start, rows.stop, *words, excluded, memory, *work, runs)
        if found <= capacity:
            break
        capacity = 2 * capacity
    if not np.count_nonzero(maps[:, MU:] == 0):
        return runs[:found]
    tiles = origin_attracts(maps).reshape(-1, -(-len(x) // TILE), TILE, TILE)
    attracts = tiles.swapaxes(1, 2).reshape(len(tiles) * TILE, -1)[: len(y[rows]), : len(x)]
    down, across = np.nonzero(np.diff(attracts, prepend=False, append=False))
    ends = ((rows.start + down) * len(x) + across).reshape(-1, 2)
    return np.vstack([runs[:found], np.c_[np.full(len(ends), count - 1), ends]])


@kernel(_nrt=False, fastmath={"contract"})
def _scan(
    all_maps: Floats, width: int, top: int, bottom: int,
    letters: NDArray[np.uint8], lengths: Integers, shared: Integers,
    excluded: NDArray[np.bool_], memory: Integers, steps: Floats, alive: Floats, runs: Integers,
) -> int:  # fmt: skip
    """Returns the number of runs, or more than there is room for.

    For each word, `memory` has the number of its latest run in each row of a tile, and last the
    point that ruled it out before. Tried first, that mostly does so again.
    """
    count = left = 0
    for i in range(LANES):
        steps[_STEP + _U + i] = steps[_STEP + _PRODUCT + i] = 1.0
    for tile in range(len(all_maps)):
        maps, known = all_maps[tile], 0
        for word in range(len(lengths)):
            period, known = lengths[word], known if known < shared[word] else shared[word]
            if excluded[word, tile]:
                continue
            for t in range(known, period):
                old = (t & 255) * _STEP  # masks tell the compiler that no index is negative
                now, new, y_0 = old + _STEP, old + 2 * _STEP, 0.0 if t else 1.0
                side, before = letters[word, t] * LANES, letters[word, t - 1] * LANES
                for i in range(LANES):
                    T, D = maps[TRACE + side + i], maps[DET + before + i]
                    steps[new + _U + i] = T * steps[now + _U + i] - D * steps[old + _U + i]
                    steps[new + _V + i] = T * steps[now + _V + i] - D * steps[old + _V + i] + y_0
                    steps[new + _W + i] = T * steps[now + _W + i] - D * steps[old + _W + i] + 1.0
                    steps[new + _PRODUCT + i] = steps[now + _PRODUCT + i] * maps[DET + side + i]

            old, before = (period & 255) * _STEP, letters[word, period - 1] * LANES
            now, known, survivors = old + _STEP, period, 0
            for i in range(LANES):
                trace = steps[now + _U + i] - maps[DET + before + i] * steps[old + _V + i]
                survivors += abs(trace) < 1.0 + steps[now + _PRODUCT + i]
            for tried in range(period if survivors else 0):
                t = memory[word, TILE] & 255
                at, sign, survivors = (t + 1) * _STEP, 2.0 * letters[word, t] - 1.0, 0
                for i in range(LANES):
                    # One round is [[1 − a, c], [b, 1 − d]] z + μ (p, q). P(1) must be positive.
                    D, product = -maps[DET + before + i], steps[now + _PRODUCT + i]
                    a, c, p = 1.0 - steps[now + _U + i], steps[now + _V + i], steps[now + _W + i]
                    b, q = D * steps[old + _U + i], D * steps[old + _W + i]
                    d = 1.0 - D * steps[old + _V + i]
                    at_one, mu = a + d - 1.0 + product, maps[MU + i] * sign
                    x = steps[at + _U + i] * (d * p + c * q) + steps[at + _V + i] * (b * p + a * q)
                    x += steps[at + _W + i] * at_one
                    keep = (x > 0.0) & (mu > 0.0) | (x < 0.0) & (mu < 0.0)
                    keep &= (at_one > SLACK) & (product < 1.0 - SLACK)
                    keep &= (at_one + SLACK < 2.0 + 2.0 * product) & (alive[i] >= tried)
                    alive[i] = tried + 1.0 if keep else 0.0
                    survivors += keep
                if not survivors:
                    break
                memory[word, TILE] = t + 1 if t + 1 < period else 0

            for i in range(LANES if survivors else 0):
                row, column = i // TILE, left + i % TILE
                if alive[i] > 0 and column < width and top + row < bottom:
                    pixel, run = (top + row) * width + column, memory[word, row] - 1
                    if not (column and run >= 0 and runs[run, 2] == pixel):
                        if count == len(runs):
                            return count + 1
                        run, count = count, count + 1
                        runs[run, 0], runs[run, 1], memory[word, row] = word, pixel, count
                    runs[run, 2] = pixel + 1
        left += TILE
        if left >= width:
            left, top = 0, top + TILE
    return count
