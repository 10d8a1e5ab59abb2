"""The echo panel's drawing of a shift as a Markov graph: Figs. 1 and 2 of the echo paper."""

import ipywidgets as W
import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.echo.shifts import RepetitionShift
from plrnn_widgets.widgets.base import Note, View
from plrnn_widgets.widgets.canvas import Key
from plrnn_widgets.widgets.echo_orbits import symbol_colour
from plrnn_widgets.widgets.palette import INK

_CLEARANCE = 0.12  # between a state's centre and its arrows

Places = NDArray[np.complex128]


class ShiftGraph(W.VBox):
    """The states lie on a circle. The middle of a long run is left out, and shown dotted."""

    def __init__(self, view: View) -> None:
        self.canvas, self.note = view.canvas("", "", 330), Note(lines=2)
        self.canvas.x_axis.visible = self.canvas.y_axis.visible = False
        self.canvas.figure.layout.margin, self.canvas.figure.layout.max_width = "4px auto", "100%"
        self.canvas.figure.layout.width = self.canvas.figure.layout.height = "320px"
        self.canvas.set_view((-1.35, 1.35), (-1.35, 1.35))
        self._arrows, self._skips = self.canvas.curves(), self.canvas.curves(style="dotted")
        self._states = self.canvas.points(size=480)
        self._names, self._odds = self.canvas.texts(size=12), self.canvas.texts(size=11)
        super().__init__([self.canvas, self.note])

    def show(self, shift: RepetitionShift) -> None:
        forced = np.where(shift.min_repeats > 4, 3, shift.min_repeats)
        optional = shift.max_repeats - shift.min_repeats
        most = forced + np.where(optional < np.inf, np.minimum(optional, 2), np.inf)
        graph = shift.replace(min_repeats=forced, max_repeats=most).markov_graph()
        repeats = [_true_repeat(shift, i, r, forced[i], most[i]) for i, r in graph.states]
        places = -np.exp(-2j * np.pi * (np.arange(len(repeats)) + 0.5) / len(repeats))
        arrows: list[Floats] = []
        skips: list[Floats] = []
        odds = {}
        for a, b in np.argwhere(graph.matrix):
            shaft = _shaft(places[a], places[b], two_way=bool(graph.matrix[b, a]))
            onward = graph.states[a][0] == graph.states[b][0]
            (skips if onward and repeats[b] > repeats[a] + 1 else arrows).append(_pairs(shaft))
            arrows.append(_pairs(_head(shaft)))
            if graph.matrix[a, b] < 1:
                middle = shaft[len(shaft) // 2]
                outside = middle * (1 + 0.2j if a == b else 1 + 0.16 / abs(middle))
                spot = outside if onward else shaft[len(shaft) // 3]
                odds[spot] = f"{graph.matrix[a, b]:.3g}"
        self._arrows.show(arrows)
        self._skips.show(skips)
        colours = [symbol_colour(i, shift.n_symbols) for i, _ in graph.states]
        self._states.show(_pairs(places), colours)
        self._names.show(_pairs(places), texts=[str(repeat) for repeat in repeats])
        self._odds.show(_pairs(np.array(list(odds))), texts=list(odds.values()))
        symbols = range(min(shift.n_symbols, 6))
        keys = [Key(f"n-th {i} of a run", symbol_colour(i, shift.n_symbols), "●") for i in symbols]
        self.canvas.set_legend(keys + [Key("states left out", INK, "┈")] * bool(skips))
        self.note.show(f"Forbidden: {_forbidden(shift)}")


def _true_repeat(shift: RepetitionShift, symbol: int, drawn: int, forced: int, most: float) -> int:
    """Which repeat a state of the shortened graph stands for."""
    if drawn < forced:
        return drawn
    if drawn == most:
        return int(shift.max_repeats[symbol])
    return int(shift.min_repeats[symbol] + drawn - forced)


def _shaft(start: complex, end: complex, two_way: bool) -> Places:
    """A line between two states, bent if another comes back, or a loop outside one state."""
    along = np.linspace(0, 1, 41)
    if start == end:
        line = start * (1.11 - 0.11 * np.exp(2j * np.pi * along))
    else:
        line = start + (end - start) * (along + 0.5j * two_way * along * (1 - along))
    clear = np.minimum(abs(line - start), abs(line - end)) > min(
        _CLEARANCE, abs(end - start) / 3 or 1
    )
    return np.asarray(line[clear])


def _head(shaft: Places) -> Places:
    back = shaft[-2] - shaft[-1]
    return np.asarray(shaft[-1] + 0.07 * back / abs(back) * np.array([1 + 0.5j, 0, 1 - 0.5j]))


def _pairs(places: Places) -> Floats:
    return np.column_stack([places.real, places.imag])


def _forbidden(shift: RepetitionShift) -> str:
    rules = []
    for i, (low, high) in enumerate(zip(shift.min_repeats, shift.max_repeats, strict=True)):
        lengths = [f"shorter than {low}"] * int(low > 1)
        lengths += [f"longer than {high:.0f}"] * int(high < np.inf)
        rules += [f"runs of {i} {' or '.join(lengths)}"] * bool(lengths)
    if np.count_nonzero(shift.successors) < shift.n_symbols * (shift.n_symbols - 1):
        rules.append("changes of symbol that have no arrow")
    return "; ".join(rules or ["nothing"]) + "."
