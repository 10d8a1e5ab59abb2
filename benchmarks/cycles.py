"""The cycle searches, beside neuralrnn's SCYFI, NumPy and LAPACK."""

import contextlib
import io
import os
import tracemalloc
from pathlib import Path

import numpy as np
from timing import best_time, compare, report

import plrnn_widgets as pw
from plrnn_widgets.dynamics.walks import Walker

with contextlib.redirect_stderr(io.StringIO()):
    from neuralrnn.analysis.fixed_points import _scy_fi

MODELS = Path(os.environ.get("PLRNN_WIDGETS_MODELS", "missing"))


def against_neuralrnn(job, model, max_period, outer, inner, target, /, **options):
    A, W1, W2, h1, h2 = (np.array(part) for part in model.form[:5])
    found = []

    def theirs():
        np.random.seed(0)  # noqa: NPY002
        for period in range(1, max_period + 1):
            found.append(_scy_fi(A, W1, W2, h1, h2, period, found, outer, inner)[0])

    def ours():
        return pw.find_cycles(model, max_period, **options)

    peer_time = best_time(theirs, 1, warm_up=False)
    job += f" (finds {len(ours())} cycles, the peer {sum(map(len, found))})"
    compare(job, best_time(ours, 20), f"neuralrnn, {outer} × {inner}", peer_time, target)


def count_solves(search):
    """The linear systems that SCYFI's walks solve during `search()`."""
    advance, counts = Walker.advance, []
    Walker.advance = lambda *arguments: counts.append(advance(*arguments))
    try:
        search()
    finally:
        Walker.advance = advance
    return sum(counts)


def large_network():
    generator = np.random.default_rng(0)
    W = 0.4 * generator.normal(size=(512, 512)) / 512**0.5
    model = pw.PLRNN(generator.uniform(0.2, 0.6, 512), W, generator.normal(size=512))

    def search():
        return pw.find_fixed_points(model, "scyfi", outer=20)

    solves = count_solves(search)
    matrix = np.eye(512) - model.jacobian(model.h)
    lapack = solves * best_time(lambda: np.linalg.solve(matrix, model.h), 20)
    job = f"SCYFI, 512 units ({len(search())} fixed point)"
    compare(job, best_time(search, 3), f"its {solves} solves in LAPACK", lapack, 0.5)


def every_region_in_numpy(model):
    patterns = np.arange(2**model.size)[:, None] >> np.arange(model.size) & 1
    J, b = model.form.piece(patterns)
    points = np.linalg.solve(np.eye(model.size) - J, b[..., None])[..., 0]
    return points[((points > 0) == patterns).all(axis=1)]


def complete(model, max_period):
    return best_time(lambda: pw.find_cycles(model, max_period, "complete"), 3)


def main():
    long_cycle = pw.examples.long_cycle
    job = "Complete search to period 27"
    against_neuralrnn(job, long_cycle(27), 27, 10, 50, 1000, method="complete")
    report("Complete search to period 83", complete(long_cycle(83), 83), 0.2)
    report("Complete search of the Lozi map to period 20", complete(pw.examples.lozi(), 20))
    report("Complete search of a planar map to period 8", complete(pw.examples.lozi(), 8), 0.001)
    report("Complete search, 2 × 50 units, to period 8", complete(pw.ShallowPLRNN.random(2, 50), 8))

    if (MODELS / "ten_units.json").exists():
        model, job = pw.load(MODELS / "ten_units.json", n_relu=10), "SCYFI, ten units, period 10"
        against_neuralrnn(job, model, 10, 20, 80, 300, method="scyfi", outer=20, inner=80)
        model = pw.load(MODELS / "lorenz_m20_p2", n_relu=2)
        seconds = best_time(lambda: pw.find_cycles(model, 250), 1)
        report("Default search of a trained 20-unit network to period 250", seconds)
    else:
        print("| SCYFI, ten units | not run: PLRNN_WIDGETS_MODELS has no ten_units.json | | | |")
    large_network()

    model = pw.PLRNN.random(24)
    seconds = complete(model, 1)
    tracemalloc.start()
    pw.find_fixed_points(model, "complete")
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    report(f"All fixed points of 24 units ({megabytes:.0f} MB allocated)", seconds, 0.3)
    model = pw.PLRNN.random(16)
    peer = best_time(lambda: every_region_in_numpy(model), 1)
    compare("All fixed points of 16 units", complete(model, 1), "NumPy", peer)
    report("All fixed points of 3 × 50 units", complete(pw.ShallowPLRNN.random(3, 50), 1))
    reservoir = pw.EchoStateNetwork.random(50, spectral_radius=1.2)
    report("Fixed points of 50 tanh units", best_time(lambda: pw.find_fixed_points(reservoir), 2))


if __name__ == "__main__":
    main()
