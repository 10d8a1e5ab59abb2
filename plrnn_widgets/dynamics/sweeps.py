"""Stepping many states at once, each at its own value of one parameter."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.flock import planar_weights
from plrnn_widgets.jit import kernel
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.form import Form
from plrnn_widgets.models.stepping import Wiring, tanh
from plrnn_widgets.parallel import checkpoint, slices

_WORK_PER_LEG = 40_000_000
_STRIDE = 4  # steps between two renormalisations of a tangent vector


class Sweep(NamedTuple):
    """A wiring whose weights and biases grow by `weight_rates` and `bias_rates` per unit value.

    The methods take one value for each lane, and `states` as (units, lanes), changed in place.
    """

    wiring: Wiring
    weight_rates: Floats
    bias_rates: Floats
    planar: Floats  # (2, 2, 5): `planar_weights` and their rates; empty if they do not apply

    @classmethod
    def of(cls, model: Model, address: str, values: Floats) -> Self:
        terms = Family.of(model, {address: values}).terms
        base, rate = (Form.of(*(term[i] for term in terms)) for i in (0, 1))
        wiring = Wiring.of(Form.of(*(term.any(axis=0) for term in terms), smooth=model.form.smooth))
        rows = np.repeat(np.arange(len(wiring.biases)), np.diff(wiring.row_starts))
        weights, weight_rates = (
            np.block([[form.W2, np.zeros((wiring.hidden,) * 2)], [form.A, form.W1]])[
                rows, wiring.columns
            ]
            for form in (base, rate)
        )
        wiring = wiring._replace(weights=weights, biases=np.append(base.h2, base.h1))
        planar = np.zeros((0, 2, 5))
        if not (wiring.smooth or rate.W2.any() or rate.h2.any()) and planar_weights(base).size:
            planar = np.array([planar_weights(base), planar_weights(rate._replace(W2=base.W2))])
        return cls(wiring, weight_rates, np.append(rate.h2, rate.h1), planar)

    @property
    def cost(self) -> int:
        """About the number of operations in one step of one lane."""
        return 4 if self.planar.size else len(self.wiring.weights) + 2 * self.wiring.signals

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
        return self._run(values, states, steps, *nothing, tangents) / steps

    def _run(
        self, values: Floats, states: Floats, steps: int, history: Floats, probes: Floats,
        tangents: Floats,
    ) -> Floats:  # fmt: skip
        size, lanes = states.shape
        work = np.zeros((2, max(self.wiring.signals, 12), lanes))
        work[0, :size], work[1, : len(tangents)] = states, tangents if len(tangents) else 0
        growth = np.zeros((3, lanes if len(tangents) else 0))
        growth[1] = 1
        if self.planar.size:
            work[0, 2:12] = self.planar[0].reshape(10, 1) + self.planar[1].reshape(10, 1) * values
        for leg in self._legs(steps, lanes):
            if self.planar.size:
                _run_planar(*work, leg.stop - leg.start, history[leg], probes, growth)
            else:
                rates = self.weight_rates, self.bias_rates, values
                _run(self.wiring, *rates, *work, leg.stop - leg.start, history[leg], probes, growth)
        states[:] = work[0, :size]
        if len(tangents):
            tangents[:] = work[1, :size]
        with np.errstate(all="ignore"):
            return growth[0] + np.log(growth[1])

    def _legs(self, steps: int, lanes: int) -> Iterator[slice]:
        for leg in slices(steps, max(1, _WORK_PER_LEG // (self.cost * max(lanes, 16)))):
            checkpoint()
            yield leg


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
        extreme |= (products[i] > 1e150) | (products[i] < 1e-150)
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


@kernel(fastmath={"contract"})
def _run_planar(
    signals: Floats, tangents: Floats, steps: int, history: Floats, probes: Floats, growth: Floats
) -> None:
    """`_run` in one pass a step, for rows x, y and then each lane's ten `planar_weights`."""
    xs, ys, dxs, dys = signals[0], signals[1], tangents[0], tangents[1]
    a, b, c, d, e = signals[2], signals[3], signals[4], signals[5], signals[6]
    f, g, h, j, k = signals[7], signals[8], signals[9], signals[10], signals[11]
    for t in range(steps):
        for i in range(growth.shape[1]):
            dx, dy = dxs[i], dys[i]
            du, dv = dx if xs[i] > 0 else 0.0, dy if ys[i] > 0 else 0.0
            dxs[i], dys[i] = (
                a[i] * dx + b[i] * dy + c[i] * du + d[i] * dv,
                f[i] * dx + g[i] * dy + h[i] * du + j[i] * dv,
            )
        for i in range(len(xs)):
            x, y = xs[i], ys[i]
            u, v = max(x, 0.0), max(y, 0.0)
            xs[i], ys[i] = (
                e[i] + a[i] * x + b[i] * y + c[i] * u + d[i] * v,
                k[i] + f[i] * x + g[i] * y + h[i] * u + j[i] * v,
            )
        if len(history):
            _observe(signals, probes, history[t])
        if growth.shape[1] and (t % _STRIDE == 0 or t == steps - 1):
            _renormalise(tangents, len(tangents[:2]), growth)
