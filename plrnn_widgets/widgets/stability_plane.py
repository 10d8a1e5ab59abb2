"""The regions of stable cycles in the plane of two parameters."""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import ipywidgets as W
import numpy as np

from plrnn_widgets.checks import MAX_RESOLUTION, whole_number
from plrnn_widgets.dynamics.curves import BifurcationCurves
from plrnn_widgets.dynamics.regions import MAX_PERIOD, StabilityRegions
from plrnn_widgets.models.base import require_model
from plrnn_widgets.widgets.base import Note, controls
from plrnn_widgets.widgets.canvas import Key
from plrnn_widgets.widgets.curve_layer import CurveLayer
from plrnn_widgets.widgets.labels import show_labels
from plrnn_widgets.widgets.pace import Pace
from plrnn_widgets.widgets.palette import GREY
from plrnn_widgets.widgets.region_picture import OUTDATED_PALETTE, PALETTE, RegionPicture
from plrnn_widgets.widgets.region_stages import curve_stages, region_stages
from plrnn_widgets.widgets.runner import Ladder
from plrnn_widgets.widgets.scan_controls import ParameterChooser, period_chooser, period_keys
from plrnn_widgets.widgets.scan_view import ScanView

_CURVES = {"no curves": "none", "edges": "edges", "all curves": "all"}
_FINE = 256  # cells across, from which the nearest one may stand for a point far from edges
_LOOKING = "Looking for stable cycles…"


class StabilityPlane(ScanView):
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
        super().__init__(model, "Stability regions", "xy", 330)
        require_model(self.live.model, piecewise_linear=True)
        if curves not in _CURVES.values():
            raise ValueError(f"curves must be one of {list(_CURVES.values())}, got {curves!r}")
        self.max_period = period_chooser(whole_number("max_period", max_period, 1, MAX_PERIOD))
        self.curve_choice = W.Dropdown(options=_CURVES, value=curves, tooltip="Bifurcation curves")
        self.curves: BifurcationCurves | None = None
        self._resolution = whole_number("resolution", resolution, 2, MAX_RESOLUTION)
        self._picture: RegionPicture | None = None
        self._final: RegionPicture | None = None  # of the newest scan

        self._raster, self._curve_layer = self.plot.raster(), CurveLayer(self.plot)
        self._names = self.plot.texts(size=13)
        self.marker, self.note = self.plot.handle(self._move), Note(lines=2)
        choices = controls(self._choices, self.max_period, self.curve_choice)
        self.arrange(choices, self.plot, self.note)
        self.plot.on_click(self.marker.drag_to)
        self.plot.on_view(self._scan)
        self.watch(self.max_period, self._scan_afresh)
        self.watch(self.curve_choice, lambda: self._scan(same_regions=True))
        self._show_axes(x, y)
        self._start()
        self._link()

    @property
    def x(self) -> ParameterChooser:
        return self.choosers[0]

    @property
    def y(self) -> ParameterChooser:
        return self.choosers[1]

    def _start(self) -> None:
        self.cancel()
        self.result = self.curves = self._picture = None
        for layer in self._raster, self._curve_layer, self._names, self.marker:
            layer.clear()
        self.plot.set_notice()
        self._scan_afresh()

    def _scan_afresh(self) -> None:
        """Scan without relying on how long the last scans took."""
        self._ladder, self._pace = Ladder(self._resolution, 96), Pace(6, 96, 6)
        self._scan()

    def _scan(self, same_regions: bool = False) -> None:
        model = require_model(self.live.model, piecewise_linear=True)
        (x, y), view, ladder, pace = self.spans, self.plot.view, self._ladder, self._pace
        max_period, choice = self.max_period.value, self.curve_choice.value
        final = self._final = self._final if same_regions else None

        def job() -> Iterator[Callable[[], None]]:
            picture = final
            for regions in () if final else region_stages(model, x, y, max_period, ladder, pace):
                if regions is None:
                    yield self._fade
                else:
                    yield partial(self._draw, picture := RegionPicture.of(regions, view))
            assert picture is not None
            yield partial(self._finish, picture)
            if choice != "none":
                for curves in curve_stages(picture.regions, x, y, unstable=choice == "all"):
                    yield partial(self._draw_curves, curves)

        self._show_point()
        self.request(job, operator.call)

    def _draw(self, picture: RegionPicture) -> None:
        regions = self.result = picture.regions
        self._picture = picture
        self._raster.show(picture.codes, PALETTE, *picture.view)
        show_labels(self._names, picture.labels, picture.view)
        emptiness = f"No {_sought(regions)}" if regions.complete else _LOOKING
        self.plot.set_notice("" if regions.runs else emptiness)
        self._draw_curves(None)

    def _finish(self, picture: RegionPicture) -> None:
        """These regions are the last, so they can be used again under other curves."""
        self._final = picture
        if not picture.regions.runs:
            self.plot.set_notice(f"No {_sought(picture.regions)}")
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
            self._raster.show(self._picture.codes, OUTDATED_PALETTE, *self._picture.view)
        faded = self._picture is not None and bool(self._picture.regions.runs)
        self.plot.set_legend([Key("before the change", OUTDATED_PALETTE[1])] * faded)
        self.plot.set_notice("" if faded else _LOOKING)
        self._describe()

    def _show_point(self) -> None:
        self.marker.show(*self._point)
        self._describe()

    def _describe(self) -> None:
        """What is stable under the pointer, or else at the marker."""
        if self.result is None or self._outdated:
            self.note.show(_LOOKING)
            return
        point = self._pointer or self._point
        where = self._spell(point)
        if not all(low <= v <= high for v, (low, high) in zip(point, self.plot.view, strict=True)):
            self.note.show(f"The marker, at {where}, is outside the view.")
            return
        names, cells = self.result.at(*point), len(self.result.x)
        steps = np.diff(self.plot.view).T / cells * [(-1, -1), (-1, 1), (1, -1), (1, 1)]
        if cells < _FINE or any(self.result.at(*near) != names for near in point + steps):
            axes = zip((self.result.x, self.result.y), point, strict=True)
            centre = [values[np.abs(values - v).argmin()] for values, v in axes]
            where = f"Nearest of {cells}×{cells} cells, {self._spell(centre)}"
        stable = " + ".join(names[:4]) + " + …" * (len(names) > 4) + " stable"
        facts = [stable if names else f"no {_sought(self.result)}"]
        curves = (f"{curve.kind} of {curve.name}" for curve in self._curve_layer.near(*point))
        if nearby := list(dict.fromkeys(curves))[:2]:
            facts.append("near " + " and ".join(nearby))
        self.note.show(f"{where}: {'; '.join(facts)}")

    def settings(self) -> dict[str, Any]:
        x, y = self.spans
        return {
            "x": x,
            "y": y,
            "max_period": self.max_period.value,
            "curves": self.curve_choice.value,
            "resolution": self._resolution,
        }


def _sought(regions: StabilityRegions) -> str:
    found = "" if regions.complete else " found"
    return f"stable cycle{found} up to period {regions.max_period}"
