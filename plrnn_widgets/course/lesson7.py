"""Checks for lesson 7, the echo state property and the echo index."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plrnn_widgets.course import Verdict, close, exercise, right, wrong
from plrnn_widgets.echo import SwitchedSystem, periodic_echo_index
from plrnn_widgets.examples import echo_system

_CASES = [(np.array([[0.2, 1.5], [-0.1, 0.4]]), 0.3), (np.array([[-0.9, 0.3], [0.5, 0.1]]), 0.8)]


def _bound_with(size: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda W, leak: 1 - leak + leak * size(W)


_BOUND = _bound_with(lambda W: np.linalg.norm(W, 2))
_BOUND_MISTAKES = {
    "That is the spectral radius. One step can stretch a vector by more.": _bound_with(
        lambda W: np.abs(np.linalg.eigvals(W)).max()
    ),
    "np.linalg.norm(W) alone is the Frobenius norm, which is needlessly large.": _bound_with(
        np.linalg.norm
    ),
    "The leak matters: a part of the old state is kept.": lambda W, leak: np.linalg.norm(W, 2),
}


@exercise(right=[_BOUND], wrong={**_BOUND_MISTAKES, "triangle": lambda W, leak: leak})
def contraction_bound(function: Callable[..., Any]) -> Verdict:
    answers = [function(*case) for case in _CASES]
    if close(answers, [_BOUND(*case) for case in _CASES]):
        return right("It is below 1 exactly when ‖W‖ < 1, whatever the leak.")
    for hint, mistake in _BOUND_MISTAKES.items():
        if close(answers, [mistake(*case) for case in _CASES]):
            return wrong(hint)
    return wrong("Subtract the two updates, and use the triangle inequality on the two terms.")


_FOLD_STATE = (1 - 1 / 1.75) ** 0.5
_FOLD_INPUT = float(np.arctanh(_FOLD_STATE) - 1.75 * _FOLD_STATE)


@exercise(right=[-0.3622], wrong={"state": 0.6547, "lower": 0.3622, "slope": -0.5})
def fold_input(u: float) -> Verdict:
    if close(u, _FOLD_INPUT):
        return right("Symbol 1 has u₂ = −0.5, a little beyond this. Hence the slow point.")
    if close(np.abs(u), _FOLD_STATE):
        return wrong("That is the state at which they meet. Which input makes it a fixed point?")
    if close(u, -_FOLD_INPUT):
        return wrong("That input removes the lower node. Take the other root for z₂.")
    return wrong("Find z₂ from the slope condition first, then solve z₂ = tanh(1.75 z₂ + u₂).")


@exercise(right=[2], wrong={"no past": 3, "swap": 1, "Compose": 0})
def entire_sequences(count: int) -> Verdict:
    if close(count, 2):
        return right("The sequences through 0 and 1 change places with every word; 2 has no past.")
    if close(count, 3):
        return wrong("There are three forward sequences, but one of them has no past.")
    if close(count, 1):
        return wrong("Two attractors swap places. At any one time, is that one sequence or two?")
    return wrong("Compose the two lines into a map of {0, 1, 2}, and find its periodic points.")


@exercise(right=[29], wrong={"upper node": 27, "Nearly": 28, "Start": 5})
def longest_escape(steps: int) -> Verdict:
    if close(steps, 29):
        return right("After 29 ones, nothing is left in the upper basin of f₀.")
    if close(steps, 27):
        return wrong("That is the time from the upper node. Which start takes longest?")
    if close(steps, 29, 1):
        return wrong("Nearly. Check that you count steps, not states, and where your loop stops.")
    return wrong("Start at z₂ = 1, apply f₁, and count the steps until z₂ is below the saddle.")


def _scaled(amplitude: float) -> SwitchedSystem:
    return echo_system().replace(amplitude=amplitude)


@exercise(
    right=[_scaled(0.8)],
    wrong={"still has two": _scaled(0.5), "index is 1": _scaled(1.5), "Reset": echo_system(0.1)},
)
def memory_without_attractor(system: SwitchedSystem) -> Verdict:
    if system != _scaled(system.amplitude):
        return wrong("Change the amplitude alone. Reset, on the Network page, restores the rest.")
    if periodic_echo_index(system, "1").index != 1:
        return wrong("f₁ still has two attractors here. Type the word 1 to see when it has one.")
    if periodic_echo_index(system, "0^30 1^30").index != 2:
        return wrong("The index is 1 here: 30 ones are enough to get past the slow point.")
    return right("The upper response waits out each run of ones at the slow point.")
