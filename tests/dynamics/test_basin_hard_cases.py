import numpy as np
import pytest
import scipy.linalg

import plrnn_widgets as pw
from plrnn_widgets.dynamics.attractors import find_attractors
from plrnn_widgets.dynamics.basins import DIVERGED, UNDECIDED

VIEW = (-2, 2), (-2, 2)


def linear(A, h=(0, 0)):
    return pw.PLRNN(A, np.zeros((2, 2)), h)


def rotation(angle, radius=1):
    return radius * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def broken_line(corners, values):
    """The map of the line through these corners, constant beyond them."""
    slopes = np.concatenate([[0], np.diff(values) / np.diff(corners), [0]])
    ones = np.ones((len(corners), 1))
    return pw.ShallowPLRNN([0], [np.diff(slopes)], ones, [values[0]], -np.array(corners))


def side_by_side(*models):
    forms = [model.form for model in models]
    matrices = (scipy.linalg.block_diag(*(form[i] for form in forms)) for i in range(3))
    return pw.ShallowPLRNN(
        *matrices, *(np.concatenate([form[i] for form in forms]) for i in (3, 4))
    )


def kinds(result):
    return [each.kind for each in result.attractors]


def test_zero_weights():
    basins = pw.find_basins(linear([0, 0]), *VIEW, 8)
    assert basins.shares.tolist() == [1]
    assert basins.attractors[0].points.tolist() == [[0, 0]]


@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
def test_zero_biases_leave_a_fixed_point_on_the_border(scale):
    view = (-scale, scale), (-scale, scale)
    assert pw.find_basins(pw.PLRNN([0.5, 0.5], [[0, -0.7], [0.7, 0]], [0, 0]), *view, 8).shares == 1
    one_sided = pw.find_basins(pw.PlanarMap(0.5, 2, 0, 0, 0, 0.5, 0, 0), *view, 8)
    assert (one_sided.labels == np.where(one_sided.x < 0, 0, DIVERGED)).all()


@pytest.mark.parametrize(
    "model",
    [
        linear([1, 0.5]),
        linear([-1, 0.5], [1, 0]),
        linear([1, 1]),
        linear([1, 0.5], [1, 0]),
        linear(rotation(1), [1, 0]),
        pw.PlanarMap(-1, 1, 1, 1, -1, 0, 1, 0),
    ],
    ids=["line", "flip", "identity", "drift", "centre", "area-preserving"],
)
def test_nothing_attracts_with_eigenvalues_on_the_unit_circle(model):
    basins = pw.find_basins(model, *VIEW, 16)
    assert basins.attractors == ()
    assert basins.undecided == 1


def test_a_saddle_and_its_stable_manifold_on_pixels_are_undecided():
    bistable = pw.EchoStateNetwork([[2, 0], [0, 0.5]], np.eye(2))
    basins = pw.find_basins(bistable, (-1.5, 1.5), (-1.5, 1.5), 3)
    assert basins.labels.tolist() == [[0, UNDECIDED, 1]] * 3
    saddle = pw.find_basins(linear([2, 0.5], [-1, 0]), (-0.5, 2.5), (-1.5, 1.5), 3)
    assert saddle.labels.tolist() == [[DIVERGED, UNDECIDED, DIVERGED]] * 3


def test_a_saddle_at_the_origin_without_biases_is_no_attractor():
    assert find_attractors(pw.PLRNN([1.01, 0.1], [[0, 0], [0.1, 0]], [0, 0]), [[0, -1]]).undecided


def test_eight_coexisting_fixed_points():
    corners = np.repeat(np.arange(1, 4), 2) + np.tile([-0.1, 0.1], 3)
    stairs = broken_line(corners, np.array([0, 1, 1, 2, 2, 3]) + 0.5)
    model = side_by_side(stairs, broken_line([-0.1, 0.1], [-1, 1]))
    basins = pw.find_basins(model, (0, 4), (-1, 1), 64)
    assert basins.shares.tolist() == [1 / 8] * 8
    assert (basins.labels == 2 * np.floor(basins.x) + (basins.y[:, None] > 0)).all()


def test_coexisting_chaotic_attractors_are_told_apart():
    two_tents = broken_line([-1, -0.5, 0.5, 1], [-0.05, -0.95, 0.95, 0.05])
    basins = pw.find_basins(two_tents, (-1, 1), resolution=500)
    assert kinds(basins) == ["chaotic"] * 2
    assert (basins.labels == (basins.x > 0)).all()


@pytest.mark.parametrize("overshoot", [0.1, 0.001])
def test_an_attractor_with_two_lobes_is_not_split(overshoot):
    values = [overshoot, -0.95, 0.95, -overshoot]
    model = broken_line([-0.95, -0.5, 0.5, 0.95], values)
    basins = pw.find_basins(model, (-0.9, 0.9), resolution=500)
    assert kinds(basins) == ["chaotic"]
    assert basins.shares == 1


def test_chaotic_attractors_that_differ_in_one_hidden_unit():
    model = side_by_side(pw.examples.lozi(), broken_line([-0.01, 0.01], [-0.05, 0.05]))
    starts = np.random.default_rng(0).uniform(-0.2, 0.2, (200, 3))
    found = find_attractors(model, starts)
    signs = np.array([np.sign(each.points[0, 2]) for each in found])
    assert kinds(found) == ["chaotic"] * 2
    assert (signs[found.labels] == np.sign(starts[:, 2])).all()


def test_chaos_beside_a_neutral_unit_is_no_attractor():
    model = side_by_side(pw.examples.lozi(), pw.SkewTentMap(1, 1, 0))
    assert (
        find_attractors(model, np.random.default_rng(0).uniform(-0.2, 0.2, (20, 3))).undecided == 1
    )


def test_coexisting_quasiperiodic_attractors_are_told_apart():
    model = pw.EchoStateNetwork(scipy.linalg.block_diag(rotation(1, 1.1), 2), np.eye(3))
    found = find_attractors(model)
    signs = np.array([np.sign(each.points[0, 2]) for each in found])
    assert kinds(found) == ["quasiperiodic"] * 2
    assert (signs[found.labels] == np.sign(found.starts[:, 2])).all()


def test_high_dimensional_chaos_is_one_attractor():
    found = find_attractors(pw.EchoStateNetwork.random(80, spectral_radius=3), 32)
    assert kinds(found) == ["chaotic"]
    assert found.shares == 1


@pytest.mark.parametrize("a_l", [1, 2])
def test_chaos_is_found_where_rounding_collapses_every_orbit(a_l):
    model = pw.SkewTentMap(a_l, -2, 1)
    basins = pw.find_basins(model, (-1, 1))
    assert kinds(basins) == ["chaotic"]
    assert basins.shares == 1
    assert pw.orbit_diagram(model, "h", [1]).lyapunov > 0.3


def test_a_long_chaotic_transient_is_no_attractor():
    leaky_tent = broken_line([-0.2, -0.1, 0, 0.5, 1.1], [-0.5, -0.5, 0, 1.0002, -0.2])
    basins = pw.find_basins(leaky_tent, (0, 1), max_steps=200_000)
    assert kinds(basins) == ["periodic"]
    assert basins.shares == 1


@pytest.mark.parametrize("leak", [1e-3, 2e-4, 5e-5])
def test_chaos_that_leaks_into_other_chaos_is_no_attractor(leak):
    corners = [-1, -0.6, -0.2, -0.1, -1e-6, 0, 0.5, 1]
    model = broken_line(corners, [-0.95, -0.25, -0.95, -0.5, -0.5, 0, 1 + leak, 0])
    found = find_attractors(model, np.random.default_rng(0).uniform(0, 1, 64), max_steps=400_000)
    assert kinds(found) == ["chaotic"]
    assert found.shares == 1
    assert found[0].cloud.max() < 0
    assert found[0].lyapunov == pytest.approx(np.log(1.75))


@pytest.mark.parametrize("seed", range(3))
def test_a_network_is_sampled_after_its_chaotic_transient(seed):
    # Orbits wander for thousands of steps with an exponent of 0.035 before they reach a ring.
    model = pw.EchoStateNetwork.random(100, spectral_radius=1.5)
    ring = model.orbit(np.full(100, 0.1), 80_000)[-2000:]
    plane = pw.Plane.of_principal_components(ring)
    found = find_attractors(model, 16, seed=seed)
    assert kinds(found) == ["chaotic"]
    assert found.shares > 0.8
    assert 0.002 < found[0].lyapunov < 0.008
    assert np.linalg.norm(found[0].cloud @ plane.directions.T, axis=1).min() > 4


@pytest.mark.parametrize(
    "model",
    [
        pw.PLRNN(rotation(1, 0.9999), np.zeros((2, 2)), [1, 0]),
        pw.EchoStateNetwork(rotation(1, 0.9997), np.eye(2)),
    ],
)
def test_a_slow_spiral_is_a_fixed_point_and_not_a_circle(model):
    basins = pw.find_basins(model, *VIEW, 8, max_steps=100_000)
    assert [each.period for each in basins.attractors] == [1]
    assert basins.shares == 1


@pytest.mark.parametrize("centre", [1e6, -1e30, 1e150])
def test_zooming_far_away(centre):
    view = sorted([centre, 1.01 * centre])
    basins = pw.find_basins(pw.examples.overlapping_cycles().replace(a_r=-1), view, view, 8)
    assert basins.shares.tolist() == [1]


@pytest.mark.parametrize("scale", [1e-150, 1e-6, 1e6, 1e150])
@pytest.mark.parametrize("model", [pw.examples.two_and_three_cycle(), pw.examples.lozi()])
def test_scaling_the_biases_scales_the_picture(model, scale):
    plain = pw.find_basins(model, *VIEW, 32)
    scaled = pw.find_basins(model.replace(h1=scale * model.h1), *np.multiply(VIEW, scale), 32)
    assert scaled.names == plain.names
    assert (scaled.labels == plain.labels).all()


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_units_on_very_different_scales(scale):
    model = pw.examples.fixed_point_and_three_cycle()
    scaled = model.replace(b_l=scale * model.b_l, b_r=scale * model.b_r, c=model.c / scale)
    basins = pw.find_basins(scaled, (-2, 2), (-2 * scale, 2 * scale), 32)
    assert (basins.labels == pw.find_basins(model, *VIEW, 32).labels).all()


def test_a_huge_transient_is_not_divergence():
    assert pw.find_basins(linear([[0.9, 1e12], [0, 0.9]]), *VIEW, 8).diverged == 0
    relay = pw.PLRNN([0.9, 0.9], [[0, 1e12], [0, 0]], [-1, -1])
    assert pw.find_basins(relay, *VIEW, 8).diverged == 0


def test_huge_weights_diverge_quietly():
    assert pw.find_basins(linear([1e150, -1e150], [1, 1]), *VIEW, 8).diverged == 1


def test_any_kind_of_array_will_do():
    limits = np.array([[-2, -2], [2, 2]], np.float32)
    limits.flags.writeable = False
    model = pw.examples.overlapping_cycles()
    basins = pw.find_basins(model, limits[:, 0], [-2, 2], np.int8(16))
    assert (basins.labels == pw.find_basins(model, *VIEW, 16).labels).all()


@pytest.mark.parametrize(("a_l", "a_r"), [(0.9, -1.5), (1, -1.3), (0.2, -5.5), (0.4, -6.5)])
def test_the_sample_of_banded_chaos_is_an_orbit_through_every_band(a_l, a_r):
    model = pw.SkewTentMap(a_l, a_r, 1)
    (attractor,) = find_attractors(model)
    points = attractor.points
    assert attractor.kind == "chaotic"
    np.testing.assert_allclose(model.step(points[:-1]), points[1:], atol=1e-12)
    np.testing.assert_allclose([points.min(), points.max()], [1 + a_r, 1], atol=0.05)


def test_an_origin_that_attracts_from_one_side_says_so():
    summary = pw.summarize(pw.PLRNN([0.5, 0.5], [[0.7, 0], [0, 0]], [0, 0]), 2)
    assert summary.attractors.names == ["fixed point 00 (one-sided)"]
    assert not summary.attractors[0].cycle.stable
    assert "saddle" not in str(summary)
