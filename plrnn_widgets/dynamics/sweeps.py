"""Stepping many states at once, each at its own value of one parameter."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.steppers import (
    DETUNING,
    matrix_product,
    planar_weights,
    prefers_matrices,
)
from plrnn_widgets.jit import kernel
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.form import Form
from plrnn_widgets.models.stepping import Wiring, tanh
from plrnn_widgets.parallel import checkpoint, slices

Row = tuple[float, float, float, float, float]

_WORK_PER_LEG = 10_000_000
_STRIDE = 4  # steps between two renormalisations of a tangent vector


class Sweep(NamedTuple):
    """A wiring whose weights and biases grow by `weight_rates` and `bias_rates` per unit value.

    The methods take one value for each lane, and `states` as (units, lanes), changed in place.
    """

    wiring: Wiring
    weight_rates: Floats
    bias_rates: Floats
    planar: tuple[Row, ...]  # the two rows of `planar_weights` and their rates, if they apply
    forms: tuple[Form, ...]  # the form at zero and its rate, if BLAS is to step them

    @classmethod
    def of(cls, model: Model, address: str, values: Floats) -> Self:
        terms = Family.of(model, {address: values}).terms
        terms = terms._replace(A=DETUNING * terms.A, W1=DETUNING * terms.W1)
        base, rate = (Form.of(*(term[i] for term in terms)) for i in (0, 1))
        used: list[Any] = [term.any(axis=0) for term in terms]
        wiring = Wiring.of(Form.of(*used)._replace(smooth=model.form.smooth))
        rows = np.repeat(np.arange(len(wiring.biases)), np.diff(wiring.row_starts))
        dense = np.zeros((2, len(wiring.biases), wiring.size + wiring.hidden))
        dense[:, : wiring.hidden, : wiring.size] = terms.W2
        dense[:, wiring.hidden :] = np.concatenate([terms.A, terms.W1], axis=2)
        weights, weight_rates = dense[:, rows, wiring.columns].copy()
        wiring = wiring._replace(weights=weights, biases=np.append(base.h2, base.h1))
        planar: tuple[Row, ...] = ()
        if not (wiring.smooth or rate.W2.any() or rate.h2.any()) and planar_weights(base).size:
            both = np.vstack([planar_weights(base), planar_weights(rate._replace(W2=base.W2))])
            planar = tuple(map(tuple, both.tolist()))
        forms = (base, rate) if prefers_matrices(model) else ()
        return cls(wiring, weight_rates, np.append(rate.h2, rate.h1), planar, forms)

    @property
    def cost(self) -> int:
        """About the number of operations in one step of one lane."""
        return 4 if self.planar else len(self.wiring.weights) + 2 * self.wiring.signals

    def advance(self, values: Floats, states: Floats, steps: int) -> None:
        self._run(values, states, steps, np.empty((0, 2, 0)), np.empty((2, 0)), np.empty((0, 0)))

    def record(self, values: Floats, states: Floats, steps: int, probes: Floats) -> Floats:
        """`probes @ states` after each step, of shape (steps, 2, lanes)."""
        history = np.empty((steps, 2, len(values)))
        self._run(values, states, steps, history, probes, np.empty((0, 0)))
        return history

    def exponents(self, values: Floats, states: Floats, steps: int) -> Floats:
        """The largest Lyapunov exponent of each lane, after a short alignment."""
        tangents = np.outer(np.cos(1.0 + np.arange(len(states)) ** 2), np.ones(len(values)))
        nothing = np.empty((0, 2, 0)), np.empty((2, 0))
        self._run(values, states, 64, *nothing, tangents)
        steps += -steps % _STRIDE
        logs, products, _ = self._run(values, states, steps, *nothing, tangents)
        with np.errstate(all="ignore"):
            return (logs + np.log(products)) / steps

    def _run(
        self, values: Floats, states: Floats, steps: int, history: Floats, probes: Floats,
        tangents: Floats,
    ) -> Floats:  # fmt: skip
        if self.forms:
            return self._run_matrices(values, states, steps, history, probes, tangents)
        (size, lanes), measured = states.shape, tangents.shape[1]
        padded = -(-lanes // 4) * 4  # whole vectors
        values = np.append(values, np.zeros(padded - lanes))
        signals, changes = np.zeros((2, 2 if self.planar else self.wiring.signals, padded))
        signals[:size, :lanes], changes[: len(tangents), :measured] = states, tangents
        growth = np.zeros((3, padded if measured else 0))
        growth[1] = 1
        for leg in slices(steps, _STRIDE * (1 + _WORK_PER_LEG // (self.cost * (lanes + 16)))):
            checkpoint()
            job = values, signals, changes, leg.stop - leg.start, history[leg], probes, growth
            if self.planar:
                _run_planar(self.planar, *job)
            else:
                _run(self.wiring, self.weight_rates, self.bias_rates, *job)
        states[:], tangents[:] = signals[:size, :lanes], changes[: len(tangents), :measured]
        return growth[:, :lanes]

    def _run_matrices(
        self, values: Floats, states: Floats, steps: int, history: Floats, probes: Floats,
        tangents: Floats,
    ) -> Floats:  # fmt: skip
        (base, rate), column = self.forms, values[:, None]
        A, W1, W2 = map(_varying_product, base[:3], rate[:3], [column] * 3)
        h1, h2 = base.h1 + column * rate.h1, base.h2 + column * rate.h2
        z, dz, growth = states.T, tangents.T, np.zeros((3, len(values)))
        growth[1] = 1
        with np.errstate(all="ignore"):
            for t in range(steps):
                checkpoint()
                arguments = W2(z) + h2
                activity = np.tanh(arguments) if self.wiring.smooth else arguments.clip(0)
                z = A(z) + W1(activity) + h1
                if len(history):
                    history[t] = probes @ z.T
                if dz.size:
                    dz = A(dz) + W1(
                        W2(dz) * (1 - activity**2 if self.wiring.smooth else activity > 0)
                    )
                    lengths = np.abs(dz).sum(axis=1)
                    growth[0] += np.log(lengths)
                    dz /= lengths.clip(1e-300)[:, None]
        states[:], tangents[:] = z.T, dz.T
        return growth


def _varying_product(base: Floats, rate: Floats, values: Floats) -> Callable[[Floats], Floats]:
    """`matrix_product` with base + value × rate, for a column of one value for each row."""
    product, used = matrix_product(base), np.flatnonzero(rate.any(axis=0))
    if not len(used):
        return product
    return lambda rows: product(rows) + (values * rows[:, used]) @ rate[:, used].T


@kernel(fastmath={"contract"})
def _renormalise(tangents: Floats, size: int, growth: Floats) -> None:
    """Scale the columns to length 1. Their lengths so far are exp(growth[0]) × growth[1]."""
    logs, products, lengths = growth[0], growth[1], growth[2]
    for i in range(len(lengths)):
        lengths[i] = 0.0
    for unit in range(size):
        row = tangents[unit]
        for i in range(len(lengths)):
            lengths[i] += abs(row[i])
    extreme = False
    for i in range(len(lengths)):
        products[i] *= lengths[i]
        extreme |= (products[i] > 1e150) | (products[i] < 1e-150) & (products[i] > 0)
        lengths[i] = 1 / max(lengths[i], 1e-300)
    for unit in range(size):
        row = tangents[unit]
        for i in range(len(lengths)):
            row[i] *= lengths[i]
    for i in range(len(lengths) if extreme else 0):
        logs[i] += np.log(products[i])
        products[i] = 1.0


@kernel(fastmath={"contract"})
def _observe(signals: Floats, probes: Floats, seen: Floats) -> None:
    for probe in range(2):
        total = seen[probe]
        for i in range(len(total)):
            total[i] = 0.0
        for unit in range(probes.shape[1]):
            weight, z = probes[probe, unit], signals[unit]
            for i in range(len(total) if weight else 0):
                total[i] += weight * z[i]


@kernel(fastmath={"contract"})
def _run(
    wiring: Wiring, weight_rates: Floats, bias_rates: Floats, values: Floats, signals: Floats,
    tangents: Floats, steps: int, history: Floats, probes: Floats, growth: Floats,
) -> None:  # fmt: skip
    """Step the columns of `signals`, recording if there is a `history`, and with `tangents` if
    there is `growth` to measure."""
    row_starts, columns, weights, biases, size, _, hidden, smooth = wiring
    lanes, measured = len(values), growth.shape[1]
    for t in range(steps):
        for row in range(hidden + size):
            total, change = signals[size + row], tangents[size + row]
            bias, rate = biases[row], bias_rates[row]
            for i in range(lanes):
                total[i] = bias + rate * values[i]
            for i in range(measured):
                change[i] = 0.0
            for entry in range(row_starts[row], row_starts[row + 1]):
                weight, rate = weights[entry], weight_rates[entry]
                z, dz = signals[columns[entry]], tangents[columns[entry]]
                for i in range(lanes):
                    total[i] += (weight + rate * values[i]) * z[i]
                for i in range(measured):
                    change[i] += (weight + rate * values[i]) * dz[i]
            if row < hidden and smooth:
                for i in range(lanes):
                    total[i] = tanh(total[i])
                for i in range(measured):
                    change[i] *= 1 - total[i] ** 2
            elif row < hidden:
                for i in range(measured):
                    change[i] = change[i] if total[i] > 0 else 0.0
                for i in range(lanes):
                    total[i] = max(total[i], 0.0)
        for unit in range(size):
            z, following = signals[unit], signals[size + hidden + unit]
            for i in range(lanes):
                z[i] = following[i]
            z, following = tangents[unit], tangents[size + hidden + unit]
            for i in range(measured):
                z[i] = following[i]
        if len(history):
            _observe(signals, probes, history[t])
        if measured and (t % _STRIDE == 0 or t == steps - 1):
            _renormalise(tangents, size, growth)


@kernel(fastmath={"contract"}, forceinline=True)
def _row_at(base: Row, rate: Row, value: float) -> Row:
    return (
        base[0] + rate[0] * value, base[1] + rate[1] * value, base[2] + rate[2] * value,
        base[3] + rate[3] * value, base[4] + rate[4] * value,
    )  # fmt: skip


@kernel(fastmath={"contract"}, forceinline=True)
def _planar_step(p: Row, q: Row, x: float, y: float) -> tuple[float, float]:
    u, v = max(x, 0.0), max(y, 0.0)
    return (
        p[4] + p[0] * x + p[1] * y + p[2] * u + p[3] * v,
        q[4] + q[0] * x + q[1] * y + q[2] * u + q[3] * v,
    )


@kernel(fastmath={"contract"})
def _run_planar(
    planar: tuple[Row, ...], values: Floats, signals: Floats, tangents: Floats, steps: int,
    history: Floats, probes: Floats, growth: Floats,
) -> None:  # fmt: skip
    """`_run` with the weights in registers. Growth is measured in whole strides only."""
    top, bottom, top_rate, bottom_rate = planar
    xs, ys, dxs, dys = signals[0], signals[1], tangents[0], tangents[1]
    strides = 0 if len(history) else steps // _STRIDE
    for _ in range(strides):
        for i in range(growth.shape[1]):
            p, q = _row_at(top, top_rate, values[i]), _row_at(bottom, bottom_rate, values[i])
            x, y, dx, dy = xs[i], ys[i], dxs[i], dys[i]
            for _ in range(_STRIDE):
                du, dv = dx if x > 0 else 0.0, dy if y > 0 else 0.0
                dx, dy = (
                    p[0] * dx + p[1] * dy + p[2] * du + p[3] * dv,
                    q[0] * dx + q[1] * dy + q[2] * du + q[3] * dv,
                )
                x, y = _planar_step(p, q, x, y)
            xs[i], ys[i], dxs[i], dys[i] = x, y, dx, dy
        if growth.shape[1]:
            _renormalise(tangents, len(tangents), growth)
            continue
        for i in range(len(values)):
            p, q = _row_at(top, top_rate, values[i]), _row_at(bottom, bottom_rate, values[i])
            x, y = xs[i], ys[i]
            for _ in range(_STRIDE):
                x, y = _planar_step(p, q, x, y)
            xs[i], ys[i] = x, y
    for t in range(steps - strides * _STRIDE):
        for i in range(len(values)):
            p, q = _row_at(top, top_rate, values[i]), _row_at(bottom, bottom_rate, values[i])
            xs[i], ys[i] = _planar_step(p, q, xs[i], ys[i])
        if len(history):
            _observe(signals, probes, history[t])
