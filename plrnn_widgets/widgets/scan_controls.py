"""The controls and the legend that the scanning widgets share."""

from collections.abc import Iterable
from typing import Any

import ipywidgets as W
import numpy as np
import traitlets

from plrnn_widgets.models.base import Model
from plrnn_widgets.widgets.canvas import Key
from plrnn_widgets.widgets.palette import PERIODS, period_colour
from plrnn_widgets.widgets.sliders import EntryPicker

_MOST_LISTED = 60
_PERIODS = (1, 2, 3, 4, 6, 8, 10, 12, 16, 32, 64, 128)


def structure(model: Any) -> tuple[Any, ...]:
    """What must stay the same for a widget's controls to fit."""
    return type(model), model.shapes


def period_chooser(value: int) -> W.Dropdown:
    options = [(f"period ≤ {period}", period) for period in sorted({*_PERIODS, value})]
    return W.Dropdown(options=options, value=value, tooltip="The longest cycles to look for")


def period_keys(periods: Iterable[int]) -> list[Key]:
    """A short legend: "period 1", "2", "3" …, with the long periods under one key."""
    shown = sorted({min(period, len(PERIODS) + 1) for period in periods})
    texts = [str(period) if period <= len(PERIODS) else f"> {len(PERIODS)}" for period in shown]
    texts[:1] = [f"period {text}" for text in texts[:1]]
    return [Key(text, period_colour(period)) for text, period in zip(texts, shown, strict=True)]


class ParameterChooser(W.HBox):
    """`value` is an address: from a list for a small model, by name and indices for a large one."""

    value: Any = traitlets.Unicode()

    def __init__(self, model: Model, address: str, label: str) -> None:
        self._showing = False
        if sum(map(np.size, model.parameters.values())) <= _MOST_LISTED:
            self._control: Any = W.Dropdown(options=model.addresses(), description=label)
            parts = [self._control]
        else:
            self._control = EntryPicker(model)
            self._control.name.description = label
            parts = self._control.children
        super().__init__([self._control])
        self.add_class("pw-controls")
        self._model = model
        self.value = address
        for part in parts:
            part.observe(self._chosen, "value")

    @traitlets.validate("value")
    def _validate_value(self, proposal: Any) -> str:
        return str(self._model.locate_number(proposal.value))

    def _chosen(self, _: Any) -> None:
        if not self._showing:
            listed = isinstance(self._control, W.Dropdown)
            self.value = self._control.value if listed else self._control.address

    @traitlets.observe("value")
    def _show(self, _: Any) -> None:
        self._showing = True
        try:
            if isinstance(self._control, W.Dropdown):
                self._control.value = self.value
            else:
                self._control.name.value, entry = self._model.locate(self.value)
                for box, index in zip(self._control.indices, entry, strict=False):
                    box.value = index
        finally:
            self._showing = False
