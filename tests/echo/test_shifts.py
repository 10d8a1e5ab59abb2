import itertools
import pickle

import numpy as np
import pytest

import plrnn_widgets as pw

PAPER = pw.RepetitionShift([3, 4], [None, 6], [0.7, 0.5])
BRANCHING = pw.RepetitionShift(
    [2, 1, 3], [3, np.inf, 4], [0.5] * 3, transitions=[[0, 0.25, 0.75], [1, 0, 0], [0.5, 0.5, 0]]
)
CYCLIC = pw.RepetitionShift([1, 2, 2], [2, 2, None], [0.5] * 3)


def test_forbidden_words_of_section_2_1():
    assert set(PAPER.forbidden_words()) == {"010", "0110", "01110", "1111111", "101", "1001"}


@pytest.mark.parametrize("shift", [PAPER, BRANCHING, CYCLIC])
def test_membership_is_avoiding_the_forbidden_words_and_none_is_spare(shift):
    forbidden = shift.forbidden_words()
    length = 9 if shift.n_symbols == 2 else 6
    for word in map("".join, itertools.product("012"[: shift.n_symbols], repeat=length)):
        assert (word in shift) == (not any(part in word for part in forbidden))
    assert all(word[1:] in shift and word[:-1] in shift for word in forbidden)


def test_periodic_membership_closes_the_word():
    assert "0 1^4 0" in PAPER
    assert not PAPER.contains("0 1^4 0", periodic=True)
    assert PAPER.contains("00 1^4 0", periodic=True)
    assert PAPER.contains("0", periodic=True)
    assert not PAPER.contains("1", periodic=True)
    assert "2" not in PAPER


def test_run_lengths_are_geometric_from_the_minimum_and_pile_up_at_the_maximum():
    symbols, lengths = (part[:-1] for part in pw.echo.runs(PAPER.sample(400_000, seed=1)))
    zeros, ones = (np.bincount(lengths[symbols == s]) / np.sum(symbols == s) for s in (0, 1))
    np.testing.assert_allclose(ones, [0, 0, 0, 0, 0.5, 0.25, 0.25], atol=0.01)
    np.testing.assert_allclose(zeros[:8], [0, 0, 0, *(0.3 * 0.7 ** np.arange(5))], atol=0.01)


def test_probabilities_0_and_1_give_periodic_words():
    shift = pw.RepetitionShift([3, 1], [40, 5], [0, 1])
    assert shift.sample(80).tolist() == ([0] * 3 + [1] * 5) * 10
    assert pw.echo.spell(pw.RepetitionShift([2, 1], [2, None], [0, 1]).sample(9)) == "0^2 1^7"
    assert pw.RepetitionShift([1], [None], [0.5]).sample(5).tolist() == [0] * 5


@pytest.mark.parametrize("shift", [PAPER, BRANCHING, CYCLIC])
def test_samples_walk_the_markov_graph(shift):
    sample, graph = shift.sample(60_000, seed=2), shift.markov_graph()
    assert sample in shift
    assert np.array_equal(shift.sample(100, seed=2), sample[:100])
    last = dict(graph.states)
    symbols, lengths = pw.echo.runs(sample)
    states = [
        (s, min(r + 1, last[s])) for s, n in zip(symbols, lengths, strict=True) for r in range(n)
    ]
    path = np.array([graph.states.index(state) for state in states])
    seen = np.zeros_like(graph.matrix)
    np.add.at(seen, (path[:-1], path[1:]), 1)
    np.testing.assert_allclose(seen / seen.sum(axis=1, keepdims=True), graph.matrix, atol=0.03)


def test_graph_of_figure_2():
    graph = PAPER.markov_graph()
    assert repr(graph) == "MarkovGraph(9 states, 12 arrows)"
    assert graph.matrix[2, 2] == 0.7
    assert len(graph.to_frame()) == 12


@pytest.mark.parametrize("shift", [PAPER, BRANCHING, CYCLIC])
def test_extreme_words_belong_to_the_shift(shift):
    words = shift.extreme_words()
    assert len(words) >= 3
    assert all(shift.contains(word, periodic=True) for word in words)


def test_addresses_and_equality():
    changed = PAPER.replace({"max_repeats[0]": 9, "min_repeats[1]": 2})
    assert changed == pw.RepetitionShift([3, 2], [9, 6], [0.7, 0.5])
    assert changed.replace({"max_repeats[0]": np.inf, "min_repeats[1]": 4}) == PAPER
    assert pickle.loads(pickle.dumps(BRANCHING)) == BRANCHING
    assert repr(PAPER) == "RepetitionShift([3, 4], [None, 6], [0.7, 0.5])"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([3, 7], [9, 6], [0.5, 0.5]), "symbol 1 needs min_repeats ≤ max_repeats"),
        (([0, 1], [9, 6], [0.5, 0.5]), "symbol 0 needs whole numbers"),
        (([1, 1], [9, 6.5], [0.5, 0.5]), "symbol 1 needs whole numbers"),
        (([1, 1], [9, 6], [0.5, 1.5]), "symbol 1 needs a repeat_probability"),
        (([1], [9], [0.5]), "symbol 0 needs max_repeats=None"),
        (([1, 1], [9, np.nan], [0.5, 0.5]), "max_repeats must be finite"),
        (([1, 1], [9], [0.5, 0.5]), r"max_repeats must have shape \(2,\)"),
        (([1, 1], [9, 9], [0.5, 0.5], [[0, 1], [0.5, 0.5]]), "from symbol 1"),
    ],
)
def test_impossible_limits_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        pw.RepetitionShift(*arguments)


@pytest.mark.parametrize("word", ["", "0^", "abc", "0^0", [0.5], [-1], [[0, 1]], "0^999999999"])
def test_bad_words_are_refused(word):
    with pytest.raises(ValueError, match="symbols m"):
        pw.echo.spell(word)
