import dataclasses
import threading

import numba
import numpy as np
import pytest
from ipywidgets.widgets.widget import _instances
from PIL import Image

import plrnn_widgets as pw
from plrnn_widgets.parallel import checkpoint
from plrnn_widgets.widgets import palette
from plrnn_widgets.widgets.base import Note, View
from plrnn_widgets.widgets.canvas import Key, padded_range
from plrnn_widgets.widgets.runner import Ladder, rest


@pytest.fixture
def view():
    view = View(pw.examples.lozi(), "Test")
    view.plot = view.canvas("x", "y")
    view.plot.set_view((0, 4), (-1, 1))
    view.arrange(view.plot)
    yield view
    view.close()


def mouse(view, kind, u, v, **extra):
    """Send the event that a browser sends at fractions (u, v) of a 400 × 200 plot."""
    x, y = 400 * u, 200 * (1 - v)
    event = {"type": kind, "relativeX": x, "relativeY": y, "clientX": x, "clientY": y, "button": 0}
    event |= {"boundingRectWidth": 400, "boundingRectHeight": 200, "buttons": 0, **extra}
    for watcher in view.plot.parts:
        if kind in getattr(watcher, "watched_events", ()):
            watcher._dom_handlers(event)


def test_the_newest_request_wins_and_a_stale_result_is_never_drawn(view):
    started, release, ran, drawn = threading.Event(), threading.Event(), [], []

    def job(number):
        ran.append(number)
        started.set()
        release.wait()
        yield number

    view.request(lambda: job(0), drawn.append)
    started.wait()
    for number in 1, 2, 3:
        view.request(lambda number=number: job(number), drawn.append)
    assert "pw-spinner" in view._busy.value
    with pytest.raises(TimeoutError):
        view.wait(0.01)
    release.set()
    view.wait()
    assert (ran, drawn, view._busy.value) == ([0, 3], [3], "")


def test_an_error_shows_as_text_until_the_next_success(view):
    def job():
        raise ValueError("expected <b>less</b>")

    view.request(job, print)
    with pytest.raises(ValueError, match="expected"):
        view.wait()
    assert "expected &lt;b&gt;less" in view._message.value
    view.request(list, print)
    view.wait()
    assert view._message.value == ""


def test_an_error_in_a_callback_shows_and_is_raised_by_wait(view):
    view.watch(view.live, lambda: 1 / 0, "model")
    view.live.set(c=0)
    assert "ZeroDivisionError" in view._message.value
    with pytest.raises(ZeroDivisionError):
        view.wait()


def test_compiling_is_announced(view):
    notes = []
    view._busy.observe(lambda change: notes.append(change.new), "value")
    view.request(lambda: [numba.njit(lambda: 1)()], lambda _: None)
    view.wait()
    assert any("compiling" in note for note in notes)


def test_closing_stops_the_work(view):
    stopped = threading.Event()
    started = threading.Event()

    def job():
        try:
            started.set()
            while True:
                checkpoint()
                rest(0.01)
        finally:
            stopped.set()

    view.request(job, print)
    started.wait()
    view.close()
    assert stopped.wait(30)


@pytest.mark.parametrize("subject", [pw.examples.lozi, pw.examples.echo_system])
def test_closing_releases_every_widget_and_link(subject):
    live, before = pw.LiveModel(subject()), set(_instances)
    views = pw.explore(live)
    views.wait()
    for side in views.chooser.options if hasattr(views, "chooser") else ():
        views.chooser.value = side
    views.close()
    assert [_instances[key] for key in set(_instances) - before] == []
    assert not live._trait_notifiers.get("model", {}).get("change")


def test_the_ladder_ends_at_full_resolution():
    for full in 1, 20, 512:
        rungs = list(Ladder(full))
        assert rungs == sorted(set(rungs))
        assert rungs[-1] == full


def test_the_mouse_clicks_pans_and_zooms_in_data_units(view):
    clicks, hovers = [], []
    view.plot.on_click(lambda *point: clicks.append(point))
    view.plot.on_hover(hovers.append)
    view.plot.on_view(lambda: None)
    for kind in "mousemove", "mousedown", "mouseup", "mouseleave":
        mouse(view, kind, 0.25, 0.75)
    assert (clicks, hovers) == ([(1, 0.5)], [(1, 0.5), None])
    mouse(view, "mousedown", 0.5, 0.5)
    mouse(view, "mouseup", 0.75, 0.5)
    assert (view.plot.view, len(clicks)) == (((-1, 3), (-1, 1)), 1)
    mouse(view, "wheel", 0.25, 0.5, deltaY=100)
    np.testing.assert_allclose(view.plot.view, [(-1.25, 3.75), (-1.25, 1.25)])


def test_text_stays_text(view):
    view.plot.set_legend([Key("<script>")])
    assert "<script>" not in view.plot._legend.value + Note("<script>").value


def test_export_draws_each_cell_where_it_belongs(view, tmp_path):
    view.plot.raster().show(np.array([[0], [1]]), ["#ff0000", "#0000ff"], *view.plot.view)
    view.plot.set_legend([Key(r"$\not math$")])
    for kind, magic in ("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF"):
        view.savefig(tmp_path / f"plot.{kind}", dpi=50)
        assert (tmp_path / f"plot.{kind}").read_bytes().startswith(magic)
    image = Image.open(tmp_path / "plot.png")
    top, bottom = (image.getpixel((image.width // 2, int(image.height * v))) for v in (0.2, 0.6))
    assert (top, bottom) == ((0, 0, 255, 255), (255, 0, 0, 255))
    assert "image/png" in view._repr_mimebundle_()
    with pytest.raises(ValueError, match=r"\.png, \.svg or \.pdf"):
        view.savefig(tmp_path / "plot.bmp")


def test_export_understands_the_home_folder(view, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    view.savefig("~/plot.svg")
    assert (tmp_path / "plot.svg").read_bytes().startswith(b"<?xml")


@pytest.mark.parametrize("values", [[], [np.nan], [0], [5, 5], [-1e150, 1e150], [1e-150, np.inf]])
def test_a_padded_range_is_never_empty(values):
    low, high = padded_range(values)
    assert all(low < value < high for value in values if np.isfinite(value))
    assert low < high


def test_a_callback_may_wait_for_a_picture():
    portrait, seen = pw.PhasePortrait(pw.examples.skew_tent()), []
    portrait.live.observe(
        lambda _: (portrait.wait(60), seen.extend(portrait.result.names)), "model"
    )
    portrait.live.set(a_r=-0.5)
    assert seen == ["fixed point R"]


def test_the_code_line_gives_the_current_model():
    model = pw.ShallowPLRNN.random(2, 3, inputs=1)
    live = pw.LiveModel(model.with_input(0))
    live.set({"s[0]": 0.5})
    assert eval(live.code()) == live.model
    live.model = dataclasses.replace(live.model, clipped=True)
    assert live.code() == "live.model"


def test_linked_views_follow_a_model_of_another_class():
    views = pw.explore(pw.examples.skew_tent())
    landscape = pw.LossLandscape(views.live, views.live.model.orbit(0, 20), resolution=8)
    views.chooser.value = "Cycles"
    views.live.model = pw.PLRNN([0.5], [[0.1]], [1])
    views.chooser.value = "Stability"
    views.wait()
    landscape.wait()
    assert views.result.names == ["fixed point R"]
    assert views.side.result.stable(1).any()
    assert landscape.addresses == ("A[0]", "W[0,0]")


def test_the_plane_comes_back_after_a_model_that_it_cannot_show():
    plane = pw.StabilityPlane(pw.examples.skew_tent(), resolution=16)
    plane.live.model = pw.examples.echo_network()
    plane.live.reset()
    plane.wait()
    assert plane.result.stable(2).any()


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (pw.PhasePortrait, "Every start in view diverges"),
        (lambda live: pw.BifurcationDiagram(live, "h", 1, 2), "Every start diverges"),
        (lambda live: pw.StabilityPlane(live, ("a_l", 2, 3), ("h", 1, 2)), "No stable"),
        (
            lambda live: pw.LossLandscape(live, np.ones(2000), ("a_l", 0, 0.5), ("h", 1, 2)),
            "The loss explodes",
        ),
    ],
)
def test_an_empty_plot_says_why(build, words, tmp_path):
    live = pw.LiveModel(pw.SkewTentMap(-3, 3, 1))
    view = build(live)
    view.savefig(tmp_path / "plot.svg")
    assert view.plot.notice.startswith(words)
    assert words in (tmp_path / "plot.svg").read_text()
    live.set(a_r=0.1)
    view.wait()
    assert view.plot.notice == ""
    view.close()


def test_a_second_fixed_point_does_not_look_like_chaos():
    first = palette.attractor_colour(1, [], True)
    second, chaos = palette.attractor_colour(1, [first], True), palette.APERIODIC
    gap = np.subtract(*(list(bytes.fromhex(colour[1:])) for colour in (second, chaos)))
    assert second != first
    assert np.linalg.norm(gap) > 100
