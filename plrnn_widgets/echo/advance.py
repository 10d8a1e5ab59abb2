"""Advancing many orbits at once: by a network's kernel, or by plain functions.

The first orbits of a call may each be followed by a shadow, an orbit kept at a tiny distance,
whose growth gives the conditional Lyapunov exponent of any map without its Jacobian.
Orbits take up the lanes of a work space in order, each with its shadow beside it.
"""

import reprlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.echo.systems import SwitchedSystem
from plrnn_widgets.echo.words import Symbols
from plrnn_widgets.jit import kernel, subroutine
from plrnn_widgets.models.panels import Panels, step_panels
from plrnn_widgets.models.stepping import Wiring, step_block
from plrnn_widgets.models.tiles import LANES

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


class _Shadows(NamedTuple):
    """What `_pull_in` keeps from step to step."""

    lengths: Floats  # (shadows, size, 2) the length of the offset in each unit, and its inverse
    stretch: Floats  # (shadows,) moves into `growth` before it can overflow
    direction: Floats  # (size,) of about unit length, and special for no map


class _Space(NamedTuple):
    """Signal k of lane i is `memory[lanes[i] + rows[k]]`. The first signals are the state."""

    memory: Floats
    lanes: Counts
    rows: Counts


@kernel(fastmath={"contract"}, _nrt=False)
def _pull_in(space: _Space, shadows: _Shadows, growth: Floats) -> None:
    """Put each shadow back at unit distance from its orbit."""
    (memory, lanes, rows), (lengths, stretch, direction) = space, shadows
    for i in range(len(growth)):
        orbit, shadow, square = lanes[2 * i], lanes[2 * i + 1], 0.0
        for unit in range(len(direction)):
            row = rows[unit]
            square += ((memory[shadow + row] - memory[orbit + row]) * lengths[i, unit, 1]) ** 2
        distance = np.sqrt(square)
        factor, nudge = 1.0 / distance, _NUDGE
        if not distance > _RESOLVED:
            distance, factor, nudge = _RESOLVED, 0.0, 1.0
        for unit in range(len(direction)):
            row = rows[unit]
            offset = (memory[shadow + row] - memory[orbit + row]) * factor
            offset += nudge * direction[unit] * lengths[i, unit, 0]
            memory[shadow + row] = memory[orbit + row] + offset
        stretch[i] *= distance
        if not 1e-150 < stretch[i] < 1e150:
            growth[i], stretch[i] = growth[i] + np.log(stretch[i]), 1.0


@kernel
def _load(orbits: Orbits, scale: Floats, space: _Space) -> _Shadows:
    """Copy the orbits and their shadows into their lanes."""
    (count, size), watched, (memory, lanes, rows) = orbits.states.shape, len(orbits.growth), space
    lengths, stretch, direction = np.empty((watched, size, 2)), np.empty(watched), np.empty(size)
    for i in range(count):
        for unit in range(size):
            memory[lanes[i + min(i, watched)] + rows[unit]] = orbits.states[i, unit]
    for unit in range(size):
        direction[unit] = ((unit + 1) * 0.6180339887 % 1.0 - 0.45) * 3.4 / np.sqrt(size)
    for i in range(watched):
        state, cell, far = orbits.states[i], orbits.cells[i], 1.0
        for unit in range(size):
            far = max(far, abs(state[unit]) / (_FAR * scale[cell, unit]))
        for unit in range(size):
            length = OFFSET * far * scale[cell, unit]
            lengths[i, unit, 0], lengths[i, unit, 1], stretch[i] = length, 1.0 / length, 1.0
            memory[lanes[2 * i + 1] + rows[unit]] = state[unit] + length * orbits.offsets[i, unit]
    return _Shadows(lengths, stretch, direction)


@kernel(_nrt=False)
def _record(orbits: Orbits, space: _Space, t: int) -> None:
    for i in range(len(orbits.cells)):
        lane = space.lanes[i + min(i, len(orbits.growth))]
        for unit in range(orbits.states.shape[1]):
            orbits.trail[i, t, unit] = space.memory[lane + space.rows[unit]]


@kernel(_nrt=False)
def _store(orbits: Orbits, space: _Space, shadows: _Shadows) -> None:
    (count, size), watched, (memory, lanes, rows) = orbits.states.shape, len(orbits.growth), space
    for i in range(count):
        for unit in range(size):
            orbits.states[i, unit] = memory[lanes[i + min(i, watched)] + rows[unit]]
    for i in range(watched):
        orbits.growth[i] += np.log(shadows.stretch[i])
        for unit in range(size):
            offset = memory[lanes[2 * i + 1] + rows[unit]] - orbits.states[i, unit]
            orbits.offsets[i, unit] = offset / shadows.lengths[i, unit, 0]


@kernel
def advance_network(
    wiring: Wiring | None, panels: Panels | None, factors: Floats, values: Floats,
    symbols: Symbols, scale: Floats, orbits: Orbits, start: int, stop: int, room: int,
) -> None:  # fmt: skip
    """Apply `values[cell, symbols[cell, t]]` for every t, by the wiring or by the panels.

    The lanes from `start` to `stop` move, `room` at a time.
    """
    size, inputs, watched = orbits.states.shape[1], values.shape[2], len(orbits.growth)
    lanes, rows = np.empty(room, np.uint64), np.empty(size + inputs, np.uint64)
    cells, held = np.empty(room, np.uint64), np.empty(room, np.uint64)
    edges = np.empty(room + 1, np.uint64)
    for first in range(start, stop, room):
        last = min(first + room, stop)
        width = last - first
        own = slice(max(first // 2, first - watched), max(last // 2, last - watched))
        part = Orbits(
            orbits.cells[own],
            orbits.states[own],
            orbits.offsets[own],
            orbits.growth[own],
            orbits.trail[own],
        )
        if wiring is not None:
            block = np.empty((2 * size + inputs + wiring.hidden, width))
            for i in range(width):
                lanes[i] = i
            for k in range(size + inputs):
                rows[k] = k * width
        if panels is not None:
            block = panels.groups[: (width + LANES - 1) // LANES]
            for i in range(LANES * len(block)):
                group, place = i // LANES, i % LANES
                lanes[i] = group * block.shape[1] + place
                for k in range(panels.first_hidden):
                    block[group, LANES * k + place] = k == size and i < width
                for k in range(factors.shape[1] if i < width else 0):
                    cell = part.cells[max(i // 2, i - len(part.growth))]
                    block[group, LANES * (panels.first_factor + k) + place] = factors[cell, k]
            for k in range(size + inputs):
                rows[k] = LANES * (k + (k >= size))
        space = _Space(block.reshape(block.size), lanes, rows)
        shadows, memory = _load(part, scale, space), space.memory
        runs = _find_runs(part, cells, edges, held)
        for t in range(symbols.shape[1]):
            for run in range(runs):
                symbol = np.uint64(symbols[cells[run], t])
                if symbol != held[run]:
                    held[run] = symbol
                    for k in range(inputs):
                        value, row = values[cells[run], symbol, k], rows[size + k]
                        for lane in range(edges[run], edges[run + 1]):
                            memory[lanes[lane] + row] = value
            if wiring is not None:
                step_block(wiring, block, width)
            if panels is not None:
                step_panels(panels, block)
            _pull_in(space, shadows, part.growth)
            if part.trail.shape[1]:
                _record(part, space, t)
        _store(part, space, shadows)


@subroutine
def _find_runs(orbits: Orbits, cells: Counts, edges: Counts, held: Counts) -> int:
    """Group neighbouring lanes of one cell, so that an input is written only when it changes."""
    runs, watched = 0, len(orbits.growth)
    for i in range(len(orbits.cells)):
        if i == 0 or orbits.cells[i] != orbits.cells[i - 1]:
            cells[runs], edges[runs], held[runs] = orbits.cells[i], i + min(i, watched), _NO_SYMBOL
            runs += 1
    edges[runs] = len(orbits.cells) + watched
    return runs


def advance_functions(
    system: SwitchedSystem, symbols: Symbols, scale: Floats, orbits: Orbits
) -> None:
    """`advance_network` for plain functions."""
    size, watched = orbits.states.shape[1], len(orbits.growth)
    cells = np.concatenate([orbits.cells[:watched].repeat(2), orbits.cells[watched:]])
    states = np.empty((len(cells), size))
    places = np.arange(states.size, dtype=np.uint64)
    space = _Space(states.ravel(), places[::size].copy(), places[:size])
    shadows = _load(orbits, scale, space)
    with np.errstate(all="ignore"):
        for t, chosen in enumerate(symbols[cells].T.tolist()):
            states[:] = _images(system, states.copy(), chosen)
            if watched:
                _pull_in(space, shadows, orbits.growth)
            if orbits.trail.shape[1]:
                _record(orbits, space, t)
    _store(orbits, space, shadows)


def _images(system: SwitchedSystem, states: Floats, symbols: list[int]) -> Floats:
    """Each state under the function of its symbol, which sees one finite state at a time."""

    def apply(symbol: int, state: Any, finite: bool) -> Any:
        try:
            return system.functions[symbol](state) if finite else state
        except OverflowError:
            return state * np.inf

    scalar = system.box.ndim == 1
    finite = np.all(np.isfinite(states), axis=1).tolist()
    images = list(map(apply, symbols, states[:, 0].tolist() if scalar else states, finite))
    try:
        return np.reshape(images, states.shape).astype(np.float64, "C", "same_kind")
    except (TypeError, ValueError):
        state = "a number" if scalar else f"{states.shape[1]} numbers"
        raise ValueError(
            f"the box makes a state {state}, so each map must return {state}, "
            f"got {reprlib.repr(images[0])}"
        ) from None
