import numpy as np
import pytest
from ipywidgets.widgets.widget import _instances

import plrnn_widgets as pw

SYSTEM = pw.examples.echo_system()


@pytest.fixture
def show():
    panels = []

    def show(system=SYSTEM, *arguments, **options):
        panels.append(pw.EchoIndexPanel(system, *arguments, **options))
        panels[-1].wait()
        return panels[-1]

    yield show
    for panel in panels:
        panel.close()


def legend(canvas):
    return [key.text for key in canvas.legend]


def test_the_picture_is_the_result_of_echo_index(show):
    panel = show(seed=4)
    plain = pw.echo_index(SYSTEM, pw.examples.echo_shift().sample(2000, 4), seed=4, orbits=True)
    assert np.array_equal(panel.result.labels, plain.labels)
    assert legend(panel.states.canvas)[:2] == [
        f"response {k + 1}: {share:.0%}" for k, share in enumerate(plain.shares)
    ]
    assert (panel.map, panel.over_time.orbits.y_axis.label) == (None, "z₂")
    panel.states.play.value = 300
    dots = panel.states.canvas.figure.marks[1]
    np.testing.assert_allclose(np.transpose([dots.x, dots.y]), plain.orbits[300])
    assert (panel.sliders["time"].value, panel.over_time.orbits.view[0]) == (300, (250, 500))
    panel.sliders["steps"].value = 20
    panel.wait()
    assert (panel.time, panel.result.index) == (20, None)


def test_extreme_words_reveal_the_transition_that_the_sample_hides(show):
    panel = show()
    assert "may lose" not in panel.periodic_note.text
    panel.sliders["max_repeats[1]"].value = 18
    panel.wait()
    assert (panel.result.index, panel.extremes["0^10 1^18"].index) == (2, 1)
    assert "may lose a response" in panel.periodic_note.text


def test_limits_push_each_other_and_the_last_notch_is_unbounded(show):
    panel = show()
    panel.sliders["min_repeats[1]"].value = 30
    panel.sliders["max_repeats[0]"].value = 4
    assert panel.shift == pw.RepetitionShift([4, 30], [4, 30], [0.9, 0.95])
    panel.sliders["max_repeats[0]"].value = panel.sliders["max_repeats[0]"].max
    panel.wait()
    assert (panel.shift["max_repeats[0]"], panel.extremes["0"].index) == (np.inf, 2)
    panel.set({"max_repeats[0]": 200})
    assert panel.sliders["max_repeats[0]"].value == 200


def test_a_typed_word_holds_until_the_shift_changes(show):
    panel = show(word="0^10 1^18")
    assert (panel.result.index, pw.echo.spell(panel.symbols[:29])) == (1, "0^10 1^18 0")
    assert "outside the shift" in panel.periodic_note.text
    with pytest.raises(ValueError, match="symbols 0 to 1"):
        panel.set(word="012", seed=5)
    assert (panel.word, panel.seed) == ("0^10 1^18", 0)
    panel.sliders["min_repeats[0]"].value = 11
    assert panel.word == ""


def test_a_click_on_the_map_loads_that_cell_without_scanning_again(show):
    panel = show(tab="Map", steps=600)
    scan = panel.scan
    assert scan.index.shape == (40, 40)
    panel.map.click(5.2, 29.9)
    panel.wait()
    assert panel.shift == pw.examples.echo_shift(5, 30)
    assert panel.result.index == scan.index[29, 4] == 1
    assert panel.scan is scan
    panel.map.y.value = "amplitude"
    panel.wait()
    panel.map.click(5, 0)
    panel.wait()
    assert (panel.live.model.amplitude, panel.result.index) == (panel.scan.y[0], 2)


def test_it_follows_its_live_model_and_gives_its_code(show):
    live = pw.LiveModel(SYSTEM)
    panel = show(
        live,
        pw.RepetitionShift([5, 5], [None, 9], [0.5, 0.5]),
        steps=500,
        tab="Map",
        x=("leak", [0.1, 0.5, 0.6]),
    )
    live.set(amplitude=6)
    panel.wait()
    assert (panel.result.index, panel.sliders["amplitude"].value) == (1, 6)
    again = eval(panel.code(), {"pw": pw, "model": SYSTEM})
    again.wait()
    assert np.array_equal(again.scan.index, panel.scan.index)
    again.close()


def test_the_graph_leaves_out_the_middle_of_long_runs(show):
    panel = show(SYSTEM, pw.RepetitionShift([3, 4], [None, 6], [0.7, 0.5]), tab="Graph")
    names, odds = panel._pages.page.canvas.figure.marks[-2:]
    assert "".join(names.text) == "123123456"
    assert sorted(odds.text) == ["0.3", "0.5", "0.5", "0.5", "0.5", "0.7"]
    panel.set(shift=pw.examples.echo_shift())
    assert " ".join(names.text) == "1 2 10 11 40 1 2 17"


@pytest.mark.parametrize(
    ("system", "index", "labels"),
    [
        (pw.SwitchedSystem(pw.EchoStateNetwork.random(30), [-1, 0, 1]), 1, ("PC 1", "PC 2")),
        (pw.SwitchedSystem(pw.EchoStateNetwork.random(3), [1]), 1, ("PC 1", "PC 2")),
        (
            pw.SwitchedSystem(pw.PLRNN([9] * 3, np.eye(3), [1] * 3, C=np.eye(3)), np.eye(3)),
            None,
            None,
        ),
        (pw.SwitchedSystem.from_maps(np.cos, lambda x: x / 2, box=(0, 1)), 1, ("start", "z")),
    ],
)
def test_other_systems_in_every_tab(show, system, index, labels, tmp_path):
    panel = show(system, steps=400, starts=8)
    assert panel.result.index == index
    canvas = panel.states.canvas
    assert labels in (None, (canvas.x_axis.label, canvas.y_axis.label))
    panel.set(tab="Graph")
    panel.savefig(tmp_path / "graph.png", dpi=30)
    panel.set(tab="Map", steps=2)
    panel.wait()
    assert panel.scan.steps == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"system": SYSTEM.model}, "expected a pw.SwitchedSystem"),
        ({"shift": [1, 2]}, "expected a pw.RepetitionShift"),
        ({"steps": 10**6}, "steps must be"),
        ({"tab": "Scan"}, "tab must be"),
        ({"x": "gain"}, "no parameter 'gain'"),
        ({"word": "<b>"}, "word must read like"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        pw.EchoIndexPanel(**{"system": SYSTEM} | arguments)


def test_close_releases_hidden_pages_too():
    before = set(_instances)
    panel = pw.EchoIndexPanel(SYSTEM, steps=50)
    for tab in "Map", "Graph":
        panel.set(tab=tab)
    panel.close()
    assert set(_instances) <= before


def test_a_costly_run_shows_its_beginning_first_and_says_so(show, monkeypatch):
    draw, seen = pw.EchoIndexPanel._draw, []

    def note_down(panel, run):
        draw(panel, run)
        seen.append((panel.result.steps, panel._headline.value, legend(panel.states.canvas)[-1]))

    monkeypatch.setattr(pw.EchoIndexPanel, "_draw", note_down)
    system = pw.SwitchedSystem(pw.EchoStateNetwork.random(150), [-1, 1])
    panel = show(system, time=1500, word="0011")
    (steps, headline, key), last = seen[0], seen[-1]
    assert f"after {steps} of 2,000 steps" in headline
    assert (key, "Index" in headline) == (f"step {steps}", False)
    assert (last[0], last[2], panel.result.index) == (2000, "end state", 1)
    assert (panel.sliders["time"].value, panel.extremes["0^2 1^2"].index) == (1500, 1)


def test_the_map_and_the_sliders_use_the_same_names(show):
    panel = show(tab="Map", steps=50, y="repeat_probability[1]")
    names = [panel.sliders[choice.value].description for choice in (panel.map.x, panel.map.y)]
    canvas = panel.map.canvas
    assert names == [canvas.x_axis.label, canvas.y_axis.label] == ["min 0s", "p₁"]
    assert names == [panel.map.x.label, panel.map.y.label]


def texts_of(note):
    texts = []
    note.observe(lambda _: texts.append(note.text), "value")
    return texts


@pytest.mark.parametrize(
    ("strides", "last"), [([13, 4], "Coarse: 10×10 of 40×40 cells.\n"), ([13, 1], "")]
)
def test_a_coarse_map_counts_its_cells(show, monkeypatch, strides, last):
    panel = show(tab="Map", steps=20)
    texts = texts_of(panel.map.note)
    monkeypatch.setattr("plrnn_widgets.widgets.echo_map._strides", lambda seconds: strides)
    panel.set(seed=1)
    panel.wait()
    hint = "Click a cell to load its input."
    assert texts[-2:] == [f"Coarse: 3×3 of 40×40 cells, refining…\n{hint}", last + hint]
    panel.map._describe((5, 5))
    assert panel.map.note.text.startswith(f"{last}(")


def test_the_list_of_words_is_open_until_it_is_complete(show):
    panel = show()
    texts = texts_of(panel.periodic_note)
    panel.set(seed=1)
    panel.wait()
    assert texts[0] == "Index of the extreme periodic words: …"
    assert [(text.count("→"), text[-1]) for text in texts[1:]] == [
        *((count, "…") for count in range(1, 5)),
        (4, "."),
    ]


def test_the_clusters_axis_has_few_ticks_before_the_first_result(show, monkeypatch):
    monkeypatch.setattr(pw.EchoIndexPanel, "_draw", lambda panel, run: None)
    assert show().over_time.count.y_axis.tick_values.tolist() == [1, 10]


def test_a_slowly_diverging_network_is_shown_from_its_starts(show):
    network = pw.PLRNN(np.full(3, 1.5), np.zeros((3, 3)), np.ones(3), C=np.ones((3, 1)))
    panel = show(pw.SwitchedSystem(network, [[0.3], [-0.3]]))
    assert panel.states.canvas.notice == "Every start diverges"
    assert np.abs(panel.states.canvas.view).max() < 1e3 * np.abs(panel.result.starts).max()


def test_choosing_the_maps_other_parameter_swaps_its_axes(show):
    panel = show(tab="Map", steps=100)
    x, y = panel.map.axes
    panel.map.x.value = y
    panel.wait()
    assert (panel.scan.x_address, panel.scan.y_address) == (y, x)


def test_the_map_marks_no_cell_while_a_typed_word_is_on_show():
    panel = pw.EchoIndexPanel(pw.examples.echo_system(), steps=200, tab="Map")
    for word, marks in ("0^10 1^18", 0), ("", 1):
        panel.set(word=word)
        panel.wait()
        assert len(panel.map._ring.mark.x) == marks
        assert [key.text for key in panel.map.canvas.legend].count("on show") == marks
    panel.close()
