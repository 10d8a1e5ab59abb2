"""Choosing the parameters that a widget scans, and sensible ones to start with."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import ipywidgets as W
import numpy as np
import traitlets

from plrnn_widgets.checks import Floats
from plrnn_widgets.models.addresses import Address
from plrnn_widgets.models.base import Model
from plrnn_widgets.widgets.base import View, discard
from plrnn_widgets.widgets.canvas import Canvas, Key
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.palette import PERIODS, period_colour
from plrnn_widgets.widgets.sliders import EntryPicker, natural_range

_MOST_LISTED = 60
_PERIODS = (1, 2, 3, 4, 6, 8, 10, 12, 16, 32, 64, 128)


def telling_parameters(model: Model) -> list[str]:
    """Addresses that are likely to change what the model does, the best first."""
    parameters = model.parameters
    if "a_r" in parameters:
        return ["a_r", "a_l"]
    name = "W1" if "W1" in parameters else "W"
    effects = np.abs(parameters[name]) * _activity(model)[: parameters[name].shape[1]]
    largest = np.argsort(-effects, axis=None, kind="stable")[:2].tolist()
    first, *second = (Address(name, divmod(index, effects.shape[1])) for index in largest)
    others: list[Any] = model.addresses("s")[:1] if "s" in parameters else []
    if "A" not in parameters:
        others.append("leak")
    elif effects.shape != (2, 2):
        others.append(Address("A", first.entry[:1] * np.ndim(parameters["A"])))
    return [str(address) for address in (first, *others, *second)]


def _activity(model: Model) -> Floats:
    """How active the source of each column of weights soon is. A silent unit's do not matter."""
    orbit = model.orbit(np.zeros(model.size), 40 * model.piecewise_linear)
    form, total = model.form, np.nan_to_num(orbit).clip(-1e6, 1e6).sum(axis=0) / 40
    sources = np.maximum(form.arguments(total) if "W1" in model.parameters else total, 0)
    return sources + 1e-3 * (sources.max() or 1)


def scan_range(model: Model, address: str) -> Range:
    """A slider's range, which for a slope also takes in the multipliers −1 and 1."""
    low, high = natural_range(model, address)
    if address == "a_r":
        return min(low, -4.0), max(high, 1.5)
    if model.locate(address).name in ("a_l", "d", "A"):
        value = abs(model[address])
        return (-1.5, 1.5) if value < 1.4 else (min(low, -1.5), max(high, 1.5))
    return low, high


def structure(model: Any) -> tuple[Any, ...]:
    """What must stay the same for a widget's controls to fit."""
    return type(model), model.shapes


def differs_only_in(addresses: Iterable[str], model: Model, other: Model | None) -> bool:
    if other is None or structure(model) != structure(other):
        return False
    return model.replace({address: other[address] for address in addresses}) == other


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


class AxisChoosers(W.HBox):
    """A `ParameterChooser` for each scanned axis of a plot, one for each label.

    The user's choice calls `on_choice` with an argument for each axis: `(address, low, high)` for
    a parameter that was on show and so keeps its range, and otherwise the address. Choosing the
    other axis's parameter swaps the two.
    """

    children: Any

    def __init__(
        self, view: View, plot: Canvas, labels: Sequence[str], on_choice: Callable[..., object]
    ) -> None:
        super().__init__()
        self.add_class("pw-controls")
        self._view, self._plot, self._labels, self._on_choice = view, plot, labels, on_choice
        self._structure: Any = None
        self.addresses: tuple[str, ...] = ()

    def __getitem__(self, axis: int) -> ParameterChooser:
        return self.children[axis]

    @property
    def spans(self) -> list[tuple[str, float, float]]:
        """The axes on show, each as `(address, low, high)`."""
        return [(name, *ends) for name, ends in zip(self.addresses, self._plot.view, strict=False)]

    @property
    def outdated(self) -> bool:
        """Whether the view's model has another structure than at the last `show`."""
        return structure(self._view.live.model) != self._structure

    def show(self, *addresses: str) -> None:
        """Select these without calling back, in new choosers if the old ones are outdated."""
        self.addresses, model = addresses, self._view.live.model
        if self.outdated:
            old, self._structure = self.children, structure(model)
            pairs = zip(addresses, self._labels, strict=True)
            self.children = [ParameterChooser(model, *pair) for pair in pairs]
            for chooser in self.children:
                self._view.watch(chooser, self._chosen)
            for chooser in old:
                discard(chooser)
        with self._view.quietly():
            for chooser, address in zip(self.children, addresses, strict=True):
                chooser.value = address

    def _chosen(self) -> None:
        chosen, kept = [c.value for c in self.children], {span[0]: span for span in self.spans}
        if len(set(chosen)) < len(chosen):
            chosen = list(self.addresses[::-1])
        self._on_choice(*(kept.get(address, address) for address in chosen))
