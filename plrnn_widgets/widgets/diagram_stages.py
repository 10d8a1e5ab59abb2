"""What a bifurcation diagram shows, computed in stages from rough to final."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.bifurcations import find_bifurcations
from plrnn_widgets.dynamics.conditions import seconds_per_value
from plrnn_widgets.dynamics.events import Bifurcations, Branch
from plrnn_widgets.dynamics.families import has_one_border
from plrnn_widgets.dynamics.orbit_diagrams import OrbitDiagram, orbit_diagram
from plrnn_widgets.dynamics.scouting import natural_scale
from plrnn_widgets.models.addresses import cell_centres
from plrnn_widgets.models.base import Model
from plrnn_widgets.parallel import checkpoint
from plrnn_widgets.widgets.canvas import padded_range
from plrnn_widgets.widgets.diagram_marks import MOST_BRANCHES, BranchLine
from plrnn_widgets.widgets.layers import Range
from plrnn_widgets.widgets.pace import Pace
from plrnn_widgets.widgets.runner import rest

_VALUES, _FEW_VALUES = 600, 32
_FAR = 1e6  # times the model's scale: a glimpse leaves out orbits that go beyond
_GLIMPSE = 0.025  # seconds after which a glimpse begins no further orbit


class Scan(NamedTuple):
    model: Model
    address: str
    limits: Range
    unit: int


class Stage(NamedTuple):
    orbits: OrbitDiagram
    quality: str  # "glimpse": first steps, which say nothing of attractors; "rough"; or "final"
    events: Bifurcations | None = None
    lines: tuple[BranchLine, ...] = ()


def first_pace(model: Model) -> Pace:
    most = 4 * _FEW_VALUES
    return Pace(_FEW_VALUES, most, most if has_one_border(model.form) else _FEW_VALUES)


def stages(
    scan: Scan, max_period: int, pace: Pace, final: OrbitDiagram | None = None, prompt: bool = False
) -> Iterator[Stage | None]:
    """Cheap branches come with the first attractors, so that they never blink in a drag.

    Others come last. A large model gets fewer values and starts. The `final` orbits of the same
    scan are used again. If the first attractors will be `prompt`, None replaces the glimpse.
    """
    model, address, limits, unit = scan
    at_once = has_one_border(model.form) and max_period <= 4

    def orbits(count: int, starts: int, *steps: int) -> OrbitDiagram:
        values = cell_centres(*limits, count)
        return orbit_diagram(model, address, values, *steps, starts=starts, unit=unit)

    def with_branches(stage: Stage) -> Stage:
        events = find_bifurcations(model, address, *limits, max_period, budget=0.3)
        branches = sorted(events.branches, key=lambda branch: not branch.stable)[:MOST_BRANCHES]
        lines = tuple(line for branch in branches for line in _lines(branch, limits, unit))
        return stage._replace(events=events, lines=lines)

    if final is not None:
        stage = Stage(final, "final")
    else:
        glimpsed = pace.late and not prompt
        if pace.late:
            yield Stage(_glimpse(scan), "glimpse") if glimpsed else None
        with pace.timed() as count:
            stage = Stage(orbits(count, 8 if has_one_border(model.form) else 1, 300, 100), "rough")
        if glimpsed and at_once:  # no branches are on show, and the first may have to compile
            yield stage
    yield (stage := with_branches(stage) if at_once else stage)
    if final is None:
        rest(0.1)
        tanh_cost = 10 * len(model.form.h2) * model.form.smooth
        orbit_count = 2e6 / (1 + model.stepper.weights + tanh_cost)
        count = int(np.clip(orbit_count / 3, _FEW_VALUES, _VALUES))
        starts = int(np.clip(orbit_count / count, 2, max(3, 2048 // count)))
        yield (stage := stage._replace(orbits=orbits(count, starts), quality="final"))
    if model.piecewise_linear and not at_once:
        yield with_branches(stage)


def _glimpse(scan: Scan) -> OrbitDiagram:
    """Steps 100 to 160 of one orbit at as many values as there is time for, spread evenly."""
    model, address, limits, unit = scan
    values, deadline = cell_centres(*limits, _FEW_VALUES), time.perf_counter() + _GLIMPSE
    start, heights = 0.1 * np.cos(np.arange(model.size)), np.full((len(values), 60), np.nan)
    middle_first = sorted(range(len(values)), key=lambda index: f"{index ^ 16:05b}"[::-1])
    for index in middle_first:
        checkpoint()
        heights[index] = model.replace({address: values[index]}).orbit(start, 160)[-60:, unit]
        if time.perf_counter() > deadline:
            break
    rows = np.flatnonzero((np.abs(heights) < _FAR * max(1, natural_scale(model))).all(axis=1))
    unknown = np.zeros(len(rows), int), np.full(len(rows), np.nan), np.zeros(len(values), bool)
    return OrbitDiagram(address, values, rows, heights[rows], *unknown)


def _lines(branch: Branch, limits: Range, unit: int) -> list[BranchLine]:
    """Sampled more densely at the ends, where a branch may run off to infinity."""
    affordable = 0.2 / seconds_per_value(branch.path.legs[0].family, branch.period)
    count = 6 + int(min(affordable, 120) * (branch.high - branch.low) / (limits[1] - limits[0]))
    fractions = (0.5 - np.cos(np.linspace(0, np.pi, count)) / 2).clip(1e-6, 1 - 1e-6)
    values = branch.low + fractions * (branch.high - branch.low)
    return BranchLine.each(branch, values, branch.points(values)[..., unit])


def vertical_range(model: Model, stage: Stage) -> Range:
    """A round range that holds the attractors, or else the branches, but not their far tails."""
    heights, least = stage.orbits.orbits, 0.01 * (np.abs(model.form.h1).max() or 1)
    ends = [*_bulk(heights)] if len(heights) else []
    if stage.lines and (not ends or np.ptp(ends) < least):
        heights = np.concatenate([line.points[:, 1] for line in stage.lines])
        ends += _bulk(np.append(0, heights[np.isfinite(heights)])[:, None])
    if not ends:
        return -1.0, 1.0
    low, high = padded_range(ends, 0.14, least)
    step = 10 ** np.floor(np.log10((high - low) / 4))
    return float(step * np.floor(low / step)), float(step * np.ceil(high / step))


def _bulk(heights: Floats) -> Range:
    """The range of most of these rows. A state that the parameter does not move counts once."""
    spans = np.c_[heights.min(axis=1), heights.max(axis=1)].astype(np.float32)
    lows, highs = np.unique(spans, axis=0).T
    low, high = np.quantile(lows, 0.2), np.quantile(highs, 0.8)
    reach = 0.8 * (high - low)
    return float(max(lows.min(), low - reach)), float(min(highs.max(), high + reach))
