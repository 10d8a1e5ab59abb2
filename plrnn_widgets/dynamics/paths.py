"""Following one itinerary along a straight line of forms, and locating where its cycle changes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.conditions import (
    CB,
    DFB,
    DTB,
    FIRST_BCB,
    NO_EVENT,
    Conditions,
    MatrixConditions,
    conditions,
    seconds_per_value,
)
from plrnn_widgets.dynamics.cycle import Patterns
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.solving import cycles_with, solve_itinerary
from plrnn_widgets.dynamics.words import Key, key_of, patterns_of
from plrnn_widgets.models.form import Form

# In units of a leg's precision: changes this close are one event, and it is examined from here.
SAME, BESIDE = 100, 1e6

_SECONDS_PER_GRID = 0.02
_MOST_BRACKETS = 256  # more than this come from rounding noise, and must not multiply
_AROUND_GUESS = np.array([-3e-2, -1e-3, -1e-6, 1e-6, 1e-3, 3e-2])


class Change(NamedTuple):
    """An event of one itinerary: the function that vanishes, and the states on either side."""

    value: float
    cause: int
    before: int
    after: int


class History(NamedTuple):
    """An itinerary's state at the start of a leg, its changes, and itineraries that meet it."""

    state: int
    changes: list[Change]
    relatives: list[Key]


@dataclass(frozen=True, eq=False)
class Leg:
    """The forms of a family from `low` to `high`, on a grid of at most `points` values."""

    family: Family
    low: float
    high: float
    points: int

    def precision(self, value: Any) -> Any:
        """1e-12 of a value or of a narrow range, and below 1e-9 for as long as doubles allow."""
        size = np.minimum(np.abs(value), 100) + 1e-3 * np.abs(value)
        return 1e-12 * np.maximum(size, min(self.high - self.low, 1))

    def history(self, key: Key) -> History:
        patterns = patterns_of(key)
        changes = self._changes(patterns)
        relatives = [other for change in changes for other in self._relatives(patterns, change)]
        if changes:
            return History(changes[0].before, changes, relatives)
        inside = np.array([self.low + 0.618 * (self.high - self.low)])
        return History(self._states(conditions(self.family, patterns, inside)).item(), [], [])

    def _changes(self, patterns: Patterns) -> list[Change]:
        """Compare the two sides of each cluster of zeros."""
        lows, highs = self._brackets(patterns)
        if not len(lows):
            return []
        apart = lows[1:] - highs[:-1] > SAME * self.precision(lows[1:])
        lows, highs = lows[np.append(True, apart)], highs[np.append(apart, True)]
        gaps = np.concatenate([[np.inf], lows[1:] - highs[:-1], [np.inf]])
        steps = np.minimum(np.minimum(gaps[1:], gaps[:-1]) / 3, BESIDE * self.precision(lows))
        sides = conditions(self.family, patterns, np.stack([lows - steps, highs + steps]))
        columns = (lows + highs) / 2, sides.cause(), *self._states(sides)
        changes = map(Change, *(column.tolist() for column in columns))
        real = (c for c in changes if c.cause != NO_EVENT and c.before != c.after)
        return [self._renamed(patterns, c) if c.cause == CB else c for c in real]

    def _states(self, here: Conditions) -> NDArray[np.int64]:
        """On a border the multipliers describe one side only, and the cycle itself is asked."""
        states = here.state.copy()
        for index in map(tuple, np.argwhere(here.exists & ~here.numerators.all(axis=-1))):
            cycles = cycles_with(self.family.form(here.values[0][index]), [here.patterns])
            states[index] = 0 if cycles and cycles[0].stable else max(states[index], 1)
        return states

    def _grid(self, period: int) -> Floats:
        """Even steps a little past both ends, and over a wide range also steps that grow."""
        count = int(np.clip(_SECONDS_PER_GRID / seconds_per_value(self.family, period), 33, 1025))
        count = min(count, self.points)
        low = self.low - SAME * self.precision(self.low)
        high = self.high + SAME * self.precision(self.high)
        grid = np.linspace(low, high, count)
        if high - low < 20 or count < 33:
            return grid
        growing = np.sinh(np.linspace(np.arcsinh(low), np.arcsinh(high), count))
        return np.union1d(grid, growing[1:-1])

    def _brackets(self, patterns: Patterns) -> tuple[Floats, Floats]:
        """The narrowest intervals in which a function changes sign while the cycle may exist."""
        values = self._grid(len(patterns))
        grid = conditions(self.family, patterns, values)
        for _ in range(3):
            close = (grid.unmet() <= 2) | self.family.one_border
            if not len(dips := _dips(values, grid.functions, close[1:] | close[:-1])):
                break
            values = np.union1d(values, dips)
            grid = conditions(self.family, patterns, values)
        inside, parents, done = np.ones(len(values) - 1, bool), np.arange(len(values)), []
        while True:
            changed = np.diff(grid.functions > 0, axis=0)
            cells = np.flatnonzero(inside & changed.any(axis=1) & (grid.unmet() == 0))
            if len(cells) > _MOST_BRACKETS:
                cells = cells[np.unique(parents[cells], return_index=True)[1]]
            ends = np.c_[values[cells], values[cells + 1]]
            wide = ends[:, 1] - ends[:, 0] > self.precision(ends[:, 0])
            done.append(ends[~wide])
            if not len(cells := cells[wide]):
                ends = np.concatenate(done)
                return tuple(ends[ends[:, 0].argsort()].T)
            # Cut each cell in half, and closely around a guess at its middle zero.
            left, right, changed = grid.functions[cells], grid.functions[cells + 1], changed[cells]
            with np.errstate(all="ignore"):
                zeros = np.sort(np.where(changed, np.nan_to_num(left / (left - right)), 2), axis=1)
            guesses = zeros[np.arange(len(cells)), changed.sum(axis=1) // 2, None]
            cuts = np.c_[np.tile([0, 0.5, 1], (len(cells), 1)), guesses + _AROUND_GUESS]
            cuts, (lows, highs) = np.sort(cuts.clip(0, 1)), np.hsplit(ends[wide], 2)
            values = np.where(cuts == 1, highs, lows + cuts * (highs - lows)).ravel()
            parents = np.arange(len(values)) // cuts.shape[1]
            inside = parents[1:] == parents[:-1]
            grid = conditions(self.family, patterns, values)

    def _renamed(self, patterns: Patterns, centre: Change) -> Change:
        """Two real multipliers that cross together leave P(±1) its sign, and pass for a centre."""
        multipliers = MatrixConditions(self.family, patterns, (centre.value,)).multipliers
        critical = multipliers[np.abs(np.abs(multipliers) - 1).argmin()]
        if abs(critical.imag) > 1e-6:
            return centre
        return centre._replace(cause=DTB if critical.real > 0 else DFB)

    def _relatives(self, patterns: Patterns, change: Change) -> list[Key]:
        """The itinerary across the border that is met, or the doubled one that a flip can bear."""
        if change.cause >= FIRST_BCB:
            other, crossed = patterns.copy(), change.cause - FIRST_BCB
        elif change.cause == DFB and patterns.size and not self.family.one_border:
            other = np.vstack([patterns, patterns])
            crossed = _first_border_of_flip(self.family.form(change.value), patterns)
        else:
            return []
        other.ravel()[crossed] ^= True
        return [key_of(other)]


def _first_border_of_flip(form: Form, patterns: Patterns) -> int:
    """Which argument, over two rounds, is the first to vanish along the segment that flips."""
    cycle = solve_itinerary(form, patterns)
    multipliers, vectors = np.linalg.eig(cycle.monodromy)
    directions = [vectors[:, np.abs(multipliers + 1).argmin()].real]
    for jacobian in form.piece(patterns[:-1])[0]:
        directions.append(jacobian @ directions[-1])
    with np.errstate(all="ignore"):
        closing = np.array(directions) @ form.W2.T / form.arguments(cycle.points)
    return int(np.nan_to_num([-closing, closing]).argmax())


def _dips(values: Floats, functions: Floats, wanted: NDArray[np.bool_]) -> Floats:
    """Where a parabola through three values of one sign suggests two zeros between them."""
    with np.errstate(all="ignore"):
        size, sign = np.abs(functions), np.sign(functions)
        lowest = (size[1:-1] < size[:-2]) & (size[1:-1] <= size[2:]) & (sign[:-2] == sign[2:])
        i, j = np.nonzero(wanted[:, None] & lowest & (sign[1:-1] == sign[2:]))
        a, b, c = values[i], values[i + 1], values[i + 2]
        falling = (size[i + 1, j] - size[i, j]) / (b - a)
        rising = (size[i + 2, j] - size[i + 1, j]) / (c - b)
        curvature = (rising - falling) / (c - a)
        vertices = (a + b) / 2 - falling / (2 * curvature)
        return vertices[curvature * (vertices - b) ** 2 > 0.5 * size[i + 1, j]]
