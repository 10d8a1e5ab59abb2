"""Following one itinerary along a straight line of forms, and locating where its cycle changes."""

import itertools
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
    VIRTUAL,
    MatrixConditions,
    conditions,
    seconds_per_value,
)
from plrnn_widgets.dynamics.cycle import Patterns
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.solving import cycles_with, solve_itinerary
from plrnn_widgets.dynamics.words import Key, key_of, patterns_of

# In units of a leg's precision: changes this close are one event, and it is examined from here.
SAME, BESIDE = 100, 1e6

_SECONDS_PER_GRID = 0.02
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
        return 1e-12 * np.maximum(
            np.minimum(np.abs(value), 100) + 1e-3 * np.abs(value), min(self.high - self.low, 1)
        )

    def history(self, key: Key) -> History:
        patterns = patterns_of(key)
        lows, highs = self._brackets(patterns)
        apart = lows[1:] - highs[:-1] > SAME * self.precision(lows[1:])
        lows, highs = (
            lows[np.append(True, apart)[: len(lows)]],
            highs[np.append(apart, True)[: len(lows)]],
        )
        gaps = np.concatenate([[np.inf], lows[1:] - highs[:-1], [np.inf]])
        changes, relatives = [], []
        if len(lows):
            steps = np.minimum(np.minimum(gaps[1:], gaps[:-1]) / 3, BESIDE * self.precision(lows))
            sides = conditions(self.family, patterns, np.stack([lows - steps, highs + steps]))
            found = zip((lows + highs) / 2, sides.cause(), *sides.state, strict=True)
            changes = [
                Change(float(v), *map(int, facts)) for v, *facts in found if facts[0] != NO_EVENT
            ]
        if not self.family.one_border:
            changes = [self._named(patterns, change) for change in changes]
        for change in changes:
            relatives += self._relatives(patterns, change)
        return History(changes[0].before if changes else self._state(patterns), changes, relatives)

    def _state(self, patterns: Patterns) -> int:
        """Of a cycle that does not change. On a border its multipliers do not decide."""
        value = self.low + 0.618 * (self.high - self.low)
        here = conditions(self.family, patterns, np.array(value))
        if here.state == VIRTUAL or here.numerators.all():
            return int(here.state)
        cycles = cycles_with(self.family.form(value), [patterns])
        return 0 if cycles and cycles[0].stable else max(int(here.state), 1)

    def _grid(self, period: int) -> Floats:
        """Even steps a little past both ends, and over a wide range also steps that grow."""
        count = int(np.clip(_SECONDS_PER_GRID / seconds_per_value(self.family, period), 33, 1025))
        count = min(count, self.points)
        low, high = np.array([self.low, self.high]) + [-SAME, SAME] * self.precision(
            [self.low, self.high]
        )
        grid = np.linspace(low, high, count)
        if high - low < 20 or count < 33:
            return grid
        return np.union1d(grid, np.sinh(np.linspace(*np.arcsinh([low, high]), count)[1:-1]))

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
        inside, done = np.ones(len(values) - 1, bool), []
        while True:
            changed = np.diff(grid.functions > 0, axis=0)
            cells = np.flatnonzero(inside & changed.any(axis=1) & (grid.unmet() == 0))
            ends = values[cells[:, None] + [0, 1]]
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
            cuts = np.sort(
                np.c_[np.tile([0, 0.5, 1], (len(cells), 1)), guesses + _AROUND_GUESS].clip(0, 1)
            )
            values = (ends[wide, :1] + cuts * np.diff(ends[wide])).ravel()
            values[cuts.ravel() == 1] = np.broadcast_to(ends[wide, 1:], cuts.shape)[cuts == 1]
            inside = np.arange(1, len(values)) % cuts.shape[1] != 0
            grid = conditions(self.family, patterns, values)

    def _named(self, patterns: Patterns, change: Change) -> Change:
        """Two real multipliers that cross together leave P(±1) its sign, and pass for a centre."""
        if change.cause != CB:
            return change
        multipliers = MatrixConditions(self.family, patterns, (change.value,)).multipliers
        critical = multipliers[np.abs(np.abs(multipliers) - 1).argmin()]
        return (
            change
            if abs(critical.imag) > 1e-6
            else change._replace(cause=DTB if critical.real > 0 else DFB)
        )

    def _relatives(self, patterns: Patterns, change: Change) -> list[Key]:
        """The itinerary across the border that is met, or the doubled one that a flip can bear."""
        if change.cause >= FIRST_BCB:
            other, crossed = patterns.copy(), change.cause - FIRST_BCB
        elif change.cause == DFB and not self.family.one_border:
            other, form = np.vstack([patterns, patterns]), self.family.form(change.value)
            cycle = solve_itinerary(form, patterns)
            multipliers, vectors = np.linalg.eig(cycle.monodromy)
            flip = vectors[:, np.abs(multipliers + 1).argmin()].real
            vectors = np.array(
                list(
                    itertools.accumulate(
                        form.piece(other)[0][:-1], lambda v, J: J @ v, initial=flip
                    )
                )
            )
            with np.errstate(all="ignore"):
                closing = vectors @ form.W2.T / -np.tile(form.arguments(cycle.points), (2, 1))
            crossed = int(np.nan_to_num(closing).argmax()) if other.size else 0
        else:
            return []
        other.ravel()[crossed : crossed + 1] ^= True
        return [key_of(other)]


def _dips(values: Floats, functions: Floats, wanted: NDArray[np.bool_]) -> Floats:
    """Where a parabola through three values of one sign suggests two zeros between them."""
    with np.errstate(all="ignore"):
        size, sign = np.abs(functions), np.sign(functions)
        lowest = (size[1:-1] < size[:-2]) & (size[1:-1] <= size[2:]) & (sign[:-2] == sign[2:])
        i, j = np.nonzero(wanted[:, None] & lowest & (sign[1:-1] == sign[2:]))
        a, b, c = values[i], values[i + 1], values[i + 2]
        falling, rising = (
            (size[i + 1, j] - size[i, j]) / (b - a),
            (size[i + 2, j] - size[i + 1, j]) / (c - b),
        )
        curvature = (rising - falling) / (c - a)
        vertices = (a + b) / 2 - falling / (2 * curvature)
        return vertices[curvature * (vertices - b) ** 2 > 0.5 * size[i + 1, j]]
