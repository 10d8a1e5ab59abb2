"""The phase portrait: its controls, the mouse, and the work that they ask for."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import ipywidgets as W
import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import MAX_RESOLUTION, interval, real_array, whole_number
from plrnn_widgets.dynamics.cycles import MAX_PERIOD
from plrnn_widgets.dynamics.fixed_points import virtual_fixed_points
from plrnn_widgets.dynamics.manifolds import saddle_manifolds
from plrnn_widgets.dynamics.plane import Plane, unit_name
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.widgets.base import Note, View, controls, set_visible
from plrnn_widgets.widgets.canvas import Key, padded_range
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.pace import Promptness
from plrnn_widgets.widgets.palette import category_colour
from plrnn_widgets.widgets.portrait_geometry import flatten, near_view
from plrnn_widgets.widgets.portrait_picture import PortraitPicture
from plrnn_widgets.widgets.portrait_scene import (
    Scene,
    basin_ladder,
    develop,
    glimpse,
    growing_orbit,
)
from plrnn_widgets.widgets.runner import SCREEN

_COMPONENTS = -1  # in the axis choosers, beside the units' numbers


class PhasePortrait(View):
    """Basins, attractors, cycles and borders in state space. A one-unit map gets a cobweb plot.

    Click to launch an orbit and drag its start; the wheel zooms and a drag pans. Stable cycles are
    filled and unstable ones, up to `max_period`, open. Beyond two units, states are projected on
    the two `units`, on a `plane`, or on principal components, and the basins lie on that slice.
    A switched system is shown under the constant input `symbol`.

    `result` is the `Basins` on show; `cycles`, `plane` and `orbit` hold the rest.

    >>> portrait = pw.PhasePortrait(pw.examples.two_and_three_cycle(), (-2, 2), (-2, 2))
    >>> portrait.launch([0.5, 0.5])
    >>> portrait.wait()
    >>> portrait.result.shares.round(2), portrait.orbit.shape
    (array([0.18, 0.82]), (61, 2))
    """

    def __init__(
        self,
        model: Any,
        xlim: Range | None = None,
        ylim: Range | None = None,
        *,
        units: tuple[int, int] | None = None,
        plane: Plane | None = None,
        resolution: int | None = None,
        max_period: int = 4,
        virtual: bool = False,
        manifolds: bool = False,
        start: ArrayLike | None = None,
        steps: int | None = None,
        symbol: int = 0,
    ) -> None:
        super().__init__(model, "Phase portrait")
        self.max_period = whole_number("max_period", max_period, 1, MAX_PERIOD)
        if resolution is not None:
            resolution = whole_number("resolution", resolution, 1, MAX_RESOLUTION // 2)
        self._resolution = resolution
        self._steps = None if steps is None else whole_number("steps", steps, 1, 20_000)
        symbol = whole_number("symbol", symbol, 0, getattr(self.live.model, "n_symbols", 1) - 1)
        size = _held(self.live.model, symbol).size
        if units is not None:
            Plane.of_units(size, *real_array("units", units, (2,)))
        if plane is not None and (not isinstance(plane, Plane) or plane.size != size or size < 3):
            raise ValueError(f"plane must slice this model's 3 or more units, got {plane!r}")
        xlim = None if xlim is None else interval("xlim", xlim)
        ylim = None if ylim is None else interval("ylim", ylim)
        self.start: Any = None if start is None else self._read_start(start, size)
        self.orbit: Any = None

        self.plot = self.canvas("", "", height=330)
        self.picture = PortraitPicture(self.plot)
        self.marker = self.plot.handle(self._launch_at)
        self.series = self.canvas("step t", "state", height=125)
        self._series_curves = self.series.curves()
        self.symbol = W.Dropdown(description="input", options=range(symbol + 1), value=symbol)
        self.axes = [W.Dropdown(description=name) for name in "xy"]
        self.virtual = W.Checkbox(virtual, description="virtual points", indent=False)
        self.manifolds = W.Checkbox(manifolds, description="manifolds", indent=False)
        fit = self.button("", self.fit, icon="expand", tooltip="Fit the view to the attractors")
        self._clear = self.button("", self.launch, icon="eraser", tooltip="Remove the orbit")
        self._note = Note()
        options = controls(self.symbol, *self.axes, self.virtual, self.manifolds, fit, self._clear)
        self.arrange(options, self.plot, self._note, self.series)

        self._restart(units, plane=plane, xlim=xlim, ylim=ylim)
        self.plot.on_view(self._view_moved)
        self.plot.on_click(self._launch_at)
        self.watch(self.live, self._model_changed, "model")
        self.watch(self.live, self._draw_highlight, "highlighted")
        self.watch(self.live, self._request_overlays, "highlighted")
        self.watch(self.symbol, self._model_changed)
        for control in self.axes:
            self.watch(control, self._axes_chosen)
        for control in self.virtual, self.manifolds:
            self.watch(control, self._request_overlays)

    @property
    def cycles(self) -> Any:
        return self._scene.cycles

    @property
    def plane(self) -> Any:
        return self._scene.plane

    def launch(self, start: ArrayLike | None = None) -> None:
        """Show the orbit of a state, as a click does. None removes it."""
        with SCREEN:
            self.start = None if start is None else self._read_start(start, self._scene.model.size)
            self._request_orbit()

    def zoom(self, xlim: Range, ylim: Range) -> None:
        """Show these limits, as the wheel and a drag do."""
        with SCREEN:
            self._develop(
                replace(self._scene, xlim=interval("xlim", xlim), ylim=interval("ylim", ylim))
            )

    def fit(self) -> None:
        """Choose the view afresh, around the current attractors."""
        with SCREEN:
            self._develop(replace(self._scene, plane=None, xlim=None, ylim=None))

    @staticmethod
    def _read_start(start: ArrayLike, size: int) -> Any:
        return real_array("start", np.atleast_1d(real_array("start", start)), (size,))

    def _restart(self, units: Any = None, **view: Any) -> None:
        """Fit the controls to the kind of model, and draw it."""
        symbols = getattr(self.live.model, "n_symbols", 0)
        symbol = min(self.symbol.value, max(0, symbols - 1))
        model = _held(self.live.model, symbol)
        if units is None and model.size <= 2:
            units = 0, 1
        with self.quietly():
            self.symbol.options, self.symbol.value = range(max(1, symbols)), symbol
            for number, chooser in enumerate(self.axes):
                names = [(unit_name(unit), unit) for unit in range(max(2, model.size))]
                chooser.options = [(f"PC {number + 1}", _COMPONENTS), *names]
                chooser.value = _COMPONENTS if units is None else units[number]
                set_visible(chooser, model.size > 2)
        set_visible(self.symbol, symbols > 0)
        set_visible(self.virtual, model.piecewise_linear)
        set_visible(self.manifolds, model.size == 2)
        self._ladder = basin_ladder(model, self._resolution)
        self._kind, self._promptness = _kind(self.live.model), Promptness()
        self._scene: Any = Scene(model, units and tuple(map(int, units)), **view)
        self._shown: Any = None
        self._accepted: Any = None  # the last scene on show that was more than a glimpse
        self._develop(self._scene)
        self._request_orbit()

    def _model_changed(self) -> None:
        if _kind(self.live.model) != self._kind:
            self.start = None
            self._restart()
        else:
            self._develop(self._scene.for_model(_held(self.live.model, self.symbol.value)))
            self._request_orbit()

    def _axes_chosen(self) -> None:
        chosen = [chooser.value for chooser in self.axes]
        before = self._scene.units or (_COMPONENTS, _COMPONENTS)
        moved = int(chosen[1] != before[1])
        if chosen[moved] == _COMPONENTS or chosen[1 - moved] in (_COMPONENTS, chosen[moved]):
            other = _COMPONENTS if chosen[moved] == _COMPONENTS else int(chosen[moved] == 0)
            with self.quietly():
                chosen[1 - moved] = self.axes[1 - moved].value = other
        units = None if _COMPONENTS in chosen else tuple(chosen)
        self._develop(replace(self._scene, units=units, plane=None, xlim=None, ylim=None))

    def _view_moved(self) -> None:
        self.zoom(*self.plot.view)

    def _launch_at(self, x: float, y: float) -> None:
        if self.plane is not None:
            self.launch(self.plane.embed(x, y))

    def _develop(self, scene: Scene) -> None:
        self._scene, ladder, prompt = scene, self._ladder, self._promptness.ask()
        known = self._accepted and self._accepted.cycles
        self.cancel("overlays")
        with SCREEN:  # or a quick picture could cancel the glimpse before it is asked for
            self.request(lambda: develop(scene, self.max_period, ladder, known), self._accept)
            self.request(lambda: glimpse(scene, prompt), self._draw, "glimpse")

    def _accept(self, scene: Scene) -> None:
        self.cancel("glimpse")
        self._promptness.answer()
        before, self._accepted, self._scene = self._accepted, scene, scene
        self._draw(scene)
        if before is None or any(
            getattr(before, part) is not getattr(scene, part) for part in ("cycles", "xlim", "ylim")
        ):
            self._request_overlays()

    def _draw(self, scene: Any) -> None:
        self.plot.dim(scene is None)
        if scene is None:
            return
        before, self._shown, self.result = self._shown, scene, scene.basins
        new_plane = before is None or before.plane is not scene.plane
        if new_plane or self.plot.view != (scene.xlim, scene.ylim):
            self.plot.set_view(scene.xlim, scene.ylim, home=new_plane)
        self.picture.show(scene)
        if new_plane:
            self.plot.set_labels(*(("zₜ", "zₜ₊₁") if scene.model.size == 1 else scene.plane.labels))
            self._draw_highlight()
            self._request_orbit()
        if scene.trails is not None:
            self.picture.show_overlays(scene, None, None)
        self._show_note()

    def _show_note(self) -> None:
        scene, lines = self._shown, []
        if scene.model.size > 2 and scene.basins is not None:
            count = len(scene.basins.x)
            lines.append(f"Basins: {count}×{count} starts on the slice {_where(scene)}.")
        if self.start is None:
            lines.append("Click to launch an orbit. Scroll to zoom, drag to pan.")
        self._note.show(" ".join(lines))
        set_visible(self._note, bool(lines))

    def _draw_highlight(self) -> None:
        cycle = self.live.highlighted
        if self._shown is not None:
            fits = cycle is not None and cycle.points.shape[1] == self._shown.model.size
            self.picture.show_highlight(self._shown, cycle if fits else None)

    def _request_overlays(self) -> None:
        scene = self._scene
        if scene is not self._shown:  # its first picture will ask again
            return
        virtual = self.virtual.value and scene.model.piecewise_linear
        manifolds = self.manifolds.value and scene.model.size == 2
        chosen = getattr(self.live.highlighted, "key", None)  # if any, its manifolds alone

        def job() -> Iterator[tuple[Any, Any]]:
            xlim, ylim = (scene.xlim, scene.ylim)[:: 1 if scene.units == (0, 1) else -1]
            saddles = [cycle for cycle in scene.cycles if cycle.key == chosen] or scene.cycles
            yield (
                virtual_fixed_points(scene.model) if virtual else None,
                saddle_manifolds(scene.model, saddles, xlim, ylim, length=30)
                if manifolds
                else None,
            )

        if virtual or manifolds:
            self.request(job, lambda found: self.picture.show_overlays(scene, *found), "overlays")
        else:
            self.cancel("overlays")
            self.picture.show_overlays(scene, None, None)

    def _request_orbit(self) -> None:
        model, start = self._scene.model, self.start
        steps = self._steps or (60 if model.size <= 2 else 1000)
        if start is None:
            self.cancel("orbit")
            self._draw_orbit(None)
        else:
            self.request(lambda: growing_orbit(model, start, steps), self._draw_orbit, "orbit")

    def _draw_orbit(self, orbit: Any) -> None:
        self.orbit, scene = orbit, self._shown
        set_visible(self.series, orbit is not None)
        set_visible(self._clear, orbit is not None)
        if scene is None:
            return
        self._show_note()
        if orbit is None:
            self.picture.show_orbit(scene, None)
            self.marker.clear()
            return
        points = flatten(scene.plane, orbit)
        self.picture.show_orbit(scene, near_view(scene.plane, orbit, scene.xlim, scene.ylim))
        self.marker.show(*points[0])
        columns = points.T[: scene.model.size]
        colours = [category_colour(index) for index in range(len(columns))]
        self.series.set_view((0, len(orbit) - 1), padded_range(columns))
        times = np.arange(len(orbit))
        self._series_curves.show([np.column_stack([times, each]) for each in columns], colours)
        self.series.set_legend(list(map(Key, scene.plane.labels, colours, "――")))

    def settings(self) -> dict[str, Any]:
        scene = self._scene
        optional = {
            "units": scene.model.size > 2 and scene.units,
            "resolution": self._resolution,
            "virtual": self.virtual.value,
            "manifolds": self.manifolds.value,
            "start": self.start is not None and self.start.tolist(),
            "steps": self._steps,
            "symbol": self.symbol.value,
        }
        chosen = {name: value for name, value in optional.items() if value}
        return {"xlim": scene.xlim, "ylim": scene.ylim, "max_period": self.max_period, **chosen}

    def code(self) -> str:
        plane = self.plane
        if plane is None or plane.size < 3:
            return super().code()
        parts = plane.origin.tolist(), plane.directions.tolist(), plane.labels
        text = f"pw.Plane{parts}" if plane.size <= 8 else "portrait.plane"
        return self._call(self.live.code(), plane=text)


def _held(subject: Any, symbol: int) -> Model:
    """The autonomous model to draw: a switched system's is held at one of its inputs."""
    return require_model(subject.map(symbol) if hasattr(subject, "n_symbols") else subject)


def _where(scene: Any) -> str:
    if scene.units is None:
        return f"spanned by {' and '.join(scene.plane.labels)}"
    held = np.delete(scene.plane.origin, scene.units)
    values = ", ".join(f"{value:.3g}" for value in held[:4]) + " …" * (len(held) > 4)
    return f"with the other units at {values}"


def _kind(subject: Any) -> tuple[Any, ...]:
    """What the controls and the view depend on."""
    return subject.size, getattr(subject, "n_symbols", 0), _held(subject, 0).piecewise_linear
