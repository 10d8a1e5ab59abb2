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
from plrnn_widgets.models.form import Form
from plrnn_widgets.parallel import checkpoint
from plrnn_widgets.results import Result, counted
from plrnn_widgets.training.parameters import pull_back

if TYPE_CHECKING:
    import pandas as pd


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
    _check_memory(form, len(points))
    by_point = []
    for first in range(len(points)):
        order = np.roll(np.arange(len(points)), -first)
        effects = _effects(form, slopes[order])
        effects = np.linalg.inv(np.eye(size) - effects[0]) @ effects[1:]
        by_point.append(_derivatives(model, points[order], slopes[order], effects, None))
    stacked = {name: frozen(np.array([d[name] for d in by_point])) for name in model.parameters}
    return Sensitivity(model, points, stacked)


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
    _check_memory(form, 1)
    series = model.read_inputs(inputs, len(orbit) - 1)
    with np.errstate(all="ignore"):
        slopes = form.slopes(form.arguments(orbit[:-1]) + series @ form.C2.T)
        derivatives = _derivatives(model, orbit[:-1], slopes, _effects(form, slopes)[1:], series)
    return Sensitivity(model, frozen(orbit[-1]), {k: frozen(v) for k, v in derivatives.items()})


def _check_memory(form: Form, points: int) -> None:
    within_memory("the sensitivities", points * len(form.h1) * sum(a.size for a in form[:-1]))


def _effects(form: Form, slopes: NDArray) -> Floats:
    """∂z_T/∂z_t for t = 0 … T."""
    effects = np.empty((len(slopes) + 1, *form.A.shape))
    effects[-1] = np.eye(len(form.A))
    for t in reversed(range(len(slopes))):
        checkpoint()
        effects[t] = effects[t + 1] @ (form.A + (form.W1 * slopes[t]) @ form.W2)
    return effects


def _derivatives(
    model: Model, states: Floats, slopes: NDArray, effects: Floats, inputs: Floats | None
) -> dict[str, Floats]:
    """Σ_t effects[t] ∂F(states[t])/∂θ, with the responding unit as the first axis."""
    form = model.form
    inputs = model.read_inputs(None, len(states)) if inputs is None else inputs
    arguments = form.arguments(states) + inputs @ form.C2.T
    phi = np.tanh(arguments) if form.smooth else slopes * arguments
    hidden = effects @ form.W1 * slopes[:, None]

    def summed(effect: Floats, signal: Floats) -> Floats:
        return np.tensordot(effect, signal, (0, 0))

    by_entry = Form(
        A=summed(effects, states),
        W1=summed(effects, phi),
        W2=summed(hidden, states),
        h1=effects.sum(axis=0),
        h2=hidden.sum(axis=0),
        C=summed(effects, inputs),
        C2=summed(hidden, inputs),
        smooth=form.smooth,
    )
    return pull_back(model, model.parameters, by_entry)
