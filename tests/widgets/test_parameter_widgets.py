"""StabilityPlane and BifurcationDiagram, driven from Python."""

import io

import numpy as np
import pytest
from PIL import Image

import plrnn_widgets as pw
from plrnn_widgets.widgets import pace
from plrnn_widgets.widgets.diagram_stages import Scan, first_pace, stages
from plrnn_widgets.widgets.region_picture import _codes

PLANE = ("a_l", -1, 1), ("a_r", -4, 1)


@pytest.fixture
def shown():
    """Waits for a widget, and closes it after the test."""
    widgets = []

    def show(widget):
        widgets.append(widget)
        widget.wait()
        return widget

    yield show
    for widget in widgets:
        widget.close()


@pytest.fixture
def live():
    return pw.LiveModel(pw.examples.overlapping_cycles())


def test_the_plane_shows_the_public_result(shown, live):
    plane = shown(pw.StabilityPlane(live, *PLANE))
    assert (plane.result.count == pw.stability_regions(live.model, *PLANE).count).all()
    assert plane.note.text.startswith("a_l = 0.22, a_r = -2.9: RL + RLL stable")
    legend = [key.text for key in plane.plot.legend]
    assert legend == ["period 1", "2", "3", "4", "several at once", "BCB", "DFB", "DTB"]
    assert all(curve.stable for curve in plane.curves)


def test_the_marker_sets_the_model_without_a_new_scan(shown, live):
    plane = shown(pw.StabilityPlane(live, *PLANE))
    first = plane.result
    plane.marker.drag_to(0.1, -0.2)
    assert (live.model.a_l, live.model.a_r) == (0.1, -0.2)
    live.set(a_r=7)
    assert shown(plane).result is first
    assert plane.marker.position == (0.1, 7)
    assert "outside the view" in plane.note.text
    live.set(h1=-1)
    assert "L" in shown(plane).result.names


def test_overlaps_are_striped_in_each_cycles_colour(live):
    regions = pw.stability_regions(live.model, ("a_l", 0.2, 0.24), ("a_r", -3, -2.8), 3, 112)
    both = regions.count == 2
    assert np.bincount(_codes(regions)[both]) / both.sum() == pytest.approx(
        [0, 0, 0.5, 0.5], abs=0.02
    )


def test_the_controls_of_the_plane(shown, live):
    plane = shown(pw.StabilityPlane(live, *PLANE, resolution=64))
    plane.x.value = "a_r"
    assert shown(plane).spans == [PLANE[1], PLANE[0]]
    plane.y.value = "h1"
    plane.max_period.value, plane.curve_choice.value = 2, "all"
    assert shown(plane).result.names == ("R", "L", "RL")
    assert not all(curve.stable for curve in plane.curves)
    plane.plot.zoom(1000, centre=(-2, 0.3))
    assert np.ptp(shown(plane).result.x) < 0.01
    assert not plane.curves
    again = shown(eval(plane.code()))
    assert again.settings() == plane.settings()


def test_the_diagram(shown):
    diagram = shown(pw.BifurcationDiagram(pw.examples.skew_tent(), "a_r", -5.9, 0.5))
    first = diagram.result
    assert sorted({event.value for event in diagram.events}) == [-5, -1]
    assert sorted(diagram._event_marks.names.mark.text) == ["DFB", "DFB+BCB"]
    assert first.lyapunov[0] > 0 > first.lyapunov[-1]
    diagram.cursor.drag_to(-0.5, 0)
    assert shown(diagram).result is first
    assert diagram.live.model.a_r == -0.5
    assert diagram.note.text.startswith("Nearest sample, a_r = -0.4973: period 1")
    diagram._hover((-1.01, 0))
    assert "DFB (R gains stability), BCB (RL vanishes); stable: RL → R" in diagram.note.text
    diagram.unstable.value = False
    assert not diagram._branches.unstable.mark.visible
    diagram.parameter.value = "h"
    assert {event.transition for event in shown(diagram).events} == {"L → R"}
    diagram.plot.zoom(4)
    assert shown(eval(diagram.code())).settings() == shown(diagram).settings()


def test_a_choice_of_curves_or_periods_keeps_what_it_does_not_change(shown, live):
    plane, diagram = (
        shown(pw.StabilityPlane(live, resolution=32)),
        shown(pw.BifurcationDiagram(live)),
    )
    regions, orbits = plane.result, diagram.result
    plane.curve_choice.value, diagram.max_period.value = "none", 6
    assert shown(plane).result is regions
    assert plane.curves is None
    assert shown(diagram).result is orbits
    assert diagram.events.max_period == 6
    live.set(h1=-1)
    plane.curve_choice.value, diagram.max_period.value = "edges", 2
    assert shown(plane).result.model == live.model
    assert [branch.name for branch in shown(diagram).events.branches if branch.stable] == ["L"]
    assert diagram.result.orbits.max() < orbits.orbits.max()


def test_a_planar_maps_attractors_come_without_their_branches_only_after_a_glimpse(live):
    scan = Scan(live.model, "a_r", (-4, 1), 0)
    found = list(stages(scan, 4, first_pace(live.model)))
    assert [stage.quality for stage in found] == ["glimpse", "rough", "rough", "final"]
    assert [bool(stage.lines) for stage in found] == [False, False, True, True]
    dimmed, *found = stages(scan, 4, first_pace(live.model), prompt=True)
    assert (dimmed, [bool(stage.lines) for stage in found]) == (None, [True, True])


def test_a_glimpse_holds_steps_of_true_orbits():
    model = pw.PLRNN([0.5, 0.5], np.zeros((2, 2)), [1, 1])
    glimpse = next(stages(Scan(model, "h[1]", (0, 1), 1), 4, first_pace(model)))
    x, y, _ = glimpse.orbits.points
    assert glimpse.quality == "glimpse"
    assert len(x)
    assert y == pytest.approx(2 * x)


def test_late_regions_fade_and_do_not_shape_the_last(shown, monkeypatch):
    model, seen = pw.PLRNN([0.3, -0.2], [[-1, 0.8], [-0.9, 0.4]], [1, -0.5]), []
    plane = shown(pw.StabilityPlane(model, max_period=2, resolution=12, curves="none"))
    count = plane.result.count
    monkeypatch.setattr(plane.note, "show", lambda text: seen.append((text, plane.result)))
    plane._pace.late, plane._pace.size = True, 7
    plane.plot.zoom(1)
    assert (shown(plane).result.count == count).all()
    assert ("Looking for stable cycles…", None) in seen


def test_the_pace_follows_the_clock_in_steps(monkeypatch):
    first, history = pace.Pace(8, 32, 8), []
    for seconds in 0.001, 0.001, 0.001, 0.03, 0.05, 1, 0.03:
        clock = iter([0, seconds])
        monkeypatch.setattr(pace, "perf_counter", clock.__next__)
        with first.timed():
            pass
        history.append((first.size, first.late))
    assert [size for size, _ in history] == [16, 32, 32, 32, 16, 8, 8]
    assert [late for _, late in history] == [False] * 5 + [True, False]


def test_any_model_gets_axes_of_its_own(shown, random_model):
    model = random_model(0)
    diagram = shown(pw.BifurcationDiagram(model, max_period=2))
    assert (diagram.events is not None) == model.piecewise_linear
    assert len(diagram.result.values) > 100
    if model.piecewise_linear:
        plane = shown(pw.StabilityPlane(model, max_period=2, resolution=12, curves="none"))
        assert plane.result.count.shape == (12, 12)
        assert all(low <= model[name] <= high for name, low, high in plane.spans)


def test_a_model_of_another_class_gets_new_controls(shown, live):
    plane, diagram = pw.StabilityPlane(live, resolution=12), pw.BifurcationDiagram(live)
    live.model = pw.PLRNN.random(9)
    assert shown(plane).result.model == live.model
    diagram.parameter._control.name.value = "h"
    assert shown(diagram).result.address.startswith("h[")


def test_a_diverging_model_is_a_normal_picture(shown):
    model = pw.SkewTentMap(-3, 3, 1)
    assert shown(pw.BifurcationDiagram(model, "h", 1, 2)).note.text.endswith("orbits diverge")
    assert (
        "no stable cycle"
        in shown(pw.StabilityPlane(model, ("a_l", -4, -2), ("a_r", 2, 4))).note.text
    )


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda m: pw.StabilityPlane(m, ("a_l", 1, 0)), "low < high"),
        (lambda m: pw.StabilityPlane(m, "a_l", "a_l"), "different parameters"),
        (lambda m: pw.StabilityPlane(m, "w"), "a_l, a_r"),
        (lambda m: pw.StabilityPlane(m, 3), "address, low, high"),
        (lambda m: pw.StabilityPlane(m, curves=True), "curves must be"),
        (lambda m: pw.StabilityPlane(pw.examples.echo_network()), "piecewise-linear"),
        (lambda m: pw.BifurcationDiagram(m, "a_r", 1, 0), "low < high"),
        (lambda m: pw.BifurcationDiagram(m, unit=2), "unit"),
    ],
)
def test_bad_input(live, build, message):
    with pytest.raises(ValueError, match=message):
        build(live)


def test_a_prompt_picture_gets_no_stand_in_unless_the_last_was_overtaken(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(pace, "perf_counter", lambda: now[0])
    promptness, expected = pace.Promptness(), []
    for seconds in 0.1, 2, 0.2, None, 0.1:
        expected.append(promptness.ask())
        now[0] += seconds or 0
        if seconds:
            promptness.answer()
    assert expected == [False, True, False, True, False]
    model = pw.PLRNN.random(3)
    found = stages(Scan(model, "h[1]", (0, 1), 1), 1, first_pace(model), prompt=True)
    assert [stage and stage.quality for stage in found][:2] == [None, "rough"]


def test_a_coarse_plane_says_which_cell_it_describes():
    model = pw.examples.skew_tent(-0.99).replace(a_l=0.15)
    plane = pw.StabilityPlane(model, ("a_l", 0, 1), ("a_r", -2.2, 0), resolution=5)
    plane.wait()
    assert plane.note.text.startswith("Nearest of 5×5 cells, a_l = 0.1, a_r = -1.1: RL stable")
    plane.close()


def test_the_diagram_shades_the_values_at_which_every_start_diverges(shown):
    diagram = shown(pw.BifurcationDiagram(pw.SkewTentMap(0.5, 0, 1), "a_r", 0, 2))
    shade = np.asarray(Image.open(io.BytesIO(diagram._diverging.mark.image.value)))[0]
    assert (shade == (diagram.result.values > 1)).all()
    assert diagram._diverging.mark.x == pytest.approx([0, 2])
    assert (diagram.exponent_plot.legend[-1].text, diagram.plot.notice) == ("diverges", "")


def test_the_names_of_events_stand_apart_above_the_plot(shown):
    diagram = shown(pw.BifurcationDiagram(pw.examples.two_and_three_cycle(), max_period=8))
    names, ((left, right), (_, top)) = diagram._event_marks.names.mark, diagram.plot.view
    assert len(names.text) > 4
    assert (names.y > top).all()
    for row in set(names.y):
        places = np.sort(names.x[names.y == row])
        assert (np.diff(places) > 0.08 * (right - left)).all()
    diagram.plot.zoom(8)
    left, right = diagram.plot.view[0]
    assert ((left < names.x) & (names.x < right)).all()


def test_a_resting_state_does_not_hide_the_other_attractors(shown):
    model = pw.ShallowPLRNN([0.2], [[2.5, -5, 2.5]], [[1], [1], [1]], [-1], [1, 0, -1])
    low, high = shown(pw.BifurcationDiagram(model)).plot.view[1]
    assert low < -1.25 < 1.5 < high < 5


def test_a_cycle_that_escapes_does_not_flatten_the_others(shown):
    diagram = shown(pw.BifurcationDiagram(pw.examples.overlapping_cycles(), "a_r", -4, 0.5))
    low, high = diagram.plot.view[1]
    assert -5 < low < -1.5 < 1 < high < 5


def test_beside_an_edge_the_caption_names_the_cell_that_it_describes(shown):
    plane = shown(pw.StabilityPlane(pw.examples.skew_tent(-3), *PLANE))
    assert plane.note.text.startswith("a_l = 0.2, a_r = -3: RL stable")
    plane.live.set(a_r=-1.0001)
    assert plane.note.text.startswith("Nearest of 512×512 cells")
