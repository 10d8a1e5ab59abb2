"""What can be drawn on a canvas. Each layer keeps one bqplot mark and changes its data."""

import io
from collections.abc import Callable, Sequence
from typing import Any

import bqplot as bq
import ipywidgets as W
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from plrnn_widgets.checks import Floats
from plrnn_widgets.widgets.palette import CLEAR, INK, PAPER

Range = tuple[float, float]
Colours = str | Sequence[str]

_FAR = 1e30  # times the view's limits: the browser cannot draw beyond single precision
_GAP = np.full((1, 2), np.nan)


def _png(codes: NDArray[Any], colours: Sequence[str]) -> bytes:
    image = Image.fromarray(np.ascontiguousarray(codes[::-1], dtype=np.uint8))
    image.putpalette(b"".join(bytes.fromhex(f"{c[1:]:f<8}") for c in colours[:256]), "RGBA")
    buffer = io.BytesIO()
    image.save(buffer, "png", compress_level=1)
    return buffer.getvalue()


def _pairs(points: ArrayLike, mark: Any) -> Floats:
    """Points as (n, 2), with NaN for those that cannot be drawn."""
    pairs = np.array(points, dtype=np.float64).reshape(-1, 2)
    reach = [_FAR * max(abs(scale.min), abs(scale.max)) for scale in mark.scales.values()]
    pairs[~(np.abs(pairs) < reach).all(axis=1)] = np.nan
    return pairs


def _each(colours: Colours, count: int) -> list[str]:
    return [colours] * count if isinstance(colours, str) else list(colours)


class Raster:
    """A picture of up to 256 colours."""

    def __init__(self, scales: dict[str, Any], pixelated: bool) -> None:
        # bqplot repaints only when it is given another Image widget, so two take turns.
        self.images = [W.Image(value=_png(np.zeros((1, 1)), [CLEAR])) for _ in range(2)]
        self.mark = bq.Image(image=self.images[0], scales=scales, pixelated=pixelated)

    def show(self, codes: NDArray[Any], colours: Sequence[str], xlim: Range, ylim: Range) -> None:
        """Paint cell [y, x] in `colours[codes[y, x]]`, given as #rrggbb or #rrggbbaa."""
        spare = self.images[self.mark.image is self.images[0]]
        spare.value = _png(codes, colours)
        with self.mark.hold_sync():
            self.mark.image, self.mark.visible = spare, True
            self.mark.x, self.mark.y = np.array(xlim, dtype=float), np.array(ylim, dtype=float)

    def show_dots(
        self, clouds: Sequence[ArrayLike], colours: Sequence[str], xlim: Range, ylim: Range,
        size: tuple[int, int] = (400, 400),
    ) -> None:  # fmt: skip
        """Paint clouds of (n, 2) points, one cell each: for more points than `Points` can bear."""
        codes = np.zeros(size[::-1], dtype=np.uint8)
        low, high = np.transpose([xlim, ylim])
        for code, cloud in enumerate(clouds[:255], start=1):
            cells = (_pairs(cloud, self.mark) - low) / (high - low) * size
            column, row = cells[((cells >= 0) & (cells < size)).all(axis=1)].astype(int).T
            codes[row, column] = code
        self.show(codes, [CLEAR, *colours], xlim, ylim)

    def clear(self) -> None:
        self.mark.visible = False


class Curves:
    """Polylines, each (n, 2). A row of NaN leaves a gap."""

    def __init__(self, scales: dict[str, Any], colour: str, **style: Any) -> None:
        self.colour = colour
        self._data: Floats = np.empty(0)
        self.mark = bq.Lines(scales=scales, colors=[colour], **style)

    def show(self, curves: Sequence[ArrayLike], colours: Colours | None = None) -> None:
        paths: dict[str, list[Floats]] = {}  # one path for each colour keeps the page light
        for curve, colour in zip(curves, _each(colours or self.colour, len(curves)), strict=True):
            paths.setdefault(colour, []).extend([_GAP, _pairs(curve, self.mark)])
        # bqplot needs a path to end in a real point. A lone one does not show.
        corner = [[scale.min for scale in self.mark.scales.values()]]
        joined = [np.concatenate([*parts, _GAP, corner]) for parts in paths.values()]
        data = np.full((len(joined), max(map(len, joined), default=0), 2), np.nan)
        for row, path in zip(data, joined, strict=True):
            row[-len(path) :] = path
        with self.mark.hold_sync():
            if joined and not np.array_equal(data, self._data, equal_nan=True):
                self.mark.x, self.mark.y, self._data = data[..., 0], data[..., 1], data
            self.mark.colors = list(paths) or self.mark.colors
            self.mark.visible = bool(joined)

    def clear(self) -> None:
        self.show([])


class Points:
    """Up to a few hundred markers, or texts."""

    def __init__(self, mark: Any) -> None:
        self.mark, self.colour = mark, mark.colors[0]

    def show(
        self, points: ArrayLike, colours: Colours | None = None, texts: Sequence[str] = ()
    ) -> None:
        pairs = _pairs(points, self.mark)
        kept = ~np.isnan(pairs[:, 0])
        each = np.array(_each(colours or self.colour, len(pairs)), dtype=str)[kept].tolist()
        with self.mark.hold_sync():
            self.mark.x, self.mark.y = pairs[kept].T
            self.mark.colors = each if len(set(each)) > 1 else each[:1] or [self.colour]
            if isinstance(self.mark, bq.Label):
                self.mark.text = np.array(texts, dtype=str)[kept]

    def clear(self) -> None:
        self.show([])


class Handle:
    """A marker that the mouse can drag."""

    def __init__(
        self, scales: dict[str, Any], on_move: Callable[[float, float], object], along: str
    ) -> None:
        self.mark = bq.Scatter(
            scales=scales, marker="diamond", default_size=130, colors=[PAPER], stroke=INK,
            stroke_width=2.5, enable_move=True, update_on_move=True, drag_size=1.5,
            restrict_x=along == "x", restrict_y=along == "y",
        )  # fmt: skip
        self._on_move, self._held = on_move, False
        self._placed: tuple[float, ...] = ()
        self.mark.on_drag_start(lambda *_: setattr(self, "_held", True))
        self.mark.on_drag_end(lambda *_: setattr(self, "_held", False))
        self.mark.observe(self._dragged, ["x", "y"])

    @property
    def position(self) -> tuple[float, ...]:
        return (*self.mark.x.tolist(), *self.mark.y.tolist())

    def show(self, x: float, y: float) -> None:
        """Put the marker somewhere without calling back. The mouse keeps it while it is held."""
        if not self._held:
            self._place([x], [y])

    def clear(self) -> None:
        self._place([], [])

    def drag_to(self, x: float, y: float) -> None:
        """Do what the mouse does."""
        self._place([x], [y])
        self._on_move(x, y)

    def _place(self, x: list[float], y: list[float]) -> None:
        self._placed = (*x, *y)
        with self.mark.hold_sync(), self.mark.hold_trait_notifications():
            self.mark.x, self.mark.y = np.array(x, dtype=float), np.array(y, dtype=float)

    def _dragged(self, _: Any) -> None:
        if self.position != self._placed:
            self._placed = self.position
            self._on_move(*self.position)
