"""Checks for lesson 6, on loss jumps."""

from collections.abc import Callable, Iterable

import numpy as np

from plrnn_widgets.course import Verdict, close, exercise, right, wrong
from plrnn_widgets.dynamics.cycles import find_cycles
from plrnn_widgets.examples import skew_tent
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.maps import SkewTentMap
from plrnn_widgets.models.networks import PLRNN


def _derivative(a: float, steps: int) -> float:
    """z_T is 1 + a + … + a^(T − 1)."""
    return sum(t * a ** (t - 1) for t in range(1, steps))


def _state(a: float, steps: int) -> float:
    return sum(a**t for t in range(steps))


@exercise(
    right=[_derivative],
    wrong={
        "before": lambda a, steps: _derivative(a, steps + 1),
        "direct": lambda a, steps: _state(a, steps - 1),
        "state": _state,
        "by hand": lambda a, steps: a * steps,
    },
)
def derivative(function: Callable[[float, int], float]) -> Verdict:
    cases = (0.5, 3), (0.9, 10), (1.0, 100), (-0.7, 8)
    values = [function(*case) for case in cases]

    def matches(formula: Callable[[float, int], float], shift: int = 0) -> bool:
        return close(values, [formula(a, steps + shift) for a, steps in cases])

    if matches(_derivative):
        return right("At a = 1 it is T (T − 1)/2: large, but finite.")
    if matches(_derivative, 1):
        return wrong("You are one step ahead. The new derivative needs z from before the step.")
    if matches(_state, -1):
        return wrong("That is the direct term alone. The old derivative is carried along too.")
    if matches(_state):
        return wrong("That is the state itself. Return its derivative.")
    return wrong(
        "Try T = 3 by hand: z₃ = 1 + a + a². Differentiate z' = a z + 1 by the product rule."
    )


_SILENT = {"A[0]", "W[0,0]", "W[1,0]"}
_WEIGHTS = {"A[0]", "A[1]", "W[0,0]", "W[0,1]", "W[1,0]", "W[1,1]"}


@exercise(
    right=[sorted(_SILENT), ("W[1, 0]", "A[0]", "W[0, 0]")],
    wrong={
        "printed": sorted(_WEIGHTS),
        "column": ["A[0]", "W[0,0]", "W[0,1]"],
        "bias": [*_SILENT, "h[0]"],
        "more": ["A[0]"],
        "multiplies": ["A[1]"],
    },
)
def vanishing(addresses: Iterable[str]) -> Verdict:
    chosen = {address.replace(" ", "") for address in addresses}
    if chosen == _SILENT:
        return right("Only the weights that multiply the colliding unit lose their grip.")
    if chosen >= _WEIGHTS:
        return wrong("That is the theorem as printed. But z₂ = 2: what multiplies it still counts.")
    if chosen & {"h[0]", "h[1]"}:
        return wrong("A bias multiplies no state, so its direct derivative is never zero.")
    if "W[0,1]" in chosen:
        return wrong("W[i,j] multiplies unit j. Do you want a row of W or a column?")
    if chosen < _SILENT:
        return wrong("There are more. Look at every term in which z₁ appears.")
    return wrong("List each parameter that multiplies z₁, which code calls unit 0.")


@exercise(
    right=[skew_tent(0.85)],
    wrong={"no stable fixed point": skew_tent(1.2), "only": skew_tent(-0.95)},
)
def steep_fixed_point(model: SkewTentMap) -> Verdict:
    if not abs(model.a_r) < 1:
        return wrong("There is no stable fixed point on the right here. It needs |a_r| < 1.")
    slope = model.h / (1 - model.a_r) ** 2
    if slope > 25:
        return right(f"Here ∂z*/∂a_r = {slope:.0f}. The cliff beside you is the DTB at a_r = 1.")
    return wrong(f"Here ∂z*/∂a_r is only {slope:.2g}. Which curve makes 1 − multiplier small?")


@exercise(
    right=[0.6],
    wrong={
        "keeps": 0.4,
        "That is r": 2.5,
        "eigenvalues": 1 - 1 / (0.9 + 0.48**0.5),
        "Frobenius": 0.624,
        "(1 − α) r": 0.1,
    },
)
def bound(alpha: float) -> Verdict:
    if close(alpha, 0.6):
        return right("r = 0.9 + 1.6. Any α strictly above 0.6 makes the forced map a contraction.")
    if close(alpha, 0.4):
        return wrong("That is the share of its own state that the model keeps, 1 − α.")
    if close(alpha, 2.5):
        return wrong("That is r. Now find the α that cancels it.")
    if close(alpha, 1 - 1 / (0.9 + 0.48**0.5)):
        return wrong("You used eigenvalues. A product of different matrices needs singular values.")
    if close(alpha, 1 - 1 / (np.hypot(0.9, 0.5) + np.hypot(1.6, 0.3))):
        return wrong("np.linalg.norm gives the Frobenius norm unless you ask for ord=2.")
    return wrong("Work out r = ‖A‖ + ‖W‖, then solve (1 − α) r = 1.")


def _flipping(a_r: float) -> PLRNN:
    return PLRNN([0.2], [[a_r - 0.2]], [1])


@exercise(right=[_flipping(-0.97)], wrong={"far from": _flipping(-0.5), "past": _flipping(-1.1)})
def about_to_flip(model: Model) -> Verdict:
    stable = [cycle for cycle in find_cycles(model, 1) if cycle.stable]
    if not stable:
        return wrong("No fixed point is stable here, so you are past the flip. Go back a little.")
    lowest = min(cycle.multipliers.real.min() for cycle in stable)
    if lowest < -0.9:
        return right("The free run already alternates, but it still dies out.")
    return wrong(
        f"The lowest multiplier is {lowest:.2f}, still far from −1. Move towards the fork."
    )
