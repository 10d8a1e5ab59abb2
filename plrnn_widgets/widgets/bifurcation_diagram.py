"""Attractors, exact branches and named events along one parameter."""

import itertools
from typing import Any

import ipywidgets as W
import numpy as np

from plrnn_widgets.checks import interval, whole_number
from plrnn_widgets.dynamics.events import Bifurcation, Bifurcations
from plrnn_widgets.dynamics.orbit_diagrams import OrbitDiagram
from plrnn_widgets.dynamics.plane import unit_name
from plrnn_widgets.dynamics.regions import MAX_PERIOD
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.widgets import palette
from plrnn_widgets.widgets.base import Note, controls, set_visible
from plrnn_widgets.widgets.canvas import Key, padded_range
from plrnn_widgets.widgets.diagram_marks import BranchMarks, EventMarks
from plrnn_widgets.widgets.diagram_stages import Scan, Stage, first_pace, stages, vertical_range
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.pace import Promptness
from plrnn_widgets.widgets.palette import GREY, INK, PERIODS
from plrnn_widgets.widgets.scan_controls import ParameterChooser, period_chooser, period_keys
from plrnn_widgets.widgets.scan_view import ScanView

_ROWS = 300  # of the orbit diagram's raster
_NEIGHBOURS = 5  # samples on either side
_NEAR = 0.012  # of the view: an event this close to the pointer is described


class BifurcationDiagram(ScanView):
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
        super().__init__(model, "Bifurcation diagram", [""], 275)
        current = require_model(self.live.model)
        address = None if name is None else str(current.locate_number(name))
        ((address, *usual),) = self._completed(current, [address])
        ends = [e if given is None else given for given, e in zip((low, high), usual, strict=True)]
        limits = interval(f"the range of {address}", ends)
        unit = None if unit is None else whole_number("unit", unit, 0, current.size - 1)
        ylim = None if ylim is None else interval("ylim", ylim)
        self.max_period = period_chooser(whole_number("max_period", max_period, 1, MAX_PERIOD))
        self.unit = W.Dropdown(tooltip="The unit on the vertical axis")
        self.unstable = W.Checkbox(bool(unstable), description="unstable", indent=False)
        self.events: Bifurcations | None = None
        self._stage: Stage | None = None
        self._final: OrbitDiagram | None = None  # of the newest scan

        self.exponent_plot = self.canvas("", "Lyapunov", 120)
        self.exponent_plot.align_with(self.plot)
        self._diverging, self._dots = self.plot.raster(), self.plot.raster(pixelated=False)
        self._ticks = self.plot.curves(GREY, 1.5)
        self._event_marks, self._branches = EventMarks(self.plot, rows=2), BranchMarks(self.plot)
        self._zero = self.exponent_plot.curves(GREY, 1)
        self._exponents = self.exponent_plot.curves(INK, 1.3)
        plots = self.plot, self.exponent_plot
        self._cursor_lines = {plot: plot.curves(INK, 1, opacity=0.7) for plot in plots}
        self.cursor, self.note = self.plot.handle(self._move, along="x"), Note(lines=2)
        choices = controls(self._choices, self.unit, self.max_period, self.unstable)
        self.arrange(choices, *plots, self.note)
        for plot in plots:
            plot.on_click(self._move)
        self.exponent_plot.on_hover(self._hover)
        self.plot.on_view(self._zoomed)
        self._show_axes((address, *limits))
        self.unit.value = self.unit.value if unit is None else unit
        self.watch(self.max_period, lambda: self._scan(same_orbits=True))
        self.watch(self.unit, self._start)
        self.watch(self.unstable, self._draw)
        self._start(ylim)
        self._link()

    @property
    def parameter(self) -> ParameterChooser:
        return self.choosers[0]

    @property
    def _address(self) -> str:
        return self.addresses[0]

    def _fit_controls(self) -> None:
        model = self.live.model
        with self.quietly():
            self.unit.options = [(unit_name(index), index) for index in range(model.size)]
            self.unit.value = _driven_unit(model, self._address)
        for control in self.max_period, self.unstable:
            set_visible(control, model.piecewise_linear)
        set_visible(self.unit, model.size > 1)

    def _start(self, ylim: Range | None = None) -> None:
        """Without `ylim` the vertical range follows the attractors."""
        self._ylim = ylim
        self._home: tuple[Range, Range] | None = None
        self.plot.set_view(self.plot.view[0], ylim or (-1, 1))
        self.plot.set_labels(self._address, unit_name(self.unit.value))
        self.exponent_plot.set_labels(self._address, "Lyapunov")
        self._pace, self._promptness = first_pace(self.live.model), Promptness()
        self.result = self.events = self._stage = None
        self._draw()
        self._scan()

    def _zoomed(self) -> None:
        self._ylim = None if self.plot.view == self._home else self.plot.view[1]
        self._draw_events()  # their names lie outside the plot, and must not travel with it
        self._scan()

    def _scan(self, same_orbits: bool = False) -> None:
        model = self.live.model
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

        self._show_point()
        self.request(lambda: stages(scan, max_period, pace, final, prompt), draw)

    def _draw(self) -> None:
        lines = self._stage.lines if self._stage else ()
        lines = tuple(line for line in lines if line.stable or self.unstable.value)
        self._branches.show(lines)
        keys = self._draw_orbits() + self._draw_divergence()
        if not all(line.stable for line in lines):
            keys += [Key("stable", INK, "―"), Key("unstable", INK, "┄")]
        periods = {line.period for line in lines}
        periods |= set() if self.result is None else set(self.result.periods.tolist()) - {0}
        self.exponent_plot.set_legend([*period_keys(periods), *keys])
        self._draw_events()
        self._show_point()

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
        key = (
            Key("first steps", GREY) if self.result is None else Key("aperiodic", palette.APERIODIC)
        )
        colours = [key.colour, *PERIODS, palette.LONG_PERIOD]
        self._dots.show_dots(clouds, colours, *self.plot.view, (len(diagram.values), _ROWS))
        return [key] * bool(len(clouds[0]))

    def _draw_divergence(self) -> list[Key]:
        """Shade the values at which every start diverges."""
        if self._stage is None or self.result is None:
            self._diverging.clear()
            self.plot.set_notice()
            return []
        lost, values = self.result.diverged & (self.result.count == 0), self.result.values
        limits = padded_range(values, 0.5 / (len(values) - 1))
        shades = [palette.CLEAR, palette.faded(palette.DIVERGED, palette.PALE)]
        self._diverging.show(lost[None], shades, limits, self.plot.view[1])
        empty = lost.all() and not any(line.stable for line in self._stage.lines)
        self.plot.set_notice("Every start diverges in this range" if empty else "")
        return [Key("diverges", palette.DIVERGED)] * bool(lost.any())

    def _groups(self) -> list[list[Bifurcation]]:
        """The events on show, those at one value together and those of attractors first."""
        events = (e for e in self.events or () if e.involves_attractor or self.unstable.value)
        return [
            sorted(group, key=lambda event: not event.involves_attractor)
            for _, group in itertools.groupby(events, lambda event: event.value)
        ]

    def _draw_events(self) -> None:
        (low, high), groups = self.plot.view[1], self._groups()
        tip = low + 0.03 * (high - low)
        self._ticks.show([[(g[0].value, low), (g[0].value, tip)] for g in groups[:2000]])
        major = sorted((g for g in groups if g[0].changes_attractors), key=lambda g: g[0].period)
        self._event_marks.show(
            (group[0].value, [event.kind for event in group if event.involves_attractor])
            for group in major
        )

    def _show_point(self) -> None:
        (value,) = self._point
        for plot, line in self._cursor_lines.items():
            line.show([[(value, end) for end in plot.view[1]]])
        low, high = self.plot.view[1]
        self.cursor.show(value, low + 0.07 * (high - low))
        self._describe()

    def _describe(self) -> None:
        """The event or the attractors under the pointer, or else at the cursor."""
        value = (self._pointer or self._point)[0]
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
            exponent = f"; Lyapunov exponent {_exponent(diagram, index)}" if periods else ""
            sample = f"Nearest sample, {self._spell([diagram.values[index]])}"
            self.note.show(f"{sample}: {' + '.join(kinds) or 'orbits diverge'}{exponent}")

    def settings(self) -> dict[str, Any]:
        (low, high), fixed = self.plot.view[0], {} if self._ylim is None else {"ylim": self._ylim}
        chosen = {name: getattr(self, name).value for name in ("max_period", "unit", "unstable")}
        return {"name": self._address, "low": low, "high": high, **chosen, **fixed}


def _exponent(diagram: OrbitDiagram, index: Any) -> str:
    """That of one aperiodic orbit is noisy, so its neighbours are heard too."""
    aperiodic, gaps = diagram.periods == 0, np.abs(diagram.index - index)
    if not (aperiodic & (gaps == 0)).any():
        return f"{diagram.lyapunov[index]:.3f}"
    return f"about {np.median(diagram.exponents[aperiodic & (gaps <= _NEIGHBOURS)]):.2g}"


def _driven_unit(model: Model, address: str) -> int:
    """The unit that a weight or a bias feeds, and otherwise the first."""
    name, entry = model.locate(address)
    return entry[0] if entry and name in ("A", "W", "W1", "W_in", "C", "h", "h1", "bias") else 0
