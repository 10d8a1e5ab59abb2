"""Train in the notebook, and watch the loss beside the bifurcations."""

import dataclasses
import time
from collections.abc import Iterable, Iterator
from typing import Any

import ipywidgets as W
import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import Floats, whole_number
from plrnn_widgets.dynamics.plane import unit_name
from plrnn_widgets.dynamics.regions import MAX_PERIOD
from plrnn_widgets.results import counted
from plrnn_widgets.training import Trainer, TrainingEvents, TrainingRun
from plrnn_widgets.training.parameters import Frozen
from plrnn_widgets.training.settings import Settings
from plrnn_widgets.widgets.base import Note, View, controls, row
from plrnn_widgets.widgets.live import LiveModel
from plrnn_widgets.widgets.palette import INK, category_colour
from plrnn_widgets.widgets.runner import SCREEN, rest
from plrnn_widgets.widgets.training_diagram import Diagram, DiagramLayers, diagram_of
from plrnn_widgets.widgets.training_plots import (
    FitLayers,
    HistoryLayers,
    coincidences,
    legible_part,
    run_label,
    surroundings,
)

_PROMPT = "Press Start to train."
_FRAME = 0.1  # seconds
_LEAST_FRAMES = 40  # a short run is slowed down so that it can be watched, unless `wait` is waiting
_FIRST_SNAPSHOTS = 25
_LIVE_CYCLES_UP_TO = 2000  # updates; following cycles meanwhile would hold a longer run up


@dataclasses.dataclass(eq=False)
class _Entry:
    """A run on show. One that was trained elsewhere has no trainer."""

    run: TrainingRun
    trainer: Trainer | None = None
    diagram: Diagram | None = None
    analysed: TrainingRun | None = None  # the run of which `diagram` is the full diagram

    @property
    def unfinished(self) -> bool:
        return self.trainer is not None and self.run.status == "paused"


class TrainingMonitor(View):
    """The loss, the gradient norm and the bifurcation diagram of a run as it trains.

    The slider, or a click on a plot, goes to any update: the last plot shows that model running
    freely against the data, and widgets on the same LiveModel follow. "New run" trains the same
    starting model under another α, and so does a list for `teacher_forcing`. `runs` are finished
    ones to show first. `max_period=0` follows no cycles. Other arguments are those of `train`.

    `result` is the chosen `TrainingRun`, `events` its bifurcations and jumps, `runs` all of them.

    >>> monitor = pw.TrainingMonitor(pw.PLRNN.random(2), pw.examples.cycle_data(), updates=100)
    >>> monitor.start()
    >>> monitor.wait()
    >>> monitor.result
    TrainingRun(PLRNN(size=2), finished 100 updates)
    """

    def __init__(
        self, model: Any, data: ArrayLike, teacher_forcing: Any = 0.15, *, max_period: int = 2,
        runs: Iterable[TrainingRun] = (), inputs: ArrayLike | None = None, frozen: Frozen = (),
        **settings: Any,
    ) -> None:  # fmt: skip
        super().__init__(model, "Training")
        self.max_period = whole_number("max_period", max_period, 0, MAX_PERIOD)
        self._start = self._shown = self.live.model
        self._data, self._settings = data, settings
        self._task: dict[str, Any] = {"inputs": inputs, "frozen": frozen}
        strengths = list(teacher_forcing) if np.ndim(teacher_forcing) else [teacher_forcing]
        if not strengths:
            raise ValueError("expected at least one value of teacher_forcing, got none")
        fresh = [self._fresh(alpha) for alpha in strengths]
        self._trials = fresh[0].trainer.trials  # type: ignore[union-attr]
        self._entries = [self._adopted(run) for run in runs] or fresh
        self._training = self._analysing = False
        self._following = True
        self._build()
        self._list_runs(0)
        self._chosen()

    def _fresh(self, alpha: Any, **changes: Any) -> _Entry:
        settings = self._settings | changes | {"teacher_forcing": alpha}
        trainer = Trainer(self._start, self._data, **self._task, **settings)
        return _Entry(trainer.run, trainer)

    def _adopted(self, run: TrainingRun) -> _Entry:
        if not isinstance(run, TrainingRun) or run.initial.size != self._start.size:
            raise ValueError(f"runs must be training runs of a {self._start!r}, got {run!r}")
        return _Entry(run)

    def _build(self) -> None:
        self.start_button = self.button("Start", self._toggle, button_style="primary")
        self.start_button.layout.min_width = "96px"
        self.alpha = W.BoundedFloatText(0.15, min=0, max=1, step=0.05, description="α")
        self.alpha.layout.width = "90px"
        self.run_choice = W.Dropdown(description="show")
        self.update = W.IntSlider(description="update", layout={"flex": "1 1 220px"})
        self.note = Note(lines=2)
        self.loss_plot = self.canvas("update", "loss", 165, log_y=True)
        self.norm_plot = self.canvas("update", "gradient norm", 165, log_y=True)
        self.diagram_plot = self.canvas("update", "PC 1" if self._start.size > 1 else "z", 185)
        self.fit_plot = self.canvas("time step", "x₁", 185)
        self.loss_plot.align_with(self.diagram_plot)
        self.norm_plot.align_with(self.fit_plot)
        self.history = HistoryLayers(self.loss_plot, self.norm_plot)
        self.diagram, self.fit = DiagramLayers(self.diagram_plot), FitLayers(self.fit_plot)
        plots = self.loss_plot, self.norm_plot, self.diagram_plot
        self._cursors = {plot: plot.curves(INK, 1.5, opacity=0.8) for plot in plots}
        names = [unit_name(index).replace("z", "x") for index in range(self._trials.observed)]
        self.variable = W.Dropdown(
            options=[(name, i) for i, name in enumerate(names)], tooltip="Observed variable"
        )
        new_run = self.button(
            "New run",
            lambda: self.new_run(self.alpha.value),
            tooltip="Train the same starting model with this α",
        )
        self.arrange(
            controls(
                self.start_button, self.alpha, new_run, self.run_choice, self.update, self.variable
            ),
            row(self.loss_plot, self.norm_plot),
            row(self.diagram_plot, self.fit_plot),
            self.note,
        )
        for plot in plots:
            plot.on_click(lambda x, _: self.go_to(max(0, min(round(x), len(self.result.losses)))))
        self.watch(self.update, lambda: self.go_to(self.update.value))
        self.watch(self.run_choice, self._chosen)
        self.watch(self.alpha, self._alpha_changed)
        self.watch(self.variable, self._request_fit)
        self.watch(self.live, self._model_changed, "model")

    @property
    def _entry(self) -> _Entry:
        return self._entries[self.run_choice.index]

    @property
    def runs(self) -> tuple[TrainingRun, ...]:
        return tuple(entry.run for entry in self._entries)

    @property
    def events(self) -> TrainingEvents | None:
        return self._entry.diagram.events if self._entry.diagram else None

    def start(self) -> None:
        """Start or resume every unfinished run, the chosen one first."""
        with SCREEN:
            queue = sorted(self._entries, key=lambda entry: entry is not self._entry)
            queue = [entry for entry in queue if entry.unfinished]
            self._training, self._following = bool(queue), True
            self.request(lambda: self._train(queue), self._trained, "training")
            self._show_state()

    def pause(self) -> None:
        """Stop after the present frame. `wait()` returns once the picture has caught up."""
        with SCREEN:
            self._training = False
            self._show_state()

    def new_run(self, teacher_forcing: float | str, **settings: Any) -> None:
        """Train the starting model again, with this α and any other changed settings."""
        with SCREEN:
            entry = self._fresh(teacher_forcing, **settings)
            if len(self._entries) == 1 and self._untouched(self._entry):
                self._entries.clear()
            self._entries.append(entry)
            self._list_runs(len(self._entries) - 1)
            self._chosen()
            self.start()

    def go_to(self, update: int) -> None:
        """Show the snapshot nearest to an update, here and in the linked widgets."""
        with SCREEN:
            self._shown = self.result.model_at(update)
            self._following = update == len(self.result.losses)
            with self.quietly():
                self.update.value = update
            if self.live.model != self._shown:
                self.live.model = self._shown
            self._show_state()

    def _toggle(self) -> None:
        (self.pause if self._training else self.start)()

    def _untouched(self, entry: _Entry) -> bool:
        return entry.unfinished and not len(entry.run.losses) and not self._training

    def _train(self, queue: list[_Entry]) -> Iterator[tuple[_Entry, TrainingRun]]:
        for entry in queue:
            assert entry.trainer is not None
            updates = 1  # for a quick first picture
            while self._training and entry.trainer.status == "paused":
                deadline = time.monotonic() + _FRAME
                entry.trainer.advance(updates, _FRAME)
                updates = 1 + entry.trainer.settings.updates // _LEAST_FRAMES
                yield entry, entry.trainer.run
                rest(deadline - time.monotonic())
            yield entry, entry.trainer.run  # in case a quick pause and resume lost the last frame

    def _trained(self, progress: tuple[_Entry, TrainingRun]) -> None:
        entry, run = progress
        if (len(run.losses), run.status) != (len(entry.run.losses), entry.run.status):
            entry.run = run
        self._training &= any(other.unfinished for other in self._entries)
        self._show_run()

    def _list_runs(self, chosen: int) -> None:
        with self.quietly():
            self.run_choice.options = [
                (f"{i + 1}: {run_label(e.run)}", i) for i, e in enumerate(self._entries)
            ]
            self.run_choice.index = chosen

    def _chosen(self) -> None:
        alpha = self._entry.run.settings["teacher_forcing"]
        if not isinstance(alpha, str):
            with self.quietly():
                self.alpha.value = alpha
        self.cancel("diagram")
        self._following, self._analysing = True, False
        self._show_diagram()
        self._show_run()
        self._request_fit()

    def _alpha_changed(self) -> None:
        if self._untouched(self._entry):
            self._entries[self.run_choice.index] = self._fresh(self.alpha.value)
            self._list_runs(self.run_choice.index)
            self._chosen()

    def _model_changed(self) -> None:
        """A model set from outside is where the next run starts."""
        if self.live.model != self._shown:
            self._start = self._shown = self.live.model
            for index, entry in enumerate(self._entries):
                if self._untouched(entry):
                    self._entries[index] = self._fresh(entry.run.settings["teacher_forcing"])
            self.result = self._entry.run
        self._request_fit()

    def _span(self) -> tuple[float, float]:
        return 0, max(1, *(run.settings["updates"] for run in self.runs))

    def _show_run(self) -> None:
        self.result = self._entry.run
        self.history.show(self.runs, self.result, self._span())
        with self.quietly():
            self.update.max = len(self.result.losses)
        self.go_to(self.update.max if self._following else self.update.value)
        self._request_diagram()

    def _request_diagram(self) -> None:
        """While a run trains, a coarse diagram whenever the last is done; then the full one."""
        entry, run = self._entry, self._entry.run
        final = not (self._training and entry.unfinished)
        if not len(run.losses) or entry.analysed is run or (self._analysing and not final):
            return

        def job() -> Iterator[tuple[Diagram, bool]]:
            count, started = len(run.snapshots), time.monotonic()
            with_cycles = final or run.settings["updates"] <= _LIVE_CYCLES_UP_TO
            if entry.diagram is None or not with_cycles:
                yield diagram_of(run, self._trials, 0, _FIRST_SNAPSHOTS), False
            if with_cycles and (not final or (count > 4 * _FIRST_SNAPSHOTS and not self.events)):
                yield diagram_of(run, self._trials, self.max_period, _FIRST_SNAPSHOTS), False
            if final:
                yield diagram_of(run, self._trials, self.max_period, count), True
            else:
                rest(np.clip(time.monotonic() - started, 0.4, 2))  # the training's turn
                self._analysing = False

        def draw(result: tuple[Diagram, bool]) -> None:
            entry.diagram, entry.analysed = result[0], run if result[1] else None
            self._analysing &= not result[1]
            self._show_diagram()
            self._show_state()

        self._analysing = True
        self.request(job, draw, "diagram")

    def _show_diagram(self) -> None:
        self.diagram.show(self._entry.diagram, self._span())

    def _request_fit(self) -> None:
        model, column, name = self.live.model, self.variable.value, self.variable.label
        data, colour = (
            legible_part(self._trials.observations()[:, column]),
            category_colour(self.run_choice.index),
        )

        def job() -> Iterator[Floats]:
            yield self._trials.free_run(model, steps=len(data) - 1)[:, column]

        self.request(job, lambda output: self.fit.show(name, data, output, colour), "fit")

    def _show_state(self) -> None:
        run, update, begun = self.result, self.update.value, any(len(r.losses) for r in self.runs)
        unfinished = any(entry.unfinished for entry in self._entries)
        idle = ("Resume" if begun else "Start") if unfinished else "Done"
        word = "Pause" if self._training else idle
        with self.start_button.hold_sync():
            self.start_button.description, self.start_button.disabled = word, not unfinished
            self.start_button.icon = {"Pause": "pause", "Done": ""}.get(word, "play")
        for plot, cursor in self._cursors.items():
            cursor.show([[[update, height] for height in plot.view[1]]] * begun)
        self.loss_plot.set_notice("" if begun or self._training or not unfinished else _PROMPT)
        if self._training and self._entry.unfinished:
            state = f"Training: {len(run.losses):,} of {run.settings['updates']:,} updates."
        else:
            state = _PROMPT if self._untouched(self._entry) else run.message
            if len(run.losses) and self._entry.analysed is not run:
                snapshots = counted(len(run.snapshot_updates), "snapshot")
                state += f" Computing the full bifurcation diagram from {snapshots}…"
        self.note.show(
            f"{state} {coincidences(self.events)}\n{surroundings(run, self.events, update)}"
        )

    def settings(self) -> dict[str, Any]:
        """Those of the chosen run, with the α of each run that differs from it in nothing else."""
        chosen, key = self.result.settings, "teacher_forcing"
        alike = [r.settings[key] for r in self.runs if r.settings | {key: chosen[key]} == chosen]
        usual = vars(Settings(optimizer=chosen["optimizer"])) | {"optimizer": "adam"}
        changed = {name: value for name, value in chosen.items() if value != usual[name]}
        return changed | {key: alike if len(alike) > 1 else alike[0], "max_period": self.max_period}

    def code(self) -> str:
        given = [name for name, value in self._task.items() if value is not None and np.size(value)]
        start = LiveModel(self.live.initial)
        start.model = self.result.initial
        return self._call(start.code(), "data", **{name: name for name in given})
