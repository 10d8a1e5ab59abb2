"""Advancing many orbits at once: by a network's kernel, or by plain functions.

The first orbits of a call may each be followed by a shadow, an orbit kept at a tiny distance,
whose growth gives the conditional Lyapunov exponent of any map without its Jacobian.
"""

import reprlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.echo.bundles import LANES, Bundles, step_bundles
from plrnn_widgets.echo.systems import SwitchedSystem
from plrnn_widgets.echo.words import Symbols
from plrnn_widgets.jit import kernel

OFFSET = 1e-7  # of a shadow, in units of the scale
_FAR = 100  # beyond this the offset grows with the state, so that rounding does not swamp it
_RESOLVED = 1e-9  # a step that contracts more than this is lost in rounding, and counts as this
_NUDGE = 1e-6  # keeps every direction present in a shadow's offset
_NO_SYMBOL = 2**32

Counts = NDArray[np.uint64]


class Orbits(NamedTuple):
    """What one call advances in place. Only the first `len(growth)` orbits have shadows."""

    cells: NDArray[np.intp]  # (orbits,) the input that each orbit receives
    states: Floats  # (orbits, size)
    offsets: Floats  # (shadows, size) unit vectors, in units of the scale
    growth: Floats  # (shadows,) the logarithm of the stretching so far
    trail: Floats  # (orbits, steps or 0, size)


@kernel(forceinline=True)
def any_direction(unit: int, size: int) -> float:
    """An entry of a fixed vector of about unit length that is special for no map."""
    return ((unit + 1) * 0.6180339887 % 1.0 - 0.45) * 3.4 / np.sqrt(size)


@kernel(fastmath={"contract"}, _nrt=False)
def _pull_in(block: Floats, count: int, units: Floats, work: Floats, growth: Floats) -> None:
    """Put each shadow, column `count + i`, back at unit distance from column i.

    `units` is (2 * size, shadows): the offset's length in each unit, then the inverses.
    `work[0]` collects the stretching, which moves into `growth` before it can overflow.
    """
    size, shadows = len(units) // 2, len(growth)
    stretch, factor, nudge = work[0], work[1], work[2]
    for i in range(shadows):
        factor[i] = 0.0
    for unit in range(size):
        orbit, shadow, inverse = block[unit], block[unit, count:], units[size + unit]
        for i in range(shadows):
            factor[i] += ((shadow[i] - orbit[i]) * inverse[i]) ** 2
    extreme = False
    for i in range(shadows):
        distance = np.sqrt(factor[i])
        resolved = distance > _RESOLVED
        stretch[i] *= distance if resolved else _RESOLVED
        factor[i] = 1.0 / distance if resolved else 0.0
        nudge[i] = _NUDGE if resolved else 1.0
        extreme |= (stretch[i] < 1e-150) | (stretch[i] > 1e150)
    for unit in range(size):
        orbit, shadow, length = block[unit], block[unit, count:], units[unit]
        direction = work[3, unit]
        for i in range(shadows):
            offset = (shadow[i] - orbit[i]) * factor[i] + nudge[i] * direction * length[i]
            shadow[i] = orbit[i] + offset
    if extreme:
        for i in range(shadows):
            growth[i] += np.log(stretch[i])
            stretch[i] = 1.0


@kernel
def _load(orbits: Orbits, scale: Floats, block: Floats) -> tuple[Floats, Floats]:
    """Copy the orbits and their shadows into columns, and return `_pull_in`'s work space."""
    (count, size), shadows = orbits.states.shape, len(orbits.growth)
    units, work = np.empty((2 * size, shadows)), np.empty((4, max(shadows, size)))
    for i in range(shadows):
        work[1, i] = 1.0
        for unit in range(size):
            far = abs(orbits.states[i, unit]) / (_FAR * scale[orbits.cells[i], unit])
            work[1, i] = max(work[1, i], far)
    for unit in range(size):
        work[3, unit] = any_direction(unit, size)
        for i in range(count):
            block[unit, i] = orbits.states[i, unit]
        for i in range(shadows):
            length = OFFSET * work[1, i] * scale[orbits.cells[i], unit]
            units[unit, i], units[size + unit, i], work[0, i] = length, 1.0 / length, 1.0
            block[unit, count + i] = block[unit, i] + length * orbits.offsets[i, unit]
    return units, work


@kernel
def _store(orbits: Orbits, block: Floats, units: Floats, work: Floats) -> None:
    (count, size), shadows = orbits.states.shape, len(orbits.growth)
    for unit in range(size):
        for i in range(count):
            orbits.states[i, unit] = block[unit, i]
        for i in range(shadows):
            orbits.offsets[i, unit] = (block[unit, count + i] - block[unit, i]) / units[unit, i]
    for i in range(shadows):
        orbits.growth[i] += np.log(work[0, i])


@kernel
def advance_network(
    net: Bundles, factors: Floats, values: Floats, symbols: Symbols, scale: Floats, orbits: Orbits,
    start: int, stop: int, tile: int,
) -> None:  # fmt: skip
    """Apply `values[cell, symbols[cell, t]]` for every t, to `tile` lanes at a time.

    Orbits take up the lanes in order, two if they have a shadow. Lanes `start` to `stop` move.
    """
    size, inputs, watched = net.size, net.inputs, len(orbits.growth)
    memory = np.empty(net.signals * tile + LANES)
    memory = memory[-np.int64(memory.ctypes.data) % 64 // 8 :]  # from the start of a cache line
    cells, held = np.empty(tile, np.uint64), np.empty(tile, np.uint64)
    edges = np.empty(tile + 1, np.uint64)
    for first in range(start, stop, tile):
        last = min(first + tile, stop)
        rows = slice(max(first // 2, first - watched), max(last // 2, last - watched))
        part = Orbits(
            orbits.cells[rows],
            orbits.states[rows],
            orbits.offsets[rows],
            orbits.growth[rows],
            orbits.trail[rows],
        )
        count, shadows = len(part.cells), len(part.growth)
        width = (count + shadows + LANES - 1) // LANES * LANES
        block = memory[: net.signals * width].reshape(net.signals, width)
        for i in range(block.size):
            memory[i] = 0.0
        for i in range(count + shadows):
            block[size + inputs, i] = 1.0
            for k in range(net.factors):
                block[net.signals - net.factors + k, i] = factors[part.cells[i % count], k]
        units, work = _load(part, scale, block)
        groups = _find_groups(part.cells, cells, edges, held)
        for t in range(symbols.shape[1]):
            for group in range(groups):
                cell = cells[group]
                symbol = np.uint64(symbols[cell, t])
                if symbol != held[group]:
                    held[group] = symbol
                    for k in range(inputs):
                        value, row = values[cell, symbol, k], block[size + k]
                        for i in range(edges[group], edges[group + 1]):
                            row[i] = value
                            if i < shadows:
                                row[np.uint64(count) + i] = value
            step_bundles(net, block, count + shadows)
            if shadows:
                _pull_in(block, count, units, work, part.growth)
            if part.trail.shape[1]:
                for i in range(count):
                    for unit in range(size):
                        part.trail[i, t, unit] = block[unit, i]
        _store(part, block, units, work)


@kernel
def _find_groups(of_orbits: NDArray[np.intp], cells: Counts, edges: Counts, held: Counts) -> int:
    """Group neighbouring orbits of one cell, so that an input is written only when it changes."""
    groups = 0
    for i in range(len(of_orbits)):
        if i == 0 or of_orbits[i] != of_orbits[i - 1]:
            cells[groups], edges[groups], held[groups] = of_orbits[i], i, _NO_SYMBOL
            groups += 1
    edges[groups] = len(of_orbits)
    return groups


def advance_functions(
    system: SwitchedSystem, symbols: Symbols, scale: Floats, orbits: Orbits
) -> None:
    """`advance_network` for plain functions."""
    count, shadows = len(orbits.cells), len(orbits.growth)
    cells = np.concatenate([orbits.cells, orbits.cells[:shadows]])
    block = np.empty((orbits.states.shape[1], len(cells)))
    units, work = _load(orbits, scale, block)
    with np.errstate(all="ignore"):
        for t, chosen in enumerate(symbols[cells].T.tolist()):
            block = _images(system, block, chosen)
            if shadows:
                _pull_in(block, count, units, work, orbits.growth)
            if orbits.trail.shape[1]:
                orbits.trail[:, t] = block[:, :count].T
    _store(orbits, block, units, work)


def _images(system: SwitchedSystem, block: Floats, symbols: list[int]) -> Floats:
    """Each column under the function of its symbol, which sees one finite state at a time."""

    def apply(symbol: int, state: Any, finite: bool) -> Any:
        try:
            return system.functions[symbol](state) if finite else state
        except OverflowError:
            return state * np.inf

    scalar = system.box.ndim == 1
    states = block[0].tolist() if scalar else block.T.copy()
    images = list(map(apply, symbols, states, np.isfinite(block).all(axis=0).tolist()))
    try:
        return np.reshape(images, block.shape[::-1]).T.astype(np.float64, "C", "same_kind")
    except (TypeError, ValueError):
        state = "a number" if scalar else f"{len(block)} numbers"
        raise ValueError(
            f"the box makes a state {state}, so each map must return {state}, "
            f"got {reprlib.repr(images[0])}"
        ) from None
