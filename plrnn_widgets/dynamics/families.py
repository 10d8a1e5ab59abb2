"""A model's forms as an exact function of a few of its parameters."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.form import Form


def has_one_border(form: "Form | Family") -> bool:
    """Whether it is a map of the line or the plane with two linear pieces."""
    size, hidden = (form.terms if isinstance(form, Family) else form).W1.shape[-2:]
    return size <= 2 and hidden == 1 and not form.smooth


class Forms(NamedTuple):
    """Something for each array in the autonomous part of a form."""

    A: Any
    W1: Any
    W2: Any
    h1: Any
    h2: Any


class Family(NamedTuple):
    """Forms that are affine in each parameter: the sum of `terms[i]` times monomial i.

    Bit j of i says whether parameter j is a factor, so a plane has the monomials 1, x, y, xy.
    """

    terms: Forms
    used: Forms  # for each array, the terms after the first that are not zero
    input_terms: tuple[Floats, ...]  # those of C and C2
    smooth: bool
    addresses: tuple[str, ...] = ()
    origin: float = 0.0  # from which the values count

    @classmethod
    def of(cls, model: Model, values: Mapping[str, Any]) -> "Family":
        """The family over these addresses. The values only set the scale, to spare rounding."""
        steps = [2.0 ** math.frexp(np.abs(v).max(initial=1.0))[1] for v in values.values()]
        corners = [
            model.form_with({name: steps[j] * (corner >> j & 1) for j, name in enumerate(values)})
            for corner in range(2 ** len(values))
        ]
        return cls._through(corners, steps, tuple(values))

    @classmethod
    def between(cls, first: Form, second: Form, low: float, high: float) -> "Family":
        """The straight line with `first` at the value `low` and `second` at `high`."""
        ends = [Form.of(*form[:5]) for form in (first, second)]
        return cls._through(ends, [high - low], origin=low)

    @classmethod
    def _through(
        cls, corners: list[Form], steps: list[float], addresses: tuple[str, ...] = (),
        origin: float = 0.0,
    ) -> "Family":  # fmt: skip
        flat = np.concatenate([array for form in corners for array in form[:7]], axis=None)
        for j, step in enumerate(steps):
            pairs = flat.reshape(-1, 2, len(flat) // len(corners) << j)
            pairs[:, 1] = (pairs[:, 1] - pairs[:, 0]) / step
        table, terms, used, start = flat.reshape(len(corners), -1), [], [], 0
        for array in corners[0][:7]:
            part, start = table[:, start : start + array.size], start + array.size
            terms.append(part.reshape(len(table), *array.shape))
            used.append(tuple(i for i in range(1, len(table)) if np.count_nonzero(part[i])))
        inputs, smooth = tuple(terms[5:]), corners[0].smooth
        return cls(Forms(*terms[:5]), Forms(*used[:5]), inputs, smooth, addresses, origin)

    @property
    def size(self) -> int:
        return self.terms.h1.shape[1]

    @property
    def hidden(self) -> int:
        return self.terms.h2.shape[1]

    @property
    def one_border(self) -> bool:
        return has_one_border(self)

    def term(self, i: int) -> Form:
        """The coefficients of monomial i, with those of the inputs."""
        A, W1, W2, h1, h2, C, C2 = (array[i] for array in (*self.terms, *self.input_terms))
        return Form.of(A, W1, W2, h1, h2, C, C2, self.smooth)

    def monomials(self, *values: Any) -> Floats:
        """For arrays of values that broadcast, one for each parameter: a row for each entry."""
        table = np.empty((*np.broadcast(0, *values).shape, len(self.terms.A)))
        with np.errstate(over="ignore"):
            for i in range(table.shape[-1]):
                table[..., i] = self._monomial(values, i)
        return table.reshape(-1, table.shape[-1])

    def entries(self, *values: Any) -> list[Any]:
        """The forms entry by entry, if they are small. One that does not vary is a plain number."""
        entries: list[Any] = []
        for terms, used in zip(self.terms, self.used, strict=True):
            for column in terms.reshape(len(terms), -1).T.tolist():
                entries.append(column[0])
                for i in used:
                    if column[i]:
                        entries[-1] = entries[-1] + column[i] * self._monomial(values, i)
        return entries

    def form(self, *values: float) -> Form:
        return self.form_of(self.monomials(*values)[0])

    def form_of(self, monomials: Any) -> Form:
        pairs = zip(self.terms, self.used, strict=True)
        return Form.of(*(sum((monomials[i] * t[i] for i in used), t[0]) for t, used in pairs))

    def _monomial(self, values: tuple[Any, ...], i: int) -> Any:
        factors = [
            v - self.origin if self.origin else v for j, v in enumerate(values) if i >> j & 1
        ]
        return math.prod(factors[1:], start=factors[0]) if factors else 1.0
