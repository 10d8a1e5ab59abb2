"""The echo panel's pictures of one ensemble: over time, and in state space at one time."""

from collections.abc import Callable

import ipywidgets as W
import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.widgets.base import View, controls
from plrnn_widgets.widgets.canvas import Key
from plrnn_widgets.widgets.echo_run import MOST_KEYS, Run
from plrnn_widgets.widgets.palette import GREY, INK, faded

_MOST_POINTS = 20_000
_TAIL = 6  # steps drawn behind each moving state


def symbol_colour(symbol: int, n_symbols: int) -> str:
    """Shades of grey, which leaves the hues to the responses."""
    return faded(GREY, 0.42 + 0.58 * symbol / max(n_symbols - 1, 1))


def _notice(run: Run) -> str:
    return "Every start diverges" if run.result.diverged == 1 else ""


class TimePlots(W.VBox):
    """The input as a strip above the orbits, and below them the number of clusters."""

    def __init__(self, view: View, go_to: Callable[[float], object]) -> None:
        self.coordinate = W.Dropdown(options=[("z", 0)], description="show")
        spans = [("100 steps", 100), ("250 steps", 250), ("1000 steps", 1000), ("all steps", 0)]
        self.span = W.Dropdown(
            options=[("the transient", -1), *spans], value=-1, description="over"
        )
        self.orbits = view.canvas("step", "z", 235)
        self.count = view.canvas("step", "clusters", 130, log_y=True)
        self.count.set_view((0, 1), (0.75, 65))  # until there is a run; the default ticks overlap
        self._strip, self._orbits = self.orbits.raster(), self.orbits.curves(width=1.2)
        self._window, self._count = self.count.raster(), self.count.curves(width=2)
        self._cursors = [plot.curves(INK, 1, "dashed") for plot in (self.orbits, self.count)]
        self._run: Run | None = None
        self._time, self._shown = 0, (0, 0)
        super().__init__([controls(self.coordinate, self.span), self.orbits, self.count])
        for plot in self.orbits, self.count:
            plot.on_click(lambda time, _: go_to(time))
        for control in self.coordinate, self.span:
            view.watch(control, self._draw_orbits)

    def show(self, run: Run, time: int) -> None:
        """Call this quietly: it may change the choice of coordinates."""
        if self._run is None or self._run.labels != run.labels:
            choices = [(label, k) for k, label in enumerate(run.labels) if label != "start"]
            self.coordinate.options = choices
            self.coordinate.value = 1 if len(choices) == 1 else _more_telling(run.paths)
        self._run, self._time = run, time
        result, most = run.result, len(run.result.starts)
        self.count.set_view((0, len(run.symbols)), (0.75, most * 1.3))
        self.count.y_axis.tick_values = [1, 2, *([10] if most >= 25 else []), most]
        times, counts = np.repeat(result.times, 2)[1:], np.repeat(result.counts, 2)[:-1]
        self._count.show([np.column_stack([times, np.where(counts, counts, np.nan)])])
        symbols = range(min(run.n_symbols, MOST_KEYS))
        self.orbits.set_legend(
            [Key(f"input {i}", symbol_colour(i, run.n_symbols)) for i in symbols]
        )
        self.orbits.set_notice(_notice(run))
        self._draw_orbits()

    def move_cursor(self, time: int) -> None:
        self._time = time
        if self._page() != self._shown:
            self._draw_orbits()
        for cursor, plot in zip(self._cursors, (self.orbits, self.count), strict=True):
            cursor.show([[(time, level) for level in plot.view[1]]])

    def _page(self) -> tuple[int, int]:
        """The span of steps that holds the cursor."""
        if self._run is None:
            return 0, 1
        result, span = self._run.result, self.span.value
        if span < 0:
            merged = max((response.merged_at or 0 for response in result.responses), default=0)
            span = 250 * (1 + merged // 250)
        steps = len(self._run.symbols)
        span = min(span or steps, steps)
        first = min(self._time // span * span, steps - span)
        return first, first + span

    def _draw_orbits(self) -> None:
        if (run := self._run) is None:
            return
        first, last = self._shown = self._page()
        axis = self.coordinate.value
        low, high = run.limits[axis]
        top = high + 0.1 * (high - low)
        self.orbits.set_view((first, last), (low, top))
        ticks = self.orbits.y_axis.tick_values
        self.orbits.y_axis.tick_values = ticks[ticks <= high]
        self.orbits.set_labels("step", run.labels[axis])
        strip = run.symbols[first : last : -(-(last - first) // 4000)]
        greys = [symbol_colour(i, run.n_symbols) for i in range(run.n_symbols)]
        self._strip.show(strip[None], greys, (first, last), (high, top))
        self._window.show(np.zeros((1, 1)), [faded(GREY, 0.2)], (first, last), self.count.view[1])
        self._orbits.mark.opacities = [0.4 if len(run.result.responses) > 10 else 1]
        if len(values := run.paths[first : last + 1, :, axis]):
            parts = _visible_parts(values, first, run.result.labels, high - low)
            self._orbits.show(parts, run.colours)
        else:
            self._orbits.clear()
        self.move_cursor(self._time)


def _more_telling(paths: Floats) -> int:
    """The coordinate in which the ensemble stays spread out for longer."""
    with np.errstate(all="ignore"):
        return int(np.nan_to_num(np.ptp(paths[:300], axis=1)).sum(axis=0).argmax())


def _visible_parts(values: Floats, first: int, labels: np.ndarray, extent: float) -> list[Floats]:
    """Each orbit as a curve, until it is hidden behind the first orbit of its colour."""
    _, heads, groups = np.unique(labels, return_index=True, return_inverse=True)
    with np.errstate(invalid="ignore"):
        apart = ~(np.abs(values - values[:, heads[groups]]) < 0.002 * extent)
    apart[:, heads] = True
    lengths = np.where(apart.any(axis=0), len(values) + 1 - apart[::-1].argmax(axis=0), 0)
    stride, times = 1 + lengths.sum() // _MOST_POINTS, first + np.arange(len(values))
    return [
        np.column_stack([times, orbit])[:length:stride]
        for orbit, length in zip(values.T, lengths, strict=True)
    ]


class StatePlot(W.VBox):
    """The ensemble at one step, with short tails, and the end states. It can be played."""

    def __init__(self, view: View, go_to: Callable[[float], object]) -> None:
        self.canvas = view.canvas("z₁", "z₂", 315)
        self._tails = self.canvas.curves(width=1, opacity=0.5)
        self._states = self.canvas.points(size=26)
        self._ends = self.canvas.points(size=110, marker="diamond")
        self.play = W.Play(interval=80, show_repeat=False, layout={"flex": "0 0 76px"})
        self.play.layout.width = "76px"
        self.slider = W.IntSlider(description="step", layout={"flex": "1 1 0", "width": "auto"})
        self._run: Run | None = None
        super().__init__([self.canvas, W.HBox([self.play, self.slider])])
        view.watch(self.play, lambda: go_to(self.play.value))
        view.watch(self.slider, lambda: go_to(self.slider.value))

    def show(self, run: Run, time: int) -> None:
        """Call this quietly, like `move_cursor`."""
        self._run = run
        self.play.max = self.slider.max = len(run.symbols)
        self.canvas.set_view(*run.limits)
        self.canvas.set_labels(*run.labels)
        self.canvas.set_notice(_notice(run))
        last = "end state" if run.complete else f"step {run.result.steps:,}"
        self.canvas.set_legend([*run.keys(), Key(last, symbol="◆")])
        ends, firsts = np.unique(run.paths[-1], axis=0, return_index=True)
        self._ends.mark.default_size = 110 if len(ends) <= 10 else 40
        self._ends.show(ends, np.array(run.colours)[firsts].tolist())
        self.move_cursor(time)

    def move_cursor(self, time: int) -> None:
        self.play.value = self.slider.value = time
        if (run := self._run) is not None:
            now = run.paths[time : time + 1]  # empty if the run has not come so far yet
            self._states.show(now, run.colours * len(now))
            tails = run.paths[max(0, time - _TAIL) : (time + 1) * len(now)].swapaxes(0, 1)
            self._tails.show(list(tails), run.colours)
