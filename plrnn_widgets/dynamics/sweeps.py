"""Stepping many states at once, each at its own value of one parameter."""

from typing import Any, NamedTuple, Self

import numpy as np

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.steppers import DETUNING, narrow_weights, planar_weights
from plrnn_widgets.dynamics.sweep_steps import STRIDE, run_narrow, run_panels, run_planar
from plrnn_widgets.jit import kernel
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.panels import Panels
from plrnn_widgets.models.tiles import LANES
from plrnn_widgets.parallel import checkpoint, slices

_WORK_PER_LEG = 30_000_000
_BRIEF = 1_000_000  # work that is quicker done than checked
_LAP = 120  # steps after which a cycle of period 1 to 6, 8, 10 or 12 is back
_ALIGNMENT = 64  # steps that a tangent vector gets to turn into the fastest growing direction
# Each with the number of units to which it pads a state.
_KERNELS = {"planar": (run_planar, 2), "narrow": (run_narrow, 3), "panels": (run_panels, None)}
_NO_HISTORY, _NO_PROBES = np.empty((0, 0, 0)), np.empty((0, 0))


class Sweep(NamedTuple):
    """The maps whose weights are base + value × rate.

    The methods take one value for each lane, and `states` as (units, lanes), changed in place.
    """

    weights: Any  # as the kernel of this `kind` takes them
    kind: str
    cost: int  # about the number of operations in one step of one lane

    @classmethod
    def of(cls, model: Model, address: str, values: Floats) -> Self:
        base, rate = (
            form._replace(A=DETUNING * form.A, W1=DETUNING * form.W1)
            for form in map(Family.of(model, {address: values}).term, (0, 1))
        )
        if not (rate.W2.any() or rate.h2.any()) and len(planar := planar_weights(base)):
            rows = np.vstack([planar, planar_weights(rate._replace(W2=base.W2))])
            rows[:, 2:4] += rows[:, :2]
            return cls(rows, "planar", 4)
        cost = model.stepper.cost + 40
        if model.size <= 3 and model.piecewise_linear:
            return cls(np.array([narrow_weights(base), narrow_weights(rate)]), "narrow", cost)
        return cls(Panels.of(base, slopes=[rate]), "panels", cost)

    @property
    def lanes(self) -> int:
        """How many orbits make a block."""
        return 1536 if self.kind == "planar" else 128 if self.cost < 400 else 32

    def settle(self, values: Floats, states: Floats, steps: int, far: float) -> None:
        """Take `steps` steps, but spare the lanes that pass `far` or are back where they were."""
        moving, leg = np.arange(len(values)), _LAP + steps % _LAP
        while steps and len(moving):
            leg = steps if steps < 2 * leg or self.cost * len(moving) * steps < _BRIEF else leg
            reached = states.take(moving, axis=1)
            self._run(values[moving], reached, leg)
            moving = moving[: _still_moving(states, reached, moving, far, leg % _LAP == 0)]
            steps, leg = steps - leg, 2 * (leg - leg % _LAP)

    def record(self, values: Floats, states: Floats, steps: int, probes: Floats) -> Floats:
        """`probes @ states` after each step, of shape (steps, probes, lanes)."""
        history = np.empty((steps, len(probes), len(values)))
        self._run(values, states, steps, history, probes)
        return history

    def exponents(self, values: Floats, states: Floats, steps: int) -> Floats:
        """The largest Lyapunov exponent of each lane."""
        steps += -steps % STRIDE
        return self._run(values, states, _ALIGNMENT + steps, measured=steps) / steps

    def _run(
        self, values: Floats, states: Floats, steps: int, history: Floats = _NO_HISTORY,
        probes: Floats = _NO_PROBES, measured: int = 0,
    ) -> Floats:  # fmt: skip
        """Returns the logarithm of a tangent vector's growth in the last `measured` steps."""
        size, lanes = states.shape
        padded = -(-lanes // LANES) * LANES
        copies = 2 if measured else 1  # the tangent vectors lie to the right of the states
        run, rows = _KERNELS[self.kind]
        factors, vectors = np.zeros((copies, padded)), np.zeros((rows or size, copies, padded))
        factors[:, :lanes], vectors[:size, 0, :lanes] = values, states
        if measured:
            vectors[:size, 1, :lanes] = np.cos(1.0 + np.arange(size) ** 2)[:, None]
        weights = self.weights if rows else self.weights.with_room(factors.size)
        work = weights, factors.ravel(), vectors.reshape(len(vectors), factors.size)
        longest = STRIDE * (1 + _WORK_PER_LEG // (STRIDE * self.cost * (lanes + 4)))
        for stage in (steps - measured, measured)[:copies]:
            growth = np.zeros((2, padded * (copies - 1)))
            growth[1] = 1
            for leg in slices(stage, longest):
                checkpoint()
                run(*work, leg.stop - leg.start, history[leg], probes, growth)
        states[:] = vectors[:size, 0, :lanes]
        return growth[0, :lanes]


@kernel
def _still_moving(states: Floats, reached: Floats, lanes: Integers, far: float, lap: bool) -> int:
    """Store what `lanes` have reached. Move those that go on to the front, and count them."""
    count = 0
    for i in range(len(lanes)):
        gap = size = 0.0
        for unit in range(len(states)):
            gap += abs(reached[unit, i] - states[unit, lanes[i]])
            size += abs(reached[unit, i])
            states[unit, lanes[i]] = reached[unit, i]
        lanes[count] = lanes[i]
        count += size < far and not (lap and gap <= 1e-14 * size)
    return count
