import numpy as np
import pytest

import plrnn_widgets as pw


def by_qr(model, start, inputs, transient):
    orbit, basis, logs = model.orbit(start, len(inputs), inputs), np.eye(model.size), []
    for z, s in zip(orbit, inputs, strict=False):
        basis, r = np.linalg.qr(model.jacobian(z, s) @ basis)
        logs.append(np.log(np.abs(r.diagonal())))
    return np.sort(np.mean(logs[transient:], axis=0))[::-1]


def test_the_lozi_map():
    spectrum = pw.lyapunov_spectrum(pw.examples.lozi(), [0.1, 0.1], 10**6)
    np.testing.assert_allclose(spectrum, [0.470, -1.163], atol=0.002)
    assert sum(spectrum) == pytest.approx(np.log(0.5))
    assert spectrum.dimension == pytest.approx(1.404, abs=0.003)


def test_the_exponents_of_a_cycle_come_from_its_multipliers():
    model = pw.examples.overlapping_cycles()
    cycle = pw.find_cycles(model, 3)["RLL"]
    spectrum = pw.lyapunov_spectrum(model, cycle.points[0], 3000)
    np.testing.assert_allclose(spectrum, np.log(np.abs(cycle.multipliers)) / 3)


@pytest.mark.parametrize(
    "model",
    [
        pw.EchoStateNetwork.random(1, leak=0.5),
        pw.EchoStateNetwork.random(2, leak=0.5),
        pw.EchoStateNetwork.random(6, leak=0.5),
        pw.EchoStateNetwork.random(70, leak=0.5),
        pw.PLRNN.random(2, inputs=1),
        pw.ShallowPLRNN.random(3, 10, inputs=1),
        pw.PLRNN.random(70, inputs=1),
    ],
    ids=repr,
)
def test_driven_spectra_agree_with_plain_qr(model):
    inputs, start = np.random.default_rng(0).normal(size=(600, 1)), np.full(model.size, 0.1)
    expected = by_qr(model, start, inputs, 200)
    spectrum = pw.lyapunov_spectrum(model, start, inputs=inputs, transient=200)
    np.testing.assert_allclose(spectrum, expected, atol=0.01)
    assert sum(spectrum) == pytest.approx(expected.sum())
    largest = pw.lyapunov_spectrum(model, start, inputs=inputs, count=1, transient=200)
    np.testing.assert_allclose(largest, expected[:1], atol=0.01)


@pytest.mark.parametrize(("size", "gain"), [(5, 0.9), (12, 3), (40, 0.9), (40, 5)])
def test_rare_orthonormalising_keeps_the_smallest_exponents(size, gain):
    model = pw.EchoStateNetwork.random(size, spectral_radius=gain)
    inputs, start = np.random.default_rng(0).normal(size=(12, 1)), np.full(size, 0.1)
    basis, logs = np.linalg.qr(np.random.default_rng(0).normal(size=(size, size)).T)[0], 0
    for z, s in zip(model.orbit(start, 12, inputs), inputs, strict=False):
        basis, r = np.linalg.qr(model.jacobian(z, s) @ basis)
        logs += np.log(np.abs(r.diagonal())) / 12
    spectrum = pw.lyapunov_spectrum(model, start, inputs=inputs, transient=0)
    np.testing.assert_allclose(spectrum, -np.sort(-logs), atol=1e-4)


@pytest.mark.parametrize("size", [3, 30])
def test_a_sudden_contraction_is_not_taken_for_a_collapse(size):
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(size, size)))[0]
    last = rotation[:, -1:]
    model = pw.ShallowPLRNN(
        0.9 * np.eye(size), (1e-5 - 0.9) * last, last.T, np.zeros(size), [0], C=last
    )
    inputs = np.repeat([-1.0, 1e3], 100)
    on = model.form.arguments(model.orbit(-last[:, 0], 200, inputs)[:-1]) > 0
    spectrum = pw.lyapunov_spectrum(model, -last[:, 0], inputs=inputs, transient=0)
    expected = (size - on.mean()) * np.log(0.9) + on.mean() * np.log(1e-5)
    assert sum(spectrum) == pytest.approx(expected)


def test_a_large_singular_jacobian_gives_minus_infinity():
    A = np.random.default_rng(0).normal(size=(30, 30)) / 10
    A[:, :4] = 0
    spectrum = pw.lyapunov_spectrum(pw.PLRNN(A, np.zeros((30, 30)), np.ones(30)), np.ones(30), 5000)
    with np.errstate(divide="ignore"):
        expected = np.log(np.sort(np.abs(np.linalg.eigvals(A)))[::-1])
    np.testing.assert_allclose(spectrum, expected, atol=0.01)


def test_a_singular_jacobian_gives_minus_infinity():
    model = pw.PlanarMap(0.5, 0.5, 0, 0, 1, 0, 1, 0)
    assert list(pw.lyapunov_spectrum(model, [1, 1], 100)) == [pytest.approx(np.log(0.5)), -np.inf]


def test_a_collapse_during_the_transient_is_forgotten():
    spectrum = pw.lyapunov_spectrum(pw.SkewTentMap(0, 0.5, 1), -1, 100)
    assert spectrum.largest == pytest.approx(np.log(0.5))


@pytest.mark.parametrize("weight", [1e-150, 1e150])
def test_extreme_slopes(weight):
    model = pw.PLRNN([weight, weight], np.zeros((2, 2)), [0, 0])
    np.testing.assert_allclose(pw.lyapunov_spectrum(model, [0, 0], 50), np.log(weight))


def test_round_slopes_do_not_collapse_a_chaotic_orbit():
    spectrum = pw.lyapunov_spectrum(pw.SkewTentMap(1, -2, 1), 0.123, 100_000)
    assert spectrum.largest == pytest.approx(2 / 3 * np.log(2), abs=0.01)


def test_a_start_exactly_on_a_repeller_stays_there():
    assert pw.lyapunov_spectrum(pw.SkewTentMap(0, 2, -1), 1).largest == pytest.approx(np.log(2))


def test_a_diverging_orbit_is_reported():
    spectrum = pw.lyapunov_spectrum(pw.examples.lozi(), [100, 100])
    assert spectrum.diverged
    assert repr(spectrum) == "LyapunovSpectrum(the orbit diverged)"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"start": [1]}, "2 entries"),
        ({"steps": 0}, "steps"),
        ({"steps": 10**12}, "steps"),
        ({"count": 3}, "from 1 to 2"),
        ({"steps": 10, "transient": 10}, "from 0 to 9"),
        ({"inputs": [1, 2]}, "no input matrix"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        pw.lyapunov_spectrum(pw.examples.lozi(), **{"start": [0, 0]} | arguments)


@pytest.mark.parametrize("size", [1, 2, 3, 70])
def test_growth_that_does_not_overflow_is_divergence(size):
    model = pw.PLRNN([1.05] + [0.5] * (size - 1), np.full((size, size), 1e-9), np.ones(size))
    assert pw.lyapunov_spectrum(model, np.ones(size), 1000, count=1).diverged


@pytest.mark.parametrize(("start", "push"), [(1e30, 0), (0, 1e30)])
def test_a_large_start_or_input_is_no_divergence(start, push):
    model = pw.PLRNN([0.99], [[0]], [1], C=[[1]])
    spectrum = pw.lyapunov_spectrum(model, start, inputs=np.full(500, push))
    assert spectrum.largest == pytest.approx(np.log(0.99))


@pytest.mark.parametrize("start", [[0, 0, 0], [0, 0, 1], [-0.2, -0.3, 0.5]])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_singular_step_in_the_transient_hides_no_exponent(start, count):
    W = [[-1.8, -1.8, 0], [1.8, 1.8, 0], [0, 0, 0.5]]  # x' = 1 − 1.8 |x| beside a decaying unit
    spectrum = pw.lyapunov_spectrum(pw.PLRNN([0, 0, 0], W, [1, -1, 1]), start, count=count)
    np.testing.assert_allclose(spectrum[:2], np.log([1.8, 0.5])[:count])
