"""The functions whose signs say whether one itinerary's cycle exists and is stable.

They are evaluated for many parameter values at once, and vanish at the bifurcations.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.cycle import Patterns, name_of
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.one_border import NEUTRAL, NormalForm
from plrnn_widgets.dynamics.shooting import cyclic_solution, word_numerators
from plrnn_widgets.parallel import checkpoint
from plrnn_widgets.results import Result

if TYPE_CHECKING:
    import pandas as pd

VIRTUAL = -1  # the state of a cycle that does not exist
NO_EVENT, DTB, DFB, CB, FIRST_BCB = range(-1, 4)  # the order of the functions
KINDS = ("DTB", "DFB", "CB", "BCB")


@dataclass(frozen=True, eq=False, repr=False)
class Conditions(ABC):
    """Of one itinerary, at arrays of parameter values that broadcast against each other."""

    family: Family
    patterns: Patterns
    values: tuple[Any, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*map(np.shape, self.values))

    @property
    @abstractmethod
    def at_plus_one(self) -> Floats:
        """P(1) = det(I − J_k ⋯ J₁), or a positive multiple of it."""

    @property
    @abstractmethod
    def at_minus_one(self) -> Floats:
        """det(I + J_k ⋯ J₁), or a positive multiple of it."""

    @property
    @abstractmethod
    def centre(self) -> Floats:
        """Zero where two multipliers have the product 1."""

    @property
    @abstractmethod
    def numerators(self) -> Floats:
        """Each unit's argument at each point, times `at_plus_one`, along the last axis."""

    @property
    @abstractmethod
    def state(self) -> NDArray[np.int64]:
        """How many multipliers are not inside the unit circle, or `VIRTUAL`."""

    @cached_property
    def on_side(self) -> NDArray[np.bool_]:
        """Which arguments have the sign that the itinerary assumes. Zero counts as off."""
        on = np.where(self.at_plus_one[..., None] > 0, self.numerators > 0, self.numerators < 0)
        return (on == self.patterns.ravel()) & np.isfinite(self.numerators)

    @cached_property
    def exists(self) -> NDArray[np.bool_]:
        return self.on_side.all(axis=-1) & (self.at_plus_one != 0)

    @cached_property
    def functions(self) -> Floats:
        """All of them along the last axis: DTB, DFB, CB, and a BCB for each point and unit."""
        stability = self.at_plus_one, self.at_minus_one, self.centre
        return np.concatenate([np.stack(stability, axis=-1), self.numerators], axis=-1)

    def chosen(self, indices: NDArray[np.int64]) -> Floats:
        """One of the `functions` at each value, without the cost of those not chosen."""
        values = np.zeros(self.shape)
        for index, name in enumerate(("at_plus_one", "at_minus_one", "centre")):
            if (here := indices == index).any():
                values[here] = getattr(self, name)[here]
        if (here := indices >= FIRST_BCB).any():
            values[here] = self.numerators[here, indices[here] - FIRST_BCB]
        return values

    def unmet(self, stable_only: bool = False) -> NDArray[np.int64]:
        """For each cell of a grid of values: how many conditions are met at none of its corners."""
        signed = np.where(self.patterns.ravel(), 1.0, -1.0) * self.numerators
        signed = np.concatenate([self.at_plus_one[..., None], signed], axis=-1)
        if stable_only:
            signed = np.concatenate([signed, self.functions[..., DFB:FIRST_BCB]], axis=-1)
        met = np.stack([signed >= 0] if stable_only else [signed >= 0, signed <= 0])
        for axis in range(1, met.ndim - 1):
            met = np.delete(met, 0, axis) | np.delete(met, -1, axis)
        return met.shape[-1] - np.count_nonzero(met, axis=-1).max(axis=0)

    def cause(self) -> NDArray[np.int64]:
        """For close pairs of values along the first axis: which function's zero lies between.

        It is `NO_EVENT` where the cycle's state is the same on both sides. Where several functions
        vanish together, as all numerators do at μ = 0, it is one of them.
        """
        plus, minus = self.at_plus_one > 0, self.at_minus_one > 0
        crossed = np.insert(self.on_side[0] != self.on_side[1], 0, False, axis=-1)
        changes = [self.state[0] == self.state[1], plus[0] != plus[1]]
        changes += [self.exists[0] != self.exists[1], minus[0] != minus[1]]
        return np.select(changes, [NO_EVENT, DTB, FIRST_BCB + crossed.argmax(axis=-1) - 1, DFB], CB)


def kind_of(cause: int) -> str:
    return KINDS[min(cause, FIRST_BCB)]


def conditions(family: Family, patterns: Patterns, *values: Any) -> Conditions:
    checkpoint()
    return (WordConditions if family.one_border else MatrixConditions)(family, patterns, values)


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
    """For any form. A determinant could overflow, so ±1/‖inverse‖ stands in for it."""

    @cached_property
    def _round(self) -> tuple[Floats, Floats]:
        """z ↦ M z + b for one round of the itinerary, with b as a column."""
        A, W1, W2, h1, h2 = self.family.at(*self.values)
        product, shift = np.eye(self.family.size), np.zeros((self.family.size, 1))
        with np.errstate(all="ignore"):
            for step, on in enumerate(self.patterns):
                jacobian = A + W1[..., on] @ W2[..., on, :]
                product = jacobian @ product if step else jacobian
                shift = jacobian @ shift + h1[..., None] + W1[..., on] @ h2[..., on, None]
        return np.where(np.abs(product) < 1e150, product, 1e150), shift

    def _inverse(self, sign: float) -> tuple[Floats, Floats]:
        """(I + sign M)⁻¹, and the number that stands in for its determinant."""
        identity = np.eye(self.family.size)
        matrix = identity + sign * self._round[0]
        signs = np.linalg.slogdet(matrix)[0]
        inverse = np.linalg.inv(np.where(signs[..., None, None] == 0, identity, matrix))
        with np.errstate(all="ignore"):
            measure = _flushed(signs / np.linalg.norm(inverse, axis=(-2, -1)))
        return inverse, np.broadcast_to(measure, self.shape)

    @cached_property
    def _resolvent(self) -> tuple[Floats, Floats]:
        return self._inverse(-1)

    @cached_property
    def _orbit(self) -> tuple[Floats, Floats]:
        """The points (..., period, size) and their arguments (..., period, hidden)."""
        A, W1, W2, h1, h2 = self.family.at(*self.values)
        points = np.empty((*self.shape, len(self.patterns), self.family.size))
        arguments = np.empty((*self.shape, *self.patterns.shape))
        with np.errstate(all="ignore"):
            z = first = self._resolvent[0] @ self._round[1]
            for t, on in enumerate(self.patterns):
                argument = W2 @ z + h2[..., None]
                points[..., t, :], arguments[..., t, :] = z[..., 0], argument[..., 0]
                z = A @ z + W1 @ (argument * on[:, None]) + h1[..., None]
            misses = np.abs(z - first).max(axis=(-2, -1))
            closed = misses <= 1e-11 * np.abs(points).max(axis=(-2, -1))
            if (lost := ~closed & (self.at_plus_one != 0)).any():
                points[lost] = self._all_at_once(lost)
                arguments = points @ np.swapaxes(W2, -1, -2) + h2[..., None, :]
            terms = np.abs(W2) @ np.abs(points).max(axis=-2)[..., None] + np.abs(h2)[..., None]
            return points, _flushed(arguments, 1e-13 * np.swapaxes(terms, -1, -2))

    def _all_at_once(self, chosen: NDArray[np.bool_]) -> Floats:
        """The points at those values where the cycle is too unstable to be stepped along."""
        values = (np.broadcast_to(value, self.shape)[chosen] for value in self.values)
        A, W1, W2, h1, h2 = self.family.at(*values)
        zero = np.zeros((np.count_nonzero(chosen), 1, 1))
        jacobians = (zero + A + W1[..., on] @ W2[..., on, :] for on in self.patterns)
        shifts = (zero + h1[..., None] + W1[..., on] @ h2[..., on, None] for on in self.patterns)
        return cyclic_solution(list(zip(jacobians, shifts, strict=True)))

    @property
    def points(self) -> Floats:
        return np.where(self.at_plus_one[..., None, None] == 0, np.nan, self._orbit[0])

    @cached_property
    def multipliers(self) -> NDArray[Any]:
        return np.broadcast_to(np.linalg.eigvals(self._round[0]), (*self.shape, self.family.size))

    @property
    def at_plus_one(self) -> Floats:
        return self._resolvent[1]

    @cached_property
    def at_minus_one(self) -> Floats:
        return self._inverse(1)[1]

    @cached_property
    def centre(self) -> Floats:
        """The smallest |1 − λᵢλⱼ|, with the sign of the product of them all."""
        first, second = np.triu_indices(self.family.size, 1)
        factors = 1 - self.multipliers[..., first] * self.multipliers[..., second]
        signs = 1 - 2 * ((factors.real < 0).sum(axis=-1) % 2)
        return _flushed(signs * np.abs(factors).min(axis=-1, initial=1.0))

    @cached_property
    def numerators(self) -> Floats:
        factor = np.where(self.at_plus_one == 0, NEUTRAL, self.at_plus_one)[..., None]
        with np.errstate(all="ignore"):
            return self._orbit[1].reshape(*self.shape, self.patterns.size) * factor

    @cached_property
    def state(self) -> NDArray[np.int64]:
        states, products = np.full(self.shape, VIRTUAL), self._round[0]
        products = np.broadcast_to(products, (*self.shape, *products.shape[-2:]))
        moduli = np.abs(np.linalg.eigvals(products[self.exists]))
        states[self.exists] = (moduli >= 1 - NEUTRAL).sum(axis=-1)
        return states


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

    @property
    def points(self) -> Floats:
        """The solution, real or virtual, with shape (..., period, size). NaN where P(1) = 0."""
        return MatrixConditions(self.family, self.patterns, self.values).points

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

    @property
    def stable(self) -> NDArray[np.bool_]:
        """Where the cycle exists and its multipliers lie inside the unit circle."""
        return self.state == 0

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
