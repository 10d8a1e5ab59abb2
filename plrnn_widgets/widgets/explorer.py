"""`explore`: the right linked views for any model, in one line."""

from typing import Any

import ipywidgets as W
import numpy as np

import plrnn_widgets as pw
from plrnn_widgets.models.base import Model
from plrnn_widgets.widgets.base import View, row
from plrnn_widgets.widgets.portrait import PhasePortrait
from plrnn_widgets.widgets.scan_controls import structure
from plrnn_widgets.widgets.sliders import ParameterSliders
from plrnn_widgets.widgets.suggestions import telling_parameters

# By public name, so that only the one on show is imported.
_SIDE_VIEWS = {
    "Stability": "StabilityPlane",
    "Bifurcations": "BifurcationDiagram",
    "Cycles": "CycleInspector",
}


class Explorer(View):
    """`sliders`, a `portrait` and a `side` view, which `chooser` swaps, on one LiveModel."""

    def __init__(self, model: Any, side: str | None = None) -> None:
        super().__init__(model, "")
        current = self.live.model
        choices = list(_SIDE_VIEWS)[0 if current.piecewise_linear else 1 :]
        if side is None:
            side = choices[0] if current.size <= 2 else "Cycles"
        if side not in choices:
            raise ValueError(f"side must be one of {choices}, got {side!r}")
        self.sliders, self.portrait = ParameterSliders(self.live), PhasePortrait(self.live)
        for address in telling_parameters(current)[:2]:  # the side views' first axes
            self.sliders.add(address)
        self.chooser = W.ToggleButtons(options=choices, value=side).add_class("pw-chooser")
        self.side: Any = None
        self._remembered: dict[str, tuple[Any, dict[str, Any]]] = {}
        self._row = row()
        self.arrange(self._row)
        self._header.children = (
            *self._header.children[:2],
            self.chooser,
            *self._header.children[2:],
        )
        self._show_side()
        self.watch(self.chooser, self._show_side)

    def _show_side(self) -> None:
        """A view that is not on show is closed, so that it costs nothing while a slider moves."""
        name, old = _SIDE_VIEWS[self.chooser.value], self.side
        fitted, settings = self._remembered.pop(name, (None, {}))
        now = structure(self.live.model)
        self.side = getattr(pw, name)(self.live, **(settings if fitted == now else {}))
        self._row.children = (self.sliders, self.portrait, self.side)
        if old is not None:
            self._remembered[type(old).__name__] = now, old.settings()
            old.close()

    @property
    def result(self) -> Any:
        return self.portrait.result

    def code(self) -> str:
        return f"pw.explore({self.live.code()}, side={self.chooser.value!r})"


def explore(model: Any, side: str | None = None) -> View:
    """Linked views of a model: sliders, its phase portrait, and one more at the side.

    `side` is "Stability" (the default for one or two ReLU units), "Bifurcations" or "Cycles". A
    network's input is held at zero, with sliders to change it. A switched system gets its
    `EchoIndexPanel`. The views are `.sliders`, `.portrait` and `.side`, and `.live` links them.

    >>> views = pw.explore(pw.examples.two_and_three_cycle())
    >>> views.live.set(h1=-0.7)
    >>> views.wait()
    >>> views.portrait.result.names
    ['fixed point L']
    """
    if isinstance(model, Model) and model.n_inputs:
        model = model.with_input(np.zeros(model.n_inputs))
    live = pw.LiveModel.of(model)
    return Explorer(live, side) if isinstance(live.model, Model) else pw.EchoIndexPanel(live)
