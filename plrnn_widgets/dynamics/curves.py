"""The curves in a parameter plane along which cycles appear, vanish or change stability."""

import itertools
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from plrnn_widgets.checks import Floats, frozen, interval, raster_size, whole_number
from plrnn_widgets.dynamics.conditions import KINDS, kind_of, seconds_per_value, worth_threads
from plrnn_widgets.dynamics.contours import Box, Grid
from plrnn_widgets.dynamics.cycle import name_of
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.one_border import EVERY_WORD_UP_TO
from plrnn_widgets.dynamics.pieces import Pieces
from plrnn_widgets.dynamics.regions import (
    MAX_PERIOD,
    Runs,
    StabilityRegions,
    read_budget,
    stability_regions,
)
from plrnn_widgets.dynamics.tracing import Tracer
from plrnn_widgets.dynamics.words import Key, every_word, in_order, key_of, patterns_of, read_word
from plrnn_widgets.models.addresses import Axis, read_plane
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.parallel import spread
from plrnn_widgets.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd

Span = tuple[str, float, float]

_SECONDS_PER_GRID = 0.1
_END_POINTS = 16  # a curve's end is found to within this fraction of a cell


@dataclass(frozen=True, eq=False, repr=False)
class Curve:
    """One unbroken piece. It is `stable` if the cycle is stable on one side of it."""

    kind: str
    period: int
    name: str
    stable: bool
    x: Floats
    y: Floats

    def __repr__(self) -> str:
        return f"Curve({self.kind} of {self.name}, {'stable' if self.stable else 'unstable'})"


@dataclass(frozen=True, eq=False, repr=False)
class BifurcationCurves(Result):
    """A sequence of `Curve`s, by period."""

    curves: tuple[Curve, ...]
    addresses: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.curves)

    def __iter__(self) -> Iterator[Curve]:
        return iter(self.curves)

    def __getitem__(self, index: Any) -> Any:
        return self.curves[index]

    def of(self, name: str | None = None, kind: str | None = None) -> tuple[Curve, ...]:
        """The curves of one cycle, of one kind, or both."""
        if kind is not None and kind not in KINDS:
            raise ValueError(f"kind must be one of {KINDS}, got {kind!r}")
        return tuple(c for c in self if name in (None, c.name) and kind in (None, c.kind))

    def __repr__(self) -> str:
        kinds = ", ".join(sorted({curve.kind for curve in self})) or "none"
        return f"BifurcationCurves({kinds} of {counted(len({c.name for c in self}), 'cycle')})"

    def to_frame(self) -> "pd.DataFrame":
        """A row for each point of each curve."""
        import pandas as pd

        rows = [
            (index, curve.kind, curve.name, curve.period, curve.stable, *point)
            for index, curve in enumerate(self)
            for point in zip(curve.x, curve.y, strict=True)
        ]
        facts = ["curve", "kind", "name", "period", "stable"]
        return pd.DataFrame(rows, columns=[*facts, *self.addresses])


def bifurcation_curves(
    model: Model,
    x: Any,
    y: Any,
    max_period: int = 4,
    resolution: int | tuple[int, int] = 512,
    *,
    words: Iterable[Any] | str | None = None,
    stable_only: bool = False,
    budget: float = 1.0,
    executor: Executor | None = None,
) -> BifurcationCurves:
    """The BCB, DTB, DFB and CB curves of the cycles up to `max_period`, or of the given `words`.

    They are the zeros of a point's distance from a border, of P(1), of P(−1) and of 1 − λ λ̄, kept
    only where the cycle exists on one side and is different on the other. With `stable_only` they
    are the edges of the stability regions. The other arguments are those of `stability_regions`.

    >>> plane = ("a_l", 0, 1), ("a_r", -6, 0)
    >>> curves = pw.bifurcation_curves(pw.examples.skew_tent(), *plane, words="RL")
    >>> curves[:]
    (Curve(DFB of RL, stable), Curve(BCB of RL, stable))
    >>> bool(np.allclose(curves[0].x * curves[0].y, -1))
    True
    """
    model = require_model(model, piecewise_linear=True)
    x, y = read_spans(x, y, model)
    max_period, budget = whole_number("max_period", max_period, 1, MAX_PERIOD), read_budget(budget)
    window = np.array([x[1:], y[1:]])
    axes = read_plane(x, y, model, raster_size(resolution))
    family, boxes = Family.of(model, dict(axes)), {}
    if words is not None:
        words = [words] if isinstance(words, str) else words
        boxes = {key_of(read_word(model.form, word)): window for word in words}
    elif stable_only:
        regions = stability_regions(
            model, x, y, max_period, resolution, budget=budget, executor=executor
        )
        return edges_of(regions, window, executor)
    else:
        complete_up_to = min(max_period, EVERY_WORD_UP_TO) if family.one_border else 0
        if complete_up_to < max_period:
            tracer = Tracer(family, axes[0].values, axes[1].values, max_period, False, budget)
            for key, runs in tracer.regions(executor=executor).items():
                boxes[key] = _box(runs, window, len(tracer.x), len(tracer.y))
        boxes |= dict.fromkeys(every_word(complete_up_to) if complete_up_to else (), window)
    return _in_boxes(family, boxes, window, stable_only, executor)


def read_spans(x: Any, y: Any, model: Model) -> tuple[Span, Span]:
    """Two axes as `(address, low, high)`. Values given for an axis stand for their range."""

    def span(given: Any, axis: Axis) -> Span:
        ends = given[1:] if len(given) == 3 else (axis.values.min(), axis.values.max())
        return axis.address, *interval(f"the range of {axis.address}", ends)

    across, up = read_plane(x, y, model, (1, 1))
    return span(x, across), span(y, up)


def edges_of(
    regions: StabilityRegions,
    window: Any,
    executor: Executor | None = None,
    most: int | None = None,
) -> BifurcationCurves:
    """The curves around regions whose pixels fill `window`, or around the `most` largest."""
    window, runs = np.array(window, dtype=float), regions.runs
    largest = sorted(runs, key=lambda key: -np.diff(runs[key]).sum())[:most]
    boxes = {key: _box(runs[key], window, len(regions.x), len(regions.y)) for key in largest}
    return _in_boxes(Family.of(regions.model, dict(regions.axes)), boxes, window, True, executor)


def _box(runs: Runs, window: Box, width: int, height: int) -> Box:
    """The part of the window that holds these runs, with a margin."""
    rows, columns = np.divmod(runs - [0, 1], width)
    pixels = np.array([[columns.min(), columns.max() + 1], [rows.min(), rows.max() + 1]])
    margin = (2 + np.diff(pixels) / 16) * [-1, 1]
    fractions = ((pixels + margin) / [[width], [height]]).clip(0, 1)
    return window[:, :1] * (1 - fractions) + window[:, 1:] * fractions


def _in_boxes(
    family: Family, boxes: dict[Key, Box], window: Box, stable_only: bool, executor: Executor | None
) -> BifurcationCurves:
    jobs = [(key, boxes[key]) for key in in_order(boxes)]
    work = partial(_curves_of, family, window, stable_only)
    found = spread(work, jobs, "curves", executor, worth_threads(family))
    return BifurcationCurves(tuple(itertools.chain(*found)), family.addresses)


def _curves_of(family: Family, window: Box, stable_only: bool, job: tuple[Key, Box]) -> list[Curve]:
    """Contour each condition on a grid, move the points onto it, and keep those that are real."""
    (period, _), box = job
    finest = np.clip((_SECONDS_PER_GRID / seconds_per_value(family, period)) ** 0.5, 6, 128)
    cells = (4 + finest * np.diff(box) / np.diff(window)).ravel().astype(int)
    grid = Grid(Pieces(family, patterns_of(job[0])), box, cells)
    if not (lines := list(grid.contours(stable_only))):
        return []
    # A row for each point: its line, its function, its place in cells and the line's direction.
    indices, places = np.array([index for index, _ in lines]), np.vstack([p for _, p in lines])
    numbers = np.arange(len(lines)).repeat([len(line) for _, line in lines])
    steps = np.diff(places, axis=0) * (np.diff(numbers) == 0)[:, None]
    directions = np.vstack([[0, 0], steps]) + np.vstack([steps, [0, 0]])
    directions[1:-1][numbers[2:] == numbers[:-2]] /= 2
    rows = np.c_[numbers, indices[numbers], places, directions]
    points, grades = grid.settle(rows, stable_only)
    ends = np.flatnonzero((np.diff(grades) != 0) & (np.diff(rows[:, 0]) == 0))
    if len(ends):
        fractions = np.tile(np.arange(1, _END_POINTS) / _END_POINTS, len(ends))[:, None]
        ends = ends.repeat(_END_POINTS - 1)
        between = rows[ends] + fractions * (rows[ends + 1] - rows[ends])
        more_points, more_grades = grid.settle(between, stable_only)
        rows = np.insert(rows, ends + 1, between, axis=0)
        points = np.insert(points, ends + 1, more_points, axis=0)
        grades = np.insert(grades, ends + 1, more_grades)
    breaks = 1 + np.flatnonzero((np.diff(grades) != 0) | (np.diff(rows[:, 0]) != 0))
    name, (x, y) = name_of(grid.pieces.patterns), map(frozen, grid.values(*points.T))
    return [
        Curve(kind_of(int(rows[a, 1])), period, name, bool(grades[a] == 2), x[a:b], y[a:b])
        for a, b in itertools.pairwise([0, *breaks, len(rows)])
        if grades[a] and b - a > 1
    ]
