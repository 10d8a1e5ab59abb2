import pytest

import plrnn_widgets as pw


def test_sliders_and_the_model_follow_each_other_exactly():
    live = pw.LiveModel(pw.examples.lozi())
    first, second = pw.ParameterSliders(live), pw.ParameterSliders(live, ["c", ("d", 0, 1)])
    first.sliders["c"].set_state({"value": 37})  # the browser counts steps
    assert live.model.c == second.sliders["c"].value == 0.37
    live.set(d=12.3456789)
    assert live.model.d == second.sliders["d"].value == second.sliders["d"].max == 12.3456789
    live.reset()
    assert first.result == pw.examples.lozi()


def test_a_typed_value_that_the_model_refuses_is_explained_and_undone():
    sliders = pw.ParameterSliders(pw.examples.echo_network(), "leak")
    sliders._rows["leak"].box.value = 2
    assert sliders.live.model.leak == sliders._rows["leak"].box.value == 0.25
    with pytest.raises(ValueError, match="leak must lie"):
        sliders.wait()


def test_a_large_network_gets_a_picker_in_place_of_thousands_of_sliders():
    sliders = pw.ParameterSliders(pw.PLRNN.random(100))
    assert len(sliders.sliders) == 3
    sliders.picker.name.value = "W"
    sliders.picker.indices[1].value = 99
    sliders.add(sliders.picker.address)
    sliders.sliders["W[0,99]"].value = 0.5
    assert sliders.code().startswith("pw.ParameterSliders(model.replace({'W[0,99]': 0.5}), names=")


def test_ranges_follow_the_scale_of_the_biases():
    slider = pw.ParameterSliders(pw.SkewTentMap(0.2, -2, 1e-6)).sliders["h"]
    assert -1e-5 < slider.min < 0 < 1e-6 < slider.max < 1e-5


def test_sliders_follow_a_model_of_another_class():
    sliders = pw.ParameterSliders(pw.examples.lozi())
    sliders.live.model = pw.examples.skew_tent()
    sliders.wait()
    assert list(sliders.sliders) == ["a_l", "a_r", "h"]


@pytest.mark.parametrize(
    ("names", "message"),
    [(["x"], "valid ones are A"), ([("h[0]", 1, 1)], "low < high"), (["W"], "at most 100")],
)
def test_bad_names_are_refused(names, message):
    with pytest.raises(ValueError, match=message):
        pw.ParameterSliders(pw.PLRNN.random(20), names)
