"""The zeros of one itinerary's conditions in a box of a parameter plane."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.closed_forms import conditions
from plrnn_widgets.dynamics.conditions import (
    DTB,
    FIRST_BCB,
    Conditions,
    Mask,
    at_any_corner,
    corners_of,
)
from plrnn_widgets.dynamics.pieces import Pieces
from plrnn_widgets.parallel import slices

Box = Floats  # [[left, right], [bottom, top]]

_SIDE_STEP = 1e-3  # in grid cells: how far beside a curve the cycle is examined
_BORDER_STEP = 0.03  # the same for a cycle on a border, whose stability is known less sharply
_FEW_FUNCTIONS = 24  # up to this many are all contoured
_HALVINGS = 7  # of the edges, to tell which of more than that matter
_NUMBERS_PER_BLOCK = 200_000
_BESIDE = np.array([(u, v) for u in (-1, 0, 1) for v in (-1, 0, 1)])


@dataclass(frozen=True, eq=False)
class Grid:
    """One itinerary over a box, in coordinates that count cells."""

    pieces: Pieces
    box: Box
    cells: Integers

    def values(self, u: Floats, v: Floats) -> tuple[Floats, Floats]:
        (left, right), (bottom, top) = self.box
        across, up = u / self.cells[0], v / self.cells[1]
        return left + across * (right - left), bottom + up * (top - bottom)

    def at(self, u: Floats, v: Floats) -> Conditions:
        return conditions(self.pieces, *self.values(u, v))

    def contours(self, stable_only: bool) -> Iterator[tuple[int, Floats]]:
        """Each function's index and lines of zeros, in the cells where the cycle may hold."""
        grid = self.at(np.arange(self.cells[0] + 1.0), np.arange(self.cells[1] + 1.0)[:, None])
        if not (possible := (grid.unmet() == 0) & grid.turning()).any():
            return
        corners = corners_of(possible)
        rows = grid.functions(corners, corners)
        kept = np.isfinite(rows).all(axis=1)
        if stable_only:
            holding = np.zeros((FIRST_BCB, *corners.shape), bool)
            holding[:, corners] = rows[:, :FIRST_BCB].T >= 0
            possible &= at_any_corner(holding, 2).all(axis=0)
            kept &= corners_of(possible)[corners]
        rows, corners[corners.copy()] = rows[kept], kept
        positive, near = rows > 0, {}
        changing = np.flatnonzero(positive.any(axis=0) & ~positive.all(axis=0)).tolist()
        if len(changing) > _FEW_FUNCTIONS:
            near = self._near_borders(rows, corners)
            changing = [index for index in changing if index < FIRST_BCB or index in near]
        for block in slices(len(changing), 1 + _NUMBERS_PER_BLOCK // corners.size):
            indices = changing[block]
            heights = np.full((len(indices), *corners.shape), np.nan)
            for own, index in zip(heights, indices, strict=True):
                where = corners & near.get(index, corners)
                own[where] = rows[where[corners], index]
            yield from ((indices[layer], line) for layer, line in _zeros(heights))

    def settle(self, rows: Floats, stable_only: bool) -> tuple[Floats, Integers]:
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
        blocks = slices(len(rows), 1 + _NUMBERS_PER_BLOCK // (1 + self.pieces.patterns.size))
        grades = [self._grade(points[b], normals[b], indices[b], stable_only) for b in blocks]
        return points, np.concatenate(grades)

    def _grade(
        self, points: Floats, normals: Floats, indices: Integers, stable_only: bool
    ) -> Integers:
        sides = self._beside(points, _SIDE_STEP * normals)
        real, stable = sides.cause() == indices, (sides.state == 0).any(axis=0)
        if (kinked := real & sides.on_border.all(axis=0)).any():  # only the map itself can tell
            before, after = self._beside(points[kinked], _BORDER_STEP * normals[kinked]).stable
            real[kinked] = stable[kinked] = before != after
        real &= ((points > -1e-9) & (points < self.cells + 1e-9)).all(axis=1)
        return np.where(stable, 2, 0 if stable_only else 1) * real

    def _beside(self, points: Floats, steps: Floats) -> Conditions:
        return self.at(*np.stack([points - steps, points + steps]).transpose(2, 0, 1))

    def _near_borders(self, rows: Floats, corners: Mask) -> dict[int, Mask]:
        """For the arguments that may bound the cycle's region: the corners around where they do.

        `rows` holds the functions at the `corners`. A thin region has hundreds of borders close
        by, so each edge is halved again and again, and only the halves that it may cross are kept.
        """
        edges, sides = _edges_between(corners), np.where(self.pieces.patterns, 1, -1).ravel()

        def signs(at_plus_one: Floats, numerators: Floats) -> NDArray[np.int8]:
            """All are 1, or all are −1, where the cycle exists."""
            own = (numerators > 0).view(np.int8) - (numerators < 0).view(np.int8)
            return np.c_[np.sign(at_plus_one).astype(np.int8), own * sides.astype(np.int8)]

        points = np.argwhere(corners)[edges, ::-1]
        ends = signs(rows[:, DTB], rows[:, FIRST_BCB:])[edges]
        for halvings_left in range(_HALVINGS, -1, -1):
            low, high = np.minimum(*ends), np.maximum(*ends)
            changes = low != high
            kept = ((high.min(axis=1) >= 0) | (low.max(axis=1) <= 0)) & changes.any(axis=1)
            points, ends, changes = points[:, kept], ends[:, kept], changes[kept, 1:]
            middles = points.mean(axis=0)
            if not halvings_left or changes.any(axis=0).sum() <= _FEW_FUNCTIONS // 4:
                break
            middle = self.at(*middles.T)
            points = _halved(points, middles)
            ends = _halved(ends, signs(middle.at_plus_one, middle.numerators))
        near = {}
        for border in np.flatnonzero(changes.any(axis=0)).tolist():
            near[FIRST_BCB + border] = marks = np.zeros(corners.shape, bool)
            beside = (middles[changes[:, border], None] + _BESIDE).clip(0, self.cells).round()
            marks[tuple(beside.astype(int).T[::-1])] = True
        return near


def _zeros(heights: Floats) -> Iterator[tuple[int, Floats]]:
    """The lines of zeros in each layer of a stack of grids, without points that repeat.

    Setting a generator up costs more than its work, so the layers are the chunks of one grid.
    """
    from contourpy import contour_generator

    layers, rows, columns = heights.shape
    z = np.concatenate([heights, np.full((layers, 1, columns), np.nan)], axis=1)
    x, y = np.arange(columns), np.tile(np.arange(rows + 1), layers)
    options: Any = {"chunk_size": (rows + 1, columns), "line_type": "ChunkCombinedOffset"}
    chunks: Any = contour_generator(x, y, z.reshape(-1, columns), **options).lines(0)
    for layer, (points, bounds) in enumerate(zip(*chunks, strict=True)):
        for line in () if points is None else np.split(points, bounds[1:-1]):
            if (moves := np.abs(line[1:] - line[:-1]).sum(axis=1) > 1e-9).any():
                yield layer, line[np.concatenate([[True], moves])]


def _edges_between(corners: Mask) -> Integers:
    """The two ends of each edge of the grid, along the first axis, as numbers of these corners."""
    numbers = np.where(corners, corners.cumsum().reshape(corners.shape) - 1, -1)
    ends = np.hstack([[grid[1:].ravel(), grid[:-1].ravel()] for grid in (numbers, numbers.T)])
    return ends[:, ends.min(axis=0) >= 0]


def _halved(ends: NDArray[Any], middles: NDArray[Any]) -> NDArray[Any]:
    """What the halves of some edges have at their two ends, along the first axis."""
    return np.stack([np.concatenate(ends), np.concatenate([middles, middles])])
