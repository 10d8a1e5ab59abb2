import itertools
import os
import re
import threading
from concurrent.futures import CancelledError
from pathlib import Path

import numpy as np
import pytest

import plrnn_widgets as pw
from plrnn_widgets.parallel import cancelled_by

LOZI_COUNTS = [2, 1, 0, 1, 0, 4, 4, 7, 10, 12, 18, 32, 56, 78, 122, 180, 282, 439, 704, 1100]


def naive_keys(model, max_period, inputs=None):
    """Every itinerary by one dense solve, sharing no code with the searches."""
    form, keys = model.form, set()
    drive = np.zeros((1, model.size)) if inputs is None else inputs @ form.C.T
    hidden, size, phases = len(form.h2), model.size, len(drive)
    for period in range(phases, max_period + 1, phases):
        words = np.array(list(itertools.product([False, True], repeat=period * hidden)))
        words = words.reshape(-1, period, hidden)
        J, b = form.piece(words)
        shift = np.roll(np.eye(period), 1, axis=1)
        matrix = np.kron(shift, np.eye(size)) - np.einsum(
            "ntij,tu->ntiuj", J, np.eye(period)
        ).reshape(len(words), period * size, period * size)
        sides = (b + drive[np.arange(period) % phases]).reshape(len(words), -1, 1)
        points = np.linalg.solve(matrix, sides).reshape(-1, period, size)
        for word in words[((form.arguments(points) > 0) == words).all(axis=(1, 2))]:
            turns = {np.roll(word, k, axis=0).tobytes() for k in range(0, period, phases)}
            if len(turns) == period // phases:
                keys.add((period, max(turns)))
    return keys


def keys(cycles):
    return {cycle.key for cycle in cycles}


def lively(model, seed):
    """The same structure with weights large enough for cycles."""
    generator = np.random.default_rng(seed)
    shapes = {name: np.shape(value) for name, value in model.parameters.items()}
    return model.replace({name: 1.2 * generator.normal(size=s) for name, s in shapes.items()})


def with_a_spare_unit(model):
    """The same dynamics in one more dimension, which the planar search cannot take."""
    A, W1, W2, h1, h2 = model.form[:5]
    A = np.pad(A, (0, 3 - len(A)))
    A[-1, 0] = 1
    spare = (0, 3 - len(h1))
    W1, W2 = np.pad(W1, (spare, (0, 0))), np.pad(W2, ((0, 0), spare))
    return pw.ShallowPLRNN(A, W1, W2, np.pad(h1, spare), h2)


def test_lozi_map_has_the_known_numbers_of_cycles():
    cycles = pw.find_cycles(pw.examples.lozi(), 20, "complete")
    assert cycles.counts == LOZI_COUNTS
    assert cycles.complete_up_to == 20
    assert not cycles.stable


def test_the_tree_search_agrees_on_the_lozi_map():
    cycles = pw.find_cycles(with_a_spare_unit(pw.examples.lozi()), 18, "complete")
    assert keys(cycles) == keys(pw.find_cycles(pw.examples.lozi(), 18))


@pytest.mark.parametrize(
    ("period", "others", "radius", "point"),
    [
        (16, {}, 0.5188996433064603, [2.159992007251732, 0.13558620297310595]),
        (27, {}, 0.6931705713360619, [4.116493729821928, 1.9784436845692521]),
        (65, {32: 2, 33: 2}, 0.410710068471744, [3.1263056723993286, 3.112909178268712]),
        (83, {}, 0.800392383641218, [3.835574795936123, 2.8206778379727986]),
    ],
)
def test_the_test_systems_of_scyfi(period, others, radius, point):
    cycles = pw.find_cycles(pw.examples.long_cycle(period), period)
    assert cycles.complete
    assert {k: n for k, n in enumerate(cycles.counts, 1) if n} == {1: 1, period: 2} | others
    (stable,) = (cycle for cycle in cycles.of_period(period) if cycle.stable)
    assert stable.spectral_radius == pytest.approx(radius)
    assert stable.points[stable.points[:, 0].argmax()] == pytest.approx(point)


@pytest.mark.parametrize(
    ("a_r", "stable"),
    [(0.99, ["R"]), (-0.99, ["R"]), (-1.01, ["RL"]), (-4.99, ["RL"]), (-5.01, []), (1.01, [])],
)
def test_skew_tent_map(a_r, stable):
    cycles = pw.find_cycles(pw.examples.skew_tent(a_r), 2)
    assert [cycle.name for cycle in cycles.stable] == stable


def test_a_steep_tent_has_every_word_though_iterating_loses_all_digits():
    model = pw.SkewTentMap(100, -100, 1)
    cycles = pw.find_cycles(model, 12, "complete")
    assert cycles.counts == [2, 1, 2, 3, 6, 9, 18, 30, 56, 99, 186, 335]  # binary Lyndon words
    for cycle in cycles[-20:]:
        assert model.step(cycle.points) == pytest.approx(np.roll(cycle.points, -1, 0), abs=1e-13)
        assert cycle.spectral_radius == pytest.approx(1e24)


def test_a_cycle_far_out_near_a_transcritical_bifurcation():
    cycles = pw.find_cycles(pw.SkewTentMap(-0.5, -2 * (1 - 1e-9), -1), 2)
    assert cycles["L"].points == pytest.approx(-2 / 3)
    assert pw.find_cycles(pw.SkewTentMap(-0.5, -2 * (1 - 1e-9), 1), 2)["RL"].points[0] > 1e8


def test_searches_agree_with_naive_enumeration(random_relu_model):
    total = 0
    for seed in range(12):
        model = lively(random_relu_model(seed), seed)
        max_period = min(8, 12 // len(model.form.h2))
        cycles = pw.find_cycles(model, max_period, "complete")
        assert keys(cycles) == naive_keys(model, max_period)
        assert keys(pw.find_cycles(model, max_period, "scyfi", outer=10)) <= keys(cycles)
        if model.size <= 2:
            assert keys(pw.find_cycles(with_a_spare_unit(model), max_period)) == keys(cycles)
        for cycle in cycles:
            assert model.step(cycle.points) == pytest.approx(np.roll(cycle.points, -1, 0), 1e-9)
        total += len(cycles)
    assert total >= 8


@pytest.mark.parametrize("size", [2, 3])
def test_cycles_under_a_periodic_input(size):
    total = 0
    for seed in range(20):
        model = lively(pw.AlmostLinearRNN.random(size, 1, inputs=1), seed)
        inputs = np.random.default_rng(seed).normal(size=(2 + seed % 2, 1))
        cycles = pw.find_cycles(model, 10, inputs=inputs)
        assert cycles.complete
        assert keys(cycles) == naive_keys(model, 10, inputs)
        assert keys(pw.find_cycles(model, 10, "scyfi", outer=5, inputs=inputs)) <= keys(cycles)
        total += len(cycles)
    assert total >= 10


def test_fixed_points_with_many_hidden_units_come_from_the_regions_that_exist():
    for seed, clipped in itertools.product(range(4), (False, True)):
        model = lively(pw.ShallowPLRNN.random(3, 8 if clipped else 16, clipped=clipped), seed)
        assert keys(pw.find_fixed_points(model, "complete", budget=0.05)) == naive_keys(model, 1)
    assert pw.find_fixed_points(pw.ShallowPLRNN.random(3, 40)).complete


@pytest.mark.parametrize("factor", [1e-150, 1e-6, 1e6, 1e150])
@pytest.mark.parametrize("size", [2, 3])
def test_scaling_the_biases_scales_the_cycles(factor, size):
    model = pw.examples.lozi() if size == 2 else with_a_spare_unit(pw.examples.lozi())
    scaled = model.replace(h1=factor * model.parameters["h1"])
    for ours, theirs in zip(pw.find_cycles(model, 10), pw.find_cycles(scaled, 10), strict=True):
        assert (ours.key, ours.kind, ours.on_border) == (theirs.key, theirs.kind, theirs.on_border)
        assert theirs.points / factor == pytest.approx(ours.points)


@pytest.mark.parametrize("size", [2, 4])
def test_rescaling_and_permuting_units_changes_nothing(size):
    for seed in range(15):
        model, generator = lively(pw.PLRNN.random(size), seed), np.random.default_rng(seed)
        scale, order = 10.0 ** generator.integers(-8, 9, size), generator.permutation(size)
        W = (model.W * scale[:, None] / scale)[order][:, order]
        other = pw.PLRNN(model.A[order], W, (model.h * scale)[order])
        ours, theirs = (pw.find_cycles(m, 16 // size, "complete") for m in (model, other))
        assert ours.counts == theirs.counts
        radii = [sorted(cycle.spectral_radius for cycle in cycles) for cycles in (ours, theirs)]
        assert radii[0] == pytest.approx(radii[1])


def test_auto_is_complete_as_far_as_its_budget_goes_and_then_heuristic():
    small, large = (pw.find_cycles(pw.examples.lozi(), 40, budget=b) for b in (0.005, 0.1))
    assert 8 <= small.complete_up_to < large.complete_up_to < 40
    assert small.counts[: small.complete_up_to] == LOZI_COUNTS[: small.complete_up_to]
    assert sum(large.counts[30:]) > 0
    assert repr(small).endswith(f"complete up to {small.complete_up_to})")


def test_the_number_of_threads_changes_nothing(monkeypatch):
    model, results = lively(pw.PLRNN.random(7), 1), []
    for threads in "1", "3":
        monkeypatch.setenv("PLRNN_WIDGETS_THREADS", threads)
        cycles = pw.find_cycles(model, 6, budget=0.05)
        results.append([(cycle.key, cycle.points.tobytes()) for cycle in cycles])
    assert cycles.complete_up_to == 3
    assert results[0]
    assert results[0] == results[1]


@pytest.mark.parametrize("model", [pw.examples.lozi(), pw.PLRNN.random(6)], ids=repr)
def test_an_infeasible_search_is_refused_with_a_period_that_is_granted(model):
    with pytest.raises(ValueError, match="feasible up to period") as refusal:
        pw.find_cycles(model, 200, "complete", budget=0.2)
    feasible = int(re.search(r"period (\d+)", str(refusal.value))[1])
    assert pw.find_cycles(model, feasible, "complete", budget=0.2).complete


@pytest.mark.parametrize("method", ["complete", "scyfi"])
@pytest.mark.parametrize("model", [pw.examples.lozi(), pw.PLRNN.random(3)], ids=repr)
def test_a_search_can_be_cancelled(model, method):
    signal = threading.Event()
    signal.set()
    with cancelled_by(signal), pytest.raises(CancelledError):
        pw.find_cycles(model, 8, method)


def test_the_result_is_a_sequence_with_names_and_a_table():
    cycles = pw.find_cycles(pw.examples.fixed_point_and_three_cycle(), 12)
    assert repr(cycles) == "Cycles(3 cycles up to period 12, complete)"
    assert [(c.name, c.kind) for c in cycles] == [
        ("R", "focus"),
        ("RRL", "regular saddle"),
        ("RLL", "node"),
    ]
    assert cycles["RLL"].itinerary == ("R", "L", "L")
    assert cycles["RLL"].points[0] == pytest.approx([0.5313486127566316, 0.02820906021478481])
    assert cycles["RLL"].multipliers == pytest.approx([0.4326813283417498, 0.3254786716582504])
    assert cycles.to_frame()["stable"].tolist() == [True, False, True]
    assert list(cycles[1].to_frame()) == ["z1", "z2", "region"]
    with pytest.raises(KeyError, match="RL"):
        cycles["LR"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "lozi"}, "expected a model"),
        ({"max_period": 0}, "max_period must be"),
        ({"max_period": 10**9}, "10,000"),
        ({"method": "fast"}, "method must be"),
        ({"budget": -1}, "budget must be"),
        ({"outer": 0}, "outer must be"),
        ({"inputs": [1, 2]}, "no input"),
        ({"method": "scyfi", "known": [[[1, 2, 3]]]}, "known cycle"),
        ({"model": pw.examples.echo_network(), "method": "complete"}, "piecewise-linear"),
        ({"model": pw.SkewTentMap(1e150, -1e150, 1)}, "slopes up to"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        pw.find_cycles(**{"model": pw.examples.lozi(), "max_period": 3} | arguments)


def trained(name, **hints):
    path = Path(os.environ.get("PLRNN_WIDGETS_MODELS", "missing"), name)
    if not path.exists():
        pytest.skip("PLRNN_WIDGETS_MODELS does not name a folder with the trained networks")
    if not path.suffix:
        pytest.importorskip("torch")
    return pw.load(path, **hints)


@pytest.mark.parametrize(
    ("name", "hints", "radii"),
    [
        ("lorenz_m20_p2", {"n_relu": 2}, [1.00088, 1.00234, 1.07819, 1.09071]),
        ("lorenz_m30_p10", {"n_relu": 10}, [0.98872, 1.01476, 1.09888]),
        ("LorenzPLRNN.mat", {}, [0.97523, 1.00122, 1.03804, 1.28249]),
    ],
)
def test_fixed_points_of_trained_networks(name, hints, radii):
    points = pw.find_fixed_points(trained(name, **hints), "complete")
    assert sorted(point.spectral_radius for point in points) == pytest.approx(radii, abs=1e-5)


def test_long_cycles_of_a_trained_network():
    cycles = pw.find_cycles(trained("lorenz_m20_p2", n_relu=2), 250)
    assert cycles.complete_up_to >= 10
    assert cycles.counts[:10] == [4] + [0] * 9
    radii = {round(cycle.spectral_radius, 4) for cycle in cycles.of_period(211)}
    assert radii >= {1.8386, 2.5131, 2.8115}


def test_ten_units():
    cycles = pw.find_cycles(trained("ten_units.json", n_relu=10), 10)
    assert cycles.counts == [3, 0, 0, 0, 0, 0, 0, 0, 0, 2]
