"""A model's forms as an exact function of a few of its parameters."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.form import Form


class Forms(NamedTuple):
    """The autonomous part of many forms. Leading axes broadcast against each other."""

    A: Floats
    W1: Floats
    W2: Floats
    h1: Floats
    h2: Floats


class Family(NamedTuple):
    """Forms that are affine in each parameter: the sum of `terms[i]` times a product of values.

    Bit j of i says whether parameter j is in the product, so a plane has the terms 1, x, y, xy.
    """

    terms: Forms
    used: tuple[tuple[int, ...], ...]  # for each array, the terms after the first that are not zero
    addresses: tuple[str, ...] = ()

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
        family = cls._through([first, second], [high - low])
        for terms in family.terms:
            terms[0] -= low * terms[1]
        return family

    @classmethod
    def _through(cls, corners: list[Form], steps: list[float]) -> "Family":
        terms = Forms(*(np.array([form[field] for form in corners]) for field in range(5)))
        for array in terms:
            for j, step in enumerate(steps):
                for corner in range(len(corners)):
                    if corner >> j & 1:
                        array[corner] = (array[corner] - array[corner ^ 1 << j]) / step
        used = (tuple(i for i in range(1, len(array)) if array[i].any()) for array in terms)
        return cls(terms, tuple(used))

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

    def at(self, *values: Any) -> Forms:
        """The forms at arrays of values, one array for each parameter."""
        arrays = []
        for terms, used in zip(self.terms, self.used, strict=True):
            total = terms[0]
            for i in used:
                total = total + np.multiply.outer(_product(values, i), terms[i])
            arrays.append(total)
        return Forms(*arrays)

    def entries(self, *values: Any) -> list[Any]:
        """The same entry by entry, for small forms. One that does not vary is a plain number."""
        columns = np.hstack([terms.reshape(len(terms), -1) for terms in self.terms]).T.tolist()
        return [
            sum((c * _product(values, i) for i, c in enumerate(column) if i and c), column[0])
            for column in columns
        ]

    def form(self, *values: float) -> Form:
        return Form.of(*self.at(*values))


def _product(values: tuple[Any, ...], term: int) -> Any:
    return math.prod(value for j, value in enumerate(values) if term >> j & 1)
