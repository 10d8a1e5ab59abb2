"""Checks for the tour."""

from typing import Any

from plrnn_widgets.course import Verdict, close, exercise, right, wrong
from plrnn_widgets.dynamics.cycles import find_cycles
from plrnn_widgets.examples import overlapping_cycles, two_and_three_cycle


@exercise(
    right=[[0.3, -0.1], [0, -0.5]],
    wrong={"3-cycle": [-1, -2], "two numbers": 0.3},
)
def start_of_two_cycle(start: Any) -> Verdict:
    if not close(start, [0, 0], tolerance=1e6):
        return wrong("A start is two numbers, [z₁, z₂], somewhere in the picture.")
    orbit = two_and_three_cycle().orbit(start, 600)
    if close(orbit[-1], orbit[-3]):
        return right("Every start in the orange band ends on the same two points.")
    return wrong("That start ends on the 3-cycle. Which colour does the legend give the 2-cycle?")


@exercise(
    right=[overlapping_cycles()],
    wrong={
        "Only the 2-cycle": overlapping_cycles().replace(a_l=0, a_r=-1.5),
        "Only the 3-cycle": overlapping_cycles().replace(a_l=0.5, a_r=-3),
        "Neither": overlapping_cycles().replace(a_l=0, a_r=0),
    },
)
def coexistence(model: Any) -> Verdict:
    periods = {cycle.period for cycle in find_cycles(model, 3).stable} & {2, 3}
    if periods == {2, 3}:
        return right("Both are stable here, so the start decides where an orbit ends.")
    if periods:
        return wrong(f"Only the {periods.pop()}-cycle is stable there. Zoom in on the stripes.")
    return wrong("Neither is stable there. Look where the orange and green regions meet.")


@exercise(
    right=[18],
    wrong={"still has two": 17, "shorter": 25, "whole number": 17.5},
)
def ones_that_erase(count: Any) -> Verdict:
    if close(count, 18):
        return right("With 18 ones the upper response is dragged down and never recovers.")
    if count != round(count):
        return wrong("The length of a run is a whole number.")
    if count < 18:
        return wrong("That word still has two responses. Make the run of ones longer.")
    return wrong("That has index 1, but a shorter run of ones is enough.")
