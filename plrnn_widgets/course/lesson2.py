"""Checks for lesson 2, on the PLRNN in the plane."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.course import Verdict, close, exercise, right, wrong
from plrnn_widgets.dynamics.words import word_conditions
from plrnn_widgets.models.maps import PlanarMap

_A, _W = np.diag([0.5, 0.2]), np.array([[0.0, -1.0], [0.7, 0.0]])


@exercise(
    right=[lambda A, W, z: A + W * (z > 0)],
    wrong={
        "columns": lambda A, W, z: A + np.diag(z > 0) @ W,
        "every region": lambda A, W, z: A + W,
        "slope": lambda A, W, z: A + W * np.maximum(z, 0),
        "diagonal matrix": lambda A, W, z: W * (z > 0),
    },
)
def jacobian(function: Callable[[Floats, Floats, Floats], Floats]) -> Verdict:
    states = np.array([[2.0, 3.0], [2.0, -1.0], [-1.0, 3.0], [-1.0, -2.0]])
    answers = [function(_A.copy(), _W.copy(), z.copy()) for z in states]
    if close(answers, [_A + _W * (z > 0) for z in states]):
        return right("A unit that is off loses its column of W, and keeps its own decay.")
    if close(answers, [_A + _W * (z > 0)[:, None] for z in states]):
        return wrong("A unit that is off still listens, but sends nothing. Rows or columns?")
    if close(answers, [_A + _W] * 4):
        return wrong("That is one matrix for every region. Use the signs of z.")
    if close(answers, [_A + _W * np.maximum(z, 0) for z in states]):
        return wrong("Δ holds the rectifier's slope, 0 or 1, and not its value.")
    return wrong("Build the diagonal matrix Δ from the signs of z, and put it into the formula.")


@exercise(
    right=[(2, -1)],
    wrong={"region 00": (2, 3), "region 01": (-4, 3), "region 11": (4 / 3, 1 / 3), "first": (1, 1)},
)
def winner(point: tuple[float, float]) -> Verdict:
    if close(point, (2, -1)):
        return right("It has z₁ > 0 and z₂ < 0, so it is real: the weaker input can still win.")
    for region, solution in ("00", (2, 3)), ("01", (-4, 3)), ("11", (4 / 3, 1 / 3)):
        if close(point, solution):
            return wrong(f"That solves region {region}. In region 10 only unit 1 sends.")
    return wrong("Unit 1 gets nothing from unit 2, so solve its equation first.")


def _inside(T: float, D: float) -> bool:
    return abs(T) < 1 + D and D < 1


@exercise(
    right=[_inside],
    wrong={
        "complex": lambda T, D: abs(T) < 1 + D,
        "below −1": lambda T, D: T < 1 + D and D < 1,
        "above 1": lambda T, D: -T < 1 + D and D < 1,
        "is stable": lambda T, D: abs(T) < 1 and abs(D) < 1,
    },
)
def triangle(function: Callable[[float, float], Any]) -> Verdict:
    cases = [(1.5, 0.7), (-1.5, 0.7), (0, 2), (-1.5, 0.2), (1.5, 0.2), (0, 0), (0.2, -0.7), (0, -2)]
    for T, D in cases:
        if bool(function(T, D)) != _inside(T, D):
            largest = max(np.roots([1, -T, D]), key=abs, default=0)
            reason = (
                "is stable: both eigenvalues lie inside the unit circle"
                if _inside(T, D)
                else f"has complex eigenvalues of modulus {abs(largest):.2f}"
                if np.imag(largest)
                else f"has an eigenvalue {'above 1' if largest.real > 0 else 'below −1'}"
            )
            return wrong(f"T = {T}, D = {D} {reason}.")
    return right("Three inequalities, one for each side of the triangle.")


@exercise(
    right=[(0.45, 0, 0.1, 1, 0.4, 0.5)],
    wrong={
        "leak": (0.5, 0, 0, 1, 0.4, 0.5),
        "swapped": (0, 0.45, 1, 0.1, 0.4, 0.5),
        "second column": (0.45, 0, 0.1, 1, 0.8, 0.7),
        "Write out": (1, 1, 1, 1, 1, 1),
    },
)
def leaky(entries: tuple[float, ...]) -> Verdict:
    if close(entries, (0.45, 0, 0.1, 1, 0.4, 0.5)):
        return right(
            "With a leak, b_l need not be zero, and with a linear second unit, nor need c."
        )
    if close(entries[:4], (0.5, 0, 0, 1)):
        return wrong("On the left unit 1 is not silent: the leak lets α z₁ through.")
    if close(entries[:4], (0, 0.45, 1, 0.1)):
        return wrong("Left and right are swapped. The slope is α where z₁ ≤ 0.")
    if close(entries[:4], (0.45, 0, 0.1, 1)):
        return wrong("The first column is right. The second column of W is multiplied by β.")
    return wrong("Write out A + W diag(α, β) for the left, and A + W diag(1, β) for the right.")


def _integrator(a_r: float, b_r: float) -> PlanarMap:
    return PlanarMap(a_l=0, a_r=a_r, b_l=-0.5, b_r=b_r, c=1, d=1, h1=0, h2=0.5)


@exercise(
    right=[_integrator(0.3, -0.5)],
    wrong={
        "real": _integrator(-0.5, -0.3),
        "not stable": _integrator(0.8, -0.5),
        "virtual": _integrator(0, 0.5),
    },
)
def focus(model: PlanarMap) -> Verdict:
    point = word_conditions(model, "R")
    if not point.exists:
        return wrong("Here the fixed point R is virtual. Move into the coloured region.")
    if not point.stable:
        return wrong("The fixed point R is not stable here. Move into the coloured region.")
    if not point.multipliers.imag.any():
        return wrong("It is stable, but its eigenvalues are real. Go towards the CB edge.")
    return right("The foci fill the part of the triangle that lies next to the CB edge.")
