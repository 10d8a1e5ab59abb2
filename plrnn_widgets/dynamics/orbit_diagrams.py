"""Orbit diagrams: every attractor that is reached, along one parameter."""

import functools
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plrnn_widgets.checks import Floats, frozen, real_array, whole_number, within_memory
from plrnn_widgets.dynamics.attractors import read_starts, sample_starts
from plrnn_widgets.dynamics.scouting import natural_scale
from plrnn_widgets.dynamics.steppers import step_cost
from plrnn_widgets.dynamics.sweeps import Sweep
from plrnn_widgets.jit import kernel
from plrnn_widgets.models.addresses import read_axis
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.parallel import slices, spread
from plrnn_widgets.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd

Integers = NDArray[np.int64]

_WINDOW = 200  # the least number of steps in which periods and overlaps are looked for
_JUMPS = np.array([1, 2, 3, 4, 6, 9, 14, 21, 32, 48, 72])
_MOST_CARRIED = 32  # a value with more orbits than this has a continuum of them
_NEUTRAL = 0.01  # an exponent below this is not clearly positive


@dataclass(frozen=True, eq=False, repr=False)
class OrbitDiagram(Result):
    """One row for each attractor at each value, in the order of the values.

    Row r belongs to `values[index[r]]`. It holds `orbits[r]`, successive values of the chosen
    unit; `periods[r]`, which is 0 if the orbit does not repeat; and `exponents[r]`, its largest
    Lyapunov exponent. `diverged` says at which values some start diverged.
    """

    address: str
    values: Floats
    index: Integers
    orbits: Floats
    periods: Integers
    exponents: Floats
    diverged: NDArray[np.bool_]

    @property
    def parameter(self) -> Floats:
        """Each row's value of the parameter."""
        return self.values[self.index]

    @property
    def count(self) -> Integers:
        """The number of attractors at each value."""
        return np.bincount(self.index, minlength=len(self.values))

    @property
    def lyapunov(self) -> Floats:
        """The largest exponent at each value, over its attractors. NaN where there is none."""
        largest = np.full(len(self.values), np.nan)
        np.fmax.at(largest, self.index, self.exponents)
        return largest

    @property
    def points(self) -> tuple[Floats, Floats, Integers]:
        """(x, y, row) of the dots to draw, with each point of a cycle once."""
        steps = np.arange(self.orbits.shape[1])
        rows, steps = np.nonzero((steps < self.periods[:, None]) | (self.periods[:, None] == 0))
        return self.parameter[rows], self.orbits[rows, steps], rows

    def __repr__(self) -> str:
        return f"OrbitDiagram({self.address}, {counted(len(self.values), 'value')})"

    def to_frame(self) -> "pd.DataFrame":
        """One line for each dot."""
        import pandas as pd

        x, y, rows = self.points
        attractor = rows - np.searchsorted(self.index, self.index[rows])
        columns = {"attractor": attractor, "period": self.periods[rows], "z": y}
        return pd.DataFrame({self.address: x, **columns, "lyapunov": self.exponents[rows]})


class _Rows(NamedTuple):
    """Orbits, with `places` in the sorted values. `samples` are objects of shape (2, window)."""

    places: Integers
    periods: Integers
    exponents: Floats
    growing: NDArray[np.bool_]
    ranges: Floats  # the two probes' lows, then their highs
    states: Floats
    samples: NDArray[np.object_]

    def where(self, selection: NDArray[Any]) -> "_Rows":
        return _Rows._make(field[selection] for field in self)

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


def orbit_diagram(
    model: Model,
    address: str,
    values: ArrayLike,
    transient: int = 1000,
    keep: int = 200,
    *,
    starts: ArrayLike | int | None = None,
    unit: int | ArrayLike = 0,
    seed: int = 0,
    executor: Executor | None = None,
) -> OrbitDiagram:
    """`keep` steps on each attractor, after `transient` steps, at each value of one parameter.

    Each value gets its own random starts, and an attractor met at one value is carried to its
    neighbours for as long as it lasts. So coexisting attractors show even if their basins are
    small. An orbit that is still settling gets a longer transient.

    `starts` is their number for each value, or an array (n, M) to use at all of them. `unit`
    is the unit to record, or a vector of weights on the units.

    >>> diagram = pw.orbit_diagram(pw.examples.skew_tent(), "a_r", [-0.5, -2, -5.5])
    >>> diagram.periods, diagram.lyapunov.round(2)[:2]
    (array([1, 2, 0]), array([-0.69, -0.46]))
    """
    address, given = read_axis("the axis", (address, values), require_model(model), 0)
    transient, keep = whole_number("transient", transient, 0, 10**9), whole_number("keep", keep)
    within_memory("an orbit diagram", 2 * len(given) * (max(keep, _WINDOW) + model.size))
    order = np.argsort(given, kind="stable")
    ordered = given[order]
    ends = [model.replace({address: value}) for value in ordered[[0, -1]]]
    first = _first_states(ends, len(given), starts, whole_number("seed", seed, 0))
    scale = max(map(natural_scale, ends)) or np.abs(first).max() or 1.0
    run = _Run(
        Sweep.of(model, address, given),
        ordered,
        _probes(model.size, unit),
        max(keep, _WINDOW),
        1e-3 * scale,
        min(1e8 * max(scale, np.abs(first).max()), 1e300),
    )
    diverged = np.zeros(len(given), bool)

    def settle(places: Integers, states: Floats) -> _Rows:
        """The orbits of these starts. Those that may still be in a transient are run longer."""
        settled = []
        stretches = (1, 12) if run.sweep.planar else (1, 3, 12) if run.sweep.cost < 200 else (1, 2)
        for stretch in stretches:
            work = functools.partial(_observe, run, stretch * transient)
            blocks = [(places[block], states[block]) for block in slices(len(places), run.lanes)]
            slow = run.sweep.cost * len(places) * (stretch * transient + run.window) > 2e9
            outcomes = spread(work, blocks, "Orbit diagram" if slow else None, executor)
            parts, escapes = zip(*outcomes, strict=True)
            rows, diverged[np.concatenate(escapes)] = _Rows.joined(*parts), True
            beside_cycle = np.bincount(rows.places, rows.periods)[rows.places] > 0
            doubtful = (rows.periods == 0) & (beside_cycle | (rows.exponents < _NEUTRAL))
            again = (doubtful | rows.growing) & (stretch != stretches[-1])
            settled.append(rows.where(~again & ~rows.growing))
            places, states = rows.places[again], rows.states[again]
            if not len(places):
                break
        return _Rows.joined(*settled)

    places = np.arange(len(given)).repeat(len(first) // len(given))
    rows = _without_repeats(settle(places, first), run.floor)
    tried: set[tuple[int, ...]] = set()
    while len((carried := _carry(rows, len(given), tried))[0]):
        rows = _without_repeats(_Rows.joined(rows, settle(*carried)), run.floor, len(rows.places))

    rows = rows.where(np.lexsort((rows.periods, rows.periods == 0, order[rows.places])))
    orbits = np.array([sample[0, :keep] for sample in rows.samples]).reshape(-1, keep)
    fields = (
        given,
        order[rows.places],
        orbits,
        rows.periods,
        rows.exponents,
        diverged[order.argsort()],
    )
    return OrbitDiagram(address, *map(frozen, fields))


def _first_states(ends: list[Model], values: int, starts: Any, seed: int) -> Floats:
    """The starts of each value in turn. Random ones are on the scales of both `ends`."""
    if starts is not None and np.ndim(starts):
        states = read_starts(ends[0], starts)
        within_memory("the starts", values * states.size)
        return np.tile(states, (values, 1))
    each = (
        int(np.clip(min(2048, 2e6 // step_cost(ends[0])) // values, 3, 128))
        if starts is None
        else whole_number("starts", starts)
    )
    samples = [
        sample_starts(end, -(-each * values // 2), 2 * seed + i) for i, end in enumerate(ends)
    ]
    return np.hstack(samples).reshape(-1, ends[0].size)[: each * values]


def _probes(size: int, unit: Any) -> Floats:
    """Two views of a state: the one to draw, and one in general position to tell orbits apart."""
    if np.ndim(unit):
        shown = real_array("unit", unit, (size,))
    else:
        shown = np.arange(size) == whole_number("unit", unit, 0, size - 1)
    return np.array([shown, np.sin(2.0 + 2 * np.arange(size) ** 2) / np.sqrt(size)])


class _Run(NamedTuple):
    sweep: Sweep
    values: Floats
    probes: Floats
    window: int
    floor: float  # lengths are compared with an orbit's size, but never with less than this
    bound: float

    @property
    def lanes(self) -> int:
        """How many orbits make a block."""
        return int(
            np.clip(3000 // self.sweep.cost // 8 * 8, 120 if self.sweep.cost < 5000 else 64, 1000)
        )


def _observe(run: _Run, transient: int, block: tuple[Integers, Floats]) -> tuple[_Rows, Integers]:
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
    samples = np.fromiter(history.compress(kept, axis=2).T.copy(), object, len(places))
    rows = _Rows(places, periods, exponents, growing, ranges.T, states.T, samples)
    repelling = (periods > 0) & (exponents > _NEUTRAL)
    return rows.where(bounded & ~repelling), np.append(escapes, places[~bounded])


def _without_repeats(rows: _Rows, floor: float, checked: int = 0) -> _Rows:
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


def _carry(rows: _Rows, total: int, tried: set[tuple[int, ...]]) -> tuple[Integers, Floats]:
    """Starts for the values next to a place where the orbits of some period end or jump."""
    kinds = np.unique(rows.periods, return_inverse=True)[1]
    counts, sums = np.zeros((2, total + 2, kinds.max(initial=0) + 1))
    cell = rows.places + 1, kinds
    np.add.at(counts, cell, 1)
    np.add.at(sums, cell, rows.ranges.sum(axis=1))
    counts[[0, -1]] = counts[counts.sum(axis=1) > _MOST_CARRIED] = np.inf
    here, sizes = counts[cell], np.abs(rows.ranges).sum(axis=1)
    places, sources = [], []
    for step in -1, 1:
        beside = cell[0] + step, kinds
        jumps = (counts[beside] == here) & (np.abs(sums[beside] - sums[cell]) > 0.2 * sizes)
        ending = np.flatnonzero(((counts[beside] < here) | jumps) & np.isfinite(here))
        keys = [(rows.places[i], step, rows.periods[i], here[i]) for i in ending]
        ending = ending[np.array([key not in tried for key in keys], bool)]
        tried.update(keys)
        targets = (rows.places[ending, None] + step * _JUMPS).clip(-1, total)
        lacking = counts[targets + 1, kinds[ending, None]] < here[ending, None]
        lacking[:, 0] = True
        wanted = np.logical_and.accumulate(lacking, axis=1)
        places.append(targets[wanted])
        sources.append(ending[np.nonzero(wanted)[0]])
    order = np.argsort(np.concatenate(places), kind="stable")
    return np.concatenate(places)[order], rows.states[np.concatenate(sources)[order]]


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
