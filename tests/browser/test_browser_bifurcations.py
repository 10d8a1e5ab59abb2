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
