"""The loss over two parameters, with the bifurcation curves and descents on top."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import MAX_RESOLUTION, interval, whole_number
from plrnn_widgets.dynamics.curves import BifurcationCurves
from plrnn_widgets.dynamics.regions import MAX_PERIOD
from plrnn_widgets.models.addresses import cell_centres, read_plane
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.results import counted
from plrnn_widgets.training import Landscape, Trainer, TrainingRun
from plrnn_widgets.training.forcing import read_interval, read_strength
from plrnn_widgets.training.landscape import LossPlane
from plrnn_widgets.training.settings import Settings
from plrnn_widgets.training.trials import Trials
from plrnn_widgets.widgets.base import Note, View, controls, row
from plrnn_widgets.widgets.canvas import Key
from plrnn_widgets.widgets.curve_layer import CurveLayer
from plrnn_widgets.widgets.landscape_picture import (
    DECADES,
    loss_range,
    preview_keys,
    shaded,
    stability_edges,
    stages,
)
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.palette import GREY, INK
from plrnn_widgets.widgets.runner import SCREEN, rest
from plrnn_widgets.widgets.scan_controls import AxisChoosers, differs_only_in
from plrnn_widgets.widgets.sliders import Slider, natural_range

_PATH = "#FF5A1F"  # stands out from the ramp in both themes
_MOST_DESCENTS = 8
_FRAMES, _FRAME = 15, 0.2  # of a descent: their least number, and the most seconds of each


class LossLandscape(View):
    """The loss over two parameters, under the bifurcation curves of the free-running model.

    The α slider shows the cliffs smoothing out, most plainly in the cross-section through the
    marker. Dragging the marker sets the model. A click trains the two parameters from that point,
    with the `descent` settings of `train`, and draws the path. `max_period=0` draws no curves.
    The `resolution` is 256 by default, or as much as a large network affords in a few seconds.

    `result` is the `Landscape`, `curves` the bifurcation curves and `descents` the training runs.

    >>> teacher = pw.examples.skew_tent()
    >>> view = pw.LossLandscape(teacher, teacher.orbit(0, 50), ("a_l", -1, 1), ("a_r", -4, 1))
    >>> view.alpha.value = 0.5
    >>> view.descend(0.5, -1)
    >>> view.wait()
    >>> round(view.live.model.a_l, 2), round(view.live.model.a_r, 2)
    (0.2, -2.0)
    """

    def __init__(
        self, model: Any, data: ArrayLike, x: Any = None, y: Any = None,
        teacher_forcing: float = 0.0, *, max_period: int = 4, resolution: int | None = None,
        inputs: ArrayLike | None = None, forcing_interval: int = 1,
        descent: dict[str, Any] | None = None,
    ) -> None:  # fmt: skip
        super().__init__(model, "Loss landscape")
        model = require_model(self.live.model)
        self._data, every = data, read_interval(forcing_interval)
        self._task: dict[str, Any] = {"inputs": inputs, "forcing_interval": every}
        self._typical = float(np.mean(Trials.of(model, data, inputs).observations() ** 2)) or 1.0
        self.max_period = whole_number("max_period", max_period, 0, MAX_PERIOD)
        if resolution is not None:
            resolution = whole_number("resolution", resolution, 2, MAX_RESOLUTION)
        self._resolution = resolution
        self._descent = dict(descent or {})
        Settings.of(self._descent)
        self.curves: BifurcationCurves | None = None
        self._scale: list[Key] = []
        self.descents: list[TrainingRun] = []
        self._descending = False
        self._scanned: Model | None = None

        self.alpha = Slider(read_strength(teacher_forcing), 0, 1, description="α")
        self.alpha.layout.flex = "1 1 160px"
        self._alpha_text, self.note = Note(), Note()
        self.plot, self.section_plot = self.canvas("", "", 340), self.canvas("", "loss", 340, True)
        self.plot.layout.flex = "3 1 340px"
        self._raster, self._curve_layer = self.plot.raster(pixelated=False), CurveLayer(self.plot)
        self._cut = self.plot.curves(INK, 1, "dotted", opacity=0.6)
        self.paths, self._starts = self.plot.curves(_PATH, 2.5), self.plot.points(_PATH, 35)
        self.marker = self.plot.handle(self._moved)
        self._unforced, self.section = (
            self.section_plot.curves(GREY, 1.5),
            self.section_plot.curves(INK, 2),
        )
        self._here = self.section_plot.curves(INK, 1, "dotted", opacity=0.6)
        clear = self.button("Clear paths", self.clear)
        self.choosers = AxisChoosers(self, self.plot, "xy", self.set_axes)
        self.arrange(
            controls(self.alpha, self._alpha_text, self.choosers, clear),
            row(self.plot, self.section_plot),
            self.note,
        )
        self.set_axes(x, y)
        self.plot.on_click(self.descend)
        self.plot.on_view(self._redraw)
        self.plot.on_hover(self._describe)
        self.watch(self.alpha, self._alpha_changed)
        self.watch(self.live, self._model_changed, "model")

    def set_axes(self, x: Any = None, y: Any = None) -> None:
        """Show other parameters. Each axis is `(address, low, high)`, or an address alone."""
        model = self.live.model
        named = [axis[0] if isinstance(axis, tuple | list) and axis else axis for axis in (x, y)]
        spare = (a for name in model.parameters for a in model.addresses(name) if a not in named)
        axes = [next(spare) if axis is None else axis for axis in (x, y)]
        axes = [
            (a, *natural_range(model, str(model.locate_number(a)))) if isinstance(a, str) else a
            for a in axes
        ]
        read = read_plane(axes[0], axes[1], model, (2, 2))
        limits = [
            interval(f"the range of {address}", axis[1:] if len(axis) == 3 else (v.min(), v.max()))
            for axis, (address, v) in zip(axes, read, strict=True)
        ]
        with SCREEN:
            self.choosers.show(read[0].address, read[1].address)
            self.plot.set_labels(*self.addresses)
            self.plot.set_view(limits[0], limits[1])
            self._scanned = None
            self._model_changed()

    @property
    def addresses(self) -> tuple[str, ...]:
        return self.choosers.addresses

    def descend(self, x: float, y: float) -> None:
        """Train the two parameters from (x, y), as a click does."""
        with SCREEN:
            start = self.live.model.replace(dict(zip(self.addresses, (x, y), strict=True)))
            frozen = {name: np.ones(shape) for name, shape in start.shapes.items()}
            for name, entry in map(start.locate, self.addresses):
                frozen[name][entry] = 0
            rate = 0.015 * np.sqrt(np.diff(self.plot.view).prod())
            settings: dict[str, Any] = {
                "updates": 300,
                "learning_rate": (rate, rate, rate, rate / 20),
                "sequence_length": 10**9,
            }
            settings |= self._descent | self._task | {"teacher_forcing": self.alpha.value}
            trainer = Trainer(start, self._data, frozen=frozen, **settings)
            earlier = self.descents[1 - _MOST_DESCENTS :]

            def job() -> Iterator[TrainingRun]:
                yield trainer.run
                while trainer.status == "paused":
                    trainer.advance(1 + trainer.settings.updates // _FRAMES, _FRAME)
                    yield trainer.run
                    rest(0.05)

            def draw(run: TrainingRun) -> None:
                self.descents = [*earlier, run]
                self._descending = True
                self._show_descents()
                self.live.model = run.model
                if run.status != "paused":
                    self._end_descent()

            self.request(job, draw, "descent")

    def clear(self) -> None:
        """Forget the descents."""
        with SCREEN:
            self._end_descent()
            self.descents = []
            self._show_descents()

    def _end_descent(self) -> None:
        """Stop descending, and let the section sharpen."""
        self.cancel("descent")
        if self._descending:
            self._descending = False
            self._request_section()

    def _moved(self, x: float, y: float) -> None:
        self._end_descent()
        self.live.set(dict(zip(self.addresses, (x, y), strict=True)))

    def _model_changed(self) -> None:
        model = self.live.model
        if self.choosers.outdated:
            self.set_axes()
            return
        self.marker.show(*(model[address] for address in self.addresses))
        if not differs_only_in(self.addresses, model, self._scanned):
            self._scanned, (across, up) = model, self.addresses
            trials = Trials.of(model, self._data, self._task["inputs"])
            self._plane = LossPlane(model, trials, (across, up), self._task["forcing_interval"])
            self.clear()
            self._redraw()
        else:
            self._request_section()

    def _alpha_changed(self) -> None:
        plane, (xlim, ylim), alpha = self._plane, self.plot.view, self.alpha.value
        self._alpha_text.show(f"{alpha:.3f}")

        def job() -> Iterator[tuple[Landscape, int | None]]:
            for count, steps in stages(plane, self._resolution, axes=2):
                x, y = cell_centres(*xlim, count), cell_centres(*ylim, count)
                yield plane.landscape(x, y, alpha, steps), steps

        self.request(job, lambda found: self._paint(found[0], found[1], xlim, ylim))
        self._request_section()

    def _redraw(self) -> None:
        self._alpha_changed()
        model, (x, y) = self.live.model, self.choosers.spans
        self._show_curves(None)

        def job() -> Iterator[BifurcationCurves]:
            rest(0.15)
            yield stability_edges(model, x, y, self.max_period)

        if self.max_period and model.piecewise_linear:
            self.request(job, self._show_curves, "curves")

    def _request_section(self) -> None:
        plane, (across, up), alpha = self._plane, self.choosers.spans, self.alpha.value
        x, y = (self.live.model[address] for address in self.addresses)
        self._cut.show([[[across[1], y], [across[2], y]]])
        descending = self._descending

        def job() -> Iterator[tuple[list[Landscape], int | None]]:
            for count, steps in stages(plane, self._resolution, axes=1):
                line = cell_centres(*across[1:], count), np.array([y])
                yield [plane.landscape(*line, a, steps) for a in sorted({0.0, alpha})], steps
                if descending and steps is not None:
                    return  # the next frame brings a preview again, so anything finer would blink

        def draw(found: tuple[list[Landscape], int | None]) -> None:
            cuts, steps = found
            low, high = loss_range(cuts[-1].loss, self._typical * 100, DECADES + 2)
            lines = [
                np.column_stack([c.x, np.clip(c.loss[0], low / 1e3, high * 1e3)]) for c in cuts
            ]
            self.section_plot.set_labels(f"{across[0]}, at {up[0]} = {y:.3g}", "loss")
            self.section_plot.set_view(across[1:], (low, high))
            self._unforced.show(lines[:-1])
            self.section.show(lines[-1:])
            self._here.show([[[x, low], [x, high]]])
            keys = [Key("α = 0", GREY, "―"), Key(f"α = {alpha:g}", INK, "―")]
            self.section_plot.set_legend([*keys[-len(cuts) :], *preview_keys(steps)])

        self.request(job, draw, "section")

    def _paint(self, landscape: Landscape, steps: int | None, xlim: Range, ylim: Range) -> None:
        self.result = landscape
        bands, colours, scale = shaded(landscape.loss, self._typical)
        self._raster.show(bands, colours, xlim, ylim)
        self._scale = [*scale, *preview_keys(steps)]
        self._show_legend()

    def _show_curves(self, curves: BifurcationCurves | None) -> None:
        self.curves = curves
        self._curve_layer.show(curves or [])
        self._show_legend()

    def _show_legend(self) -> None:
        self.plot.set_legend([*self._scale, *self._curve_layer.keys])

    def _show_descents(self) -> None:
        paths = [np.column_stack([run.values(a) for a in self.addresses]) for run in self.descents]
        self.paths.show(paths)
        self._starts.show([path[0] for path in paths])
        self._describe(None)

    def _describe(self, point: tuple[float, float] | None) -> None:
        if point is not None and self.result is not None:
            column, line = (
                np.abs(self.result.x - point[0]).argmin(),
                np.abs(self.result.y - point[1]).argmin(),
            )
            place = ", ".join(f"{a} = {v:.3g}" for a, v in zip(self.addresses, point, strict=True))
            self.note.show(f"{place}: loss {self.result.loss[line, column]:.3g}")
        elif not self.descents:
            self.note.show("Click to start a descent. Drag the marker to set the model.")
        elif (run := self.descents[-1]).status == "diverged":
            updates = counted(len(run.losses), "update")
            self.note.show(f"The descent overflowed after {updates}. Try a larger α.")
        elif not len(run.losses):
            self.note.show("Descending…")
        else:
            updates = counted(len(run.losses), "update")
            fall = f"from {run.losses[0]:.3g} to {run.losses[-1]:.3g} in {updates}"
            self.note.show(f"Descent at α = {run.forcing[0]:g}: the loss went {fall}.")

    def settings(self) -> dict[str, Any]:
        x, y = self.choosers.spans
        extra = (
            {"forcing_interval": self._task["forcing_interval"]}
            if self._task["forcing_interval"] > 1
            else {}
        )
        extra |= {"descent": self._descent} if self._descent else {}
        return {
            "x": x,
            "y": y,
            "teacher_forcing": self.alpha.value,
            "max_period": self.max_period,
            **extra,
        }

    def code(self) -> str:
        inputs = {} if self._task["inputs"] is None else {"inputs": "inputs"}
        return self._call(self.live.code(), "data", **inputs)
