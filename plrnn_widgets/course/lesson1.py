"""Checks for lesson 1, on the skew tent map."""

from collections.abc import Callable, Sequence

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.course import Verdict, close, exercise, right, wrong
from plrnn_widgets.dynamics.cycles import find_cycles
from plrnn_widgets.examples import skew_tent
from plrnn_widgets.models.maps import SkewTentMap


def _candidates(a_l: float, a_r: float, h: float) -> list[float]:
    return [h / (1 - a_l), h / (1 - a_r)]


def _real(a_l: float, a_r: float, h: float) -> list[float]:
    on_left, on_right = _candidates(a_l, a_r, h)
    return [on_left] * (on_left <= 0) + [on_right] * (on_right > 0)


@exercise(
    right=[_real, lambda *p: _real(*p)[::-1]],
    wrong={
        "virtual": _candidates,
        "Unstable": lambda a_l, a_r, h: [
            z for z in _real(a_l, a_r, h) if abs(a_r if z > 0 else a_l) < 1
        ],
        "a_l = 0.2": lambda a_l, a_r, h: [h / (a_r - 1)],
    },
)
def fixed_points(function: Callable[[float, float, float], Sequence[float]]) -> Verdict:
    cases = (0.2, 0.5, 1), (0.2, 0.5, -1), (0.2, -2, 1), (0.5, 3, -1), (0.5, 3, 1), (2, -0.5, 1)
    answers = {case: sorted(np.atleast_1d(function(*case))) for case in cases}
    mistaken = [case for case in cases if not close(answers[case], sorted(_real(*case)))]
    if not mistaken:
        return right("One unit can have no fixed point, one, or two.")
    a_l, a_r, h = case = mistaken[0]
    if close(answers[case], sorted(_candidates(*case))):
        return wrong("Some of those are virtual. Keep a solution only if it lies on its own side.")
    if case == (0.2, -2, 1) and not answers[case]:
        return wrong("Unstable fixed points count too.")
    return wrong(f"Try a_l = {a_l}, a_r = {a_r}, h = {h} by hand: solve z = a z + h on each side.")


@exercise(
    right=[SkewTentMap(0.2, 2, -1), SkewTentMap(1.5, 0.5, 1)],
    wrong={
        "no fixed point": SkewTentMap(0.2, 2, 1),
        "only once": SkewTentMap(0.2, -0.5, 1),
        "neither": SkewTentMap(1.5, -2, 1),
    },
)
def threshold(model: SkewTentMap) -> Verdict:
    points = find_cycles(model, 1)
    if len(points) == 2 and points.stable:
        return right("The unstable point is a threshold: beyond it, orbits run away.")
    if len(points) == 2:
        return wrong("There are two, but neither is stable. Look at the slope at each.")
    if not len(points):
        return wrong("There is no fixed point: the graph misses the diagonal. Shift it.")
    return wrong("The graph meets the diagonal only once. Which slopes let it come back?")


@exercise(
    right=[(5 / 7, -8 / 7)],
    wrong={"order": (-8 / 7, 5 / 7), "fixed points": (1 / 4, 4 / 3), "Substitute": (1, -2)},
)
def two_cycle(points: tuple[float, float]) -> Verdict:
    if close(points, (5 / 7, -8 / 7), 0.005):
        return right("Its multiplier is a_l a_r = −0.75, so it is stable.")
    if close(points, (-8 / 7, 5 / 7), 0.005):
        return wrong("Mind the order: the positive point comes first.")
    if close(points, (1 / 4, 4 / 3), 0.005):
        return wrong("Those solve each branch for its fixed points. A 2-cycle uses both in turn.")
    return wrong("Substitute q = a_r p + h into p = a_l q + h, and solve for p.")


@exercise(
    right=[SkewTentMap(0.4, -12, 1)],
    wrong={
        "period 3": SkewTentMap(0.2, -10, 1),
        "No short cycle": SkewTentMap(0.8, -10, 1),
    },
)
def four_cycle(model: SkewTentMap) -> Verdict:
    periods = [cycle.period for cycle in find_cycles(model, 8).stable]
    if 4 in periods:
        return right("One step on the right throws the state far left, and three bring it back.")
    if periods:
        return wrong(
            f"The stable cycle here has period {periods[0]}. The steeper the right branch and the "
            "larger a_l, the more steps the way back takes."
        )
    return wrong("No short cycle is stable here. Stability needs |a_l³ a_r| < 1.")


def _log_slopes(orbit: Floats, a_l: float, a_r: float) -> Floats:
    return np.log(np.abs(np.where(orbit > 0, a_r, a_l)))


def _exponent(orbit: Floats, a_l: float, a_r: float) -> float:
    return float(_log_slopes(orbit, a_l, a_r).mean())


@exercise(
    right=[_exponent],
    wrong={
        "mean": lambda *given: _log_slopes(*given).sum(),
        "swapped": lambda orbit, a_l, a_r: _exponent(orbit, a_r, a_l),
        "before": lambda *given: np.log(np.exp(_log_slopes(*given)).mean()),
        "absolute": lambda orbit, a_l, a_r: np.log(np.where(orbit > 0, a_r, a_l)).mean(),
    },
)
def exponent(function: Callable[[Floats, float, float], float]) -> Verdict:
    given = skew_tent(-5.5).orbit(0.5, 999).ravel(), 0.2, -5.5
    value, logs = function(*given), _log_slopes(*given)
    if close(value, logs.mean(), 0.005):
        return right("Only the share of time on each side matters.")
    if close(value, logs.sum(), 2):
        return wrong("That is the sum. The exponent is the mean over the steps.")
    if close(value, _exponent(given[0], -5.5, 0.2), 0.005):
        return wrong("The slopes are swapped: a_r applies where z > 0.")
    if close(value, np.log(np.exp(logs).mean()), 0.005):
        return wrong("Take the logarithm before you average, since slopes multiply.")
    return wrong("Average the natural logarithm of the absolute slope at each point.")
