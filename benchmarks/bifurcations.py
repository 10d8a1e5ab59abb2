"""Stability regions, bifurcation curves and events, beside plain NumPy where there is a version."""

import itertools

import numpy as np
from timing import best_time, compare, report

import plrnn_widgets as pw
from plrnn_widgets.dynamics.bifurcations import bifurcations_along

PLANE = ("a_l", -1, 1), ("a_r", -4, 1)


def words(max_period):
    for period in range(1, max_period + 1):
        for word in itertools.product((1, 0), repeat=period):
            if all(word > word[i:] + word[:i] for i in range(1, period)):
                yield word


def numpy_count(model, x, y, max_period):
    """Word by word: multiply out, solve, test the triangle, and follow the cycle's sides."""
    slopes, (_, _, *b, c, d, h1, h2) = np.meshgrid(x, y), model.parameters.values()
    count = np.zeros(slopes[0].shape, int)
    for word in words(max_period):
        m11, m12, m21, m22, v1, v2 = 1.0, 0.0, 0.0, 1.0, 0.0, 0.0
        for side in word:
            m11, m21 = slopes[side] * m11 + c * m21, b[side] * m11 + d * m21
            m12, m22 = slopes[side] * m12 + c * m22, b[side] * m12 + d * m22
            v1, v2 = slopes[side] * v1 + c * v2 + h1, b[side] * v1 + d * v2 + h2
        trace, determinant = m11 + m22, m11 * m22 - m12 * m21
        holds, at_one = (abs(trace) < 1 + determinant) & (determinant < 1), 1 - trace + determinant
        z1, z2 = ((1 - m22) * v1 + m12 * v2) / at_one, (m21 * v1 + (1 - m11) * v2) / at_one
        for side in word:
            holds &= z1 > 0 if side else z1 <= 0
            z1, z2 = slopes[side] * z1 + c * z2 + h1, b[side] * z1 + d * z2 + h2
        count += holds
    return count


def beside_numpy(job, model, plane, max_period, resolution, target=None):
    def ours():
        regions = pw.stability_regions(model, *plane, max_period, resolution)
        return regions.count, regions.x, regions.y

    count, x, y = ours()
    assert np.array_equal(count, numpy_count(model, x, y, max_period))
    repeats = 200 if resolution < 100 else 1
    theirs = best_time(lambda: numpy_count(model, x, y, max_period), repeats, warm_up=False)
    compare(job, best_time(ours, 9 * repeats), "NumPy", theirs, target)


def once(job, work):
    report(job, best_time(work, 1, warm_up=False))


def main():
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

    model = pw.PLRNN.random(5)
    steps = 0.02 * np.random.default_rng(0).normal(size=(300, 5, 5))
    models = [model.replace(W=model.W + drift) for drift in steps.cumsum(axis=0)]
    once("Events along 300 checkpoints of 5 units", lambda: bifurcations_along(models))


if __name__ == "__main__":
    main()
