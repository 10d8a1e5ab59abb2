"""The echo index beside a plain numba loop, ReservoirPy and NumPy."""

import functools
import itertools

import numba
import numpy as np
from reservoirpy.nodes import Reservoir
from timing import best_time, compare, report

import plrnn_widgets as pw

SYSTEM, SHIFT = pw.examples.echo_system(), pw.examples.echo_shift()
FIGURE_5 = ("min_repeats[0]", range(1, 41)), ("max_repeats[1]", range(1, 41))
STARTS = 50


@numba.njit
def every_start_and_step(sequences, inputs, starts):
    """The paper's network written out, with no clustering."""
    ends = np.empty((len(sequences), *starts.shape))
    for cell in range(len(sequences)):
        for i in range(len(starts)):
            x, y = starts[i]
            for symbol in sequences[cell]:
                x = 0.75 * x + 0.25 * np.tanh(0.5 * x + inputs[symbol, 0])
                y = 0.75 * y + 0.25 * np.tanh(1.75 * y + inputs[symbol, 1])
            ends[cell, i] = x, y
    return ends


def figure_5():
    cells = itertools.product(range(1, 41), repeat=2)
    sequences = np.array([pw.examples.echo_shift(*cell).sample(2000) for cell in cells])
    starts = np.random.default_rng(0).uniform(-1, 1, (STARTS, 2))
    every_start_and_step(sequences[:1], SYSTEM.inputs, starts)
    theirs = best_time(lambda: every_start_and_step(sequences, SYSTEM.inputs, starts), 1, False)
    ours = best_time(lambda: pw.echo_index_scan(SYSTEM, SHIFT, *FIGURE_5), 9)
    compare("Fig. 5c: 40×40 cells, 50 starts, 2000 steps", ours, "numba loop", theirs, 40)
    weights = functools.partial(pw.echo_index_scan, SYSTEM, SHIFT, ("leak", 0, 1), ("W[1,1]", 0, 3))
    compare("the same over two weights", best_time(weights, 3), "numba loop", theirs, 3)


def reservoirs(steps=5000, timed_starts=5):
    """ReservoirPy takes as long for every start, so a few are timed and scaled to 50."""
    generator = np.random.default_rng(0)
    inputs, starts = generator.uniform(-0.3, 0.3, (steps, 1)), generator.uniform(-1, 1, (50, 500))
    for density, radius in itertools.product((0.1, 1.0), (0.9, 2.5)):
        node = Reservoir(500, sr=radius, rc_connectivity=density, seed=0)
        node.run(inputs[:5])
        model = pw.from_reservoirpy(node)

        def one_by_one(node=node):
            for start in starts[:timed_starts]:
                node.state = {"out": start}
                node.run(inputs)

        theirs = best_time(one_by_one, 1, False) * STARTS / timed_starts
        merged = pw.echo_index(model, inputs[:400]).index == 1
        assert merged == (radius < 1)
        ours = best_time(
            lambda model=model: pw.echo_index(model, inputs), 3 if merged else 2, False
        )
        job = (
            f"500 units, {density:.0%} full, 50 starts that {'merge' if merged else 'never merge'}"
        )
        peer = f"ReservoirPy ({timed_starts} starts timed)"
        compare(f"{job}, {steps} steps", ours, peer, theirs, 30 if merged else 5)


def in_numpy(model, inputs, starts=STARTS):
    form = model.form
    z = np.random.default_rng(0).uniform(-1, 1, (starts, model.size))
    for s in inputs:
        hidden = form.arguments(z) + form.C2 @ s
        hidden = np.tanh(hidden) if form.smooth else np.maximum(hidden, 0)
        z = z @ form.A.T + hidden @ form.W1.T + form.h1 + form.C @ s


def beside_numpy(job, ours, theirs, repeats=3):
    times = best_time(ours, repeats), best_time(theirs, repeats, False)
    compare(job, times[0], "NumPy, iterating only", times[1], 2)


def untuned(steps=2000):
    inputs = np.random.default_rng(0).uniform(-1, 1, (steps, 1))
    for model in (
        pw.EchoStateNetwork.random(1),
        pw.EchoStateNetwork.random(40, spectral_radius=4),
        pw.PLRNN.random(20, inputs=1),
        pw.PLRNN.random(100, inputs=1),
        pw.ShallowPLRNN.random(10, 1000, inputs=1),
    ):
        ours, theirs = (
            functools.partial(work, model, inputs) for work in (pw.echo_index, in_numpy)
        )
        beside_numpy(f"`echo_index`, {model!r}", ours, theirs)


def larger_systems():
    system = pw.SwitchedSystem(pw.DendriticPLRNN.random(30, 5, seed=3, inputs=1), [-0.3, 0.3])
    values, inputs = np.linspace(-0.5, 0.5, 3), system.inputs[SHIFT.sample(2000)]
    models = [system.model.replace({"W[0,1]": x, "h[0]": y}) for x in values for y in values]
    beside_numpy(
        f"3×3 cells over two weights of {system.model!r}",
        lambda: pw.echo_index_scan(system, SHIFT, ("W[0,1]", values), ("h[0]", values)),
        lambda: [in_numpy(model, inputs) for model in models],
        1,
    )
    system = pw.SwitchedSystem(pw.EchoStateNetwork.random(200, seed=3), [-0.3, 0.3])
    past = SHIFT.sample(256)
    beside_numpy(
        "`pullback_images`, 200 units, 256 steps",
        lambda: pw.echo.pullback_images(system, past),
        lambda: [in_numpy(system.model, system.inputs[past[-(2**k) :]], 202) for k in range(9)],
        2,
    )
    jobs = {
        "`periodic_echo_index`": lambda: pw.periodic_echo_index(system, "00111"),
        "`attractor_table`": lambda: pw.echo.attractor_table(system),
        "`check_assumption`": lambda: pw.echo.check_assumption(system),
        "`steps_to_one_basin`": lambda: pw.echo.steps_to_one_basin(system, 1, 0),
    }
    for job, work in jobs.items():
        report(f"{job}, 200 units", best_time(work, 2, False))


def others():
    plrnn = pw.SwitchedSystem(pw.PLRNN.random(5, inputs=1), [-1, 1])
    jobs = {
        "`sample`, a million steps": lambda: SHIFT.sample(10**6),
        "`echo_index`, the paper's network": lambda: pw.echo_index(SYSTEM, SHIFT.sample(2000)),
        "the same for a million steps": lambda: pw.echo_index(SYSTEM, SHIFT.sample(10**6)),
        "`periodic_echo_index`, the paper's network": lambda: pw.periodic_echo_index(
            SYSTEM, "0^10 1^17"
        ),
        "`periodic_echo_index`, 5-unit PLRNN": lambda: pw.periodic_echo_index(plrnn, "0011"),
        "the same without the cycle search": lambda: pw.periodic_echo_index(
            plrnn, "0011", budget=0
        ),
        "`check_assumption`": lambda: pw.echo.check_assumption(SYSTEM),
        "`steps_to_one_basin`": lambda: pw.echo.steps_to_one_basin(SYSTEM, 1, 0),
    }
    for job, work in jobs.items():
        report(job, best_time(work, 3))


if __name__ == "__main__":
    figure_5()
    reservoirs()
    untuned()
    others()
    larger_systems()
