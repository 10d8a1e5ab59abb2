import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose

import plrnn_widgets as pw
from plrnn_widgets.dynamics.bifurcations import bifurcations_along


def summary(events):
    return [(event.kind, event.name, event.change) for event in events]


def assert_agrees_with_a_dense_scan(events, model_at, low, high, count=40):
    """Between the events and on a grid, the branches are the cycles of a complete search."""
    values = np.unique([low, high, *(event.value for event in events)])
    between = ((values[1:] + values[:-1]) / 2)[np.diff(values) > 1e-6]
    for value in [
        *between[:: 1 + len(between) // count],
        *np.linspace(low + 1e-3, high - 2e-3, count),
    ]:
        cycles = pw.find_cycles(model_at(value), events.max_period, "complete")
        branches = (branch for branch in events.branches if branch.low < value < branch.high)
        assert {(b.name, b.stable) for b in branches} == {(c.name, c.stable) for c in cycles}


def test_skew_tent_map():
    model = pw.examples.skew_tent().replace(a_l=0.3)
    events = pw.find_bifurcations(model, "a_r", -4, 2, max_period=2)
    assert summary(events) == [
        ("DFB", "RL", "gains stability"),
        ("DFB", "R", "gains stability"),
        ("BCB", "RL", "vanishes"),
        ("DTB", "R", "vanishes"),
    ]
    assert_allclose([event.value for event in events], [-1 / 0.3, -1, -1, 1], rtol=0, atol=1e-10)
    assert events[1].value == events[2].value
    assert [cycle.name for cycle in events[1].before] == ["R", "RL"]
    assert [cycle.name for cycle in events[1].after] == ["R"]
    assert events[0].cycle.multipliers[0] == pytest.approx(-1, abs=1e-5)
    assert events.to_frame().transition.tolist() == ["none → RL", "RL → R", "RL → R", "R → none"]
    assert not any(event.multiple_attractor for event in events)


@pytest.mark.parametrize(
    ("model", "transition"),
    [
        (pw.examples.two_and_three_cycle(), "L → RL + RLL"),  # (61)
        (pw.examples.fixed_point_and_three_cycle(), "L → R + RLL"),  # (62)
    ],
)
def test_multiple_attractor_bifurcations(model, transition):
    events = pw.find_bifurcations(model, "h1", -1, 0.7)
    assert {(event.value, event.kind, event.transition) for event in events} == {
        (0, "BCB", transition)
    }
    assert events[0].multiple_attractor
    assert len(events) == len(events[0].before) + len(events[0].after)


def test_centre_bifurcation():
    (event,) = pw.find_bifurcations(pw.examples.two_and_three_cycle(), "a_r", -1.5, 0, 1)
    assert (event.kind, event.change) == ("CB", "loses stability")
    assert event.value == pytest.approx((1 - 0.9 * 1.54) / 0.3, abs=1e-10)


def test_a_neutral_saddle_is_no_centre():
    assert not pw.find_bifurcations(pw.PlanarMap(0, 3, 0, -1, 1, 0, -1, 0), "b_r", -1.5, -0.5, 1)


def test_only_a_complex_pair_makes_a_centre_in_a_network():
    """The pair has |λ|² = 0.25 − 0.8 b, and as it turns real, passes products of 1 with λ = 3."""
    A = [[0.5, 0.8, 0], [0, 0.5, 0], [0, 0, 3]]
    model = pw.ShallowPLRNN(A, np.zeros((3, 1)), np.zeros((1, 3)), np.ones(3), [1])
    (event,) = pw.find_bifurcations(model, "A[1,0]", -2, 0.3, 1)
    assert (event.kind, event.states) == ("CB", (3, 1))
    assert event.value == pytest.approx(-0.9375, abs=1e-10)


def test_passing_through_a_border_leaves_the_attractors_alone():
    events = pw.find_bifurcations(pw.PLRNN([0.5, 0.5], [[0, 0.1], [0.1, 0]], [1, 0]), "h[1]", -1, 1)
    assert summary(events) == [("BCB", "11", "appears"), ("BCB", "10", "vanishes")]
    assert events[0].value == pytest.approx(-0.2, abs=1e-10)
    assert not events[0].changes_attractors


@pytest.mark.parametrize("seed", range(8))
def test_planar_events_agree_with_a_dense_scan(seed):
    model = pw.PlanarMap(*np.random.default_rng(seed).uniform(-1.5, 1.5, 8))
    name = model.parameter_names[seed]
    events = pw.find_bifurcations(model, name, -3, 3, max_period=6)
    assert_agrees_with_a_dense_scan(events, lambda value: model.replace({name: value}), -3, 3)


@pytest.mark.parametrize("seed", range(2))
def test_events_of_every_class_agree_with_a_dense_scan(random_relu_model, seed):
    model = random_relu_model(seed)
    name = model.addresses()[0]
    events = pw.find_bifurcations(model, name, -2.5, 1.5, max_period=2, budget=0.05)
    assert_agrees_with_a_dense_scan(
        events, lambda value: model.replace({name: value}), -2.5, 1.5, 15
    )


def test_network_events_are_located_to_1e_9():
    generator = np.random.default_rng(1)
    model = pw.PLRNN(generator.uniform(-0.5, 0.5, 3), generator.normal(size=(3, 3)), [1, 0.3, -0.4])
    events = pw.find_bifurcations(model, "W[0,0]", -4, 1, max_period=4, budget=0.1)
    assert {"BCB", "DTB", "DFB"} <= {event.kind for event in events}
    for event in events:
        sides = {"W[0,0]": event.value + np.array([-1e-9, 1e-9])}
        exists = pw.existence_region(model, event.itinerary, sides)
        stable = pw.stability_region(model, event.itinerary, sides)
        assert exists.tolist() == [event.change != "appears", event.change != "vanishes"]
        assert stable.sum() == event.involves_attractor
    assert_agrees_with_a_dense_scan(events, lambda v: model.replace({"W[0,0]": v}), -4, 1)


def test_a_small_network_has_every_itinerary_followed():
    model = pw.PLRNN([-0.75, 0.25], [[0.5, -1.5], [1.5, -1]], [-1, -1])
    events = pw.find_bifurcations(model, "W[0,0]", -3, 3)
    assert events.complete_up_to == 4
    assert_agrees_with_a_dense_scan(events, lambda v: model.replace({"W[0,0]": v}), -3, 3)
    assert (
        pw.find_bifurcations(pw.PLRNN.random(12), "h[0]", 0, 0.1, budget=0.01).complete_up_to == 0
    )


def test_two_events_much_closer_than_the_grid():
    """RL² is stable for a_r from −1/a_l² to −1 − 1/a_l, a window that closes at the golden mean."""
    a_l = (5**0.5 - 1) / 2 - 1e-7
    events = pw.find_bifurcations(pw.SkewTentMap(a_l, 0, 1), "a_r", -1e4, 1e4, 3)
    values = [event.value for event in events if event.name == "RLL"]
    assert_allclose(values, [-1 / a_l**2, -1 - 1 / a_l], rtol=0, atol=1e-10)


def test_a_function_that_dips_below_zero_between_grid_points():
    """RL has P(1) = 1 − a_l a_r, and on this path a_l a_r only just passes 1."""
    ends = pw.SkewTentMap(-0.3, -1.7 - 1e-8, 1), pw.SkewTentMap(-1.9, -0.1 - 1e-8, 1)
    events = [event for event in bifurcations_along(ends, 2) if event.name == "RL"]
    assert [event.kind for event in events if event.kind == "DTB"] == ["DTB", "DTB"]


@pytest.mark.parametrize("scale", [1e-150, 1e-6, 1e6, 1e150])
def test_events_scale_with_the_biases(scale):
    model = pw.examples.two_and_three_cycle().replace(h2=0.7 * scale)
    events = pw.find_bifurcations(model, "h1", -2 * scale, 3 * scale)
    assert {event.transition for event in events} == {"L → RL + RLL"}
    assert events[0].value == pytest.approx(-0.9 * scale, rel=1e-9, abs=0)


def test_a_cycle_that_stays_on_a_border_is_judged_by_the_map():
    stable, unstable = pw.find_bifurcations(pw.SkewTentMap(0.5, 0, 0), "a_r", 0, 1.7).branches
    assert (stable.stable, unstable.stable) == (True, False)
    assert stable.high == pytest.approx(1, abs=1e-3)


def test_a_continuum_at_a_sample_is_not_followed_as_a_longer_cycle():
    model = pw.PLRNN([0.5, 0.5], np.zeros((2, 2)), [1, 1])
    events = pw.find_bifurcations(model, "A[0]", -1, 0, max_period=2)
    assert [branch.name for branch in events.branches] == ["11"]


def test_branches_give_the_exact_points():
    events = pw.find_bifurcations(pw.examples.skew_tent(), "a_r", -3, 0, max_period=2)
    a_r = np.array([-3, -2, -1.5])
    expected = np.c_[np.full(3, 1.2), 1 + a_r] / (1 - 0.2 * a_r[:, None])
    assert_allclose(events.branches[-1].points(a_r)[..., 0], expected)


def test_a_path_through_many_models():
    generator = np.random.default_rng(2)
    W = np.cumsum(0.4 * generator.normal(size=(31, 2, 2)), axis=0)
    models = [pw.PLRNN([0.3, -0.2], weights, [1, -0.5]) for weights in W]

    def model_at(value):
        index, fraction = divmod(value / 10, 1)
        return models[0].replace(W=W[int(index)] * (1 - fraction) + W[int(index) + 1] * fraction)

    events = bifurcations_along(models, 3, values=10 * np.arange(31), budget=0.05)
    assert len(events) > 5
    assert_agrees_with_a_dense_scan(events, model_at, 0, 300)


def test_an_event_exactly_at_a_model_counts_once():
    models = [pw.examples.skew_tent(a_r) for a_r in (0, 0, -1, -2)]
    assert [(e.kind, e.value) for e in bifurcations_along(models, 2)] == [("DFB", 2), ("BCB", 2)]
    assert not bifurcations_along(models[:1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: pw.find_bifurcations(m, "a_r", 1, 1), "low < high"),
        (lambda m: pw.find_bifurcations(m, "a_r", 0, np.inf), "finite"),
        (lambda m: pw.find_bifurcations(m, "w", 0, 1), "a_l, a_r, h"),
        (lambda m: pw.find_bifurcations(m, "h", 0, 1, 10**4), "max_period"),
        (lambda m: pw.find_bifurcations(pw.examples.echo_network(), "leak", 0, 1), "piecewise"),
        (lambda m: bifurcations_along([m, pw.examples.lozi()]), "one \\(size"),
        (lambda m: bifurcations_along([m, m], values=[1, 0]), "low < high"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call(pw.examples.skew_tent())


@pytest.mark.parametrize(
    ("complete", "remark"), [(4, ""), (2, ", complete up to 2"), (0, ", heuristic")]
)
def test_the_repr_admits_an_incomplete_search(complete, remark):
    found = pw.find_bifurcations(pw.examples.skew_tent(), "a_r", 0, 0.5)
    text = repr(dataclasses.replace(found, complete_up_to=complete))
    assert text == f"Bifurcations(0 events up to period 4, 0 of attractors{remark})"


@pytest.mark.parametrize("dt", [1e-1, 1e-2, 1e-3, 1e-4])
def test_a_fixed_point_escapes_at_any_euler_step(dt):
    a, W = np.array([0.03, 0.09]), np.array([[0.52, -1.14], [0.73, 1.68]])
    model = pw.PLRNN(1 - dt * (1 - a), dt * W, dt * np.array([-1.52, -2.47]))
    events = pw.find_bifurcations(model, "W[1,1]", -3 * dt, 2 * dt, 1)
    assert [e.kind for e in events if np.isclose(e.value / dt, 1 - a[1])] == ["DTB"]


@pytest.mark.parametrize("factor", [1e-7, 1e3, 1e7])
def test_the_unit_of_one_state_changes_no_event(factor):
    W, h = np.array([[0.36, -1.43], [1, 0.49]]), np.array([-0.54, 0.58])
    plain, rescaled = (
        pw.find_bifurcations(pw.PLRNN([0.22, 0.83], s[:, None] * W / s, h * s), "W[1,1]", -3, 1, 2)
        for s in np.array([[1, 1], [factor, 1]])
    )
    assert summary(rescaled) == summary(plain) != []
    assert_allclose([e.value for e in rescaled], [e.value for e in plain], atol=1e-9)
