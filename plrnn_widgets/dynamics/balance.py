"""Rescaling a form, so that one set of tolerances serves every model."""

from typing import Any, NamedTuple

import numpy as np

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.models.form import Form, gated, picks_units
from plrnn_widgets.parallel import unlocked_property


class _Weights(NamedTuple):
    At: Floats
    W1t: Floats
    W2: Floats
    W2t: Floats
    h1: Floats
    h2: Floats
    scale: Floats  # the model's state is scale × the balanced state


class Balanced(_Weights):
    """A form in units in which every state and every argument is of order one.

    Tolerances then mean the same for every model. The factors are powers of two, so nothing is
    rounded. Matrices are stored by columns, and `h1` has a row for each step of a periodic input.
    """

    @classmethod
    def of(cls, form: Form, inputs: Floats | None = None) -> "Balanced":
        A, W1, W2, h1, h2 = form[:5]
        h1 = h1[None] if inputs is None else h1 + inputs @ form.C.T
        scale = power_of_two(_typical_state(form, np.abs(h1).max(axis=0)))
        W2 = W2 * scale
        reach = np.abs(W2).max(axis=1)
        hidden = power_of_two(np.where(reach > 0, reach, np.abs(h2)))[:, None]
        W2 = W2 / hidden
        At, W1t = (A * scale).T / scale, W1.T * hidden / scale
        return cls(At.copy(), W1t.copy(), W2, W2.T.copy(), h1 / scale, h2 / hidden[:, 0], scale)

    @unlocked_property
    def gain(self) -> float:
        """About the largest slope of the map."""
        return float(max(np.abs(self.At).max(), np.abs(self.W1t).max(initial=0)))

    @unlocked_property
    def picks(self) -> Integers | None:
        """The unit that each hidden one reads, or None if some read several."""
        return (self.W2 != 0).argmax(axis=1) if picks_units(self.W2) else None

    def seconds_per_solve(self, period: Any) -> Any:
        """The nominal cost that counts against a budget."""
        per_step, once = self._seconds
        return per_step * period + once

    @unlocked_property
    def _seconds(self) -> tuple[float, float]:
        size, hidden = self.W2t.shape
        step = 60 + 0.9 * size * (size + 2 * hidden) + 0.1 * np.count_nonzero(self.W2) * (size + 8)
        product, solution = 60 + 0.06 * size**3, 200 + 8 * size**2 + 0.02 * size**3
        return 1e-9 * float(step + product), 1e-9 * (solution - product)


def power_of_two(values: Floats) -> Floats:
    return np.ldexp(0.5, np.frexp(values)[1])


def _typical_state(form: Form, bias: Floats) -> Floats:
    """How large the biases make each unit, directly or through the units that feed it."""
    W1 = np.abs(form.W1)
    direct = bias + W1 @ np.maximum(form.h2, 0)
    if not direct.any():
        direct = W1 @ np.abs(form.h2)
    coupling = np.abs(form.A) + gated(W1, np.ones(len(form.h2)), np.abs(form.W2))
    np.fill_diagonal(coupling, 0)
    state, top = direct, direct.max() or 1.0
    for _ in range(2 * len(state)):
        fed = (np.minimum(coupling, 1e100) * (state / top)).max(axis=1) * top
        starved = fed > 16 * state
        if not starved.any():
            if state.all():
                break
            starved = np.arange(len(state)) == state.argmin()  # nothing reaches this unit
            fed[starved] = top
        state = np.where(starved, fed, state)
        if state.max() > 1e40 * top:  # a loop of huge gains, which no units can balance
            break
    state = np.where(state > 0, state, top)
    return state * ((direct / state).max() or 1.0)
