"""Checks for lesson 4, on multistability."""

from collections.abc import Callable

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.course import Verdict, close, exercise, right, wrong
from plrnn_widgets.dynamics.basins import Basins, find_basins
from plrnn_widgets.dynamics.cycles import find_cycles
from plrnn_widgets.examples import fixed_point_and_three_cycle, overlapping_cycles
from plrnn_widgets.models.base import Model


def _share(model: Model, starts: Floats, point: Floats, steps: int = 500) -> float:
    return float(np.mean(np.linalg.norm(model.orbit(starts, steps)[-1] - point, axis=1) < 1e-6))


@exercise(
    right=[_share],
    wrong={
        "other": lambda *given: 1 - _share(*given),
        "count": lambda model, starts, point: len(starts) * _share(model, starts, point),
        "longer": lambda model, starts, point: _share(model, starts, point, 20),
        "last state": lambda *_: 0.5,
    },
)
def share(function: Callable[[Model, Floats, Floats], float]) -> Verdict:
    model = fixed_point_and_three_cycle()
    starts = np.random.default_rng(4).uniform(-1, 1, (400, 2))
    given = model, starts, find_cycles(model, 1)["R"].points[0]
    value, expected = function(*given), _share(*given)
    if close(value, expected, 0.002):
        return right("With n starts the error shrinks like 1/√n, in any number of dimensions.")
    if close(value, 1 - expected, 0.002):
        return wrong("That is the share of the other attractor.")
    if close(value, expected * len(starts), 0.5):
        return wrong("That is a count. Divide by the number of starts.")
    if 0 <= value < expected:
        return wrong("Too few arrive. Run longer: the distance shrinks by only 0.92 a step.")
    return wrong("Compare the last state of each orbit with the point, by a small distance.")


@exercise(
    right=[191, 192, 190.96],
    wrong={"rounds": 64, "stable": 47, "Solve": 1000},
)
def lingering(steps: float) -> Verdict:
    if close(steps, 191, 4):
        return right("Each further digit of closeness buys only 17 more steps.")
    if close(steps, 64, 1.5):
        return wrong("That counts rounds of the cycle. How many steps is one round?")
    if close(steps, 47, 2) or close(steps, 15.5, 1):
        return wrong("You used the stable multiplier. The other one drives the orbit away.")
    return wrong("Solve 10⁻¹² λⁿ = 0.1 for the number n of returns.")


@exercise(
    right=[overlapping_cycles()],
    wrong={
        "Only the 2-cycle": overlapping_cycles().replace(a_l=0, a_r=-2),
        "Only the 3-cycle": overlapping_cycles().replace(a_l=0.25, a_r=-3.28),
        "Neither": overlapping_cycles().replace(a_l=0, a_r=0),
    },
)
def coexist(model: Model) -> Verdict:
    periods = {cycle.period for cycle in find_cycles(model, 3).stable} & {2, 3}
    if len(periods) == 2:
        return right("The overlap is small: a coarse scan of the parameters would step over it.")
    if periods:
        return wrong(
            f"Only the {periods.pop()}-cycle is stable here. Move to where the two regions meet."
        )
    return wrong("Neither cycle is stable here. The legend gives the colour of each period.")


@exercise(
    right=[(0.0105, 0.144)],
    wrong={"shrinks too": (0.0105, 0.00144), "proportion": (0.1046, 0.144), "same": (0.0105, 0.5)},
)
def rescaled(answer: tuple[float, float]) -> Verdict:
    position, fraction = answer
    if not close(position, 0.01046, 0.0006):
        return wrong("Every point moves in proportion to h₁. By what factor has h₁ changed?")
    if close(fraction, 0.144, 0.005):
        return right("It is the same picture, ten times smaller.")
    if close(fraction, 0.00144, 0.0005) or close(fraction, 0.0144, 0.002):
        return wrong("The basin shrinks, but the square shrinks too.")
    return wrong("The position is right. Map, basin and square are all scaled by the same factor.")


def _gaps(basins: Basins, point: Floats) -> Floats:
    return np.hypot(basins.x - point[0], basins.y[:, None] - point[1])


def _margin(basins: Basins, point: Floats) -> float:
    return float(_gaps(basins, point)[basins.labels != 0].min())


@exercise(
    right=[_margin],
    wrong={
        "own basin": lambda basins, point: _gaps(basins, point)[basins.labels == 0].min(),
        "row": lambda basins, point: _gaps(basins, point)[basins.labels.T != 0].min(),
        "square root": lambda basins, point: _margin(basins, point) ** 2,
        "smallest": lambda basins, point: _gaps(basins, point)[basins.labels != 0].mean(),
    },
)
def margin(function: Callable[[Basins, Floats], float]) -> Verdict:
    basins = find_basins(fixed_point_and_three_cycle(), (-0.5, 0.5), (-0.7, 0.3), 200)
    point = basins.attractors[0].points[0]
    value, gaps, expected = function(basins, point), _gaps(basins, point), _margin(basins, point)
    if close(value, expected, 1e-4):
        return right("Any smaller kick, in any direction, is forgotten.")
    if close(value, gaps.min(), 1e-4):
        return wrong("That pixel is in the point's own basin. Use those with another label.")
    if close(value, gaps[basins.labels.T != 0].min(), 1e-4):
        return wrong("Labels are indexed [row, column], and the row goes with y.")
    if close(value, expected**2, 1e-4):
        return wrong("Take the square root.")
    return wrong("Take the smallest Euclidean distance over the pixels whose label is not 0.")
