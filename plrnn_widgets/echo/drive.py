"""A system together with a batch of inputs, cut into blocks of work."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.echo.advance import Orbits, advance_functions, advance_network
from plrnn_widgets.echo.networks import Networks
from plrnn_widgets.echo.systems import SwitchedSystem
from plrnn_widgets.echo.words import Symbols
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.tiles import LANES
from plrnn_widgets.parallel import checkpoint, slices, spread

_WORK_PER_BLOCK = 80_000_000  # multiplications
_SMALLEST_SHARE = 4_000_000  # that is worth handing to a thread
_LONGEST_TRAIL = 4_000_000  # numbers
_CALL_COST = 10_000  # of a plain function
_ACTIVATION_COST = 8


@dataclasses.dataclass(frozen=True)
class Drive:
    """In cell c, step t applies the input `values[c, symbols[c, t]]`; with no symbols, row t."""

    system: SwitchedSystem | Model
    networks: Networks | None  # None for plain functions
    values: Floats  # (cells, symbols or steps, inputs)
    symbols: Symbols | None  # (cells, steps)

    @classmethod
    def of_system(
        cls,
        system: SwitchedSystem,
        symbols: Symbols,
        values: Any = None,
        settings: Mapping[str, Floats] | None = None,
    ) -> Self:
        """One cell for each row of `symbols`.

        `values` replaces the system's inputs by cell, and `settings` numbers of its model.
        """
        symbols = np.atleast_2d(symbols)
        values = np.tile(system.inputs, (len(symbols), 1, 1)) if values is None else values
        networks = None if system.functions else Networks.of(system.model, len(symbols), settings)
        return cls(system, networks, values, symbols)

    @classmethod
    def of_series(cls, model: Model, series: Floats) -> Self:
        return cls(model, Networks.of(model, 1), series[None], None)

    @property
    def model(self) -> Model | None:
        return self.system if isinstance(self.system, Model) else self.system.model

    @functools.cached_property
    def size(self) -> int:
        return self.system.size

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
        return step_cost(self.model)

    def repeated(self, times: int) -> Self:
        """The drive whose inputs follow themselves so many times."""
        symbols = np.arange(self.steps, dtype=np.int32) if self.symbols is None else self.symbols
        return dataclasses.replace(self, symbols=np.tile(symbols, (1, times)))

    def windows(self, start: int, stop: int, orbits: int) -> Iterator[slice]:
        """Cut a span of time into windows whose blocks take a few milliseconds."""
        together = orbits if self.networks is None else min(orbits, self.networks.room)
        length = _WORK_PER_BLOCK // (self.cost * max(together, 2 * LANES))
        length = max(1, min(length, _LONGEST_TRAIL // (max(orbits, 1) * self.size), 4096))
        for first in range(start, stop, length):
            checkpoint()
            yield slice(first, min(first + length, stop))

    def advance(self, window: slice, scale: Floats, orbits: Orbits) -> None:
        """Move `orbits` through one window, in place. Only their shadows read the `scale`."""
        if self.symbols is None:
            values = self.values[:, window].copy()
            symbols = np.arange(values.shape[1], dtype=np.int32)[None]
        else:
            values, symbols = self.values, self.symbols[:, window].copy()
        if self.networks is None:
            assert isinstance(self.system, SwitchedSystem)
            advance_functions(self.system, symbols, scale, orbits)
            return
        _, wiring, panels, factors, room = self.networks
        lanes = len(orbits.cells) + len(orbits.growth)

        def work(part: slice) -> None:
            width = part.stop - part.start
            own = panels if width == lanes or not panels else panels.with_room(min(width, room))
            advance_network(
                wiring, own, factors, values, symbols, scale, orbits, part.start, part.stop, room
            )

        whole = room if panels is None else 2 * LANES  # lanes, below which a step slows down
        share = whole * -(-_SMALLEST_SHARE // (self.cost * symbols.shape[1] * whole))
        spread(work, slices(lanes, share))

    def trails(
        self, states: Floats, cells: Integers | None = None
    ) -> Iterator[tuple[slice, Floats]]:
        """Each window with the states (orbits, steps, size) reached in it. Default: cell 0."""
        states = np.array(states, order="C")
        for window in self.windows(0, self.steps, len(states)):
            trail = np.empty((len(states), window.stop - window.start, self.size))
            self.advance(window, states, without_shadows(states, cells, trail))
            yield window, trail

    def image(self, states: Floats, since: int = 0) -> Floats:
        """Where the input of cell 0, from step `since` to its end, takes `states`."""
        orbits = without_shadows(np.array(states, order="C"))
        for window in self.windows(since, self.steps, len(states)):
            self.advance(window, orbits.states, orbits)
        return orbits.states

    def orbits(self, starts: Floats) -> Floats:
        """Every state under the input of cell 0, shape (steps + 1, starts, size)."""
        trails = [trail for _, trail in self.trails(starts)]
        return np.concatenate([starts[:, None], *trails], axis=1).swapaxes(0, 1)


def step_cost(model: Model | None) -> int:
    """The work of one step of one orbit, in multiplications. None stands for plain functions."""
    if model is None:
        return _CALL_COST
    return model.stepper.cost + _ACTIVATION_COST * len(model.form.h2)


def without_shadows(
    states: Floats, cells: Integers | None = None, trail: Floats | None = None
) -> Orbits:
    """By default in cell 0, and with no record."""
    count, size = states.shape
    cells = np.zeros(count, np.intp) if cells is None else cells
    trail = np.empty((count, 0, size)) if trail is None else trail
    return Orbits(cells, states, np.empty((0, size)), np.empty(0), trail)
