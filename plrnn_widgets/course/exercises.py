"""Checks that answer right, not yet, or wrong with a hint."""

import functools
import html
import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

OPENINGS = {"right": "✓ Right.", "not yet": "… Not yet.", "wrong": "✗ Not quite."}
_COLOURS = {"right": "#009e73", "not yet": "#8a8a8a", "wrong": "#d55e00"}
_FILL_IN = "Replace each ... with your answer, then run the cell again."


@dataclass(frozen=True, repr=False)
class Verdict:
    """What a check says. It is true if the answer was right."""

    status: Literal["right", "not yet", "wrong"]
    message: str

    def __bool__(self) -> bool:
        return self.status == "right"

    def __repr__(self) -> str:
        return f"{OPENINGS[self.status]} {self.message}".strip()

    def _repr_html_(self) -> str:
        colour = _COLOURS[self.status]
        style = f"border-left:4px solid {colour};background:{colour}22;padding:.5em .8em"
        message = html.escape(self.message)
        return f'<div style="{style}"><b>{OPENINGS[self.status]}</b> {message}</div>'


def right(remark: str = "") -> Verdict:
    return Verdict("right", remark)


def wrong(hint: str) -> Verdict:
    return Verdict("wrong", hint)


def not_yet(prompt: str = _FILL_IN) -> Verdict:
    return Verdict("not yet", prompt)


def close(answer: Any, expected: Any, tolerance: float = 1e-3) -> bool:
    """Whether `answer` is numeric, has the shape of `expected`, and lies within `tolerance` of it.

    Axes of length one are ignored, and nothing is broadcast.

    >>> pw.course.close([[0.6667]], 2 / 3), pw.course.close(1, [1, 1]), pw.course.close("1", 1)
    (True, False, False)
    """
    try:
        given, wanted = np.squeeze(answer), np.squeeze(expected)
        return given.shape == wanted.shape and np.allclose(given, wanted, rtol=0, atol=tolerance)
    except (TypeError, ValueError):
        return False


class _Decided(Exception):
    """Carries a verdict out of a student's function."""


class Exercise:
    """A check, together with the answers that test it. `exercise` makes one."""

    def __init__(
        self, judge: Callable[[Any], Verdict], right: Sequence[Any], wrong: Mapping[str, Any]
    ) -> None:
        if not (right and wrong):
            raise ValueError(f"expected a right and a wrong answer to test {judge.__name__} with")
        self._judge, self._right, self._wrong = judge, right, wrong
        self.__name__, self.__doc__ = judge.__name__, judge.__doc__

    def __repr__(self) -> str:
        return f"<the check {self.__name__}: call it with your answer>"

    def __call__(self, answer: Any) -> Verdict:
        if hasattr(answer, "initial") and hasattr(answer, "model"):  # a LiveModel
            if answer.model is answer.initial:
                return not_yet("Use the controls above, then run this cell again.")
            answer = answer.model
        if _blank(answer):
            return not_yet()
        try:
            with np.errstate(all="ignore"):
                return self._judge(_guarded(answer) if callable(answer) else answer)
        except _Decided as decided:
            return decided.args[0]
        except (TypeError, ValueError, AttributeError, LookupError, ArithmeticError) as error:
            return wrong(
                f"The check could not use {reprlib.repr(answer)} ({error}). "
                "Read again what kind of answer the exercise asks for."
            )

    def problems(self) -> Iterator[str]:
        """Try the check on its right and wrong answers, on blanks and on nonsense."""
        for answer in self._right:
            if not (verdict := self(answer)):
                yield f"the right answer {answer!r} got: {verdict}"
        for hint, answer in self._wrong.items():
            verdict = self(answer)
            if verdict.status != "wrong" or hint not in verdict.message:
                yield f"{answer!r} should get a hint with {hint!r}, but got: {verdict}"
        for answer in ("?", np.nan, [], np.full((7, 5), np.nan), lambda *_: np.nan):
            verdict = self(answer)
            if not isinstance(verdict, Verdict) or verdict:
                yield f"the nonsense {answer!r} got: {verdict}"


def exercise(
    right: Sequence[Any], wrong: Mapping[str, Any]
) -> Callable[[Callable[[Any], Verdict]], Exercise]:
    """Turn a function from an answer to a `Verdict` into a check.

    `right` lists right answers, and `wrong` maps a few words of each hint to an answer that earns
    it. The check itself deals with blanks, with errors in a student's function, and with a
    `LiveModel`, whose current model it passes on.

    >>> from plrnn_widgets.course import close, exercise, right, wrong
    >>> @exercise(right=[2], wrong={"sign": -2, "Solve": 7})
    ... def fixed_point(z):
    ...     if close(z, -2):
    ...         return wrong("Check the sign of 1 − a.")
    ...     return right() if close(z, 2) else wrong("Solve z = z / 2 + 1.")
    >>> fixed_point(-2)
    ✗ Not quite. Check the sign of 1 − a.
    >>> fixed_point(...).status, list(fixed_point.problems())
    ('not yet', [])
    """
    return lambda judge: Exercise(judge, right, wrong)


def _blank(answer: Any) -> bool:
    """Whether the answer is None, or still holds a `...`."""
    return answer is None or _has_ellipsis(answer)


def _has_ellipsis(answer: Any) -> bool:
    if isinstance(answer, Mapping):
        answer = list(answer.values())
    elif isinstance(answer, np.ndarray) and answer.dtype == object:
        answer = answer.tolist()
    if isinstance(answer, list | tuple | set):
        return any(map(_has_ellipsis, answer))
    return answer is Ellipsis


def _guarded(function: Callable[..., Any]) -> Callable[..., Any]:
    """The student's function, ending the check if it is unfinished or raises."""

    @functools.wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        try:
            value = function(*arguments, **named)
        except Exception as error:
            if "ellipsis" in str(error):
                raise _Decided(not_yet()) from None
            hint = f"Your function raised {type(error).__name__}: {error}"
            raise _Decided(wrong(hint)) from None
        if value is None:
            raise _Decided(not_yet("Your function returns nothing so far."))
        if _blank(value):
            raise _Decided(not_yet())
        return value

    return call
