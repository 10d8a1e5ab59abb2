import numpy as np
import pytest

import plrnn_widgets as pw


def test_two_stable_cycles():
    summary = pw.summarize(pw.examples.two_and_three_cycle())
    assert repr(summary) == "Summary(2 attractors, 2 unstable cycles, complete up to period 10)"
    assert [cycle.name for cycle in summary.unstable_cycles] == ["R", "RRL"]
    np.testing.assert_allclose(summary.spectra[1], np.log([0.6768275, 0.2029725]) / 3, atol=1e-6)
    assert summary.regions[1].names == ("L", "R")
    np.testing.assert_allclose(summary.regions[1].shares, [2 / 3, 1 / 3])


def test_a_chaotic_attractor():
    summary = pw.summarize(pw.examples.lozi(), 6)
    np.testing.assert_allclose(summary.spectra[0], [0.470, -1.163], atol=0.005)
    assert len(summary.unstable_cycles) == 8
    assert summary.to_frame()["dimension"][0] == pytest.approx(1.4, abs=0.01)


def test_a_stable_cycle_that_no_start_reaches_is_reported():
    model = pw.examples.two_and_three_cycle()
    summary = pw.summarize(model, 3, starts=[[-2, 2]])
    assert [cycle.name for cycle in summary.unreached] == ["RL"]
    assert "stable, but reached by no start" in str(summary)


def test_a_diverging_model():
    summary = pw.summarize(pw.SkewTentMap(0.5, 2, 1))
    assert "diverged (100%)" in str(summary)
    assert summary.to_frame()["outcome"].tolist() == ["diverged"]


def test_every_model_class(random_model):
    model = random_model(0)
    summary = pw.summarize(model, 2)
    assert all(len(spectrum) == model.size for spectrum in summary.spectra)
    assert all((visits is None) != model.piecewise_linear for visits in summary.regions)
    assert summary.unreached == ()
    assert summary.to_frame()["share"].sum() == pytest.approx(1)


@pytest.mark.parametrize("angle", [0.14, 0.5, 0.68, 0.77])
def test_an_invariant_circle_has_dimension_one(angle):
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    summary = pw.summarize(pw.EchoStateNetwork(1.3 * rotation, np.zeros((2, 1))), 1)
    assert summary.spectra[0].dimension == 1
