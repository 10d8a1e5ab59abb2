"""Time and memory at the usual size of a job, and at ten times that size."""

import tracemalloc

import numpy as np
from timing import best_time, duration, header, table_row
from zoo import ZOO

import plrnn_widgets as pw

PLANAR, NETWORK = ZOO["planar"], ZOO["dendritic 30×5"]
SYSTEM, SHIFT = NETWORK.system, pw.examples.echo_shift()
VIEW = (-2, 2), (-2, 2)
AMPLITUDES = "amplitude", np.linspace(0.5, 1.5, 10)


def wave(steps):
    return np.sin(0.2 * np.arange(steps)[:, None] + np.arange(3))


def sweep(specimen, count):
    values = np.linspace(*specimen.axis(specimen.first)[1:], count)
    return pw.orbit_diagram(specimen.model, specimen.first, values, starts=3)


def of_units(size):
    model = pw.PLRNN.random(size, seed=11)
    return model.replace(W=0.4 * model.W)


# What grows, its usual size, the job, and the factor by which its arithmetic grows.
JOBS = [
    ("`find_basins`, rows", 400, lambda n: pw.find_basins(PLANAR.model, *VIEW, (512, n)), 10),
    ("`find_attractors`, starts", 256, lambda n: pw.find_attractors(NETWORK.model, n), 10),
    ("`find_attractors`, units", 50, lambda n: pw.find_attractors(of_units(n), 64), 100),
    ("`find_cycles` by SCYFI, period", 8, lambda n: pw.find_cycles(NETWORK.model, n, "scyfi"), 100),
    ("`orbit_diagram` of a planar map, values", 1000, lambda n: sweep(PLANAR, n), 10),
    ("`orbit_diagram` of a network, values", 100, lambda n: sweep(NETWORK, n), 10),
    (
        "`lyapunov_spectrum`, steps",
        10_000,
        lambda n: pw.lyapunov_spectrum(NETWORK.model, NETWORK.start, n),
        10,
    ),
    (
        "`stability_regions`, rows",
        400,
        lambda n: pw.stability_regions(PLANAR.model, *PLANAR.plane, 8, (512, n)),
        10,
    ),
    ("`echo_index`, steps", 2000, lambda n: pw.echo_index(SYSTEM, SHIFT.sample(n)), 10),
    ("`echo_index`, starts", 50, lambda n: pw.echo_index(SYSTEM, SHIFT.sample(2000), n), 10),
    (
        "`echo_index_scan`, rows",
        4,
        lambda n: pw.echo_index_scan(SYSTEM, SHIFT, AMPLITUDES, ("h[0]", np.linspace(0, 1, n))),
        10,
    ),
    (
        "`loss_and_gradient`, steps",
        3000,
        lambda n: pw.loss_and_gradient(NETWORK.model, wave(n)),
        10,
    ),
    ("`train`, updates", 200, lambda n: pw.train(NETWORK.model, NETWORK.data, updates=n), 10),
    ("`train`, units", 50, lambda n: pw.train(of_units(n), NETWORK.data, updates=10), 100),
    (
        "`loss_landscape`, steps",
        100,
        lambda n: pw.training.loss_landscape(PLANAR.model, wave(n)[:, :2], *PLANAR.plane),
        10,
    ),
]


def megabytes(work):
    """The peak of what Python and NumPy allocate."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    header("Job, and what grows", "Usual size", "Time", "Memory", "Factor in time", "in arithmetic")
    for name, size, job, factor in JOBS:
        works = [lambda n=n, job=job: job(n) for n in (size, 10 * size)]
        small, large = (best_time(work, 2, warm_up=False) for work in works)
        memory = " → ".join(f"{megabytes(work):.3g}" for work in works)
        times = f"{duration(small)} → {duration(large)}"
        table_row(name, f"{size:,}", times, f"{memory} MB", f"{large / small:.1f}", str(factor))


if __name__ == "__main__":
    main()
