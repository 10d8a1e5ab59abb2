"""The compiled steps of a sweep, in which each lane has its own value of one parameter.

The three `run` kernels advance the columns of `states`, and fill `history` with `probes @ states`
if it has rows. If `growth` has columns, the right half of `states` holds tangent vectors, which are
kept at length 1 while the logarithms of their growth are added to `growth[0]`.
"""

from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.jit import kernel, subroutine
from plrnn_widgets.lanes import QUAD, load, store, where_positive, zeros
from plrnn_widgets.models.panels import Panels, step_panels
from plrnn_widgets.models.tiles import LANES

Row = tuple[float, float, float, float, float]

STRIDE = 16  # steps between two renormalisations, in which a tangent may change by 1e±200
_UNROLLED = 4


@kernel(fastmath={"contract"})
def _renormalise(states: Floats, growth: Floats, last: bool) -> None:
    """Logarithms are slow, so lengths are multiplied up in `growth[1]` while they are moderate."""
    lanes, logs, products = growth.shape[1], growth[0], growth[1]
    lengths, extreme = np.zeros(lanes), last
    for unit in range(len(states)):
        row = states[unit, lanes:]
        for i in range(lanes):
            lengths[i] += abs(row[i])
    for i in range(lanes):
        products[i] *= lengths[i]
        extreme |= (products[i] > 1e100) | (products[i] < 1e-100) & (products[i] > 0)
        lengths[i] = 1 / max(lengths[i], 1e-300)
    for unit in range(len(states)):
        row = states[unit, lanes:]
        for i in range(lanes):
            row[i] *= lengths[i]
    for i in range(lanes if extreme else 0):
        logs[i] += np.log(products[i])
        products[i] = 1.0


@subroutine(fastmath={"contract"}, forceinline=True)
def _observe(states: Floats, probes: Floats, history: Floats, t: int) -> None:
    for probe in range(len(probes)):
        for i in range(history.shape[2]):
            history[t, probe, i] = probes[probe, 0] * states[0, i]
        for unit in range(1, probes.shape[1]):
            weight = probes[probe, unit]
            for i in range(history.shape[2] if weight else 0):
                history[t, probe, i] += weight * states[unit, i]


@subroutine
def _transfer(groups: Floats, states: Floats, inward: bool) -> None:
    """Copy the columns of `states` into the lanes of `groups`, or back."""
    for unit in range(len(states)):
        for group in range(len(groups)):
            there, here = groups[group, LANES * unit :], states[unit, LANES * group :]
            for i in range(LANES):
                there[i] = here[i] = here[i] if inward else there[i]


@kernel
def run_panels(
    panels: Panels, values: Floats, states: Floats, steps: int, history: Floats, probes: Floats,
    growth: Floats,
) -> None:  # fmt: skip
    """For panels with one slope, and with room for exactly the columns of `states`."""
    groups, measured = panels.groups, growth.shape[1] // LANES
    for i in range(len(values)):
        lane = groups[i // LANES, i % LANES :]
        lane[LANES * panels.size] = i < len(values) - growth.shape[1]
        lane[LANES * panels.first_factor] = values[i]
    inward, outward = np.bool_(True), np.bool_(False)  # literals would each be compiled
    _transfer(groups, states, inward)
    for t in range(1, steps + 1):
        step_panels(panels, groups, measured)
        due = measured and t % STRIDE == 0
        if len(history) or due or t == steps:
            _transfer(groups, states, outward)
        if len(history):
            _observe(states, probes, history, t - 1)
        if due:
            _renormalise(states, growth, t == steps)
            _transfer(groups, states, inward)


@subroutine(forceinline=True)
def _row(weights: Floats, i: int) -> Row:
    return weights[i, 0], weights[i, 1], weights[i, 2], weights[i, 3], weights[i, 4]


@subroutine(fastmath={"contract"}, forceinline=True)
def _row_at(base: Row, rate: Row, value: float) -> Row:
    return (
        base[0] + rate[0] * value, base[1] + rate[1] * value, base[2] + rate[2] * value,
        base[3] + rate[3] * value, base[4] + rate[4] * value,
    )  # fmt: skip


@subroutine(forceinline=True)
def _slopes(row: Row, x: float, y: float) -> tuple[float, float]:
    return row[2] if x > 0 else row[0], row[3] if y > 0 else row[1]


@subroutine(fastmath={"contract"}, forceinline=True)
def _planar_step(p: Row, q: Row, x: float, y: float) -> tuple[float, float]:
    (a, b), (c, d) = _slopes(p, x, y), _slopes(q, x, y)
    return p[4] + a * x + b * y, q[4] + c * x + d * y


@kernel(fastmath={"contract"})
def run_planar(
    weights: Floats, values: Floats, states: Floats, steps: int, history: Floats,
    probes: Floats, growth: Floats,
) -> None:  # fmt: skip
    """For two rows [A, A + W, h] and their rates, which stay in registers for a few steps."""
    top, bottom = _row(weights, 0), _row(weights, 1)
    top_rate, bottom_rate = _row(weights, 2), _row(weights, 3)
    measured = growth.shape[1]
    xs, ys, dxs, dys = states[0], states[1], states[0, measured:], states[1, measured:]
    unrolled = 0 if len(history) else steps - steps % _UNROLLED
    for t in range(_UNROLLED, unrolled + 1, _UNROLLED):
        for i in range(measured):
            p, q = _row_at(top, top_rate, values[i]), _row_at(bottom, bottom_rate, values[i])
            x, y, dx, dy = xs[i], ys[i], dxs[i], dys[i]
            for _ in range(_UNROLLED):
                (a, b), (c, d) = _slopes(p, x, y), _slopes(q, x, y)
                dx, dy = a * dx + b * dy, c * dx + d * dy
                x, y = _planar_step(p, q, x, y)
            xs[i], ys[i], dxs[i], dys[i] = x, y, dx, dy
        if measured and t % STRIDE == 0:
            _renormalise(states, growth, t == steps)
        for i in range(0 if measured else len(values)):
            p, q = _row_at(top, top_rate, values[i]), _row_at(bottom, bottom_rate, values[i])
            x, y = xs[i], ys[i]
            for _ in range(_UNROLLED):
                x, y = _planar_step(p, q, x, y)
            xs[i], ys[i] = x, y
    for t in range(unrolled, steps):
        for i in range(len(values)):
            p, q = _row_at(top, top_rate, values[i]), _row_at(bottom, bottom_rate, values[i])
            xs[i], ys[i] = _planar_step(p, q, xs[i], ys[i])
        if len(history):
            _observe(states, probes, history, t)


@subroutine(forceinline=True)
def _weighted(weights: Any, x: Any, y: Any, z: Any, one: float) -> Any:
    return one * weights[3] + weights[0] * x + weights[1] * y + weights[2] * z


@subroutine(forceinline=True)
def _varied(weights: Floats, row: int, value: Any) -> Any:
    base, rate = weights[0, row], weights[1, row]
    return (
        base[0] + rate[0] * value, base[1] + rate[1] * value, base[2] + rate[2] * value,
        base[3] + rate[3] * value, base[4] + rate[4] * value, base[5] + rate[5] * value,
        base[6] + rate[6] * value,
    )  # fmt: skip


@subroutine(forceinline=True)
def _plus_unit(sums: Any, weights: Any, activity: Any) -> Any:
    u, v, w = sums
    return u + weights[4] * activity, v + weights[5] * activity, w + weights[6] * activity


@subroutine(forceinline=True)
def _narrow_step(
    weights: Floats, varying: Any, values: Floats, rows: Floats, a: int, b: int, tangent: bool
) -> None:
    """Step two registers of states, or one and its tangents. `rows` are those of x, y, then z."""
    count, one = len(values), 0.0 if tangent else 1.0
    ours, theirs = load(values, a), load(values, b)
    x, y, z = load(rows, a), load(rows, count + a), load(rows, 2 * count + a)
    X, Y, Z = load(rows, b), load(rows, count + b), load(rows, 2 * count + b)
    sums = other = zeros(rows), zeros(rows), zeros(rows)
    for row in range(3, len(varying)):
        if varying[row]:
            p, q = _varied(weights, row, ours), _varied(weights, row, theirs)
            first, second = _weighted(p, x, y, z, 1.0), _weighted(q, X, Y, Z, one)
            sums = _plus_unit(sums, p, where_positive(first, first))
            other = _plus_unit(other, q, where_positive(first if tangent else second, second))
        else:
            w = weights[0, row]
            first, second = _weighted(w, x, y, z, 1.0), _weighted(w, X, Y, Z, one)
            sums = _plus_unit(sums, w, where_positive(first, first))
            other = _plus_unit(other, w, where_positive(first if tangent else second, second))
    for unit in range(3):
        p, q = _varied(weights, unit, ours), _varied(weights, unit, theirs)
        store(rows, unit * count + a, sums[unit] + _weighted(p, x, y, z, 1.0))
        store(rows, unit * count + b, other[unit] + _weighted(q, X, Y, Z, one))


@kernel
def run_narrow(
    weights: Floats, values: Floats, states: Floats, steps: int, history: Floats, probes: Floats,
    growth: Floats,
) -> None:  # fmt: skip
    """For `narrow_weights` and their rates, with the sums in registers."""
    varying = np.zeros(weights.shape[1], np.bool_)
    for row in range(len(varying)):
        for column in range(weights.shape[2]):
            varying[row] |= weights[1, row, column] != 0
    quads, rows, measured = values.reshape(-1, QUAD), states.reshape(-1, QUAD), growth.shape[1] > 0
    half = (len(quads) + 1) // 2
    for t in range(1, steps + 1):
        for a in range(half):
            b = a + half if a + half < len(quads) else a
            _narrow_step(weights, varying, quads, rows, a, b, measured)
        if len(history):
            _observe(states, probes, history, t - 1)
        if measured and t % STRIDE == 0:
            _renormalise(states, growth, t == steps)
