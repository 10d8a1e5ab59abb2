"""Sliders for a model's parameters."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets as W
import traitlets

from plrnn_widgets.checks import interval
from plrnn_widgets.models.addresses import Address, Addressable
from plrnn_widgets.widgets.base import View, controls, discard, set_visible
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.suggestions import natural_range

_MOST_BY_DEFAULT = 14
_MOST = 100


def _in_steps(rounding: Callable[[float], int]) -> Callable[[float, Any], int]:
    return lambda value, slider: rounding(round(value / slider.step, 6))


class Slider(W.FloatSlider):
    """A slider that Python can set to any number.

    A browser rounds a FloatSlider's value to its step and sends that back as if the user had moved
    it. This one counts whole steps in the browser, so nothing comes back.
    """

    _model_name = traitlets.Unicode("IntSliderModel").tag(sync=True)
    _view_name = traitlets.Unicode("IntSliderView").tag(sync=True)
    step = traitlets.CFloat(1).tag(sync=True, to_json=lambda *_: 1)
    min = traitlets.CFloat().tag(sync=True, to_json=_in_steps(math.floor))
    max = traitlets.CFloat().tag(sync=True, to_json=_in_steps(math.ceil))
    value = traitlets.CFloat().tag(
        sync=True,
        to_json=_in_steps(round),
        from_json=lambda steps, slider: float(f"{steps * slider.step:.15g}"),
    )

    def __init__(self, value: float, low: float, high: float, **look: Any) -> None:
        super().__init__(value, min=low, max=high, step=_step(low, high), readout=False, **look)

    def show(self, value: float) -> None:
        """Set the value, and widen the range if it lies outside."""
        with self.hold_sync():
            if not self.min <= value <= self.max:
                low, high = sorted([self.min, self.max, value])[::2]
                self.min, self.max, self.step = low, high, _step(low, high)
                self._states_to_send.update(["min", "max"])
            self.value = value


def _step(low: float, high: float) -> float:
    return 10.0 ** math.floor(math.log10((high - low) / 150))


class EntryPicker(W.HBox):
    """Chooses one number of a model by its parameter and indices. `address` names it."""

    def __init__(self, model: Addressable) -> None:
        self._shapes = model.shapes
        self.name = W.Dropdown(options=list(self._shapes), tooltip="Parameter")
        self.indices = [
            W.BoundedIntText(tooltip=tip, layout={"width": "54px"}) for tip in ("Row", "Column")
        ]
        super().__init__([self.name, *self.indices])
        self.add_class("pw-controls")
        self.name.observe(self._fit_indices, "value")
        self._fit_indices()

    def _fit_indices(self, _: Any = None) -> None:
        shape = self._shapes[self.name.value]
        for axis, index in enumerate(self.indices):
            set_visible(index, axis < len(shape))
            index.max = shape[axis] - 1 if axis < len(shape) else 0

    @property
    def address(self) -> str:
        used = self.indices[: len(self._shapes[self.name.value])]
        return str(Address(self.name.value, tuple(index.value for index in used)))


class _Row(W.HBox):
    """A slider and a box for a typed value. A value beyond the slider's range widens it."""

    def __init__(self, address: str, limits: Range) -> None:
        self.slider = Slider(limits[0], *limits, description=address)
        self.box = W.FloatText(step=None, tooltip=f"Type a value for {address}")
        super().__init__([self.slider, self.box])
        self.add_class("pw-slider")

    def show(self, value: float) -> None:
        self.slider.show(value)
        self.box.value = float(f"{value:.4g}")


class ParameterSliders(View):
    """A slider and a box for each chosen number of the model.

    `names` holds addresses ("a_l", "W[0,1]", or "h" for all its entries) or `(address, low, high)`.
    By default a small model shows every number, and a large one a few, with a picker for more.
    `sliders[address]` is the ipywidgets slider, and `result` the current model.

    >>> sliders = pw.ParameterSliders(pw.examples.skew_tent(), ["a_l", ("a_r", -6, 1)])
    >>> sliders.sliders["a_r"].value = -3
    >>> sliders.result
    SkewTentMap(a_l=0.2, a_r=-3, h=1)
    """

    def __init__(self, model: Any, names: str | Sequence[Any] | None = None) -> None:
        super().__init__(model, "Parameters")
        self.add_class("pw-sliders")
        self._rows: dict[str, _Row] = {}
        self._list, self._picker_slot = W.VBox(), W.VBox()
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._chosen = names is not None
        self.arrange(self._list, self._picker_slot, controls(self.button("Reset", self.live.reset)))
        for name in [names] if isinstance(names, str) else names or ():
            self.add(*([name] if isinstance(name, str) else name))
        self._follow()
        self.watch(self.live, self._follow, "model")

    @property
    def sliders(self) -> dict[str, W.FloatSlider]:
        return {address: row.slider for address, row in self._rows.items()}

    def add(self, address: str, *limits: float) -> None:
        """Add a slider for one number, or for each entry of an array, from `low` to `high`."""
        model = self.live.model
        given = interval(f"the range of {address}", limits) if limits else None
        new = [entry for entry in model.addresses(address) if entry not in self._rows]
        if len(self._rows) + len(new) > _MOST:
            raise ValueError(f"expected at most {_MOST} sliders, but {address} adds {len(new):,}")
        for entry in new:
            row = self._rows[entry] = _Row(entry, given or natural_range(model, entry))
            row.show(model[entry])
            for control in row.slider, row.box:
                self.watch(control, self._setter(entry, control))
        self._list.children = tuple(self._rows.values())
        for row in self._rows.values():
            row.slider.style.description_width = f"{max(map(len, self._rows)) + 0.5}ch"

    def _setter(self, address: str, control: W.Widget) -> Callable[[], None]:
        def set_value() -> None:
            try:
                self.live.set({address: control.value})
            finally:
                self._follow()

        return set_value

    def _follow(self) -> None:
        model = self.result = self.live.model
        shapes = model.shapes
        if shapes != self._shapes:
            self._rebuild(shapes)
        with self.quietly():
            for address, row in self._rows.items():
                row.show(model[address])

    def _rebuild(self, shapes: dict[str, tuple[int, ...]]) -> None:
        """Fit the controls to a model of another structure."""
        model, before, self._shapes = self.live.model, self._shapes, shapes
        for address in list(self._rows) if before else ():
            name = address.partition("[")[0]
            if before[name] != shapes.get(name):
                discard(self._rows.pop(address))
        self._list.children = tuple(self._rows.values())
        for old in self._picker_slot.children:
            discard(old)
        self._picker_slot.children = ()
        if self._chosen and self._rows:
            return
        small = sum(map(math.prod, shapes.values())) <= _MOST_BY_DEFAULT
        for name, shape in shapes.items():
            everything = small or (name == "s" and shape[0] <= 4)
            self.add(name if everything else str(Address(name, (0,) * len(shape))))
        if not small:
            self.picker = EntryPicker(model)
            add = self.button("", lambda: self.add(self.picker.address), icon="plus")
            add.tooltip = "Add a slider for this entry"
            self._picker_slot.children = (controls(self.picker, add),)

    def settings(self) -> dict[str, Any]:
        return {"names": [(address, s.min, s.max) for address, s in self.sliders.items()]}
