import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import plrnn_widgets as pw

SYSTEM, SHIFT = pw.examples.echo_system(), pw.examples.echo_shift()
FIGURE_5 = ("min_repeats[0]", range(1, 41)), ("max_repeats[1]", range(1, 41))
FLIP_FLOP = pw.SwitchedSystem(
    pw.PLRNN([0.5, 0.5], [[0, -1], [-1.1, 0]], [1, 1], C=[[1], [-1]]), [0.1, -0.1]
)


def test_figure_5_is_unsettled_at_first_and_then_shows_a_boundary():
    early, late = (pw.echo_index_scan(SYSTEM, SHIFT, *FIGURE_5, steps) for steps in (100, 2000))
    periodic = pw.echo_index_scan(SYSTEM, SHIFT.replace(repeat_probability=[0, 1]), *FIGURE_5)
    assert early.settled.mean() < 0.5
    assert (early.index[~early.settled] == 0).all()
    assert late.settled.mean() > 0.98
    assert (late.clusters >= periodic.clusters).all()
    assert 0 < np.sum(late.clusters > periodic.clusters) < 160
    assert (late.index[29:] == 1).all()


@pytest.mark.parametrize(
    ("system", "x", "y"),
    [
        (SYSTEM, ("amplitude", 0, 3), ("repeat_probability[1]", [0, 0.5, 1])),
        (SYSTEM, ("leak", 0, 1), ("W[1,1]", [0.5, 1.75, 3])),
        (SYSTEM, ("input_values[1,1]", -1, 0), ("leak", [0.1, 1, 0.3])),
        (SYSTEM, ("max_repeats[1]", 5, 40), ("max_repeats[0]", [10, 20])),
        (FLIP_FLOP, ("amplitude", [1, 5, 100]), ("A[0]", [0, 0.5, 1.5])),
        (pw.examples.scalar_example(), ("min_repeats[1]", [1, 6]), ("min_repeats[0]", [6])),
    ],
)
def test_each_cell_is_the_echo_index_of_its_parameters(system, x, y):
    scan = pw.echo_index_scan(system, SHIFT, x, y, steps=700, resolution=4, seed=3)
    for row, column in np.ndindex(scan.index.shape):
        changes = {scan.x_address: scan.x[column], scan.y_address: scan.y[row]}
        limits = {name: changes.pop(name) for name in list(changes) if "repeat" in name}
        alone = pw.echo_index(system.replace(changes), SHIFT.replace(limits).sample(700, 3), seed=3)
        assert (scan.index[row, column] or None, scan.reason(row, column)) == (
            alone.index,
            alone.reason,
        )
        assert scan.clusters[row, column] == alone.clusters
    assert len(scan.to_frame()) == scan.index.size


def test_minimum_against_maximum_is_a_triangle():
    scan = pw.echo_index_scan(SYSTEM, SHIFT, ("min_repeats[1]", 1, 5), ("max_repeats[1]", 1, 5))
    assert np.array_equal(scan.possible, np.tri(5))
    assert np.array_equal(scan.index, 2 * np.tri(5))


def test_threads_and_processes_change_nothing(monkeypatch):
    def scan(**options):
        return pw.echo_index_scan(SYSTEM, SHIFT, *FIGURE_5, steps=200, **options).index

    monkeypatch.setenv("PLRNN_WIDGETS_THREADS", "1")
    alone = scan()
    monkeypatch.setenv("PLRNN_WIDGETS_THREADS", "3")
    assert np.array_equal(scan(), alone)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        assert np.array_equal(scan(executor=executor), alone)


@pytest.mark.parametrize(
    ("shift", "x", "message"),
    [
        (SHIFT, ("gain", 0, 1), "min_repeats.*amplitude"),
        (SHIFT, ("min_repeats[0]", [39, 41]), "symbol 0 needs min_repeats ≤ max_repeats"),
        (SHIFT, ("min_repeats[0]", [1.5]), "symbol 0 needs whole numbers"),
        (SHIFT, ("min_repeats[0]", 1.2, 1.8), "whole number"),
        (SHIFT, ("leak", [0, 1]), "leak must lie"),
        (SHIFT, ("amplitude", 1, 1), "low < high"),
        (SHIFT, ("amplitude", np.ones(200_000)), "number of cells"),
        (pw.RepetitionShift([1] * 3, [2] * 3, [0] * 3), ("leak", [1]), "system's 2 symbols"),
    ],
)
def test_bad_axes(shift, x, message):
    with pytest.raises(ValueError, match=message):
        pw.echo_index_scan(SYSTEM, shift, x, ("max_repeats[1]", [3, 4]))


@pytest.mark.parametrize(
    ("model", "x", "y"),
    [
        (pw.EchoStateNetwork.random(30, leak=0.5), ("leak", [0.01, 1]), ("W_in[3,0]", [-9, 9])),
        (pw.EchoStateNetwork.random(30), ("W[0,0]", [0, 9]), ("bias", [0, 0.1, 5])),
        (pw.ShallowPLRNN.random(2, 9, inputs=1), ("W2[0,0]", [-30, 0, 30]), ("h2[0]", [-1, 0, 4])),
        (
            pw.DendriticPLRNN.random(3, 2, inputs=1, clipped=True),
            ("slopes[0]", [-1, 0.1, 3]),
            ("W[0,1]", [-3, 0, 3]),
        ),
    ],
)
def test_cells_with_networks_of_their_own(model, x, y):
    system = pw.SwitchedSystem(model, [-0.3, 0.3])
    test_each_cell_is_the_echo_index_of_its_parameters(system, x, y)
