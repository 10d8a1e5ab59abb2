"""Checks for lesson 8, input repetitions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plrnn_widgets.course import Verdict, close, exercise, not_yet, right, wrong
from plrnn_widgets.echo import RepetitionShift, periodic_echo_index
from plrnn_widgets.examples import echo_system

_SHIFT = RepetitionShift([2, 3], [3, None], [0.5, 0.5])
_WORDS = _SHIFT.forbidden_words()


@exercise(
    right=[_WORDS, set(_WORDS)],
    wrong={
        "is allowed": [*_WORDS, "000"],
        "shorter forbidden": [*_WORDS, "00000"],
        "too long": ["101", "010", "0110"],
        "too short": ["101", "0000", "010"],
        "list of strings": "101",
    },
)
def forbidden_words(words: Any) -> Verdict:
    if isinstance(words, str) or not all(isinstance(word, str) for word in words):
        return wrong('Give a list of strings, such as ["00", "11"].')
    for word in sorted(set(words) - set(_WORDS)):
        if word in _SHIFT:
            return wrong(f"{word} is allowed. A run at either end of a word may continue outside.")
        return wrong(f"{word} contains a shorter forbidden word, so it need not be listed.")
    if "0000" not in words:
        return wrong("Nothing in your list stops a run of 0 from growing too long.")
    if set(words) != set(_WORDS):
        return wrong("Some run that is too short is still allowed. Each length needs its own word.")
    return right()


_LIMITS = [(4, 6, 0.5), (10, 40, 0.9), (1, 17, 0.95), (3, 3, 0.7)]


def _mean(low: int, high: int, p: float) -> float:
    return low + sum(p**k for k in range(1, high - low + 1))


_MEAN_MISTAKES = {
    "You have left out the maximum, which cuts the sum short.": lambda a, b, p: a + p / (1 - p),
    "You are one too high: the first optional repeat has chance p, not 1.": lambda a, b, p: (
        _mean(a, b, p) + 1
    ),
    "Your sum stops one term early: a run may reach its maximum.": lambda a, b, p: _mean(
        a, b - 1, p
    ),
    "The lengths are not equally likely.": lambda a, b, p: (a + b) / 2,
}


@exercise(right=[_mean], wrong={**_MEAN_MISTAKES, "k-th optional": lambda a, b, p: a})
def mean_run(function: Callable[..., Any]) -> Verdict:
    answers = [function(*limits) for limits in _LIMITS]
    if close(answers, [_mean(*limits) for limits in _LIMITS]):
        return right()
    for hint, mistake in _MEAN_MISTAKES.items():
        if close(answers, [mistake(*limits) for limits in _LIMITS]):
            return wrong(hint)
    return wrong("Add to the minimum the probability that the k-th optional repeat happens.")


def _periodic(zeros: int, ones: int) -> RepetitionShift:
    return RepetitionShift([zeros, 1], [40, ones], [0, 1])


@exercise(
    right=[_periodic(20, 23)],
    wrong={"20 zeros": _periodic(19, 23), "Too many": _periodic(20, 24), "more": _periodic(20, 9)},
)
def last_word_with_memory(shift: RepetitionShift) -> Verdict:
    if shift == _periodic(5, 5):
        return not_yet("Click a cell of the map, then run this cell again.")
    zeros, ones = shift["min_repeats[0]"], shift["max_repeats[1]"]
    if zeros != 20:
        return wrong(f"Your runs have {zeros} zeros. Choose the column of 20 zeros.")
    if ones > 40 or periodic_echo_index(echo_system(), f"0^20 1^{ones:.0f}").index == 1:
        return wrong("Too many ones: the upper response is gone.")
    if periodic_echo_index(echo_system(), f"0^20 1^{ones + 1:.0f}").index == 2:
        return wrong("The index is 2, but the upper response survives more ones than that.")
    return right("Twice the zeros buy only six more ones.")


@exercise(
    right=[0.1 * 0.95**17],
    wrong={
        "first 1": 0.1 * 0.95**18,
        "has to stop": 0.005 * 0.95**17,
        "0s": 0.95**17,
        "Multiply": 1,
    },
)
def worst_pair(probability: float) -> Verdict:
    if close(probability, 0.1 * 0.95**17, 4e-4):
        return right("About one pair in 24.")
    if close(probability, 0.1 * 0.95**18, 4e-4):
        return wrong("The first 1 of a run is certain. How many repeats are optional?")
    if close(probability, 0.005 * 0.95**17, 4e-4):
        return wrong("At its maximum a run has to stop, so stopping there costs no factor.")
    if close(probability, 0.95**17):
        return wrong("That is the run of 1s alone. The 0s must also stop at once.")
    return wrong("Multiply the probabilities along the path through the graph.")


def _slope(n: int) -> float:
    return float(1 - np.pi * (-1) ** n)


@exercise(
    right=[_slope],
    wrong={
        "sign": lambda n: 2 - _slope(n),
        "term x": lambda n: _slope(n) - 1,
        "chain": lambda n: 1,
    },
)
def slope_at_fixed_point(function: Callable[[int], float]) -> Verdict:
    answers, slopes = [function(n) for n in range(2, 6)], np.array([_slope(n) for n in range(2, 6)])
    if close(answers, slopes, 0.01):
        return right("Both values exceed 1 in size, so every one of these fixed points repels.")
    if close(answers, 2 - slopes, 0.01):
        return wrong("Check the sign: the derivative of π/x is negative, and cos(nπ) = (−1)ⁿ.")
    if close(answers, slopes - 1, 0.01):
        return wrong("The term x has a slope too.")
    return wrong("Use the product and chain rules on x² sin(π/x), then put x = 1/n.")
