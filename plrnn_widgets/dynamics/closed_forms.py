"""The conditions of one word of a map with one border, in closed form."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.conditions import (
    VIRTUAL,
    Conditions,
    Mask,
    MatrixConditions,
    at_any_corner,
    flushed,
)
from plrnn_widgets.dynamics.cycle import name_of
from plrnn_widgets.dynamics.one_border import NormalForm, origin_attracts
from plrnn_widgets.dynamics.pieces import Pieces
from plrnn_widgets.parallel import checkpoint
from plrnn_widgets.results import Result

if TYPE_CHECKING:
    import pandas as pd


def conditions(pieces: Pieces, *values: Any) -> Conditions:
    """In closed form where there is one."""
    checkpoint()
    return (WordConditions if pieces.family.one_border else MatrixConditions)(pieces, values)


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
            _fill_numerators(sides, forms[5:])
            forms[2:4], forms[5:] = flushed(forms[2:4]), flushed(forms[5:], 1e-14) * mu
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
        return flushed(1 - self.determinant)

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
        return flushed(1 - self.determinant[where])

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


def _fill_numerators(sides: Sequence[tuple[Any, Any]], numerators: Floats) -> None:
    """Fill in x_t P(1) / μ for x' = T x + y + μ, y' = −D x, with one (T, D) for each step.

    If the round from step t is z ↦ M z + μ s, this is the first entry of s − adj(M) s. The round
    is a tail of the word and then its head. Each carries its own adj(M) s, since forming that
    product afterwards would cancel terms of the order of the squared multiplier.
    """
    heads = []
    a, c, b, d, p, q, u, v, determinant = 1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0
    for T, D in sides:  # M = [[a, c], [b, d]], s = (p, q), adj(M) s = (u, v)
        heads.append((a, c, p, u, v, determinant))
        a, c, p, b, d, q = T * a + b, T * c + d, T * p + q + 1, -D * a, -D * c, -D * p
        u, v, determinant = D * u + d, D * v - b, D * determinant
    a, c, b, d, p, q, u, v, determinant = 1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0
    for t, (T, D) in reversed(list(enumerate(sides))):
        a, c, p, b, d, q = T * a - D * c, a, p + a, T * b - D * d, b, q + b
        u, v, determinant = -v, D * (determinant + u) + T * v, D * determinant
        head_a, head_c, head_p, head_u, head_v, head_determinant = heads.pop()
        shift = head_a * p + head_c * q + head_p
        numerators[t] = shift - (head_determinant * u + d * head_u - c * head_v)
