"""Attractors, exact branches and named events along one parameter."""

import itertools
from collections.abc import Sequence
from typing import Any

import ipywidgets as W
import numpy as np

from plrnn_widgets.checks import Floats, interval, whole_number
from plrnn_widgets.dynamics.events import Bifurcation, Bifurcations, Branch
from plrnn_widgets.dynamics.orbit_diagrams import OrbitDiagram
from plrnn_widgets.dynamics.plane import unit_name
from plrnn_widgets.dynamics.regions import MAX_PERIOD
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.widgets.base import Note, View, controls, set_visible
from plrnn_widgets.widgets.canvas import Key, padded_range
from plrnn_widgets.widgets.curve_layer import LETTER, Label, fits
from plrnn_widgets.widgets.diagram_stages import Scan, Stage, first_pace, stages, vertical_range
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.pace import Promptness
from plrnn_widgets.widgets.palette import APERIODIC, GREY, INK, LONG_PERIOD, PERIODS, period_colour
from plrnn_widgets.widgets.scan_controls import (
    AxisChoosers,
    ParameterChooser,
    differs_only_in,
    period_chooser,
    period_keys,
    scan_range,
    telling_parameters,
)

_ROWS = 300  # of the orbit diagram's raster
_NEAR = 0.012  # of the view: an event this close to the pointer is described


class BifurcationDiagram(View):
    """The orbit diagram along one parameter, over the largest Lyapunov exponent.

    For a piecewise-linear model the cycles up to `max_period` are drawn exactly, solid where stable
    and dashed where not. Events that change the attractors are labelled, and the others are ticks
    that the pointer can read. Dragging the cursor, or a click, sets the model.

    `result` is the `OrbitDiagram`, and `events` the `Bifurcations` (None for a tanh network).

    >>> diagram = pw.BifurcationDiagram(pw.examples.skew_tent(), "a_r", -5.5, 0.5, max_period=2)
    >>> diagram.wait()
    >>> [(event.kind, event.value) for event in diagram.events]
    [('DFB', -5.0), ('DFB', -1.0), ('BCB', -1.0)]
    """

    def __init__(
        self,
        model: Any,
        name: str | None = None,
        low: float | None = None,
        high: float | None = None,
        max_period: int = 4,
        unit: int | None = None,
        unstable: bool = True,
        ylim: Any = None,
    ) -> None:
        super().__init__(model, "Bifurcation diagram")
        current = require_model(self.live.model)
        name = str(current.locate_number(telling_parameters(current)[0] if name is None else name))
        ends = zip((low, high), scan_range(current, name), strict=True)
        limits = interval(
            f"the range of {name}", [e if given is None else given for given, e in ends]
        )
        unit = _driven_unit(current, name) if unit is None else unit
        unit = whole_number("unit", unit, 0, current.size - 1)
        ylim = None if ylim is None else interval("ylim", ylim)
        self.max_period = period_chooser(whole_number("max_period", max_period, 1, MAX_PERIOD))
        self.unit = W.Dropdown(tooltip="The unit on the vertical axis")
        self.unstable = W.Checkbox(bool(unstable), description="unstable", indent=False)
        self.events: Bifurcations | None = None
        self._stage: Stage | None = None
        self._final: OrbitDiagram | None = None  # of the newest scan
        self._scanned: Model | None = None
        self._pointer: float | None = None

        self.plot, self.exponent_plot = self.canvas("", "", 255), self.canvas("", "Lyapunov", 120)
        self._dots = self.plot.raster(pixelated=False)
        self._event_lines = self.plot.curves(GREY, 1, "dotted")
        self._ticks = self.plot.curves(GREY, 1.5)
        self._dashed, self._solid = (
            self.plot.curves(width=1.1, style="dashed"),
            self.plot.curves(width=2.4),
        )
        self._zero, self._exponents = (
            self.exponent_plot.curves(GREY, 1),
            self.exponent_plot.curves(INK, 1.3),
        )
        self._cursor_lines = [
            plot.curves(INK, 1, opacity=0.7) for plot in (self.plot, self.exponent_plot)
        ]
        self._labels = self.plot.texts(size=11)
        self.cursor, self.note = self.plot.handle(self._move, along="x"), Note(lines=2)
        self._axis = AxisChoosers(self, self.plot, [""], self._choose)
        choices = controls(self._axis, self.unit, self.max_period, self.unstable)
        self.arrange(choices, self.plot, self.exponent_plot, self.note)
        for plot in self.plot, self.exponent_plot:
            plot.on_click(self._move)
            plot.on_hover(self._hover)
        self.plot.on_view(self._zoomed)
        self.watch(self.max_period, lambda: self._scan(same_orbits=True))
        self.watch(self.unit, lambda: self._start(*self._axis.spans[0]))
        self.watch(self.unstable, self._draw)
        self.watch(self.live, self._follow, "model")
        self._fit_controls(unit)
        self._start(name, *limits, ylim)

    @property
    def parameter(self) -> ParameterChooser:
        return self._axis[0]

    @property
    def _address(self) -> str:
        return self._axis.addresses[0]

    def _fit_controls(self, unit: int) -> None:
        model = self.live.model
        with self.quietly():
            self.unit.options = [(unit_name(index), index) for index in range(model.size)]
            self.unit.value = unit
        for control in self.max_period, self.unstable:
            set_visible(control, model.piecewise_linear)
        set_visible(self.unit, model.size > 1)

    def _start(self, address: str, low: float, high: float, ylim: Range | None = None) -> None:
        """Begin a new diagram. Without `ylim` the vertical range follows the attractors."""
        self._ylim = ylim
        self._home: tuple[Range, Range] | None = None
        self._axis.show(address)
        self.plot.set_view((low, high), ylim or (-1, 1))
        self.plot.set_labels(self._address, unit_name(self.unit.value))
        self.exponent_plot.set_labels(self._address, "Lyapunov")
        self._pace, self._promptness = first_pace(self.live.model), Promptness()
        self.result = self.events = self._stage = None
        self._draw()
        self._scan()

    def _choose(self, address: str) -> None:
        self._start(address, *scan_range(self.live.model, address))

    def _zoomed(self) -> None:
        self._ylim = None if self.plot.view == self._home else self.plot.view[1]
        self._scan()

    def _move(self, value: float, _: float) -> None:
        self._pointer = None
        self.live.set({self._address: value})

    def _hover(self, point: tuple[float, float] | None) -> None:
        self._pointer = point[0] if point else None
        self._describe()

    def _follow(self) -> None:
        model = require_model(self.live.model)
        if self._axis.outdated:
            name = telling_parameters(model)[0]
            self._fit_controls(_driven_unit(model, name))
            self._choose(name)
        elif differs_only_in([self._address], model, self._scanned):
            self._show_cursor()
        else:
            self._scan()

    def _scan(self, same_orbits: bool = False) -> None:
        model = self._scanned = self.live.model
        scan = Scan(model, self._address, self.plot.view[0], self.unit.value)
        max_period, pace = self.max_period.value, self._pace
        final = self._final = self._final if same_orbits else None
        prompt = self._promptness.ask()

        def draw(stage: Stage | None) -> None:
            for plot in self.plot, self.exponent_plot:
                plot.dim(stage is None)
            if stage is None:
                return
            glimpse, first = stage.quality == "glimpse", self._stage is None
            if not glimpse:
                self._promptness.answer()
            self.result, self.events = None if glimpse else stage.orbits, stage.events
            self._stage, self._final = stage, stage.orbits if stage.quality == "final" else None
            if self._ylim is None and (first or not glimpse):
                (low, high), shown = vertical_range(model, stage), self.plot.view[1]
                if not first and stage.quality == "rough":  # it only widens, or a drag would shake
                    low, high = min(low, shown[0]), max(high, shown[1])
                self.plot.set_view(scan.limits, (low, high))
                self._home = self.plot.view
            self._draw()

        self._show_cursor()
        self.request(lambda: stages(scan, max_period, pace, final, prompt), draw)

    def _draw(self) -> None:
        lines = self._stage.lines if self._stage else ()
        lines = tuple(pair for pair in lines if pair[0].stable or self.unstable.value)
        keys = self._draw_orbits() + self._draw_branches(lines)
        periods = {branch.period for branch, _ in lines}
        periods |= set() if self.result is None else set(self.result.periods.tolist()) - {0}
        self.exponent_plot.set_legend([*period_keys(periods), *keys])
        self._draw_events()
        self._show_cursor()

    def _draw_orbits(self) -> list[Key]:
        (low, high), diagram = self.plot.view[0], self._stage.orbits if self._stage else None
        exponents = np.array([]) if diagram is None else np.maximum(diagram.lyapunov, -3)
        self.exponent_plot.set_view((low, high), padded_range([*exponents, -0.1, 0.1]))
        self._zero.show([[(low, 0), (high, 0)]])
        if diagram is None:
            self._dots.clear()
            self._exponents.clear()
            return []
        self._exponents.show([np.c_[diagram.values, exponents]])
        x, y, rows = diagram.points
        groups = np.minimum(diagram.periods, len(PERIODS) + 1)[rows]
        thickness = np.diff(self.plot.view[1]) / _ROWS * np.array([[-1], [0], [1]])
        clouds = []
        for group in range(len(PERIODS) + 2):  # a cycle's few dots are made thicker, as a glimpse's
            shifts = thickness if group or self.result is None else thickness[1:2]
            own = groups == group
            clouds.append(np.c_[np.tile(x[own], len(shifts)), (y[own] + shifts).ravel()])
        key = Key("first steps", GREY) if self.result is None else Key("aperiodic", APERIODIC)
        colours = [key.colour, *PERIODS, LONG_PERIOD]
        self._dots.show_dots(clouds, colours, *self.plot.view, (len(diagram.values), _ROWS))
        return [key] * bool(len(clouds[0]))

    def _draw_branches(self, branches: Sequence[tuple[Branch, Floats]]) -> list[Key]:
        low, high = self.plot.view[1]
        bounds = [-np.inf, low - 20 * (high - low)], [np.inf, high + 20 * (high - low)]
        for layer, stable in (self._solid, True), (self._dashed, False):
            shown = [
                (line.clip(*bounds), period_colour(branch.period))
                for branch, lines in branches
                for line in lines
                if branch.stable == stable
            ]
            layer.show([line for line, _ in shown], [colour for _, colour in shown])
        return [Key("stable", INK, "―"), Key("unstable", INK, "┄")] * bool(shown)

    def _groups(self) -> list[list[Bifurcation]]:
        """The events on show, those at one value together and those of attractors first."""
        events = (e for e in self.events or () if e.involves_attractor or self.unstable.value)
        return [
            sorted(group, key=lambda event: not event.involves_attractor)
            for _, group in itertools.groupby(events, lambda event: event.value)
        ]

    def _draw_events(self) -> None:
        (left, right), (low, high) = self.plot.view
        major = [group for group in self._groups() if group[0].changes_attractors]
        self._event_lines.show([[(g[0].value, low), (g[0].value, high)] for g in major])
        tip = low + 0.03 * (high - low)
        self._ticks.show([[(g[0].value, low), (g[0].value, tip)] for g in self._groups()[:2000]])
        labels: list[Label] = []
        for group in sorted(major, key=lambda group: group[0].period)[:60]:
            text = "+".join(
                dict.fromkeys(event.kind for event in group if event.involves_attractor)
            )
            margin = 0.51 * LETTER * len(text)
            u = np.clip((group[0].value - left) / (right - left), margin, 1 - margin)
            choices = ((np.array([u, v]), text) for v in (0.955, 0.88, 0.805))
            labels += [label for label in choices if fits(label, labels)][:1]
        places = [(left + u * (right - left), low + v * (high - low)) for (u, v), _ in labels]
        self._labels.show(places, texts=[text for _, text in labels])

    def _show_cursor(self) -> None:
        value = self.live.model[self._address]
        for line, plot in zip(self._cursor_lines, (self.plot, self.exponent_plot), strict=True):
            line.show([[(value, end) for end in plot.view[1]]])
        low, high = self.plot.view[1]
        self.cursor.show(value, low + 0.07 * (high - low))
        self._describe()

    def _describe(self) -> None:
        """The event or the attractors under the pointer, or else at the cursor."""
        value = self.live.model[self._address] if self._pointer is None else self._pointer
        (low, high), diagram = self.plot.view[0], self.result
        close = [g for g in self._groups() if abs(g[0].value - value) < _NEAR * (high - low)]
        if diagram is None or not low <= value <= high:
            self.note.show(
                "Looking for attractors…" if diagram is None else "The cursor is outside the view."
            )
        elif close and self._pointer is not None:
            group = min(close, key=lambda g: (not g[0].changes_attractors, abs(g[0].value - value)))
            facts = ", ".join(f"{e.kind} ({e.name} {e.change})" for e in group[:2])
            more = f" and {len(group) - 2} more" * (len(group) > 2)
            attractors = f"; stable: {group[0].transition}" * group[0].involves_attractor
            self.note.show(f"{self._address} = {group[0].value:.6g}: {facts}{more}{attractors}")
        else:
            index = np.abs(diagram.values - value).argmin()
            periods = diagram.periods[diagram.index == index].tolist()
            kinds = [f"period {period}" if period else "aperiodic" for period in periods[:4]]
            exponent = f"; Lyapunov exponent {diagram.lyapunov[index]:.2f}" * bool(periods)
            sample = f"Nearest sample, {self._address} = {diagram.values[index]:.4g}"
            self.note.show(f"{sample}: {' + '.join(kinds) or 'orbits diverge'}{exponent}")

    def settings(self) -> dict[str, Any]:
        (low, high), fixed = self.plot.view[0], {} if self._ylim is None else {"ylim": self._ylim}
        chosen = {name: getattr(self, name).value for name in ("max_period", "unit", "unstable")}
        return {"name": self._address, "low": low, "high": high, **chosen, **fixed}


def _driven_unit(model: Model, address: str) -> int:
    """The unit that a weight or a bias feeds, and otherwise the first."""
    name, entry = model.locate(address)
    return entry[0] if entry and name in ("A", "W", "W1", "W_in", "C", "h", "h1", "bias") else 0
