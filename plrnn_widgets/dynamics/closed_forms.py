"""The conditions of one word of a map with one border, in closed form."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.conditions import Conditions, Mask, at_any_corner, flushed
from plrnn_widgets.dynamics.cycle import name_of
from plrnn_widgets.dynamics.matrix_conditions import MatrixConditions, ReducedConditions
from plrnn_widgets.dynamics.normal_form import normal_forms, origin_attracts, terms_of
from plrnn_widgets.dynamics.pieces import Pieces
from plrnn_widgets.dynamics.word_forms import (
    AT_MINUS_ONE,
    AT_PLUS_ONE,
    BIAS,
    DETERMINANT,
    NUMERATORS,
    SUM,
    VIRTUAL,
    WordForms,
    word_forms,
)
from plrnn_widgets.parallel import checkpoint, unlocked_property
from plrnn_widgets.results import Result

if TYPE_CHECKING:
    import pandas as pd


def conditions(pieces: Pieces, *values: Any) -> Conditions:
    """By the quickest method that suits the family."""
    checkpoint()
    if pieces.family.one_border:
        return WordConditions(pieces, values)
    return (ReducedConditions if pieces.reduced else MatrixConditions)(pieces, values)


class WordConditions(Conditions, Result):
    """The closed forms of one word of a map with one border, as arrays over parameter values.

    With P(λ) = λ² − `trace` λ + `determinant`, the cycle's points have z₁ = `numerators` / P(1).
    It `exists` where these lie on the sides that the word names, and is also `stable` where
    P(1) > 0, P(−1) > 0 and `determinant` < 1. The bifurcations are at the zeros of a numerator
    (BCB), of `at_plus_one` (DTB), of `at_minus_one` (DFB) and of `centre` (CB).
    """

    def _evaluate(self, keep: bool) -> WordForms:
        monomials = self.family.monomial_rows(*self.values)
        return word_forms(terms_of(self.family), monomials, self.patterns.tobytes(), keep)

    @unlocked_property
    def _verdicts(self) -> WordForms:
        """Whoever asks only for the states is spared the memory of the forms."""
        return self._evaluate(keep=False)

    @unlocked_property
    def _closed_forms(self) -> Floats:
        vars(self)["_verdicts"] = forms = self._evaluate(keep=True)
        return forms.rows.reshape(len(forms.rows), *self.shape)

    @property
    def word(self) -> str:
        return name_of(self.patterns)

    @property
    def trace(self) -> Floats:
        return self._closed_forms[SUM]

    @property
    def determinant(self) -> Floats:
        return self._closed_forms[DETERMINANT]

    @property
    def at_plus_one(self) -> Floats:
        return self._closed_forms[AT_PLUS_ONE]

    @property
    def at_minus_one(self) -> Floats:
        return self._closed_forms[AT_MINUS_ONE]

    @property
    def centre(self) -> Floats:
        return flushed(1 - self.determinant)

    @property
    def mu(self) -> Floats:
        """(1 − d) h₁ + c h₂, a factor of every numerator."""
        return self._closed_forms[BIAS]

    @property
    def numerators(self) -> Floats:
        return self._closed_forms[NUMERATORS:].transpose(*range(1, len(self.shape) + 1), 0)

    def _numerators(self, where: Mask) -> Floats:
        return self.numerators[where]

    def _numerator(self, where: Mask, columns: Integers) -> Floats:
        return self.numerators[where, columns]

    def unmet(self) -> Integers:
        forms, axes = self._closed_forms[AT_PLUS_ONE:], len(self.shape)
        above, below = at_any_corner(forms >= 0, axes), at_any_corner(forms <= 0, axes)
        left = 1 + np.flatnonzero(~self.patterns)
        above[left], below[left] = below[left], above[left]
        return len(forms) - np.maximum(above.sum(0, np.int16), below.sum(0, np.int16))

    def turning(self) -> Mask:
        positive = self._closed_forms[DETERMINANT:] > 0
        positive[0] = self.centre > 0
        axes = len(self.shape)
        return np.asarray((at_any_corner(positive, axes) & at_any_corner(~positive, axes)).any(0))

    def _flip(self, where: Mask) -> Floats:
        return self.at_minus_one[where]

    def _centre(self, where: Mask) -> Floats:
        return flushed(1 - self.determinant[where])

    def _attracts(self, where: Mask) -> Mask:
        """Where μ = 0 this is the test that `stability_regions` makes."""
        verdicts, origin = np.zeros(self.shape, bool), where & (self.mu == 0)
        if origin.any():
            maps = normal_forms(self.family, self._monomials[origin.ravel()].T.copy())
            verdicts[origin] = origin_attracts(maps).ravel()[: origin.sum()]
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

    @unlocked_property
    def state(self) -> Integers:
        return self._verdicts.states.astype(np.int64).reshape(self.shape)

    @unlocked_property
    def exists(self) -> Mask:
        return self._verdicts.states.reshape(self.shape) != VIRTUAL

    @unlocked_property
    def stable(self) -> Mask:
        states, touches, _ = self._verdicts
        return super().stable if touches else states.reshape(self.shape) == 0

    @unlocked_property
    def on_border(self) -> Mask:
        return super().on_border if self._verdicts.touches else np.zeros(self.shape, bool)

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
