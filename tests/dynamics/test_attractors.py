import numpy as np
import pytest

import plrnn_widgets as pw
from plrnn_widgets.dynamics.attractors import find_attractors, match_attractors


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_default_starts_follow_the_models_scale(scale):
    found = find_attractors(pw.examples.overlapping_cycles().replace(h1=scale))
    assert [each.period for each in found] == [2, 3]
    assert found.shares.sum() == pytest.approx(1)


@pytest.mark.parametrize("period", [16, 27, 65, 83])
def test_long_cycles(period):
    assert find_attractors(pw.examples.long_cycle(period))[-1].period == period


def test_given_starts_keep_their_order():
    found = find_attractors(pw.SkewTentMap(2, -0.5, 1), [0.3, -5, 1])
    assert found.labels.tolist() == [0, -1, 0]
    with pytest.raises(ValueError, match="at least one start"):
        find_attractors(pw.examples.lozi(), np.empty((0, 2)))


def test_equal_names_are_numbered():
    found = find_attractors(pw.EchoStateNetwork([[2]], [[1]]))
    assert found.names == ["fixed point (1)", "fixed point (2)"]


def test_a_cycle_is_continued_through_a_border_but_not_into_another():
    model = pw.examples.fixed_point_and_three_cycle()
    both, one = find_attractors(model), find_attractors(model.replace(h1=-0.01))
    assert match_attractors(both, one) == [0]
    assert match_attractors(one, both) == [0, None]
    assert match_attractors([], both) == [None, None]


def test_attractors_without_itineraries_are_matched_by_position():
    network = pw.examples.echo_network()
    two, one = (find_attractors(network.with_input([0.25, s])) for s in (0.05, 0.5))
    assert match_attractors(two, one) == [1]
    assert match_attractors(two.attractors[::-1], two) == [1, 0]
    lozi = pw.examples.lozi()
    assert match_attractors(find_attractors(lozi), find_attractors(lozi.replace(a_r=-1.6))) == [0]


def test_slow_circles_are_matched_by_their_whole_length():
    W = [[1.5, -1, 0], [1, 1.5, 0], [0, 0, 1.1]]
    model = pw.EchoStateNetwork(W, np.zeros((3, 1)), [0.03, 0.03, 0.5])
    old = pw.find_attractors(model)
    for value in 1.501, 1.504, 1.507:
        new = pw.find_attractors(model.replace({"W[0,0]": value}))
        sides = [[attractor.points[0, 2] > 0 for attractor in found] for found in (old, new)]
        assert list(match_attractors(old, new)) == [sides[0].index(side) for side in sides[1]]
