"""Stability regions, bifurcation curves and events, beside plain NumPy where there is a version."""

import numpy as np
from jobs.bifurcations import count_stable_words
from timing import best_time, compare, report, warm_allocator

import plrnn_widgets as pw
from plrnn_widgets.dynamics.bifurcations import bifurcations_along

PLANE = ("a_l", -1, 1), ("a_r", -4, 1)


def beside_numpy(job, model, plane, max_period, resolution, target=None):
    def ours():
        regions = pw.stability_regions(model, *plane, max_period, resolution)
        return regions.count, regions.axes

    count, axes = ours()
    assert np.array_equal(count, count_stable_words(model, axes, max_period))
    repeats = 200 if resolution < 100 else 1
    theirs = best_time(lambda: count_stable_words(model, axes, max_period), repeats, warm_up=False)
    compare(job, best_time(ours, 9 * repeats), "NumPy", theirs, target)


def once(job, work):
    report(job, best_time(work, 1, warm_up=False))


def main():
    warm_allocator()
    planar, rotating = pw.examples.overlapping_cycles(), pw.examples.two_and_three_cycle()
    wide = ("a_l", -2, 2), ("a_r", -6, 2)
    beside_numpy("Stability regions, 512², period ≤ 8", planar, PLANE, 8, 512, 80)
    beside_numpy("The same for a map with many overlaps", rotating, wide, 8, 512, 80)
    beside_numpy("Stability regions, 32², period ≤ 3", planar, PLANE, 3, 32)
    beside_numpy("Stability regions, 128², period ≤ 12", rotating, wide, 12, 128)
    once(
        "Stability regions, 2048², period ≤ 8",
        lambda: pw.stability_regions(planar, *PLANE, 8, 2048).count,
    )
    report(
        "Bifurcation curves, period ≤ 4", best_time(lambda: pw.bifurcation_curves(rotating, *wide))
    )
    report(
        "Events along a_r, period ≤ 4",
        best_time(lambda: pw.find_bifurcations(rotating, "a_r", -4, 1)),
    )
    once(
        "Events of the Lozi map, period ≤ 10",
        lambda: pw.find_bifurcations(pw.examples.lozi(), "a_r", -2.5, 1, 10),
    )

    networks = {
        "2 units": (pw.examples.long_cycle(), ("W[0,1]", -2, 2), ("W[1,0]", -2, 2)),
        "20 units": (pw.PLRNN.random(20, 2), ("W[0,0]", -3, 1), ("h[0]", -1, 1)),
        "3 × 50 shallow": (pw.ShallowPLRNN.random(3, 50), ("A[0]", -1.5, 1.5), ("h1[0]", -1, 1)),
    }
    for label, (model, x, y) in networks.items():
        report(
            f"First regions of {label}, 32²",
            best_time(lambda m=model, p=(x, y): pw.stability_regions(m, *p, 8, 32, budget=0.01), 3),
        )
        once(
            f"Stability regions of {label}, 512²",
            lambda m=model, p=(x, y): pw.stability_regions(m, *p),
        )
        once(f"Events of {label}, period ≤ 4", lambda m=model, x=x: pw.find_bifurcations(m, *x))

    wide, calm = pw.ShallowPLRNN.random(3, 1000), pw.PLRNN.random(100)
    calm = calm.replace(A=0.6 * calm.A)
    once(
        "Events of 3 × 1000 shallow, period ≤ 4", lambda: pw.find_bifurcations(wide, "h1[0]", -1, 1)
    )
    once("Events of 100 units, period ≤ 4", lambda: pw.find_bifurcations(calm, "h[0]", -1, 1))

    large = pw.PLRNN.random(500, 3)
    large, plane = large.replace(W=0.4 * large.W), (("W[2,7]", -1, 1), ("h[5]", -0.2, 0.2))
    once("Stability regions of 500 units, 512²", lambda: pw.stability_regions(large, *plane))
    once("Events of 500 units, period ≤ 4", lambda: pw.find_bifurcations(large, *plane[0]))

    model = pw.PLRNN.random(5)
    steps = 0.02 * np.random.default_rng(0).normal(size=(300, 5, 5))
    models = [model.replace(W=model.W + drift) for drift in steps.cumsum(axis=0)]
    once("Events along 300 checkpoints of 5 units", lambda: bifurcations_along(models))


if __name__ == "__main__":
    main()
