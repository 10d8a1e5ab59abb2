"""A model's forms as an exact function of a few of its parameters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.balance import Balanced
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.form import Form


def has_one_border(form: Form) -> bool:
    """Whether it is a map of the line or the plane with two linear pieces."""
    size, hidden = form.W1.shape
    return size <= 2 and hidden == 1 and not form.smooth


class Forms(NamedTuple):
    """Something for each array in the autonomous part of a form."""

    A: Any
    W1: Any
    W2: Any
    h1: Any
    h2: Any


@dataclass(frozen=True, eq=False)
class Family:
    """Forms that are affine in each parameter: the sum of `terms[i]` times monomial i.

    Bit j of i says whether parameter j is a factor, so a plane has the monomials 1, x, y, xy.
    """

    table: Floats  # a row for each monomial, with the entries of all the arrays end to end
    shapes: tuple[tuple[int, ...], ...]  # of those arrays
    smooth: bool
    one_border: bool
    typical: tuple[float, ...] = ()  # values in the range of interest, but none that is special
    addresses: tuple[str, ...] = ()
    origin: float = 0.0  # from which the values count

    @classmethod
    def of(cls, model: Model, values: Mapping[str, Any]) -> "Family":
        """The family over these addresses. The values only set the scale, to spare rounding."""
        arrays = [np.asarray(v, float).ravel() for v in values.values()]
        ranges = [(a.item(a.argmin()), a.item(a.argmax())) if a.size else (0, 0) for a in arrays]
        steps = [2.0 ** math.frexp(max(-low, high, 1))[1] for low, high in ranges]
        corners = [
            model.form_with({name: steps[j] * (corner >> j & 1) for j, name in enumerate(values)})
            for corner in range(2 ** len(values))
        ]
        return cls._through(corners, steps, ranges, tuple(values))

    @classmethod
    def between(cls, first: Form, second: Form, low: float, high: float) -> "Family":
        """The straight line with `first` at the value `low` and `second` at `high`."""
        ends = [Form.of(*form[:5]) for form in (first, second)]
        return cls._through(ends, [high - low], [(low, high)], origin=low)

    @classmethod
    def _through(
        cls, corners: list[Form], steps: list[float], ranges: list[tuple[float, float]],
        addresses: tuple[str, ...] = (), origin: float = 0.0,
    ) -> "Family":  # fmt: skip
        flat = np.concatenate([array for form in corners for array in form[:7]], axis=None)
        for j, step in enumerate(steps):
            pairs = flat.reshape(-1, 2, len(flat) // len(corners) << j)
            slopes = pairs[:, 1]
            slopes -= pairs[:, 0]
            slopes /= step
        form, table = corners[0], flat.reshape(len(corners), -1)
        shapes = tuple([array.shape for array in form[:7]])
        typical = tuple([0.382 * low + 0.618 * high for low, high in ranges])
        return cls(table, shapes, form.smooth, has_one_border(form), typical, addresses, origin)

    @property
    def size(self) -> int:
        return self.shapes[1][0]

    @property
    def hidden(self) -> int:
        return self.shapes[1][1]

    @cached_property
    def terms(self) -> Forms:
        return Forms(*self._arrays()[:5])

    @cached_property
    def used(self) -> Forms:
        """For each array, the terms after the first that are not zero."""
        later = range(1, len(self.table))
        return Forms(*(tuple(i for i in later if np.count_nonzero(t[i])) for t in self.terms))

    @cached_property
    def varying(self) -> tuple[Integers, Integers, Integers]:
        """What varies: rows of A or W1, terms of h1, and hidden units' arguments."""
        A, W1, W2, _, h2 = (array[1:] for array in self.terms)
        rows, units = A.any(axis=(0, 2)) | W1.any(axis=(0, 2)), W2.any(axis=(0, 2)) | h2.any(axis=0)
        return np.flatnonzero(rows), np.array(self.used.h1, int), np.flatnonzero(units)

    @cached_property
    def typical_form(self) -> Form:
        return self.form(*self.typical)

    @cached_property
    def scale(self) -> Floats:
        """The units in which each state is of order one."""
        return Balanced.of(self.typical_form).scale

    def steepness(self) -> float:
        """About how fast a Jacobian changes with the first parameter, in those units."""
        A, W1, W2 = (np.abs(array[:2]) for array in self.terms[:3])
        change = A[1] @ self.scale + W1[1] @ (W2[0] @ self.scale) + W1[0] @ (W2[1] @ self.scale)
        return float((change / self.scale).max())

    def term(self, i: int) -> Form:
        """The coefficients of monomial i, with those of the inputs."""
        A, W1, W2, h1, h2, C, C2 = (array[i] for array in self._arrays())
        return Form.of(A, W1, W2, h1, h2, C, C2, self.smooth)

    def _arrays(self) -> list[Floats]:
        arrays, end = [], 0
        for shape in self.shapes:
            start, end = end, end + math.prod(shape)
            arrays.append(self.table[:, start:end].reshape(len(self.table), *shape))
        return arrays

    def monomials(self, *values: Any) -> Floats:
        """For arrays of values that broadcast, one for each parameter: a row for each entry."""
        return self.monomial_rows(*values).T.copy()

    def monomial_rows(self, *values: Any) -> Floats:
        """The same with a row for each monomial."""
        table = np.empty((len(self.table), *np.broadcast(0, *values).shape))
        table[0] = 1
        for j, value in enumerate(values):
            table[1 << j] = value = value - self.origin if self.origin else value
            if j:
                with np.errstate(over="ignore"):
                    np.multiply(table[1 : 1 << j], value, table[1 + (1 << j) : 2 << j])
        return table.reshape(len(table), -1)

    def form(self, *values: float) -> Form:
        monomials, pairs = self.monomials(*values)[0], zip(self.terms, self.used, strict=True)
        return Form.of(*(sum((monomials[i] * t[i] for i in used), t[0]) for t, used in pairs))

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached: an executor would be sent the weights several times."""
        return {field.name: getattr(self, field.name) for field in fields(self)}
