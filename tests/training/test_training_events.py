import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import plrnn_widgets as pw
from plrnn_widgets.training import checkpoint_bifurcations

CYCLE = pw.examples.cycle_data(steps=50)


def stable_periods(model):
    return [cycle.period for cycle in pw.find_cycles(model, 2).stable]


def test_learning_a_two_cycle_passes_a_flip_and_the_loss_jumps_there():
    run = pw.train(pw.PLRNN.random(5, seed=1), CYCLE, 0, 300, learning_rate=0.01)
    events = run.bifurcations(max_period=2)
    fall = next(jump for jump in events.jumps if jump.factor < 1)
    flip = next(event for event in events.near(fall.update) if event.kind == "DFB")
    together = {(e.kind, e.period, e.change) for e in events if e.value == flip.value}
    assert together >= {("DFB", 1, "loses stability"), ("BCB", 2, "appears")}
    assert stable_periods(run.model_at(int(flip.value))) == [1]
    assert stable_periods(run.model_at(int(flip.value) + 1)) == [2]
    assert np.median(run.losses[: fall.update]) == pytest.approx(CYCLE.var(), abs=0.1)
    assert pw.loss_and_gradient(run.model, CYCLE, 0)[0] < 0.01


def tents(count):
    """The fixed point flips halfway."""
    return [pw.examples.skew_tent(a_r) for a_r in np.linspace(-0.5, -1.5, count)]


def test_checkpoints_with_a_loss_for_each_update():
    losses = np.repeat([1, 0.1, 0.5], [190, 130, 80])
    events = checkpoint_bifurcations(tents(42), updates=np.linspace(0, 400, 42), losses=losses)
    assert [event.value for event in events.decisive] == pytest.approx([200, 200])
    assert [jump.update for jump in events.jumps] == [190, 320]
    assert events.coinciding == events.jumps[:1]
    assert events.chance == pytest.approx(40 / 400)
    assert events.to_frame().beside.tolist() == ["DFB, BCB", "jump at 190", "jump at 190", ""]


def test_checkpoints_with_a_loss_each():
    losses, updates = [1] * 5 + [0.1] * 5, 1000 * np.arange(10)
    events = checkpoint_bifurcations(tents(10), updates=updates, losses=losses, window=1)
    assert [jump.update for jump in events.coinciding] == [5000]


def test_an_executor_changes_nothing_and_the_result_pickles():
    with ThreadPoolExecutor(2) as executor:
        events = checkpoint_bifurcations(tents(4), executor=executor)
    assert (
        pickle.loads(pickle.dumps(events))
        .to_frame()
        .equals(checkpoint_bifurcations(tents(4)).to_frame())
    )


def test_a_run_that_never_moved_has_no_events():
    events = pw.train(pw.PLRNN.random(2), CYCLE, updates=0).bifurcations()
    assert (len(events), events.jumps, events.chance) == (0, (), 0)


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([], {}, "at least one model"),
        (tents(3), {"updates": [0, 1]}, "updates must have shape"),
        (tents(3), {"updates": [0, 50, 20]}, "updates must increase"),
        (tents(3), {"updates": [0, 50, 100], "losses": [1] * 7}, "one entry for each"),
        ([pw.examples.echo_network()] * 2, {}, "piecewise-linear"),
    ],
)
def test_bad_checkpoints_are_refused(models, options, message):
    with pytest.raises(ValueError, match=message):
        checkpoint_bifurcations(models, **options)
