"""The loss over two parameters, with the bifurcation curves and descents on top."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import MAX_RESOLUTION, whole_number
from plrnn_widgets.dynamics.curves import BifurcationCurves
from plrnn_widgets.dynamics.regions import MAX_PERIOD
from plrnn_widgets.models.addresses import cell_centres
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.results import counted
from plrnn_widgets.training import Landscape, Trainer, TrainingRun
from plrnn_widgets.training.forcing import read_interval, read_strength
from plrnn_widgets.training.landscape import LossPlane
from plrnn_widgets.training.settings import Settings
from plrnn_widgets.training.trials import Trials
from plrnn_widgets.widgets.base import Note, controls, row
from plrnn_widgets.widgets.canvas import Key
from plrnn_widgets.widgets.curve_layer import CurveLayer
from plrnn_widgets.widgets.landscape_picture import (
    DECADES,
    LossPicture,
    loss_range,
    pictures,
    preview_keys,
    stages,
)
from plrnn_widgets.widgets.palette import GREY, INK, PATH
from plrnn_widgets.widgets.region_stages import edges_alone
from plrnn_widgets.widgets.runner import SCREEN, rest
from plrnn_widgets.widgets.scan_view import ScanView
from plrnn_widgets.widgets.sliders import Slider

_MOST_DESCENTS = 8
_FRAMES, _FRAME = 15, 0.2  # of a descent: their least number, and the most seconds of each


class LossLandscape(ScanView):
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
        super().__init__(model, "Loss landscape", "xy", 340)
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

        self.alpha = Slider(read_strength(teacher_forcing), 0, 1, description="α")
        self.alpha.layout.flex = "1 1 160px"
        self._alpha_text, self.note = Note(), Note()
        self.section_plot = self.canvas("", "loss", 340, log_y=True)
        self.plot.layout.flex = "3 1 340px"
        self._raster, self._curve_layer = self.plot.raster(pixelated=False), CurveLayer(self.plot)
        self._cut = self.plot.curves(INK, 1, "dotted", opacity=0.6)
        self.paths, self._starts = self.plot.curves(PATH, 2.5), self.plot.points(PATH, 35)
        self.marker = self.plot.handle(self._move)
        self._unforced = self.section_plot.curves(GREY, 1.5)
        self.section = self.section_plot.curves(INK, 2)
        self._here = self.section_plot.curves(INK, 1, "dotted", opacity=0.6)
        clear = self.button("Clear paths", self.clear)
        self.arrange(
            controls(self.alpha, self._alpha_text, self._choices, clear),
            row(self.plot, self.section_plot),
            self.note,
        )
        self.set_axes(x, y)
        self.plot.on_click(self.descend)
        self.plot.on_view(self._redraw)
        self.watch(self.alpha, self._request_loss)
        self._link()

    def set_axes(self, x: Any = None, y: Any = None) -> None:
        """Show other parameters. Each axis is `(address, low, high)`, or an address alone."""
        with SCREEN:
            self._show_axes(x, y)
            self._start()

    def descend(self, x: float, y: float) -> None:
        """Train the two parameters from (x, y), as a click does."""
        with SCREEN:
            start = self.live.model.replace(self._changes((x, y)))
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

    def _usual_addresses(self, model: Model) -> list[str]:
        """The first two, which belong to observed units and so matter to the loss."""
        addresses = (address for name in model.parameters for address in model.addresses(name))
        return list(itertools.islice(addresses, 2))

    def _move(self, *point: float) -> None:
        self._end_descent()
        super()._move(*point)

    def _show_point(self) -> None:
        self.marker.show(*self._point)
        self._request_section()

    def _scan(self) -> None:
        model, (across, up) = self.live.model, self.addresses
        trials = Trials.of(model, self._data, self._task["inputs"])
        self._plane = LossPlane(model, trials, (across, up), self._task["forcing_interval"])
        self.clear()
        self._redraw()

    def _request_loss(self) -> None:
        arguments = self._plane, self.plot.view, self.alpha.value, self._resolution, self._typical
        self._alpha_text.show(f"{self.alpha.value:.3f}")
        self.request(lambda: pictures(*arguments), self._paint)
        self._show_point()

    def _redraw(self) -> None:
        self._request_loss()
        model, (x, y) = self.live.model, self.spans
        self._show_curves(None)

        def job() -> Iterator[BifurcationCurves]:
            rest(0.15)
            yield from edges_alone(model, x, y, self.max_period)

        if self.max_period and model.piecewise_linear:
            self.request(job, self._show_curves, "curves")
        else:
            self.cancel("curves")

    def _request_section(self) -> None:
        plane, (across, up), alpha = self._plane, self.spans, self.alpha.value
        x, y = self._point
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
            losses = np.concatenate([cut.loss for cut in cuts])
            low, high = loss_range(losses, self._typical * 100, DECADES + 2)
            lines = [
                np.column_stack([c.x, np.clip(c.loss[0], low / 1e3, high * 1e3)]) for c in cuts
            ]
            self.section_plot.set_labels(f"{across[0]}, at {up[0]} = {y:.3g}", "loss")
            self.section_plot.set_view(across[1:], (low, high))
            self._unforced.show(lines[:-1])
            self.section.show(lines[-1:])
            self.section_plot.set_notice("The loss explodes" * bool(losses.min() > high))
            self._here.show([[[x, low], [x, high]]])
            keys = [Key("α = 0", GREY, "―"), Key(f"α = {alpha:g}", INK, "―")]
            self.section_plot.set_legend([*keys[-len(cuts) :], *preview_keys(steps)])

        self.request(job, draw, "section")

    def _paint(self, picture: LossPicture) -> None:
        self.result, self._scale = picture.landscape, picture.keys
        self._raster.show(picture.bands, picture.colours, *picture.view)
        self.plot.set_notice("The loss explodes everywhere. Try a larger α." * picture.explodes)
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
        self._hover(None)

    def _describe(self) -> None:
        if (point := self._pointer) is not None and self.result is not None:
            column = np.abs(self.result.x - point[0]).argmin()
            line = np.abs(self.result.y - point[1]).argmin()
            self.note.show(f"{self._spell(point)}: loss {self.result.loss[line, column]:.3g}")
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
        (x, y), every = self.spans, self._task["forcing_interval"]
        chosen = {
            "x": x,
            "y": y,
            "teacher_forcing": self.alpha.value,
            "max_period": self.max_period,
        }
        optional = {
            "resolution": self._resolution,
            "forcing_interval": every > 1 and every,
            "descent": self._descent,
        }
        return chosen | {name: value for name, value in optional.items() if value}

    def code(self) -> str:
        inputs = {} if self._task["inputs"] is None else {"inputs": "inputs"}
        return self._call(self.live.code(), "data", **inputs)
