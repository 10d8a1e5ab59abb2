"""Carrying small displacements along an orbit, and measuring how they grow."""

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.jit import kernel
from plrnn_widgets.models.stepping import Wiring, step_point

COLLAPSED = 1e-28  # a vector that keeps less of its squared length than this is rounding noise


@kernel(fastmath={"contract"})
def step_with_tangents(wiring: Wiring, signals: Floats, tangents: Floats) -> None:
    """`step_point`, and its derivative on the columns of `tangents` (rows as in `signals`)."""
    row_starts, columns, weights, _, size, inputs, hidden, smooth = wiring
    step_point(wiring, signals)
    first, count = np.uint64(size + inputs), np.uint64(tangents.shape[1])
    for row in range(np.uint64(hidden + size)):
        target, slope = first + row, 1.0
        if row < hidden:
            activity = signals[target]
            slope = 1.0 - activity**2 if smooth else (1.0 if activity > 0.0 else 0.0)
        if count < 4:
            for i in range(count):
                total = 0.0
                for entry in range(row_starts[row], row_starts[row + np.uint64(1)]):
                    total += weights[entry] * tangents[columns[entry], i]
                tangents[target, i] = slope * total
            continue
        for i in range(count):
            tangents[target, i] = 0.0
        for entry in range(row_starts[row], row_starts[row + np.uint64(1)]):
            weight, source = slope * weights[entry], tangents[columns[entry]]
            sums = tangents[target]
            for i in range(count):
                sums[i] += weight * source[i]
    for unit in range(np.uint64(size)):
        for i in range(count):
            tangents[unit, i] = tangents[first + np.uint64(hidden) + unit, i]


@kernel(fastmath={"contract", "reassoc"})
def accumulate_growth(
    wiring: Wiring, signals: Floats, inputs: Floats, tangents: Floats, basis: Floats, growth: Floats
) -> None:
    """Step through `inputs`, adding to `growth` the log stretch of each row of `basis`.

    The rows are made orthonormal again after each step. One that collapses stays zero.
    """
    count, size = basis.shape
    for t in range(len(inputs)):
        for k in range(wiring.inputs):
            signals[size + k] = inputs[t, k]
        for i in range(count):
            for unit in range(size):
                tangents[unit, i] = basis[i, unit]
        step_with_tangents(wiring, signals, tangents)
        for i in range(count):
            before = 0.0
            for unit in range(size):
                basis[i, unit] = tangents[unit, i]
                before += tangents[unit, i] ** 2
            for earlier in range(i):
                overlap = 0.0
                for unit in range(size):
                    overlap += basis[i, unit] * basis[earlier, unit]
                for unit in range(size):
                    basis[i, unit] -= overlap * basis[earlier, unit]
            after = 0.0
            for unit in range(size):
                after += basis[i, unit] ** 2
            shrink = 1 / np.sqrt(after) if after > COLLAPSED * before else 0.0
            growth[i] += np.log(shrink) if shrink == 0 else -np.log(shrink)
            for unit in range(size):
                basis[i, unit] *= shrink


@kernel(fastmath={"contract"})
def planar_growth(
    weights: Floats, z: Floats, tangent: Floats, steps: int, visits: NDArray[np.int64]
) -> float:
    """The log stretch of `tangent` under `planar_weights`, and the `visits` to each quadrant."""
    a, b, c, d, e = weights[0, 0], weights[0, 1], weights[0, 2], weights[0, 3], weights[0, 4]
    f, g, h, j, k = weights[1, 0], weights[1, 1], weights[1, 2], weights[1, 3], weights[1, 4]
    x, y, dx, dy, growth = z[0], z[1], tangent[0], tangent[1], 0.0
    for t in range(steps):
        right, above = x > 0, y > 0
        visits[2 * right + above] += 1
        du, dv, u, v = right * dx, above * dy, max(x, 0.0), max(y, 0.0)
        dx, dy = a * dx + b * dy + c * du + d * dv, f * dx + g * dy + h * du + j * dv
        x, y = e + a * x + b * y + c * u + d * v, k + f * x + g * y + h * u + j * v
        rough = abs(dx) + abs(dy)
        if rough > 0 and (rough < 1e-100 or rough > 1e100 or t == steps - 1):
            length = np.hypot(dx, dy)
            dx, dy, growth = dx / length, dy / length, growth + np.log(length)
    z[0], z[1], tangent[0], tangent[1] = x, y, dx, dy
    return growth if dx or dy else -np.inf
