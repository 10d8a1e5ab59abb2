"""How far a cycle, or the end of an orbit, moves when a parameter does."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import Floats, frozen, real_array
from plrnn_widgets.dynamics.cycle import Linearised
from plrnn_widgets.dynamics.solving import solve_itinerary
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.results import Result, counted
from plrnn_widgets.training.adjoints import Derivatives

if TYPE_CHECKING:
    import pandas as pd

_MODEST_RESOLVENT = 1e6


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
    elif cycle.form is not form and not all(map(np.array_equal, cycle.form[:5], form[:5])):
        raise ValueError(f"expected a cycle of this model, got {cycle!r} of another")
    points, period = cycle.points, cycle.period
    steps = np.concatenate([points, model.read_inputs(None, period), cycle.slopes], axis=1)
    derivatives, jacobians = Derivatives(model, period), list(form.linear_part(cycle.slopes))
    for first in range(period):
        resolvent = _resolvent(cycle, jacobians[first:] + jacobians[:first])
        if not getattr(cycle, "admissible", True):
            raise ValueError(f"expected a cycle that exists, got {cycle!r}")
        derivatives.set(first, resolvent, np.concatenate([steps[first:], steps[:first]]))
    return Sensitivity(model, points, derivatives.named(points.shape))


def _resolvent(cycle: Linearised, jacobians: list[Floats]) -> Floats:
    """(I − J_k ⋯ J₁)⁻¹. Only a large one can hide a multiplier of 1, which costs more to find."""
    monodromy = functools.reduce(lambda product, jacobian: jacobian @ product, jacobians)
    with contextlib.suppress(np.linalg.LinAlgError):
        resolvent: Any = np.linalg.inv(np.eye(len(monodromy)) - monodromy)
        modest = np.abs(resolvent).max() < _MODEST_RESOLVENT
        finite = np.isfinite(cycle.points).all()
        if finite and (modest or np.abs(cycle.multipliers - 1).min() >= 1e-13):
            return resolvent
    raise ValueError(f"expected a cycle with no multiplier of 1, got {cycle!r}, which has one")


def orbit_sensitivity(
    model: Model, start: ArrayLike, steps: int, inputs: ArrayLike | None = None
) -> Sensitivity:
    """∂z_T/∂θ after T = `steps` free steps from a fixed start: (65) of the bifurcation paper.

    If the orbit converges to a cycle, this converges to `cycle_sensitivity`. Unlike that limit it
    stays finite at a DTB: for z' = a z + 1 from 0 it is T (T − 1)/2 at a = 1.

    >>> pw.training.orbit_sensitivity(pw.PLRNN([1], [[0]], [1]), 0, 100)["A[0]"]
    array([4950.])
    """
    state = real_array("start", require_model(model).read_states("start", start), (model.size,))
    orbit, derivatives = model.orbit(state, steps, inputs), Derivatives(model, 1)
    series = model.read_inputs(inputs, len(orbit) - 1)
    derivatives.set(0, np.eye(model.size), np.concatenate([orbit[:-1], series], axis=1))
    return Sensitivity(model, frozen(orbit[-1]), derivatives.named(state.shape))
