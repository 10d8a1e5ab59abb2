"""Lyapunov exponents of free-running and driven orbits."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import Floats, frozen, real_array, whole_number
from plrnn_widgets.dynamics.steppers import DETUNING, planar_weights
from plrnn_widgets.dynamics.tangents import accumulate_growth, carrier, planar_growth
from plrnn_widgets.lanes import lane_rows
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.parallel import checkpoint, progress
from plrnn_widgets.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd

Advance = Callable[[Floats], None]

MAX_STEPS = 10**10
_WORK_PER_BLOCK = 20_000_000


@dataclass(frozen=True, eq=False, repr=False)
class LyapunovSpectrum(Result):
    """`exponents`, largest first, per step and in natural logarithms. It indexes like an array."""

    exponents: Floats
    steps: int

    @property
    def largest(self) -> float:
        return float(self.exponents[0])

    @property
    def diverged(self) -> bool:
        """Whether the orbit grew 10⁸ times past its start, biases and inputs, giving NaNs."""
        return bool(np.isnan(self.largest))

    @property
    def dimension(self) -> float:
        """The Kaplan–Yorke dimension j + (λ₁ + … + λⱼ) / |λⱼ₊₁|, for the last j with a sum ≥ 0.

        It is the number of exponents if their whole sum is positive.
        """
        sums = np.append(0, np.cumsum(self.exponents))
        j = np.count_nonzero(sums[1:] >= 0)
        return float(j if j == len(self) else j + sums[j] / abs(self.exponents[j]))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.exponents, dtype=dtype, copy=copy)

    def __getitem__(self, index: Any) -> Any:
        return self.exponents[index]

    def __iter__(self) -> Iterator[float]:
        return iter(self.exponents.tolist())

    def __len__(self) -> int:
        return len(self.exponents)

    def __repr__(self) -> str:
        if self.diverged:
            return "LyapunovSpectrum(the orbit diverged)"
        return f"LyapunovSpectrum({counted(len(self), 'exponent')}, {counted(self.steps, 'step')})"

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame({"exponent": self.exponents})


def lyapunov_spectrum(
    model: Model,
    start: ArrayLike,
    steps: int | None = None,
    inputs: ArrayLike | None = None,
    *,
    count: int | None = None,
    transient: int | None = None,
) -> LyapunovSpectrum:
    """The mean rates λ₁ ≥ λ₂ ≥ … at which small displacements grow along the orbit of `start`.

    The first j add up to lim (1/T) log of the growth of a j-dimensional volume under the product
    J_{T−1} ⋯ J_0 of the Jacobians. With `inputs`, one row a step, they are the conditional
    exponents of that response. A direction that a singular Jacobian removes has exponent −inf.

    `steps` defaults to the length of `inputs`, or to 10,000. The first `transient` of them, a
    tenth by default, are left out of the mean. `count` asks for the largest few only, which is
    much faster for a large network.

    >>> pw.lyapunov_spectrum(pw.examples.lozi(), [0.1, 0.1], 100_000).exponents.round(2)
    array([ 0.47, -1.16])
    """
    size = require_model(model).size
    state = real_array("start", model.read_states("start", start), (size,))
    if steps is not None:
        steps = whole_number("steps", steps, 1, MAX_STEPS)
    series = None if inputs is None else model.read_inputs(inputs, steps)
    steps = (steps or 10_000) if series is None else len(series)
    count = size if count is None else whole_number("count", count, 1, size)
    transient = whole_number(
        "transient", steps // 10 if transient is None else transient, 0, steps - 1
    )

    bound = _escape_bound(model, state, series)
    basis, growth = _complete(np.zeros((count, size))), np.zeros(count)
    if size == 2 and series is None and planar_weights(model.form).size:
        advance = _in_the_plane(model, state, basis, growth)
    else:
        advance = _in_general(model, state, basis, growth)
    work = count * (model.stepper.cost + count * size)
    length = max(_WORK_PER_BLOCK // (work + 40), min(12, 1 + 10**9 // work))
    with progress("Lyapunov spectrum" if steps > 1000 * length else None, steps) as tick:
        for first, last in itertools.pairwise([0, transient // 2, transient, steps]):
            growth[:] = 0
            if first < transient and count < size:
                basis[:] = 0  # a singular step may have taken the leading directions out of it
            _complete(basis)
            for block in range(first, last, length):
                checkpoint()
                end = min(block + length, last)
                silence = np.zeros((end - block, model.n_inputs))
                advance(silence if series is None else series[block:end])
                if not np.abs(state).max() <= bound:
                    return LyapunovSpectrum(frozen(np.full(count, np.nan)), steps)
                tick(end - block)
    return LyapunovSpectrum(frozen(-np.sort(-growth) / (steps - transient)), steps)


def _escape_bound(model: Model, start: Floats, series: Floats | None) -> float:
    """10⁸ times the start, or the most that the biases and inputs can add in one step."""
    form = model.form
    with np.errstate(over="ignore"):
        push = np.abs(form.h1) + np.abs(form.W1) @ np.where(form.smooth, 1, np.abs(form.h2))
        if series is not None:
            push += np.abs(form.C) @ np.abs(series).max(axis=0)
        return float(min(1e8 * max(push.max(), np.abs(start).max()), np.finfo(float).max))


def _complete(basis: Floats) -> Floats:
    """Replace the zero rows of an orthonormal `basis` by new directions in general position."""
    alive = basis.any(axis=1)
    if not alive.all():
        fresh = np.random.default_rng(0).normal(size=basis[~alive].shape)
        basis[:] = np.linalg.qr(np.vstack([basis[alive], fresh]).T)[0].T
    return basis


def _detuning(model: Model, z: Floats) -> float:
    """A factor for the weights. An orbit that starts exactly on a fixed point stays there."""
    return 1.0 if (model.step(z) == z).all() else DETUNING


# Each of these returns a function that runs a block of inputs, changing z, basis and growth.


def _in_general(model: Model, z: Floats, basis: Floats, growth: Floats) -> Advance:
    weights = carrier(model, len(basis), _detuning(model, z))
    lanes = 16 if len(z) > 8 else 1  # whole rounds of a vectorised loop
    rows, stride = len(basis) + 2, 1
    trial = lane_rows(rows * -(-len(z) // lanes), lanes).reshape(rows, -1)

    def advance(inputs: Floats) -> None:
        nonlocal stride
        stride = accumulate_growth(*weights, inputs, stride, z, basis, growth, trial)

    return advance


def _in_the_plane(model: Model, z: Floats, basis: Floats, growth: Floats) -> Advance:
    """One tangent vector is enough here, since the determinants give the sum."""
    weights = planar_weights(model.form)
    weights[:, :4] *= _detuning(model, z)
    quadrants = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    areas = np.linalg.slogdet(weights[:, :2] + weights[:, 2:4] * quadrants[:, None])[1]

    def advance(inputs: Floats) -> None:
        visits = np.zeros(4, np.int64)
        stretch = planar_growth(weights, z, basis[0], len(inputs), visits)
        area = (visits * np.where(visits, areas, 0)).sum()
        growth[0] += stretch
        growth[1:] += area - stretch if stretch > -np.inf else stretch

    return advance
