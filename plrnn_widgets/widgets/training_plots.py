"""The monitor's plots of a run's history and of a free run, and its read-out."""

from collections.abc import Sequence

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.training import TrainingEvents, TrainingRun
from plrnn_widgets.widgets.canvas import Canvas, Key, padded_range
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.palette import GREY, INK, category_colour

_CURVE_POINTS = 400
_BELOW, _ABOVE = 1e-5, 1e4  # the widest view, relative to a curve's start
_FREE_STEPS, _TURNS = 500, 20


def period_name(period: int) -> str:
    return f"{period}-cycle" if period > 1 else "fixed point"


def run_label(run: TrainingRun) -> str:
    alpha, every = run.settings["teacher_forcing"], run.settings["forcing_interval"]
    remarks = f" every {every}" * (every > 1) + ", look-ahead" * bool(run.settings["look_ahead"])
    return f"α = {alpha if isinstance(alpha, str) else format(alpha, 'g')}{remarks}"


class HistoryLayers:
    """The loss and the gradient norm of every run, and the jumps and leaps of the chosen one."""

    def __init__(self, loss_plot: Canvas, norm_plot: Canvas) -> None:
        self.loss_plot, self.norm_plot = loss_plot, norm_plot
        self.losses, self.norms = loss_plot.curves(), norm_plot.curves(width=1.2)
        self.jumps = loss_plot.points(size=45, filled=False)
        self.leaps = loss_plot.points(size=35, marker="diamond")

    def show(self, runs: Sequence[TrainingRun], chosen: TrainingRun, span: Range) -> None:
        colours = [category_colour(index) for index in range(len(runs))]
        for plot, layer, curves in (
            (self.loss_plot, self.losses, [run.losses for run in runs]),
            (self.norm_plot, self.norms, [run.gradient_norms for run in runs]),
        ):
            low, high = _logarithmic_range(np.concatenate(curves))
            plot.set_view(span, (low, high))
            layer.show([envelope(np.clip(c, low / 1e3, high * 1e3)) for c in curves], colours)
        losses = np.clip(chosen.losses, *self.loss_plot.view[1])
        jumps, leaps = [jump.update for jump in chosen.jumps()], chosen.leaps.tolist()
        for marks, updates in (self.jumps, jumps[:200]), (self.leaps, leaps[:200]):
            marks.show(np.column_stack([updates, losses[updates]]))
        keys = [Key(run_label(run), colour, "―") for run, colour in zip(runs, colours, strict=True)]
        keys += [Key("jump", INK, "○")] * bool(jumps) + [Key("leap", INK, "◆")] * bool(leaps)
        self.loss_plot.set_legend(keys)


def _logarithmic_range(values: Floats) -> Range:
    """A view that neither an explosion nor a perfect fit can flatten."""
    values = values[values > 0] if (values > 0).any() else np.array([1.0, 0.01])
    widest = min(values[0], 1) * _BELOW, values[0] * _ABOVE  # the start may be an explosion too
    low, high = np.clip([values.min(), values.max()], *widest)
    return min(low / 1.5, high / 50), high * 2


def envelope(curve: Floats) -> Floats:
    """(update, value) of the least and the greatest value in each bin, so that no spike is lost."""
    width = max(1, -(-len(curve) // _CURVE_POINTS))
    bins = np.append(curve, curve[-1:].repeat(-len(curve) % width)).reshape(-1, width)
    firsts = width * np.arange(len(bins))
    kept = np.union1d(firsts + bins.argmin(axis=1), firsts + bins.argmax(axis=1))
    return np.column_stack([kept, curve[kept]])


def legible_part(data: Floats) -> Floats:
    """The start of a series, with no more than ten oscillations."""
    data = data[: _FREE_STEPS + 1]
    turns = np.flatnonzero(np.diff(data > data.mean()))
    return data[: turns[_TURNS] + 1] if len(turns) > _TURNS else data


class FitLayers:
    """One observed variable: the data, and the model running freely from their first state."""

    def __init__(self, plot: Canvas) -> None:
        self.plot, self.data, self.model = plot, plot.curves(GREY, 3, opacity=0.5), plot.curves()

    def show(self, name: str, data: Floats, output: Floats, colour: str) -> None:
        times, limits = np.arange(len(data)), padded_range(data, margin=0.3)
        self.plot.set_labels("time step", name)
        self.plot.set_view((0, len(data) - 1), limits)
        self.data.show([np.column_stack([times, data])])
        output = np.clip(output, *padded_range(limits, margin=50))
        self.model.show([np.column_stack([times, output])], colour)
        self.plot.set_legend([Key("data", GREY, "―"), Key("model, running freely", colour, "―")])


def coincidences(events: TrainingEvents | None) -> str:
    if events is None or not events.jumps:
        return ""
    share = f"{len(events.coinciding)} of {len(events.jumps)} (by chance {events.chance:.0%})"
    return f"Loss jumps within {events.reach:g} updates of a bifurcation: {share}."


def surroundings(run: TrainingRun, events: TrainingEvents | None, update: int) -> str:
    if not len(run.losses):
        return ""
    last = min(update, len(run.losses) - 1)
    text = f"Here: loss {run.losses[last]:.3g}, gradient norm {run.gradient_norms[last]:.3g}."
    if events is None or not events.decisive:
        return text
    nearest = min((event.value for event in events.decisive), key=lambda value: abs(value - update))
    changes = [
        f"a {period_name(event.period)} {event.change} ({event.kind})"
        for event in events.decisive
        if event.value == nearest
    ]
    return f"{text} Nearest bifurcation, at {nearest:,.1f}: {', '.join(changes[:3])}."
