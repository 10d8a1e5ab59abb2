import ast

import nbformat
import pytest

EXPLORE = """
import plrnn_widgets as pw
views = pw.explore(pw.examples.two_and_three_cycle())
views"""


def picture(view):
    return view.locator(".bqplot").first.screenshot()


def value(lab, expression):
    return ast.literal_eval(lab.python(f"views.wait(); print(repr({expression}))"))


def test_explore_answers_the_mouse_and_fits_a_small_screen(lab):
    lab.open(EXPLORE)
    portrait, plane = lab.view("Phase portrait"), lab.view("Stability")

    before = picture(portrait)
    lab.drag(lab.slider("h1"), -12)
    assert value(lab, "views.live.model.h1") < 0.6
    assert picture(portrait) != before

    before = picture(portrait)
    lab.drag(lab.handle(plane), 0, -25)
    x, y = value(lab, "(views.live.model.a_l, views.live.model.a_r)")
    assert (x, y > -2) == (pytest.approx(-0.35, abs=0.02), True)
    assert picture(portrait) != before

    before = picture(portrait)
    (left, right), (low, high) = value(lab, "views.portrait.plot.view")
    lab.click(lab.spot(portrait, 0.25, 0.75))
    clicked = [0.75 * left + 0.25 * right, 0.25 * low + 0.75 * high]
    assert value(lab, "views.portrait.orbit[0].tolist()") == pytest.approx(clicked, abs=0.04)
    assert picture(portrait) != before

    lab.drag(lab.handle(portrait), 40)
    assert value(lab, "views.portrait.orbit[0].tolist()")[0] > clicked[0] + 0.3

    lab.page.mouse.move(*lab.spot(portrait, 0.8, 0.2))
    lab.page.mouse.wheel(0, -100)
    lab.settle()
    width = value(lab, "float(views.portrait.result.x[-1] - views.portrait.result.x[0])")
    assert width == pytest.approx((right - left) / 1.25 * 511 / 512)

    box = lab.page.locator(".pw-view").first.bounding_box()
    assert box["height"] < lab.page.locator(".jp-Notebook").bounding_box()["height"]
    assert box["x"] + box["width"] < 1366


def test_the_page_never_changes_a_value_set_from_python(lab):
    lab.open(EXPLORE)
    lab.python("views.live.set(a_l=-0.123456789, h1=25.000123)")
    lab.settle()
    assert value(lab, "(views.live.model.a_l, views.live.model.h1)") == (-0.123456789, 25.000123)
    for side in "Bifurcations", "Cycles":
        lab.page.get_by_role("button", name=side).click()
        lab.settle()
        assert lab.page.locator(".pw-title").count() == 4
    assert value(lab, "(views.live.model.a_l, views.live.model.h1)") == (-0.123456789, 25.000123)


def test_a_fast_drag_during_slow_work_ends_on_the_right_picture(lab):
    lab.open("""
import ipywidgets as W, plrnn_widgets as pw
live = pw.LiveModel(pw.examples.lozi())
shown, hidden = (pw.PhasePortrait(live, resolution=1024, manifolds=True) for _ in range(2))
tabs = W.Tab([shown, hidden], titles=["first", "second"])
W.VBox([pw.ParameterSliders(live, [("a_r", -2, 0)]), tabs])""")
    lab.drag(lab.slider("a_r"), 250, steps=60)
    lab.page.get_by_role("tab", name="second").click()
    lab.page.wait_for_timeout(600)
    assert lab.view("Phase portrait", 1).locator("image").first.bounding_box()["width"] > 200
    lab.python("""
for view in shown, hidden:
    view.wait()
    expected = pw.find_basins(live.model, *view.plot.view, 1024)
    assert live.model.a_r > -1 and (view.result.labels == expected.labels).mean() > 0.999""")


def test_widgets_survive_a_rerun_and_an_interrupt_and_are_saved_as_pictures(lab):
    lab.open(EXPLORE)
    lab.command("notebook:run-all-cells")
    lab.page.evaluate("""async () => {
        const kernel = jupyterapp.shell.currentWidget.sessionContext.session.kernel;
        const code = "while True: pw.find_basins(pw.examples.lozi(), (-2, 2), (-2, 2), 2048)";
        const future = kernel.requestExecute({code, stop_on_error: false});
        await new Promise(resolve => setTimeout(resolve, 1500));
        await kernel.interrupt();
        await future.done;
    }""")
    lab.drag(lab.slider("h1"), -45)
    assert value(lab, "views.portrait.result.names") == ["fixed point L"]
    lab.page.wait_for_function("""() => jupyterapp.shell.currentWidget.model.toJSON()
        .cells[0].outputs.some(output => "image/png" in output.data)""")
    lab.command("docmanager:save")
    assert any("image/png" in out.data for out in nbformat.read(lab.path, 4).cells[0].outputs)
