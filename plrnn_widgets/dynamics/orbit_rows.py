"""Running blocks of a sweep's orbits, and keeping one row for each attractor that they reach."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.sweeps import Sweep
from plrnn_widgets.jit import kernel

Integers = NDArray[np.int64]

NEUTRAL = 0.01  # an exponent below this is not clearly positive


class Rows(NamedTuple):
    """Orbits, with `places` in the sorted values. `samples` are objects of shape (2, window)."""

    places: Integers
    periods: Integers
    exponents: Floats
    growing: NDArray[np.bool_]
    ranges: Floats  # the two probes' lows, then their highs
    states: Floats
    samples: NDArray[np.object_]

    def where(self, selection: NDArray[Any]) -> "Rows":
        return Rows._make(field[selection] for field in self)

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


class Run(NamedTuple):
    sweep: Sweep
    values: Floats
    probes: Floats
    window: int
    floor: float  # lengths are compared with an orbit's size, but never with less than this
    bound: float

    @property
    def lanes(self) -> int:
        """How many orbits make a block."""
        return 64 if self.sweep.forms else int(np.clip(3200 // self.sweep.cost // 8 * 8, 120, 752))


def observe(run: Run, transient: int, block: tuple[Integers, Floats]) -> tuple[Rows, Integers]:
    """The distinct orbits of a block of starts, and the places at which a start diverged."""
    places, states = block[0], block[1].T.copy()
    values = run.values[places]
    run.sweep.advance(values, states, transient)
    history = run.sweep.record(values, states, run.window, run.probes)
    bounded = np.abs(states).max(axis=0) <= run.bound
    periods, ranges = np.zeros(len(places), np.int64), np.vstack([history[0], history[0]])
    _find_periods(history, run.floor, periods, ranges)
    kept = bounded.copy()
    _drop_repeats(history, places, periods, ranges, run.floor, kept)

    escapes, ranges = places[~bounded], ranges[:, kept]
    places, periods, states = places[kept], periods[kept], states[:, kept]
    exponents = run.sweep.exponents(values[kept], states, max(512, transient // 4))
    with np.errstate(all="ignore"):
        bounded = np.abs(states).max(axis=0) <= run.bound
        sizes, widths = np.abs(ranges).max(axis=0), (ranges[2:] - ranges[:2]).max(axis=0)
        leeway = (3 * widths).clip(0.01 * sizes, 0.3 * sizes) + run.floor
        growing = np.abs(run.probes @ states).max(axis=0) > sizes + leeway
    samples = history.compress(kept, axis=2).T
    rows = Rows(
        places, periods, exponents, growing, ranges.T, states.T, np.fromiter(samples, object)
    )
    repelling = (periods > 0) & (exponents > NEUTRAL)
    return rows.where(bounded & ~repelling), np.append(escapes, places[~bounded])


def without_repeats(rows: Rows, floor: float, checked: int = 0) -> Rows:
    """Keep one row of each attractor, a periodic one if possible. The first `checked` differ."""
    shared = np.bincount(rows.places)[rows.places] > 1
    fresh = np.bincount(rows.places, np.arange(len(shared)) >= checked)[rows.places] > 0
    chosen = np.flatnonzero(shared & fresh)
    if not len(chosen):
        return rows
    chosen = chosen[np.lexsort((rows.periods[chosen] == 0, rows.places[chosen]))]
    history = np.array(list(rows.samples[chosen])).T.copy()
    ranges, kept = rows.ranges[chosen].T.copy(), np.ones(len(chosen), bool)
    _drop_repeats(history, rows.places[chosen], rows.periods[chosen], ranges, floor, kept)
    return rows.where(np.delete(np.arange(len(rows.places)), chosen[~kept]))


@kernel
def _find_periods(history: Floats, floor: float, periods: Integers, ranges: Floats) -> None:
    """Find each lane's least period, and widen `ranges`: the two probes' lows, then highs."""
    steps, _, lanes = history.shape
    u, v = history[steps - 1, 0], history[steps - 1, 1]
    for t in range(steps):
        for probe in range(2):
            seen, low, high = history[t, probe], ranges[probe], ranges[2 + probe]
            for i in range(lanes):
                low[i], high[i] = min(low[i], seen[i]), max(high[i], seen[i])
        earlier_u, earlier_v, lag = history[t, 0], history[t, 1], steps - 1 - t
        for i in range(lanes if lag else 0):
            gap = abs(u[i] - earlier_u[i]) + abs(v[i] - earlier_v[i])
            periods[i] = lag if gap < 1e-9 * (floor + abs(u[i]) + abs(v[i])) else periods[i]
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
    kept: NDArray[np.bool_],
) -> None:  # fmt: skip
    """Clear `kept` for each lane whose orbit meets that of an earlier lane at the same place."""
    steps = len(history)
    for i in range(len(places)):
        j = i - 1
        while kept[i] and j >= 0 and places[j] == places[i]:
            if kept[j] and (periods[i] == 0 or periods[i] == periods[j]):
                size = floor + abs(history[0, 0, j]) + abs(history[0, 1, j])
                near_u = near_v = 1e-5 * size
                tries = 1
                if periods[j] == 0:
                    near_u += 0.02 * (ranges[2, j] - ranges[0, j])
                    near_v += 0.02 * (ranges[3, j] - ranges[1, j])
                    tries = steps
                for back in range(tries):
                    u, v = history[steps - 1 - back, 0, i], history[steps - 1 - back, 1, i]
                    for t in range(steps - (periods[j] or steps), steps):
                        if (
                            abs(u - history[t, 0, j]) < near_u
                            and abs(v - history[t, 1, j]) < near_v
                        ):
                            kept[i] = False
                            break
                    if not kept[i]:
                        break
            j -= 1
