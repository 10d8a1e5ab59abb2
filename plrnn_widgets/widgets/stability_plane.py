"""The regions of stable cycles in the plane of two parameters."""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import ipywidgets as W
import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import MAX_RESOLUTION, whole_number
from plrnn_widgets.dynamics.conditions import seconds_per_value
from plrnn_widgets.dynamics.curves import (
    BifurcationCurves,
    Span,
    bifurcation_curves,
    edges_of,
    read_spans,
)
from plrnn_widgets.dynamics.families import Family, has_one_border
from plrnn_widgets.dynamics.one_border import EVERY_WORD_UP_TO
from plrnn_widgets.dynamics.regions import MAX_PERIOD, StabilityRegions, regions_on
from plrnn_widgets.models.addresses import read_plane
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.widgets.base import Note, View, controls
from plrnn_widgets.widgets.canvas import Key
from plrnn_widgets.widgets.curve_layer import CurveLayer, Label, fits
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.pace import Pace
from plrnn_widgets.widgets.palette import GREY, LONG_PERIOD, PERIODS, faded
from plrnn_widgets.widgets.runner import Ladder, rest
from plrnn_widgets.widgets.scan_controls import (
    AxisChoosers,
    ParameterChooser,
    differs_only_in,
    period_chooser,
    period_keys,
    scan_range,
    telling_parameters,
)

_CURVES = {"no curves": "none", "edges": "edges", "all curves": "all"}
_ALL_CURVES_UP_TO = 4
_MOST_OUTLINED = 80
_SECONDS_TO_OUTLINE = 5.0
_MOST_TO_REFINE = 600
_FINE = 256  # cells across, from which the nearest one may stand for a point
_STRIPES = 56
_COLOURS = [*PERIODS, LONG_PERIOD]
_PALETTE = ["#00000000", *(faded(c, 0.55) for c in _COLOURS), *(faded(c, 0.9) for c in _COLOURS)]
_OUTDATED = ["#00000000", *[faded(GREY, 0.25)] * 2 * len(_COLOURS)]


class _Picture(NamedTuple):
    regions: StabilityRegions
    codes: NDArray[np.uint8]
    labels: list[Label]
    view: tuple[Range, Range]


class StabilityPlane(View):
    """Where cycles are stable, coloured by period and striped where several are stable at once.

    `x` and `y` are `(address, low, high)` or just an address. Dragging the marker, or a click,
    sets the model; the wheel zooms and a drag pans. `curves` is "edges" for the bifurcation curves
    around the regions, "all" to add those of unstable cycles up to period 4, or "none".

    `result` is the `StabilityRegions`, and `curves` the `BifurcationCurves`.

    >>> plane = pw.StabilityPlane(pw.examples.overlapping_cycles(), ("a_l", -1, 1), ("a_r", -4, 1))
    >>> plane.marker.drag_to(0.2, -2)
    >>> plane.wait()
    >>> plane.live.model.a_r, plane.result.at(0.2, -2)
    (-2.0, ('RL',))
    """

    def __init__(
        self,
        model: Any,
        x: Any = None,
        y: Any = None,
        max_period: int = 8,
        curves: str = "edges",
        resolution: int = 512,
    ) -> None:
        super().__init__(model, "Stability regions")
        spans = _read_spans(require_model(self.live.model, piecewise_linear=True), x, y)
        if curves not in _CURVES.values():
            raise ValueError(f"curves must be one of {list(_CURVES.values())}, got {curves!r}")
        self.max_period = period_chooser(whole_number("max_period", max_period, 1, MAX_PERIOD))
        self.curve_choice = W.Dropdown(options=_CURVES, value=curves, tooltip="Bifurcation curves")
        self.curves: BifurcationCurves | None = None
        self._resolution = whole_number("resolution", resolution, 2, MAX_RESOLUTION)
        self._scanned: Model | None = None
        self._picture: _Picture | None = None
        self._final: _Picture | None = None  # of the newest scan
        self._pointer: tuple[float, float] | None = None

        self.plot = self.canvas("", "", 330)
        self._raster, self._curve_layer = self.plot.raster(), CurveLayer(self.plot)
        self._names = self.plot.texts(size=13)
        self.marker, self.note = self.plot.handle(self._move), Note(lines=2)
        self._axes = AxisChoosers(self, self.plot, "xy", self._set_axes)
        self.arrange(controls(self._axes, self.max_period, self.curve_choice), self.plot, self.note)
        self.plot.on_click(self.marker.drag_to)
        self.plot.on_hover(self._hover)
        self.plot.on_view(self._scan)
        self.watch(self.max_period, self._start)
        self.watch(self.curve_choice, lambda: self._scan(same_regions=True))
        self.watch(self.live, self._follow, "model")
        self._set_axes(*spans)

    @property
    def x(self) -> ParameterChooser:
        return self._axes[0]

    @property
    def y(self) -> ParameterChooser:
        return self._axes[1]

    @property
    def spans(self) -> list[Span]:
        """The two axes on show, each as `(address, low, high)`."""
        return self._axes.spans

    def _set_axes(self, x: Any = None, y: Any = None) -> None:
        self.cancel()
        self._clear()
        x, y = _read_spans(require_model(self.live.model, piecewise_linear=True), x, y)
        self._axes.show(x[0], y[0])
        self.plot.set_labels(x[0], y[0])
        self.plot.set_view(x[1:], y[1:])
        self._start()

    def _start(self) -> None:
        """Scan without relying on how long the last scans took."""
        self._ladder, self._pace = Ladder(self._resolution, 96), Pace(6, 96, 6)
        self._scan()

    def _move(self, x: float, y: float) -> None:
        self._pointer = None
        self.live.set(dict(zip(self._axes.addresses, (x, y), strict=True)))

    def _follow(self) -> None:
        if self._axes.outdated:
            self._set_axes()
        elif differs_only_in(self._axes.addresses, self.live.model, self._scanned):
            self._show_marker()
        else:
            self._scan()

    def _clear(self) -> None:
        self.result = self.curves = self._picture = self._scanned = None
        for layer in self._raster, self._curve_layer, self._names, self.marker:
            layer.clear()

    def _scan(self, same_regions: bool = False) -> None:
        model = self._scanned = require_model(self.live.model, piecewise_linear=True)
        (x, y), view, ladder, pace = self.spans, self.plot.view, self._ladder, self._pace
        max_period, choice = self.max_period.value, self.curve_choice.value
        final = self._final = self._final if same_regions else None

        def job() -> Iterator[Callable[[], None]]:
            if picture := final:
                yield partial(self._draw, picture)
            else:
                for regions in _coarse_to_fine(model, x, y, max_period, ladder, pace):
                    if regions is None:
                        yield self._fade
                        continue
                    picture = _Picture(regions, _codes(regions), _name_labels(regions), view)
                    yield partial(self._draw, picture)
                yield partial(setattr, self, "_final", picture)
            for curves in _curves(picture.regions, x, y, choice) if picture else ():
                yield partial(self._draw_curves, curves)

        self._show_marker()
        self.request(job, operator.call)

    def _draw(self, picture: _Picture) -> None:
        self.result, self._picture = picture.regions, picture
        self._raster.show(picture.codes, _PALETTE, *picture.view)
        low, high = np.transpose(picture.view)
        places = [low + place * (high - low) for place, _ in picture.labels]
        self._names.show(places, texts=[text for _, text in picture.labels])
        self._draw_curves(None)

    def _draw_curves(self, curves: BifurcationCurves | None) -> None:
        self.curves = curves
        self._curve_layer.show(curves or (), self._picture.labels if self._picture else ())
        stripes = [Key("several at once", GREY, "▨")] * bool(self.result.count.max() > 1)
        self.plot.set_legend([*period_keys(self.result.periods), *stripes, *self._curve_layer.keys])
        self._describe()

    def _fade(self) -> None:
        """The new regions will be late, and the old ones must not pass for them."""
        self.result = self.curves = None
        self._curve_layer.clear()
        self._names.clear()
        if self._picture:
            self._raster.show(self._picture.codes, _OUTDATED, *self._picture.view)
        self.plot.set_legend([Key("before the change", _OUTDATED[1])] * bool(self._picture))
        self._describe()

    def _show_marker(self) -> None:
        self.marker.show(*(self.live.model[address] for address in self._axes.addresses))
        self._describe()

    def _hover(self, point: tuple[float, float] | None) -> None:
        self._pointer = point
        self._describe()

    def _describe(self) -> None:
        """What is stable under the pointer, or else at the marker."""
        if self.result is None or self._axes.outdated:
            self.note.show("Looking for stable cycles…")
            return
        point = self._pointer or [self.live.model[address] for address in self._axes.addresses]
        where = self._spell(point)
        if not all(low <= v <= high for v, (low, high) in zip(point, self.plot.view, strict=True)):
            self.note.show(f"The marker, at {where}, is outside the view.")
            return
        if (cells := len(self.result.x)) < _FINE:
            axes = zip((self.result.x, self.result.y), point, strict=True)
            centre = [values[np.abs(values - v).argmin()] for values, v in axes]
            where = f"Nearest of {cells}×{cells} cells, {self._spell(centre)}"
        names = self.result.at(*point)
        found = "" if self.result.complete else " found"
        stable = " + ".join(names[:4]) + " + …" * (len(names) > 4) + " stable"
        facts = [
            stable if names else f"no stable cycle{found} up to period {self.result.max_period}"
        ]
        curves = (f"{curve.kind} of {curve.name}" for curve in self._curve_layer.near(*point))
        if nearby := list(dict.fromkeys(curves))[:2]:
            facts.append("near " + " and ".join(nearby))
        self.note.show(f"{where}: {'; '.join(facts)}")

    def _spell(self, point: Any) -> str:
        return ", ".join(f"{a} = {v:.4g}" for a, v in zip(self._axes.addresses, point, strict=True))

    def settings(self) -> dict[str, Any]:
        x, y = self.spans
        return {
            "x": x,
            "y": y,
            "max_period": self.max_period.value,
            "curves": self.curve_choice.value,
            "resolution": self._resolution,
        }


def _read_spans(model: Model, x: Any = None, y: Any = None) -> list[Span]:
    """Fill in a missing axis or range."""
    axes = [(axis,) if isinstance(axis, str) else axis for axis in (x, y)]
    for index in (1, 0):
        if axes[index] is None:
            taken = [str(model.locate(a[0])) for a in axes if isinstance(a, tuple | list) and a]
            axes[index] = (next(a for a in telling_parameters(model) if a not in taken),)
    for index, axis in enumerate(axes):
        if isinstance(axis, tuple | list) and len(axis) == 1:
            axes[index] = (axis[0], *scan_range(model, str(model.locate_number(axis[0]))))
    return list(read_spans(axes[0], axes[1], model))


def _coarse_to_fine(
    model: Model, x: Span, y: Span, max_period: int, ladder: Ladder, pace: Pace
) -> Iterator[StabilityRegions | None]:
    """Words are scanned at once. A search is deepened while the user rests, as far as it pays.

    None comes first if the first regions will be late.
    """

    def scan(resolution: int, budget: float, **options: Any) -> StabilityRegions:
        axes = read_plane(x, y, model, (resolution, resolution))
        return regions_on(model, axes, max_period, budget, **options)

    if has_one_border(model.form) and max_period <= EVERY_WORD_UP_TO:
        yield from (scan(resolution, 1.0) for resolution in ladder)
        return
    if pace.late:
        yield None
    finest = int(min(ladder.full, max(12, 0.15 / seconds_per_value(Family.of(model, {}), 1))))
    with pace.timed() as resolution:
        first = scan(min(resolution, finest), 0.01, search=False)
    yield first
    regions = None  # the first depend on the clock, and must not shape the last
    for divisor, budget in (16, 0.01), (4, 0.2), (1, 1.0):
        if (resolution := finest // divisor) >= min(finest, 12):
            rest(0.1)
            regions = scan(resolution, budget, known=regions)
            last = divisor == 1 or len(regions.runs) > _MOST_TO_REFINE
            if last or resolution > len(first.x):
                yield regions
            if last:
                return


def _curves(
    regions: StabilityRegions, x: Span, y: Span, choice: str
) -> Iterator[BifurcationCurves]:
    """The edges of as many regions as is affordable, and then the curves of unstable cycles."""
    if choice == "none":
        return
    family = Family.of(regions.model, {})
    each = 100 * seconds_per_value(family, 1) + 1e-4 * family.hidden
    most = min(_MOST_OUTLINED, int(_SECONDS_TO_OUTLINE / each))
    yield (edges := edges_of(regions, (x[1:], y[1:]), most=most))
    if choice == "all":
        period, resolution = min(regions.max_period, _ALL_CURVES_UP_TO), min(len(regions.x), 128)
        every = bifurcation_curves(regions.model, x, y, period, resolution)
        yield BifurcationCurves((*edges, *(c for c in every if not c.stable)), edges.addresses)


def _codes(regions: StabilityRegions) -> NDArray[np.uint8]:
    """Each pixel's place in the palette. Where n cycles are stable, they take turns in stripes."""
    count = regions.count
    codes, shared = np.zeros(count.shape, np.uint8), np.nonzero(count > 1)
    turn = (shared[0] + shared[1]) // max(1, round(len(count) / _STRIPES)) % count[shared]
    striped, previous = np.zeros(len(turn), np.uint8), np.zeros(len(turn), np.uint8)
    for period in regions.periods:
        own, code = regions.count_of(period), min(period, len(_COLOURS))
        codes[own > 0] = code
        own = own[shared]
        again = (turn > 0) | (previous == code)  # a second cycle of one colour is darker
        np.copyto(striped, code + len(_COLOURS) * again, "unsafe", (turn >= 0) & (turn < own))
        previous[own > 0], turn = code, turn - own
    codes[shared] = striped
    return codes


def _name_labels(regions: StabilityRegions) -> list[Label]:
    """Short names for the large regions, deep inside the part that each has to itself."""
    step, size = 1 + len(regions.x) // 96, np.array([len(regions.x), len(regions.y)])
    areas = [np.diff(runs).sum() / size.prod() for runs in regions.runs.values()]
    labels: list[Label] = []
    for index in np.argsort(areas)[::-1][:8].tolist():
        if areas[index] < 0.01 or len(name := regions.names[index]) > 8:
            continue
        core = regions.stable(name)[::step, ::step] & (regions.count[::step, ::step] == 1)
        depth = 0
        while (
            inner := core[1:-1, :-2]
            & core[1:-1, 2:]
            & core[:-2, 1:-1]
            & core[2:, 1:-1]
            & core[1:-1, 1:-1]
        ).any():
            core, depth = inner, depth + 1
        if depth * step > 0.02 * size[0]:
            deepest = np.argwhere(core)[core.sum() // 2, ::-1] + depth
            label = (deepest * step + 0.5) / size, name
            labels += [label] if fits(label, labels) else []
    return labels
