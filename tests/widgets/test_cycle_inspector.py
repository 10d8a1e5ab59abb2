import numpy as np
import pytest

import plrnn_widgets as pw
from plrnn_widgets.models.addresses import cell_centres
from plrnn_widgets.widgets.runner import SCREEN
from plrnn_widgets.widgets.scyfi_stepper import ScyfiStepper, _region


@pytest.fixture
def inspector():
    view = pw.CycleInspector(pw.examples.fixed_point_and_three_cycle())
    view.wait()
    yield view
    view.close()


def test_it_shows_the_multipliers_of_every_cycle(inspector):
    assert [cycle.name for cycle in inspector.rows] == ["R", "RRL", "RLL"]
    assert "regular saddle" in inspector.table.value
    assert "Complete up to period 8" in inspector.note.text
    marks = inspector.circle.stable.mark
    assert marks.x == pytest.approx([-0.75, -0.75, 0.43268, 0.32548], abs=1e-5)
    assert marks.y == pytest.approx([0.53245, -0.53245, 0, 0], abs=1e-5)
    marks = inspector.triangle.stable.mark
    assert (marks.x[0], marks.y[0]) == pytest.approx((-1.5, 0.846))
    inspector.stable_only.value = True
    assert [cycle.name for cycle in inspector.rows] == ["R", "RLL"]


def test_the_highlight_follows_its_cycle_through_death_and_rebirth(inspector):
    live = inspector.live
    inspector.choose("RLL")
    points = live.highlighted.points
    for h1, factor in (1.0, 2), (-0.5, None), (0.25, 0.5):
        live.set(h1=h1)
        inspector.wait()
        if factor is None:
            assert live.highlighted is None
        else:
            assert live.highlighted.points == pytest.approx(factor * points)
    inspector.close()
    assert live.highlighted is None


def test_a_highlight_from_elsewhere_is_shown(inspector):
    inspector.live.highlighted = pw.find_cycles(inspector.live.model, 3)["RRL"]
    assert inspector.chosen is inspector.rows[1]
    assert inspector.table.value.count("pw-chosen") == 1
    assert inspector.circle.nearest(-0.7, 0.5).name == "R"
    assert inspector.circle.nearest(1, 1) is None


def test_it_says_how_far_a_long_list_is_complete():
    inspector = pw.CycleInspector(pw.examples.lozi(), 30, budget=0.01)
    inspector.wait()
    first = inspector.result.complete_up_to
    assert f"Complete up to period {first}; longer ones may be missing" in inspector.note.text
    inspector.search_more()
    inspector.wait()
    assert inspector.result.complete_up_to > first
    assert "150 are listed" in inspector.note.text
    assert np.abs(inspector.circle.pinned.mark.x) == pytest.approx(1.6)
    inspector.close()


def test_every_model_class(random_model):
    inspector = pw.CycleInspector(random_model(1), 3, budget=0.01)
    inspector.wait()
    assert inspector.table.value.count("<tr") == 1 + len(inspector.result)
    inspector.close()


def test_the_model_may_change_its_size_and_lose_all_cycles(inspector, tmp_path):
    inspector.choose(0)
    inspector.savefig(tmp_path / "cycles.svg")
    inspector.live.model = pw.SkewTentMap(0.5, 2, 1)
    inspector.wait()
    assert (inspector.rows, inspector.live.highlighted) == ([], None)
    assert not len(inspector.circle.stable.mark.x)


def test_bad_arguments(inspector):
    with pytest.raises(ValueError, match="expected a cycle such as"):
        inspector.choose("LLLL")
    with pytest.raises(ValueError, match="max_period"):
        pw.CycleInspector(pw.examples.lozi(), 0)
    with pytest.raises(ValueError, match="expected a model"):
        pw.CycleInspector(pw.examples.echo_system())


def test_the_stepper_shows_one_solve_at_a_time():
    stepper = ScyfiStepper(pw.PlanarMap(0.5, -0.5, 0, 0, 0, 0.5, 1.5, 1), start=[-1, 0])
    stepper.wait()
    assert (stepper.virtual.mark.x.tolist(), len(stepper.real.mark.x)) == ([3], 0)
    assert "It is virtual" in stepper.note.text
    stepper.solve.value = 2
    assert stepper.real.mark.x == pytest.approx([1])
    stepper.live.set(a_r=2)
    stepper.wait()
    stepper.solve.value = 2
    assert "loop for ever" in stepper.note.text
    stepper.close()
    with pytest.raises(ValueError, match="two units"):
        ScyfiStepper(pw.examples.skew_tent())


def test_the_steppers_code_line_needs_only_the_package():
    stepper = ScyfiStepper(pw.examples.lozi(), start=[1, 0.5])
    assert eval(stepper.code(), {"pw": pw}).start.tolist() == [1, 0.5]


@pytest.mark.parametrize("model", [pw.examples.long_cycle(), pw.ShallowPLRNN.random(2, 9)])
def test_the_stepper_shades_the_cells_of_the_region(model):
    centres = cell_centres(-3, 3, 400)
    patterns = model.form.arguments(np.stack(np.meshgrid(centres, centres), axis=-1)) > 0
    for pattern in patterns[::150, ::150].reshape(9, -1):
        shaded = _region(model.form, pattern, (-3, 3), (-3, 3))
        assert (shaded == (patterns == pattern).all(axis=-1)).all()


def test_a_further_search_says_what_it_found():
    inspector = pw.CycleInspector(pw.examples.lozi(), 30, budget=0.01)
    inspector.wait()
    before = len(inspector.result)
    inspector.search_more()
    inspector.wait()
    assert inspector.note.text.endswith(f"found {len(inspector.result) - before:,} more.")
    inspector.live.model = pw.examples.fixed_point_and_three_cycle()
    inspector.max_period.value = 3
    inspector.wait()
    assert "further" not in inspector.note.text
    for budget in 0.16, 0.64:
        inspector.search_more()
        inspector.wait()
        assert inspector.note.text.endswith(
            f"it. A further search (budget {budget}) found no more."
        )
    inspector.close()


def test_the_stepper_zooms_out_to_a_solve_outside_the_view():
    model = pw.PlanarMap(0.5, -0.5, 0, 0, 0, 0.5, 1.5, 1)
    stepper = ScyfiStepper(model, start=[-1, 0], xlim=(-2, 2))
    stepper.wait()
    assert "outside the view" in stepper.note.text
    stepper.plot.zoom(0.25)
    assert "outside the view" not in stepper.note.text
    assert stepper._region.mark.x.tolist() == [-8, 8]
    assert np.nanmax(stepper._borders.mark.y) >= 12
    assert eval(stepper.code(), {"pw": pw}).plot.view == ((-8, 8), (-12, 12))
    stepper.close()


def test_a_further_search_answers_before_it_has_found_anything():
    inspector = pw.CycleInspector(pw.examples.lozi(), 30, budget=0.01)
    inspector.wait()
    with SCREEN:  # so that its result cannot be drawn yet
        inspector.search_more()
        inspector.stable_only.value = True
        assert inspector.note.text.endswith("Searching further (budget 0.04)…")
        assert inspector._more.disabled
    inspector.wait()
    assert not inspector._more.disabled
    assert "none found" in inspector.table.value
    inspector.close()


def test_the_stepper_calls_no_true_fixed_point_virtual():
    idle = ScyfiStepper(pw.PLRNN([0.3, 0.6], [[-2.3, 0], [0.8, 0]], [1, -0.4]), start=[1, 1])
    unbiased = ScyfiStepper(pw.PLRNN([0.5, 0.5], [[0, -1], [-1, 0]], [0, 0]), start=[1, 1])
    for stepper, words in (idle, "sends nothing"), (unbiased, "on a border"):
        stepper.wait()
        assert words in stepper.note.text
        assert (len(stepper.virtual.mark.x), len(stepper.real.mark.x)) == (0, 1)
    idle.solve.value = 2
    again = eval(idle.code(), {"pw": pw, "model": idle.live.model})
    again.wait()
    assert again.note.text == idle.note.text
