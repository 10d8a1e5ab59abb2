"""The controls of the echo panel: a slider and a box for each number that shapes the input."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as W
import numpy as np

from plrnn_widgets.echo.shifts import RepetitionShift
from plrnn_widgets.results import subscript
from plrnn_widgets.widgets.base import View
from plrnn_widgets.widgets.sliders import Slider

LABEL_WIDTH = "74px"
_LONGEST = 50  # the end of a slider for repeats, until a longer run is typed


class Control(W.HBox):
    """A slider and a box. If `endless`, the slider's last notch is ∞, which can also be typed."""

    def __init__(
        self,
        view: View,
        label: str,
        slider: W.Widget,
        on_change: Callable[[float], object],
        endless: bool = False,
    ) -> None:
        self.slider, self.box, self._endless = slider, W.Text(continuous_update=False), endless
        slider.description, slider.style.description_width = label, LABEL_WIDTH
        slider.readout = False
        self.box.layout.flex, self.box.layout.width = "0 0 60px", "60px"
        self.box.tooltip = f"Type a value for {label}"
        slider.layout.flex, slider.layout.width, slider.layout.min_width = "1 1 0", "auto", "0"
        super().__init__([slider, self.box])
        self.add_class("pw-slider-row")
        view.watch(slider, lambda: on_change(self._dragged))
        view.watch(self.box, lambda: on_change(self._typed))

    @property
    def _dragged(self) -> float:
        at_end = self._endless and self.slider.value == self.slider.max
        return math.inf if at_end else self.slider.value

    @property
    def _typed(self) -> float:
        try:
            return float(self.box.value.replace("∞", "inf"))
        except ValueError:
            raise ValueError(
                f"{self.slider.description} must be a number, got {self.box.value!r}"
            ) from None

    def show(self, value: float) -> None:
        self.box.value = "∞" if value == math.inf else f"{value:.6g}"
        if isinstance(self.slider, Slider):
            self.slider.show(value)
        elif value == math.inf:
            self.slider.value = self.slider.max
        else:
            self.slider.max = max(self.slider.max, value + self._endless)
            self.slider.min, self.slider.value = min(self.slider.min, value), value


def label_of(address: str) -> str:
    """What the sliders and the map call an address."""
    name, _, symbol = address.removesuffix("]").partition("[")
    if name == "repeat_probability":
        return f"p{subscript(int(symbol))}"
    return f"{name[:3]} {symbol}s" if name in ("min_repeats", "max_repeats") else address


def shift_controls(
    view: View, symbol: int, on_change: Callable[[str, float], object]
) -> dict[str, Control]:
    """The three controls of one symbol, by address."""
    sliders = {
        f"min_repeats[{symbol}]": W.IntSlider(min=1, max=_LONGEST),
        f"max_repeats[{symbol}]": W.IntSlider(min=1, max=_LONGEST + 1),
        f"repeat_probability[{symbol}]": Slider(0, 0, 1),
    }

    def control(address: str, slider: W.Widget) -> Control:
        slider.tooltip, endless = address, address.startswith("max")
        return Control(view, label_of(address), slider, partial(on_change, address), endless)

    return {address: control(address, slider) for address, slider in sliders.items()}


def pushed(shift: RepetitionShift, address: str, value: float) -> RepetitionShift:
    """The shift with one number changed. A minimum pushes its maximum along, and the reverse."""
    name, (symbol,) = shift.locate(address)
    changes = {address: value}
    if name == "min_repeats" and np.isfinite(value):
        changes[f"max_repeats[{symbol}]"] = max(value, shift.max_repeats[symbol])
    elif name == "max_repeats" and value >= 1:
        changes[f"min_repeats[{symbol}]"] = min(value, shift.min_repeats[symbol])
    return shift.replace(changes)


class Pages(W.VBox):
    """One of several pages, under a row of buttons. A page is built when it is first shown."""

    def __init__(self, view: View, makers: dict[str, Callable[[], W.Widget]]) -> None:
        self._makers = makers
        self.built: dict[str, Any] = {}
        self.chooser = W.ToggleButtons(options=list(makers)).add_class("pw-chooser")
        self.parts: list[W.Widget] = []
        super().__init__()
        view.watch(self.chooser, lambda: self.show(self.chooser.value))
        self.show(self.chooser.value)

    @property
    def page(self) -> W.Widget:
        return self.built[self.chooser.value]

    def show(self, name: str) -> None:
        self.chooser.value = name
        if name not in self.built:
            self.built[name] = self._makers[name]()
            self.parts.append(self.built[name])
        self.children = (self.chooser, self.page)
