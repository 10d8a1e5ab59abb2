"""The small system of a large network's itinerary, against the whole system."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plrnn_widgets as pw
from plrnn_widgets.dynamics import following, reduction
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.feedback import STABLE, UNKNOWN, UNSTABLE
from plrnn_widgets.dynamics.matrix_conditions import MatrixConditions, ReducedConditions
from plrnn_widgets.dynamics.pieces import Pieces

HELD = pw.PLRNN.random(18, 3, inputs=1).with_input([0.2])
PLANES = [
    (pw.PLRNN.random(18, 1), "W[0,1]", "h[2]"),
    (pw.PLRNN.random(18, 2), "A[3]", "W[4,4]"),
    (HELD, "s[0]", "C[1,0]"),
    (pw.ShallowPLRNN.random(18, 30, 1), "W1[2,5]", "W2[5,2]"),
    (pw.ShallowPLRNN.random(24, 20, 2, clipped=True), "h2[1]", "W2[1,0]"),
    (pw.DendriticPLRNN.random(18, 2, 1), "thresholds[0,1]", "W[1,0]"),
    (pw.AlmostLinearRNN.random(18, 5, 1), "W[17,2]", "W[2,17]"),
]


@pytest.fixture(autouse=True)
def reduce_small_planes_too(monkeypatch):
    monkeypatch.setattr(following, "_WORTH_REDUCING", 0)


@pytest.mark.parametrize(("model", "across", "up"), PLANES)
@pytest.mark.parametrize("period", [1, 3])
def test_the_small_system_has_the_same_cycle(model, across, up, period):
    generator = np.random.default_rng(period)
    x, y = generator.uniform(-3, 3, (2, 150)) * generator.random(150) ** 2
    patterns = generator.random((period, len(model.form.h2))) < 0.5
    pieces = Pieces(Family.of(model, {across: x, up: y}), patterns)
    small, whole = ReducedConditions(pieces, (x, y)), MatrixConditions(pieces, (x, y))
    assert_allclose(small.points, whole.points, 1e-7, 1e-10)
    assert_array_equal(small.at_plus_one > 0, whole.at_plus_one > 0)
    assert_array_equal(small.on_side, whole.on_side)
    everywhere = np.ones(len(x), bool)
    assert_array_equal(small._unstable(everywhere), whole._unstable(everywhere))
    verdicts = small._reduction.feedback.verdicts(small._weights, 10)
    stable = whole._unstable(everywhere) == 0
    assert verdicts.any()
    assert stable[verdicts == STABLE].all()
    assert not stable[verdicts == UNSTABLE].any()
    assert_array_equal(small._flip(everywhere) > 0, whole._flip(everywhere) > 0)


@pytest.mark.parametrize("period", [1, 2])
def test_the_bound_on_the_gain_is_tight_for_a_unit_that_feeds_itself(period):
    model, values = pw.PLRNN(np.full(12, 0.5), np.zeros((12, 12)), np.ones(12)), [0, 1]
    small = reduction.reduction_of(Family.of(model, {"A[0]": values}), np.ones((period, 12), bool))
    weights = small.weights(np.array([-1.5, 0.1, 0.3, 0.6, 0.6, 0.99, 1.01, 2]))
    assert np.flatnonzero(small.feedback.verdicts(weights, 1) == STABLE).tolist() == [2, 3, 4, 5]
    assert small.feedback.verdicts(weights, 5).tolist() == [
        UNSTABLE,
        *[STABLE] * 5,
        *[UNSTABLE] * 2,
    ]
    assert small.feedback.verdicts(small.weights(np.ones(1)), 5).tolist() == [UNKNOWN]


def test_a_cycle_on_a_border_is_judged_by_the_map():
    """Without a bias, unit 0 rests at zero, from where it runs away if it excites itself."""
    model = pw.PLRNN(np.full(12, 0.5), np.zeros((12, 12)), np.ones(12))
    axes = ("W[0,0]", [0.2, 0.4, 0.6, 0.8]), ("h[0]", [-0.1, 0.0])
    regions = pw.stability_regions(model, *axes, 1, budget=0.01)
    assert regions.count.tolist() == [[1, 1, 1, 1], [1, 1, 0, 0]]


def test_a_slow_transient_does_not_hide_a_flip_on_a_border():
    model, fed = pw.PLRNN.random(14, 1), np.arange(14) < 10
    model = model.replace(W=model.W * fed[:, None], h=model.h * fed)
    values = {"A[0]": [-1.002, -0.998], "h[1]": 0.6}
    assert pw.stability_region(model, "01010000000000", values).tolist() == [False, True]


def test_a_singular_reference_is_left_to_the_whole_system():
    model = pw.PLRNN(np.r_[1.0, np.full(11, 0.5)], np.zeros((12, 12)), np.ones(12))
    assert reduction.reduction_of(Family.of(model, {"h[1]": 1}), np.ones((1, 12), bool)) is None


@pytest.mark.parametrize(("model", "across", "up"), PLANES[:4])
def test_regions_and_events_are_those_of_the_whole_system(model, across, up, monkeypatch):
    def scan():
        plane = (across, -1.5, 1.5), (up, -1, 1)
        events = pw.find_bifurcations(model, *plane[0], 2, budget=0.02)
        return pw.stability_regions(model, *plane, 2, 24, budget=0.05), events

    regions, events = scan()
    monkeypatch.setattr(reduction, "_LEAST_SIZE", 1000)
    expected_regions, expected_events = scan()
    assert regions.names == expected_regions.names != ()
    assert_array_equal(regions.count, expected_regions.count)
    assert [(e.kind, e.name) for e in events] == [(e.kind, e.name) for e in expected_events]
    assert_allclose([e.value for e in events], [e.value for e in expected_events], 0, 1e-10)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_the_size_of_the_biases_changes_nothing(scale):
    model = pw.PLRNN.random(18, 1)
    plain, scaled = (
        pw.stability_regions(
            model.replace(h=s * model.h), ("W[0,1]", -1, 1), ("h[2]", -s, s), 1, 16, budget=0.02
        )
        for s in (1, scale)
    )
    assert plain.names == scaled.names != ()
    assert_array_equal(plain.count, scaled.count)
