"""What a bifurcation diagram shows, computed in stages from rough to final."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.bifurcations import find_bifurcations
from plrnn_widgets.dynamics.conditions import seconds_per_value
from plrnn_widgets.dynamics.events import Bifurcations, Branch
from plrnn_widgets.dynamics.orbit_diagrams import OrbitDiagram, orbit_diagram
from plrnn_widgets.models.addresses import cell_centres
from plrnn_widgets.models.base import Model
from plrnn_widgets.widgets.canvas import padded_range
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.runner import rest

_VALUES = 600
_MOST_BRANCHES = 400


class Stage(NamedTuple):
    orbits: OrbitDiagram
    events: Bifurcations | None
    lines: list[tuple[Branch, Floats]]  # each branch's, of shape (period, points, 2)


def stages(
    model: Model, address: str, limits: Range, max_period: int, unit: int
) -> Iterator[Stage]:
    """A large model gets fewer values and starts, and its branches come last."""
    weights = 1 + len(model.wiring.weights) + 10 * model.wiring.hidden * model.form.smooth

    def orbits(work: float, least: int, most: int, *steps: int) -> OrbitDiagram:
        count = int(np.clip(work / weights / 3, least, most))
        starts = int(np.clip(work / weights / count, 2, max(3, 2048 // count)))
        values = cell_centres(*limits, count)
        return orbit_diagram(model, address, values, *steps, starts=starts, unit=unit)

    def with_branches(stage: Stage) -> Stage:
        events = find_bifurcations(model, address, *limits, max_period, budget=0.3)
        branches = sorted(events.branches, key=lambda branch: not branch.stable)[:_MOST_BRANCHES]
        lines = [(branch, _lines(branch, limits, unit)) for branch in branches]
        return Stage(stage.orbits, events, lines)

    stage = Stage(orbits(3e4, 8, _VALUES // 4, 300, 100), None, [])
    if at_once := model.piecewise_linear and model.form.W1.size <= 2 and max_period <= 6:
        stage = with_branches(stage)
    yield stage
    if not at_once:
        rest(0.1)
    stage = stage._replace(orbits=orbits(2e6, 32, _VALUES))
    yield stage
    if model.piecewise_linear and not at_once:
        yield with_branches(stage)


def _lines(branch: Branch, limits: Range, unit: int) -> Floats:
    """Sampled more densely at the ends, where a branch may run off to infinity."""
    affordable = 0.2 / seconds_per_value(branch.path.legs[0].family, branch.period)
    count = 6 + int(min(affordable, 120) * (branch.high - branch.low) / (limits[1] - limits[0]))
    fractions = (0.5 - np.cos(np.linspace(0, np.pi, count)) / 2).clip(1e-6, 1 - 1e-6)
    values = branch.low + fractions * (branch.high - branch.low)
    return np.stack(np.broadcast_arrays(values, branch.points(values)[..., unit].T), axis=-1)


def vertical_range(model: Model, stage: Stage) -> Range:
    """A round range that holds the attractors, or else the branches, but not their far tails."""
    heights = stage.orbits.orbits
    if not len(heights):
        heights = np.concatenate([[0.0], *(lines[..., 1].ravel() for _, lines in stage.lines)])
        heights = heights[np.isfinite(heights), None]
    lows, highs = heights.min(axis=1), heights.max(axis=1)
    low, high = np.quantile(lows, 0.2), np.quantile(highs, 0.8)
    reach = 0.8 * (high - low)
    ends = max(lows.min(), low - reach), min(highs.max(), high + reach)
    low, high = padded_range(ends, 0.14, least=0.01 * (np.abs(model.form.h1).max() or 1))
    step = 10 ** np.floor(np.log10((high - low) / 4))
    return float(step * np.floor(low / step)), float(step * np.ceil(high / step))
