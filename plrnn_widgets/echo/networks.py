"""A network for each cell of a batch: one model, or that model over the values of a scan."""

import dataclasses
import math
import weakref
from collections.abc import Mapping
from typing import Self

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.echo.bundles import Bundles
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.form import Form

_bundles_of: weakref.WeakKeyDictionary[Model, Bundles] = weakref.WeakKeyDictionary()


@dataclasses.dataclass(frozen=True)
class Networks:
    """Cell c has the network `form + Σ factors[c, k] * slopes[k]`."""

    form: Form
    slopes: tuple[Form, ...]
    factors: Floats  # (cells, slopes)
    bundles: Bundles

    @classmethod
    def of(cls, model: Model, cells: int, settings: Mapping[str, Floats] | None = None) -> Self:
        """`settings` gives some addresses a value for each cell.

        A form is affine in each number, so for two addresses the factors are x, y and xy.
        """
        if not settings:
            if (bundles := _bundles_of.get(model)) is None:
                bundles = _bundles_of[model] = Bundles.of(model.form)
            return cls(model.form, (), np.empty((cells, 0)), bundles)
        corners, factors = [dict.fromkeys(settings, 0.0)], [np.ones(cells)]
        for address, values in settings.items():
            unit = 2.0 ** (math.frexp(np.abs(values).max())[1] - 1)  # divides without rounding
            corners += [corner | {address: unit} for corner in corners]
            factors += [factor * (values / unit) for factor in factors]
        terms = [model.form_with(corner) for corner in corners]
        for bit in (1 << k for k in range(len(settings))):
            terms = [_minus(t, terms[i ^ bit]) if i & bit else t for i, t in enumerate(terms)]
        form, *slopes = terms
        return cls(form, tuple(slopes), np.column_stack(factors[1:]), Bundles.of(form, slopes))

    def by_cell(self, name: str) -> Floats:
        """An array of the forms, with a first axis of cells, or of length 1 if they all agree."""
        total = getattr(self.form, name)[None]
        for factor, slope in zip(self.factors.T, self.slopes, strict=True):
            if getattr(slope, name).any():
                total = total + np.multiply.outer(factor, getattr(slope, name))
        return np.asarray(total)


def _minus(first: Form, second: Form) -> Form:
    return Form._make([*map(np.subtract, first[:-1], second[:-1]), first.smooth])
