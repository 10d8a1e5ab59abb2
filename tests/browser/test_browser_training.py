def test_train_and_scrub_with_the_mouse(lab):
    lab.open(
        "import plrnn_widgets as pw\n"
        "tent = pw.examples.skew_tent()\n"
        "start, data = tent.replace(a_r=-0.5), tent.orbit(6 / 7, 40)\n"
        "monitor = pw.TrainingMonitor(start, data, 0, updates=20, learning_rate=0.1)\n"
        "monitor"
    )
    view = lab.view("Training")
    view.get_by_role("button", name="Start").click()
    lab.settle()
    assert "DFB+BCB" in view.inner_html()
    lab.click(lab.spot(view, 0.25, 0.5))
    assert lab.python("print(monitor.live.model == monitor.result.models[5])") == "True"
    assert lab.problems() == []


def test_force_and_descend_with_the_mouse(lab):
    lab.open(
        "import plrnn_widgets as pw\n"
        "tent = pw.examples.skew_tent()\n"
        "view = pw.LossLandscape(tent, tent.orbit(0, 40), ('a_r', -4, 2), ('a_l', -1, 1))\n"
        "view"
    )
    view = lab.view("Loss landscape")
    lab.drag(lab.slider("α"), 300)
    assert lab.python("print(0.2 < view.result.teacher_forcing < 0.8)") == "True"
    lab.click(lab.spot(view, 0.75, 0.25))
    assert (
        lab.python("print(view.descents[0].values('a_r')[[0, -1]].round(1).tolist())")
        == "[0.5, -2.0]"
    )
    assert lab.problems() == []
