"""A model's forms as an exact function of a few of its parameters."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.form import Form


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
        return cls._through(corners, steps)._replace(addresses=tuple(values))

    @classmethod
    def between(cls, first: Form, second: Form, low: float, high: float) -> "Family":
        """The straight line with `first` at the value `low` and `second` at `high`."""
        ends = [Form.of(*form[:5]) for form in (first, second)]
        return cls._through(ends, [high - low])._replace(origin=low)

    @classmethod
    def _through(cls, corners: list[Form], steps: list[float]) -> "Family":
        terms = [np.array([form[field] for form in corners]) for field in range(7)]
        for array in terms:
            for j, step in enumerate(steps):
                for corner in range(len(corners)):
                    if corner >> j & 1:
                        array[corner] = (array[corner] - array[corner ^ 1 << j]) / step
        used = (tuple(i for i in range(1, len(array)) if array[i].any()) for array in terms[:5])
        return cls(Forms(*terms[:5]), Forms(*used), tuple(terms[5:]), corners[0].smooth)

    @property
    def size(self) -> int:
        return self.terms.h1.shape[1]

    @property
    def hidden(self) -> int:
        return self.terms.h2.shape[1]

    @property
    def one_border(self) -> bool:
        """Whether this is a map of the line or the plane with two linear pieces."""
        return self.size <= 2 and self.hidden == 1

    def term(self, i: int) -> Form:
        """The coefficients of monomial i, with those of the inputs."""
        A, W1, W2, h1, h2, C, C2 = (array[i] for array in (*self.terms, *self.input_terms))
        return Form.of(A, W1, W2, h1, h2, C, C2, self.smooth)

    def monomials(self, *values: Any) -> Floats:
        """For arrays of values that broadcast, one for each parameter: a row for each entry."""
        products = self._products(values)
        table = np.empty((*np.shape(products[-1]), len(products)))
        for i, product in enumerate(products):
            table[..., i] = product
        return table.reshape(-1, len(products))

    def entries(self, *values: Any) -> list[Any]:
        """The forms entry by entry, if they are small. One that does not vary is a plain number."""
        columns = np.hstack([terms.reshape(len(terms), -1) for terms in self.terms]).T.tolist()
        products = self._products(values)
        return [
            sum((c * products[i] for i, c in enumerate(column) if i and c), column[0])
            for column in columns
        ]

    def form(self, *values: float) -> Form:
        return self.form_of(self._products(values))

    def form_of(self, monomials: Any) -> Form:
        pairs = zip(self.terms, self.used, strict=True)
        return Form.of(*(sum((monomials[i] * t[i] for i in used), t[0]) for t, used in pairs))

    def _products(self, values: tuple[Any, ...]) -> list[Any]:
        products: list[Any] = [1.0]
        with np.errstate(over="ignore"):
            for value in values:
                value = value - self.origin
                products += [value, *(product * value for product in products[1:])]
        return products
