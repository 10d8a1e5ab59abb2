"""Checks for lesson 9, the project."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plrnn_widgets.course import Verdict, close, exercise, right, wrong
from plrnn_widgets.dynamics.cycles import find_cycles
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.networks import ShallowPLRNN

_NETWORK = ShallowPLRNN.random(2, 12)
_STATES = np.array([[0.9, -0.4], [-1.3, 0.2], [0.1, 1.1]])
_TOGGLE = ShallowPLRNN([0.5], [[1, -1]], [[1], [1]], [-0.5], [0.5, -0.5], [[1]])  # flips at ±0.25


@exercise(right=[2 / 27**0.5], wrong={"position": 3**-0.5, "to the right": -0.385, "extremum": 1})
def critical_force(s: float) -> Verdict:
    if close(s, 2 / 27**0.5, 0.006):
        return right("Beyond it, x³ − x = s has a single solution.")
    if close(np.abs(s), 3**-0.5, 0.006):
        return wrong(
            "That is the position at which the two fixed points meet. Which s holds there?"
        )
    if close(s, -2 / 27**0.5, 0.006):
        return wrong("That force removes the other well. To empty the left one, push to the right.")
    return wrong("Two solutions of x³ − x = s meet where x³ − x has a local extremum.")


def _with_slopes(slopes: Callable[[Any], Any], linear: Any = np.diag) -> Callable[..., Any]:
    return lambda net, z: linear(net.A) + net.W1 * slopes(net.W2 @ z + net.h2) @ net.W2


def _step(arguments: Any) -> Any:
    return arguments > 0


_JACOBIAN_MISTAKES = {
    "net.A is only the diagonal: NumPy added it to every row.": _with_slopes(_step, np.asarray),
    "The linear term A z has a derivative too.": _with_slopes(_step, lambda A: 0),
    "You switched every unit on. D depends on z.": _with_slopes(np.ones_like),
    "D holds the slopes of the ReLUs, not their values.": _with_slopes(lambda u: u * (u > 0)),
    "The bias h2 helps to decide which units are on.": _with_slopes(lambda u: u > _NETWORK.h2),
    "That is the transpose: row i belongs to output i.": lambda net, z: net.jacobian(z).T,
}


@exercise(right=[_with_slopes(_step)], wrong={**_JACOBIAN_MISTAKES, "2 × 2": lambda net, z: z})
def jacobian(function: Callable[..., Any]) -> Verdict:
    def at_states(candidate: Callable[..., Any]) -> list[Any]:
        return [candidate(_NETWORK, z.copy()) for z in _STATES]

    answer = at_states(function)
    if close(answer, _NETWORK.jacobian(_STATES), 1e-9):
        return right("It is constant inside each linear region, and jumps at the borders.")
    for hint, mistake in _JACOBIAN_MISTAKES.items():
        if close(answer, at_states(mistake), 1e-9):
            return wrong(hint)
    return wrong("Expected a 2 × 2 matrix. Write relu(u) as D u, with 0 or 1 on the diagonal of D.")


def _memories(model: Model) -> list[float]:
    return [cycle.points[0, 0] for cycle in find_cycles(model, 1).stable]


@exercise(
    right=[_TOGGLE.with_input(0.27)],
    wrong={
        "still there": _TOGGLE.with_input(0.2),
        "other way": _TOGGLE.with_input(-0.3),
        "smaller force": _TOGGLE.with_input(0.6),
    },
)
def erase(model: Model) -> Verdict:
    force = model["s[0]"]
    if force < 0:
        return wrong("This force favours the left well. Push the other way.")
    if min(_memories(model), default=0) < 0:
        return wrong("The left memory is still there. Push until it meets the saddle.")
    if min(_memories(model.with_input(force - 0.05)), default=0) >= 0:
        return wrong("The left memory is gone, but a smaller force would do. Come back slowly.")
    return right("The left fixed point and the saddle have met and vanished.")


@exercise(
    right=[(2, 1, 2)],
    wrong={
        "weak": (1, 1, 2),
        "long": (2, 2, 2),
        "takes time": (2, 1, 1),
        "three whole numbers": 2,
    },
)
def indices(answer: Any) -> Verdict:
    if np.shape(answer) != (3,):
        return wrong("Give three whole numbers, one for each row of the table.")
    if not close(answer[0], 2):
        return wrong("Look at the weak force again. Can it ever empty a well?")
    if not close(answer[1], 1):
        return wrong("After one long, strong push, does it still matter where the ball began?")
    if not close(answer[2], 2):
        return wrong("Leaving a well takes time. How far does the ball get in two steps?")
    return right("Forgetting needs a push that is both strong enough and long enough.")
