"""What every bifurcation diagram draws: branches of cycles, and the names of events."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.events import Branch
from plrnn_widgets.widgets.canvas import Canvas, padded_range
from plrnn_widgets.widgets.palette import GREY, period_colour

MOST_BRANCHES = 400
_LETTER = 0.028  # the width of a capital, as a fraction of the narrowest plot
_ROW = 13  # pixels


class BranchLine(NamedTuple):
    """The path (n, 2) of one point of a cycle."""

    points: Floats
    period: int
    stable: bool

    @classmethod
    def each(cls, branch: Branch, values: Floats, heights: Floats) -> list["BranchLine"]:
        """The lines of a branch whose points have these heights, of shape (values, period)."""
        return [cls(np.c_[values, line], branch.period, branch.stable) for line in heights.T]


class BranchMarks:
    """Solid where stable and dashed where not, in the colour of the period."""

    def __init__(self, canvas: Canvas) -> None:
        self._canvas = canvas
        self.unstable = canvas.curves(width=1.1, style="dashed")
        self.stable = canvas.curves(width=2.4)

    def show(self, lines: Sequence[BranchLine]) -> None:
        low, high = padded_range(self._canvas.view[1], margin=20)  # dashes to infinity are costly
        for layer, stable in (self.stable, True), (self.unstable, False):
            own = [line for line in lines if line.stable == stable]
            paths = [line.points.clip([-np.inf, low], [np.inf, high]) for line in own]
            layer.show(paths, [period_colour(line.period) for line in own])


class EventMarks:
    """A line at each event, and in `rows` above the plot as many names as there is room for."""

    def __init__(self, canvas: Canvas, rows: int) -> None:
        self._canvas, self._rows = canvas, rows
        canvas.reserve_top(rows * _ROW)
        self.lines, self.names = canvas.curves(GREY, 1, "dotted"), canvas.texts(size=11)
        self.lines.mark.apply_clip = self.names.mark.apply_clip = False

    def show(self, events: Iterable[tuple[float, Iterable[str]]]) -> None:
        """Each is a value and the kinds of event there. The first have the first claim to room."""
        (left, right), (low, high) = self._canvas.view
        row_height = (high - low) * _ROW / self._canvas.plot_height
        taken: list[list[tuple[float, float]]] = [[] for _ in range(self._rows)]
        lines, places, names = [], [], []
        for value, kinds in events:
            if not left <= value <= right:
                continue
            name, top = "+".join(dict.fromkeys(kinds)), high
            half = (right - left) * _LETTER * (len(name) + 1) / 2
            centre = np.clip(value, left + 0.6 * half, right - 0.6 * half)
            for row, others in enumerate(taken):
                if all(abs(centre - other) > half + reach for other, reach in others):
                    others.append((centre, half))
                    top += row * row_height
                    places.append((centre, top + 0.6 * row_height))
                    names.append(name)
                    break
            lines.append([(value, low), (value, top)])
        self.lines.show(lines)
        self.names.show(places, texts=names)
