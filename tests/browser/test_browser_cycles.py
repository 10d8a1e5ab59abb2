def test_choosing_a_cycle_with_the_mouse(lab):
    lab.open(
        "import plrnn_widgets as pw\n"
        "views = pw.explore(pw.examples.fixed_point_and_three_cycle(), side='Cycles')\nviews"
    )
    view = lab.view("Cycles")
    assert "Complete up to period 8" in view.inner_text()

    lab.click(lab.centre(view.locator("td:has-text('regular saddle')")))
    assert lab.python("print(views.live.highlighted.name)") == "RRL"

    lab.click(lab.spot(view, 0.5 - 0.75 / 3.6, 0.5 + 0.53 / 3.6))
    assert lab.python("print(views.live.highlighted.name)") == "R"
    assert "focus" in view.locator(".pw-chosen").inner_text()
