import numpy as np
import pytest

import plrnn_widgets as pw
from plrnn_widgets.dynamics.balance import Balanced
from plrnn_widgets.dynamics.itineraries import solve_each
from plrnn_widgets.models.form import gated

MODELS = [
    *(pw.PLRNN.random(size) for size in (3, 4, 5, 7, 16, 17, 40)),
    pw.PLRNN.random(20).replace(A=np.linspace(-3, 3, 20)),
    pw.AlmostLinearRNN.random(20, 0),
    pw.AlmostLinearRNN.random(20, 3),
    pw.DendriticPLRNN.random(18, 2),
    pw.ShallowPLRNN.random(2, 30),
    pw.ShallowPLRNN.random(19, 40),
    pw.EchoStateNetwork.random(6, leak=0.3),
    pw.EchoStateNetwork.random(35, leak=0.3),
]


@pytest.mark.parametrize("share", [0, 0.1, 0.6])
@pytest.mark.parametrize("period", [1, 2, 5])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_each_point_is_the_image_of_the_last_under_its_piece(model, period, share):
    generator, form = np.random.default_rng(0), model.form
    form = form._replace(h1=generator.normal(size=model.size))
    draws = generator.random((period, len(form.h2)))
    slopes = draws * share if form.smooth else draws < share
    system = Balanced.of(form)
    points, solved = solve_each(system, slopes, np.array([0, period]))
    z = points * system.scale
    images = z @ form.A.T + (slopes * form.arguments(z)) @ form.W1.T + form.h1
    assert solved.all()
    np.testing.assert_allclose(images, np.roll(z, -1, axis=0), atol=1e-11 * np.abs(z).max())


@pytest.mark.parametrize(("leak", "period"), [(1.0, 1), (1.0, 3), (-1.0, 2)])
def test_a_silent_unit_that_keeps_its_state_makes_a_large_system_singular(leak, period):
    model = pw.PLRNN.random(20).replace({"A[7]": leak})
    assert pw.solve_itinerary(model, [np.arange(20) < 5] * period).singular
    assert not pw.solve_itinerary(model, [np.arange(20) > 5] * period).singular


@pytest.mark.parametrize("diagonal", [(), (0,), (1,), (0, 1)])
def test_a_gated_product_is_the_same_with_diagonal_factors(diagonal):
    factors = np.random.default_rng(0).normal(size=(3, 40, 40))
    factors[list(diagonal)] *= np.eye(40)
    left, right, gates = factors
    expected = np.einsum("iu,nu,uj->nij", left, gates, right)
    np.testing.assert_allclose(gated(left, gates, right), expected, atol=1e-12)


@pytest.mark.parametrize("W2", [np.eye(3), np.eye(3) + np.eye(3, k=1)])
def test_a_scan_may_fill_in_weights_that_are_zero_in_the_model(W2):
    model = pw.ShallowPLRNN(np.full(3, 0.5), -0.3 * np.eye(3), W2, np.ones(3), np.zeros(3))
    regions = pw.stability_regions(model, ("W1[2,0]", -4, 4), ("W2[0,2]", -4, 4), 1, resolution=9)
    found = np.zeros((9, 9), bool)
    for row, column in np.ndindex(9, 9):
        there = model.replace({"W1[2,0]": regions.x[column], "W2[0,2]": regions.y[row]})
        found[row, column] = bool(pw.find_fixed_points(there).stable)
    assert 0 < found.sum() < 81
    assert ((regions.count > 0) == found).all()
