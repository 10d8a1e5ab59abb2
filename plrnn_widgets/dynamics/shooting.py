"""Solving for all the points of a cycle at once, for many parameter values.

Stepping on from one point multiplies its rounding error by the cycle's largest multiplier.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats


def word_numerators(sides: Sequence[tuple[Any, Any]], numerators: Floats) -> None:
    """Fill in x_t P(1) / μ for x' = T x + y + μ, y' = −D x, with one (T, D) for each step.

    If the round from step t is z ↦ M z + μ s, this is the first entry of s − adj(M) s. The round
    is a tail of the word and then its head. Each carries its own adj(M) s, since forming that
    product afterwards would cancel terms of the order of the squared multiplier.
    """
    heads = []
    a, c, b, d, p, q, u, v, determinant = 1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0
    for T, D in sides:  # M = [[a, c], [b, d]], s = (p, q), adj(M) s = (u, v)
        heads.append((a, c, p, u, v, determinant))
        a, c, p, b, d, q = T * a + b, T * c + d, T * p + q + 1, -D * a, -D * c, -D * p
        u, v, determinant = D * u + d, D * v - b, D * determinant
    a, c, b, d, p, q, u, v, determinant = 1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0
    for t, (T, D) in reversed(list(enumerate(sides))):
        a, c, p, b, d, q = T * a - D * c, a, p + a, T * b - D * d, b, q + b
        u, v, determinant = -v, D * (determinant + u) + T * v, D * determinant
        head_a, head_c, head_p, head_u, head_v, head_determinant = heads.pop()
        shift = head_a * p + head_c * q + head_p
        numerators[t] = shift - (head_determinant * u + d * head_u - c * head_v)


def cyclic_solution(pieces: Sequence[tuple[Floats, Floats]]) -> Floats:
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
