import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest

import plrnn_widgets as pw
from plrnn_widgets.dynamics.basins import DIVERGED, UNDECIDED
from plrnn_widgets.dynamics.plane import Plane
from plrnn_widgets.parallel import cancelled_by

VIEW = (-2, 2), (-2, 2)
PAPER = {
    "P1": (pw.examples.fixed_point_and_three_cycle(), {"R": 0.144, "RLL": 0.856}),
    "P2": (pw.examples.two_and_three_cycle(), {"RL": 0.183, "RLL": 0.817}),
    "P3": (pw.examples.fixed_point_and_three_cycle(0.06), {"R": 0.171, "RLL": 0.829}),
    "P4": (pw.examples.fixed_point_and_three_cycle(0.26), {"R": 0.195, "RLL": 0.805}),
    "overlap": (pw.examples.overlapping_cycles(), {"RL": 0.882, "RLL": 0.118}),
}


def starts_of(basins):
    return basins.plane.embed(basins.x, basins.y[:, None])


def assert_agrees_with_plain_iteration(model, basins, steps=3000):
    form, z = model.form, starts_of(basins).reshape(-1, model.size)
    with np.errstate(all="ignore"):
        for _ in range(steps):
            hidden = np.tanh(form.arguments(z)) if form.smooth else form.arguments(z).clip(0)
            z = z @ form.A.T + hidden @ form.W1.T + form.h1
        escaped = ~(np.abs(z).max(axis=1) < 1e8)
    labels = basins.labels.ravel()
    assert UNDECIDED not in labels
    assert ((labels == DIVERGED) == escaped).all()
    for end, label in zip(z[~escaped], labels[~escaped], strict=True):
        distances = [np.abs(each.points - end).max(axis=1).min() for each in basins.attractors]
        assert np.argmin(distances) == label
        assert distances[label] < (1e-3 if basins.attractors[label].period else 0.2)


@pytest.mark.parametrize("point", PAPER)
def test_the_papers_multistable_points(point):
    model, shares = PAPER[point]
    basins = pw.find_basins(model, *VIEW, resolution=400)
    assert ["".join(each.itinerary) for each in basins.attractors] == list(shares)
    np.testing.assert_allclose(basins.shares, list(shares.values()), atol=0.001)
    assert basins.diverged == basins.undecided == 0


@pytest.mark.parametrize("seed", range(4))
def test_labels_agree_with_plain_iteration(random_model, seed):
    model = random_model(seed)
    basins = pw.find_basins(model, (-3, 3), (-3, 3) if model.size > 1 else None, 10)
    assert_agrees_with_plain_iteration(model, basins)


@pytest.mark.parametrize("seed", range(8))
def test_strongly_coupled_networks_agree_too(seed):
    model = pw.ShallowPLRNN.random(2 + seed % 3, 8, seed, clipped=True)
    model = model.replace(W1=25 * model.W1)
    assert_agrees_with_plain_iteration(model, pw.find_basins(model, (-3, 3), (-3, 3), 12))


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (pw.examples.lozi(), ["chaotic"]),
        (pw.examples.two_and_three_cycle(), ["2-cycle RL", "3-cycle RLL"]),
        (pw.examples.long_cycle(65), ["32-cycle", "65-cycle"]),
        (pw.examples.echo_network().with_input([0.25, 0.05]), ["fixed point"] * 2),
    ],
)
def test_intricate_basins_agree_pixel_by_pixel(model, names):
    basins = pw.find_basins(model, *VIEW, 40)
    assert [each.name for each in basins.attractors] == names
    assert_agrees_with_plain_iteration(model, basins)


def test_labels_are_indexed_by_row_and_column_on_cell_centres():
    model = pw.examples.echo_network().with_input([0.25, 0.05])
    basins = pw.find_basins(model, (0, 3), (-1, 1), (3, 200))
    assert basins.x.tolist() == [0.5, 1.5, 2.5]
    upper = basins.y > -0.0668  # the saddle
    assert (basins.labels == upper[:, None]).all()


def test_a_one_unit_model_has_one_row():
    basins = pw.find_basins(pw.SkewTentMap(2, -0.5, 1), (-2, 0), resolution=8)
    assert basins.labels.tolist() == [[DIVERGED] * 4 + [0] * 4]


def test_a_slice_of_a_large_network():
    size = 120
    coupling = pw.PLRNN.random(size, 1).W
    coupling = np.where((np.arange(size) == 7)[:, None], 0, coupling)
    switch = np.outer(np.arange(size) == 7, np.arange(size) == 7)
    model = pw.EchoStateNetwork(coupling + 2 * switch, np.ones((size, 1)))
    basins = pw.find_basins(model, (-1, 1), (-1, 1), 6, Plane.of_units(size, 7, 3))
    signs = np.array([np.sign(each.points[0, 7]) for each in basins.attractors])
    assert sorted(signs) == [-1, 1]
    assert (signs[basins.labels] == np.sign(basins.x)).all()


@pytest.mark.parametrize("seed", range(3))
def test_large_networks_agree_with_plain_iteration(seed):
    model = pw.ShallowPLRNN.random(6, 60, seed, clipped=True)
    model = model.replace(A=0.5 * model.A, W1=60 * model.W1)
    assert_agrees_with_plain_iteration(model, pw.find_basins(model, (-3, 3), (-3, 3), 9))


def test_known_attractors_are_reused_and_kept():
    model = pw.examples.fixed_point_and_three_cycle()
    coarse = pw.find_basins(model, *VIEW, 32)
    fine = pw.find_basins(model, *VIEW, 128, known=coarse.attractors[::-1])
    assert fine.attractors == coarse.attractors
    assert (fine.labels == pw.find_basins(model, *VIEW, 128).labels).all()
    zoomed = pw.find_basins(model, (1, 2), (-2, -1), 16, known=coarse.attractors)
    assert zoomed.shares.tolist() == [0, 1]
    with pytest.raises(ValueError, match="another model"):
        pw.find_basins(model.replace(h1=0.6), *VIEW, known=coarse.attractors)


@pytest.mark.parametrize(
    ("model", "resolution"),
    [(pw.examples.lozi(), 300), (pw.EchoStateNetwork.random(40, spectral_radius=2.5), 20)],
)
def test_the_number_of_threads_changes_nothing(model, resolution, monkeypatch):
    results = []
    for threads in "13":
        monkeypatch.setenv("PLRNN_WIDGETS_THREADS", threads)
        results.append(pw.find_basins(model, *VIEW, resolution))
    assert (results[0].labels == results[1].labels).all()
    assert (results[0].attractors[0].points == results[1].attractors[0].points).all()


def test_a_request_can_be_cancelled():
    signal = threading.Event()
    signal.set()
    with cancelled_by(signal), pytest.raises(CancelledError):
        pw.find_basins(pw.examples.lozi(), *VIEW)


def test_the_table_accounts_for_every_pixel():
    basins = pw.find_basins(pw.examples.lozi(), *VIEW, 50)
    assert repr(basins) == "Basins(50×50: chaotic, diverged)"
    assert basins.to_frame()["share"].sum() == pytest.approx(1)
    assert basins.attractors[0].lyapunov == pytest.approx(0.47, abs=0.02)


def test_attractors_beyond_the_clamp_are_marked():
    model = pw.PLRNN([0.5, 0.5], np.zeros((2, 2)), [1, 4], clamp=5)
    assert pw.find_basins(model, *VIEW, 4).attractors[0].outside_clamp


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"xlim": (1, 1)}, "low < high"),
        ({"xlim": (0, np.nan)}, "finite"),
        ({"ylim": None}, "expected a range ylim"),
        ({"resolution": 10**6}, "from 1 to 4,096"),
        ({"plane": Plane.of_units(3)}, "in 2 dimensions"),
        ({"max_steps": 0}, "max_steps"),
        ({"known": [1]}, "must hold attractors"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        pw.find_basins(pw.examples.lozi(), **{"xlim": (0, 1), "ylim": (0, 1)} | arguments)
