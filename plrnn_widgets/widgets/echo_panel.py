"""The echo index of a switched system, under inputs that the mouse shapes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import ipywidgets as W
import numpy as np

from plrnn_widgets.checks import whole_number
from plrnn_widgets.echo import EchoScan, PeriodicEchoIndex, RepetitionShift, spell
from plrnn_widgets.echo.periodic import MAX_WORD, periodic_echo_index
from plrnn_widgets.echo.scan import Experiment, read_axes
from plrnn_widgets.echo.systems import require_system
from plrnn_widgets.echo.words import Symbols, read_symbols
from plrnn_widgets.widgets.base import Note, View, controls, row
from plrnn_widgets.widgets.echo_controls import LABEL_WIDTH, Control, Pages, pushed, shift_controls
from plrnn_widgets.widgets.echo_graph import ShiftGraph
from plrnn_widgets.widgets.echo_map import IndexMap, default_axes
from plrnn_widgets.widgets.echo_orbits import StatePlot, TimePlots
from plrnn_widgets.widgets.echo_run import Run, lengthening_runs
from plrnn_widgets.widgets.echo_verdicts import headline, on_extreme_words, on_typed_word
from plrnn_widgets.widgets.runner import rest
from plrnn_widgets.widgets.sliders import ParameterSliders, Slider

MAX_STEPS = 100_000
TABS = ("States", "Map", "Graph")
_MOST_WORDS = 6


class EchoIndexPanel(View):
    """Many starts under one input: their orbits, their clusters over time, and the echo index.

    The input is `shift.sample(steps, seed)`, or a typed `word` repeated. Beside its index stand
    those of the shift's extreme periodic words, since a finite sample can hide a transition.
    `tab` chooses the ensemble in state space at step `time`, a map of the index over `x` and `y`
    (addresses, or axes as for `echo_index_scan`), or the shift's graph. Networks of more than two
    units are shown by their principal components.

    `set` changes what the controls change. The numbers are in `result` (an `EchoIndex`),
    `symbols`, `extremes` (a `PeriodicEchoIndex` for each word) and `scan`.

    >>> panel = pw.EchoIndexPanel(pw.examples.echo_system(), pw.examples.echo_shift(10, 17))
    >>> panel.sliders["max_repeats[1]"].value = 18
    >>> panel.wait()
    >>> panel.result.index, panel.extremes["0^10 1^18"].index
    (2, 1)
    """

    def __init__(
        self,
        system: Any,
        shift: RepetitionShift | None = None,
        *,
        steps: int = 2000,
        seed: int = 0,
        starts: int = 50,
        word: Any = None,
        time: int = 0,
        tab: str = "States",
        x: Any = None,
        y: Any = None,
    ) -> None:
        super().__init__(system, "Echo index")
        system = require_system(self.live.model)
        self.shift = _default_shift(system.n_symbols) if shift is None else shift
        experiment = Experiment(system, self.shift)
        self._axes = _read_map_axes(experiment, x, y)
        self.starts = whole_number("starts", starts, 2, 500)
        self.steps, self.seed, self.time, self.word = 1, 0, 0, ""
        self.symbols: Symbols | None = None
        self.extremes: dict[str, PeriodicEchoIndex] = {}
        self._accept({"steps": steps, "seed": seed, "time": time, "word": word})
        self._build()
        self.set(tab=tab)
        self.watch(self.live, self._refresh, "model")
        self._refresh()

    def _build(self) -> None:
        self._controls: dict[str, Control] = {}
        self._word = W.Text(
            description="word", placeholder="such as 0^10 1^17", continuous_update=False
        )
        self._word.layout.flex, self._word.style.description_width = "1 1 0", LABEL_WIDTH
        self.watch(self._word, lambda: self.set(word=self._word.value))
        self._headline, self.periodic_note = W.HTML(layout={"min_height": "26px"}), Note()
        self.periodic_note.remove_class("pw-note").layout.margin = "0 2px 6px"
        self.over_time = TimePlots(self, self._go_to)
        self.states = StatePlot(self, self._go_to)
        settings = {"Input": self._input_page}
        if self.live.model.parameters:
            settings["Network"] = lambda: ParameterSliders(self.live)
        pictures = dict(
            zip(TABS, (lambda: self.states, self._map_page, lambda: ShiftGraph(self)), strict=True)
        )
        left, self._pages = Pages(self, settings), Pages(self, pictures)
        self.watch(self._pages.chooser, self._refresh_page)
        for column, flex in (
            (left, "1 1 240px"),
            (self.over_time, "3 1 290px"),
            (self._pages, "2 1 310px"),
        ):
            column.layout.flex, column.layout.min_width = flex, "0"
        self.arrange(self._headline, self.periodic_note, row(left, self.over_time, self._pages))

    def _input_page(self) -> W.VBox:
        n_symbols, runs = self.shift.n_symbols, W.VBox()
        symbol = W.Dropdown(options=range(n_symbols), description="runs of symbol")

        def show_runs() -> None:
            shown = {1: [], 2: [0, 1]}.get(n_symbols, [symbol.value])
            for i in shown:
                if f"min_repeats[{i}]" not in self._controls:
                    self._controls |= shift_controls(self, i, self._move)
            ends = tuple(f"[{i}]" for i in shown)
            runs.children = [row for name, row in self._controls.items() if name.endswith(ends)]
            self.parts = [symbol, *self._controls.values()]
            self._show_controls()

        sliders = {"amplitude": Slider(1, 0, 3)} if self.live.model.parameters else {}
        sliders |= {"steps": W.IntSlider(min=1, max=5000), "seed": W.IntSlider(min=0, max=50)}
        for name, slider in sliders.items():
            self._controls[name] = Control(self, name, slider, partial(self._move, name))
        others = [*self._controls.values(), W.HBox([self._word])]
        self.watch(symbol, show_runs)
        show_runs()
        return W.VBox([controls(symbol), runs, *others] if n_symbols > 2 else [runs, *others])

    def _map_page(self) -> IndexMap:
        return IndexMap(self, self._experiment, self._axes, self.set, self._refresh_page)

    @property
    def _experiment(self) -> Experiment:
        return Experiment(require_system(self.live.model), self.shift)

    @property
    def sliders(self) -> dict[str, W.Widget]:
        """The ipywidgets sliders, by address, and "steps", "seed" and "time"."""
        return {name: c.slider for name, c in self._controls.items()} | {"time": self.states.slider}

    @property
    def tab(self) -> str:
        return str(self._pages.chooser.value)

    @property
    def map(self) -> IndexMap | None:
        """The map, once its tab has been opened. `map.click(x, y)` does what the mouse does."""
        return self._pages.built.get("Map")

    @property
    def scan(self) -> EchoScan | None:
        return None if self.map is None else self.map.scan

    def set(self, changes: dict[str, Any] | None = None, /, **named: Any) -> None:
        """Change `shift`, `word`, `steps`, `seed`, `time`, `tab`, or any address of the shift or
        the system: `panel.set({"max_repeats[1]": 20}, amplitude=2, tab="Map")`.
        """
        changes = {**(changes or {}), **named}
        with self.quietly():
            tab = changes.pop("tab", self.tab)
            if tab not in TABS:
                raise ValueError(f"tab must be one of {TABS}, got {tab!r}")
            system = self._accept(changes)
            self._callback_error = None
            self._pages.show(tab)
            if system is not self.live.model:
                self.live.model = system
            if changes.keys() - {"time"}:
                self._refresh()
            else:
                self._go_to(self.time)
                self._refresh_page()

    def _accept(self, changes: dict[str, Any]) -> Any:
        """Validate everything, then keep it. Returns the system, which the LiveModel holds."""
        left = dict(changes)
        steps = whole_number("steps", left.pop("steps", self.steps), 1, MAX_STEPS)
        seed = whole_number("seed", left.pop("seed", self.seed), 0)
        time = whole_number("time", left.pop("time", min(self.time, steps)), 0, steps)
        word = left.pop("word", self.word)
        experiment = Experiment(self.live.model, left.pop("shift", self.shift)).replace(left)
        if experiment.shift != self.shift and "word" not in changes:
            word = None
        if word is not None and not (isinstance(word, str) and not word.strip()):
            symbols = read_symbols("word", word, self.shift.n_symbols)
            whole_number("the length of the word", len(symbols), 1, MAX_WORD)
            word = spell(symbols)
        self.steps, self.seed, self.time, self.shift = steps, seed, time, experiment.shift
        self.word = (word or "").strip()
        return experiment.system

    def _move(self, name: str, value: float) -> None:
        limit = "_repeats" in name
        self.set({"shift": pushed(self.shift, name, value)} if limit else {name: value})

    def _show_controls(self) -> None:
        experiment, own = self._experiment, {"steps": self.steps, "seed": self.seed}
        with self.quietly():
            self._word.value = self.word
            for name, control in self._controls.items():
                control.show(own[name] if name in own else experiment[name])

    def _go_to(self, time: float) -> None:
        self.time = int(np.clip(round(time), 0, self.steps))
        if self.symbols is not None and len(self.symbols) == self.steps:
            with self.quietly():
                self.over_time.move_cursor(self.time)
                self.states.move_cursor(self.time)

    def _refresh(self) -> None:
        system, shift, word = self._experiment.system, self.shift, self.word
        steps, starts, seed = self.steps, self.starts, self.seed
        self._show_controls()
        self.cancel("extremes")
        self._show_extremes({}, complete=False)

        def job() -> Iterator[Run]:
            if word:
                symbols = np.resize(read_symbols("word", word), steps)
            else:
                symbols = shift.sample(steps, seed)
            return lengthening_runs(system, symbols, starts, seed)

        self.request(job, self._draw)
        self._refresh_page()

    def _find_extremes(self) -> None:
        """On a channel of its own, so that a long solve never holds up the next picture."""
        system, shift, typed = self._experiment.system, self.shift, self.word

        def job() -> Iterator[tuple[dict[str, PeriodicEchoIndex], bool]]:
            found: dict[str, PeriodicEchoIndex] = {}
            yield found, False
            rest(0.1)
            words = [read_symbols("word", typed)] if typed else shift.extreme_words()
            for word in [word for word in words if len(word) <= MAX_WORD][:_MOST_WORDS]:
                found = found | {spell(word): periodic_echo_index(system, word)}
                yield found, False
            yield found, True

        self.request(job, lambda found: self._show_extremes(*found), "extremes")

    def _refresh_page(self) -> None:
        page = self._pages.page
        if isinstance(page, IndexMap):
            options = {"steps": self.steps, "starts": self.starts, "seed": self.seed}
            page.update(self._experiment, not self.word, **options)
        elif self.map is not None:
            self.map.pause()
        if isinstance(page, ShiftGraph):
            page.show(self.shift)

    def _draw(self, run: Run) -> None:
        self.result, self.symbols = run.result, run.symbols
        with self.quietly():
            self.over_time.show(run, self.time)
            self.states.show(run, self.time)
        self._headline.value = headline(run)
        if run.complete:
            self._find_extremes()

    def _show_extremes(self, extremes: dict[str, PeriodicEchoIndex], complete: bool) -> None:
        self.extremes = extremes
        if self.word:
            allowed = self.shift.contains(self.word, periodic=True)
            self.periodic_note.show(on_typed_word(extremes, complete, allowed))
        else:
            index = None if self.result is None else self.result.index
            self.periodic_note.show(on_extreme_words(extremes, complete, index))

    def settings(self) -> dict[str, Any]:
        now = {"steps": self.steps, "seed": self.seed, "starts": self.starts, "word": self.word}
        now |= {"time": self.time, "tab": self.tab}
        if self.map is not None:
            now |= dict(zip("xy", self.map.axes, strict=True))
        usual = {"steps": 2000, "starts": 50, "tab": "States"}
        return {name: value for name, value in now.items() if value and value != usual.get(name)}

    def code(self) -> str:
        return self._call(self.live.code(), f"pw.{self.shift!r}")


def _default_shift(n_symbols: int) -> RepetitionShift:
    """For two symbols, the inputs of Fig. 5 of the echo paper at the point (10, 17)."""
    others = n_symbols - 1
    longest = [40, *[17] * others] if others else [None]
    return RepetitionShift([10, *[1] * others], longest, [0.9, *[0.95] * others])


def _read_map_axes(experiment: Experiment, x: Any, y: Any) -> tuple[Any, Any]:
    """Validate the map's axes, and spell their addresses in the standard way."""
    axes = [
        usual if axis is None else axis
        for axis, usual in zip((x, y), default_axes(experiment), strict=True)
    ]
    across, up = ((axis, [1]) if isinstance(axis, str) else axis for axis in axes)
    read = read_axes(experiment, across, up, (1, 1))
    first, second = (
        address if isinstance(axis, str) else (address, *(np.array(v).tolist() for v in axis[1:]))
        for axis, (address, _) in zip(axes, read, strict=True)
    )
    return first, second
