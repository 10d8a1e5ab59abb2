"""Borders, continua and the kinds of cycles."""

import itertools

import numpy as np
import pytest

import plrnn_widgets as pw
from plrnn_widgets.dynamics.solving import cycles_with


def linear(J):
    """A map whose fixed point (1, 1) has the Jacobian J, and whose left side is different."""
    (a, c), (b, d) = J
    return pw.PlanarMap(0.1, a, b, b, c, d, 1 - a - c, 1 - b - d)


@pytest.mark.parametrize(
    ("J", "kind"),
    [
        ([[0.5, 0], [0, -0.3]], "node"),
        ([[0.5, -0.5], [0.5, 0.5]], "focus"),
        ([[2, 0], [0, -0.5]], "regular saddle"),
        ([[-2, 0], [0, 0.5]], "flip saddle"),
        ([[-2, 0], [0, 3]], "repeller"),
        ([[1, -1], [1, 1]], "repeller"),
        ([[0.6, -0.8], [0.8, 0.6]], "centre"),
    ],
)
def test_kinds(J, kind):
    point = pw.find_fixed_points(linear(J))["R"]
    assert (point.kind, point.stable) == (kind, kind in ("node", "focus"))
    assert point.points[0] == pytest.approx([1, 1])


def test_the_small_multiplier_of_a_long_cycle_is_not_lost_in_rounding():
    cycle = pw.find_cycles(pw.examples.lozi(), 50, "scyfi", budget=0.05)[-1]
    assert cycle.period > 40
    assert cycle.multipliers.prod() == pytest.approx((-0.5) ** cycle.period, rel=1e-9, abs=0)


def test_a_flip_is_one_continuum_that_ends_in_a_cycle_on_the_border():
    cycles = pw.find_cycles(pw.examples.skew_tent(-1), 8)
    assert [(c.name, c.dimension, c.on_border) for c in cycles] == [
        ("R", 0, False),
        ("RR", 1, False),
        ("RL", 0, True),
    ]
    assert cycles.complete
    assert not cycles.stable
    assert cycles["RL"].points.ravel() == pytest.approx([1, 0])
    assert np.sort(cycles["RR"].ends[:, 0, 0]) == pytest.approx([0, 1])


def test_a_centre_of_rotation_number_one_sixth_is_one_continuum_of_period_six():
    cycles = pw.find_cycles(linear([[1, 1], [-1, 0]]), 12)
    point, family = (cycle for cycle in cycles if cycle.patterns.all())
    assert (point.name, point.kind) == ("R", "centre")
    assert (family.name, family.dimension, family.kind) == ("RRRRRR", 2, "centre")


@pytest.mark.parametrize("size", [2, 3, 9])
def test_a_line_attractor_is_reported_once(size):
    W = np.zeros((size, size))
    W[0, 0] = 0.5
    h = np.append(0, np.ones(size - 1))
    cycles = pw.find_cycles(pw.PLRNN(np.full(size, 0.5), W, h), 2)
    (line,) = (cycle for cycle in cycles if cycle.continuum)
    assert (line.period, line.dimension, cycles.complete) == (1, 1, True)
    assert [cycle.on_border for cycle in cycles if cycle is not line] == [True]  # its end


def test_the_identity_is_one_continuum_and_a_drift_has_no_cycle():
    identity = pw.PLRNN(np.ones(3), np.zeros((3, 3)), np.zeros(3))
    assert [cycle.dimension for cycle in pw.find_cycles(identity, 2, "complete")] == [3]
    assert not pw.find_cycles(identity.replace(h=[0, 0, 1]), 2, "complete")


@pytest.mark.parametrize("method", ["complete", "scyfi"])
@pytest.mark.parametrize("size", [1, 2, 5])
def test_zero_biases_leave_one_point_on_every_border(size, method):
    (origin,) = pw.find_cycles(pw.PLRNN.random(size).replace(h=np.zeros(size)), 4, method)
    assert origin.on_border
    assert not origin.points.any()
    assert not origin.patterns.any()


@pytest.mark.parametrize(("a_r", "stable"), [(0.9, True), (-30, True), (1.1, False)])
def test_stability_on_a_border_looks_at_both_sides(a_r, stable):
    (origin,) = pw.find_fixed_points(pw.SkewTentMap(0.5, a_r, 0))
    assert origin.multipliers == pytest.approx([0.5])
    assert origin.stable == stable


def test_the_full_tent_map():
    cycles = pw.find_cycles(pw.SkewTentMap(2, -2, 1), 8)
    assert cycles.counts == [2, 1, 2, 3, 6, 9, 18, 30]


def test_round_parameters_where_borders_and_unit_multipliers_abound():
    words = [word for k in range(1, 6) for word in itertools.product("LR", repeat=k)]
    generator, degenerate = np.random.default_rng(0), 0
    for _ in range(120):
        model = pw.PlanarMap(*generator.choice([-2, -1, -0.5, 0, 0, 0.5, 1, 2], 8))
        cycles = pw.find_cycles(model, 5, "complete")
        expected = {(c.key, c.dimension) for c in cycles_with(model, words)}
        assert {(c.key, c.dimension) for c in cycles} == expected
        for cycle in cycles:
            following = np.roll(cycle.points, -1, 0)
            assert model.step(cycle.points) == pytest.approx(following, abs=1e-9)
            degenerate += cycle.continuum or cycle.on_border
    assert degenerate > 30


def test_a_continuum_that_lies_in_the_border():
    family = pw.find_cycles(pw.PlanarMap(2, 0, 0.5, 1, -2, -1, -1, -2), 5)["RRLLL"]
    assert family.remarks == ("continuum", "on a border")


def test_a_network_without_rectified_units():
    model = pw.AlmostLinearRNN.random(3, 0)
    (point,) = pw.find_cycles(model, 5, "complete")
    assert model.step(point.points) == pytest.approx(point.points)


def test_cycles_beyond_the_clamp_are_marked():
    model = pw.PLRNN([0.5], [[0.1]], [1], clamp=2)
    assert pw.find_fixed_points(model)[0].outside_clamp
    assert not pw.find_fixed_points(model.replace(h=[0.1]))[0].outside_clamp
