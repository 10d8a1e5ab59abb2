"""Linear algebra for kernels, at the sizes where calling BLAS costs more than the sums."""

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.jit import subroutine
from plrnn_widgets.lanes import QUAD, load_quad, store_quad


@subroutine(fastmath={"contract"}, forceinline=True)
def add(total: Floats, weight: float, row: Floats) -> None:
    for i in range(len(row)):
        total[i] += weight * row[i]


@subroutine(fastmath={"contract"}, forceinline=True)
def add_rows(total: Floats, weights: Floats, rows: Floats) -> None:
    """total += weights @ rows, four rows at a time, since short loops cost more than their sums."""
    j, count = np.uint64(0), np.uint64(len(weights))
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    while j + four <= count:
        a, b, c, d = weights[j], weights[j + one], weights[j + two], weights[j + three]
        for i in range(len(total)):
            pair = a * rows[j, i] + b * rows[j + one, i]
            total[i] += pair + c * rows[j + two, i] + d * rows[j + three, i]
        j += four
    for rest in range(j, count):
        add(total, weights[rest], rows[rest])


@subroutine
def multiply(left: Floats, right: Floats, product: Floats, n: int) -> None:
    """n × n times n × (n + 1), by columns, in blocks of 4 × 4. The last ones overlap the others."""
    for row in range(0, n, QUAD):
        for column in range(0, n + 1, 4):
            i, j = row if row + QUAD < n else n - QUAD, column if column + 3 < n else n - 3
            p, q, r, s = right[j], right[j + 1], right[j + 2], right[j + 3]
            entries = load_quad(left[0], i)
            a, b, c, d = p[0] * entries, q[0] * entries, r[0] * entries, s[0] * entries
            for k in range(np.uint64(1), np.uint64(n)):
                entries = load_quad(left[k], i)
                a, b = a + p[k] * entries, b + q[k] * entries
                c, d = c + r[k] * entries, d + s[k] * entries
            store_quad(product[j], i, a)
            store_quad(product[j + 1], i, b)
            store_quad(product[j + 2], i, c)
            store_quad(product[j + 3], i, d)


@subroutine(fastmath={"contract"})
def eliminate(columns: Floats) -> float:
    """Gauss-Jordan with row pivoting: the columns behind the square matrix become its solutions.

    Returns the sign of the determinant.
    """
    count, size, sign = np.uint64(len(columns)), np.uint64(columns.shape[1]), 1.0
    for k in range(size):
        best = k
        for i in range(k, size):
            best = i if abs(columns[k, i]) > abs(columns[k, best]) else best
        pivot = columns[k, best]
        inverse, sign = 1 / pivot, (-sign if (pivot < 0) != (best != k) else sign) * (pivot != 0)
        columns[k, best] = columns[k, k]
        for j in range(k + np.uint64(1), count):
            factor = columns[j, best] * inverse
            columns[j, best] = columns[j, k]
            add(columns[j], -factor, columns[k])
            columns[j, k] = factor
    return sign
