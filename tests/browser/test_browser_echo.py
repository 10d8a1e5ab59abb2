def test_the_echo_panel_follows_the_mouse(lab):
    lab.open("import plrnn_widgets as pw\npanel = pw.explore(pw.examples.echo_system())\npanel")
    view = lab.view("Echo index")
    assert "Index 2" in view.inner_text()
    assert view.bounding_box()["height"] < 560
    before = view.locator(".pw-canvas").first.screenshot()

    lab.drag(lab.slider("max 1s"), 50)
    assert "Index 1" in view.inner_text()
    assert view.locator(".pw-canvas").first.screenshot() != before

    view.locator(".widget-play button").first.click()
    lab.page.wait_for_timeout(600)
    view.locator(".widget-play button").first.click()
    lab.settle()
    assert int(lab.python("print(panel.time)")) > 0

    view.locator("button:has-text('Map')").click()
    lab.settle()
    lab.click(lab.spot(view, 29.5 / 40, 9.5 / 40, plot=2))
    assert lab.python("print(panel.shift == pw.examples.echo_shift(30, 10))") == "True"
    assert "Index 2" in view.inner_text()

    word = view.get_by_placeholder("such as")
    word.fill("0^10 1^18")
    word.press("Enter")
    lab.settle()
    assert "Index 1" in view.inner_text()
