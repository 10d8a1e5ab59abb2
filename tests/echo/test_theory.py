import math

import numpy as np
import pytest

import plrnn_widgets as pw

SYSTEM = pw.examples.echo_system()


def test_fixed_points_of_the_network():
    table = pw.echo.attractor_table(SYSTEM)
    np.testing.assert_allclose(
        table.points[0], [[0.43698, -0.91358], [0.43698, 0.93328]], atol=1e-5
    )
    np.testing.assert_allclose(table.points[1], [[-0.43698, -0.97613]], atol=1e-5)
    assert [entries.tolist() for entries in table.entries] == [[[0, 0], [1, 0]], [[0, 0]]]
    (saddle,) = (point for point in pw.find_fixed_points(SYSTEM.map(0)) if not point.stable)
    np.testing.assert_allclose(saddle.points, [[0.43698, -0.06680]], atol=1e-5)
    np.testing.assert_allclose(
        pw.slow_points(SYSTEM.map(1)).points, [[-0.43698, 0.73337]], atol=1e-5
    )


def test_fixed_points_of_the_scalar_example():
    table = pw.echo.attractor_table(pw.examples.scalar_example())
    np.testing.assert_allclose(table.points, [[[3]], [[-2]]])
    assert table.lower_bound("01") == 1


def test_sequences_that_swap_are_entire_and_bound_the_index():
    # Map 1 turns the axis of the two attractors by 60°, and map 2 by 120°.
    def bistable(angle):
        along = np.array([math.cos(angle), math.sin(angle)])
        return lambda x: 0.5 * x + 0.5 * along * math.tanh(3 * along @ x)

    maps = [bistable(k * math.pi / 3) for k in range(3)]
    system = pw.SwitchedSystem.from_maps(*maps, box=[(-1, 1)] * 2)
    table = pw.echo.attractor_table(system, starts=20)
    assert table.counts == [2, 2, 2]
    assert table.forward_sequences("0120")[:, -1].tolist() == [1, 0]
    assert table.entire_sequences("012").shape == (2, 3)
    result = pw.periodic_echo_index(system, "0^9 1^9 2^9", starts=20)
    assert (result.index, result.orbits[0].period) == (table.lower_bound("012"), 2)


@pytest.mark.parametrize(("leak", "steps"), [(0.1, 72), (0.25, 29), (0.5, 15), (1, 8)])
def test_m_min(leak, steps):
    assert pw.echo.steps_to_one_basin(pw.examples.echo_system(leak), 1, into=0) == steps


def test_m_min_from_the_upper_node_and_of_maps_that_need_none_or_never_reset():
    assert pw.echo.steps_to_one_basin(SYSTEM, 1, 0, starts=[0.43698, 0.93328]) == 27
    assert pw.echo.steps_to_one_basin(SYSTEM, 0, 1) == 0
    assert pw.echo.steps_to_one_basin(SYSTEM, 0, 0) is None


def test_pullback_images_use_the_most_recent_inputs():
    system = pw.SwitchedSystem.from_maps(lambda x: x / 3, lambda x: (x + 2) / 3, box=(0, 1))
    images = pw.echo.pullback_images(system, "0001")
    assert images.depths.tolist() == [0, 1, 2, 4]
    np.testing.assert_allclose(images.diameters, 3.0**-images.depths)
    np.testing.assert_allclose(images.points[1:].min(axis=(1, 2)), 2 / 3)


def test_pullback_images_stay_wide_without_the_echo_state_property():
    for ones, shrinks in (17, False), (18, True):
        images = pw.echo.pullback_images(SYSTEM, ([0] * 10 + [1] * ones) * 40)
        assert (images.diameters[-1] < 1e-6) == shrinks


def plain(*maps):
    return pw.SwitchedSystem.from_maps(*maps, box=(-2, 2))


@pytest.mark.parametrize(
    ("system", "failed"),
    [
        (SYSTEM, []),
        (plain(math.cos, lambda x: math.tanh(2 * x)), []),
        (pw.examples.scalar_example(), ["i"]),
        (pw.SwitchedSystem(pw.PLRNN([0.5], [[-0.3]], [0], C=[[1]]), [-1, 1]), ["i"]),
        (pw.SwitchedSystem(pw.EchoStateNetwork([[0]], [[1]]), [-1, 1]), ["i"]),
        (plain(lambda x: 1.0), ["i"]),
        (plain(lambda x: -math.tanh(2 * x)), ["ii", "iii"]),
        (plain(lambda x: x / 2, lambda x: math.tanh(2 * x)), ["iv"]),
    ],
)
def test_assumption(system, failed):
    check = pw.echo.check_assumption(system, starts=40)
    assert (check.failed, bool(check)) == (failed, not failed)
    assert len(check.to_frame()) == 4


def test_no_sequence_passes_through_a_basin_boundary():
    table = pw.echo.attractor_table(plain(lambda x: x / 2, lambda x: math.tanh(2 * x)))
    assert table[0, 0, 1] == -1
    with pytest.raises(ValueError, match="attractor 0 of map 0"):
        table.forward_sequences("01")


def test_one_slow_attractor_is_found_from_every_start():
    system = pw.SwitchedSystem(
        pw.PLRNN([0.999, 0.998], np.zeros((2, 2)), [0, 0], C=np.eye(2)), np.eye(2)
    )
    table = pw.echo.attractor_table(system)
    np.testing.assert_allclose(np.vstack(table.points), [[1000, 0], [0, 500]], atol=1e-6)
    assert table.shares.tolist() == [1, 1]
    assert pw.echo.steps_to_one_basin(system, 0, into=1) == 0


def test_steps_to_one_basin_counts_to_the_last_excursion():
    # Under map 0 the orbit of 8 is 1 + 7 (−0.9)^m, and the basins of map 1 meet at 0.
    system = plain(lambda x: 1 - 0.9 * (x - 1), lambda x: math.tanh(2 * x))
    last_outside = max(m for m in range(99) if 1 + 7 * (-0.9) ** m < 0)
    assert pw.echo.steps_to_one_basin(system, 0, into=1, starts=[8.0]) == last_outside + 1
