import numpy as np
import pytest

from plrnn_widgets.dynamics.plane import Plane


def test_projection_undoes_embedding_for_oblique_directions():
    plane = Plane([1, 2, 3], [[1, 1, 0], [0, 2, 1]])
    x, y = np.random.default_rng(0).normal(size=(2, 4, 5))
    np.testing.assert_allclose(plane.project(plane.embed(x, y)), np.stack([x, y], axis=-1))


def test_coordinates_in_a_plane_of_units_are_the_units_own():
    plane = Plane.of_units(4, 3, 1, through=[5, 6, 7, 8])
    assert plane.labels == ("z₄", "z₂")
    assert plane.embed(-1, -2).tolist() == [5, -2, 7, -1]


@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
def test_principal_components_recover_a_flat_cloud(scale):
    angles = np.linspace(0, 2 * np.pi, 50, endpoint=False)
    flat = Plane([1, 1, 1], [[0.6, 0.8, 0], [0, 0, 1]])
    plane = Plane.of_principal_components(scale * flat.embed(3 * np.cos(angles), np.sin(angles)))
    np.testing.assert_allclose(plane.directions, flat.directions, atol=1e-12)
    np.testing.assert_allclose(plane.origin / scale, 1)


def test_a_single_state_and_a_single_unit_have_a_plane():
    assert Plane.of_principal_components([[1, 2, 3]]).embed(0, 0).tolist() == [1, 2, 3]
    assert Plane.of_units(1).project([[3]]).tolist() == [[3, 0]]


def test_degenerate_planes_are_refused():
    with pytest.raises(ValueError, match="parallel"):
        Plane([0, 0], [[1, 1], [2, 2]])
    with pytest.raises(ValueError, match="unit 1 twice"):
        Plane.of_units(3, 1, 1)


@pytest.mark.parametrize("count", [2, 5, 40])
def test_principal_components_of_few_states_in_many_dimensions(count):
    states = np.random.default_rng(0).normal(size=(count, 30))
    directions = Plane.of_principal_components(states).directions
    expected = np.linalg.svd(states - states.mean(axis=0))[2][: min(2, count - 1)]
    np.testing.assert_allclose(directions @ directions.T, np.eye(2), atol=1e-12)
    np.testing.assert_allclose(np.abs((directions @ expected.T).diagonal()), 1)
