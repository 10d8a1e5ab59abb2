"""Compiled tests of one itinerary at the pixels of a parameter plane."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.balance import Balanced
from plrnn_widgets.dynamics.bench import Bench, attracts, extent_of, iterate, move_to
from plrnn_widgets.dynamics.cycle import NEUTRAL, Patterns
from plrnn_widgets.dynamics.itineraries import (
    BORDER,
    EXACT,
    SMALL,
    Scratch,
    fill_arguments,
    fill_piece,
    list_coupled,
    solve,
    standard_form,
)
from plrnn_widgets.dynamics.lapack import dgemm
from plrnn_widgets.dynamics.small_algebra import multiply
from plrnn_widgets.jit import kernel, subroutine
from plrnn_widgets.lanes import QUAD
from plrnn_widgets.parallel import checkpoint

SECONDS_PER_BLOCK = 0.005

_UNSEEN, _INSIDE, _OUTSIDE = 0, 1, 2
_NEWTON_STEPS = 8
_HOLDS, _TOUCHES, _VIRTUAL, _FAILS = range(4)  # the second: it exists, with an argument of zero


class Growth(NamedTuple):
    runs: Integers  # rows (start, stop) of flat pixel indices
    edges: Integers  # rows (pixel, lead): the `fingerprint` of the regions visited there, or −1
    stride: int  # between the pixels that were tested inside a run
    touches: bool  # whether the cycle, if only its existence was tested, lay on a border

    def only(self, pixels: Integers, width: int) -> "Growth":
        """With just these of its pixels. Those of the others that they touch become edges."""
        if len(pixels) == np.diff(self.runs).sum():
            return self
        pixels = np.sort(pixels)
        starts = np.flatnonzero((np.diff(pixels, prepend=-2) > 1) | (pixels % width == 0))
        ends = np.append(starts, len(pixels))[1:] - 1
        beside = (pixels[:, None] + [-1, 1, -width, width]).ravel()
        lost = np.setdiff1d(pixels_of(self.runs), pixels, assume_unique=True)
        edges = np.vstack([self.edges, np.c_[lost, np.full(len(lost), -1)]])
        runs = np.c_[pixels[starts], pixels[ends] + 1]
        return self._replace(runs=runs, edges=edges[np.isin(edges[:, 0], beside)])


def grow(
    bench: Bench, patterns: Patterns, folded: tuple[Bench, Patterns], period: int,
    stable_only: bool, cost: float, budget: float, seeds: Integers, old: Integers,
) -> Growth:  # fmt: skip
    """Follow a cycle from its `seeds` to where it ends, or to its `old` runs.

    A test takes `cost` seconds. The `period` is that of the cycle that the bench stands for.
    """
    width, pixels = len(bench.columns), len(bench.columns) * len(bench.rows)
    stride = max(1, min(int(pixels * cost / budget * 2), width // 16))
    seen, edges = np.zeros(pixels, np.uint8), np.empty((pixels, 2), np.int64)
    seen[pixels_of(old)] = _INSIDE
    runs, counts = np.empty((len(seeds) + pixels, 2), np.int64), np.array([0, len(seeds), 0, 0])
    runs[: len(seeds), 0], runs[: len(seeds), 1] = seeds, seeds + 1
    visited = bench.visited[: len(patterns)].reshape(period, patterns.size // period)
    cycle, quota = (bench, patterns, *folded, visited), math.ceil(SECONDS_PER_BLOCK / cost)
    while counts[0] < counts[1]:
        checkpoint()
        _flood(*cycle, stable_only, stride, quota, len(seeds), seen, runs, edges, counts)
    new = runs[len(seeds) : counts[1]].copy()
    return Growth(new, edges[: counts[2]].copy(), stride, bool(counts[3]))


def pixels_of(runs: Integers) -> Integers:
    lengths = runs[:, 1] - runs[:, 0]
    return np.arange(lengths.sum()) + (runs[:, 1] - lengths.cumsum()).repeat(lengths)


@subroutine(fastmath={"contract", "reassoc"})
def _contracts(system: Balanced, patterns: Patterns, period: int, work: Scratch) -> bool:
    """Square the monodromy matrix until a small norm proves ρ < 1 or a large trace ρ > 1.

    In a large network, a unit that feeds no other has its own multiplier and is left out.
    """
    maps, size, slot, coupled = work.maps, len(system.At), np.int64(0), work.units[len(system.h2) :]
    at, stride, n = np.intp(maps.ctypes.data), 8 * size * (size + 2), size
    m, one = np.intp(work.integers.ctypes.data), np.intp(work.constants.ctypes.data)
    fill_piece(system, patterns, slot, work, slot)
    for t in range(1, period + 36):
        left = slot if t >= period else np.int64(2)
        if t < period:
            fill_piece(system, patterns, t, work, left)
        if t == period and size > SMALL:
            count, n = list_coupled(maps[slot : slot + 1], coupled), 0
            for j in range(size):
                if n < count and coupled[n] == j:
                    for i in range(count):
                        maps[slot, n, i] = maps[slot, j, coupled[i]]
                    n += 1
                elif not abs(maps[slot, j, j]) < 1 - NEUTRAL:
                    return False
        if t >= period:
            trace = squares = 0.0
            for j in range(n):
                trace += maps[slot, j, j]
                for i in range(n):
                    squares += maps[slot, j, i] * maps[slot, j, i]
            if squares < 0.8 or not abs(trace) < 1.1 * n:
                return squares < 0.8
        if QUAD <= size <= SMALL:
            multiply(maps[left], maps[slot], maps[1 - slot], n)
        else:
            work.integers[5], old, new = n, at + slot * stride, at + (1 - slot) * stride
            k = m + 20
            dgemm(m + 12, m + 12, k, k, k, one, at + left * stride, m, old, m, one + 8, new, m)
        slot = 1 - slot
    return False


@kernel(inline="always")  # a function of its own would compile all its callees once more
def _judge(
    bench: Bench, patterns: Patterns, folded: Bench, switched: Patterns, period: int,
    stable_only: bool,
) -> int:  # fmt: skip
    """`folded` has the same affine maps along `switched` as the bench along `patterns`."""
    system, points, work, visited = bench.system, bench.points, bench.work, bench.visited
    if not solve(folded.system, switched, points, np.int64(0), period, 1e4 * EXACT, folded.work):
        return _FAILS
    zero, arguments, touching = BORDER * extent_of(points, period), work.arguments, False
    misplaced = zeros = 0
    for t in range(period):
        fill_arguments(system, points, t, arguments)
        for unit in range(len(arguments)):
            visited[t, unit] = arguments[unit] > zero
            misplaced += (arguments[unit] > zero) != patterns[t, unit]
            zeros += abs(arguments[unit]) <= zero
        for unit in range(len(arguments) if zeros else 0):
            for i in range(points.shape[1] if abs(arguments[unit]) <= zero else 0):
                touching |= system.W1t[unit, i] != 0
    if misplaced or not stable_only:
        return _VIRTUAL if misplaced else _TOUCHES if zeros else _HOLDS
    if touching:
        return _HOLDS if attracts(bench, period) else _FAILS
    return _HOLDS if _contracts(folded.system, switched, period, folded.work) else _FAILS


@kernel(_nrt=False)
def fingerprint(patterns: Patterns, period: int) -> int:
    """A positive 31-bit hash of an itinerary, the same for all its rotations."""
    shift, least = standard_form(patterns, np.int64(0), period, np.int64(1))
    total = 0
    for t in range(least):
        row, step = patterns[(t + shift) % period], 1
        for unit in range(len(row)):
            mixed = (unit + 1) * 0x1E3779B97F4A7C15
            step += (mixed ^ mixed >> 29) * row[unit]
        total = (total ^ total >> 31) * 0x2545F4914F6CDD1D + step
    return (total >> 20) % 0x7FFFFFFF + 1


@kernel(_nrt=False)
def _flood(
    bench: Bench, patterns: Patterns, folded: Bench, switched: Patterns, visited: Patterns,
    stable_only: bool, stride: int, quota: int, seeds: int, seen: NDArray[np.uint8], runs: Integers,
    edges: Integers, counts: Integers,
) -> None:  # fmt: skip
    """Grow the first `seeds` rows of `runs` into runs (start, stop) of pixels where a cycle holds.

    `counts` is (runs dealt with, runs, edges, touches), so that a new call can go on after
    `quota` tests.
    """
    width, period = len(bench.columns), len(patterns)
    while counts[0] < counts[1] and quota > 0:
        start, stop, is_seed = runs[counts[0], 0], runs[counts[0], 1], counts[0] < seeds
        counts[0] += 1
        for shift in range(0 if is_seed else -width, width + (not is_seed), 2 * width):
            left = start - start % width + shift
            if not 0 <= left < len(seen):
                continue
            first, last = max(start + shift - 1, left), min(stop + shift, left + width - 1)
            spacing = max(1, min(stride, (last - first) // 8))
            for probe in range(first, last + spacing, spacing):
                # Test this pixel. If it holds, gallop to the right, and then to the left.
                low = high = pixel = min(probe, last)
                direction, leap, reach = 0, 1, int(seen[pixel] == _UNSEEN)
                while reach:
                    move_to(bench, pixel)
                    move_to(folded, pixel)
                    quota -= 1
                    verdict = _judge(bench, patterns, folded, switched, period, stable_only)
                    counts[3] += verdict == _TOUCHES
                    if verdict <= _TOUCHES:
                        low, high, leap = min(low, pixel), max(high, pixel), min(2 * leap, stride)
                        direction = direction or 1
                    else:
                        seen[pixel], leap = _OUTSIDE, (reach + 1) // 2
                        edges[counts[2], 0], edges[counts[2], 1] = pixel, -1
                        if verdict == _VIRTUAL:
                            edges[counts[2], 1] = fingerprint(visited, len(visited))
                        counts[2] += 1
                    reach = 0
                    while direction:
                        end = high if direction > 0 else low
                        pixel = end + direction * (reach + 1)
                        if reach < leap and left <= pixel < left + width and seen[pixel] == _UNSEEN:
                            reach += 1
                        elif reach or direction < 0:
                            pixel -= direction
                            break
                        else:
                            direction = -1
                if direction:
                    runs[counts[1], 0], runs[counts[1], 1] = low, high + 1
                    counts[1] += 1
                    for pixel in range(low, high + 1):
                        seen[pixel] = _INSIDE


@kernel(_nrt=False)
def pursue(
    bench: Bench, pixels: Integers, patterns: Patterns, periods: Integers, starts: Floats,
    stable_only: bool, steps: int, trail: Patterns,
) -> None:  # fmt: skip
    """Lead each itinerary to a cycle that holds at its pixel, by adopting the regions it visits.

    Where the period is 0, the itinerary is first read off the end of an orbit from the start.
    Afterwards the period is 0 where this failed, and the start is the first solution's point.
    """
    points, visited, last = bench.points, bench.visited, len(bench.points) - 1
    hidden, longest = patterns.shape[2], patterns.shape[1]
    for j in range(len(pixels)):
        move_to(bench, pixels[j])
        own, period = patterns[j], periods[j]
        if not period:
            for i in range(points.shape[1]):
                points[last, i] = starts[j, i]
            iterate(bench, steps, trail)
            period, t = 1, 1
            while t < len(trail) and period <= longest:
                repeats = True
                for unit in range(hidden):
                    repeats &= trail[t, unit] == trail[t - period, unit]
                period, t = (period, t + 1) if repeats else (period + 1, period + 1)
            period = period if period <= longest else 1
            for t in range(period):
                for unit in range(hidden):
                    own[t, unit] = trail[len(trail) - period + t, unit]
        periods[j] = 0
        for attempt in range(_NEWTON_STEPS):
            verdict = _judge(bench, own, bench, own, period, stable_only)
            for i in range(0 if attempt else points.shape[1]):
                starts[j, i] = points[0, i]
            if verdict == _FAILS:
                break
            shift, least = standard_form(visited, np.int64(0), period, np.int64(1))
            for t in range(least):
                for unit in range(hidden):
                    own[t, unit] = visited[(t + shift) % period, unit]
            period = least
            if verdict <= _TOUCHES:
                periods[j] = period
                break
