import numpy as np
import pytest

import plrnn_widgets as pw


def test_fixed_points_of_the_echo_network():
    network = pw.examples.echo_network()
    points = pw.find_fixed_points(network.with_input([0.25, 0.05]))
    assert [p.points[0, 1] for p in points] == pytest.approx([0.93328095, -0.06679950, -0.91358210])
    assert points[1].multipliers == pytest.approx([1.1855477993, 0.8511313432])
    assert len(pw.find_fixed_points(network.with_input([-0.25, -0.5]))) == 1


def test_eight_attractors_and_the_saddles_between_them():
    points = pw.find_fixed_points(pw.EchoStateNetwork(2 * np.eye(3), np.ones((3, 1))))
    assert (len(points), len(points.stable)) == (27, 8)


def test_a_pitchfork_point_is_one_point():
    (point,) = pw.find_fixed_points(pw.EchoStateNetwork([[1]], [[1]]))
    assert point.points == pytest.approx(0, abs=1e-5)


def test_every_region_has_a_real_or_a_virtual_fixed_point():
    model = pw.PLRNN.random(5, seed=3)
    virtual = pw.virtual_fixed_points(model)
    assert len(virtual) + len(pw.find_fixed_points(model)) == 32
    J, b = model.form.piece(virtual.patterns)
    assert np.einsum("nij,nj->ni", J, virtual.points) + b == pytest.approx(virtual.points)
    assert ((virtual.points > 0) != virtual.patterns).any(axis=1).all()
    assert len(virtual.to_frame()) == len(virtual.attracting) == len(virtual)


@pytest.mark.parametrize(
    ("model", "regions"),
    [
        (pw.DendriticPLRNN.random(3, 2), 27),
        (pw.ShallowPLRNN.random(2, 10), 56),
        (pw.ShallowPLRNN.random(2, 10).replace(h2=np.zeros(10)), 20),
    ],
    ids=repr,
)
def test_impossible_patterns_have_no_virtual_point(model, regions):
    assert len(pw.virtual_fixed_points(model)) + len(pw.find_fixed_points(model)) == regions


def test_virtual_points_of_degenerate_and_unsuitable_models():
    assert pw.virtual_fixed_points(pw.SkewTentMap(1, 2, 1)).names == ("R",)
    assert not pw.virtual_fixed_points(pw.SkewTentMap(0.5, 2, 0))
    assert not pw.virtual_fixed_points(pw.AlmostLinearRNN.random(2, 0))
    constant = pw.ShallowPLRNN([0.5], [[1, 1]], [[0], [0]], [1], [1, -1])
    assert not pw.virtual_fixed_points(constant)
    with pytest.raises(ValueError, match="regions"):
        pw.virtual_fixed_points(pw.PLRNN.random(40))
    with pytest.raises(ValueError, match="tanh"):
        pw.virtual_fixed_points(pw.examples.echo_network())


def test_the_slow_point_of_the_echo_network():
    slow = pw.slow_points(pw.examples.echo_network().with_input([-0.25, -0.5]))
    assert slow.points.ravel() == pytest.approx([-0.43697740725802153, 0.733371210563546], abs=1e-6)
    assert slow.speeds == pytest.approx([0.01967938496389222])
    assert list(slow.to_frame()) == ["z1", "z2", "speed"]


@pytest.mark.parametrize("h", [0.1, 1e-9, 1e150])
def test_the_ghost_of_a_border_collision_lies_on_the_border(h):
    slow = pw.slow_points(pw.SkewTentMap(0.5, 3, h))
    assert slow.points.ravel() / h == pytest.approx([0], abs=1e-6)
    assert slow.speeds / h == pytest.approx([1])


def test_fixed_points_are_not_slow_points():
    assert not pw.slow_points(pw.examples.skew_tent())
    assert not pw.slow_points(pw.EchoStateNetwork.random(5, spectral_radius=0.3))


@pytest.mark.parametrize("factor", [1e-5, 1, 1e5])
def test_the_speed_of_a_slow_point_with_units_on_different_scales(factor):
    s = np.array([1, factor])
    slow = pw.slow_points(pw.PLRNN([0.5, 0.5], [[2.5, 0], [factor, 0]], 0.1 * s))
    assert np.allclose(slow.speeds, 0.1, rtol=1e-3)
    assert len(slow.speeds) == 1
