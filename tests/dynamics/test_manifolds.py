import numpy as np
import pytest

import plrnn_widgets as pw

VIEW = (-2, 2), (-2, 2)


def distances(points, curves):
    """From each point to the nearest of the broken lines."""
    starts, edges = curves[:-1], np.diff(curves, axis=0)
    whole = (edges**2).sum(axis=1) > 0
    starts, edges = starts[whole], edges[whole]
    offsets = points[:, None] - starts
    along = ((offsets * edges).sum(axis=2) / (edges**2).sum(axis=1)).clip(0, 1)
    return np.linalg.norm(offsets - along[..., None] * edges, axis=2).min(axis=1)


def finite(points):
    return points[np.isfinite(points).all(axis=1)]


@pytest.mark.parametrize(
    "model",
    [
        pw.examples.fixed_point_and_three_cycle(),
        pw.examples.fixed_point_and_three_cycle(0.06),
        pw.PLRNN([0, 0], [[1.5, -2], [-2, 0.5]], [0.5, 1]),
        pw.EchoStateNetwork([[1.5, 0.6], [-0.2, 1.6]], np.eye(2), leak=0.5),
    ],
    ids=["P1", "P3", "singular pieces", "tanh"],
)
def test_stable_manifolds_are_the_basin_boundaries(model):
    basins = pw.find_basins(model, *VIEW, 100)
    rows, columns = np.nonzero(basins.labels[:, 1:] != basins.labels[:, :-1])
    edges = np.column_stack([basins.x[columns] + 0.02, basins.y[rows]])
    assert len(edges) > 20
    assert distances(edges, pw.saddle_manifolds(model, None, *VIEW).stable).max() <= 0.0201


def test_points_of_the_stable_manifold_come_to_the_saddle():
    model = pw.examples.lozi()
    saddle = pw.find_cycles(model, 1)["R"]
    points = finite(pw.saddle_manifolds(model, saddle, *VIEW).stable)
    closest = np.abs(model.orbit(points, 40) - saddle.points).max(axis=2).min(axis=0)
    assert len(points) > 50
    assert closest.max() < 1e-5


def test_an_orbit_that_leaves_the_saddle_runs_along_the_unstable_manifold():
    model = pw.examples.two_and_three_cycle()
    saddle = pw.find_cycles(model, 3)["RRL"]
    unstable = pw.saddle_manifolds(model, saddle, *VIEW).unstable
    orbits = model.orbit(saddle.points[0] + [[1e-9, 0], [-1e-9, 0]], 110).reshape(-1, 2)
    assert np.ptp(orbits[::6], axis=0).max() > 0.3
    assert distances(orbits, unstable).max() < 1e-8


def test_a_linear_saddle_has_its_axes():
    model = pw.PLRNN([2, 0.5], np.zeros((2, 2)), [-1, -0.5])
    frame = pw.saddle_manifolds(model, None, *VIEW).to_frame()
    stable, unstable = (frame[frame["manifold"] == kind] for kind in ("stable", "unstable"))
    np.testing.assert_allclose(stable["z1"], 1)
    np.testing.assert_allclose(unstable["z2"], -1)
    np.testing.assert_allclose([np.ptp(stable["z2"]), np.ptp(unstable["z1"])], 4)


def test_without_saddles_there_are_no_curves():
    manifolds = pw.saddle_manifolds(pw.PLRNN.random(2), [])
    assert manifolds.stable.shape == manifolds.unstable.shape == (0, 2)


def test_bad_arguments():
    with pytest.raises(ValueError, match="2 units, got 3"):
        pw.saddle_manifolds(pw.PLRNN.random(3))
    with pytest.raises(ValueError, match="must be cycles of"):
        pw.saddle_manifolds(pw.examples.lozi(), pw.find_cycles(pw.examples.overlapping_cycles(), 1))
