import pytest

CELL = """
import ipywidgets
import plrnn_widgets as pw
live = pw.LiveModel(pw.examples.overlapping_cycles())
plane = pw.StabilityPlane(live, ("a_l", -1, 1), ("a_r", -4, 1))
diagram = pw.BifurcationDiagram(live, "a_r", -4, 1)
ipywidgets.HBox([plane, diagram])"""


def test_the_plane_and_the_diagram_follow_each_other(lab):
    lab.open(CELL)
    plane, diagram = lab.view("Stability regions"), lab.view("Bifurcation diagram")
    before = diagram.locator(".bqplot").first.screenshot()

    lab.click(lab.spot(plane, 0.5, 0.5))
    assert float(lab.python("print(live.model.a_r)")) == pytest.approx(-1.5, abs=0.05)
    assert "RL stable" in plane.locator(".pw-note").inner_text()
    assert diagram.locator(".bqplot").first.screenshot() != before

    height = lab.handle(plane)[1]
    lab.drag(lab.handle(diagram), lab.spot(diagram, 0.8, 0)[0] - lab.handle(diagram)[0])
    assert float(lab.python("print(live.model.a_r)")) == pytest.approx(0, abs=0.05)
    assert lab.handle(plane)[1] < height - 50

    plane.locator("select").nth(0).select_option("h1")
    lab.settle()
    assert "'L'" in lab.python("print(plane.result.names)")
    assert not lab.problems()


def test_a_notice_lies_in_its_plot_and_lets_the_mouse_through(lab):
    lab.open(
        "import plrnn_widgets as pw\n"
        "diagram = pw.BifurcationDiagram(pw.SkewTentMap(-3, 3, 1), 'h', 1, 2)\n"
        "diagram"
    )
    view = lab.view("Bifurcation diagram")
    x, y = lab.centre(view.get_by_text("Every start diverges"))
    assert lab.spot(view, 0, 1)[1] < y < lab.spot(view, 0, 0)[1]
    lab.click((x, y))
    assert float(lab.python("print(diagram.live.model.h)")) == pytest.approx(1.5, abs=0.02)
    assert not lab.problems()
