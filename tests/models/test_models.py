import pickle

import numba
import numpy as np
import pytest
import scipy.sparse

import plrnn_widgets as pw
from plrnn_widgets.models.stepping import step_block, tanh


def relu(x):
    return np.maximum(x, 0)


def defining_equation(m, z, s):
    match m:
        case pw.PLRNN():
            return m.A * z + m.W @ relu(z) + m.h + m.C @ s
        case pw.ShallowPLRNN():
            hidden = relu(m.W2 @ z + m.h2) - m.clipped * relu(m.W2 @ z)
            return m.A * z + m.W1 @ hidden + m.h1 + m.C @ s
        case pw.DendriticPLRNN():
            bases = relu(z[:, None] - m.thresholds) - m.clipped * relu(z[:, None])
            return m.A * z + m.W @ bases @ m.slopes + m.h + m.C @ s
        case pw.AlmostLinearRNN():
            passed = np.append(z[: -m.n_relu], relu(z[-m.n_relu :]))
            return m.A * z + m.W @ passed + m.h + m.C @ s
        case pw.PlanarMap():
            a, b = (m.a_r, m.b_r) if z[0] > 0 else (m.a_l, m.b_l)
            return np.array([[a, m.c], [b, m.d]]) @ z + [m.h1, m.h2]
        case pw.SkewTentMap():
            return (m.a_r if z[0] > 0 else m.a_l) * z + m.h
    return (1 - m.leak) * z + m.leak * np.tanh(m.W @ z + m.W_in @ s + m.bias)


@pytest.mark.parametrize("seed", range(3))
def test_orbits_follow_the_defining_equation(random_model, seed):
    model, rng = random_model(seed), np.random.default_rng(seed)
    inputs = rng.normal(size=(6, model.n_inputs))
    orbits = model.orbit(rng.normal(size=(4, model.size)), 6, inputs if model.n_inputs else None)
    for t, start in np.ndindex(6, 4):
        expected = defining_equation(model, orbits[t, start], inputs[t])
        np.testing.assert_allclose(orbits[t + 1, start], expected, atol=1e-13)


def test_a_block_steps_like_single_states(random_model):
    model = random_model(0)
    signals = np.zeros((model.wiring.signals, 40))
    signals[: model.size] = np.random.default_rng(0).normal(size=(model.size, 40))
    expected = model.step(signals[: model.size, :37].T)
    numba.njit(lambda *arguments: step_block(*arguments))(model.wiring, signals, 37)
    np.testing.assert_allclose(signals[: model.size, :37].T, expected, atol=1e-14)


def test_jacobian_matches_finite_differences(random_model):
    model = random_model(1)
    z, shifts = np.random.default_rng(1).normal(size=model.size), 1e-6 * np.eye(model.size)
    slopes = (model.step(z + shifts) - model.step(z - shifts)).T / 2e-6
    np.testing.assert_allclose(model.jacobian(z), slopes, atol=1e-8)


def test_the_form_is_affine_in_each_number(random_model):
    model = random_model(2)
    for address in model.addresses():
        zero, one, other = (model.form_with({address: value})[:-1] for value in (0, 1, 0.3))
        for at_zero, at_one, actual in zip(zero, one, other, strict=True):
            np.testing.assert_allclose(0.7 * at_zero + 0.3 * at_one, actual, atol=1e-15)


def test_models_are_immutable_values(random_model):
    model = random_model(0)
    assert len({model, pickle.loads(pickle.dumps(model)), random_model(0), random_model(1)}) == 2
    address = model.addresses()[0]
    assert model.replace({address: 0.125})[address] == 0.125
    assert model == random_model(0)
    with pytest.raises(ValueError, match="read-only"):
        model.form.A[0, 0] = 1


def test_tanh_is_accurate_to_rounding():
    x = np.concatenate([np.linspace(-25, 25, 5001), np.geomspace(1e-300, 1e300, 601)])
    np.testing.assert_allclose([tanh(value) for value in x], np.tanh(x), rtol=2e-15)


@pytest.mark.parametrize("model", [pw.PLRNN.random(3, inputs=2), pw.examples.echo_network()])
def test_a_held_input_is_a_parameter(model):
    z, held = np.linspace(-1, 1, model.size), model.with_input([0.5, 0]).replace({"s[1]": -2})
    np.testing.assert_allclose(held.step(z), model.step(z, [0.5, -2]))
    np.testing.assert_allclose(held.jacobian(z), model.jacobian(z, [0.5, -2]))
    assert held.with_input(None) == model


def test_any_kind_of_array_gives_the_same_model():
    W = np.array([[0, 2], [1, 0]])
    for given in (
        W.tolist(),
        W.astype(np.float32),
        np.asfortranarray(W),
        scipy.sparse.csr_array(W),
    ):
        assert pw.PLRNN([1, 1], given, (0, 1)) == pw.PLRNN([1.0, 1.0], 1.0 * W, [0.0, 1.0])


def test_feedback_is_folded_into_the_reservoir():
    net, x = pw.EchoStateNetwork.random(3, leak=0.5), np.array([0.1, -0.4, 0.3])
    W_fb, readout = np.array([[1.0], [2.0], [3.0]]), np.array([[0.5, 0.25, -1.0]])
    fed_back = net.with_feedback(W_fb, readout)
    expected = 0.5 * x + 0.5 * np.tanh(net.W @ x + W_fb @ fed_back.observe(x))
    np.testing.assert_allclose(fed_back.step(x), expected)


def test_divergence_is_silent():
    assert not np.isfinite(pw.SkewTentMap(3, 3, 1).orbit(1, 1000)[-1, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: pw.PLRNN([1, 1], np.eye(3), [0, 0]),
            r"W must have shape \(2, 2\), got .*\(3, 3\)",
        ),
        (lambda: pw.PLRNN(np.ones((2, 3)), 0, 0), r"A must be a square .* \(2, 3\)"),
        (lambda: pw.PLRNN([1], [[1]], [np.nan]), r"h must be finite, got nan at \[0\]"),
        (lambda: pw.PLRNN([1], [[1j]], [0]), "W must hold real numbers"),
        (lambda: pw.SkewTentMap(1, "2", 3), "a_r must hold real numbers, got '2'"),
        (
            lambda: pw.examples.lozi().replace(al=1),
            "no parameter 'al'; the valid ones are a_l, a_r",
        ),
        (lambda: pw.PLRNN.random(2).replace({"W[2,0]": 1}), r"expected W\[0..1,0..1\], got"),
        (lambda: pw.PLRNN.random(2).replace({"h[0]": np.inf}), "h must be finite"),
        (lambda: pw.examples.lozi().step([1, 2, 3]), "2 entries"),
        (lambda: pw.examples.lozi().step([1, 2], s=1), "no input matrix"),
        (lambda: pw.examples.lozi().orbit([0, 0], 10**12), "an orbit may hold"),
        (lambda: pw.PLRNN.random(10**400), "size must be a whole number from 1 to 15,000"),
        (lambda: pw.EchoStateNetwork(scipy.sparse.eye(10**6), 0), "W may hold"),
        (lambda: pw.examples.echo_network(leak=0), r"leak must lie in \(0, 1\], got 0"),
        (lambda: pw.examples.echo_network().orbit([0, 0], 5, np.ones((2, 5))), r"\(5, 2\)"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("size", [1, 4, 40])
@pytest.mark.parametrize("starts", [1, 70, 9000])
def test_every_compiled_step_gives_the_orbits_of_the_formula(size, starts):
    model, generator = pw.PLRNN.random(size, inputs=2), np.random.default_rng(0)
    z, inputs = generator.normal(size=(starts, size)), generator.normal(size=(12, 2))
    orbits = model.orbit(z, 12, inputs)
    for s, reached in zip(inputs, orbits[1:], strict=True):
        z = model.A * z + np.maximum(z, 0) @ model.W.T + model.C @ s + model.h
        np.testing.assert_allclose(reached, z, atol=1e-12)


@pytest.mark.parametrize("size", [50, 55, 61])
def test_an_orbit_does_not_depend_on_its_company(size):
    starts = np.random.default_rng(0).normal(size=(9, size))
    for model in pw.PLRNN.random(size), pw.EchoStateNetwork.random(size, spectral_radius=2):
        together = model.orbit(starts, 20)
        for count in 1, 2, 3:
            np.testing.assert_allclose(
                model.orbit(starts[:count], 20), together[:, :count], 0, 1e-9
            )


@pytest.mark.parametrize("given", [0.5, [0.5], np.array([0.5])])
def test_a_held_input_is_a_read_only_copy_however_it_is_given(given):
    held = pw.PLRNN.random(2, inputs=1).with_input(given)
    assert held["s[0]"] == 0.5
    assert held.parameters["s"] is held.s is not given
    np.testing.assert_allclose(held.form.h1, held.h + 0.5 * held.C[:, 0])


@pytest.mark.parametrize("name", ["clipped", "rectified_output"])
def test_a_switch_is_true_or_false(name):
    weights = [0.5], [[1]], [[1]], [0], [1]
    assert getattr(pw.ShallowPLRNN(*weights, **{name: np.True_}), name) is True
    with pytest.raises(ValueError, match=f"{name} must be True or False, got 'False'"):
        pw.ShallowPLRNN(*weights, **{name: "False"})
