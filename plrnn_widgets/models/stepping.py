"""The compiled step of the common form, for one state and for a block of states."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.jit import kernel, subroutine
from plrnn_widgets.models.form import Form


class Wiring(NamedTuple):
    """A form's non-zero weights as compressed rows over the signals [z, s, φ].

    The first `hidden` rows give the hidden units' arguments, and the other `size` the next state.
    """

    row_starts: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    weights: Floats
    biases: Floats
    size: int
    inputs: int
    hidden: int
    smooth: bool

    @classmethod
    def of(cls, form: Form) -> "Wiring":
        (size, inputs), hidden = form.C.shape, len(form.h2)
        layers = np.hstack([form.W2, form.C2]), np.hstack([form.A, form.C, form.W1])
        counts = np.concatenate([[0], *((layer != 0).sum(axis=1) for layer in layers)])
        return cls(
            counts.cumsum().astype(np.uint32),
            np.concatenate([layer.nonzero()[1] for layer in layers]).astype(np.uint32),
            np.concatenate([layer[layer != 0] for layer in layers]),
            np.concatenate([form.h2, form.h1]),
            size,
            inputs,
            hidden,
            form.smooth,
        )

    @property
    def signals(self) -> int:
        """Length of the work space [z, s, φ, z'] that a step needs."""
        return 2 * self.size + self.inputs + self.hidden


@kernel(fastmath={"contract"}, forceinline=True)
def tanh(x: float) -> float:
    """tanh to a few ulp, in a form that vectorises: a Padé fraction at x/8, doubled three times."""
    y = min(max(x, -20.0), 20.0) * 0.125
    square = y * y
    p = y * (135135.0 + square * (17325.0 + square * (378.0 + square)))
    q = 135135.0 + square * (62370.0 + square * (3150.0 + square * 28.0))
    for _ in range(3):
        p, q = 2.0 * p * q, p * p + q * q
    return p / q


@subroutine(fastmath={"contract"}, forceinline=True)
def step_point(wiring: Wiring, signals: Floats) -> None:
    """Advance z in `signals = [z, s, φ, z']` by one step. φ is left as it was at the old z."""
    row_starts, columns, weights, biases, size, inputs, hidden, smooth = wiring
    first = np.uint64(size + inputs)
    for row in range(np.uint64(hidden + size)):
        total = biases[row]
        for entry in range(row_starts[row], row_starts[row + np.uint64(1)]):
            total += weights[entry] * signals[columns[entry]]
        if row < hidden:
            total = tanh(total) if smooth else max(total, 0.0)
        signals[first + row] = total
    for unit in range(np.uint64(size)):
        signals[unit] = signals[first + np.uint64(hidden) + unit]


@subroutine(fastmath={"contract"})
def step_block(wiring: Wiring, signals: Floats, count: int) -> None:
    """`step_point` on the first `count` columns of `signals`, with the columns innermost."""
    row_starts, columns, weights, biases, size, inputs, hidden, smooth = wiring
    for row in range(hidden + size):
        total = signals[size + inputs + row]
        bias = biases[row]
        for i in range(count):
            total[i] = bias
        entry, end = np.int64(row_starts[row]), np.int64(row_starts[row + 1])
        while entry + 3 <= end:
            u, v, w = weights[entry], weights[entry + 1], weights[entry + 2]
            a, b = signals[columns[entry]], signals[columns[entry + 1]]
            c = signals[columns[entry + 2]]
            for i in range(count):
                total[i] = total[i] + u * a[i] + v * b[i] + w * c[i]
            entry += 3
        for rest in range(entry, end):
            u, a = weights[rest], signals[columns[rest]]
            for i in range(count):
                total[i] += u * a[i]
        if row < hidden and smooth:
            for i in range(count):
                total[i] = tanh(total[i])
        elif row < hidden:
            for i in range(count):
                total[i] = max(total[i], 0.0)
    for unit in range(size):
        state, following = signals[unit], signals[size + inputs + hidden + unit]
        for i in range(count):
            state[i] = following[i]


@kernel(_nrt=False)
def fill_orbits(wiring: Wiring, signals: Floats, inputs: Floats, orbits: Floats) -> None:
    """Fill `orbits[1:]` from `orbits[0]`. Shapes: inputs (T, K), orbits (T + 1, starts, M)."""
    for start in range(orbits.shape[1]):
        for unit in range(wiring.size):
            signals[unit] = orbits[0, start, unit]
        for t in range(len(inputs)):
            for k in range(wiring.inputs):
                signals[wiring.size + k] = inputs[t, k]
            step_point(wiring, signals)
            for unit in range(wiring.size):
                orbits[t + 1, start, unit] = signals[unit]


@kernel(fastmath={"contract", "reassoc"}, _nrt=False)
def fill_wide_orbits(
    inner: Floats, outer: Floats, signals: Floats, inputs: Floats, orbits: Floats
) -> None:
    """`fill_orbits` along the hidden ReLUs, for rows [W2 h2]ᵀ and [W1 A C h1] over `signals`."""
    size, hidden = len(outer), inner.shape[1]
    for start in range(orbits.shape[1]):
        for t in range(len(inputs)):
            for unit in range(hidden):
                signals[unit] = inner[size, unit]
            for j in range(size):
                signals[hidden + j] = entry = orbits[t, start, j]
                for unit in range(hidden):
                    signals[unit] += entry * inner[j, unit]
            for unit in range(hidden):
                signals[unit] = 0.0 if signals[unit] < 0 else signals[unit]
            for k in range(inputs.shape[1]):
                signals[hidden + size + k] = inputs[t, k]
            for i in range(size):
                total = 0.0
                for j in range(len(signals)):
                    total += outer[i, j] * signals[j]
                orbits[t + 1, start, i] = total


@kernel(_nrt=False)
def fill_block_orbits(wiring: Wiring, signals: Floats, inputs: Floats, orbits: Floats) -> None:
    """`fill_orbits` for many starts, each of which has a column of `signals`."""
    count = orbits.shape[1]
    for unit in range(wiring.size):
        for i in range(count):
            signals[unit, i] = orbits[0, i, unit]
    for t in range(len(inputs)):
        for k in range(wiring.inputs):
            for i in range(count):
                signals[wiring.size + k, i] = inputs[t, k]
        step_block(wiring, signals, count)
        for unit in range(wiring.size):
            for i in range(count):
                orbits[t + 1, i, unit] = signals[unit, i]
