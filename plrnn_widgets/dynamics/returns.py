"""Close returns: the stretches of an orbit that nearly repeat, and so lie near a cycle."""

from collections.abc import Iterator

import numpy as np

from plrnn_widgets.checks import MAX_ARRAY_ENTRIES, Floats, Integers
from plrnn_widgets.dynamics.catalogue import Catalogue
from plrnn_widgets.jit import kernel
from plrnn_widgets.models.stepper import Stepper
from plrnn_widgets.parallel import checkpoint, slices

_ORBITS = 8


def close_returns(
    orbit: Floats, max_period: int, windows: int = 8, phases: int = 1
) -> tuple[Integers, Integers, Floats]:
    """(starts, periods, distances), closest first, with orbit[start + period] ≈ orbit[start].

    Each period gets its closest return in each of `windows` stretches of the orbit, which has
    shape (time, size). Under a periodic input, starts and periods are multiples of `phases`.
    """
    units = np.ascontiguousarray(orbit[::phases].T)
    length = units.shape[1]
    periods = np.arange(1, min(max_period // phases, length - 1) + 1)
    starts = np.zeros((len(periods), windows), np.int64)
    squares = np.full(starts.shape, np.inf)
    for block in slices(len(periods), max(1, 20_000_000 // units.size)):
        checkpoint()
        _closest(units, periods[block], np.empty(length), starts[block], squares[block])
    order = np.argsort(squares, axis=None, kind="stable")[: np.isfinite(squares).sum()]
    distances = np.sqrt(squares.ravel()[order])
    return phases * starts.ravel()[order], phases * periods[order // windows], distances


@kernel(_nrt=False, fastmath={"contract"})
def _closest(
    units: Floats, periods: Integers, total: Floats, starts: Integers, squares: Floats
) -> None:
    windows = starts.shape[1]
    for row in range(len(periods)):
        count = units.shape[1] - periods[row]
        for t in range(count):
            total[t] = 0
        for unit in range(len(units)):
            now, later = units[unit], units[unit, periods[row] :]
            for t in range(count):
                total[t] += (later[t] - now[t]) * (later[t] - now[t])
        for window in range(windows):
            best = np.inf
            for t in range(count * window // windows, count * (window + 1) // windows):
                if total[t] < best:
                    best = total[t]
                    starts[row, window] = t
            squares[row, window] = best


def near_cycles(
    catalogue: Catalogue, max_period: int, generator: np.random.Generator, seconds: float
) -> Iterator[Floats]:
    """Close returns of a few orbits, closest first, for about `seconds` of nominal work."""
    model, phases = catalogue.model, catalogue.phases
    stepper = Stepper(catalogue.form) if model is None else model.stepper
    size, inputs = catalogue.form.C.shape
    per_step = 1e-9 * (20 + stepper.weights + 0.25 * max_period / phases * (size + 4))
    affordable = int(seconds / per_step)
    steps = min(affordable, 60 * max_period + 100, MAX_ARRAY_ENTRIES // 100 // size)
    if steps < 2:
        return
    count = min(max(affordable // steps, 1), _ORBITS)
    catalogue.spent += per_step * steps * count
    spreads = np.resize([1.0, 8.0, 0.125, 64.0], (count, 1))
    starts = generator.normal(size=(count, size)) * spreads * catalogue.system.scale
    series = np.zeros((1, inputs)) if catalogue.inputs is None else catalogue.inputs
    orbits = stepper.orbits(starts, series[np.arange(steps) % len(series)])
    found = []
    for index in range(count):
        with np.errstate(over="ignore"):
            orbit = orbits[:, index] / catalogue.system.scale
        returns = close_returns(orbit, max_period, 1 + steps // 2000, phases)
        found.append(np.array([np.full(len(returns[0]), index), *returns]))
    table = np.hstack(found)
    table = table[:3, np.argsort(table[3], kind="stable")].astype(np.int64)
    for index, start, period in table.T.tolist():
        yield orbits[start : start + period, index]
