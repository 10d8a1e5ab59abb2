import numba
import numpy as np
import pytest

import plrnn_widgets as pw
from plrnn_widgets.models.panels import Panels, advance_panels, fill_panel_orbits


def plain_step(form, z, s):
    arguments = form.arguments(z) + form.C2 @ s
    hidden = np.tanh(arguments) if form.smooth else arguments.clip(0)
    return z @ form.A.T + hidden @ form.W1.T + form.h1 + form.C @ s


def assert_steps_plainly(model, count):
    generator = np.random.default_rng(0)
    inputs, orbits = generator.normal(size=(3, model.n_inputs)), np.empty((4, count, model.size))
    orbits[0] = generator.normal(size=(count, model.size))
    fill_panel_orbits(Panels.of(model.form, count), inputs, orbits)
    for before, s, after in zip(orbits, inputs, orbits[1:], strict=False):
        np.testing.assert_allclose(after, plain_step(model.form, before, s), atol=1e-13)


def test_every_class_steps_as_its_form_says(random_model):
    assert_steps_plainly(random_model(0), 5)


@pytest.mark.parametrize("count", [1, 8, 9, 70])
@pytest.mark.parametrize(
    "model",
    [
        pw.PLRNN.random(25, inputs=1),
        pw.AlmostLinearRNN.random(13, 0),
        pw.DendriticPLRNN.random(7, 3),
        pw.ShallowPLRNN.random(5, 101),
        pw.EchoStateNetwork.random(60, density=0.1, leak=0.3),
    ],
    ids=repr,
)
def test_full_and_sparse_weights_with_any_number_of_states(model, count):
    assert_steps_plainly(model, count)


def test_a_state_does_not_depend_on_its_neighbours():
    model = pw.PLRNN.random(20)
    together = np.random.default_rng(0).normal(size=(20, 43))
    together[:, 40] = np.nan
    alone = together[:, 41:42].copy()
    panels = Panels.of(model.form, 12)
    advance = numba.njit(lambda p, states, count, steps: advance_panels(p, states, count, steps))
    advance(panels, together, 42, 30)
    advance(panels, alone, 1, 30)
    assert (together[:, 41] == alone[:, 0]).all()
    assert np.isnan(together[:, 40]).all()


@pytest.mark.parametrize("size", [49, 50, 51, 52])
def test_one_or_two_states_of_a_large_network_step_exactly_as_in_company(size):
    for model in pw.PLRNN.random(size), pw.EchoStateNetwork.random(size, spectral_radius=2):
        starts = np.random.default_rng(0).normal(size=(5, size))
        together = model.orbit(starts, 30)
        for count in 1, 2:
            assert (model.orbit(starts[:count], 30) == together[:, :count]).all()


@pytest.mark.parametrize(("size", "hidden"), [(1, 33), (3, 1000), (8, 70)])
def test_a_wide_shallow_network_steps_as_its_form_says(size, hidden):
    model, generator = pw.ShallowPLRNN.random(size, hidden, inputs=2), np.random.default_rng(0)
    inputs = generator.normal(size=(4, 2))
    orbits = model.orbit(generator.normal(size=(3, size)), 4, inputs)
    assert model.stepper.is_wide
    for before, s, after in zip(orbits, inputs, orbits[1:], strict=False):
        np.testing.assert_allclose(after, plain_step(model.form, before, s), atol=1e-13)
