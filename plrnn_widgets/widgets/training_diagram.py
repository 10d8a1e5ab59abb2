"""The bifurcation diagram of a training run, on the first principal component (Fig. S10B)."""

from typing import NamedTuple

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.plane import Plane
from plrnn_widgets.dynamics.sampling import thinned
from plrnn_widgets.models.base import Model
from plrnn_widgets.training import TrainingEvents, TrainingRun, checkpoint_bifurcations
from plrnn_widgets.training.trials import Trials
from plrnn_widgets.widgets.canvas import Canvas, Key, padded_range
from plrnn_widgets.widgets.diagram_marks import MOST_BRANCHES, BranchLine, BranchMarks, EventMarks
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.palette import GREY, INK, faded, period_colour
from plrnn_widgets.widgets.training_plots import period_name

_TRANSIENT, _KEPT = 300, 100
_FAR = 4  # states this many times larger than the data do not set the view


class Diagram(NamedTuple):
    """Everything as (update, first principal component)."""

    events: TrainingEvents | None
    limits: Range
    orbits: Floats
    branches: list[BranchLine]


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
    plane = Plane.of_principal_components(thinned(cloud, 4000))
    orbits = np.column_stack([updates.repeat(_KEPT), plane.project(tails)[..., 0].ravel()])
    limits = padded_range(plane.project(cloud)[:, 0], margin=0.2)
    if not (max_period and run.initial.piecewise_linear and len(models) > 1):
        return Diagram(None, limits, orbits, [])
    events = checkpoint_bifurcations(models, max_period, updates=updates, losses=run.losses)
    branches = []
    longest = sorted(events.bifurcations.branches, key=lambda b: (not b.stable, b.low - b.high))
    for branch in longest[:MOST_BRANCHES]:
        inside = updates[(updates > branch.low) & (updates < branch.high)]
        inset = 1e-4 * min(1, branch.high - branch.low)  # there is no cycle exactly at a DTB
        values = np.array([branch.low + inset, *inside, branch.high - inset])
        branches += BranchLine.each(branch, values, plane.project(branch.points(values))[..., 0])
    return Diagram(events, limits, orbits, branches)


def _tail(model: Model, start: Floats) -> Floats:
    return model.orbit(start, _TRANSIENT + _KEPT)[-_KEPT:]


class DiagramLayers:
    """Draws a `Diagram`: the free run as dots, the cycles as lines, the decisive events by name."""

    def __init__(self, canvas: Canvas) -> None:
        self.canvas, self.orbits = canvas, canvas.raster()
        self.events, self.branches = EventMarks(canvas, rows=1), BranchMarks(canvas)
        self.show(None, (0, 1))

    def show(self, diagram: Diagram | None, span: Range) -> None:
        diagram = diagram or Diagram(None, (-1, 1), np.empty((0, 2)), [])
        self.canvas.set_view(span, diagram.limits)
        self.orbits.show_dots([diagram.orbits], [faded(GREY, 0.7)], *self.canvas.view, (250, 110))
        self.branches.show(diagram.branches)
        self.events.show(_kinds_by_value(diagram.events) if diagram.events else ())
        heights, (low, high) = diagram.orbits[:, 1], diagram.limits
        lost = len(heights) > 0 and not ((low < heights) & (heights < high)).any()
        self.canvas.set_notice("Every free run ends far from the data" * lost)
        periods = sorted({line.period for line in diagram.branches})
        keys = [Key(period_name(k), period_colour(k), "―") for k in periods]
        keys += [Key("unstable", INK, "┄")] * bool(periods)
        self.canvas.set_legend([*keys, Key("free run", GREY, "●")])


def _kinds_by_value(events: TrainingEvents) -> list[tuple[float, list[str]]]:
    """The decisive events, those beside a loss jump first."""
    kinds: dict[float, list[str]] = {}
    for event in events.decisive:
        kinds.setdefault(event.value, []).append(event.kind)
    beside = {event.value for jump in events.jumps for event in events.near(jump.update)}
    return sorted(kinds.items(), key=lambda pair: (pair[0] not in beside, -len(set(pair[1]))))
