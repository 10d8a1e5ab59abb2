"""A network for each cell of a batch: one model, or that model over the values of a scan."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.families import Family, Forms
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.panels import Panels
from plrnn_widgets.models.stepping import Wiring
from plrnn_widgets.models.tiles import GROUPS, LANES

_CACHE = 2048  # signals that the first cache holds with ease


class Networks(NamedTuple):
    """A small network has its `wiring`. Any other has `panels`, with `factors` for each cell."""

    forms: Forms  # an array that differs between cells has them as its first axis
    wiring: Wiring | None
    panels: Panels | None
    factors: Floats  # (cells, factors)
    room: int  # lanes that step together

    @classmethod
    def of(cls, model: Model, cells: int, settings: Mapping[str, Floats] | None = None) -> Self:
        """`settings` gives some addresses a value for each cell."""
        room = LANES * GROUPS
        if settings:
            family = Family.of(model, settings)
            form, *slopes = map(family.term, range(2 ** len(settings)))
            factors = family.monomials(*settings.values())[:, 1:].copy()
            by_cell = (
                terms[0] + np.tensordot(factors, terms[1:], 1) if used else terms[0]
                for terms, used in zip(family.terms, family.used, strict=True)
            )
            return cls(Forms(*by_cell), None, Panels.of(form, room, slopes), factors, room)
        forms, stepper, factors = Forms(*model.form[:5]), model.stepper, np.empty((cells, 0))
        if stepper.prefers_panels:
            return cls(forms, None, stepper.panels.with_room(room), factors, room)
        room = 16 * max(2, _CACHE // 16 // stepper.wiring.signals)
        return cls(forms, stepper.wiring, None, factors, room)
