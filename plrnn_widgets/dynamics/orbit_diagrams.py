"""Orbit diagrams: every attractor that is reached, along one parameter."""

import functools
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plrnn_widgets.checks import Floats, Integers, frozen, real_array, whole_number, within_memory
from plrnn_widgets.dynamics.attractors import STEPS_FROM_REST, read_starts, sample_starts
from plrnn_widgets.dynamics.carrying import carried_starts
from plrnn_widgets.dynamics.orbit_rows import CLEARLY_POSITIVE, Rows, Run, observe, without_repeats
from plrnn_widgets.dynamics.scouting import natural_scale
from plrnn_widgets.dynamics.slow_rows import SlowRows
from plrnn_widgets.dynamics.sweeps import Sweep
from plrnn_widgets.models.addresses import read_axis
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.parallel import slices, spread
from plrnn_widgets.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd


_WINDOW = 200  # the least number of steps in which periods and overlaps are looked for
_PATIENCE = 20  # transients that doubtful chaos must outlast
_LARGE = 20_000  # weights, from which a quarter of that has to do
_SLOW_CHAOS = 0.05  # below this exponent, one transient is a short time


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
    small. An orbit that is still settling gets a longer transient, and then the cycle that it
    approaches is solved for.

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
    sweep = Sweep.of(model, address, given)
    first = _first_states(ends, ordered, sweep, starts, whole_number("seed", seed, 0))
    scale = max(map(natural_scale, ends)) or np.abs(first).max() or 1.0
    run = Run(
        sweep,
        ordered,
        _probes(model.size, unit),
        max(keep, _WINDOW),
        1e-3 * scale,
        min(1e8 * max(scale, np.abs(first).max()), 1e290),
    )
    diverged, slow_rows = np.zeros(len(given), bool), SlowRows(model, address, run)

    stretches = (1, 12) if sweep.kind == "planar" else (1, 3, 12) if sweep.cost < 200 else (1, 2)

    def follow(places: Integers, states: Floats, stretch: int) -> Rows:
        work = functools.partial(observe, run, stretch * transient)
        blocks = [(places[block], states[block]) for block in slices(len(places), sweep.lanes)]
        slow = sweep.cost * len(places) * (stretch * transient + run.window) > 2e9
        outcomes = spread(work, blocks, "Orbit diagram" if slow else None, executor)
        parts, escapes = zip(*outcomes, strict=True)
        diverged[np.concatenate(escapes)] = True
        return Rows.joined(*parts)

    def settle(places: Integers, states: Floats) -> Rows:
        """The orbits of these starts. Those that may still be in a transient are run longer."""
        settled = []
        for stretch in stretches:
            rows = follow(places, states, stretch)
            if stretch == stretches[-1]:
                settled.append(slow_rows.resolved(rows))
                break
            beside_cycle = np.bincount(rows.places, rows.periods)[rows.places] > 0
            doubtful = beside_cycle | (rows.exponents < CLEARLY_POSITIVE)
            again = (doubtful & (rows.periods == 0)) | rows.growing
            settled.append(rows.where(~again))
            places, states = rows.places[again], rows.states[again]
            if not len(places):
                break
        return slow_rows.without_repellers(Rows.joined(*settled))

    def without_transients(rows: Rows) -> Rows:
        """Chaos must outlast a much longer run if there is somewhere else for it to end."""
        may_escape = diverged[rows.places] & (rows.exponents < _SLOW_CHAOS)
        has_rival = np.bincount(rows.places)[rows.places] > 1
        if not (suspect := (rows.periods == 0) & (has_rival | may_escape)).any():
            return rows
        patience = _PATIENCE if sweep.cost < _LARGE else _PATIENCE // 4
        later = follow(rows.places[suspect], rows.states[suspect], patience)
        later.growing[:] = False  # it has passed that test, which slow chaos can fail by chance
        rows, later = rows.where(~suspect), slow_rows.without_repellers(slow_rows.resolved(later))
        return without_repeats(Rows.joined(rows, later), run, len(rows.places))

    places = np.arange(len(given)).repeat(len(first) // len(given))
    rows = without_repeats(settle(places, first), run)
    while len((carried := carried_starts(rows, len(given)))[0]):
        rows = without_repeats(Rows.joined(rows, settle(*carried)), run, len(rows.places))
    rows = slow_rows.without_twins(without_transients(rows))
    rows = rows.take(np.lexsort((rows.periods, rows.periods == 0, order[rows.places])))
    orbits = np.empty((keep, len(rows.places)))  # as they are recorded: transposing is slow

    def replay(block: slice) -> None:
        orbits[:, block] = run.replay(rows, block, keep, probes=1)[:, 0]

    spread(replay, slices(len(rows.places), sweep.lanes))
    fields = (
        given,
        order[rows.places],
        orbits.T,
        rows.periods,
        rows.exponents,
        diverged[order.argsort()],
    )
    return OrbitDiagram(address, *map(frozen, fields))


def _first_states(
    ends: list[Model], ordered: Floats, sweep: Sweep, starts: Any, seed: int
) -> Floats:
    """The starts of each value in turn. Random ones are on the scales of both `ends`."""
    values, size = len(ordered), ends[0].size
    if starts is not None and np.ndim(starts):
        states = read_starts(ends[0], starts)
        within_memory("the starts", values * states.size)
        return np.tile(states, (values, 1))
    each = (
        int(np.clip(min(2048, 2e6 // sweep.cost) // values, 3, 128))
        if starts is None
        else whole_number("starts", starts)
    )
    from_rest = sweep.record(ordered[[0, -1]], np.zeros((size, 2)), STEPS_FROM_REST, np.eye(size))
    samples = [
        sample_starts(end, -(-each * values // 2), 2 * seed + i, from_rest[..., i])
        for i, end in enumerate(ends)
    ]
    return np.hstack(samples).reshape(-1, size)[: each * values]


def _probes(size: int, unit: Any) -> Floats:
    """Two views of a state: the one to draw, and one in general position to tell orbits apart."""
    if np.ndim(unit):
        shown = real_array("unit", unit, (size,))
    else:
        shown = np.arange(size) == whole_number("unit", unit, 0, size - 1)
    return np.array([shown, np.sin(2.0 + 2 * np.arange(size) ** 2) / np.sqrt(size)])
