import tracemalloc

import numpy as np
import pytest
from scipy.cluster.hierarchy import fclusterdata

import plrnn_widgets as pw

SYSTEM = pw.examples.echo_system()
SYMBOLS = pw.examples.echo_shift().sample(2000)
NOISE = np.random.default_rng(0).uniform(-1, 1, 2000)


def linear(a):
    return pw.PLRNN([a], [[0]], [0.1], C=[[1]])


def flip_flop(scale=(1, 1)):
    """Two units that inhibit each other, with the state multiplied by `scale`."""
    D = np.array(scale, dtype=float)
    W = D[:, None] * np.array([[0, -1], [-1.1, 0]]) / D
    return pw.PLRNN([0.5, 0.5], W, D, C=D[:, None] * [[0.1], [-0.1]])


@pytest.mark.parametrize(("ones", "index"), [(17, 2), (18, 1)])
def test_ten_zeros_then_seventeen_or_eighteen_ones(ones, index):
    result = pw.echo_index(SYSTEM, ([0] * 10 + [1] * ones) * 100)
    assert (result.index, result.clusters, result.settled) == (index, index, True)
    assert "for this input up to step" in repr(result)
    assert result.shares.sum() == 1


def test_constant_input_gives_the_fixed_points_and_their_eigenvalues():
    result = pw.echo_index(SYSTEM, "0^1000", starts=400)
    states = [response.state for response in result.responses]
    np.testing.assert_allclose(states, [[0.43698, -0.91358], [0.43698, 0.93328]], atol=1e-5)
    np.testing.assert_allclose(result.exponents, np.log(0.85113), atol=2e-3)
    assert np.array_equal(result.labels, result.starts[:, 1] > -0.0668)
    assert result.to_frame()["share"].tolist() == pytest.approx([0.4666, 0.5334], abs=0.003)


def test_orbits_and_clusters_agree_with_plain_iteration(random_model):
    for seed in range(3):
        model = random_model(seed)
        if not model.n_inputs:
            with pytest.raises(ValueError, match="no input matrix"):
                pw.echo_index(model, NOISE)
            return
        inputs = NOISE[:600].reshape(-1, 2)
        result = pw.echo_index(model, inputs, orbits=True)
        plain = model.orbit(result.starts, 300, inputs)
        np.testing.assert_allclose(result.orbits, plain, atol=1e-4 * np.abs(result.starts).max())
        assert np.array_equal(result.orbits[-1], result.end_states)


def test_count_over_time_is_single_linkage():
    result = pw.echo_index(SYSTEM, SYMBOLS[:60], orbits=True)
    for time, count in zip(result.times, result.counts, strict=True):
        assert count == fclusterdata(result.orbits[time], 0.05, "distance").max()
    assert result.index is None
    assert len(set(result.labels)) == result.clusters


def test_merge_times():
    result = pw.echo_index(linear(0.5), NOISE[:100], starts=[[-1], [1]], orbits=True)
    (response,) = result.responses
    assert 15 < response.merged_at < 25
    assert response.exponent == pytest.approx(np.log(0.5), abs=1e-4)


@pytest.mark.parametrize("density", [0.1, 1.0])
def test_large_reservoirs_agree_with_plain_iteration_and_their_lyapunov_exponent(density):
    model = pw.EchoStateNetwork.random(160, density=density).replace(
        leak=np.linspace(0.3, 1, 160), bias=0.1
    )
    result = pw.echo_index(model, NOISE[:1000], orbits=np.eye(3, 160))
    plain = model.orbit(result.starts[7], 1000, NOISE[:1000])
    np.testing.assert_allclose(result.orbits[:, 7], plain[:, :3], atol=1e-5)
    assert result.index == 1
    spectrum = pw.lyapunov_spectrum(model, plain[0], 1000, NOISE[:1000], count=1)
    assert result.exponents[0] == pytest.approx(spectrum.largest, abs=0.015)


def test_large_dense_plrnn_agrees_with_plain_iteration():
    model = pw.ShallowPLRNN.random(60, 200, inputs=1)
    result = pw.echo_index(model, NOISE[:40], starts=5)
    np.testing.assert_allclose(result.end_states, model.orbit(result.starts, 40, NOISE[:40])[-1])


def test_chaos_has_no_index_on_any_number_of_threads(monkeypatch):
    model, results = pw.EchoStateNetwork.random(100, spectral_radius=3), []
    for threads in "13":
        monkeypatch.setenv("PLRNN_WIDGETS_THREADS", threads)
        results.append(pw.echo_index(model, 0.1 * NOISE[:600]))
    assert (results[0].index, results[0].clusters) == (None, 50)
    assert "chaos" in repr(results[0])
    assert np.array_equal(results[0].end_states, results[1].end_states)


@pytest.mark.parametrize("starts", [2, 50])
@pytest.mark.parametrize(
    ("a", "reason"), [(0.999, "transient"), (1, "neutral"), (1.02, "diverged"), (3, "diverged")]
)
def test_linear_systems_without_an_index(a, reason, starts):
    result = pw.echo_index(linear(a), NOISE, starts)
    assert result.index is None
    assert reason in result.reason


def test_a_transient_is_never_given_a_count_of_its_own():
    indices = [pw.echo_index(linear(0.9), NOISE[:steps]).index for steps in range(1, 200, 3)]
    assert set(indices) == {None, 1}
    assert indices[-1] == 1


def test_responses_about_to_merge_have_not_settled():
    assert pw.echo_index(SYSTEM, "0^1000 1^10").index == 2
    assert pw.echo_index(SYSTEM, "0^1000 1^60").index is None
    assert pw.echo_index(SYSTEM, "0^1000 1^200").index == 1


def test_too_many_attractors_for_the_starts():
    model = pw.EchoStateNetwork(3 * np.eye(5), np.ones((5, 1)))
    assert "more starts" in pw.echo_index(model, 0.1 * NOISE[:200]).reason
    assert pw.echo_index(model, 0.1 * NOISE[:200], starts=600).index == 32


@pytest.mark.parametrize("scale", [(1, 1), (1e-150, 1e-150), (1e150, 1e150), (1e-7, 1e5)])
def test_rescaling_a_plrnn_changes_nothing(scale):
    plain, scaled = (pw.echo_index(flip_flop(s), NOISE) for s in [(1, 1), scale])
    assert plain.index == scaled.index == 2
    assert np.array_equal(plain.labels, scaled.labels)
    np.testing.assert_allclose(plain.exponents, scaled.exponents, atol=1e-6)


def test_a_response_far_from_rest_is_found():
    # Rest is near −0.02. Unit 0 excites itself, and unit 1 stops it near 2.
    model = pw.PLRNN([0, 0], [[1.2, -0.7], [1, 0]], [-0.02, -1.5], C=[[0.001], [0]])
    assert pw.echo_index(model, NOISE).index == 2


def test_a_unit_whose_inputs_cancel():
    A = [[0.5, 0, 0], [0, 0.5, 0], [3, -1, 0]]
    model = pw.PLRNN(A, np.zeros((3, 3)), [0.1, 0.3, 0], C=[[0.1], [0.3], [0]])
    result = pw.echo_index(model, NOISE)
    assert (result.index, result.exponents[0]) == (1, pytest.approx(np.log(0.5), abs=0.01))


def test_zero_weights_forget_at_once():
    for model in pw.PLRNN([0], [[0]], [0], C=[[0]]), pw.EchoStateNetwork([[0]], [[1]]):
        assert pw.echo_index(model, NOISE[:1]).index == 1


@pytest.mark.parametrize(("amplitude", "index"), [(0, 2), (0.1, 2), (5, 1)])
def test_small_amplitude_keeps_the_attractors_and_large_leaves_one(amplitude, index):
    assert pw.echo_index(SYSTEM.replace(amplitude=amplitude), SYMBOLS).index == index


def test_plain_functions_agree_with_the_model():
    maps = [SYSTEM.map(symbol).step for symbol in (0, 1)]
    functions = pw.SwitchedSystem.from_maps(*maps)
    ours = pw.echo_index(functions, SYMBOLS[:400], 6, box=[(-1, 1), (-1, 1)])
    theirs = pw.echo_index(SYSTEM, SYMBOLS[:400], 6)
    assert ours.index == theirs.index == 2
    np.testing.assert_allclose(ours.exponents, theirs.exponents, atol=1e-6)


def test_plain_functions_may_overflow():
    result = pw.echo_index(pw.SwitchedSystem.from_maps(lambda x: x**3), "0^100", box=(-2, 2))
    assert (result.index, result.clusters, result.diverged) == (
        None,
        1,
        pytest.approx(0.5, abs=0.03),
    )
    assert np.isnan(result.end_states[result.labels < 0]).all()


@pytest.mark.parametrize("cut", range(9))
def test_four_responses_of_the_scalar_example_in_every_phase(cut):
    assert (
        pw.echo_index(
            pw.examples.scalar_example(), (([0] * 4 + [1] * 5) * 150)[cut:][: 1300 + cut]
        ).index
        == 4
    )


def test_memory_does_not_grow_with_the_steps():
    model, peaks = pw.EchoStateNetwork.random(50), []
    for steps in 100, 5000, 50_000:
        inputs = np.resize(NOISE, steps)
        tracemalloc.start()
        pw.echo_index(model, inputs)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 3 * inputs.nbytes


def test_system_addresses():
    changed = SYSTEM.replace({"W[1,1]": 1.5, "input_values[1,0]": 2, "amplitude": 3})
    assert (changed.model.W[1, 1], changed.map(1).s.tolist()) == (1.5, [6, -1.5])
    assert changed != SYSTEM == pw.examples.echo_system()


HALVING = pw.SwitchedSystem.from_maps(lambda x: x / 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pw.echo_index(SYSTEM, [0, 2]), "symbols 0 to 1, got 2 at step 1"),
        (lambda: pw.echo_index(SYSTEM, []), "sequence of symbols"),
        (lambda: pw.echo_index(SYSTEM, "01", starts=1), "starts must be a whole number"),
        (lambda: pw.echo_index(SYSTEM, "01", starts=[[1, 2, 3]]), r"shape \(count, 2\)"),
        (lambda: pw.echo_index(SYSTEM, "01", box=(1, -1)), "low < high"),
        (lambda: pw.echo_index(SYSTEM, "01", cutoff=0), "cutoff must be positive"),
        (lambda: pw.echo_index(SYSTEM, "0^9000000", orbits=True), "the orbits may hold"),
        (lambda: pw.echo_index(SYSTEM.model, [0, 1, 0]), r"shape \(time, 2\)"),
        (lambda: pw.echo_index(linear(0.5), [0, np.nan]), "must be finite"),
        (lambda: pw.echo_index(linear(0.5), None), "series of 1 to"),
        (lambda: pw.echo_index("net", "01"), "expected a pw.SwitchedSystem"),
        (lambda: pw.echo_index(HALVING, "0"), "need a box"),
        (lambda: pw.echo_index(HALVING.from_maps(lambda x: [x, x], box=(0, 1)), "0"), "a number"),
        (lambda: pw.echo_index(HALVING.from_maps(lambda x: None, box=(0, 1)), "0"), "a number"),
        (lambda: pw.SwitchedSystem(pw.examples.lozi(), [0, 1]), "input matrix"),
        (lambda: pw.SwitchedSystem(SYSTEM.model, [0, 1]), r"shape \(symbols, 2\)"),
        (lambda: pw.SwitchedSystem.from_maps(3), "a function for each symbol"),
        (lambda: SYSTEM.replace(gain=2), "amplitude"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("far", [1e5, 1e12])
def test_a_contraction_from_distant_starts_has_not_diverged(far):
    model, inputs = pw.PLRNN([0.999], [[0]], [0], C=[[1e-3]]), np.sin(0.7 * np.arange(60_000))
    for starts in {"box": [(-far, far)]}, {"starts": [-far, far]}:
        early = pw.echo_index(model, inputs[:2000], **starts)
        assert "transient" in early.reason
        assert (early.labels >= 0).all()
        assert np.nanmax([r.exponent for r in early.responses]) == pytest.approx(-1e-3, rel=0.01)
        assert pw.echo_index(model, inputs, **starts).index == 1
        growing = model.replace({"A[0]": 1.01})
        assert "diverged" in pw.echo_index(growing, inputs[:2000], **starts).reason
