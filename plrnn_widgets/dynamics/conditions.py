"""The functions whose signs say whether one itinerary's cycle exists and is stable.

They are evaluated for many parameter values at once, and vanish at the bifurcations.
"""

import itertools
import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.bench import attract
from plrnn_widgets.dynamics.cycle import Patterns, name_of
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.one_border import NEUTRAL, NormalForm, origin_attracts
from plrnn_widgets.dynamics.pieces import Pieces
from plrnn_widgets.dynamics.shooting import Shots, shoot_all, word_numerators
from plrnn_widgets.parallel import checkpoint, slices
from plrnn_widgets.results import Result

if TYPE_CHECKING:
    import pandas as pd

Mask = NDArray[np.bool_]

VIRTUAL = -1  # the state of a cycle that does not exist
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

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*map(np.shape, self.values))

    @property
    @abstractmethod
    def at_plus_one(self) -> Floats:
        """P(1) = det(I − J_k ⋯ J₁), or a positive multiple of it."""

    @property
    @abstractmethod
    def numerators(self) -> Floats:
        """Each unit's argument at each point, times `at_plus_one`, along the last axis."""

    @abstractmethod
    def unmet(self) -> NDArray[np.int64]:
        """For each cell of a grid: how many conditions of existence hold at none of its corners.

        Counting may stop at `MANY`.
        """

    @abstractmethod
    def _numerators(self, where: Mask) -> Floats: ...

    @abstractmethod
    def _flip(self, where: Mask) -> Floats:
        """det(I + J_k ⋯ J₁), or a positive multiple of it, at some of the values."""

    @abstractmethod
    def _centre(self, where: Mask) -> Floats:
        """Zero where two multipliers have the product 1."""

    @property
    @abstractmethod
    def state(self) -> NDArray[np.int64]:
        """How many multipliers are not inside the unit circle, or `VIRTUAL`."""

    @cached_property
    def _shots(self) -> Shots:
        return self.pieces.solve(self._monomials)

    @cached_property
    def _monomials(self) -> Floats:
        return self.family.monomials(*self.values)

    @property
    def points(self) -> Floats:
        """The solution, real or virtual, with shape (..., period, size). NaN where P(1) = 0."""
        _, at_plus_one, points = self._shots
        points = np.where(at_plus_one[:, None, None] == 0, np.nan, points)
        return points.reshape(*self.shape, *points.shape[1:])

    @cached_property
    def on_side(self) -> Mask:
        """Which arguments have the sign that the itinerary assumes. Zero counts as off."""
        positive, numerators = self.at_plus_one[..., None] > 0, self.numerators
        on = positive & (numerators > 0) | ~positive & (numerators < 0)
        return (on == self.patterns.ravel()) & np.isfinite(numerators)

    @cached_property
    def exists(self) -> Mask:
        return self.on_side.all(axis=-1) & (self.at_plus_one != 0)

    @cached_property
    def on_border(self) -> Mask:
        """Where the cycle has a point on a kink of the map, so that multipliers are one-sided."""
        if not (touching := self.numerators == 0).any():
            return np.zeros(self.shape, bool)
        kinked = np.tile(self.family.terms.W1.any(axis=(0, 1)), len(self.patterns))
        return np.asarray(self.exists & (touching & kinked).any(axis=-1))

    @cached_property
    def stable(self) -> Mask:
        """Where the cycle exists and attracts: its multipliers lie inside the unit circle.

        On a border they describe one side only, and perturbations are followed instead.
        """
        stable = np.array(self.state == 0)
        if self.on_border.any():
            stable[self.on_border] = self._attracts(self.on_border)
        return stable[()]

    def _attracts(self, where: Mask) -> Mask:
        chosen = where.ravel()
        return attract(self.family, self._monomials[chosen], self._shots.points[chosen])

    def functions(self, where: Mask, stability: Mask) -> Floats:
        """A row for each value that `where` marks: DTB, DFB, CB, and a BCB for each argument.

        DFB and CB are costly, and are NaN except where `stability` marks the value too.
        """
        numerators, stability = self._numerators(where), stability & where
        rows = np.empty((len(numerators), FIRST_BCB + self.patterns.size))
        rows[:, DTB], rows[:, DFB:FIRST_BCB] = self.at_plus_one[where], np.nan
        rows[:, FIRST_BCB:] = numerators
        if (own := stability[where]).any():
            rows[own, DFB], rows[own, CB] = self._flip(stability), self._centre(stability)
        return rows

    def chosen(self, indices: NDArray[np.int64]) -> Floats:
        """One of the `functions` at each value, without the cost of those not chosen."""
        values = self.at_plus_one.copy()
        for index, function in (DFB, self._flip), (CB, self._centre):
            if (here := indices == index).any():
                values[here] = function(here)
        if (here := indices >= FIRST_BCB).any():
            values[here] = self.numerators[here, indices[here] - FIRST_BCB]
        return values

    def cause(self) -> NDArray[np.int64]:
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


def _corners(grid: NDArray[Any], axes: int) -> list[NDArray[Any]]:
    """What each cell has at each of its corners, in the grid that the first `axes` form."""
    return [grid[ends] for ends in itertools.product((np.s_[:-1], np.s_[1:]), repeat=axes)]


def at_any_corner(marks: Mask, axes: int) -> Mask:
    return reduce(operator.or_, _corners(marks, axes))


def corners_of(cells: Mask) -> Mask:
    """The points of a grid that touch one of these cells."""
    padded = np.zeros([length + 2 for length in cells.shape], bool)
    padded[(slice(1, -1),) * cells.ndim] = cells
    return at_any_corner(padded, cells.ndim)


def kind_of(cause: int) -> str:
    return KINDS[min(cause, FIRST_BCB)]


def conditions(pieces: Pieces, *values: Any) -> Conditions:
    checkpoint()
    return (WordConditions if pieces.family.one_border else MatrixConditions)(pieces, values)


def seconds_per_value(family: Family, period: int) -> float:
    """The nominal cost of all the conditions at one parameter value."""
    if family.one_border:
        return 3e-8 * (period + 2)
    size, hidden = family.size, family.hidden
    products = period * (2e-7 + 1e-10 * size**2 * (size + hidden) + 1e-8 * (size + 2) * hidden)
    return 2e-6 + 2e-7 * size**2 + 1.5e-9 * size**3 + products


def _flushed(values: Any, tolerance: Any = NEUTRAL) -> Floats:
    """Zero for what is zero but for rounding."""
    return np.where(np.abs(values) <= tolerance, 0.0, values)


class MatrixConditions(Conditions):
    """For any form."""

    @property
    def at_plus_one(self) -> Floats:
        return self._shots.at_plus_one.reshape(self.shape)

    @cached_property
    def numerators(self) -> Floats:
        return self._numerators(np.ones(self.shape, bool)).reshape(*self.shape, self.patterns.size)

    def _numerators(self, where: Mask) -> Floats:
        return self.pieces.numerators(self._monomials, self._shots, np.flatnonzero(where))

    def unmet(self) -> NDArray[np.int64]:
        corners = _corners(np.arange(len(self._monomials)).reshape(self.shape), len(self.shape))
        table = np.stack(corners, axis=-1).reshape(-1, len(corners))
        return self.pieces.unmet(self._monomials, self._shots, table).reshape(corners[0].shape)

    def _products(self, where: Mask) -> Iterator[Floats]:
        """In blocks that are quick to deal with."""
        chosen = np.flatnonzero(where)
        for block in slices(max(1, len(chosen)), 1 + 20_000 // self.family.size**2):
            checkpoint()
            yield self._shots.products[chosen[block]]

    def multipliers_at(self, where: Mask) -> NDArray[Any]:
        return np.concatenate([np.linalg.eigvals(products) for products in self._products(where)])

    def _flip(self, where: Mask) -> Floats:
        values, size = [], self.family.size
        for products in self._products(where):
            maps, shots = (
                np.zeros((len(products), 1, size + 1, size)),
                Shots.empty(len(products), 1, size),
            )
            maps[:, 0, :size] = -products
            shoot_all(maps, shots)
            values.append(shots.at_plus_one)
        return np.concatenate(values)

    def _centre(self, where: Mask) -> Floats:
        """The smallest |1 − λᵢλⱼ|, with the sign of the product of them all."""
        (first, second), values = _pairs(self.family.size), []
        for products in self._products(where):
            if self.family.size == 2:
                values.append(
                    1
                    - products[:, 0, 0] * products[:, 1, 1]
                    + products[:, 0, 1] * products[:, 1, 0]
                )
                continue
            multipliers = np.linalg.eigvals(products)
            factors = 1 - multipliers[:, first] * multipliers[:, second]
            signs = 1 - 2 * ((factors.real < 0).sum(axis=-1) % 2)
            values.append(signs * np.abs(factors).min(axis=-1, initial=1.0))
        return _flushed(np.concatenate(values))

    @cached_property
    def state(self) -> NDArray[np.int64]:
        states = np.full(self.shape, VIRTUAL)
        if self.exists.any():
            states[self.exists] = (np.abs(self.multipliers_at(self.exists)) >= 1 - NEUTRAL).sum(-1)
        return states


@cache
def _pairs(size: int) -> tuple[Any, ...]:
    return np.triu_indices(size, 1)


class WordConditions(Conditions, Result):
    """The closed forms of one word of a map with one border, as arrays over parameter values.

    With P(λ) = λ² − `trace` λ + `determinant`, the cycle's points have z₁ = `numerators` / P(1).
    It `exists` where these lie on the sides that the word names, and is also `stable` where
    P(1) > 0, P(−1) > 0 and `determinant` < 1. The bifurcations are at the zeros of a numerator
    (BCB), of `at_plus_one` (DTB), of `at_minus_one` (DFB) and of `centre` (CB).
    """

    @cached_property
    def _closed_forms(self) -> Floats:
        """The trace, the determinant, P(1), P(−1), μ and the numerators, along the first axis."""
        with np.errstate(all="ignore"):
            T_L, T_R, D_L, D_R, mu = NormalForm.at(self.family, *self.values)
            sides = [(T_R, D_R) if right else (T_L, D_L) for right in self.patterns[:, 0].tolist()]
            a, c, b, d, determinant = 1.0, 0.0, 0.0, 1.0, 1.0
            for T, D in sides:  # one round has the Jacobian [[a, c], [b, d]]
                a, c, b, d = T * a + b, T * c + d, -D * a, -D * c
                determinant = determinant * D
            at_one = 1 - (a + d) + determinant
            forms = np.empty((5 + len(sides), *self.shape))
            for row, form in enumerate([a + d, determinant, at_one, at_one + 2 * (a + d), mu]):
                forms[row] = form
            word_numerators(sides, forms[5:])
            forms[2:4], forms[5:] = _flushed(forms[2:4]), _flushed(forms[5:], 1e-14) * mu
        return forms

    @property
    def word(self) -> str:
        return name_of(self.patterns)

    @property
    def trace(self) -> Floats:
        return self._closed_forms[0]

    @property
    def determinant(self) -> Floats:
        return self._closed_forms[1]

    @property
    def at_plus_one(self) -> Floats:
        return self._closed_forms[2]

    @property
    def at_minus_one(self) -> Floats:
        return self._closed_forms[3]

    @property
    def centre(self) -> Floats:
        return _flushed(1 - self.determinant)

    @property
    def mu(self) -> Floats:
        """(1 − d) h₁ + c h₂, a factor of every numerator."""
        return self._closed_forms[4]

    @property
    def numerators(self) -> Floats:
        return np.moveaxis(self._closed_forms[5:], 0, -1)

    def _numerators(self, where: Mask) -> Floats:
        return self.numerators[where]

    def unmet(self) -> NDArray[np.int64]:
        signs = np.append(1.0, np.where(self.patterns, 1.0, -1.0))
        signed = np.moveaxis(self._closed_forms[[2, *range(5, 4 + len(signs))]], 0, -1) * signs
        met = (at_any_corner(m, len(self.shape)).sum(axis=-1) for m in (signed >= 0, signed <= 0))
        return len(signs) - np.maximum(*met)

    def _flip(self, where: Mask) -> Floats:
        return self.at_minus_one[where]

    def _centre(self, where: Mask) -> Floats:
        return _flushed(1 - self.determinant[where])

    def _attracts(self, where: Mask) -> Mask:
        """Where μ = 0 this is the test that `stability_regions` makes."""
        verdicts, origin = np.zeros(self.shape, bool), where & (self.mu == 0)
        if origin.any():
            values = (np.broadcast_to(value, self.shape)[origin] for value in self.values)
            verdicts[origin] = origin_attracts(NormalForm.at(self.family, *values))
        if (others := where & ~origin).any():
            verdicts[others] = super()._attracts(others)
        return verdicts[where]

    @property
    def multipliers(self) -> NDArray[np.complex128]:
        """The roots of P along the last axis, largest modulus first."""
        with np.errstate(all="ignore"):
            root = np.sqrt(self.trace**2 / 4 - self.determinant + 0j)
            root = np.where((self.trace < 0) & (root.imag == 0), -root, root)
        return np.stack([self.trace / 2 + root, self.trace / 2 - root], -1)[..., : self.family.size]

    @cached_property
    def state(self) -> NDArray[np.int64]:
        plus, minus = self.at_plus_one > 0, self.at_minus_one > 0
        outside = np.where(plus & minus, np.where(self.centre > 0, 0, 2), 2 - plus * 1 - minus * 1)
        return np.where(self.exists, outside, VIRTUAL)

    def __repr__(self) -> str:
        if self.shape:
            return f"WordConditions({self.word}, shape {self.shape})"
        verdict = "stable" if self.stable else "unstable" if self.exists else "virtual"
        return f"WordConditions({self.word}, {verdict})"

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        facts = ["trace", "determinant", "at_plus_one", "at_minus_one", "exists", "stable"]
        columns = dict(zip(self.family.addresses, np.broadcast_arrays(*self.values), strict=True))
        columns |= {fact: getattr(self, fact) for fact in facts}
        return pd.DataFrame({name: np.ravel(column) for name, column in columns.items()})
