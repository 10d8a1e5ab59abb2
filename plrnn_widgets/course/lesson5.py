"""Checks for lesson 5, and the network whose regions it walks through."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plrnn_widgets.course import Verdict, close, exercise, not_yet, right, wrong
from plrnn_widgets.dynamics.cycles import find_cycles
from plrnn_widgets.dynamics.scyfi import scyfi_trace
from plrnn_widgets.models.maps import SkewTentMap
from plrnn_widgets.models.networks import ShallowPLRNN

FIRST_START = [0.0, 2.0]


def five_borders() -> ShallowPLRNN:
    """A planar network with 16 regions and one fixed point, which SCYFI does not always reach."""
    return ShallowPLRNN(
        A=[0.5, 0.5],
        W1=[[0.0, 0.4, 0.4, 0.5, -0.5], [-1.1, -0.5, 0.1, -0.5, -0.5]],
        W2=[[1.0, 0.1], [0.8, 0.6], [0.3, 0.9], [-0.2, 1.0], [-0.8, 0.7]],
        h1=[0.5, -0.1],
        h2=[-0.1, 0.7, -0.6, -0.1, 0.7],
    )


@exercise(
    right=[20],
    wrong={"rotations": 60, "stay in one": 64, "neighbouring": 16, "four regions": 2},
)
def three_cycle_itineraries(count: Any) -> Verdict:
    if close(count, 20):
        return right("(4³ − 4) / 3 = 20. In general there are about 2^(Mk) / k.")
    if close(count, 60):
        return wrong("Those are all the sequences that move. How many are rotations of each other?")
    if close(count, 64) or close(count, 24):
        return wrong("Leave out the sequences that stay in one region all the time.")
    if close(count, 48) or close(count, 16):
        return wrong("Only the constant sequences drop out: neighbouring steps may share a region.")
    return wrong("Two rectified units make four regions. Count the sequences of three first.")


def _step(A: Any, W: Any, h: Any, on: Any) -> Any:
    return np.linalg.solve(np.eye(len(h)) - A - W * on, h) > 0


def _rows_switched(A: Any, W: Any, h: Any, on: Any) -> Any:
    return _step(A, np.diag(on) @ W, h, np.ones(len(h)))


@exercise(
    right=[_step],
    wrong={
        "columns": _rows_switched,
        "I − J": lambda A, W, h, on: np.linalg.solve(A + W * on, h) > 0,
        "not the point": lambda A, W, h, on: np.linalg.solve(np.eye(len(h)) - A - W * on, h),
    },
)
def scyfi_step(step: Callable[..., Any]) -> Verdict:
    generator, cases = np.random.default_rng(0), []
    for _ in range(12):
        A, W = np.diag(generator.uniform(0, 1, 4)), generator.normal(size=(4, 4))
        cases.append((A, W, generator.normal(size=4), generator.random(4) < 0.5))
    answers = np.array([step(*(part.copy() for part in case)) for case in cases], dtype=float)

    def like(other: Callable[..., Any]) -> bool:
        return close(answers, np.array([other(*case) for case in cases], dtype=float))

    if like(_step):
        return right("Repeat that until the pattern stops changing, and you have SCYFI.")
    if like(_rows_switched):
        return wrong("A unit that is off sends nothing, so D removes columns of W, not rows.")
    if not np.isin(answers, (0, 1)).all():
        return wrong("Return which units are on at the solution, not the point itself.")
    return wrong("A fixed point has z = J z + h, so the matrix to solve with is I − J.")


@exercise(right=[[-2, 0]], wrong={"reaches the fixed point": [0, -2], "two numbers": 1})
def looping_start(start: Any) -> Verdict:
    if not close(start, [0, 0], tolerance=1e6):
        return wrong("A start is two numbers. Pass the stepper's own, puzzle.start.")
    if close(start, FIRST_START):
        return not_yet("Click in the picture, step to the end, and run this cell again.")
    model = five_borders()
    trace = scyfi_trace(model, start=model.form.arguments(np.array([start])) > 0)
    if trace.outcome == "loop":
        return right("Each virtual point lies in the region of the next. Only a new draw escapes.")
    return wrong("From there SCYFI reaches the fixed point. Try a region on another side.")


@exercise(
    right=[455, 454.3],
    wrong={"one given region": 191, "64 regions": 40, "too many": 2000},
)
def draws_for_all_regions(draws: Any) -> Verdict:
    if close(draws, 455, tolerance=1.01):
        return right("The union bound costs only a term ln K, but that more than doubles r here.")
    if close(draws, 191, tolerance=1.01):
        return wrong("That is enough for one given region. Any of the K may be the one left out.")
    if draws > 456:
        return wrong("That is enough, but too many. Solve K (1 − 1/K)ʳ ≤ ε for the least r.")
    return wrong("Six units make 64 regions. Each is missed with probability (1 − 1/K)ʳ.")


@exercise(
    right=[SkewTentMap(0.5, -2.8, 1)],
    wrong={
        "stable": SkewTentMap(0.5, -1.8, 1),
        "has a 3-cycle": SkewTentMap(0.5, -3.5, 1),
        "5-cycle yet": SkewTentMap(0.5, -2.3, 1),
    },
)
def five_but_not_three(model: Any) -> Verdict:
    cycles = find_cycles(model, 5, "complete")
    if cycles.of_period(3):
        return wrong("This map has a 3-cycle already. Go back a little.")
    if cycles.of_period(5):
        return right("And since the search is complete, you know that no 3-cycle is hiding.")
    if cycles.stable:
        return wrong("There is still a stable cycle, and no 5-cycle. Make the right side steeper.")
    return wrong("There is no 5-cycle yet. Make the right side a little steeper.")
