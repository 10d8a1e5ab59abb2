"""A network for each cell of a batch: one model, or that model over the values of a scan."""

import math
import weakref
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.steppers import prefers_panels, step_cost
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.form import Form
from plrnn_widgets.models.panels import Panels
from plrnn_widgets.models.stepping import Wiring
from plrnn_widgets.models.tiles import GROUPS, LANES

_CACHE = 2048  # signals that the first cache holds with ease

_panels_of: weakref.WeakKeyDictionary[Model, Panels] = weakref.WeakKeyDictionary()


class Networks(NamedTuple):
    """Cell c has the network `form + Σ factors[c, k] * slopes[k]`."""

    form: Form
    slopes: tuple[Form, ...]
    factors: Floats  # (cells, slopes)
    wiring: Wiring | None  # steps a small network
    panels: Panels | None  # steps any other
    cost: int  # of one step of one orbit, in multiplications
    room: int = LANES * GROUPS  # lanes that step together

    @classmethod
    def of(cls, model: Model, cells: int, settings: Mapping[str, Floats] | None = None) -> Self:
        """`settings` gives some addresses a value for each cell.

        A form is affine in each number, so for two addresses the factors are x, y and xy.
        """
        cost, none = step_cost(model), np.empty((cells, 0))
        if not settings and not prefers_panels(model):
            room = 16 * max(2, _CACHE // 16 // model.wiring.signals)
            return cls(model.form, (), none, model.wiring, None, cost, room)
        if not settings:
            if (panels := _panels_of.get(model)) is None:
                panels = _panels_of[model] = Panels.of(model.form)
            return cls(model.form, (), none, None, panels.with_room(LANES * GROUPS), cost)
        corners, factors = [dict.fromkeys(settings, 0.0)], [np.ones(cells)]
        for address, values in settings.items():
            unit = 2.0 ** (math.frexp(np.abs(values).max())[1] - 1)  # divides without rounding
            corners += [corner | {address: unit} for corner in corners]
            factors += [factor * (values / unit) for factor in factors]
        terms = [model.form_with(corner) for corner in corners]
        for bit in (1 << k for k in range(len(settings))):
            terms = [_minus(t, terms[i ^ bit]) if i & bit else t for i, t in enumerate(terms)]
        form, *slopes = terms
        return cls(
            form,
            tuple(slopes),
            np.column_stack(factors[1:]),
            None,
            Panels.of(form, LANES * GROUPS, slopes),
            cost,
        )

    def by_cell(self, name: str) -> Floats:
        """An array of the forms, with a first axis of cells, or of length 1 if they all agree."""
        total = getattr(self.form, name)[None]
        for factor, slope in zip(self.factors.T, self.slopes, strict=True):
            if getattr(slope, name).any():
                total = total + np.multiply.outer(factor, getattr(slope, name))
        return np.asarray(total)


def _minus(first: Form, second: Form) -> Form:
    return Form._make([*map(np.subtract, first[:-1], second[:-1]), first.smooth])
