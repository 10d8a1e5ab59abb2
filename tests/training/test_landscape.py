import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import plrnn_widgets as pw
from plrnn_widgets.training import loss_landscape


def check_pixels(model, data, first, second, **options):
    landscape = loss_landscape(
        model, data, (first, 0.1, 0.9), (second, [0.2, 0.5, 1]), 0.3, 7, **options
    )
    expected = [
        [
            pw.loss_and_gradient(model.replace({first: x, second: y}), data, 0.3, **options)[0]
            for x in landscape.x
        ]
        for y in landscape.y
    ]
    np.testing.assert_allclose(landscape.loss, expected, rtol=1e-10)


def test_each_pixel_is_the_loss_of_its_model(random_model):
    model, generator = random_model(0), np.random.default_rng(0)
    inputs = generator.normal(size=(2, 12, 2)) if model.n_inputs else None
    addresses = generator.choice(model.addresses(), 2, replace=False).tolist()
    check_pixels(
        model, generator.normal(size=(2, 12, 1)), *addresses, inputs=inputs, forcing_interval=2
    )


def test_parameters_that_multiply_each_other():
    data = np.random.default_rng(0).normal(size=(12, 2))
    check_pixels(pw.DendriticPLRNN.random(2, 2), data, "W[0,0]", "slopes[1]")
    check_pixels(pw.PLRNN.random(2, inputs=1).with_input(0), data, "C[0,0]", "s[0]")


@pytest.mark.parametrize(
    ("model", "first", "second"),
    [
        (pw.PLRNN.random(9), "W[0,1]", "W[8,0]"),
        (pw.ShallowPLRNN.random(2, 20), "h2[3]", "W1[1,4]"),
        (pw.EchoStateNetwork.random(7, leak=0.5), "leak", "W[2,2]"),
    ],
)
def test_entries_of_dense_matrices(model, first, second):
    check_pixels(model, np.random.default_rng(0).normal(size=(12, 2)), first, second)


def test_long_data_are_scanned_in_parts_that_can_be_cancelled(monkeypatch):
    normal, checks = np.random.default_rng(0).normal, []
    monkeypatch.setattr("plrnn_widgets.training.landscape._COST_OF_A_CALL", 500)
    monkeypatch.setattr("plrnn_widgets.training.landscape.checkpoint", lambda: checks.append(1))
    model, data = pw.PLRNN.random(2, inputs=1), [normal(size=(n, 2)) for n in (3, 2, 90, 5, 40)]
    inputs = [normal(size=(len(trial), 1)) for trial in data]
    check_pixels(model, data, "A[0]", "h[1]", inputs=inputs, forcing_interval=3)
    assert len(checks) > 20


class PicklingExecutor(ThreadPoolExecutor):
    def submit(self, work, *arguments):
        return super().submit(pickle.loads(pickle.dumps(work)), *arguments)


def test_divergence_is_infinite_and_an_executor_changes_nothing():
    model = pw.examples.skew_tent()
    arguments = model, model.orbit(0, 400), ("a_l", -1, 1), ("a_r", -3, 30), 0, 80
    landscape = loss_landscape(*arguments)
    assert np.isinf(landscape.loss).any()
    assert not np.isnan(landscape.loss).any()
    assert len(landscape.to_frame()) == 6400
    with PicklingExecutor(2) as executor:
        np.testing.assert_equal(loss_landscape(*arguments, executor=executor).loss, landscape.loss)


def test_bad_axes_are_refused():
    with pytest.raises(ValueError, match="different parameters"):
        loss_landscape(pw.examples.skew_tent(), [0, 1], ("h", 0, 1), ("h", 0, 1))
