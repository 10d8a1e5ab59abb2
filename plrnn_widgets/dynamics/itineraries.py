"""The compiled core of the cycle searches: solve an itinerary, and put it in standard form.

Along an itinerary the map is affine, z_{t+1} = J_t z_t + b_t, so its cycle solves a linear system.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.balance import Balanced
from plrnn_widgets.dynamics.cycle import Patterns
from plrnn_widgets.dynamics.lapack import dgbsv, dgemm, dgesv
from plrnn_widgets.jit import kernel

BORDER = 1e-11  # an argument this small, relative to the cycle, is zero
SINGULAR = 1e12  # a system that amplifies an error this much has no unique solution
EXACT = 1e-14  # the gap, relative to the cycle, that rounding alone leaves after one round

_SMALL = 16  # up to this size, calling LAPACK costs more than solving
# For kernels that only other kernels may call: no reference counts, and less to compile.
_INNER: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "fastmath": {"contract"}}


class Batch(NamedTuple):
    """Itineraries of any lengths end to end: number i is `patterns[bounds[i] : bounds[i + 1]]`."""

    patterns: Patterns
    bounds: Integers

    @classmethod
    def of(cls, itineraries: Sequence[Patterns]) -> "Batch":
        return cls(np.concatenate(itineraries), np.cumsum([0, *map(len, itineraries)]))

    @classmethod
    def stacked(cls, itineraries: Patterns) -> "Batch":
        """From an array of shape (count, period, hidden)."""
        count, period, hidden = itineraries.shape
        patterns = np.ascontiguousarray(itineraries).reshape(count * period, hidden)
        return cls(patterns, np.arange(count + 1) * period)

    @property
    def periods(self) -> Integers:
        return self.bounds[1:] - self.bounds[:-1]

    def chosen(self, mask: Patterns) -> "Batch":
        periods = self.periods
        return Batch(self.patterns[mask.repeat(periods)], np.append(0, periods[mask].cumsum()))


def probe(length: int) -> Floats:
    """A right-hand side in general position: its solution is huge if the matrix is singular."""
    return np.sin(np.arange(1.0, length + 1) ** 2)


class Scratch(NamedTuple):
    """Work space for `solve`. Each thread needs its own."""

    maps: Floats  # affine maps by columns [J, b, spare]: two products, then one for each step
    arguments: Floats
    constants: Floats  # 1, 0, then `probe`
    integers: NDArray[np.int32]

    @classmethod
    def of(cls, system: Balanced, period: int) -> "Scratch":
        size, hidden = system.W2t.shape
        integers = np.zeros(8 + size * period, np.int32)
        integers[:4] = size, size + 1, 2, ord("N") * 0x01010101
        constants = np.concatenate([[1.0, 0.0], probe(size * period)])
        return cls(np.empty((period + 2, size + 2, size)), np.empty(hidden), constants, integers)


@kernel(**_INNER, forceinline=True)
def _add(total: Floats, weight: float, row: Floats) -> None:
    for i in range(len(row)):
        total[i] += weight * row[i]


@kernel(**_INNER, forceinline=True)
def _add_rows(total: Floats, weights: Floats, rows: Floats) -> None:
    """total += weights @ rows, four rows at a time, since short loops cost more than their sums."""
    j, count = np.uint64(0), np.uint64(len(weights))
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    while j + four <= count:
        a, b, c, d = weights[j], weights[j + one], weights[j + two], weights[j + three]
        for i in range(len(total)):
            pair = a * rows[j, i] + b * rows[j + one, i]
            total[i] += pair + c * rows[j + two, i] + d * rows[j + three, i]
        j += four
    for rest in range(j, count):
        _add(total, weights[rest], rows[rest])


@kernel(**_INNER)
def fill_piece(system: Balanced, slopes: Any, t: int, maps: Floats, slot: int) -> None:
    """maps[slot] = [J_t, b_t], skipping the units that are off and the zeros of W2."""
    At, W1t, W2, _, h1, h2, _ = system
    hidden, size = W2.shape
    phase = t % len(h1) if len(h1) > 1 else 0
    piece, linear = maps[slot].flat, At.flat
    for i in range(size * size):
        piece[i] = linear[i]
    for i in range(size):
        maps[slot, size, i] = h1[phase, i]
    for unit in range(hidden):
        if slopes[t, unit]:
            low, high = size, 0
            for j in range(size):
                if W2[unit, j]:
                    low, high = (j if j < low else low), j + 1
            for j in range(low, high):
                _add(maps[slot, j], slopes[t, unit] * W2[unit, j], W1t[unit])
            if h2[unit]:
                _add(maps[slot, size], slopes[t, unit] * h2[unit], W1t[unit])


@kernel(**_INNER)
def fill_arguments(system: Balanced, points: Floats, t: int, arguments: Floats) -> None:
    W2t, h2 = system.W2t, system.h2
    for unit in range(len(h2)):
        arguments[unit] = h2[unit]
    _add_rows(arguments, points[t], W2t)


@kernel(**_INNER)
def _eliminate(columns: Floats) -> None:
    """Gauss-Jordan with row pivoting: the columns behind the square matrix become its solutions."""
    count, size = np.uint64(len(columns)), np.uint64(columns.shape[1])
    for k in range(size):
        best = k
        for i in range(k, size):
            best = i if abs(columns[k, i]) > abs(columns[k, best]) else best
        inverse = 1 / columns[k, best]
        columns[k, best] = columns[k, k]
        for j in range(k + np.uint64(1), count):
            factor = columns[j, best] * inverse
            columns[j, best] = columns[j, k]
            _add(columns[j], -factor, columns[k])
            columns[j, k] = factor


@kernel(**_INNER)
def shoot(
    system: Balanced, slopes: Any, points: Floats, first: int, end: int, gap: float, work: Scratch
) -> bool:
    """Solve (I − J_k ⋯ J₁) z = b and iterate. False unless that closes to within `gap`."""
    maps, size = work.maps, len(system.At)
    at, stride = np.intp(maps.ctypes.data), 8 * size * (size + 2)
    m, one = np.intp(work.integers.ctypes.data), np.intp(work.constants.ctypes.data)
    slot = 2
    for t in range(first, end):
        piece = 2 + t - first
        fill_piece(system, slopes, t, maps, piece)
        if t > first:
            old, slot = at + slot * stride, t & 1
            new = at + slot * stride
            dgemm(m + 12, m + 12, m, m + 4, m, one, at + piece * stride, m, old, m, one + 8, new, m)
            _add(maps[slot, size], 1.0, maps[piece, size])
    growth = 1.0
    for j in range(size):
        for i in range(size):
            maps[slot, j, i] = -maps[slot, j, i]
        growth += abs(maps[slot, j, j])
        maps[slot, j, j] += 1
        maps[slot, size + 1, j] = work.constants[2 + j]
    if size <= _SMALL:
        work.integers[4] = 0
        _eliminate(maps[slot])
    else:
        matrix = at + slot * stride
        dgesv(m, m + 8, matrix, m, m + 32, matrix + 8 * size * size, m, m + 16)
    extent, share = 1.0, 1 / size
    for i in range(size):
        points[first, i] = maps[slot, size, i]
        extent += abs(points[first, i]) * share
        if work.integers[4] or not abs(maps[slot, size + 1, i]) * growth < 0.01 * SINGULAR:
            return False
    if end - first > 1:
        for t in range(first, end):
            image = maps[2 + t - first, size]
            _add_rows(image, points[t], maps[2 + t - first])
            for i in range(size):
                if t + 1 < end:
                    points[t + 1, i] = image[i]
                elif not abs(points[first, i] - image[i]) <= gap * extent:
                    return False
    return True


@kernel(_nrt=True, no_cpython_wrapper=True)
def solve_at_once(
    system: Balanced, slopes: Any, points: Floats, first: int, end: int, work: Scratch
) -> bool:
    """Solve for all points together, which stays accurate however unstable the cycle is.

    In the order z₁, z_k, z₂, z_{k−1} … the cyclic system is banded.
    """
    maps, integers, size, period = work.maps, work.integers, len(system.At), end - first
    count, width = size * period, size * (3 if period > 2 else period) - 1
    rows = 3 * width + 1
    band = np.zeros(count * (rows + 2))
    sides = count * rows
    for t in range(period):
        column = size * (2 * t if 2 * t < period else 2 * (period - t) - 1)
        after = (t + 1) % period
        row = size * (2 * after if 2 * after < period else 2 * (period - after) - 1)
        fill_piece(system, slopes, first + t, maps, np.int64(0))
        for i in range(size):
            band[sides + row + i] = maps[0, size, i]
            band[sides + count + row + i] = work.constants[2 + row + i]
            band[(row + i) * rows + 2 * width] += 1
            for j in range(size):
                band[(column + j) * (rows - 1) + 2 * width + row + i] -= maps[0, j, i]
    integers[5], integers[6], integers[7] = count, width, rows
    m, at = np.intp(integers.ctypes.data), np.intp(band.ctypes.data)
    dgbsv(m + 20, m + 24, m + 24, m + 8, at, m + 28, m + 32, at + 8 * sides, m + 20, m + 16)
    for t in range(period):
        column = size * (2 * t if 2 * t < period else 2 * (period - t) - 1)
        for i in range(size):
            points[first + t, i] = band[sides + column + i]
            if integers[4] or not abs(band[sides + count + column + i]) < SINGULAR:
                return False
    return True


@kernel(inline="always")
def solve(
    system: Balanced, slopes: Any, points: Floats, first: int, end: int, gap: float, work: Scratch
) -> bool:
    """Fill `points[first:end]` with the cycle of `slopes[first:end]`. False if it is singular."""
    return shoot(system, slopes, points, first, end, gap, work) or solve_at_once(
        system, slopes, points, first, end, work
    )


@kernel(_nrt=False)
def _solve_each(
    system: Balanced, slopes: Any, bounds: Integers, points: Floats, solved: Patterns, work: Scratch
) -> None:
    gap = EXACT * max(1.0, len(system.At) / _SMALL)  # longer sums round more
    for i in range(len(solved)):
        solved[i] = solve(system, slopes, points, bounds[i], bounds[i + 1], gap, work)


@kernel(_nrt=False)
def _solve_each_at_once(
    system: Balanced, slopes: Any, bounds: Integers, points: Floats, solved: Patterns, work: Scratch
) -> None:
    """As fast in the plane, where it spares the first picture the compiling of `shoot`."""
    for i in range(len(solved)):
        solved[i] = solve_at_once(system, slopes, points, bounds[i], bounds[i + 1], work)


def solve_each(system: Balanced, slopes: NDArray[Any], bounds: Integers) -> tuple[Floats, Patterns]:
    """The balanced points of a batch of itineraries, and which itineraries were not singular."""
    points, solved = np.zeros((len(slopes), len(system.At))), np.empty(len(bounds) - 1, bool)
    work = Scratch.of(system, (bounds[1:] - bounds[:-1]).max(initial=1))
    each = _solve_each_at_once if len(system.At) <= 2 else _solve_each
    each(system, slopes, bounds, points, solved, work)
    return points, solved


@kernel(_nrt=False)
def standard_form(patterns: Patterns, first: int, end: int, phases: int) -> tuple[int, int]:
    """(shift to the largest rotation, least period) of an itinerary, in multiples of `phases`."""
    period, hidden = end - first, patterns.shape[1]
    best, rival, matched = 0, phases, 0
    while rival < period and matched < period:
        ours, theirs = first + best + matched, first + rival + matched
        ours, theirs = ours - period * (ours >= end), theirs - period * (theirs >= end)
        unit = 0
        while unit < hidden and patterns[ours, unit] == patterns[theirs, unit]:
            unit += 1
        if unit == hidden:
            matched += 1
            continue
        skip = (matched // phases + 1) * phases
        if patterns[ours, unit]:
            rival += skip
        else:
            best = rival if rival > best + skip else best + skip
            rival = best + phases
        matched = 0
    return best, rival - best if matched == period else period
