"""How far a cycle, or the end of an orbit, moves when a parameter does."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plrnn_widgets.checks import Floats, frozen, real_array, within_memory
from plrnn_widgets.dynamics.cycle import Linearised
from plrnn_widgets.dynamics.solving import solve_itinerary
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.parallel import checkpoint, slices
from plrnn_widgets.results import Result, counted
from plrnn_widgets.training.layers import CONSTANTS, LINEAR, TANH, Layers, Places
from plrnn_widgets.training.parameters import Packing

if TYPE_CHECKING:
    import pandas as pd

_STEPS_PER_BLOCK = 512


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Result, Mapping[str, Floats]):
    """The derivatives of `points`, keyed like `model.parameters`, and also by any address.

    `sensitivity["W[0,1]"]` has the shape of `points`; `sensitivity["W"]` has W's axes after those.
    """

    model: Model
    points: Floats
    derivatives: dict[str, Floats]

    __eq__, __hash__ = object.__eq__, object.__hash__  # Mapping's cannot compare arrays

    def __getitem__(self, address: str) -> Floats:
        name, entry = self.model.locate(address)
        return self.derivatives[name][(slice(None),) * self.points.ndim + entry]

    def __contains__(self, name: object) -> bool:
        return name in self.derivatives

    def __iter__(self) -> Iterator[str]:
        return iter(self.derivatives)

    def __len__(self) -> int:
        return len(self.derivatives)

    def __repr__(self) -> str:
        points = counted(self.points.size // self.model.size, "point")
        return f"Sensitivity({points} to {', '.join(self)})"

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        table = np.hstack([d.reshape(self.points.size, -1) for d in self.values()]).T
        units = [f"z{unit + 1}" for unit in range(self.model.size)]
        if self.points.ndim == 2:
            units = [f"{unit} at step {step}" for step in range(len(self.points)) for unit in units]
        return pd.DataFrame(table, self.model.addresses(), units).rename_axis("parameter")


def cycle_sensitivity(model: Model, cycle: Any) -> Sensitivity:
    """∂z/∂θ for each point z of a cycle and each parameter θ: (70) of the bifurcation paper.

    Differentiating z = Fᵏ(z) gives ∂z/∂θ = (I − J_k ⋯ J₁)⁻¹ ∂⁺Fᵏ/∂θ, where the direct derivative
    has a term for each of the k steps. It grows without bound towards a DTB.

    `cycle` comes from `find_cycles`, or is an itinerary such as "RL". On a border the derivative is
    one-sided, and an itinerary says which side.

    >>> pw.training.cycle_sensitivity(pw.examples.skew_tent(a_r=0.5), "R")["a_r"]
    array([[4.]])
    """
    form = require_model(model).form
    if not isinstance(cycle, Linearised):
        cycle = solve_itinerary(model, cycle)
    elif not all(map(np.array_equal, cycle.form[:5], form[:5])):
        raise ValueError(f"expected a cycle of this model, got {cycle!r} of another")
    points, slopes, size = cycle.points, cycle.slopes, model.size
    if not np.isfinite(points).all() or np.abs(cycle.multipliers - 1).min() < 1e-13:
        raise ValueError(f"expected a cycle with no multiplier of 1, got {cycle!r}, which has one")
    if not getattr(cycle, "admissible", True):
        raise ValueError(f"expected a cycle that exists, got {cycle!r}")
    direct, jacobians = _DirectEffects(model, len(points)), form.piece(slopes)[0]
    signals, by_signal = direct.signals(points, model.read_inputs(None, len(points)), slopes)
    for first in range(len(points)):
        effects = _effects(np.roll(jacobians, -first, axis=0))
        effects = np.linalg.inv(np.eye(size) - effects[0]) @ effects[1:]
        direct.add(first, signals, by_signal, np.roll(effects, first, axis=0))
    return Sensitivity(model, points, direct.named(points.shape))


def orbit_sensitivity(
    model: Model, start: ArrayLike, steps: int, inputs: ArrayLike | None = None
) -> Sensitivity:
    """∂z_T/∂θ after T = `steps` free steps from a fixed start: (65) of the bifurcation paper.

    If the orbit converges to a cycle, this converges to `cycle_sensitivity`. Unlike that limit it
    stays finite at a DTB: for z' = a z + 1 from 0 it is T (T − 1)/2 at a = 1.

    >>> pw.training.orbit_sensitivity(pw.PLRNN([1], [[0]], [1]), 0, 100)["A[0]"]
    array([4950.])
    """
    form = require_model(model).form
    state = real_array("start", model.read_states("start", start), (model.size,))
    orbit = model.orbit(state, steps, inputs)
    within_memory(
        "the Jacobians of an orbit", len(orbit) * model.size * max(model.size, len(form.h2))
    )
    direct, series = _DirectEffects(model, 1), model.read_inputs(inputs, len(orbit) - 1)
    with np.errstate(all="ignore"):
        slopes = form.slopes(form.arguments(orbit[:-1]) + series @ form.C2.T)
        effects = _effects(form.piece(slopes)[0])[1:]
        for part in slices(len(effects), _STEPS_PER_BLOCK):
            direct.add(0, *direct.signals(orbit[part], series[part], slopes[part]), effects[part])
    return Sensitivity(model, frozen(orbit[-1]), direct.named(state.shape))


def _effects(jacobians: Floats) -> Floats:
    """∂z_T/∂z_t for t = 0 … T."""
    effects = np.empty((len(jacobians) + 1, *jacobians.shape[1:]))
    effects[-1] = np.eye(effects.shape[1])
    for t in reversed(range(len(jacobians))):
        checkpoint()
        np.dot(effects[t + 1], jacobians[t], out=effects[t])
    return effects


def _part(array: Floats, rows: range) -> Floats:
    return array[rows.start : rows.stop]


class _DirectEffects:
    """Sums Σ_t effects[t] ∂F(z_t)/∂θ for a few points, by passing back through the layers."""

    def __init__(self, model: Model, points: int) -> None:
        self.packing = Packing(model)
        within_memory("the sensitivities", points * model.size * self.packing.count)
        self.layers = Layers(self.packing)
        self.values = np.append(CONSTANTS, self.packing.vector(model.parameters))
        self.sums = np.zeros((points, len(self.values), model.size))

    def _weights(self, places: Places) -> Floats:
        return np.sign(places) * self.values[np.abs(places)]

    def signals(self, states: Floats, inputs: Floats, slopes: NDArray) -> tuple[Floats, Floats]:
        """Each step's signals, and their activations' slopes, given those of the hidden units."""
        signals, by_signal = np.zeros((2, self.layers.signals, len(states)))
        signals[: self.layers.inputs.stop] = np.vstack([np.ones(len(states)), states.T, inputs.T])
        by_signal[:], hidden = 1, slopes.T
        for rows, terms, activation, origin in self.layers:
            sums, slope = _part(signals, rows), _part(by_signal, rows)
            if origin:
                sums += signals[origin:][: len(rows)]
            for places, source in terms:
                weights, sources = self._weights(places), _part(signals, source)
                sums += weights @ sources if places.ndim == 2 else weights[..., None] * sources
            if activation != LINEAR:
                slope[:], hidden = hidden[: len(rows)], hidden[len(rows) :]
                sums[:] = np.tanh(sums) if activation == TANH else slope * sums
        return signals, by_signal

    def add(self, point: int, signals: Floats, by_signal: Floats, effects: Floats) -> None:
        adjoints = np.zeros((*signals.shape, effects.shape[1]))  # (signal, time, responding unit)
        _part(adjoints, self.layers.following)[:] = effects.transpose(2, 0, 1)
        given = self.layers.inputs.stop  # the signals before it do not depend on the parameters
        for rows, terms, activation, origin in reversed(self.layers):
            delta = _part(adjoints, rows)
            if activation != LINEAR:
                delta *= _part(by_signal, rows)[..., None]
            if origin >= given:
                adjoints[origin:][: len(rows)] += delta
            for places, source in terms:
                checkpoint()
                weights, sources, dense = (
                    self._weights(places),
                    _part(signals, source),
                    places.ndim == 2,
                )
                by_weight = sources @ delta if dense else (sources[:, None] @ delta)[:, 0]
                by_weight *= np.sign(places)[..., None]
                self.sums[point, np.abs(places)] += (
                    by_weight if places.ndim else by_weight.sum(axis=0)
                )
                if source.start >= given:
                    passed = (
                        np.tensordot(weights, delta, (0, 0))
                        if dense
                        else weights[..., None, None] * delta
                    )
                    _part(adjoints, source)[:] += passed if len(source) > 1 else passed.sum(axis=0)

    def named(self, shape: tuple[int, ...]) -> dict[str, Floats]:
        """By parameter, with the axes of the points first."""
        sums = self.sums[:, len(CONSTANTS) :].swapaxes(1, 2).reshape(*shape, -1)
        return {name: frozen(part) for name, part in self.packing.named(sums).items()}
