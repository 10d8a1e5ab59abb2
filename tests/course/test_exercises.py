import numpy as np
import pytest

import plrnn_widgets as pw
from plrnn_widgets.course import close, exercise, right, wrong


@exercise(right=[(1, 2)], wrong={"order": (2, 1)})
def pair(answer):
    first, second = answer
    return right() if close([first, second], [1, 2]) else wrong("Mind the <order>.")


@exercise(right=[lambda x: 2 * x], wrong={"Double": abs})
def double(function):
    return right() if close(function(3), 6) else wrong("Double it.")


@exercise(right=[pw.SkewTentMap(0, 0.5, 1)], wrong={"flatter": pw.SkewTentMap(0, -3, 1)})
def stable(model):
    return right() if abs(model.a_r) < 1 else wrong("Make it flatter.")


@pytest.mark.parametrize("blank", [..., None, (1, ...), {"a": ...}, np.array([[..., 2]])])
def test_a_blank_is_not_yet(blank):
    assert pair(blank).status == "not yet"


@pytest.mark.parametrize("function", [lambda x: ..., lambda x: None, lambda x: x * ...])
def test_an_unfinished_function_is_not_yet(function):
    assert double(function).status == "not yet"


def test_mistakes_become_hints():
    assert "ZeroDivisionError" in double(lambda x: x / 0).message
    assert "could not use 3" in pair(3).message
    assert "&lt;order&gt;" in pair([2, 1])._repr_html_()
    assert pair(np.array([1.0, 2.0004]))
    assert not pair([1, 2.1])


def test_a_live_model_is_judged_once_it_has_moved():
    live = pw.LiveModel(pw.SkewTentMap(0, -2, 1))
    assert stable(live).status == "not yet"
    live.set(a_r=-1.5)
    assert stable(live).status == "wrong"
    live.set(a_r=-0.5)
    assert stable(live).status == "right"


def test_faulty_checks_are_found():
    assert [list(check.problems()) for check in (pair, double, stable)] == [[], [], []]
    lenient = exercise(right=[1], wrong={"no": 2})(lambda answer: right())
    strict = exercise(right=[1], wrong={"yes": 2})(lambda answer: wrong("no"))
    assert any("nonsense" in problem for problem in lenient.problems())
    assert len(list(strict.problems())) == 2
    with pytest.raises(ValueError, match="a right and a wrong"):
        exercise(right=[1], wrong={})(abs)
