import numpy as np
import pytest

import plrnn_widgets as pw

SYSTEM = pw.examples.echo_system()
SCALAR = pw.examples.scalar_example()
# After 1, 2 … 40 zeros, the most ones that leave two responses, by interval arithmetic.
MOST_ONES = [2, 4, 6, 8, 10, 12, 13, 15, 16, 17, 18, 19, 20, 20, 21, 21, 22, 22, 23, 23, 23]
MOST_ONES += [24] * 4 + [25] * 7 + [26] * 8
TRUE_INDEX = np.where(np.arange(1, 41)[:, None] <= MOST_ONES, 2, 1)


def test_all_1600_periodic_words():
    index = [
        [pw.periodic_echo_index(SYSTEM, f"0^{zeros} 1^{ones}").index for zeros in range(1, 41)]
        for ones in range(1, 41)
    ]
    assert np.array_equal(index, TRUE_INDEX)


def test_figure_5d_by_simulation():
    shift = pw.RepetitionShift([1, 1], [40, 40], [0, 1])
    axes = ("min_repeats[0]", 1, 40), ("max_repeats[1]", 1, 40)
    assert np.array_equal(pw.echo_index_scan(SYSTEM, shift, *axes, 1000).clusters, TRUE_INDEX)
    assert np.array_equal(pw.echo_index_scan(SYSTEM, shift, *axes, 4000).index, TRUE_INDEX)


def test_orbits_and_multipliers():
    lower, upper = pw.periodic_echo_index(SYSTEM, "0^10 1^17").orbits
    assert (lower.points[0, 1], upper.points[0, 1]) == pytest.approx((-0.97548192, 0.42839025))
    assert upper.multipliers[0] == pytest.approx(0.5666121)
    assert lower.share + upper.share == 1


def test_a_ghost_is_not_a_response_and_a_weak_attractor_is():
    fold = -0.3622443052527545
    for distance, index in (-1e-5, 1), (1e-5, 2):
        assert pw.periodic_echo_index(SYSTEM.model, [[0, fold + distance]]).index == index
    assert pw.echo_index(SYSTEM.model, [[0, fold - 1e-5]] * 300).clusters == 2
    slow = pw.EchoStateNetwork([[0.5]], [[1]], leak=1e-4)
    assert pw.periodic_echo_index(slow, [0.1, 0.2]).index == 1


def test_subharmonic_responses_of_the_scalar_example():
    (orbit,) = (result := pw.periodic_echo_index(SCALAR, "0^4 1^5")).orbits
    assert (result.index, orbit.period) == (4, 4)
    expected = [-1.69082135, -1.69037186, -1.68775026, -1.68667892]
    assert sorted(orbit.points[:, 0]) == pytest.approx(expected)
    assert orbit.multipliers[0] == pytest.approx(0.05959, abs=1e-4)
    assert pw.periodic_echo_index(SCALAR, "0^5 1^5").index == 1


@pytest.mark.parametrize("word", ["01", "0011"])
def test_short_runs_of_the_scalar_example_have_no_finite_hyperbolic_count(word):
    assert pw.periodic_echo_index(SCALAR, word, starts=30).index is None


def test_a_two_cycle_of_a_plrnn_is_two_responses_whatever_the_word():
    system = pw.SwitchedSystem(pw.PLRNN([0.2], [[-2.2]], [1], C=[[1]]), [0, 0.01])
    for word, periods in ("0", [2]), ("01", [1, 1]), ("001", [2]):
        result = pw.periodic_echo_index(system, word)
        assert (result.index, [orbit.period for orbit in result.orbits]) == (2, periods)
        assert result.complete_up_to >= 4


def test_the_cycle_search_finds_what_the_starts_miss():
    model = pw.PLRNN([0.5, 0.5], [[0, -1], [-1.1, 0]], [1, 1], C=[[0.1], [-0.1]])
    result = pw.periodic_echo_index(model, [1, 1, -1], box=[(1, 2), (-2, -1)])
    assert [orbit.share for orbit in result.orbits] == [0, 1]
    for orbit in result.orbits:
        np.testing.assert_allclose(model.orbit(orbit.points[0], 3, [1, 1, -1])[-1], orbit.points[0])


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (pw.EchoStateNetwork.random(40, spectral_radius=4), "chaos"),
        (pw.EchoStateNetwork([[1.1, -0.47], [0.47, 1.1]], [[1], [0]]), "quasiperiodic"),
        (pw.PLRNN([1.5], [[0]], [1], C=[[1]]), "diverged"),
        (pw.PLRNN([1], [[0]], [0], C=[[1]]), "neutral"),
    ],
)
def test_no_index(model, reason):
    result = pw.periodic_echo_index(model, [0.01, -0.01], starts=20)
    assert result.index is None
    assert reason in repr(result)


def test_simulation_agrees_on_random_networks():
    compared = 0
    for seed in range(25):
        model = pw.EchoStateNetwork.random(3, seed, spectral_radius=1.6)
        word = np.random.default_rng(seed).uniform(-0.2, 0.2, 3)
        simulated = pw.echo_index(model, np.tile(word, 1500), starts=100).index
        if simulated is not None:
            assert pw.periodic_echo_index(model, word).index == simulated
            compared += simulated > 1
    assert compared > 8
