"""Bifurcation curves on a canvas: a line style for each kind, and labels that keep apart."""

from collections.abc import Iterable, Sequence

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.curves import Curve
from plrnn_widgets.widgets.canvas import Canvas, Key
from plrnn_widgets.widgets.labels import Label, fits, show_labels
from plrnn_widgets.widgets.palette import GREY, INK

_LOOKS = {
    "BCB": ("solid", 1.0, "―"),
    "DFB": ("dashed", 1.8, "┄"),
    "DTB": ("dotted", 1.8, "┈"),
    "CB": ("dash_dotted", 1.8, "╍"),
}
_LABELS_PER_KIND = 2
_CROWD = 60  # more curves of one kind than this are drawn thinner


class CurveLayer:
    """Curves of unstable cycles are grey. `keys` holds the legend entries for what is on show."""

    def __init__(self, canvas: Canvas) -> None:
        self._canvas = canvas
        self.lines = {kind: canvas.curves(INK, w, style) for kind, (style, w, _) in _LOOKS.items()}
        self.labels = canvas.texts(size=11)
        self.keys: list[Key] = []
        self._curves: list[Curve] = []
        self._paths: list[Floats] = []
        self._segments, self._owners = np.empty((2, 0, 2)), np.empty(0, int)

    def show(self, curves: Iterable[Curve], avoid: Sequence[Label] = ()) -> None:
        self._curves = sorted(curves, key=lambda curve: curve.stable)
        self._paths = paths = [np.c_[curve.x, curve.y] for curve in self._curves]
        self._segments = np.hstack([np.empty((2, 0, 2)), *([p[:-1], p[1:]] for p in paths)])
        self._owners = np.repeat(np.arange(len(paths)), [len(path) - 1 for path in paths])
        self.keys = []
        for kind, lines in self.lines.items():
            own = [i for i, curve in enumerate(self._curves) if curve.kind == kind]
            colours = [INK if self._curves[i].stable else GREY for i in own]
            lines.mark.stroke_width = _LOOKS[kind][1] * (0.4 if len(own) > _CROWD else 1)
            lines.show([paths[i] for i in own], colours)
            self.keys += [Key(kind, INK, _LOOKS[kind][2])] * bool(own)
        if not all(curve.stable for curve in self._curves):
            self.keys.append(Key("of unstable cycles", GREY, "―"))
        show_labels(self.labels, self._labels(list(avoid))[len(avoid) :], self._canvas.view)

    def clear(self) -> None:
        self.show([])

    def near(self, x: float, y: float, *, reach: float = 0.012) -> list[Curve]:
        """The curves within this fraction of the view from a point, by period."""
        start, end = self._fractions(self._segments) - self._fractions(np.array([x, y]))
        step = end - start
        along = -(start * step).sum(axis=1) / np.maximum((step**2).sum(axis=1), 1e-300)
        close = np.hypot(*(start + along.clip(0, 1)[:, None] * step).T) < reach
        curves = (self._curves[owner] for owner in np.unique(self._owners[close]))
        return sorted(curves, key=lambda curve: (not curve.stable, curve.period))

    def _fractions(self, points: Floats) -> Floats:
        low, high = np.transpose(self._canvas.view)
        return (points - low) / (high - low)

    def _labels(self, placed: list[Label]) -> list[Label]:
        """For the longest curves of each kind. Curves that coincide share a label."""
        steps = np.hypot(*np.diff(self._fractions(self._segments), axis=0)[0].T)
        lengths = np.bincount(self._owners, steps, len(self._paths))
        left = dict.fromkeys(_LOOKS, _LABELS_PER_KIND)
        for index in np.argsort(-lengths, kind="stable")[:60]:
            kind, path = self._curves[index].kind, self._paths[index]
            if not left[kind] or lengths[index] < (0.06 if left[kind] == _LABELS_PER_KIND else 0.3):
                continue
            travelled = np.append(0, steps[self._owners == index].cumsum()) / lengths[index]
            for point in path[travelled.searchsorted([0.5, 0.3, 0.7, 0.15, 0.85])]:
                meeting = {curve.kind for curve in self.near(*point, reach=3e-4)}
                kinds = sorted(meeting | {kind}, reverse=True)
                if fits(label := (self._fractions(point), "+".join(kinds)), placed):
                    placed.append(label)
                    left[kind] -= 1
                    break
        return placed
