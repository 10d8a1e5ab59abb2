"""Checks for lesson 3, on cycles and their stability regions."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.course import Verdict, close, exercise, right, wrong
from plrnn_widgets.dynamics.cycles import find_cycles
from plrnn_widgets.examples import overlapping_cycles
from plrnn_widgets.models.maps import PlanarMap


@exercise(
    right=[["RLLL", "RRLL", "RRRL"], ["LLLR", "RLLR", "RLRR"]],
    wrong={
        "shorter": ["RLLL", "RLRL", "RRLL", "RRRL"],
        "same cycle": ["RLLL", "LRLL", "RRLL", "RRRL"],
        "missing": ["RLLL", "RRRL"],
        "four letters": ["RLL"],
    },
)
def words(answer: Sequence[str]) -> Verdict:
    seen: dict[str, str] = {}
    for word in answer:
        if len(word) != 4 or set(word) - set("RL"):
            return wrong('Give a list of strings of four letters, R or L, such as "RLLL".')
        if word[:2] == word[2:]:
            return wrong(f"{word} repeats a shorter word, and so has that word's solution.")
        if (name := max(word[i:] + word[:i] for i in range(4))) in seen:
            return wrong(f"{seen[name]} and {word} are the same cycle, entered at another point.")
        seen[name] = word
    if len(seen) < 3:
        return wrong("At least one is missing. Sort them by how many R they have.")
    return right("Sixteen sequences, but only three candidates.")


def _first_point(J_L: Floats, J_R: Floats, h: Floats) -> Any:
    return np.linalg.solve(np.eye(2) - J_L @ J_R, J_L @ h + h)


@exercise(
    right=[_first_point],
    wrong={
        "other point": lambda J_L, J_R, h: _first_point(J_R, J_L, h),
        "order": lambda J_L, J_R, h: np.linalg.solve(np.eye(2) - J_R @ J_L, J_L @ h + h),
        "twice": lambda J_L, J_R, h: np.linalg.solve(np.eye(2) - J_L @ J_R, h),
        "Substitute": lambda J_L, J_R, h: h,
    },
)
def two_cycle(function: Callable[[Floats, Floats, Floats], Floats]) -> Verdict:
    J_L, J_R = np.array([[0.3, 0.8], [-0.4, 0.2]]), np.array([[-2.0, 0.8], [0.5, 0.2]])
    h, identity = np.array([1.0, 0.3]), np.eye(2)
    answer = function(J_L.copy(), J_R.copy(), h.copy())
    if close(answer, _first_point(J_L, J_R, h)):
        return right("One linear solve, whether the cycle is stable or not.")
    if close(answer, _first_point(J_R, J_L, h)):
        return wrong("That is the other point. From the point in R, J_R acts first.")
    if close(answer, np.linalg.solve(identity - J_R @ J_L, J_L @ h + h)):
        return wrong("Check the order of the product: the first step stands on the right.")
    if close(answer, np.linalg.solve(identity - J_L @ J_R, h)):
        return wrong("The bias is added twice, and the first one is then carried along by a step.")
    return wrong("Substitute z' = J_R z + h into z = J_L z' + h, and collect the terms in z.")


@exercise(
    right=[-2],
    wrong={"P(1)": 2.25, "fixed point": -2 / 3, "determinant": -2.8, "linear": 0},
)
def flip(a_r: float) -> Verdict:
    if close(a_r, -2, 0.01):
        return right("Find (0.4, −2) in the plane above: it lies on the DFB edge of RL.")
    if close(a_r, 2.25, 0.01):
        return wrong("That solves P(1) = 0. A flip needs a multiplier of −1.")
    if close(a_r, -2 / 3, 0.01):
        return wrong("There the fixed point flips and RL is born. Where does RL itself flip?")
    if close(a_r, -2.8, 0.01):
        return wrong("That solves 1 + T = 0. The determinant is missing.")
    return wrong("Put in the numbers. T and D are then linear in a_r, and so is 1 + T + D.")


@exercise(
    right=[overlapping_cycles()],
    wrong={
        "Only RL ": overlapping_cycles().replace(a_r=-2),
        "Only RLL": overlapping_cycles().replace(a_l=0.5, a_r=-3),
        "Neither": overlapping_cycles().replace(a_r=0),
    },
)
def coexist(model: PlanarMap) -> Verdict:
    stable = {cycle.name for cycle in find_cycles(model, 3).stable} & {"RL", "RLL"}
    if len(stable) == 2:
        return right("One network, two rhythms. The start decides between them.")
    if stable:
        return wrong(f"Only {stable.pop()} is stable here. Zoom in where the two regions meet.")
    return wrong("Neither is stable here. Look for stripes in the colours of periods 2 and 3.")


@exercise(
    right=[("CB", "BCB", "DFB", "DTB"), ["cb", "bcb", "dfb", "dtb"]],
    wrong={
        "spiral": ("DFB", "BCB", "DFB", "DTB"),
        "without warning": ("CB", "DTB", "DFB", "DTB"),
        "alternate": ("CB", "BCB", "CB", "DTB"),
        "infinity": ("CB", "BCB", "DFB", "BCB"),
        "four names": ("CB",),
    },
)
def diagnose(kinds: Sequence[str]) -> Verdict:
    hints = {
        "CB": "In (a) the deviations spiral. What kind of multipliers make them do that?",
        "BCB": "In (b) the cycle ends without warning. Which kind ignores the multipliers?",
        "DFB": "In (c) the deviations alternate. What is the sign of the multiplier?",
        "DTB": "In (d) the cycle runs off to infinity. Which denominator must vanish?",
    }
    if len(kinds) != len(hints):
        return wrong('Give four names, each "BCB", "DTB", "DFB" or "CB".')
    for given, (expected, hint) in zip(kinds, hints.items(), strict=True):
        if given.strip().upper() != expected:
            return wrong(hint)
    return right("Three kinds announce themselves through a multiplier. The BCB does not.")
