"""One exporter for every widget: it redraws the canvases' marks with matplotlib."""

import io
import os
import textwrap
from pathlib import Path
from typing import Any

import bqplot as bq
import ipywidgets as W
import numpy as np
from PIL import Image

from plrnn_widgets.widgets.canvas import Canvas, Key
from plrnn_widgets.widgets.palette import INK, PAPER
from plrnn_widgets.widgets.runner import SCREEN

_FORMATS = ("png", "svg", "pdf")
_PIXELS_PER_INCH = 96
_POINTS_PER_PIXEL = 72 / _PIXELS_PER_INCH
_PLOT_WIDTH = 440
_LINES = {"solid": "-", "dashed": "--", "dotted": ":", "dash_dotted": "-."}
_MARKERS = {"square": "s", "diamond": "D", "crosshair": "x"}
_KEY_LINES = {"―": "-", "┄": "--", "┈": ":", "╍": "-."}
_KEY_MARKERS = {"■": "s", "●": "o", "○": "o", "×": "x", "◆": "D", "◇": "D", "□": "s", "▨": "s"}

# A canvas, or a direction (True for side by side) with what it holds.
Panels = Canvas | tuple[bool, list[Any]]


def _panels(widget: W.Widget) -> Panels | None:
    """The canvases that are on show, nested as they are on the page."""
    if widget.layout.display == "none":
        return None
    if isinstance(widget, Canvas):
        return widget
    children = getattr(widget, "children", ())
    if hasattr(widget, "selected_index"):
        children = () if widget.selected_index is None else (children[widget.selected_index],)
    inside = [panels for child in children if (panels := _panels(child)) is not None]
    if len(inside) > 1:
        return isinstance(widget, W.HBox), inside
    return inside[0] if inside else None


def has_picture(widget: W.Widget) -> bool:
    return _panels(widget) is not None


def save_picture(widget: W.Widget, path: str | os.PathLike[str], dpi: int) -> None:
    kind = Path(path).suffix[1:].lower()
    if kind not in _FORMATS:
        raise ValueError(f"expected a path ending in .png, .svg or .pdf, got {os.fspath(path)!r}")
    Path(path).expanduser().write_bytes(picture(widget, kind, dpi))


def picture(widget: W.Widget, kind: str, dpi: int) -> bytes:
    from matplotlib.figure import Figure

    panels = _panels(widget)
    if panels is None:
        raise ValueError(f"expected a widget with a plot, got {widget!r}")
    figure = Figure(figsize=_size(panels) / _PIXELS_PER_INCH, layout="constrained")
    with SCREEN:
        _place(figure, panels)
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=dpi)
    return buffer.getvalue()


def _size(panels: Panels) -> Any:
    if isinstance(panels, Canvas):
        return np.array([_PLOT_WIDTH, panels.height + 20 + 18 * -(-len(panels.legend) // 2)])
    across, inside = panels
    sizes = np.array([_size(part) for part in inside])
    return np.where([across, not across], sizes.sum(axis=0), sizes.max(axis=0))


def _place(figure: Any, panels: Panels) -> None:
    if isinstance(panels, Canvas):
        _draw_canvas(figure, panels)
        return
    across, inside = panels
    widths, heights = np.transpose([_size(part) for part in inside])
    if across:
        parts = figure.subfigures(1, len(inside), width_ratios=widths)
    else:
        parts = figure.subfigures(len(inside), 1, height_ratios=heights)
    for part, content in zip(parts, inside, strict=True):
        _place(part, content)


def _draw_canvas(figure: Any, canvas: Canvas) -> None:
    axes = figure.add_subplot()
    if isinstance(canvas.scales["y"], bq.LogScale):
        axes.set_yscale("log")
    for order, mark in enumerate(canvas.figure.marks):
        if mark.visible:
            _draw_mark(axes, mark, zorder=order / 100, clip_on=mark.apply_clip)
    for ours, theirs in (canvas.x_axis, axes.xaxis), (canvas.y_axis, axes.yaxis):
        theirs.set_label_text(ours.label, parse_math=False)
        theirs.set_visible(ours.visible)
        if ours.tick_values is not None:
            theirs.set_ticks(ours.tick_values)
    axes.set(xlim=canvas.view[0], ylim=canvas.view[1])
    if canvas.notice:
        box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85}
        look = {"ha": "center", "va": "center", "size": 10, "parse_math": False, "bbox": box}
        axes.text(0.5, 0.8, textwrap.fill(canvas.notice, 36), transform=axes.transAxes, **look)
    if canvas.legend:
        columns = 1 if max(len(key.text) for key in canvas.legend) > 32 else 2
        keys = [_legend_handle(key) for key in canvas.legend]
        legend = figure.legend(
            handles=keys, loc="outside lower center", ncols=columns, frameon=False, fontsize=9
        )
        for text in legend.get_texts():
            text.set_parse_math(False)


def _draw_mark(axes: Any, mark: Any, **common: Any) -> None:
    from matplotlib.patheffects import withStroke

    if isinstance(mark, bq.Image):
        pixels = np.asarray(Image.open(io.BytesIO(mark.image.value)).convert("RGBA"))
        axes.imshow(
            pixels, extent=(*mark.x, *mark.y), aspect="auto", interpolation="none", **common
        )
        return
    if not np.size(mark.x):
        return
    common["alpha"] = None if min(mark.opacities, default=1) == 1 else mark.opacities[0]
    colours = np.resize([_on_paper(colour) for colour in mark.colors], len(mark.x)).tolist()
    if isinstance(mark, bq.Lines):
        look = {"lw": mark.stroke_width * _POINTS_PER_PIXEL, "ls": _LINES[mark.line_style]}
        for x, y, colour in zip(*np.atleast_2d(mark.x, mark.y), colours, strict=False):
            axes.plot(x, y, color=colour, **look, **common)
    elif isinstance(mark, bq.Label):
        align = {"start": "left", "middle": "center", "end": "right"}[mark.align]
        look = {"ha": align, "va": "center", "size": mark.default_size * _POINTS_PER_PIXEL}
        look["path_effects"] = [withStroke(linewidth=2.5, foreground="white")]
        for x, y, text, colour in zip(mark.x, mark.y, mark.text, colours, strict=True):
            axes.text(x, y, text, color=colour, parse_math=False, **look, **common)
    else:
        marker = _MARKERS.get(mark.marker, "o")
        look = {"s": mark.default_size * 0.65, "lw": mark.stroke_width * _POINTS_PER_PIXEL}
        look["facecolors"] = colours if mark.fill or marker == "x" else "none"
        if marker != "x":
            look["edgecolors"] = _on_paper(mark.stroke) if mark.stroke else colours
        axes.scatter(mark.x, mark.y, marker=marker, **look, **common)


def _legend_handle(key: Key) -> Any:
    from matplotlib.lines import Line2D

    look: dict[str, Any] = {"ls": _KEY_LINES.get(key.symbol, ""), "color": _on_paper(key.colour)}
    look["fillstyle"] = "none" if key.symbol in "○◇□" else "left" if key.symbol == "▨" else "full"
    return Line2D([], [], label=key.text, marker=_KEY_MARKERS.get(key.symbol, ""), **look)


def _on_paper(colour: str) -> str:
    return {INK: "black", PAPER: "white"}.get(colour, colour)
