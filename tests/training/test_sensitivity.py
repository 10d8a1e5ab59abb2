import numpy as np
import pytest

import plrnn_widgets as pw
from plrnn_widgets.dynamics.solving import polish_cycle
from plrnn_widgets.training import adjoints, cycle_sensitivity, forcing_bound, orbit_sensitivity


@pytest.mark.parametrize(
    ("a", "steps", "expected"),
    [
        (0.9, 100, 99.9678311946806),
        (0.9, 1000, 100.00000000000003),
        (0.99, 100, 2642.380210770436),
        (0.99, 1000, 9995.20755546418),
        (1.0, 100, 4950.0),
        (1.0, 1000, 499500.0),
    ],
)
def test_a_finite_horizon_stays_finite_at_a_dtb(a, steps, expected):
    sensitivity = orbit_sensitivity(pw.PLRNN([a], [[0]], [1]), 0, steps)
    assert sensitivity["A[0]"] == pytest.approx([expected], rel=1e-12)


@pytest.mark.parametrize(("a", "expected"), [(0.9, 100), (0.99, 10_000)])
def test_the_fixed_point_blows_up_towards_a_dtb(a, expected):
    model = pw.PLRNN([a], [[0]], [1])
    assert cycle_sensitivity(model, pw.find_cycles(model, 1)[0])["A"] == pytest.approx(expected)


def test_only_some_entries_vanish_at_the_bcb_of_a_fixed_point():
    sensitivity = cycle_sensitivity(pw.PLRNN([0.5, 0.5], [[0, -0.25], [0.25, 0]], [0.5, 1]), "11")
    expected = {
        "A[0]": [0, 0],
        "A[1]": [-1.6, 3.2],
        "W[0,0]": [0, 0],
        "W[0,1]": [3.2, 1.6],
        "W[1,0]": [0, 0],
        "W[1,1]": [-1.6, 3.2],
        "h[0]": [1.6, 0.8],
        "h[1]": [-0.8, 1.6],
    }
    np.testing.assert_allclose(sensitivity.points, [[0, 2]], atol=1e-14)
    np.testing.assert_allclose(
        sensitivity.to_frame().loc[list(expected)], list(expected.values()), atol=1e-14
    )


def test_not_even_those_vanish_at_the_bcb_of_a_two_cycle():
    sensitivity = cycle_sensitivity(pw.PLRNN([0.2], [[-1.2]], [1]), "LR")
    first = [sensitivity[address][0, 0] for address in ("A[0]", "W[0,0]", "h[0]")]
    assert first == pytest.approx([5 / 6, 5 / 6, 0])


def differences(model, address, measure):
    up, down = (measure(model.replace({address: model[address] + h})) for h in (1e-7, -1e-7))
    return (up - down) / 2e-7


@pytest.mark.parametrize("steps", [1, 4, 6])
def test_orbits_of_every_class_match_finite_differences(random_model, steps):
    model, normal = random_model(3), np.random.default_rng(0).normal
    start, inputs = normal(size=model.size), normal(size=(steps, 2)) if model.n_inputs else None
    sensitivity = orbit_sensitivity(model, start, steps, inputs)
    for address in model.addresses():
        expected = differences(model, address, lambda m: m.orbit(start, steps, inputs)[-1])
        np.testing.assert_allclose(sensitivity[address], expected, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(
    "model",
    [pw.examples.two_and_three_cycle(), pw.examples.echo_network().with_input([0.25, 0.05])],
)
def test_cycles_match_finite_differences(model):
    cycles = pw.find_cycles(model, 3)
    assert len(cycles) >= 3
    for cycle in cycles:
        sensitivity = cycle_sensitivity(model, cycle)
        for address in model.addresses():
            expected = differences(
                model, address, lambda m, c=cycle: polish_cycle(m, c.points).points
            )
            np.testing.assert_allclose(sensitivity[address], expected, rtol=1e-4, atol=1e-5)


def test_cycles_that_are_not_there_are_refused():
    tent = pw.examples.skew_tent()
    with pytest.raises(ValueError, match="exists"):
        cycle_sensitivity(tent, "L")
    with pytest.raises(ValueError, match="multiplier of 1"):
        cycle_sensitivity(tent.replace(a_r=1), "R")
    with pytest.raises(ValueError, match="this model"):
        cycle_sensitivity(tent.replace(h=2), pw.find_cycles(tent, 1)[0])


def test_no_forced_jacobian_expands_at_the_bound(random_model):
    for seed in range(5):
        model = random_model(seed)
        jacobians = model.jacobian(np.random.default_rng(seed).normal(size=(50, model.size)))
        largest = np.linalg.norm(jacobians, 2, axis=(1, 2)).max()
        assert (1 - forcing_bound(model)) * largest <= 1 + 1e-12


def test_the_bound_in_closed_form():
    assert forcing_bound(pw.PLRNN([2], [[0]], [1])) == 0.5
    assert forcing_bound(pw.PLRNN([2], [[0]], [1]), forcing_interval=3) == 0.875
    assert forcing_bound(pw.PLRNN([0], [[0]], [1])) == 0


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
@pytest.mark.parametrize("hidden", [1, 3, 40])
def test_the_bound_uses_spectral_norms_at_any_scale(hidden, unit):
    model = pw.ShallowPLRNN.random(5, hidden)
    A, W1, W2 = (np.linalg.norm(matrix, 2) for matrix in model.form[:3])
    scaled = model.replace(W1=50 * unit * model.W1, W2=model.W2 / unit)
    assert forcing_bound(scaled) == pytest.approx(1 - 1 / (A + 50 * W1 * W2), rel=1e-12)


@pytest.mark.parametrize(
    "model",
    [
        pw.PLRNN.random(19, inputs=2),
        pw.ShallowPLRNN.random(9, 30, inputs=2),
        pw.AlmostLinearRNN.random(17, 9, inputs=2),
        pw.EchoStateNetwork.random(11, inputs=2, leak=0.1),
    ],
    ids=repr,
)
@pytest.mark.parametrize("work", [10**7, 20_000], ids=["whole", "in parts"])
def test_long_orbits_of_more_units_than_lanes(model, work, monkeypatch):
    monkeypatch.setattr(adjoints, "_WORK_PER_BLOCK", work)
    normal = np.random.default_rng(0).normal
    start, inputs = normal(size=model.size), 0.1 * normal(size=(70, 2))
    sensitivity = orbit_sensitivity(model, start, 70, inputs)
    for name, value in model.parameters.items():
        direction = normal(size=np.shape(value))
        up, down = (model.replace({name: value + h * direction}) for h in (1e-8, -1e-8))
        expected = (up.orbit(start, 70, inputs)[-1] - down.orbit(start, 70, inputs)[-1]) / 2e-8
        found = np.tensordot(sensitivity[name], direction, direction.ndim)
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def test_no_steps_depend_on_nothing():
    assert not orbit_sensitivity(pw.PLRNN.random(3), [1, 2, 3], 0)["W"].any()


@pytest.mark.parametrize("n_relu", [0, 1, 3])
def test_the_same_shapes_with_another_number_of_relus(n_relu):
    orbit_sensitivity(pw.AlmostLinearRNN.random(3, 2), [0, 0, 0], 1)
    model, start = pw.AlmostLinearRNN.random(3, n_relu), [-1, 1, -1]
    sensitivity = orbit_sensitivity(model, start, 4)
    for address in model.addresses():
        expected = differences(model, address, lambda m: m.orbit(start, 4)[-1])
        np.testing.assert_allclose(sensitivity[address], expected, atol=1e-7)
