import time

import numpy as np
import pytest
from ipywidgets.widgets.widget import _instances

import plrnn_widgets as pw
from plrnn_widgets.training.landscape import LossPlane
from plrnn_widgets.training.trials import Trials
from plrnn_widgets.widgets.landscape_picture import pictures
from plrnn_widgets.widgets.training_plots import envelope

CYCLE = pw.examples.cycle_data(steps=30)
TENT = pw.examples.skew_tent()
TENT_DATA = TENT.orbit(6 / 7, 40)
AXES = ("a_r", -4, 2), ("a_l", -1, 1)


def drawn(values):
    """A line ends in a gap and a spare point."""
    return values[np.isfinite(values)][:-1]


def finished(*arguments, **options):
    monitor = pw.TrainingMonitor(*arguments, **options)
    monitor.start()
    monitor.wait()
    return monitor


def test_a_paused_and_resumed_run_is_that_of_train():
    model, settings = pw.PLRNN.random(2), {"updates": 120, "snapshots": 20}
    monitor = pw.TrainingMonitor(model, CYCLE, **settings)
    monitor.start_button.click()
    while not len(monitor.result.losses) and monitor.error is None:
        time.sleep(0.01)
    monitor.start_button.click()
    monitor.wait()
    assert (monitor.result.status, monitor.start_button.description) == ("paused", "Resume")
    monitor.start_button.click()
    monitor.wait()
    expected = pw.train(model, CYCLE, **settings)
    assert monitor.live.model == monitor.result.model == expected.model
    np.testing.assert_array_equal(drawn(monitor.history.losses.mark.y), expected.losses)
    assert monitor.start_button.disabled


def test_scrubbing_names_the_events_and_moves_linked_widgets(tmp_path):
    live = pw.LiveModel(TENT.replace(a_r=-0.5))
    sliders = pw.ParameterSliders(live)
    monitor = finished(live, TENT_DATA, 0, updates=100, learning_rate=0.02, frozen=["a_l", "h"])
    assert monitor.diagram.events.names.mark.text.tolist() == ["DFB+BCB"]
    monitor.update.value = 7
    monitor.wait()
    assert sliders.result == monitor.result.models[7]
    assert "a 2-cycle appears (BCB)" in monitor.note.text
    output = drawn(monitor.fit.model.mark.y)
    np.testing.assert_allclose(output, live.model.orbit(TENT_DATA[0], len(output) - 1).ravel())
    monitor.savefig(tmp_path / "training.svg")
    assert (tmp_path / "training.svg").stat().st_size > 1000


def test_runs_overlay_from_one_start_until_the_model_is_set_from_outside():
    monitor = finished(TENT, TENT_DATA + 0.1, [0, "bound"], updates=20)
    monitor.new_run(0.5)
    monitor.wait()
    assert [run.initial for run in monitor.runs] == [TENT] * 3
    assert len(monitor.history.losses.mark.y) == 3
    monitor.run_choice.index = 1
    assert monitor.live.model == monitor.runs[1].model
    monitor.live.set(h=2)
    monitor.new_run(0.5)
    monitor.wait()
    assert monitor.result.initial.h == 2


def test_alpha_and_the_model_can_change_before_the_start():
    monitor = pw.TrainingMonitor(TENT, TENT_DATA, updates=5, max_period=0)
    monitor.alpha.value = 0.4
    monitor.live.set(a_r=-1.5)
    monitor.start()
    monitor.wait()
    assert monitor.result.model == pw.train(TENT.replace(a_r=-1.5), TENT_DATA, 0.4, 5).model
    again = eval(monitor.code(), {"pw": pw, "model": TENT, "data": TENT_DATA})
    assert (again.result.initial, again.result.settings) == (
        monitor.result.initial,
        monitor.result.settings,
    )


def test_every_class_trains_and_a_finished_run_can_be_shown(random_model):
    model = random_model(0)
    run = finished(model, CYCLE[:, :1], updates=4, max_period=1).result
    monitor = pw.TrainingMonitor(model, CYCLE[:, :1], runs=[run], max_period=1)
    monitor.wait()
    assert monitor.live.model == run.model
    assert (monitor.events is not None) == model.piecewise_linear


@pytest.mark.parametrize("slope", [-2, 1e20])
def test_divergence_is_told(slope):
    monitor = finished(TENT.replace(a_r=slope), -TENT_DATA, 0, optimizer="sgd", learning_rate=50)
    assert "diverged" in monitor.note.text


def test_the_envelope_keeps_spikes():
    curve = np.ones(100_001)
    curve[[777, 100_000]] = 9, 0
    points = envelope(curve).tolist()
    assert len(points) <= 800
    assert [777, 9] in points
    assert [100_000, 0] in points


def test_the_landscape_follows_alpha_and_only_the_other_parameters():
    view = pw.LossLandscape(TENT, TENT_DATA, *AXES, resolution=48)
    view.alpha.value = 0.4
    view.wait()
    shown = view.result
    np.testing.assert_array_equal(
        shown.loss, pw.training.loss_landscape(TENT, TENT_DATA, *AXES, 0.4, 48).loss
    )
    assert {curve.kind for curve in view.curves} >= {"DTB", "DFB", "BCB"}
    view.marker.drag_to(-1, 0.5)
    view.wait()
    assert view.result is shown
    assert view.live.model == TENT.replace(a_r=-1, a_l=0.5)
    view.live.set(h=2)
    view.wait()
    assert not np.allclose(view.result.loss, shown.loss)
    assert eval(view.code(), {"pw": pw, "data": TENT_DATA}).settings() == view.settings()


def test_a_descent_moves_only_its_two_parameters_and_draws_its_path():
    view = pw.LossLandscape(TENT, TENT_DATA, *AXES, 0.5, resolution=16, max_period=0)
    view.descend(1, -0.5)
    view.wait()
    assert list(view.live.model.parameters.values()) == pytest.approx([0.2, -2, 1], abs=0.01)
    assert view.live.model.h == 1
    np.testing.assert_array_equal(drawn(view.paths.mark.x), view.descents[0].values("a_r"))
    view.choosers[1].value = "h"
    view.wait()
    assert (view.result.addresses, view.descents) == (("a_r", "h"), [])


def test_a_costly_landscape_begins_with_a_labelled_preview(monkeypatch):
    model, data = pw.PLRNN.random(60), np.sin(np.arange(8000) / 5)
    axes, painted, paint = (("A[0]", 0, 1), ("h[0]", -1, 1)), [], pw.LossLandscape._paint

    def record(view, *arguments):
        paint(view, *arguments)
        painted.append((view.result, view.plot.legend[-1]))

    monkeypatch.setattr(pw.LossLandscape, "_paint", record)
    pw.LossLandscape(model, data, *axes, 0.3, max_period=0, resolution=9).wait()
    (preview, key), (final, last_key) = painted
    steps = int(key.text.removeprefix("preview: the data up to step ").replace(",", ""))
    assert "preview" not in str(last_key)
    for shown, part, size in (preview, data[: steps + 1], 8), (final, data, 9):
        expected = pw.training.loss_landscape(model, part, *axes, 0.3, size)
        np.testing.assert_array_equal(shown.loss, expected.loss)


def test_landscapes_of_every_class_with_default_axes(random_model):
    view = pw.LossLandscape(random_model(0), CYCLE[:, :1], resolution=16, max_period=0)
    view.wait()
    assert view.result.loss.shape == (16, 16)


@pytest.mark.parametrize("widget", ["TrainingMonitor", "LossLandscape"])
def test_bad_data_are_refused_at_once_and_closing_leaves_nothing(widget):
    with pytest.raises(ValueError, match="wrong axis"):
        getattr(pw, widget)(TENT, TENT_DATA.T)
    before = set(_instances)
    view = getattr(pw, widget)(TENT, TENT_DATA)
    view.wait()
    view.close()
    assert set(_instances) <= before


def test_the_monitor_says_that_it_is_computing_the_diagram():
    monitor, texts = pw.TrainingMonitor(TENT, TENT_DATA + 0.1, updates=20), []
    monitor.note.observe(lambda _: texts.append(monitor.note.text), "value")
    monitor.start()
    monitor.wait()
    assert any("20 updates. Computing the full bifurcation diagram" in text for text in texts)
    assert "Computing" not in monitor.note.text


def test_a_previewed_cut_sharpens_only_once_the_descent_ends(monkeypatch):
    model, data = pw.PLRNN.random(60), np.sin(np.arange(8000) / 5)
    axes = ("A[0]", 0, 1), ("h[0]", -1, 1)
    view = pw.LossLandscape(
        model, data, *axes, 0.3, max_period=0, resolution=4, descent={"updates": 3}
    )
    view.wait()
    previews, notes = [], []

    def let_the_cut_finish(seconds):
        view._runners["section"].wait()
        previews.append("preview" in view.section_plot.legend[-1].text)
        notes.append(view.note.text)

    monkeypatch.setattr("plrnn_widgets.widgets.loss_landscape.rest", let_the_cut_finish)
    view.descend(0.5, 0)
    view.wait()
    assert previews == [True, True, False]
    assert notes[0].endswith("in 1 update.")


def test_a_landscape_keeps_its_colours_as_it_sharpens():
    plane = LossPlane(TENT, Trials.of(TENT, TENT_DATA), ("a_r", "a_l"), 1)
    plane.seconds_per_step = 1e-4  # as if it were a large network
    preview, *coloured = pictures(plane, ((-4, 2), (-1, 1)), 0.3, 200, typical=1.0)
    assert all(colour.startswith("#888888") for colour in preview.colours)
    assert coloured[-1].landscape.loss.min() < coloured[0].landscape.loss.min() / 10
    losses = np.concatenate([picture.landscape.loss.ravel() for picture in coloured])
    bands = np.concatenate([picture.bands.ravel() for picture in coloured])
    assert (np.diff(bands[losses.argsort()]) >= 0).all()


def test_a_nearly_flat_landscape_still_has_colours():
    view = pw.LossLandscape(TENT, TENT_DATA, ("a_r", -1, -0.99), ("a_l", 0, 0.01), 1, max_period=0)
    view.wait()
    levels = [float(key.text.split()[-1]) for key in view.plot.legend]
    least, most = view.result.loss.min(), view.result.loss.max()
    assert levels == sorted(set(levels))
    assert 0.99 * least < levels[0] < least < most < levels[-1] < 1.01 * most


def test_a_run_that_begins_with_an_explosion_stays_in_view():
    monitor = finished(TENT.replace(a_r=3), TENT_DATA, 0, updates=60, learning_rate=0.1)
    losses, (low, high) = monitor.result.losses, monitor.loss_plot.view[1]
    assert losses[0] > 1e10 * losses[-1]
    assert low < losses[-1] < losses[0] < high
