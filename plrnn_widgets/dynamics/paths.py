"""Following one itinerary along a straight line of forms, and locating where its cycle changes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.closed_forms import conditions
from plrnn_widgets.dynamics.conditions import (
    CB,
    DFB,
    DTB,
    FIRST_BCB,
    NO_EVENT,
    Conditions,
    Mask,
    seconds_per_value,
)
from plrnn_widgets.dynamics.cycle import Patterns
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.matrix_conditions import MatrixConditions
from plrnn_widgets.dynamics.normal_form import SLACK, terms_of
from plrnn_widgets.dynamics.pieces import MANY, Pieces
from plrnn_widgets.dynamics.solving import solve_itinerary
from plrnn_widgets.dynamics.word_forms import VIRTUAL, steady_state
from plrnn_widgets.dynamics.words import Key, key_of, patterns_of
from plrnn_widgets.models.form import Form

# In units of a leg's precision: changes this close are one event, and it is examined from here.
SAME, BESIDE = 100, 1e6

_SECONDS_PER_GRID = 0.02
_MOST_BLUR = 1e-8  # of a leg
_MOST_BRACKETS = 256  # more than this come from rounding noise, and must not multiply
# Cuts on either side of a guess, in cells. Where values cost little, more of them save a round.
_FEW_CUTS, _MANY_CUTS, _CHEAP = np.array([3e-2, 1e-3, 1e-6]), np.geomspace(0.1, 3e-10, 17), 1e-5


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
    on_border: bool  # whether its cycle was seen to stay on a border


@dataclass(frozen=True, eq=False)
class Leg:
    """The forms of a family from `low` to `high`, on a grid of at most `points` values."""

    family: Family
    low: float
    high: float
    points: int

    def precision(self, value: Any) -> Any:
        return np.maximum(self._digits(value), self._blur)

    @cached_property
    def _blur(self) -> float:
        """Over how much of a slow change a multiplier is within `SLACK` of the unit circle."""
        steepness = self.family.steepness()
        return min(SLACK / steepness, _MOST_BLUR * (self.high - self.low)) if steepness else 0.0

    def _digits(self, value: Any) -> Any:
        """1e-12 of a value or of a narrow range, and below 1e-9 for as long as doubles allow."""
        size = np.minimum(np.abs(value), 100) + 1e-3 * np.abs(value)
        return 1e-12 * np.maximum(size, min(self.high - self.low, 1))

    def history(self, key: Key) -> History:
        """Compare the two sides of each cluster of zeros."""
        if self.family.one_border and (state := steady_state(*self._maps, key[1])) is not None:
            return History(state, [], [], False)
        pieces, changes, on_border = Pieces(self.family, patterns_of(key)), [], False
        if (survey := self._survey(pieces)) is None:
            return History(VIRTUAL, [], [], False)
        lows, highs = self._brackets(pieces, *survey)
        if len(lows):
            apart = lows[1:] - highs[:-1] > SAME * self.precision(lows[1:])
            lows, highs = lows[np.append(True, apart)], highs[np.append(apart, True)]
            gaps = np.concatenate([[np.inf], lows[1:] - highs[:-1], [np.inf]])
            steps = np.minimum(np.minimum(gaps[1:], gaps[:-1]) / 3, BESIDE * self.precision(lows))
            sides = conditions(pieces, np.stack([lows - steps, highs + steps]))
            columns = (lows + highs) / 2, sides.cause(), *_states(sides)
            found = map(Change, *(column.tolist() for column in columns))
            real = (c for c in found if c.cause != NO_EVENT and c.before != c.after)
            changes = [_renamed(pieces, c) if c.cause == CB else c for c in real]
            on_border = bool(sides.on_border.any())
        if changes:
            relatives = [other for c in changes for other in self._relatives(pieces.patterns, c)]
            return History(changes[0].before, changes, relatives, on_border)
        inside = conditions(pieces, np.array([self.low + 0.618 * (self.high - self.low)]))
        return History(_states(inside).item(), [], [], inside.on_border.item())

    @cached_property
    def _maps(self) -> tuple[Floats, Floats]:
        """With one border: the terms, and their monomials on the grid that every word shares."""
        return terms_of(self.family), self.family.monomial_rows(self._grid(1, self._digits))

    def _grid(self, period: int, precision: Callable[[float], float]) -> Floats:
        """Even steps a little past both ends, and over a wide range also steps that grow."""
        affordable = int(_SECONDS_PER_GRID / seconds_per_value(self.family, period))
        count = min(max(affordable, 33), self.points)
        low = self.low - SAME * precision(self.low)
        high = self.high + SAME * precision(self.high)
        grid = np.linspace(low, high, count)
        if high - low < 20 or count < 33:
            return grid
        growing = np.sinh(np.linspace(np.arcsinh(low), np.arcsinh(high), count))
        return np.union1d(grid, growing[1:-1])

    def _survey(self, pieces: Pieces) -> tuple[Floats, Floats, Mask] | None:
        """Values, the functions there, and the cells in which the cycle may exist, if any."""
        values = self._grid(len(pieces.patterns), self.precision)
        if pieces.reduced:
            values = np.union1d(values, _around_existence(pieces, values))
        for dips_left in 3, 2, 1, 0:
            grid = conditions(pieces, values)
            unmet = grid.unmet()
            possible, close = unmet == 0, (unmet < MANY) | self.family.one_border
            if not close.any():
                return None
            rows = np.flatnonzero(_around(close))
            first, last, kept = rows[0], rows[-1], np.zeros(len(values), bool)
            kept[first : last + 1] = True
            values, functions = values[kept], grid.functions(kept, _around(possible))
            possible, close = possible[first:last], close[first:last]
            if not dips_left or not len(dips := _dips(values, functions, close[1:] | close[:-1])):
                break
            values = np.union1d(values, dips)
        return (values, functions, possible) if possible.any() else None

    def _brackets(
        self, pieces: Pieces, values: Floats, functions: Floats, possible: Mask
    ) -> tuple[Floats, Floats]:
        """The narrowest intervals in which a function changes sign while the cycle may exist."""
        parents, done = np.arange(len(values)), []
        cheap = seconds_per_value(self.family, len(pieces.patterns)) < _CHEAP
        while True:
            cells = np.flatnonzero(possible)
            changed = (functions[cells] > 0) != (functions[cells + 1] > 0)
            kept = np.flatnonzero(changed.any(axis=1))
            if len(kept) > _MOST_BRACKETS:
                kept = kept[np.unique(parents[cells[kept]], return_index=True)[1]]
            lows, highs = values[cells[kept]], values[cells[kept] + 1]
            wide = highs - lows > self.precision(lows)
            done.append((lows[~wide], highs[~wide]))
            if not wide.any():
                lows, highs = np.concatenate(done, axis=1)
                return np.sort(lows), np.sort(highs)
            cells, changed = cells[kept[wide]], changed[kept[wide]]
            offsets = _MANY_CUTS if cheap and len(cells) < 32 else _FEW_CUTS
            cuts = _cuts(functions[cells], functions[cells + 1], changed, pieces.patterns, offsets)
            lows, highs = lows[wide, None], highs[wide, None]
            values = np.where(cuts == 1, highs, lows + cuts * (highs - lows)).ravel()
            parents = np.arange(len(values)) // cuts.shape[1]
            grid = conditions(pieces, values)
            possible = (parents[1:] == parents[:-1]) & (grid.unmet() == 0)
            turning = (changed[:, DFB] | changed[:, CB])[parents]
            functions = grid.functions(np.ones(len(values), bool), turning)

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


def _around(cells: Mask) -> Mask:
    """The four values around each of these cells, at which a dip inside it shows."""
    return np.convolve(cells, np.ones(4, bool))[1:-1]


def _around_existence(pieces: Pieces, values: Floats) -> Floats:
    """Two values just before the cycle may exist and two just after, found by zooming in.

    Where solving is cheap, this spares the multipliers at values far from a short branch.
    """
    ends = values[:0]
    for _ in range(3):
        if not len(cells := np.flatnonzero(conditions(pieces, values).unmet() == 0)):
            break
        ends = values.take([cells[0] - 1, cells[0], cells[-1] + 1, cells[-1] + 2], mode="clip")
        values = np.linspace(ends[0], ends[-1], 129)
    return ends


def _states(here: Conditions) -> NDArray[np.int64]:
    """On a border the multipliers describe one side only, and the map has the last word."""
    if not here.on_border.any():
        return here.state
    return np.where(here.on_border, np.maximum(here.state, 1) * ~here.stable, here.state)


def _cuts(
    left: Floats, right: Floats, changed: Mask, patterns: Patterns, offsets: Floats
) -> Floats:
    """Where to cut cells, as fractions: in half, and closely around a guess at the first event.

    That is the last zero of the conditions that are unmet on the left, or else the first zero.
    """
    with np.errstate(all="ignore"):
        zeros = left / (left - right)
    unmet = changed.copy()
    unmet[:, :FIRST_BCB] = False
    unmet[:, FIRST_BCB:] &= (left[:, FIRST_BCB:] > 0) ^ (left[:, :1] < 0) ^ patterns.ravel()
    last = np.fmax.reduce(zeros, axis=1, where=unmet, initial=-1)
    guesses = np.where(last < 0, np.fmin.reduce(zeros, axis=1, where=changed, initial=1), last)
    cuts = np.empty((len(left), 3 + 2 * len(offsets)))
    cuts[:, :3], cuts[:, 3:] = (0, 0.5, 1), np.add.outer(guesses, np.append(-offsets, offsets))
    return np.sort(cuts.clip(0, 1))


def _renamed(pieces: Pieces, centre: Change) -> Change:
    """Two real multipliers that cross together leave P(±1) its sign, and pass for a centre."""
    (multipliers,) = MatrixConditions(pieces, (centre.value,)).multipliers_at(np.array(True))
    critical = multipliers[np.abs(np.abs(multipliers) - 1).argmin()]
    if abs(critical.imag) > 1e-6:
        return centre
    return centre._replace(cause=DTB if critical.real > 0 else DFB)


def _first_border_of_flip(form: Form, patterns: Patterns) -> int:
    """Which argument, over two rounds, is the first to vanish along the segment that flips."""
    cycle = solve_itinerary(form, patterns)
    multipliers, vectors = np.linalg.eig(cycle.monodromy)
    directions = [vectors[:, np.abs(multipliers + 1).argmin()].real]
    for jacobian in form.linear_part(patterns[:-1]):
        directions.append(jacobian @ directions[-1])
    with np.errstate(all="ignore"):
        closing = np.array(directions) @ form.W2.T / form.arguments(cycle.points)
    return int(np.nan_to_num([-closing, closing]).argmax())


def _dips(values: Floats, functions: Floats, wanted: Mask) -> Floats:
    """Where a parabola through three values of one sign suggests two zeros between them."""
    size = np.abs(functions)
    lowest = (size[1:-1] < size[:-2]) & (size[1:-1] <= size[2:])
    i, j = np.divmod(np.flatnonzero(lowest), size.shape[1])
    rows = i[wanted[i]] + np.arange(3)[:, None]
    (a, b, c), heights = values[rows], functions[rows, j[wanted[i]]]
    with np.errstate(all="ignore"):
        heights *= np.sign(heights[1])
        falling, rising = (heights[1] - heights[0]) / (b - a), (heights[2] - heights[1]) / (c - b)
        curvature = (rising - falling) / (c - a)
        vertices = (a + b) / 2 - falling / (2 * curvature)
        deep = curvature * (vertices - b) ** 2 > 0.5 * heights[1]
    return vertices[deep & (heights > 0).all(axis=0)]
