"""SCYFI's search for a fixed point of a planar network, one solve at a time."""

from typing import Any

import ipywidgets as W
import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import interval, real_array, whole_number
from plrnn_widgets.dynamics.cycle import Patterns, spell
from plrnn_widgets.dynamics.plane import Plane
from plrnn_widgets.dynamics.scyfi import ScyfiTrace, scyfi_trace
from plrnn_widgets.models.addresses import cell_centres
from plrnn_widgets.models.base import require_model
from plrnn_widgets.models.form import Form
from plrnn_widgets.widgets.base import Note, View, controls
from plrnn_widgets.widgets.canvas import Key
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.palette import CLEAR, GREY, INK, faded, period_colour
from plrnn_widgets.widgets.portrait_geometry import borders
from plrnn_widgets.widgets.runner import SCREEN

_CELLS = 400
_REGION, _POINT = period_colour(2), period_colour(1)
_FOUND = "gives {point}, which lies in region {region}. "
_VERDICTS = {
    "virtual": _FOUND + "It is virtual, so assume that region next.",
    "idle": _FOUND + "The unit that differs sends nothing, so the next solve confirms this point.",
    "cycle": _FOUND + "That is the region assumed, so this is a real fixed point.",
    "border": "gives {point}, which lies on a border of that region, so it is a real fixed point.",
    "loop": _FOUND + "That region was tried before, so the walk would loop for ever.",
    "singular": "has no single solution, so the walk ends.",
    "gave up": _FOUND + "The walk has used up its solves.",
}


class ScyfiStepper(View):
    """Click to start SCYFI in a region, then step through its solves. `result` is the trace.

    >>> stepper = pw.ScyfiStepper(pw.examples.lozi(), start=[1, 0])
    >>> stepper.wait()
    >>> stepper.result
    ScyfiTrace(1 solve, cycle)
    """

    def __init__(
        self,
        model: Any,
        start: ArrayLike = (0, 0),
        xlim: Range = (-3, 3),
        ylim: Range = (-3, 3),
        solve: int = 1,
    ) -> None:
        super().__init__(model, "SCYFI, step by step")
        self.plot = self.canvas("z₁", "z₂", height=360)
        self.plot.set_view(interval("xlim", xlim), interval("ylim", ylim))
        self.plot.layout.max_width = "640px"
        self._region = self.plot.raster(pixelated=False)
        self._borders = self.plot.curves(GREY, width=1.2, style="dashed")
        self._path = self.plot.curves()
        self._start = self.plot.points(marker="diamond")
        self.virtual = self.plot.points(_POINT, size=90, filled=False)
        self.real = self.plot.points(_POINT, size=130)
        self._numbers = self.plot.texts(size=14, align="start")
        self.plot.set_legend(
            [
                Key("start", INK, "◆"),
                Key("region assumed", _REGION),
                Key("virtual", _POINT, "○"),
                Key("real fixed point", _POINT, "●"),
            ]
        )
        self.solve = W.IntSlider(1, min=1, max=1, description="solve")
        self._next = self.button(
            "Next solve", lambda: setattr(self.solve, "value", self.solve.value + 1)
        )
        self.note = Note(lines=2)
        self.arrange(controls(self._next, self.solve), self.plot, self.note)
        self._first_solve = whole_number("solve", solve)
        self.start_at(start)
        self.plot.on_click(lambda x, y: self.start_at([x, y]))
        self.plot.on_view(self._draw)
        self.watch(self.solve, self._draw)
        self.watch(self.live, lambda: self.start_at(self.start), "model")

    def start_at(self, point: ArrayLike) -> None:
        """Begin in the region of this point, as a click does."""
        model = require_model(self.live.model, piecewise_linear=True)
        if model.size != 2:
            raise ValueError(f"expected a model of two units, got {model!r}")
        with SCREEN:
            self.start = real_array("start", point, (2,))
            pattern = model.form.arguments(self.start[None]) > 0
            self.request(lambda: [scyfi_trace(model, start=pattern)], self._show)

    def settings(self) -> dict[str, Any]:
        xlim, ylim = self.plot.view
        return {"start": self.start.tolist(), "xlim": xlim, "ylim": ylim, "solve": self.solve.value}

    def _show(self, trace: ScyfiTrace) -> None:
        self.result = trace
        with self.quietly():
            self.solve.max = len(trace)
            self.solve.value, self._first_solve = self._first_solve, 1
        self._draw()

    def _draw(self) -> None:
        if self.result is None:
            return
        trace, count, form = self.result, self.solve.value, self.result.model.form
        xlim, ylim = self.plot.view
        self._borders.show(list(borders(trace.model, Plane.of_units(2), xlim, ylim)))
        inside = _region(form, trace.patterns[count - 1, 0], xlim, ylim)
        self._region.show(inside, [CLEAR, faded(_REGION)], xlim, ylim)
        points, last = trace.points[:count, 0], count == len(trace)
        lands = form.arguments(points) > 0
        real = ((lands == trace.patterns[:count, 0]) | ~form.W1.any(axis=0)).all(axis=1)
        real[-1] |= last and trace.outcome == "cycle"
        self._start.show(self.start)
        self._path.show([np.vstack([self.start, points])])
        self.virtual.show(points[~real])
        self.real.show(points[real])
        self._numbers.show(
            points + 0.02 * np.ptp([xlim, ylim], axis=1), texts=[str(i + 1) for i in range(count)]
        )
        self._next.disabled = last

        outcome = trace.outcome if last else "idle" if real[-1] else "virtual"
        if outcome == "cycle" and (lands[-1] != trace.patterns[count - 1, 0]).any():
            outcome = "border"
        point = f"({points[-1, 0]:.2f}, {points[-1, 1]:.2f})"
        verdict = _VERDICTS[outcome].format(point=point, region=spell(lands[-1:])[0])
        low, high = np.transpose([xlim, ylim])
        if ((points[-1] < low) | (points[-1] > high)).any():
            verdict += " The point is outside the view: scroll to zoom, drag to pan."
        self.note.show(f"Solve {count}: region {trace.itineraries[count - 1]} {verdict}")


def _region(form: Form, pattern: Patterns, xlim: Range, ylim: Range) -> Patterns:
    """The cells [y, x] with this on/off pattern. It is convex, so each row holds one interval."""
    x, y = cell_centres(*xlim, _CELLS), cell_centres(*ylim, _CELLS)
    sending = form.W1.any(axis=0)  # the others draw no border
    W2, pattern = form.W2[sending], pattern[sending]
    slopes, offsets = W2[:, 0], np.outer(y, W2[:, 1]) + form.h2[sending]
    level, rising = slopes == 0, (slopes > 0) == pattern
    crossings = -offsets / np.where(level, 1, slopes)
    low = crossings.max(axis=1, where=~level & rising, initial=-np.inf, keepdims=True)
    high = crossings.min(axis=1, where=~level & ~rising, initial=np.inf, keepdims=True)
    met = ((offsets > 0) == pattern).all(axis=1, where=level, keepdims=True)
    return np.asarray(met & (low < x) & (x < high))
