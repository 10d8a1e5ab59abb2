"""The multipliers of cycles around the unit circle, and around the triangle of stability."""

from collections.abc import Callable

import ipywidgets as W
import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.cycle import Cycle
from plrnn_widgets.widgets.base import View
from plrnn_widgets.widgets.canvas import Canvas
from plrnn_widgets.widgets.palette import GREY, INK, period_colour

_MAX_MARKS = 300
_ROOMY = 50  # more marks than this are drawn smaller
_FRAME = 1.125  # the view's size relative to where marks are pinned


class MultiplierCharts(W.HBox):
    """`circle`, and for a planar map `triangle`. A click passes the nearest cycle, or None."""

    def __init__(self, view: View, on_click: Callable[[Cycle | None], object]) -> None:
        super().__init__()
        self.add_class("pw-squares")
        self.circle = Chart(view.canvas("Re λ", "Im λ"), (1.6, 1.6), on_click)
        turn = np.linspace(0, 2 * np.pi, 97)
        self.circle.outline.show([np.column_stack([np.cos(turn), np.sin(turn)])])
        self.triangle = Chart(view.canvas("trace", "determinant"), (3.0, 2.0), on_click)
        self.triangle.outline.show([[[0, -1], [2, 1], [-2, 1], [0, -1]]])
        traces = np.linspace(-2, 2, 41)
        self.triangle.guides.show([np.column_stack([traces, traces**2 / 4])])
        self.parts = [self.circle.canvas, self.triangle.canvas]

    def show(self, cycles: list[Cycle], chosen: Cycle | None, planar: bool) -> None:
        share = max(1, _MAX_MARKS // max(1, len(cycles)))
        spectra = [c.multipliers[: _MAX_MARKS if c is chosen else share] for c in cycles]
        self.circle.show(cycles, [np.column_stack([s.real, s.imag]) for s in spectra], chosen)
        planar &= all(len(spectrum) == 2 for spectrum in spectra)
        if planar:
            with np.errstate(all="ignore"):
                places = [np.array([[s.sum(), s.prod()]]).real for s in spectra]
            self.triangle.show(cycles, places, chosen)
        self.children = self.parts[: 1 + planar]


class Chart:
    """Marks for cycles around an outline. Those too far out are pinned to the frame as diamonds."""

    def __init__(
        self, canvas: Canvas, reach: tuple[float, float], on_click: Callable[[Cycle | None], object]
    ) -> None:
        self.canvas, self.reach = canvas, np.array(reach)
        canvas.height = 410  # about square in an exported figure
        canvas.figure.layout.height = "calc(100cqw - 76px)"  # a square plot, given the margins
        canvas.set_view(*(_FRAME * np.outer(reach, [-1, 1])))
        axes = [[[-reach[0], 0], [reach[0], 0]], [[0, -reach[1]], [0, reach[1]]]]
        canvas.curves(GREY, width=1, opacity=0.35).show(axes)
        self.guides = canvas.curves(GREY, width=1.2, style="dashed")
        self.pinned = canvas.points(filled=False, marker="diamond")
        self.unstable = canvas.points(filled=False)
        self.stable = canvas.points()
        self.outline = canvas.curves(INK)
        self.rings = canvas.points(size=240, filled=False)
        self._owners: list[Cycle] = []
        self._places = np.zeros((0, 2))
        canvas.on_click(lambda x, y: on_click(self.nearest(x, y)))

    def show(self, cycles: list[Cycle], places: list[Floats], chosen: Cycle | None) -> None:
        self._owners = [c for c, marks in zip(cycles, places, strict=True) for _ in marks]
        points = np.nan_to_num(np.concatenate([np.zeros((0, 2)), *places]))
        excess = np.abs(points / self.reach).max(axis=1, initial=1)
        self._places = points / excess[:, None]
        colours = np.array([period_colour(cycle.period) for cycle in self._owners], dtype=str)
        stable = np.array([cycle.stable for cycle in self._owners], dtype=bool)
        far, crowding = excess > 1, 1 + len(points) // _ROOMY
        for layer, mask, size in (
            (self.pinned, far, 45),
            (self.unstable, ~far & ~stable, 45),
            (self.stable, ~far & stable, 55),
        ):
            layer.mark.default_size = max(22, size // crowding)
            if not layer.mark.fill:  # a small ring must stay open
                layer.mark.stroke_width = 2 if crowding == 1 else 0.8
            layer.show(self._places[mask], colours[mask].tolist())
        self.rings.show(self._places[[cycle is chosen for cycle in self._owners]][:12])

    def nearest(self, x: float, y: float) -> Cycle | None:
        distances = np.hypot(*((self._places - [x, y]) / self.reach).T)
        return self._owners[distances.argmin()] if distances.min(initial=1) < 0.15 else None
