"""The curves in a parameter plane along which cycles appear, vanish or change stability."""

import itertools
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, frozen, interval, raster_size, whole_number
from plrnn_widgets.dynamics.conditions import (
    FIRST_BCB,
    KINDS,
    Conditions,
    at_any_corner,
    conditions,
    corners_of,
    kind_of,
    seconds_per_value,
)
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
from plrnn_widgets.dynamics.words import Key, every_word, in_order, key_of, patterns_of, read_word
from plrnn_widgets.models.addresses import Axis, read_plane
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.parallel import spread
from plrnn_widgets.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd

Span = tuple[str, float, float]
Box = Floats  # [[left, right], [bottom, top]]

_SECONDS_PER_GRID = 0.1
_SIDE_STEP = 1e-3  # in grid cells: how far beside a curve the cycle is examined
_BORDER_STEP = 0.03  # the same for a cycle on a border, whose stability is known less sharply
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
            from plrnn_widgets.dynamics.tracing import Tracer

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
    found = spread(partial(_curves_of, family, window, stable_only), jobs, "curves", executor)
    return BifurcationCurves(tuple(itertools.chain(*found)), family.addresses)


def _curves_of(family: Family, window: Box, stable_only: bool, job: tuple[Key, Box]) -> list[Curve]:
    """Contour each condition on a grid, move the points onto it, and keep those that are real."""
    (period, _), box = job
    finest = np.clip((_SECONDS_PER_GRID / seconds_per_value(family, period)) ** 0.5, 6, 128)
    cells = (4 + finest * np.diff(box) / np.diff(window)).ravel().astype(int)
    grid = _Grid(Pieces(family, patterns_of(job[0])), box, cells)
    if not (lines := list(grid.contours(stable_only))):
        return []
    # A row for each point: its line, its function, its place in cells and the line's direction.
    rows = np.vstack([
        np.c_[np.full((len(line), 2), (number, index)), line, np.gradient(line, axis=0)]
        for number, (index, line) in enumerate(lines)
    ])  # fmt: skip
    points, grades = grid.settle(rows, stable_only)
    ends = np.flatnonzero((np.diff(grades) != 0) & (np.diff(rows[:, 0]) == 0))
    if len(ends):
        fractions = np.tile(np.arange(1, _END_POINTS) / _END_POINTS, len(ends))[:, None]
        ends = ends.repeat(_END_POINTS - 1)
        between = rows[ends] + fractions * (rows[ends + 1] - rows[ends])
        more = between, *grid.settle(between, stable_only)
        rows, points, grades = (
            np.insert(old, ends + 1, new, axis=0)
            for old, new in zip((rows, points, grades), more, strict=True)
        )
    breaks = 1 + np.flatnonzero((np.diff(grades) != 0) | (np.diff(rows[:, 0]) != 0))
    name, (x, y) = name_of(grid.pieces.patterns), map(frozen, grid.values(*points.T))
    return [
        Curve(kind_of(int(rows[a, 1])), period, name, bool(grades[a] == 2), x[a:b], y[a:b])
        for a, b in itertools.pairwise([0, *breaks, len(rows)])
        if grades[a] and b - a > 1
    ]


@dataclass(frozen=True, eq=False)
class _Grid:
    """One itinerary over a box, in coordinates that count cells."""

    pieces: Pieces
    box: Box
    cells: NDArray[np.int64]

    def values(self, u: Floats, v: Floats) -> tuple[Floats, Floats]:
        (left, right), (bottom, top) = self.box
        across, up = u / self.cells[0], v / self.cells[1]
        return left + across * (right - left), bottom + up * (top - bottom)

    def at(self, u: Floats, v: Floats) -> Conditions:
        return conditions(self.pieces, *self.values(u, v))

    def contours(self, stable_only: bool) -> Iterator[tuple[int, Floats]]:
        """Each function's index and lines of zeros, in the cells where the cycle may hold."""
        from contourpy import contour_generator

        grid = self.at(np.arange(self.cells[0] + 1.0), np.arange(self.cells[1] + 1.0)[:, None])
        if not (possible := grid.unmet() == 0).any():
            return
        corners = corners_of(possible)
        rows = grid.functions(corners, corners)
        kept = np.isfinite(rows).all(axis=1)
        if stable_only:
            holding = np.zeros((FIRST_BCB, *corners.shape), bool)
            holding[:, corners] = rows[:, :FIRST_BCB].T >= 0
            possible &= at_any_corner(holding.transpose(1, 2, 0), 2).all(axis=-1)
            kept &= corners_of(possible)[corners]
        rows, corners[corners.copy()] = rows[kept], kept
        positive, heights = rows > 0, np.ma.masked_all(corners.shape)
        for index in np.flatnonzero(positive.any(axis=0) & ~positive.all(axis=0)).tolist():
            heights[corners] = rows[:, index]
            for line in map(np.asarray, contour_generator(z=heights).lines(0)):
                moves = np.abs(np.diff(line, axis=0)).sum(axis=1) > 1e-9
                if moves.any():
                    yield index, line[np.append(True, moves)]

    def settle(self, rows: Floats, stable_only: bool) -> tuple[Floats, NDArray[np.int64]]:
        """Move points across their lines onto the zeros, by secants, and grade them.

        The grade is 0 where nothing happens, 2 where a stable cycle is involved, and otherwise 1.
        """
        indices, start, normals = rows[:, 1].astype(int), rows[:, 2:4], rows[:, :3:-1] * [1, -1]
        normals /= np.maximum(np.hypot(*normals.T), 1e-300)[:, None]
        directions = normals * ((start > 1e-9) & (start < self.cells - 1e-9))
        old, new = np.zeros(len(rows)), np.full(len(rows), 0.01)
        f_old, moving = self.at(*start.T).chosen(indices), np.arange(len(rows))
        for _ in range(8):
            moved = start[moving] + new[moving, None] * directions[moving]
            f_new = self.at(*moved.T).chosen(indices[moving])
            with np.errstate(all="ignore"):
                step = f_new * (new - old)[moving] / (f_old[moving] - f_new)
            step = np.where(np.isfinite(step), step, 0).clip(-0.5, 0.5)
            old[moving], f_old[moving], new[moving] = new[moving], f_new, new[moving] + step
            if not len(moving := moving[np.abs(step) > 1e-7]):
                break
        points = start + new[:, None] * directions
        sides = self._beside(points, _SIDE_STEP * normals)
        real, stable = sides.cause() == indices, (sides.state == 0).any(axis=0)
        if (kinked := real & sides.on_border.all(axis=0)).any():  # only the map itself can tell
            before, after = self._beside(points[kinked], _BORDER_STEP * normals[kinked]).stable
            real[kinked] = stable[kinked] = before != after
        real &= ((points > -1e-9) & (points < self.cells + 1e-9)).all(axis=1)
        return points, np.where(stable, 2, 0 if stable_only else 1) * real

    def _beside(self, points: Floats, steps: Floats) -> Conditions:
        return self.at(*np.stack([points - steps, points + steps]).transpose(2, 0, 1))
