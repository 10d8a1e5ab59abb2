"""Running blocks of a sweep's orbits, and keeping one row for each attractor that they reach."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.sampling import GOLDEN
from plrnn_widgets.dynamics.sweeps import Sweep
from plrnn_widgets.jit import kernel, subroutine

CLEARLY_POSITIVE = 0.01  # an exponent

_LONG_WINDOWS = 2048, 16_384
_WINDOW_WORK = 5e7  # weights × steps of one orbit
_HELD = 1_000_000  # steps of all the orbits that are compared at once
_TRIES, _MOST_TRIES = 24, 200  # states of one orbit that are looked for in another


class Rows(NamedTuple):
    """Orbits, with `places` in the sorted values."""

    places: Integers
    periods: Integers
    exponents: Floats
    growing: NDArray[np.bool_]
    ranges: Floats  # the two probes' lows, then their highs
    entries: Floats  # the states after the transient
    states: Floats  # the last ones reached
    carried: Integers  # to the left and to the right: see `carried_starts`

    def take(self, chosen: Integers) -> "Rows":
        return Rows._make([field.take(chosen, axis=0) for field in self])

    def where(self, mask: NDArray[np.bool_]) -> "Rows":
        return self if len(chosen := mask.nonzero()[0]) == len(mask) else self.take(chosen)

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        return cls._make(map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]


class Run(NamedTuple):
    sweep: Sweep
    values: Floats
    probes: Floats
    window: int
    floor: float  # lengths are compared with an orbit's size, but never with less than this
    bound: float

    @property
    def projects(self) -> bool:
        """Whether the two probes leave a part of the state unseen."""
        return self.probes.shape[1] > 2

    def replay(self, rows: Rows, chosen: Any, steps: int, probes: int = 2) -> Floats:
        """What the first `probes` see of these rows after the transient: (steps, probes, rows)."""
        values, states = self.values[rows.places[chosen]], rows.entries[chosen].T.copy()
        return self.sweep.record(values, states, steps, self.probes[:probes])


def observe(run: Run, transient: int, block: tuple[Integers, Floats]) -> tuple[Rows, Integers]:
    """The distinct orbits of a block of starts, and the places at which a start diverged."""
    starts, states = block[0], block[1].T.copy()
    run.sweep.settle(run.values[starts], states, transient, 1e6 * run.bound)
    bounded = np.abs(states).max(axis=0) <= run.bound
    places, states = starts[bounded], states.compress(bounded, axis=1)
    entries, escapes = states.T.copy(), starts[~bounded]

    history = run.sweep.record(run.values[places], states, run.window, run.probes)
    periods, ranges = np.zeros(len(places), np.int64), np.empty((4, len(places)))
    _find_periods(history, run.floor, periods, ranges)
    distinct = np.ones(len(places), bool)
    _drop_repeats(history, places, periods, ranges, run.floor, run.projects, distinct)

    places, periods, states = places[distinct], periods[distinct], states.compress(distinct, axis=1)
    exponents = run.sweep.exponents(run.values[places], states, max(512, transient // 4))
    ranges, (growing, bounded) = ranges.T[distinct], np.empty((2, len(places)), bool)
    _find_growth(states, ranges, run.probes, run.floor, run.bound, growing, bounded)
    carried = np.zeros((len(places), 2), np.int64)
    rows = Rows(places, periods, exponents, growing, ranges, entries[distinct], states.T, carried)
    repelling = (periods > 0) & (exponents > CLEARLY_POSITIVE)
    return rows.where(bounded & ~repelling), np.concatenate([escapes, places[~bounded]])


def without_repeats(rows: Rows, run: Run, checked: int = 0) -> Rows:
    """Keep one row of each attractor, a periodic one if possible. The first `checked` differ.

    Aperiodic orbits that still seem to differ are compared over longer windows, since a slow one
    covers only an arc of its attractor in a short time.
    """
    kept = np.ones(len(rows.places), bool)
    touched = np.bincount(rows.places[checked:], minlength=len(run.values))[rows.places] > 0
    longer = (w for w in _LONG_WINDOWS if run.window < w <= _WINDOW_WORK / run.sweep.cost)
    for window in run.window, *longer:
        rivals = touched & kept & ((rows.periods == 0) | (window == run.window))
        chosen = np.flatnonzero(rivals & (np.bincount(rows.places, rivals)[rows.places] > 1))
        if not len(chosen):
            break
        chosen = chosen[np.lexsort((rows.periods[chosen] == 0, rows.places[chosen]))]
        firsts = rows.places[chosen].searchsorted(rows.places[chosen[:: 1 + _HELD // window]])
        for block in np.split(chosen, np.unique(firsts)[1:]):
            kept[block] = _distinct(run, run.replay(rows, block, window), rows.take(block))
    return rows.where(kept)


def _distinct(run: Run, history: Floats, rows: Rows) -> NDArray[np.bool_]:
    ranges = rows.ranges.T.copy()
    if len(history) > run.window:
        _find_periods(history, run.floor, np.zeros_like(rows.periods), ranges)  # for the ranges
    kept = np.ones(len(rows.places), bool)
    _drop_repeats(history, rows.places, rows.periods, ranges, run.floor, run.projects, kept)
    return kept


@kernel
def _find_periods(history: Floats, floor: float, periods: Integers, ranges: Floats) -> None:
    """Find each lane's least period, and its `ranges`: the two probes' lows, then their highs."""
    steps, _, lanes = history.shape
    u, v = history[steps - 1, 0], history[steps - 1, 1]
    for i in range(lanes):
        ranges[0, i], ranges[1, i], ranges[2, i], ranges[3, i] = u[i], v[i], u[i], v[i]
    for first in range(0, steps - 1, 4):  # four steps for each pass over the results
        for probe in range(2):
            for i in range(lanes):
                low, high = ranges[probe, i], ranges[2 + probe, i]
                for offset in range(4):
                    seen = history[min(first + offset, steps - 2), probe, i]
                    low, high = seen if seen < low else low, seen if seen > high else high
                ranges[probe, i], ranges[2 + probe, i] = low, high
        for i in range(lanes):
            period, near = periods[i], 1e-9 * (floor + abs(u[i]) + abs(v[i]))
            for offset in range(4):
                t = min(first + offset, steps - 2)
                gap = abs(u[i] - history[t, 0, i]) + abs(v[i] - history[t, 1, i])
                period = steps - 1 - t if gap < near else period
            periods[i] = period
    for i in range(lanes):  # an orbit that converges in turns returns first after several rounds
        for lag in range(1, periods[i] // 2 + 1):
            t = steps - 1 - lag
            gap = abs(u[i] - history[t, 0, i]) + abs(v[i] - history[t, 1, i])
            if gap < 1e-4 * (floor + abs(u[i]) + abs(v[i])) and periods[i] % lag == 0:
                periods[i] = lag
                break


@kernel
def _drop_repeats(
    history: Floats, places: Integers, periods: Integers, ranges: Floats, floor: float,
    projected: bool, kept: NDArray[np.bool_],
) -> None:  # fmt: skip
    """Clear `kept` for each lane whose orbit meets that of an earlier lane at the same place.

    `projected` orbits can cross without meeting, so each must come near the other often.
    """
    for i in range(len(places)):
        j = i - 1
        while kept[i] and j >= 0 and places[j] == places[i]:
            if kept[j] and (periods[i] == 0 or periods[i] == periods[j]):
                same = _meets(history, ranges, floor, i, j, periods[j], projected)
                if same and projected and not periods[j]:
                    same = _meets(history, ranges, floor, j, i, periods[j], projected)
                kept[i] = not same
            j -= 1


@subroutine
def _meets(
    history: Floats, ranges: Floats, floor: float, i: int, j: int, period: int, often: bool
) -> bool:  # fmt: skip
    """Whether lane i ends on the cycle of lane j, or comes near it if it has no period."""
    steps = len(history)
    low_u, low_v, high_u, high_v = ranges[0, j], ranges[1, j], ranges[2, j], ranges[3, j]
    near_u = near_v = 1e-5 * (floor + abs(history[0, 0, j]) + abs(history[0, 1, j]))
    if not period:
        near_u, near_v = near_u + 0.02 * (high_u - low_u), near_v + 0.02 * (high_v - low_v)
    tries, needed = (1, 1) if period else (_TRIES, _TRIES // 4) if often else (_MOST_TRIES, 1)
    for k in range(tries):
        at = steps - 1 - int(k * GOLDEN % 1 * steps)
        u, v = history[at, 0, i], history[at, 1, i]
        if low_u - near_u < u < high_u + near_u and low_v - near_v < v < high_v + near_v:
            for t in range(steps - (period or steps), steps):
                if abs(u - history[t, 0, j]) < near_u and abs(v - history[t, 1, j]) < near_v:
                    needed -= 1
                    break
            if not needed:
                return True
    return False


@kernel
def _find_growth(
    states: Floats, ranges: Floats, probes: Floats, floor: float, bound: float,
    growing: NDArray[np.bool_], bounded: NDArray[np.bool_],
) -> None:  # fmt: skip
    """Say which lanes' states have moved well beyond their earlier `ranges`, and which are near."""
    for i in range(len(ranges)):
        u = v = 0.0
        bounded[i] = True
        for unit in range(len(states)):
            u, v = u + probes[0, unit] * states[unit, i], v + probes[1, unit] * states[unit, i]
            bounded[i] &= abs(states[unit, i]) <= bound
        size = max(-ranges[i, 0], -ranges[i, 1], ranges[i, 2], ranges[i, 3])
        width = max(ranges[i, 2] - ranges[i, 0], ranges[i, 3] - ranges[i, 1])
        leeway = min(max(3 * width, 0.01 * size), 0.3 * size) + floor
        growing[i] = max(abs(u), abs(v)) > size + leeway
