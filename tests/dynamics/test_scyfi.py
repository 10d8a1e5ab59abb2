import numpy as np
import pytest

import plrnn_widgets as pw
from plrnn_widgets.dynamics.returns import close_returns
from plrnn_widgets.dynamics.solving import cycles_with, polish_cycle, solve_itinerary


def test_scyfi_finds_both_long_cycles_but_promises_nothing():
    cycles = pw.find_cycles(pw.examples.long_cycle(27), 27, "scyfi")
    assert (cycles.counts[0], cycles.counts[26], cycles.complete_up_to) == (1, 2, 0)


def test_more_draws_find_more():
    few, many = (pw.find_cycles(pw.examples.lozi(), 14, "scyfi", outer=n) for n in (3, 300))
    assert len(few) < len(many)
    assert few.finished
    assert not pw.find_cycles(pw.examples.lozi(), 14, "scyfi", budget=1e-3).finished


def test_a_large_network():
    model = pw.PLRNN.random(80).replace(A=np.full(80, 0.3))  # a contraction
    (point,) = pw.find_cycles(model, 2, "scyfi", outer=3)
    assert point.points[0] == pytest.approx(model.orbit(np.zeros(80), 500)[-1])


def test_known_cycles_are_continued_without_any_budget():
    model = pw.examples.long_cycle(27)
    known = pw.find_cycles(model, 27)
    nearby = model.replace({"h[0]": model.h[0] + 1e-5})
    for seeds in known, [cycle.points for cycle in known]:
        cycles = pw.find_cycles(nearby, 27, budget=0, known=seeds)
        assert [cycle.key for cycle in cycles] == [cycle.key for cycle in known]
    assert not pw.find_cycles(nearby, 27, budget=0)


def test_each_step_of_a_trace_adopts_the_regions_of_the_last_solution():
    outcomes = set()
    for seed in range(30):
        model = pw.PLRNN(
            [0.5, -0.4, 0.2], np.random.default_rng(seed).normal(size=(3, 3)), [1, -1, 1]
        )
        trace = pw.scyfi_trace(model, 1 + seed % 3, seed=seed)
        assert (trace.patterns[1:] == (trace.points[:-1] > 0)).all()
        assert trace.points[0] == pytest.approx(solve_itinerary(model, trace.patterns[0]).points)
        assert (trace.cycle is not None) == (trace.outcome == "cycle")
        assert len(trace.to_frame()) == len(trace)
        outcomes.add(trace.outcome)
    assert outcomes == {"cycle", "loop"}


def test_traces_that_fail():
    assert pw.scyfi_trace(pw.SkewTentMap(0.5, 2, 1), start="L").itineraries == ["L", "R"]
    assert pw.scyfi_trace(pw.SkewTentMap(0.5, 2, 1), start="L").outcome == "loop"
    assert pw.scyfi_trace(pw.SkewTentMap(1, 2, 1), start="L").outcome == "singular"
    assert pw.scyfi_trace(pw.examples.skew_tent(), start="L", inner=1).outcome == "gave up"
    with pytest.raises(ValueError, match="tanh"):
        pw.scyfi_trace(pw.examples.echo_network())


def test_one_itinerary():
    model = pw.PlanarMap(1.5, -7, -0.2, 10, 1, 0, 1, 0)
    real, virtual = solve_itinerary(model, "LRL"), solve_itinerary(model, "RRL")
    assert real.points[:, 0] == pytest.approx([-5.6, 19.56, -134.8], rel=1e-2)
    assert real.multipliers == pytest.approx([0.831, -0.481], abs=1e-3)
    assert (real.admissible, virtual.admissible) == (True, False)
    assert real.margins.min() > 0 > virtual.margins.min()
    assert solve_itinerary(pw.SkewTentMap(1, 0, 1), "L").singular
    assert [c.name for c in cycles_with(model, ["LRL", "LLRLLR", "RRL"])] == ["RLL"]


@pytest.mark.parametrize("itinerary", ["", "RX", [[1, 0]], [[2]], [0, 1], None])
def test_bad_itineraries(itinerary):
    with pytest.raises(ValueError, match="itinerary"):
        solve_itinerary(pw.examples.lozi(), itinerary)


def test_close_returns_of_a_chaotic_orbit_lead_to_cycles():
    model = pw.examples.lozi()
    orbit = model.orbit([0, 0], 5000)
    starts, periods, distances = close_returns(orbit, 30, windows=1)
    assert (np.diff(distances) >= 0).all()
    assert distances == pytest.approx(
        np.linalg.norm(orbit[starts + periods] - orbit[starts], axis=1)
    )
    for start, period in zip(starts[:5], periods[:5], strict=True):
        cycle = polish_cycle(model, orbit[start : start + period])
        assert period % cycle.period == 0
        assert np.abs(cycle.points - orbit[start]).max(axis=1).min() < 0.05
    assert polish_cycle(pw.SkewTentMap(0.5, 2, 1), [[1]]) is None


def test_cycles_of_a_tanh_network():
    model = pw.EchoStateNetwork([[-2]], [[1]])
    origin, flip = pw.find_cycles(model, 4)
    x = flip.points[0, 0]
    assert (origin.kind, flip.kind, flip.period, flip.itinerary) == ("repeller", "node", 2, None)
    assert x == pytest.approx(np.tanh(2 * x))
    assert flip.multipliers == pytest.approx([4 * (1 - x * x) ** 2])
    assert polish_cycle(model, [[-0.9], [1], [-1], [0.9]]).key == flip.key


def test_responses_of_a_tanh_network_to_a_periodic_input():
    inputs = [[0.25, 0.05], [-0.25, -0.5], [-0.25, -0.5]]
    cycles = pw.find_cycles(pw.examples.echo_network(), 3, inputs=inputs)
    levels = [cycle.points[0, 1] for cycle in cycles]
    assert sorted(levels) == pytest.approx([-0.9628766948, 0.5227808503, 0.6948834951])
