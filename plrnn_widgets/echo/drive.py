"""A system together with a batch of inputs, cut into blocks of work."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.echo.advance import Orbits, Step, advance_by, advance_sparse
from plrnn_widgets.echo.steps import dense_step, function_step
from plrnn_widgets.echo.systems import SwitchedSystem
from plrnn_widgets.echo.words import Symbols
from plrnn_widgets.models.base import Model
from plrnn_widgets.parallel import checkpoint, slices, spread

_WORK_PER_BLOCK = 40_000_000  # multiplications
_CALL_COST = 3000  # of a plain function, in multiplications
_SPLIT_FROM = 4000  # weights, from which one ensemble is worth several threads


@dataclasses.dataclass(frozen=True)
class Drive:
    """In cell c, step t applies the input `values[c, symbols[c, t]]`; with no symbols, row t."""

    model: Model | None
    step: Step | None  # None: the sparse kernel
    size: int
    values: Floats  # (cells, symbols or steps, inputs)
    symbols: Symbols | None  # (cells, steps)

    @classmethod
    def of_system(cls, system: SwitchedSystem, symbols: Symbols, values: Any = None) -> Self:
        """One cell for each row of `symbols`. `values` replaces the system's inputs by cell."""
        symbols = np.atleast_2d(symbols)
        values = np.tile(system.inputs, (len(symbols), 1, 1)) if values is None else values
        if system.functions:
            step = function_step(system.functions, scalar=system.box.ndim == 1)
            return cls(None, step, system.size, values, symbols)
        return cls(system.model, dense_step(system.model), system.size, values, symbols)

    @classmethod
    def of_series(cls, model: Model, series: Floats) -> Self:
        return cls(model, dense_step(model), model.size, series[None], None)

    @property
    def cells(self) -> int:
        return len(self.values)

    @property
    def steps(self) -> int:
        return int((self.values if self.symbols is None else self.symbols).shape[1])

    @property
    def series(self) -> Floats:
        """The input of cell 0 at each step."""
        return self.values[0] if self.symbols is None else self.values[0, self.symbols[0]]

    @functools.cached_property
    def cost(self) -> int:
        """The work of one step of one orbit, in multiplications."""
        if self.model is None:
            return _CALL_COST
        wiring = self.model.wiring
        return len(wiring.weights) + 8 * wiring.hidden + 2 * wiring.size

    def repeated(self, times: int) -> Self:
        """The drive whose inputs follow themselves so many times."""
        symbols = np.arange(self.steps, dtype=np.int32) if self.symbols is None else self.symbols
        return dataclasses.replace(self, symbols=np.tile(symbols, (1, times)))

    def windows(self, start: int, stop: int, orbits: int) -> Iterator[slice]:
        """Cut a span of time into windows that take a few milliseconds, and little memory."""
        length = max(1, min(_WORK_PER_BLOCK // (self.cost * max(orbits, 8)), 4096))
        for first in range(start, stop, length):
            checkpoint()
            yield slice(first, min(first + length, stop))

    def advance(self, window: slice, scale: Floats, orbits: Orbits) -> None:
        """Move `orbits` through one window, in place."""
        if self.symbols is None:
            values = self.values[:, window].copy()
            symbols = np.arange(values.shape[1], dtype=np.int32)[None]
        else:
            values, symbols = self.values, self.symbols[:, window].copy()
        if self.step is not None:
            advance_by(self.step, values, symbols, scale, orbits)
            return
        assert self.model is not None
        wiring, count = self.model.wiring, len(orbits.cells)
        tile = max(28, (768 if len(orbits.growth) else 2048) // wiring.signals // 16 * 16)

        def work(rows: slice) -> None:
            part = Orbits._make(array[rows] for array in orbits)
            advance_sparse(wiring, values, symbols, scale, part, tile)

        if self.cost < _SPLIT_FROM or count <= tile:
            work(slice(None))
        else:
            spread(work, slices(count, tile))

    def trails(
        self, states: Floats, cells: NDArray[np.intp] | None = None
    ) -> Iterator[tuple[slice, Floats]]:
        """Each window with the states (orbits, steps, size) reached in it. Default: cell 0."""
        states = np.array(states, order="C")
        for window in self.windows(0, self.steps, len(states)):
            orbits = without_shadows(states, cells, window.stop - window.start)
            self.advance(window, states, orbits)
            yield window, orbits.trail

    def image(self, states: Floats, since: int = 0) -> Floats:
        """Where the input of cell 0, from step `since` to its end, takes `states`."""
        orbits = without_shadows(np.array(states, order="C"), None, 0)
        for window in self.windows(since, self.steps, len(states)):
            self.advance(window, orbits.states, orbits)
        return orbits.states

    def orbits(self, starts: Floats) -> Floats:
        """Every state under the input of cell 0, shape (steps + 1, starts, size)."""
        trails = [trail for _, trail in self.trails(starts)]
        return np.concatenate([starts[:, None], *trails], axis=1).swapaxes(0, 1)


def without_shadows(states: Floats, cells: NDArray[np.intp] | None, recorded: int) -> Orbits:
    count, size = states.shape
    cells = np.zeros(count, np.intp) if cells is None else cells
    return Orbits(
        cells, states, np.empty((0, size)), np.empty(0), np.empty((count, recorded, size))
    )
