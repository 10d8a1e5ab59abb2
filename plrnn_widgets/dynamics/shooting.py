"""Solving for all the points of a cycle at once, for many parameter values.

Stepping on from one point multiplies its rounding error by the cycle's largest multiplier.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.itineraries import probe
from plrnn_widgets.dynamics.lapack import dgemm, dgesv
from plrnn_widgets.dynamics.normal_form import SLACK
from plrnn_widgets.dynamics.small_algebra import eliminate
from plrnn_widgets.jit import kernel, subroutine

_SMALL = 6  # up to this size, calling BLAS and LAPACK costs more than the work


class Shots(NamedTuple):
    """Cycles of z_{t+1} = J_t z_t + b_t, along the first axis."""

    products: Floats  # M = J_k ⋯ J₁ by columns
    at_plus_one: Floats  # det(I − M) could overflow, so ±1/‖(I − M)⁻¹ v‖ stands in for it
    points: Floats

    @classmethod
    def empty(cls, count: int, period: int, size: int) -> "Shots":
        return cls(np.empty((count, size, size)), np.empty(count), np.empty((count, period, size)))


def shoot_all(maps: Floats, shots: Shots) -> None:
    """Fill `shots` from `maps[n, t]`, which is [J_t, b_t] by columns."""
    size, lost = maps.shape[-1], np.empty(len(maps), bool)
    constants, integers = _constants(size)
    _shoot_all(maps, *shots, lost, np.empty((2, size + 2, size)), constants, integers.copy())
    if lost.any():
        steps = maps[lost].transpose(1, 0, 3, 2)
        shots.points[lost] = _cyclic_solution([(s[..., :size], s[..., size:]) for s in steps])


@functools.cache
def _constants(size: int) -> tuple[Floats, NDArray[np.int32]]:
    """What LAPACK is given by address, then a probe, and room for its status and pivots."""
    integers = np.array([size, size + 1, 2, ord("N") * 0x01010101, *[0] * (size + 1)], np.int32)
    return np.concatenate([[1.0, 0.0], probe(size) / np.sqrt(size)]), integers


@kernel(_nrt=False, fastmath={"contract"})
def _shoot_all(
    maps: Floats, products: Floats, at_plus_one: Floats, points: Floats, lost: NDArray[np.bool_],
    work: Floats, constants: Floats, integers: NDArray[np.int32],
) -> None:  # fmt: skip
    """Solve (I − M) z = b and step on from z. A cycle too unstable for that to close is `lost`."""
    count, period, size = points.shape
    m, one = np.intp(integers.ctypes.data), np.intp(constants.ctypes.data)
    for n in range(count):
        for j in range(size + 1):
            for i in range(size):
                work[0, j, i] = maps[n, 0, j, i]
        for t in range(1, period):
            old, new, piece = work[(t - 1) & 1], work[t & 1], maps[n, t]
            if size > _SMALL:
                a, b, c = piece.ctypes.data, old.ctypes.data, new.ctypes.data
                dgemm(m + 12, m + 12, m, m + 4, m, one, a, m, b, m, one + 8, c, m)
            else:
                for j in range(size + 1):
                    for i in range(size):
                        total = 0.0
                        for k in range(size):
                            total += old[j, k] * piece[k, i]
                        new[j, i] = total
            for i in range(size):
                new[size, i] += piece[size, i]

        system = work[(period - 1) & 1]
        for j in range(size):
            for i in range(size):
                products[n, j, i] = system[j, i] if abs(system[j, i]) < 1e150 else 1e150
                system[j, i] = (i == j) - products[n, j, i]
            points[n, 0, j], system[size + 1, j] = system[size, j], constants[2 + j]
        sign, squares = _solve_in_place(system, integers), 0.0
        for i in range(size if sign else 0):
            points[n, 0, i] = system[size, i]
            squares += system[size + 1, i] * system[size + 1, i]
        at_plus_one[n] = sign / np.sqrt(squares + 1e-300) if squares < SLACK**-2 else 0.0

        extent = miss = 0.0
        for t in range(period):
            image = work[0, 0]
            for i in range(size):
                image[i] = maps[n, t, size, i]
            for j in range(size):
                z = points[n, t, j]
                extent = abs(z) if abs(z) > extent else extent
                for i in range(size):
                    image[i] += z * maps[n, t, j, i]
            for i in range(size):
                if t + 1 < period:
                    points[n, t + 1, i] = image[i]
                elif not abs(image[i] - points[n, 0, i]) <= miss:
                    miss = abs(image[i] - points[n, 0, i])
        lost[n] = period > 1 and at_plus_one[n] != 0 and not miss <= 1e-11 * extent


@subroutine(fastmath={"contract"})
def _solve_in_place(columns: Floats, integers: NDArray[np.int32]) -> float:
    """Solve for the two columns behind a square matrix, and return its determinant's sign."""
    size, sign = columns.shape[1], 1.0
    if size <= _SMALL:
        return float(eliminate(columns))
    m, matrix = np.intp(integers.ctypes.data), np.intp(columns.ctypes.data)
    dgesv(m, m + 8, matrix, m, m + 20, matrix + 8 * size * size, m, m + 16)
    for k in range(size):
        if (columns[k, k] < 0) != (integers[5 + k] != k + 1):
            sign = -sign
    return 0.0 if integers[4] else sign


def _cyclic_solution(pieces: Sequence[tuple[Floats, Floats]]) -> Floats:
    """The points (count, period, size) with z_{t+1} = J_t z_t + b_t, or NaN if they are not unique.

    Each piece is J (count, size, size) and b (count, size, 1). Orthogonal transformations
    eliminate one point after another, and no Jacobians are multiplied.
    """
    jacobian, shift = pieces[0]
    size, zero = jacobian.shape[-1], np.zeros_like(jacobian)
    identity = zero + np.eye(size)
    cuts = [size, 2 * size, 3 * size]
    first, latest, eliminated = -jacobian, identity, []  # first z_0 + latest z_t = shift
    for jacobian, offset in pieces[1:]:
        rows = np.block([[latest, zero, first, shift], [-jacobian, identity, zero, offset]])
        rows = np.asarray(np.linalg.qr(rows, mode="r"))
        eliminated.append(np.split(rows[:, :size], cuts, axis=2))
        _, latest, first, shift = np.split(rows[:, size:], cuts, axis=2)
    points = [_solve(first + latest, shift)]
    for own, following, first, shift in reversed(eliminated):
        points.append(_solve(own, shift - following @ points[-1] - first @ points[0]))
    return np.stack([points[0], *points[:0:-1]], axis=1)[..., 0]


def _solve(matrices: Floats, columns: Floats) -> Floats:
    regular = np.isfinite(np.linalg.slogdet(matrices)[1])[:, None, None]
    solutions = np.linalg.solve(np.where(regular, matrices, np.eye(matrices.shape[1])), columns)
    return np.where(regular, solutions, np.nan)
