"""The functions whose signs say whether one itinerary's cycle exists and is stable.

They are evaluated for many parameter values at once, and vanish at the bifurcations.
"""

import itertools
import operator
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.bench import attract
from plrnn_widgets.dynamics.cycle import Patterns
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.normal_form import SLACK
from plrnn_widgets.dynamics.pieces import Pieces
from plrnn_widgets.dynamics.shooting import Shots
from plrnn_widgets.parallel import unlocked_property

Mask = NDArray[np.bool_]

NO_EVENT, DTB, DFB, CB, FIRST_BCB = range(-1, 4)  # the order of the functions
KINDS = ("DTB", "DFB", "CB", "BCB")


@dataclass(frozen=True, eq=False, repr=False)
class Conditions(ABC):
    """Of one itinerary, at arrays of parameter values that broadcast against each other."""

    pieces: Pieces
    values: tuple[Any, ...]

    @property
    def family(self) -> Family:
        return self.pieces.family

    @property
    def patterns(self) -> Patterns:
        return self.pieces.patterns

    @unlocked_property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast(0, *self.values).shape

    @property
    @abstractmethod
    def at_plus_one(self) -> Floats:
        """P(1) = det(I − J_k ⋯ J₁), or a positive multiple of it."""

    @property
    @abstractmethod
    def numerators(self) -> Floats:
        """Each unit's argument at each point, times `at_plus_one`, along the last axis."""

    @abstractmethod
    def unmet(self) -> Integers:
        """For each cell of a grid: how many conditions of existence hold at none of its corners.

        Counting may stop at `MANY`.
        """

    def turning(self) -> Any:
        """Which cells of a grid may have a zero of one of the `functions`."""
        return True

    @abstractmethod
    def _numerators(self, where: Mask) -> Floats: ...

    @abstractmethod
    def _numerator(self, where: Mask, columns: Integers) -> Floats:
        """One of the `numerators` at each of some values."""

    @abstractmethod
    def _flip(self, where: Mask) -> Floats:
        """det(I + J_k ⋯ J₁), or a positive multiple of it, at some of the values."""

    @abstractmethod
    def _centre(self, where: Mask) -> Floats:
        """Zero where a complex pair lies on the unit circle, and perhaps at no event."""

    @property
    @abstractmethod
    def state(self) -> Integers:
        """How many multipliers are not inside the unit circle, or `VIRTUAL`."""

    @unlocked_property
    def _shots(self) -> Shots:
        return self.pieces.solve(self._monomials)

    @unlocked_property
    def _monomials(self) -> Floats:
        return self.family.monomials(*self.values)

    @property
    def points(self) -> Floats:
        """The solution, real or virtual, with shape (..., period, size). NaN where P(1) = 0."""
        _, at_plus_one, points = self._shots
        points = np.where(at_plus_one[:, None, None] == 0, np.nan, points)
        return points.reshape(*self.shape, *points.shape[1:])

    @unlocked_property
    def on_side(self) -> Mask:
        """Which arguments have the sign that the itinerary assumes. Zero counts as off."""
        numerators, reversed_ = self.numerators, ~(self.at_plus_one > 0)
        on = numerators > 0
        on[reversed_] = numerators[reversed_] < 0
        return (on == self.patterns.ravel()) & np.isfinite(numerators)

    @unlocked_property
    def exists(self) -> Mask:
        return self.on_side.all(axis=-1) & (self.at_plus_one != 0)

    @unlocked_property
    def on_border(self) -> Mask:
        """Where the cycle has a point on a kink of the map, so that multipliers are one-sided."""
        if not (touching := self.numerators == 0).any():
            return np.zeros(self.shape, bool)
        kinked = np.tile(self.family.terms.W1.any(axis=(0, 1)), len(self.patterns))
        return np.asarray(self.exists & (touching & kinked).any(axis=-1))

    @unlocked_property
    def stable(self) -> Mask:
        """Where the cycle exists and attracts: its multipliers lie inside the unit circle.

        On a border they describe one side only, and perturbations are followed instead.
        """
        stable = np.array(self.state == 0)
        if self.on_border.any():
            stable[self.on_border] = self._attracts(self.on_border)
        return stable[()]

    def _attracts(self, where: Mask) -> Mask:
        return attract(self.family, self._monomials[where.ravel()], self.points[where])

    def functions(self, where: Mask, stability: Mask) -> Floats:
        """A row for each value that `where` marks: DTB, DFB, CB, and a BCB for each argument.

        DFB and CB are costly, and are NaN except where `stability` marks the value too.
        """
        numerators, stability = self._numerators(where), stability & where
        rows = np.empty((len(numerators), FIRST_BCB + self.patterns.size))
        rows[:, DTB], rows[:, DFB:FIRST_BCB] = self.at_plus_one[where], np.nan
        rows[:, FIRST_BCB:] = numerators
        if (own := stability[where]).any():
            rows[own, DFB], rows[own, CB] = self._flip_and_centre(stability)
        return rows

    def _flip_and_centre(self, where: Mask) -> tuple[Any, Any]:
        return self._flip(where), self._centre(where)

    def chosen(self, indices: Integers) -> Floats:
        """One of the `functions` at each value, without the cost of those not chosen."""
        values = self.at_plus_one.copy()
        for index, function in (DFB, self._flip), (CB, self._centre):
            if (here := indices == index).any():
                values[here] = function(here)
        if (here := indices >= FIRST_BCB).any():
            values[here] = self._numerator(here, indices[here] - FIRST_BCB)
        return values

    def cause(self) -> Integers:
        """For close pairs of values along the first axis: which function's zero lies between.

        It is `NO_EVENT` where the cycle's state is the same on both sides. Where several functions
        vanish together, as all numerators do at μ = 0, it is one of them.
        """
        (before, after), causes = self.state, np.full(self.shape[1:], NO_EVENT)
        if (crossing := self.exists[0] != self.exists[1]).any() and self.patterns.size:
            causes[crossing] = FIRST_BCB + (self.on_side[0] != self.on_side[1])[crossing].argmax(-1)
        if (turning := (before != after) & ~crossing).any():
            minus = self._flip(np.stack([turning, turning])).reshape(2, -1) > 0
            causes[turning] = np.where(minus[0] != minus[1], DFB, CB)
        causes[(before != after) & ((self.at_plus_one[0] > 0) != (self.at_plus_one[1] > 0))] = DTB
        return causes


def cell_corners(grid: NDArray[Any], axes: int) -> list[NDArray[Any]]:
    """What each cell has at each of its corners, in the grid that the last `axes` form."""
    corners: Any = itertools.product([...], *[(np.s_[:-1], np.s_[1:])] * axes)
    return [grid[corner] for corner in corners]


def at_any_corner(marks: Mask, axes: int) -> Mask:
    return reduce(operator.or_, cell_corners(marks, axes))


def corners_of(cells: Mask) -> Mask:
    """The points of a grid that touch one of these cells."""
    padded = np.zeros([length + 2 for length in cells.shape], bool)
    padded[(slice(1, -1),) * cells.ndim] = cells
    return at_any_corner(padded, cells.ndim)


def kind_of(cause: int) -> str:
    return KINDS[min(cause, FIRST_BCB)]


def seconds_per_value(family: Family, period: int) -> float:
    """The nominal cost of all the conditions at one parameter value."""
    if family.one_border:
        return 3e-8 * (period + 2)
    size, hidden = family.size, family.hidden
    products = period * (2e-7 + 1e-10 * size**2 * (size + hidden) + 1e-8 * (size + 2) * hidden)
    return 2e-6 + 2e-7 * size**2 + 1.5e-9 * size**3 + products


def worth_threads(family: Family) -> bool:
    """Whether the conditions of an itinerary take mostly linear algebra, rather than Python."""
    return family.size >= 128


def flushed(values: Any) -> Floats:
    """Zero for what is zero but for rounding."""
    return np.where(np.abs(values) <= SLACK, 0.0, values)
