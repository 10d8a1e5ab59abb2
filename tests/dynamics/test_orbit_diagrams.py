from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import plrnn_widgets as pw
from plrnn_widgets.dynamics.attractors import find_attractors
from plrnn_widgets.dynamics.sweeps import Sweep


def periods_at_each_value(diagram):
    return [diagram.periods[diagram.index == i].tolist() for i in range(len(diagram.values))]


def test_the_skew_tent_map_against_its_closed_forms():
    values = np.linspace(-4.9, 0.9, 30) + 0.01
    diagram = pw.orbit_diagram(pw.examples.skew_tent(), "a_r", values)
    assert diagram.periods.tolist() == np.where(values < -1, 2, 1).tolist()
    highest = np.where(values < -1, 1.2 / (1 - 0.2 * values), 1 / (1 - values))
    np.testing.assert_allclose(diagram.orbits.max(axis=1), highest, atol=1e-6)
    exponents = np.where(values < -1, np.log(0.2 * abs(values)) / 2, np.log(abs(values)))
    np.testing.assert_allclose(diagram.lyapunov, exponents, atol=1e-9)


def test_a_multiple_attractor_bifurcation():
    values = np.linspace(-1, 1, 400)
    diagram = pw.orbit_diagram(pw.examples.fixed_point_and_three_cycle(), "h1", values)
    assert periods_at_each_value(diagram) == [[1]] * 200 + [[1, 3]] * 200


def test_an_attractor_is_carried_to_values_where_no_start_reaches_it():
    model, values = pw.examples.echo_network().with_input([0, 0]), np.linspace(-0.5, 0.5, 301)
    diagram = pw.orbit_diagram(model, "s[1]", values, starts=[[0, 0.01]], unit=1)
    fold = 0.3622443
    assert diagram.count.tolist() == np.where(np.abs(values) < fold, 2, 1).tolist()


def test_every_stable_cycle_of_the_complete_search_is_shown():
    model, values = pw.examples.overlapping_cycles(), np.linspace(-3.4, -2.4, 200)
    shown = periods_at_each_value(pw.orbit_diagram(model, "a_r", values))
    for value, periods in list(zip(values, shown, strict=True))[::5]:
        stable = pw.find_cycles(model.replace(a_r=value), 8).stable
        assert {c.period for c in stable if c.spectral_radius < 0.99} <= set(periods)
        assert set(periods) <= {0, *(cycle.period for cycle in stable)}


def test_any_parameter_of_any_model(random_model):
    model = random_model(1)
    for address in model.addresses()[::4]:
        values = model[address] - np.array([0.02, 0, 0.01])
        diagram = pw.orbit_diagram(model, address, values, unit=model.size - 1)
        for row in np.flatnonzero(diagram.periods):
            reached = find_attractors(model.replace({address: diagram.parameter[row]}))
            misses = [np.abs(each.points[:, -1] - diagram.orbits[row, 0]).min() for each in reached]
            attractor = reached[np.argmin(misses)]
            assert min(misses) < 1e-5
            assert attractor.period == diagram.periods[row]
            assert attractor.lyapunov == pytest.approx(diagram.exponents[row], abs=0.01)
        assert ((diagram.count > 0) | diagram.diverged).all()


@pytest.mark.parametrize("address", ["W[0,1]", "bias"])
def test_a_large_network(address):
    model = pw.EchoStateNetwork.random(70, spectral_radius=0.5).replace(bias=0.1)
    diagram = pw.orbit_diagram(model, address, [-0.3, 0.3], 100, starts=2)
    assert diagram.periods.tolist() == [1, 1]
    for value, orbit, exponent in zip(
        diagram.values, diagram.orbits, diagram.exponents, strict=True
    ):
        point = find_attractors(model.replace({address: value}), 2)[0]
        assert orbit[0] == pytest.approx(point.points[0, 0])
        assert exponent == pytest.approx(point.lyapunov, abs=0.01)


def test_chaos_is_one_row_with_a_positive_exponent():
    diagram = pw.orbit_diagram(pw.examples.lozi(), "h1", np.linspace(1, 2, 50), keep=30)
    assert diagram.orbits.shape == (50, 30)
    assert not diagram.periods.any()
    assert diagram.lyapunov.mean() == pytest.approx(0.47, abs=0.01)


def test_divergence_leaves_a_gap():
    diagram = pw.orbit_diagram(pw.examples.skew_tent(), "a_r", [0.5, 1, 1.0005, 2])
    assert diagram.count.tolist() == [1, 0, 0, 0]
    assert diagram.diverged[[0, 3]].tolist() == [False, True]
    assert np.isnan(diagram.lyapunov[1:]).all()
    assert pw.orbit_diagram(pw.examples.skew_tent(), "a_r", [2]).to_frame().empty


def test_each_point_of_a_cycle_is_drawn_once():
    frame = pw.orbit_diagram(pw.examples.skew_tent(), "a_r", [-2, 0.5], unit=[7]).to_frame()
    assert frame["a_r"].tolist() == [-2, -2, 0.5]
    np.testing.assert_allclose(sorted(frame["z"]), [-5, 6, 14])


def test_threads_and_executors_change_nothing(monkeypatch):
    arguments = pw.examples.lozi(), "a_r", np.linspace(-1.7, -0.6, 600)
    monkeypatch.setenv("PLRNN_WIDGETS_THREADS", "1")
    alone = pw.orbit_diagram(*arguments)
    with ThreadPoolExecutor(3) as executor:
        assert (pw.orbit_diagram(*arguments, executor=executor).orbits == alone.orbits).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"address": "a"}, "valid ones are a_l"),
        ({"values": []}, "at least 1"),
        ({"values": [np.nan]}, "finite"),
        ({"keep": 10**9}, "may hold"),
        ({"unit": 2}, "from 0 to 1"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        pw.orbit_diagram(pw.examples.lozi(), **{"address": "a_r", "values": [1]} | arguments)


def test_a_slow_pitchfork_has_one_attractor_and_then_two():
    values = np.append(np.linspace(0.5, 1.5, 200), 1)
    diagram = pw.orbit_diagram(pw.EchoStateNetwork([[1.0]], [[1.0]], 0.1), "W[0,0]", values)
    assert periods_at_each_value(diagram) == [[1, 1] if value > 1 else [1] for value in values]


@pytest.mark.parametrize("slope", [-0.9999, -0.999999, 0.9999])
def test_a_slowly_attracting_fixed_point_is_solved_for(slope):
    diagram = pw.orbit_diagram(pw.examples.skew_tent(), "a_r", [slope])
    assert diagram.periods.tolist() == [1]
    np.testing.assert_allclose(diagram.orbits, 1 / (1 - slope))
    np.testing.assert_allclose(diagram.exponents, np.log(abs(slope)), atol=1e-12)


def test_a_slow_focus_is_a_point_and_an_invariant_circle_stays():
    turn = np.array([[np.cos(1), -np.sin(1)], [np.sin(1), np.cos(1)]])
    for gain, periods in (0.9999, [1]), (1.02, [0]), (1.1, [0]):
        model = pw.EchoStateNetwork(gain * turn, [[1.0], [1.0]], 1.0)
        assert pw.orbit_diagram(model, "W[0,0]", [model["W[0,0]"]]).periods.tolist() == periods


def test_invariant_circles_that_turn_slowly_leave_no_gap():
    model = pw.EchoStateNetwork.random(10, spectral_radius=1.4)
    assert pw.orbit_diagram(model, "W[0,1]", np.linspace(-2, 2, 300)).count.min() == 1


def test_a_slow_flip_around_a_cycle_is_that_cycle():
    diagram = pw.orbit_diagram(pw.examples.lozi(), "a_r", [-1.32302], starts=[[0.88, -0.16]])
    cycle = pw.find_cycles(pw.examples.lozi().replace(a_r=-1.32302), 2)["RL"]
    assert diagram.periods.tolist() == [2]
    np.testing.assert_allclose(np.sort(diagram.orbits[0, :2]), np.sort(cycle.points[:, 0]))


@pytest.mark.parametrize("count", [1, 7, 13])
def test_a_sweep_has_the_orbits_and_exponents_of_its_models(random_model, count):
    model, generator = random_model(2), np.random.default_rng(count)
    for address in model.addresses()[1::5]:
        values = model[address] - generator.uniform(0, 0.05, count)
        starts, sweep = generator.normal(size=(model.size, count)), Sweep.of(model, address, values)
        history = sweep.record(values, starts.copy(), 9, np.eye(model.size))
        exponents = sweep.exponents(values, starts.copy(), 16)
        for lane, value in enumerate(values):
            each = model.replace({address: value})
            orbit = each.orbit(starts[:, lane], 79)
            np.testing.assert_allclose(history[..., lane], orbit[1:10], atol=1e-9)
            tangent, lengths = np.cos(1.0 + np.arange(model.size) ** 2), []
            for jacobian in each.jacobian(orbit):
                lengths.append(np.abs(tangent := jacobian @ tangent).sum())
            assert exponents[lane] == pytest.approx(np.log(lengths[79] / lengths[63]) / 16)


def test_the_orbits_follow_the_transient_from_a_given_start():
    model = pw.examples.lozi()
    diagram = pw.orbit_diagram(model, "a_r", [-1.7], 7, 20, starts=[[0.1, 0.1]])
    np.testing.assert_allclose(diagram.orbits[0], model.orbit([0.1, 0.1], 27)[8:, 0], atol=1e-7)


@pytest.mark.parametrize("idle", [0, 40])
def test_chaos_that_leaks_onto_a_fixed_point_is_no_attractor(idle):
    """A tent of slope 2 + ε on [0, 1] spills about ε / 2 a step onto a fixed point below."""

    def diagram(slope):
        W1, W2 = np.full((1 + idle, 3), 0.01), np.tile(np.eye(1, 1 + idle), (3, 1))
        W1[0] = 0, -2 * slope, slope
        h1 = -slope * np.eye(1 + idle)[0]
        model = pw.ShallowPLRNN(np.r_[0, [0.5] * idle], W1, W2, h1, [0, -0.5, 1])
        starts = np.linspace(-0.45, 0.9, 8)[:, None] * np.ones(1 + idle)
        return pw.orbit_diagram(model, "h2[0]", np.linspace(0, 1, 20), starts=starts)

    assert sorted(diagram(1.99).periods) == [0] * 20 + [1] * 20
    assert diagram(2.001).periods.tolist() == [1] * 20


def test_two_circles_that_differ_in_one_unit_are_two_rows():
    model = pw.EchoStateNetwork([[1.03, -1, 0], [1, 1, 0], [0, 0, 2]], np.zeros((3, 1)))
    assert (pw.orbit_diagram(model, "W[0,0]", np.linspace(1.01, 1.05, 10)).count == 2).all()


@pytest.mark.parametrize("leak", [0.03, 0.01, 0.003])
def test_a_slow_oscillator_is_one_row(leak):
    model = pw.EchoStateNetwork([[1.5, -1], [1, 1.5]], np.zeros((2, 1)), leak)
    assert (pw.orbit_diagram(model, "W[0,0]", np.linspace(1.5, 1.51, 10)).count == 1).all()


@pytest.mark.parametrize("seed", range(6))
def test_a_contraction_onto_the_origin_up_to_rounding(seed):
    W, eye = np.random.default_rng(seed).normal(size=(3, 3)), np.eye(3)
    W *= 0.24 / np.linalg.norm(W, 2)
    clipping = np.hstack([W, -W]), np.vstack([eye, eye]), -W.sum(axis=1), np.repeat([1, -1], 3)
    model = pw.ShallowPLRNN(np.full(3, 0.7), *clipping)
    assert pw.orbit_diagram(model, "A[0]", np.linspace(0.69, 0.7, 10)).periods.tolist() == [1] * 10
