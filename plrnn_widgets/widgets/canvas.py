"""The one plotting surface: axes, layers, a legend, and the mouse in data units."""

import html
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import bqplot as bq
import ipyevents
import ipywidgets as W
import numpy as np

from plrnn_widgets.checks import interval
from plrnn_widgets.widgets.layers import Curves, Handle, Points, Range, Raster
from plrnn_widgets.widgets.palette import INK
from plrnn_widgets.widgets.ticks import round_ticks, tick_format, tick_width

Guard = Callable[..., Callable[..., None]]

# The axes overflow into a CSS margin. bqplot's own gives a hidden figure a negative size.
_NO_MARGIN = {"top": 0, "right": 0, "bottom": 0, "left": 0}
_TOP, _RIGHT, _BOTTOM, _LEFT = 8, 20, 42, 62
_LABEL, _TICK_ROOM = 48, 32  # from the y axis to its label, and for the numbers between them
_DASHES = {"―": "none", "┄": "6 4", "┈": "1.5 3", "╍": "10 3 2 3"}
_CLICK_SLACK = 4  # pixels that the mouse may move in a click


class Key(NamedTuple):
    """A legend entry. The symbol is one of ■ □ ▨ ● ○ × ◆ ◇, or of the lines ― ┄ ┈ ╍."""

    text: str
    colour: str = INK
    symbol: str = "■"


class Canvas(W.VBox):
    """A plot with explicit limits. Layers are drawn in the order in which they were added."""

    def __init__(
        self, guard: Guard, x_label: str, y_label: str, height: int = 340, log_y: bool = False
    ) -> None:
        self._guard, self.height = guard, height
        self._top, self._indent, self._column = _TOP, 0, [self]
        self.scales = {
            "x": bq.LinearScale(min=0, max=1, allow_padding=False),
            "y": (bq.LogScale if log_y else bq.LinearScale)(min=0.1, max=1, allow_padding=False),
        }
        style = {"grid_lines": "none", "tick_format": "~g", "tick_labels": {"0": "0"}}
        self.x_axis = bq.Axis(scale=self.scales["x"], label=x_label, label_offset="34px", **style)
        self.y_axis = bq.Axis(
            scale=self.scales["y"], label=y_label, side="left", label_offset=f"{_LABEL}px", **style
        )
        self.figure = bq.Figure(
            axes=[self.x_axis, self.y_axis],
            fig_margin=_NO_MARGIN,
            padding_y=0,
            display_toolbar=False,
            layout={"height": f"{self.plot_height}px", "margin": self._margin(0)},
        )
        self.legend: list[Key] = []
        self.notice = ""
        self._legend = W.HTML().add_class("pw-legend")
        self._home: tuple[Range, Range] = self.view
        self._press: tuple[dict[str, Any], tuple[Range, Range]] | None = None
        self._panned = False
        self._callbacks: dict[str, Callable[..., None]] = {}
        self.parts: list[W.Widget] = []  # widgets to close that the page's tree does not reach
        super().__init__([self.figure, self._legend])
        self.add_class("pw-canvas")

    def raster(self, pixelated: bool = True) -> Raster:
        raster = self._add(Raster(self.scales, pixelated))
        self.parts += raster.images
        return raster

    def curves(
        self, colour: str = INK, width: float = 1.5, style: str = "solid", opacity: float = 1
    ) -> Curves:
        """`style` is "solid", "dashed", "dotted" or "dash_dotted"."""
        look = {"stroke_width": width, "line_style": style, "opacities": [opacity]}
        return self._add(Curves(self.scales, colour, **look))

    def points(
        self, colour: str = INK, size: int = 70, filled: bool = True, marker: str = "circle"
    ) -> Points:
        """`size` is an area in pixels; `marker` is "circle", "square", "diamond" or "crosshair"."""
        outline = {"stroke": INK, "stroke_width": 1.2 * (size >= 30)} if filled else {}
        look = {"default_size": size, "fill": filled, "marker": marker, "stroke_width": 2} | outline
        return self._add(Points(bq.Scatter(scales=self.scales, colors=[colour], **look)))

    def texts(self, colour: str = INK, size: int = 12, align: str = "middle") -> Points:
        """Labels, shown by `show(points, texts=...)`."""
        look = {"default_size": size, "align": align, "font_weight": "normal"}
        return self._add(Points(bq.Label(scales=self.scales, colors=[colour], **look)))

    def handle(self, on_move: Callable[[float, float], object], along: str = "xy") -> Handle:
        """A draggable marker. `along` is "x", "y" or "xy"."""
        return self._add(Handle(self.scales, self._guard(on_move, paced=True), along))

    def _add(self, layer: Any) -> Any:
        layer.mark.enable_hover = False
        self.figure.marks = [*self.figure.marks, layer.mark]
        return layer

    def dim(self, outdated: bool = True) -> None:
        """Mark the picture as that of an earlier model, or as current again."""
        (self.add_class if outdated else self.remove_class)("pw-outdated")

    def set_labels(self, x: str, y: str) -> None:
        self.x_axis.label, self.y_axis.label = x, y

    def set_legend(self, keys: Sequence[Key]) -> None:
        self.legend = list(keys)
        self._show_words()

    def set_notice(self, text: str = "") -> None:
        """Say in the plot why there is nothing to see in it."""
        self.notice = text
        self._show_words()

    def _show_words(self) -> None:
        words = [f"<span>{_swatch(key)}{html.escape(key.text)}</span>" for key in self.legend]
        if self.notice:
            style = f"inset:{self._top + self.plot_height // 7}px {_RIGHT}px auto {_LEFT}px"
            text = html.escape(self.notice)
            words.append(f'<div class="pw-notice" style="{style}"><p>{text}</p></div>')
        self._legend.value = "".join(words)

    @property
    def plot_height(self) -> int:
        """The pixels inside the axes."""
        return self.height - self._top - _BOTTOM

    def reserve_top(self, pixels: int) -> None:
        """Lower the plot's upper edge, to make room for marks above it."""
        self._top = pixels + 2
        self.figure.layout.height = f"{self.plot_height}px"
        self.figure.layout.margin = self._margin(self._indent)

    def align_with(self, other: "Canvas") -> None:
        """Keep the left edges of two plots together, however long their numbers are."""
        self._column = other._column = [self, other]

    def _margin(self, indent: int) -> str:
        return f"{self._top}px {_RIGHT}px {_BOTTOM}px {_LEFT + indent}px"

    @property
    def view(self) -> tuple[Range, Range]:
        """The limits on show, as `(xlim, ylim)`."""
        x, y = self.scales.values()
        return (x.min, x.max), (y.min, y.max)

    def set_view(self, xlim: Any, ylim: Any, home: bool = True) -> None:
        """Set the limits without calling back. With `home`, the reset button returns to them."""
        limits = interval("xlim", xlim), interval("ylim", ylim)
        counts = 5, max(2, min(5, self.height // 55))
        for axis, (low, high), count in zip(self.figure.axes, limits, counts, strict=True):
            ticks = round_ticks(low, high, count, isinstance(axis.scale, bq.LogScale))
            axis.tick_format = tick_format(ticks)  # first, or bqplot redraws with the old one
            with axis.scale.hold_sync():
                axis.scale.min, axis.scale.max = low, high
            axis.tick_values = ticks
        self._indent = max(0, tick_width(ticks) - _TICK_ROOM)
        indent = max(canvas._indent for canvas in self._column)
        for canvas in self._column:
            if (offset := f"{_LABEL + indent}px") != canvas.y_axis.label_offset:
                canvas.y_axis.label_offset = offset
                canvas.figure.layout.margin = canvas._margin(indent)
        if home:
            self._home = limits

    def zoom(self, factor: float, centre: Sequence[float] | None = None) -> None:
        """Magnify by `factor` about a point, as the wheel does."""
        view = np.array(self.view)
        about = np.reshape(view.mean(axis=1) if centre is None else centre, (2, 1))
        self.move_view(*(about + (view - about) / factor))

    def move_view(self, xlim: Any, ylim: Any) -> None:
        """Change the limits as the mouse does, but not beyond what doubles can resolve."""
        limits = np.array([xlim, ylim])
        reach = np.abs(limits).max(axis=1)
        if (np.diff(limits).ravel() > 1e-11 * reach).all() and (reach < 1e200).all():
            self.set_view(xlim, ylim, home=False)
            self._callbacks["view"]()

    def on_view(self, callback: Callable[[], object]) -> None:
        """Let the wheel zoom and a drag pan, and call back when they do."""
        self._listen("view", callback)
        self._watch(["wheel"], self._wheel, wait=40)
        buttons = []
        for icon, tip, action in (
            ("search-plus", "Zoom in", lambda: self.zoom(2)),
            ("search-minus", "Zoom out", lambda: self.zoom(0.5)),
            ("home", "Reset the view", lambda: self.move_view(*self._home)),
        ):
            buttons.append(W.Button(icon=icon, tooltip=tip).add_class("pw-icon"))
            buttons[-1].on_click(self._guard(lambda _, action=action: action()))
        zoom = W.HBox(buttons, layout={"top": f"{self._top + 2}px"}).add_class("pw-zoom")
        self.children = (self.figure, self._legend, zoom)

    def on_click(self, callback: Callable[[float, float], object]) -> None:
        self._listen("click", callback)

    def on_hover(self, callback: Callable[[tuple[float, float] | None], object]) -> None:
        """Call back with the point under the pointer, or None when it leaves the plot."""
        self._listen("hover", callback)

    def _listen(self, kind: str, callback: Callable[..., object]) -> None:
        if not self._callbacks:
            self._watch(["mousedown", "mouseup", "mouseleave"], self._mouse, wait=0)
            self._watch(["mousemove"], self._mouse, wait=40)
        self._callbacks[kind] = self._guard(callback)

    def _watch(self, events: list[str], handler: Callable[..., None], wait: int) -> None:
        watcher = ipyevents.Event(source=self.figure, watched_events=events, wait=wait)
        watcher.on_dom_event(self._guard(handler, keep_error=True))
        self.parts.append(watcher)

    def _wheel(self, event: dict[str, Any]) -> None:
        if event["deltaY"]:
            self.zoom(1.25 ** -np.sign(event["deltaY"]), self._point(event))

    def _mouse(self, event: dict[str, Any]) -> None:
        kind, point = event["type"], self._point(event)
        if kind == "mousedown":
            self._press = (event, self.view) if point and event["button"] == 0 else None
            self._panned = False
        elif self._press and (kind == "mouseup" or (kind == "mousemove" and event["buttons"])):
            self._pan(event, *self._press)
            if kind == "mouseup":
                self._press = None
                if point and not self._panned and "click" in self._callbacks:
                    self._callbacks["click"](*point)
        elif "hover" in self._callbacks:
            self._callbacks["hover"](None if kind == "mouseleave" else point)

    def _pan(self, event: dict[str, Any], press: dict[str, Any], view: tuple[Range, Range]) -> None:
        moved = max(abs(event[key] - press[key]) for key in ("clientX", "clientY"))
        self._panned |= moved > _CLICK_SLACK
        if self._panned and "view" in self._callbacks:
            shift = (_fractions(press) - _fractions(event))[:, None] * np.diff(view)
            self.move_view(*(view + shift))

    def _point(self, event: dict[str, Any]) -> tuple[float, float] | None:
        u, v = _fractions(event).tolist()
        if not (0 <= u <= 1 and 0 <= v <= 1):
            return None
        (left, right), (low, high) = self.view
        logarithmic = isinstance(self.scales["y"], bq.LogScale)
        y = low * (high / low) ** v if logarithmic else low + v * (high - low)
        return left + u * (right - left), y


def _swatch(key: Key) -> str:
    if key.symbol not in _DASHES:
        return f'<b style="color:{key.colour}">{key.symbol}</b>'
    style = f"stroke:{key.colour};stroke-width:2;stroke-dasharray:{_DASHES[key.symbol]}"
    return f'<svg width="26" height="4"><path d="M0 2H26" style="{style}"/></svg>'


def _fractions(event: dict[str, Any]) -> Any:
    """Where the pointer is, from (0, 0) at the plot's lower left to (1, 1) at its upper right."""
    width, height = max(1, event["boundingRectWidth"]), max(1, event["boundingRectHeight"])
    return np.array([event["relativeX"] / width, 1 - event["relativeY"] / height])


def padded_range(values: Any, margin: float = 0.08, least: float = 0.0) -> Range:
    """A range that holds the finite values with a margin, and is at least `least` wide."""
    finite = np.asarray(values, dtype=float)
    finite = finite[np.abs(finite) < 1e200]
    low, high = (finite.min(), finite.max()) if finite.size else (-1.0, 1.0)
    centre, half = (low + high) / 2, max((high - low) * (0.5 + margin), least / 2)
    if half <= 1e-9 * abs(centre):
        half = abs(centre) / 2 or 1.0
    return float(centre - half), float(centre + half)
