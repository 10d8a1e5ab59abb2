"""The zeros of one itinerary's conditions in a box of a parameter plane."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.closed_forms import conditions
from plrnn_widgets.dynamics.conditions import (
    DTB,
    FIRST_BCB,
    Conditions,
    Mask,
    at_any_corner,
    corners_of,
)
from plrnn_widgets.dynamics.cycle import Patterns
from plrnn_widgets.dynamics.pieces import Pieces

Box = Floats  # [[left, right], [bottom, top]]

_SIDE_STEP = 1e-3  # in grid cells: how far beside a curve the cycle is examined
_BORDER_STEP = 0.03  # the same for a cycle on a border, whose stability is known less sharply
_FEW_FUNCTIONS = 24  # up to this many are all contoured


@dataclass(frozen=True, eq=False)
class Grid:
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
        changing = np.array(positive.any(axis=0) & ~positive.all(axis=0))
        if changing.sum() > _FEW_FUNCTIONS:
            changing[FIRST_BCB:] &= _nearest_borders(rows, corners, self.pieces.patterns)
        for index in np.flatnonzero(changing).tolist():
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


def _nearest_borders(rows: Floats, corners: Mask, patterns: Patterns) -> Mask:
    """Which arguments, interpolated along some edge of the grid, are about the first to vanish.

    `rows` holds the functions at the `corners`. A thin region has hundreds of borders close by.
    """
    places, ends = np.where(corners, corners.cumsum().reshape(corners.shape) - 1, -1), []
    for grid in places, places.T:
        pairs = np.stack([grid[1:].ravel(), grid[:-1].ravel()])
        ends.append(pairs[:, pairs.min(axis=0) >= 0])
    first, second = np.hstack(ends)
    margins, nearest = (
        rows[:, FIRST_BCB:] * np.where(patterns.ravel(), 1, -1),
        np.zeros(patterns.size, bool),
    )
    for sign in 1, -1:
        unmet, facing = sign * margins < 0, sign * rows[:, DTB] >= 0
        passable = (facing[first] | facing[second]) & ~(unmet[first] & unmet[second]).any(axis=1)
        for start, end in (first[passable], second[passable]), (second[passable], first[passable]):
            with np.errstate(all="ignore"):
                zeros = np.where(unmet[start], margins[start] / (margins[start] - margins[end]), -1)
            nearest |= (zeros > zeros.max(axis=1, keepdims=True, initial=0) - 0.05).any(axis=0)
    return nearest
