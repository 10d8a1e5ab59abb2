import threading
import time

import numpy as np
import pytest

import plrnn_widgets as pw
from plrnn_widgets.dynamics.plane import Plane
from plrnn_widgets.widgets import portrait_scene
from plrnn_widgets.widgets.palette import period_colour
from plrnn_widgets.widgets.portrait_geometry import borders


def ready(model, *limits, **options):
    portrait = pw.PhasePortrait(model, *limits, **{"resolution": 48} | options)
    portrait.wait()
    return portrait


def marked(layer):
    return np.column_stack([layer.mark.x, layer.mark.y])


def legend(portrait):
    return [key.text for key in portrait.plot.legend]


def test_it_shows_the_basins_and_cycles_that_the_functions_give():
    model = pw.examples.two_and_three_cycle()
    portrait = ready(model, (-2, 2), (-2, 2), resolution=400)
    assert legend(portrait)[:2] == ["2-cycle RL: 18.3%", "3-cycle RLL: 81.7%"]
    assert portrait.picture.colours == [period_colour(2), period_colour(3)]
    for layer, stable in (portrait.picture.stable, True), (portrait.picture.unstable, False):
        points = [cycle.points for cycle in pw.find_cycles(model, 4) if cycle.stable == stable]
        np.testing.assert_allclose(marked(layer), np.vstack(points))


def test_zooming_recomputes_at_full_resolution():
    portrait = ready(pw.examples.two_and_three_cycle(), (-2, 2), (-2, 2))
    portrait.plot.zoom(100, (0.5, 0.5))
    portrait.wait()
    expected = pw.find_basins(portrait.live.model, *portrait.plot.view, 48)
    np.testing.assert_array_equal(portrait.result.x, expected.x)
    assert np.ptp(portrait.result.x) < 0.04


def test_an_orbit_follows_its_marker_and_the_model():
    portrait = ready(pw.examples.lozi(), steps=10)
    portrait.marker.drag_to(0.25, 0.125)
    portrait.live.set(a_r=-1.2)
    portrait.wait()
    np.testing.assert_array_equal(portrait.orbit, portrait.live.model.orbit([0.25, 0.125], 10))
    assert portrait.series.layout.display is None


def test_coexisting_fixed_points_keep_their_own_colours():
    portrait = ready(pw.examples.echo_system())
    colours = dict(
        zip(portrait.picture.colours, marked(portrait.picture.stable)[:, 1], strict=True)
    )
    assert len(colours) == 2
    portrait.live.set({"input_values[0,1]": -0.5})
    portrait.wait()
    assert colours[portrait.picture.colours[0]] < 0


def test_a_reservoir_shows_its_saddle_and_slow_point():
    portrait = ready(pw.examples.echo_system(), manifolds=True)
    np.testing.assert_allclose(marked(portrait.picture.unstable), [[0.43698, -0.0668]], atol=1e-5)
    heights = portrait.picture.stable_manifolds.mark.y[:-1]
    np.testing.assert_allclose(heights[np.isfinite(heights)], -0.0668, atol=1e-3)
    portrait.symbol.value = 1
    portrait.wait()
    np.testing.assert_allclose(marked(portrait.picture.slow), [[-0.43698, 0.73337]], atol=1e-5)


def test_a_one_unit_map_gets_a_cobweb():
    portrait = ready(pw.examples.skew_tent(), start=0.25, steps=2, virtual=True)
    mark = portrait.picture.orbit.mark
    corners = np.column_stack([mark.x, mark.y])[1:-2]
    np.testing.assert_allclose(corners, [[0.25, 0.25], [0.25, 0.5], [0.5, 0.5], [0.5, 0], [0, 0]])
    np.testing.assert_allclose(marked(portrait.picture.virtual), [[1.25, 1.25]])


def test_a_diverging_model_is_a_normal_picture(recwarn):
    portrait = ready(pw.PlanarMap(3, 3, 0, 0, 0, 3, 1, 1), (1, 2), (1, 2), start=[1, 1], steps=2000)
    assert legend(portrait) == ["diverges: 100%"]
    assert not recwarn.list


def test_every_class_can_be_shown_and_reproduced(random_model):
    model = random_model(0)
    portrait = ready(model, start=np.ones(model.size), resolution=16)
    portrait.live.set({model.addresses()[0]: 0.25})
    portrait.wait()
    again = eval(portrait.code(), {"pw": pw, "model": model})
    again.wait()
    np.testing.assert_array_equal(again.result.labels, portrait.result.labels)
    np.testing.assert_array_equal(again.orbit, portrait.orbit)


@pytest.mark.parametrize("size", [1, 2, 60])
def test_a_slow_picture_is_preceded_by_orbits_of_the_new_model(size, monkeypatch):
    portrait = ready(pw.PLRNN(np.full(size, 0.5), np.zeros((size, size)), np.ones(size)))
    colours, released, search = portrait.picture.colours, threading.Event(), pw.find_cycles

    def slow_search(*arguments, **options):
        released.wait(60)
        return search(*arguments, **options)

    monkeypatch.setattr(portrait_scene, "find_cycles", slow_search)
    portrait.live.set({"h[0]": 1.01})
    portrait._runners["glimpse"].wait()
    limit = np.r_[2.02, np.full(size - 1, 2.0)]
    assert portrait.result is None
    assert not portrait.picture.basins.mark.visible
    assert not len(marked(portrait.picture.stable))
    assert "first 60 steps of 8 orbits (looking for attractors)" in legend(portrait)
    np.testing.assert_allclose(
        marked(portrait.picture.trail_ends)[:, 0], portrait.plane.project(limit)[0]
    )
    released.set()
    portrait.wait()
    assert not portrait.picture.trails.mark.visible
    assert portrait.picture.colours == colours
    np.testing.assert_allclose(portrait.result.attractors[0].points, [limit])


def test_a_long_orbit_of_a_large_network_comes_in_two_parts():
    model, start = pw.EchoStateNetwork.random(200), np.ones(200)
    beginning, whole = portrait_scene.growing_orbit(model, start, 2000)
    assert (whole == model.orbit(start, 2000)).all()
    assert (beginning == whole[: len(beginning)]).all()


def test_choosing_units_changes_the_slice():
    portrait = ready(pw.PLRNN.random(5))
    assert portrait.plane.labels == ("PC 1", "PC 2")
    portrait.axes[0].value = 3
    portrait.wait()
    assert portrait.result.plane.labels == ("z₄", "z₁")


def test_it_follows_a_model_of_another_size():
    portrait = ready(pw.examples.lozi(), start=[0, 0])
    portrait.live.model = pw.examples.skew_tent()
    portrait.wait()
    assert portrait.result.names == ["2-cycle RL"]


def test_borders_are_where_units_switch():
    model = pw.ShallowPLRNN.random(4, 12)
    plane = Plane.of_principal_components(np.random.default_rng(0).normal(size=(9, 4)))
    ends = borders(model, plane, (-30, 10), (-5, 40))
    arguments = model.form.arguments(plane.embed(ends[..., 0], ends[..., 1]))
    assert len(ends) > 6
    assert np.abs(arguments).max(axis=1).min(axis=1).max() < 1e-12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"xlim": (1, 1)}, "low < high"),
        ({"start": [1]}, r"shape \(2,\)"),
        ({"units": (0, 2)}, "from 0 to 1"),
        ({"resolution": 10**6}, "resolution"),
    ],
)
def test_bad_arguments_are_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        pw.PhasePortrait(pw.examples.lozi(), **options)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_the_picture_does_not_depend_on_the_scale(scale):
    portrait = ready(pw.examples.skew_tent().replace(h=scale))
    np.testing.assert_allclose(marked(portrait.picture.stable)[:, 0] / scale, [6 / 7, -5 / 7])


def test_a_glimpse_never_replaces_the_real_picture(monkeypatch):
    ready(pw.examples.skew_tent()).close()  # compiled, so that the picture wins the race
    request = pw.PhasePortrait.request

    def delayed(view, job, draw, channel="main"):
        time.sleep(0.3 * (channel == "glimpse"))
        request(view, job, draw, channel)

    monkeypatch.setattr(pw.PhasePortrait, "request", delayed)
    portrait = ready(pw.examples.skew_tent())
    assert portrait.result.names == ["2-cycle RL"]
