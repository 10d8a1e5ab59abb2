"""Carrying small displacements along an orbit, and measuring how they grow."""

from typing import NamedTuple

import numpy as np

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.jit import kernel, subroutine
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.panels import Panels, finish_step
from plrnn_widgets.models.stepping import Wiring, step_point, tanh
from plrnn_widgets.models.tiles import LANES, multiply

# Shares of its squared length that a vector keeps when the earlier ones are taken out of it.
_COLLAPSED = 1e-28  # what is left is rounding noise
_BLURRED = 1e-21  # what is left has only five good digits
_AIMED_AT = 1e-17
_LONGEST_STRIDE = 16  # steps between two orthonormalisations


class Wires(NamedTuple):
    """A wiring with room for its `signals`, and for columns of `tangents` with the same rows."""

    wiring: Wiring
    signals: Floats
    tangents: Floats


Carrier = tuple[Wires, None] | tuple[None, Panels]


def carrier(model: Model, count: int, detuning: float = 1.0) -> Carrier:
    """The first two arguments of `carry` for `count` vectors, with the weights times `detuning`."""
    if model.stepper.prefers_panels:
        panels = model.stepper.panels.with_room(1 + count)
        return None, panels if detuning == 1 else panels._replace(
            outer=panels.outer.times(detuning)
        )
    wiring = model.wiring._replace(weights=detuning * model.wiring.weights)
    return Wires(wiring, np.zeros(wiring.signals), np.zeros((wiring.signals, count))), None


@kernel(inline="always")
def carry(
    wires: Wires | None, panels: Panels | None, z: Floats, inputs: Floats, vectors: Floats,
    gains: Floats,
) -> None:  # fmt: skip
    """Advance `z` through `inputs`, and the rows of `vectors` by the derivative along that orbit.

    Unless it is empty, `gains` gets each hidden unit's sum of (W2 v)² over the vectors, a step ago.
    """
    if wires is not None:
        _carry_on_wires(wires, z, inputs, vectors, gains)
    if panels is not None:
        _carry_on_panels(panels, z, inputs, vectors, gains)


@subroutine(fastmath={"contract"})
def _carry_on_wires(
    wires: Wires, z: Floats, inputs: Floats, vectors: Floats, gains: Floats
) -> None:
    wiring, signals, tangents = wires
    row_starts, columns, weights, _, size, n_inputs, hidden, smooth = wiring
    first, count = np.uint64(size + n_inputs), np.uint64(len(vectors))
    for unit in range(size):
        signals[unit] = z[unit]
        for i in range(count):
            tangents[unit, i] = vectors[i, unit]
    for t in range(len(inputs)):
        for k in range(n_inputs):
            signals[size + k] = inputs[t, k]
        step_point(wiring, signals)
        for row in range(np.uint64(hidden + size)):
            target, slope, gain = first + row, 1.0, 0.0
            if row < hidden:
                slope = _slope(signals[target], smooth)
            for i in range(count):
                total = 0.0
                for entry in range(row_starts[row], row_starts[row + np.uint64(1)]):
                    total += weights[entry] * tangents[columns[entry], i]
                tangents[target, i], gain = slope * total, gain + total * total
            if row < len(gains):
                gains[row] = gain
        for unit in range(np.uint64(size)):
            for i in range(count):
                tangents[unit, i] = tangents[first + np.uint64(hidden) + unit, i]
    for unit in range(size):
        z[unit] = signals[unit]
        for i in range(count):
            vectors[i, unit] = tangents[unit, i]


@subroutine(fastmath={"contract"})
def _carry_on_panels(
    panels: Panels, z: Floats, inputs: Floats, vectors: Floats, gains: Floats
) -> None:
    """The state takes the first lane, and the vectors those after it."""
    groups, size, first, last = panels.groups, panels.size, panels.first_hidden, panels.first_output
    state = groups[0]
    for i in range(1 + len(vectors)):
        lane, source = groups[i // LANES, i % LANES :], vectors[i - 1] if i else z
        for unit in range(size):
            lane[LANES * unit] = source[unit]
    state[LANES * size] = 1.0
    for t in range(len(inputs)):
        for k in range(inputs.shape[1]):
            state[LANES * (size + 1 + k)] = inputs[t, k]
        multiply(panels.inner, groups, first, panels.lists, panels.sums)
        for unit in range(len(gains)):
            gains[unit] = 0.0
            for i in range(1, 1 + len(vectors)):
                gains[unit] += groups[i // LANES, LANES * (first + unit) + i % LANES] ** 2
        for row in range(np.uint64(LANES * first), np.uint64(LANES * last), np.uint64(LANES)):
            activity = tanh(state[row]) if panels.smooth else max(state[row], 0.0)
            slope = _slope(activity, panels.smooth)
            for group in range(np.uint64(len(groups))):
                for j in range(np.uint64(LANES)):
                    groups[group, row + j] *= slope
            state[row] = activity
        finish_step(panels, groups)
    for i in range(1 + len(vectors)):
        lane, target = groups[i // LANES, i % LANES :], vectors[i - 1] if i else z
        for unit in range(size):
            target[unit] = lane[LANES * unit]


@subroutine(forceinline=True)
def _slope(activity: float, smooth: bool) -> float:
    return 1.0 - activity * activity if smooth else (1.0 if activity > 0.0 else 0.0)


@kernel(_nrt=False)
def accumulate_growth(
    wires: Wires | None, panels: Panels | None, inputs: Floats, stride: int, z: Floats,
    basis: Floats, growth: Floats, trial: Floats,
) -> int:  # fmt: skip
    """Step `z` through `inputs`, adding to `growth` the log stretch of each row of `basis`.

    The rows are made orthonormal again after `stride` steps, as seldom as rounding allows, and the
    next stride is returned. A row that collapses stays zero. `trial` is zeroed work space: two
    more rows than `basis`, which may be longer.
    """
    count, t = len(basis), 0
    vectors, state, stretches = trial[:count], trial[count, : len(z)], trial[count + 1]
    while t < len(inputs):
        steps = min(stride, len(inputs) - t)
        _copy(basis, z, vectors, state)
        carry(wires, panels, state, inputs[t : t + steps], vectors, stretches[:0])
        kept = _orthonormalise(vectors, growth, stretches)
        if kept < _BLURRED and steps > 1:
            stride = 1
            continue
        _copy(vectors, state, basis, z)
        for i in range(count):
            growth[i] += stretches[i]
        t += steps
        allowed = steps * np.log(_AIMED_AT) / min(np.log(kept), -1e-3)
        stride = max(1, int(min(allowed, 2.0 * stride, _LONGEST_STRIDE)))
    return stride


@subroutine(forceinline=True)
def _copy(vectors: Floats, state: Floats, new_vectors: Floats, new_state: Floats) -> None:
    for unit in range(len(state)):
        new_state[unit] = state[unit]
    for i in range(len(vectors)):
        for unit in range(len(state)):
            new_vectors[i, unit] = vectors[i, unit]


@subroutine(fastmath={"contract", "reassoc"})
def _orthonormalise(vectors: Floats, growth: Floats, stretches: Floats) -> float:
    """Modified Gram–Schmidt on the rows, with the log of each new length in `stretches`.

    Returns the least share that a row keeps, or 0 if one is close to overflow or underflow. Rows
    whose `growth` is −inf have collapsed before, and do not count.
    """
    (count, size), least = vectors.shape, 1.0
    for i in range(count):
        row, other, before, overlap = vectors[i], vectors[0], 0.0, 0.0
        for unit in range(size):
            before += row[unit] * row[unit]
            overlap += row[unit] * other[unit]
        for earlier in range(i - 1):  # each pass also finds the overlap for the next
            other, following, taken, overlap = vectors[earlier], vectors[earlier + 1], overlap, 0.0
            for unit in range(size):
                row[unit] -= taken * other[unit]
                overlap += row[unit] * following[unit]
        other, taken, after = vectors[max(i - 1, 0)], overlap if i else 0.0, 0.0
        for unit in range(size):
            row[unit] -= taken * other[unit]
            after += row[unit] * row[unit]
        alive = after > _COLLAPSED * before
        shrink = 1 / np.sqrt(after) if alive else 0.0
        stretches[i] = np.log(after) / 2 if alive else -np.inf
        for unit in range(size):
            row[unit] *= shrink
        if growth[i] > -np.inf:
            least = min(least, after / before if 1e-200 < before < 1e200 else 0.0)
    return least


@kernel(fastmath={"contract"})
def planar_growth(
    weights: Floats, z: Floats, tangent: Floats, steps: int, visits: Integers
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
