"""Checking solved itineraries against the map, and putting its cycles into standard form."""

from typing import NamedTuple

import numpy as np

from plrnn_widgets.checks import Floats, Integers, frozen
from plrnn_widgets.dynamics.balance import Balanced
from plrnn_widgets.dynamics.cycle import Patterns
from plrnn_widgets.dynamics.itineraries import BORDER, Batch, standard_form
from plrnn_widgets.dynamics.small_algebra import add
from plrnn_widgets.jit import kernel

_RESIDUAL = 1e-8  # how far, relative to the cycle, the map may miss the next point


class Verified(NamedTuple):
    """The cycles of a batch end to end, each at its least period and in its standard rotation.

    A verdict is (first row, end, whether it is on a border, whether its patterns repeat sooner).
    """

    order: Integers  # the rows of the batch
    patterns: Patterns
    touching: Patterns  # the arguments that are zero
    verdicts: list[list[int]]


def verify(system: Balanced, batch: Batch, points: Floats, solved: Patterns) -> Verified:
    """The solutions that the map follows, through the closed regions of their itineraries."""
    sides = np.empty((2, *batch.patterns.shape), bool)
    order, verdicts = np.empty(len(points), np.int64), np.empty((len(solved), 4), np.int64)
    allowed, work = _RESIDUAL * max(1, system.gain / 100), np.empty(sum(system.W2.shape))
    count, rows = _verify(system, *batch, points, solved, allowed, work, sides, order, verdicts)
    sides = frozen(sides.take(order := order[:rows], 1))
    return Verified(order, sides[0], sides[1], verdicts[:count].tolist())


@kernel(_nrt=False)
def _verify(
    system: Balanced, patterns: Patterns, bounds: Integers, points: Floats, solved: Patterns,
    allowed: float, work: Floats, sides: Patterns, order: Integers, verdicts: Integers,
) -> tuple[int, int]:  # fmt: skip
    """Returns the number of cycles, and of their rows."""
    (At, W1t, _, W2t, h1, h2, _), actual = system, sides[0]
    size, hidden = W2t.shape
    misses, arguments, count, rows = work[:size], work[size:], 0, 0
    for i in range(len(solved)):
        first, end, real, on_border, extent = bounds[i], bounds[i + 1], solved[i], False, 1.0
        for t in range(first, end):
            for j in range(size):
                extent = abs(points[t, j]) if abs(points[t, j]) > extent else extent
        for t in range(first, end):
            if not real:
                break
            for unit in range(hidden):
                arguments[unit] = h2[unit]
            for j in range(size):
                add(arguments, points[t, j], W2t[j])
                misses[j] = h1[t % len(h1), j] - points[t + 1 if t + 1 < end else first, j]
            for unit in range(hidden):
                on, zero = (
                    arguments[unit] > BORDER * extent,
                    abs(arguments[unit]) <= BORDER * extent,
                )
                actual[t, unit], sides[1, t, unit] = on, zero
                real, on_border = real & (zero | (on == patterns[t, unit])), on_border | zero
            for unit in range(hidden if real else 0):
                if not arguments[unit] <= 0:
                    add(misses, arguments[unit], W1t[unit])
            for j in range(size if real else 0):
                add(misses, points[t, j], At[j])
            for j in range(size):
                real &= abs(misses[j]) <= allowed * extent
        if not real:
            continue
        period, (shift, root) = end - first, standard_form(actual, first, end, len(h1))
        least = root
        while least < period:
            closes = period % least == 0
            for j in range(size):
                closes &= abs(points[first + least, j] - points[first, j]) <= _RESIDUAL * extent
            if closes:
                break
            least += root
        for t in range(least):
            order[rows + t] = first + (t + shift) % period
        verdicts[count, 0], verdicts[count, 1] = rows, rows + least
        verdicts[count, 2], verdicts[count, 3] = on_border, least > root
        count, rows = count + 1, rows + least
    return count, rows
