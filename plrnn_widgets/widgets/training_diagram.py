"""The bifurcation diagram of a training run, on the first principal component (Fig. S10B)."""

from typing import NamedTuple

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.plane import Plane
from plrnn_widgets.models.base import Model
from plrnn_widgets.training import TrainingEvents, TrainingRun, checkpoint_bifurcations
from plrnn_widgets.training.trials import Trials
from plrnn_widgets.widgets.canvas import Canvas, Key, padded_range
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.palette import GREY, INK, faded, period_colour
from plrnn_widgets.widgets.training_plots import period_name

_TRANSIENT, _KEPT = 300, 100
_FAR = 4  # states this many times larger than the data do not set the view
_LABEL_WIDTH = 0.2  # of the plot
_MOST_BRANCHES = 400


class Diagram(NamedTuple):
    """Everything as (update, first principal component)."""

    events: TrainingEvents | None
    limits: Range
    orbits: Floats
    branches: list[tuple[Floats, int, bool]]  # a line, its period, and whether it is stable


def diagram_of(run: TrainingRun, trials: Trials, max_period: int, snapshots: int) -> Diagram:
    """The diagram through about this many of a run's snapshots. With period 0, only its orbits."""
    count = len(run.snapshot_updates)
    updates = run.snapshot_updates[
        np.unique(np.linspace(0, count - 1, snapshots).round().astype(int))
    ]
    models = [run.model_at(update) for update in updates]
    data = trials.states(run.initial, 2000)
    tails = np.array([_tail(model, data[0]) for model in models])
    near = np.abs(tails).max(axis=2) <= _FAR * (np.abs(data).max() or 1)
    cloud = np.vstack([data, tails[near]])
    plane = Plane.of_principal_components(cloud[:: 1 + len(cloud) // 4000 * 2])
    orbits = np.column_stack([updates.repeat(_KEPT), plane.project(tails)[..., 0].ravel()])
    limits = padded_range(plane.project(cloud)[:, 0], margin=0.2)
    if not (max_period and run.initial.piecewise_linear and len(models) > 1):
        return Diagram(None, limits, orbits, [])
    events = checkpoint_bifurcations(models, max_period, updates=updates, losses=run.losses)
    branches = []
    longest = sorted(events.bifurcations.branches, key=lambda b: (not b.stable, b.low - b.high))
    for branch in longest[:_MOST_BRANCHES]:
        inside = updates[(updates > branch.low) & (updates < branch.high)]
        inset = 1e-4 * min(1, branch.high - branch.low)  # there is no cycle exactly at a DTB
        values = np.array([branch.low + inset, *inside, branch.high - inset])
        for heights in plane.project(branch.points(values))[..., 0].T:
            heights = np.clip(heights, *padded_range(limits, margin=50))
            branches.append((np.column_stack([values, heights]), branch.period, branch.stable))
    return Diagram(events, limits, orbits, branches)


def _tail(model: Model, start: Floats) -> Floats:
    return model.orbit(start, _TRANSIENT + _KEPT)[-_KEPT:]


class DiagramLayers:
    """Draws a `Diagram`: the free run as dots, the cycles as lines, the decisive events by name."""

    def __init__(self, canvas: Canvas) -> None:
        self.canvas, self.orbits = canvas, canvas.raster()
        self.unstable = canvas.curves(width=1.2, style="dashed")
        self.stable = canvas.curves(width=2.5)
        self.marks, self.names = (
            canvas.curves(GREY, 1, opacity=0.45),
            canvas.texts(size=11, align="start"),
        )
        self.show(None, (0, 1))

    def show(self, diagram: Diagram | None, span: Range) -> None:
        diagram = diagram or Diagram(None, (-1, 1), np.empty((0, 2)), [])
        low, high = diagram.limits
        self.canvas.set_view(span, diagram.limits)
        self.orbits.show_dots([diagram.orbits], [faded(GREY, 0.7)], span, (low, high), (250, 110))
        for layer, stable in (self.stable, True), (self.unstable, False):
            chosen = [branch for branch in diagram.branches if branch[2] == stable]
            layer.show([line for line, _, _ in chosen], [period_colour(k) for _, k, _ in chosen])
        events = diagram.events.decisive if diagram.events else ()
        events = tuple(event for event in events if span[0] <= event.value <= span[1])
        self.marks.show([[[value, low], [value, high]] for value in {e.value for e in events}])
        labels = _labels(diagram.events, span) if diagram.events else {}
        width = span[1] - span[0]
        places = [
            [
                min(v + 0.008 * width, span[1] - 0.04 * len(t) / 2 * width),
                high - 0.07 * (high - low),
            ]
            for v, t in labels.items()
        ]
        self.names.show(places, texts=list(labels.values()))
        periods = sorted({period for _, period, _ in diagram.branches})
        keys = [Key(period_name(k), period_colour(k), "―") for k in periods]
        keys += [Key("unstable", INK, "┄")] * bool(periods)
        self.canvas.set_legend([*keys, Key("free run", GREY, "●")])


def _labels(events: TrainingEvents, span: Range) -> dict[float, str]:
    """As many names as fit side by side. Those of events beside a loss jump go first."""
    kinds: dict[float, dict[str, None]] = {}
    for event in events.decisive:
        if span[0] <= event.value <= span[1]:
            kinds.setdefault(event.value, {})[event.kind] = None
    beside = {event.value for jump in events.jumps for event in events.near(jump.update)}
    labels: dict[float, str] = {}
    for value in sorted(kinds, key=lambda value: (value not in beside, -len(kinds[value]))):
        if all(abs(value - other) > _LABEL_WIDTH * (span[1] - span[0]) for other in labels):
            labels[value] = "+".join(kinds[value])
    return labels
