import dataclasses

import numpy as np
import pytest

import plrnn_widgets as pw
from plrnn_widgets.training import gradient as gradient_module

FORCINGS = {"free": (0, 1), "generalized": (0.3, 1), "sparse": (1, 4), "weak sparse": (0.5, 3)}


def plain_loss(model, data, alpha, interval=1, inputs=None):
    """The definition, one step at a time."""
    readout, errors = getattr(model, "readout", None), []
    bias = model.observe(np.zeros(model.size))[: data[0].shape[1]]
    for index, trial in enumerate(data):
        targets = trial - bias if readout is None else (trial - bias) @ np.linalg.pinv(readout).T
        forced = targets.shape[1]
        z = np.pad(targets[0], (0, model.size - forced))
        for t in range(1, len(trial)):
            z = model.step(z, None if inputs is None else inputs[index][t - 1])
            errors.append(model.observe(z)[: trial.shape[1]] - trial[t])
            if t % interval == 0:
                z[:forced] = (1 - alpha) * z[:forced] + alpha * targets[t]
    return np.mean(np.square(errors))


def check_gradient(model, data, alpha=0.3, interval=1, inputs=None):
    options = {"teacher_forcing": alpha, "forcing_interval": interval, "inputs": inputs}
    loss, gradient = pw.loss_and_gradient(model, data, **options)
    assert loss == pytest.approx(plain_loss(model, data, alpha, interval, inputs), rel=1e-10)
    assert {name: np.shape(g) for name, g in gradient.items()} == {
        name: np.shape(value) for name, value in model.parameters.items()
    }
    differences = []
    for address in model.addresses():
        moved = (model.replace({address: model[address] + step}) for step in (1e-7, -1e-7))
        up, down = (pw.loss_and_gradient(other, data, **options)[0] for other in moved)
        differences.append((up - down) / 2e-7)
    flat = np.concatenate(list(gradient.values()), axis=None)
    np.testing.assert_allclose(flat, differences, rtol=1e-5, atol=1e-7 * max(1, loss))


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


@pytest.mark.parametrize("forcing", FORCINGS)
def test_every_class_and_forcing_matches_finite_differences(random_model, forcing):
    model = random_model(1)
    inputs = noise(3, 10, model.n_inputs, seed=1) if model.n_inputs else None
    check_gradient(model, noise(3, 10, model.size), *FORCINGS[forcing], inputs)


def test_partly_observed_states(random_model):
    check_gradient(random_model(2), noise(2, 9, 1))


@pytest.mark.parametrize("outputs", [2, 3, 5])
def test_a_readout_with_a_bias(outputs):
    readout = {"readout": noise(outputs, 3), "readout_bias": noise(outputs)}
    model = dataclasses.replace(pw.ShallowPLRNN.random(3, 4, inputs=1), **readout)
    check_gradient(model, noise(2, 8, outputs), inputs=noise(2, 7, 1))


@pytest.mark.parametrize(
    "model",
    [
        pw.PLRNN(0.3 * noise(3, 3), np.zeros((3, 3)), np.zeros(3)),
        pw.AlmostLinearRNN(0.3 * noise(3, 3), 0.3 * noise(3, 3, seed=1), noise(3), n_relu=0),
        pw.DendriticPLRNN.random(3, 2, inputs=2).with_input([0.3, -1]),
        pw.EchoStateNetwork(noise(3, 3), noise(3, 1), [0.2, 0.5, 0.9], noise(3)).with_input(0.4),
    ],
    ids=["dense A and zero weights", "no hidden units", "held input", "leak for each unit"],
)
def test_other_structures(model):
    check_gradient(model, noise(2, 8, 3))


def test_more_trials_than_lanes_and_trials_of_different_lengths():
    data = [noise(length, 2, seed=seed) for seed, length in enumerate([4] * 19 + [2, 9])]
    check_gradient(pw.PLRNN.random(2), data)


LARGE_MODELS = {
    "plrnn": pw.PLRNN.random(19, inputs=2),
    "dense A": pw.PLRNN(0.1 * noise(7, 7), 0.1 * noise(7, 7, seed=1), noise(7)),
    "shallow": pw.ShallowPLRNN.random(3, 50, inputs=1),
    "narrow shallow": pw.ShallowPLRNN.random(17, 5),
    "clipped shallow": pw.ShallowPLRNN.random(5, 13, clipped=True),
    "dendritic": pw.DendriticPLRNN.random(9, 3, clipped=True),
    "almost linear": pw.AlmostLinearRNN.random(13, 4),
    "reservoir": pw.EchoStateNetwork.random(18, inputs=2, leak=0.6, density=0.1),
    "held input": pw.PLRNN.random(9, inputs=4).with_input(noise(4)),
    "readout": dataclasses.replace(pw.PLRNN.random(11), readout=noise(5, 11)),
}


@pytest.mark.parametrize("sequences", [1, 3, 7, 21])
@pytest.mark.parametrize("name", LARGE_MODELS)
def test_dense_matrices_in_any_number_of_lanes(name, sequences):
    model, lengths = LARGE_MODELS[name], [41, *np.arange(1, sequences) % 9 + 2]
    data = [
        noise(length, 5 if name == "readout" else 3, seed=i) for i, length in enumerate(lengths)
    ]
    inputs = [noise(length, model.n_inputs) for length in lengths] if model.n_inputs else None
    loss, gradient = pw.loss_and_gradient(model, data, 0.3, inputs=inputs, forcing_interval=2)
    assert loss == pytest.approx(plain_loss(model, data, 0.3, 2, inputs), rel=1e-10)
    for key, value in model.parameters.items():
        direction = noise(*np.shape(value), seed=2)
        moved = (model.replace({key: value + step * direction}) for step in (1e-7, -1e-7))
        up, down = (plain_loss(other, data, 0.3, 2, inputs) for other in moved)
        assert np.sum(gradient[key] * direction) == pytest.approx((up - down) / 2e-7, rel=1e-4)


@pytest.mark.parametrize("sequences", [1, 3, 7, 21])
def test_units_that_are_silent_for_part_or_all_of_a_long_run(sequences):
    model, data = pw.PLRNN.random(53), noise(sequences, 150, 2)
    loss, gradient = pw.loss_and_gradient(model, data, 0.3)
    assert loss == pytest.approx(plain_loss(model, data, 0.3), rel=1e-10)
    assert 5 < np.count_nonzero(gradient["W"].any(axis=0)) < 48
    direction = noise(53, 53)
    moved = (model.replace(W=model.W + step * direction) for step in (1e-8, -1e-8))
    up, down = (pw.loss_and_gradient(other, data, 0.3)[0] for other in moved)
    assert np.sum(gradient["W"] * direction) == pytest.approx((up - down) / 2e-8, rel=1e-4)


@pytest.mark.parametrize("free", [2, 100])
def test_a_few_free_weights_of_a_dense_matrix(free):
    model, data = pw.PLRNN.random(12), noise(2, 9, 12)
    mask = np.arange(144).reshape(12, 12) >= free
    _, full = pw.loss_and_gradient(model, data)
    _, masked = pw.loss_and_gradient(model, data, frozen={"W": mask})
    np.testing.assert_allclose(masked["W"], full["W"] * ~mask)


def test_a_short_trial_does_not_overflow_beside_a_long_one():
    model, data = pw.PLRNN([1e3], [[0]], [0]), [np.zeros((500, 1)), np.array([[1.0], [0.0]])]
    loss, gradient = pw.loss_and_gradient(model, data, 0)
    assert (loss, gradient["A"][0]) == pytest.approx((1e6 / 500, 2e3 / 500))


def test_blocks_and_threads_change_nothing(monkeypatch):
    model, data = pw.ShallowPLRNN.random(8, 20), noise(40, 30, 2)
    monkeypatch.setattr(gradient_module, "_WEIGHTS_WORTH_A_THREAD", 0)
    monkeypatch.setenv("PLRNN_WIDGETS_THREADS", "1")
    expected = pw.loss_and_gradient(model, data, 0.6, forcing_interval=4)
    monkeypatch.setattr(gradient_module, "_COST_OF_A_BLOCK", 2000)
    monkeypatch.setenv("PLRNN_WIDGETS_THREADS", "3")
    np.testing.assert_equal(pw.loss_and_gradient(model, data, 0.6, forcing_interval=4), expected)


def test_frozen_entries_have_no_gradient_and_leave_the_rest_alone():
    model, data = pw.PLRNN.random(3), noise(20, 3)
    _, full = pw.loss_and_gradient(model, data)
    _, masked = pw.loss_and_gradient(model, data, frozen={"W": np.eye(3), "A": True})
    np.testing.assert_allclose(masked["W"], full["W"] * (1 - np.eye(3)))
    assert not masked["A"].any()
    _, listed = pw.loss_and_gradient(model, data, frozen=["h[1]"])
    np.testing.assert_allclose(listed["h"], full["h"] * [1, 0, 1])


def test_a_diverging_run_has_infinite_loss():
    model = pw.PLRNN([30, -30], [[0, -1], [1, 0]], [1, 1])
    assert pw.loss_and_gradient(model, noise(500, 2), 0)[0] == np.inf


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([[0, 0], [np.nan, 0]], {}, r"finite, got nan at \[1, 0\]"),
        (np.zeros((50, 3)), {}, "at most 2 columns"),
        (np.zeros((2, 50)), {}, "wrong axis"),
        (np.zeros((4, 2, 50)), {}, "wrong axis"),
        (np.zeros((50, 1, 2)), {}, "wrong axis"),
        (np.zeros((2, 2, 2, 2)), {}, "must have shape"),
        ([], {}, "must have shape"),
        ([np.zeros((5, 1)), np.zeros((5, 2))], {}, "same columns"),
        (np.zeros((9, 2)), {"inputs": np.zeros(5)}, r"inputs must have shape \(9, 1\)"),
        (np.zeros((3, 9, 2)), {"inputs": np.zeros((2, 9, 1))}, "3 trials"),
        (np.zeros((9, 2)), {"teacher_forcing": 1.5}, r"\[0, 1\]"),
        (np.zeros((9, 2)), {"forcing_interval": 0}, "forcing_interval"),
        (np.zeros((9, 2)), {"frozen": "B"}, "no parameter"),
        (np.zeros((9, 2)), {"frozen": {"W": [1, 0]}}, "mask of W"),
    ],
)
def test_bad_input_names_the_cause(data, options, message):
    with pytest.raises(ValueError, match=message):
        pw.loss_and_gradient(pw.PLRNN.random(2, inputs=1), data, **options)


def test_transposed_data_are_noticed_even_if_the_network_has_units_enough():
    model = pw.PLRNN.random(40)
    with pytest.raises(ValueError, match="wrong axis"):
        pw.loss_and_gradient(model, noise(3, 30))
    assert np.isfinite(pw.loss_and_gradient(model, noise(3, 30)[None])[0])


def test_a_readout_sets_the_columns_and_must_be_linear():
    model = dataclasses.replace(pw.PLRNN.random(2), readout=noise(3, 2))
    with pytest.raises(ValueError, match="3 columns, one for each row of the readout"):
        pw.loss_and_gradient(model, noise(9, 2))
    with pytest.raises(ValueError, match="rectified"):
        pw.loss_and_gradient(dataclasses.replace(model, rectified_output=True), noise(9, 3))
