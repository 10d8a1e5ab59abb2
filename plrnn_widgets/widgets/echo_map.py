"""The echo panel's map of the index over two parameters, in which a click loads an input."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import ipywidgets as W
import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.echo.scan import EchoScan, Experiment, echo_index_scan, read_axes
from plrnn_widgets.widgets.base import Note, View, controls
from plrnn_widgets.widgets.canvas import Key
from plrnn_widgets.widgets.echo_controls import label_of
from plrnn_widgets.widgets.echo_run import seconds_per_step
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.palette import CLEAR, GREY, category_colour, faded
from plrnn_widgets.widgets.runner import rest
from plrnn_widgets.widgets.suggestions import natural_range

_CELLS = 40
_PIXELS = 480
_FIRST_SECONDS, _LAST_SECONDS = 0.008, 15.0  # nominally; starts that never merge take 5× as long
_ON_SHOW = Key("on show", symbol="○")
_INDEX_COLOURS = [faded(GREY, 0.3), *(faded(category_colour(k), 0.75) for k in (6, 5, 4, 3, 2))]
_INDEX_NAMES = ["no index", "index 1", "index 2", "index 3", "index 4", "index 5 or more"]


def default_axes(experiment: Experiment) -> tuple[str, str]:
    """The plane of Fig. 5; with a single symbol there are no runs, so the system's parameters."""
    if experiment.shift.n_symbols > 1:
        return "min_repeats[0]", "max_repeats[1]"
    if experiment.system.functions:
        return "min_repeats[0]", "max_repeats[0]"
    return "amplitude", experiment.addresses("input_values")[-1]


class IndexMap(W.VBox):
    """`scan` is the `EchoScan` on show. The ring marks the input that the panel is showing."""

    def __init__(
        self,
        view: View,
        experiment: Experiment,
        axes: tuple[Any, Any],
        load: Callable[[dict[str, float]], object],
        refresh: Callable[[], object],
    ) -> None:
        self._view, self._load, self._refresh = view, load, refresh
        self._given = {axis[0]: axis for axis in axes if not isinstance(axis, str)}
        self._ranges: dict[str, Range] = {}
        self._drawn_for: Any = None
        self.scan: EchoScan | None = None
        self._coarseness, self._marked = "", True
        chosen = [axis if isinstance(axis, str) else axis[0] for axis in axes]
        small = (name for name, value in experiment.parameters.items() if np.size(value) <= 16)
        offered = [address for name in small for address in experiment.addresses(name)]
        options = [(label_of(address), address) for address in dict.fromkeys(offered + chosen)]
        self.x, self.y = (
            W.Dropdown(options=options, value=value, description=name, layout={"max_width": "48%"})
            for name, value in zip("xy", chosen, strict=True)
        )
        self.canvas, self.note = view.canvas("", "", 295), Note(lines=2)
        self._raster, self._ring = self.canvas.raster(), self.canvas.points(size=90, filled=False)
        super().__init__([controls(self.x, self.y), self.canvas, self.note])
        self.canvas.on_click(self.click)
        self.canvas.on_hover(self._describe)
        self._describe(None)
        self._names = self.x.value, self.y.value
        for dropdown in self.x, self.y:
            view.watch(dropdown, self._chosen)

    @property
    def axes(self) -> list[Any]:
        return [self._given.get(choice.value, choice.value) for choice in (self.x, self.y)]

    def click(self, x: float, y: float) -> None:
        """Load the input of the cell at a point, as the mouse does."""
        if (scan := self.scan) is not None:
            row, column = _nearest(scan.y, y), _nearest(scan.x, x)
            self._load({scan.x_address: scan.x[column], scan.y_address: scan.y[row]})

    def update(self, experiment: Experiment, marked: bool, **options: Any) -> None:
        """Move the ring, and scan again unless only the map's own parameters have changed.

        A typed word is none of the map's inputs, and is not `marked`.
        """
        names = self._names
        given = [self._given.get(name) or self._range(experiment, name) for name in names]
        x, y = read_axes(experiment, given[0], given[1], (_CELLS, _CELLS))
        self._ring.show([[experiment[name] for name in names]] * marked)
        self._marked = marked
        self._show_keys([key for key in self.canvas.legend if key != _ON_SHOW])
        corner = {x.address: x.values[0], y.address: y.values[0]}
        key = experiment.replace(corner), options, [(a.address, a.values.tolist()) for a in (x, y)]
        if key == self._drawn_for:
            return
        self._drawn_for = key
        limits = _edges(x.values), _edges(y.values)

        seconds = _seconds_per_cell(experiment, names, options["steps"], options["starts"])
        cells = len(x.values) * len(y.values)

        def job() -> Iterator[tuple[EchoScan | None, str]]:
            strides = _strides(cells * seconds)
            if cells * seconds > _FIRST_SECONDS * strides[0] ** 2:
                yield None, ""  # no quick map: take the old one down, and let others draw
                rest(0.1)
            for stride in strides:
                across, up = ((a.address, _every(a.values, stride)) for a in (x, y))
                scan = echo_index_scan(experiment.system, experiment.shift, across, up, **options)
                yield scan, _coarseness(scan, len(x.values), len(y.values), stride != strides[-1])

        def draw(found: tuple[EchoScan | None, str]) -> None:
            scan, self._coarseness = found
            self._draw(scan, names, *limits)

        self._view.request(job, draw, "map")

    def pause(self) -> None:
        """Stop working while the map is hidden."""
        self._view.cancel("map")
        self._drawn_for = None

    def _chosen(self) -> None:
        """Choosing the other axis's parameter swaps the two."""
        if self.x.value == self.y.value:
            with self._view.quietly():
                self.y.value, self.x.value = self._names
        self._names = self.x.value, self.y.value
        self._refresh()

    def _range(self, experiment: Experiment, address: str) -> tuple[str, float, float]:
        """Repeats run as far as the other limit allows; any other range stays once it is set."""
        name, entry = experiment.locate(address)
        if not name.endswith("_repeats"):
            kept = self._ranges.setdefault(address, natural_range(experiment, address))
            return address, min(kept[0], experiment[address]), max(kept[1], experiment[address])
        shift = experiment.shift
        low, high, value = shift.min_repeats[entry], shift.max_repeats[entry], experiment[address]
        both = self.x.value[3:] == self.y.value[3:]
        low = low if name == "max_repeats" and not both else 1
        top = _CELLS * math.ceil(max(low + 1, value if value < np.inf else 1) / _CELLS)
        return address, low, (min(top, high + 0.5) if name == "min_repeats" and not both else top)

    def _draw(
        self, scan: EchoScan | None, names: tuple[str, str], xlim: Range, ylim: Range
    ) -> None:
        self.scan = scan
        self.canvas.set_view(xlim, ylim)
        self.canvas.set_labels(*map(label_of, names))
        self._describe(None)
        if scan is None:
            self._raster.clear()
            self._show_keys([])
            return
        codes = np.where(scan.possible, np.minimum(scan.index, 5), 6)
        rows, columns = (
            _nearest(values, np.linspace(*limits, 2 * _PIXELS + 1)[1::2])
            for values, limits in ((scan.y, ylim), (scan.x, xlim))
        )
        self._raster.show(codes[rows][:, columns], [*_INDEX_COLOURS, CLEAR], xlim, ylim)
        keys = [Key(_INDEX_NAMES[k], _INDEX_COLOURS[k]) for k in np.unique(codes[scan.possible])]
        self._show_keys(keys)

    def _show_keys(self, keys: list[Key]) -> None:
        self.canvas.set_legend(keys + [_ON_SHOW] * self._marked)

    def _describe(self, point: tuple[float, float] | None) -> None:
        if point is None or (scan := self.scan) is None:
            text = "Click a cell to load its input." if self.scan else "Scanning…"
        else:
            row, column = _nearest(scan.y, point[1]), _nearest(scan.x, point[0])
            index = scan.index[row, column]
            verdict = f"index {index}" if index else scan.reason(row, column).partition(":")[0]
            text = f"({scan.x[column]:.4g}, {scan.y[row]:.4g}): {verdict}"
        self.note.show(f"{self._coarseness}\n{text}".strip())


def _coarseness(scan: EchoScan, columns: int, rows: int, refining: bool) -> str:
    """How much of the full grid a scan holds. Nothing needs saying if it is all there."""
    if scan.index.shape == (rows, columns):
        return ""
    cells = f"{len(scan.x)}×{len(scan.y)} of {columns}×{rows} cells"
    return f"Coarse: {cells}{', refining…' if refining else '.'}"


def _nearest(values: Floats, targets: Any) -> Any:
    return np.abs(np.subtract.outer(targets, values)).argmin(axis=-1)


def _every(values: Floats, stride: int) -> Floats:
    return values[min(stride, len(values)) // 2 :: stride]


def _edges(values: Floats) -> Range:
    ordered = np.unique(values)
    below, above = np.diff(ordered)[[0, -1]] / 2 if len(ordered) > 1 else (0.5, 0.5)
    return float(ordered[0] - below), float(ordered[-1] + above)


def _seconds_per_cell(
    experiment: Experiment, names: tuple[str, str], steps: int, starts: int
) -> float:
    """For starts that merge in a usual time. Cells with weights of their own are slower."""
    system = experiment.system
    own = system.model and any(experiment.locate(n).name in system.model.parameters for n in names)
    return (seconds_per_step(system) + 1e-8 * bool(own)) * (200 * starts + 4 * steps)


def _strides(seconds: float) -> list[int]:
    """Coarse to fine, for a whole map that takes so long: first quick, and last bearable."""
    first, last = (math.ceil((seconds / limit) ** 0.5) for limit in (_FIRST_SECONDS, _LAST_SECONDS))
    first = min(first, max(last, _CELLS // 3))
    return sorted({first, max(last, first // 3), last}, reverse=True)
