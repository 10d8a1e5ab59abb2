"""The compiled core of the cycle searches: solve an itinerary, and put it in standard form.

Along an itinerary the map is affine, z_{t+1} = J_t z_t + b_t, so its cycle solves a linear system.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.balance import Balanced
from plrnn_widgets.dynamics.cycle import Patterns
from plrnn_widgets.dynamics.lapack import dgbsv, dgemm, dgesv
from plrnn_widgets.dynamics.small_algebra import add, add_rows, eliminate, multiply
from plrnn_widgets.jit import kernel, subroutine
from plrnn_widgets.lanes import QUAD
from plrnn_widgets.models.form import is_diagonal

BORDER = 1e-11  # an argument this small, relative to the cycle, is zero
SINGULAR = 1e12  # a system that amplifies an error this much has no unique solution
EXACT = 1e-14  # the gap, relative to the cycle, that rounding alone leaves after one round

SMALL = 16  # up to this size, calling LAPACK costs more than solving
# Each hidden unit reads one unit (a PLRNN), feeds only its own (a reservoir), or neither.
_PICKING, _LEAKY, _DENSE = range(3)
_ROUTE = 9


class Batch(NamedTuple):
    """Itineraries of any lengths end to end: number i is `patterns[bounds[i] : bounds[i + 1]]`."""

    patterns: Patterns
    bounds: Integers

    @classmethod
    def of(cls, itineraries: Sequence[Patterns]) -> "Batch":
        bounds = [0, *itertools.accumulate(map(len, itineraries))]
        return cls(np.concatenate(itineraries), np.array(bounds))

    @classmethod
    def stacked(cls, itineraries: Patterns) -> "Batch":
        """From an array of shape (count, period, hidden)."""
        count, period, hidden = itineraries.shape
        patterns = np.ascontiguousarray(itineraries).reshape(count * period, hidden)
        return cls(patterns, np.arange(count + 1) * period)

    @property
    def periods(self) -> Integers:
        return self.bounds[1:] - self.bounds[:-1]

    def halves(self) -> tuple["Batch", "Batch"]:
        middle = len(self.bounds) // 2
        cut = self.bounds[middle]
        first = Batch(self.patterns[:cut], self.bounds[: middle + 1])
        return first, Batch(self.patterns[cut:], self.bounds[middle:] - cut)

    def chosen(self, mask: Patterns) -> "Batch":
        periods = self.periods
        return Batch(self.patterns[mask.repeat(periods)], np.append(0, periods[mask].cumsum()))


def probe(length: int) -> Floats:
    """A right-hand side in general position: its solution is huge if the matrix is singular."""
    return np.sin(np.arange(1.0, length + 1) ** 2)


@functools.lru_cache(16)
def _constants(length: int) -> Floats:
    return np.concatenate([(1.0, 0.0), probe(length)])


class Scratch(NamedTuple):
    """Work space for `solve`. Each thread needs its own."""

    maps: Floats  # affine maps by columns [J, b, spare]: three for products, then one for each step
    scaled: Floats  # [W2, h2] by columns, times the slopes
    arguments: Floats
    constants: Floats  # 1, 0, then `probe`
    integers: NDArray[np.int32]  # LAPACK's arguments, `_ROUTE`, then pivots
    units: NDArray[np.int32]  # the unit that each hidden one picks, then the coupled ones

    @classmethod
    def of(cls, system: Balanced, period: int) -> "Scratch":
        """For this system, and for any other that has zeros in the same places."""
        size, hidden = system.W2t.shape
        integers, units = np.zeros(10 + size * period, np.int32), np.zeros(hidden + size, np.int32)
        if system.picks is not None:
            route, units[:hidden] = _PICKING, system.picks
        else:
            route = _LEAKY if is_diagonal(system.W1t) else _DENSE
        integers[:10] = size, size + 1, 2, ord("N") * 0x01010101, 0, 0, 0, 0, hidden, route
        maps, scaled = np.empty((period + 3, size + 2, size)), np.empty((size + 1, hidden))
        return cls(maps, scaled, np.empty(hidden), _constants(size * period), integers, units)


@subroutine(fastmath={"contract"})
def fill_piece(system: Balanced, slopes: Any, t: int, work: Scratch, slot: int) -> None:
    """`work.maps[slot]` = [J_t, b_t], by the route that suits the zeros in the weights."""
    (At, W1t, W2, W2t, h1, h2, _), (maps, scaled, gains, constants, integers, picks) = system, work
    (hidden, size), piece, route = W2.shape, maps[slot], integers[_ROUTE]
    phase = t % len(h1) if len(h1) > 1 else 0
    entries, linear = piece.flat, At.flat
    for i in range(size * size):
        entries[i] = linear[i]
    for i in range(size):
        piece[size, i] = h1[phase, i]
    if route == _PICKING:
        for unit in range(hidden):
            if slopes[t, unit]:
                add(piece[picks[unit]], slopes[t, unit] * W2[unit, picks[unit]], W1t[unit])
                if h2[unit]:
                    add(piece[size], slopes[t, unit] * h2[unit], W1t[unit])
        return
    for unit in range(hidden):
        gains[unit] = slopes[t, unit] * (W1t[unit, unit] if route == _LEAKY else 1.0)
    for j in range(size + 1):
        row, total = W2t[j] if j < size else h2, piece[j] if route == _LEAKY else scaled[j]
        for unit in range(hidden):
            total[unit] = gains[unit] * row[unit] + (total[unit] if route == _LEAKY else 0.0)
    if route == _DENSE:
        m, one = np.intp(integers.ctypes.data), np.intp(constants.ctypes.data)
        left, right, out = W1t.ctypes.data, scaled.ctypes.data, piece.ctypes.data
        dgemm(m + 12, m + 12, m, m + 4, m + 32, one, left, m, right, m + 32, one, out, m)


@subroutine(fastmath={"contract"})
def fill_arguments(system: Balanced, points: Floats, t: int, arguments: Floats) -> None:
    W2t, h2 = system.W2t, system.h2
    for unit in range(len(h2)):
        arguments[unit] = h2[unit]
    add_rows(arguments, points[t], W2t)


@subroutine(fastmath={"contract"})
def list_coupled(pieces: Floats, coupled: NDArray[np.int32]) -> int:
    """List and count the units that feed another one at some step. The rest only follow them."""
    count = 0
    for j in range(pieces.shape[2]):
        for piece in pieces:
            entries = -np.int64(piece[j, j] != 0)
            for i in range(pieces.shape[2]):
                entries += piece[j, i] != 0
            if entries:
                coupled[count] = j
                count += 1
                break
    return count


@subroutine(fastmath={"contract"})
def _go_round(pieces: Floats, points: Floats, first: int) -> None:
    """Map `points[first]` on into the next rows. The last image goes to the last spare column."""
    size = points.shape[1]
    for t in range(len(pieces)):
        image = points[first + t + 1] if t + 1 < len(pieces) else pieces[t, size + 1]
        for i in range(size):
            image[i] = pieces[t, size, i]
        add_rows(image, points[first + t], pieces[t])


@subroutine(fastmath={"contract"})
def shoot(
    system: Balanced, slopes: Any, points: Floats, first: int, end: int, gap: float, work: Scratch
) -> bool:
    """Solve (I − J_k ⋯ J₁) z = b and iterate. False unless that closes to within `gap`.

    In a large network only the n coupled units are solved for: in a PLRNN, those that are ever on.
    """
    maps, integers, size, period = work.maps, work.integers, len(system.At), end - first
    at, stride = np.intp(maps.ctypes.data), 8 * size * (size + 2)
    m, one = np.intp(integers.ctypes.data), np.intp(work.constants.ctypes.data)
    pieces, coupled, z = maps[3 : 3 + period], work.units[len(system.h2) :], points[first]
    for t in range(period):
        fill_piece(system, slopes, first + t, work, 3 + t)
    n = list_coupled(pieces, coupled) if size > SMALL else size
    integers[4], integers[5], integers[6], slot = 0, n, n + 1, 0
    for t in range(period):
        piece = 3 + t
        if n < size:
            piece = 2 if t else 0
            for j in range(n + 1):
                column = pieces[t, coupled[j] if j < n else size]
                for i in range(n):
                    maps[piece, j, i] = column[coupled[i]]
        if t and QUAD <= n <= SMALL:
            multiply(maps[piece], maps[slot], maps[t & 1], n)
        elif t:
            left, old, new = at + piece * stride, at + slot * stride, at + (t & 1) * stride
            dgemm(m + 12, m + 12, m + 20, m + 24, m + 20, one, left, m, old, m, one + 8, new, m)
        if t:
            add(maps[t & 1, n], 1.0, maps[piece, n, :n])
        slot = t & 1 if t else piece
    growth, equations = 1.0, maps[slot]
    for j in range(n):
        for i in range(n):
            equations[j, i] = -equations[j, i]
        growth += abs(equations[j, j])
        equations[j, j] += 1
        equations[n + 1, j] = work.constants[2 + j]
    if size <= SMALL:
        eliminate(equations)
    else:
        matrix = at + slot * stride
        dgesv(m + 20, m + 8, matrix, m, m + 40, matrix + 8 * size * n, m, m + 16)
    for i in range(size):
        z[i] = 0.0
    for i in range(n):
        z[coupled[i] if n < size else i] = equations[n, i]
        if integers[4] or not abs(equations[n + 1, i]) * growth < 0.01 * SINGULAR:
            return False
    image = pieces[period - 1, size + 1]
    if n < size:  # from zero, a follower gathers in one round what its own leak takes away
        _go_round(pieces, points, first)
        k = 0
        for i in range(size):
            if k < n and coupled[k] == i:
                k += 1
                continue
            kept = 1.0
            for t in range(period):
                kept *= pieces[t, i, i]
            z[i] = image[i] / (1 - kept)
            if not growth + abs(kept) < 0.01 * SINGULAR * abs(1 - kept):
                return False
    if period == 1:
        return True
    _go_round(pieces, points, first)
    extent, closes = 1.0, True
    for i in range(size):
        extent = abs(z[i]) if abs(z[i]) > extent else extent
    for i in range(size):
        closes &= abs(z[i] - image[i]) <= gap * extent
    return closes


@subroutine(_nrt=True)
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
        fill_piece(system, slopes, first + t, work, np.int64(0))
        for i in range(size):
            band[sides + row + i] = maps[0, size, i]
            band[sides + count + row + i] = work.constants[2 + row + i]
            band[(row + i) * rows + 2 * width] += 1
            for j in range(size):
                band[(column + j) * (rows - 1) + 2 * width + row + i] -= maps[0, j, i]
    integers[5], integers[6], integers[7] = count, width, rows
    m, at = np.intp(integers.ctypes.data), np.intp(band.ctypes.data)
    dgbsv(m + 20, m + 24, m + 24, m + 8, at, m + 28, m + 40, at + 8 * sides, m + 20, m + 16)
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
    gap = EXACT * max(1.0, len(system.At) / SMALL)  # longer sums round more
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
    periods = bounds[1:] - bounds[:-1]
    work = Scratch.of(system, periods.item(periods.argmax()))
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
