"""Basins, orbit diagrams and Lyapunov spectra, beside NumPy and pynamicalsys."""

import numba
import numpy as np
from jobs.formula import Formula
from pynamicalsys import DiscreteDynamicalSystem
from timing import best_time, compare, report

import plrnn_widgets as pw

VIEW = (-2, 2), (-2, 2)


@numba.njit
def planar_map(z, p):
    a, b = (p[0], p[2]) if z[0] <= 0 else (p[1], p[3])
    return np.array([a * z[0] + p[4] * z[1] + p[6], b * z[0] + p[5] * z[1] + p[7]])


@numba.njit
def planar_jacobian(z, p, *_):
    a, b = (p[0], p[2]) if z[0] <= 0 else (p[1], p[3])
    return np.array([[a, p[4]], [b, p[5]]])


PEER = DiscreteDynamicalSystem(
    mapping=planar_map, jacobian=planar_jacobian, system_dimension=2, number_of_parameters=8
)


def parameters(model):
    return np.array(list(model.parameters.values()))


def grid(side):
    centres = -2 + (np.arange(side) + 0.5) * 4 / side
    return np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2)


def planar_in_numpy(m, side):
    x, y = grid(side).T.copy()
    for _ in range(500):
        a, b = np.where(x > 0, m.a_r, m.a_l), np.where(x > 0, m.b_r, m.b_l)
        x, y = a * x + m.c * y + m.h1, b * x + m.d * y + m.h2


@np.errstate(all="ignore")
def iterate_in_numpy(model, z, steps):
    Formula(model.form).iterate(z, steps)


def network_in_numpy(model, side):
    iterate_in_numpy(model, np.pad(grid(side), ((0, 0), (0, model.size - 2))), 500)


def spectrum_in_numpy(model, steps):
    """For a tanh network without leak or bias."""
    z, basis = np.full(model.size, 0.1), np.eye(model.size)
    for _ in range(steps):
        z = np.tanh(model.W @ z)
        basis, _ = np.linalg.qr((1 - z**2)[:, None] * (model.W @ basis))


def once(work):
    return best_time(work, 1, warm_up=False)


def basins():
    model = pw.examples.fixed_point_and_three_cycle()
    ours, job = best_time(lambda: pw.find_basins(model, *VIEW), 15), "512² basins, planar map"
    compare(job, ours, "NumPy, 500 steps", once(lambda: planar_in_numpy(model, 512)), 20)

    def ensemble(side):
        PEER.trajectory(grid(side), 500, parameters=parameters(model), transient_time=499)

    ensemble(2)
    compare(job, ours, "pynamicalsys", once(lambda: ensemble(512)), 60)
    report("2048² basins, planar map", best_time(lambda: pw.find_basins(model, *VIEW, 2048), 2))
    planar = {
        "two attractors": model,
        "chaotic": pw.examples.lozi(),
        "slow 83-cycle": pw.examples.long_cycle(83),
        "a multiplier of 1": pw.PLRNN([1, 0.5], np.zeros((2, 2)), [1, 0]),
        "diverging": model.replace(a_l=2.5, a_r=2.5),
    }
    for name, each in planar.items():
        report(f"96² basins, {name}", best_time(lambda m=each: pw.find_basins(m, *VIEW, 96)))
    networks = [
        (pw.examples.long_cycle(83), 256),
        (pw.examples.echo_network().with_input([0.25, 0.05]), 256),
        (pw.ShallowPLRNN.random(3, 50), 96),
        (pw.ShallowPLRNN.random(3, 1000), 24),
        (pw.ShallowPLRNN.random(10, 1000), 24),
        (pw.PLRNN.random(20), 96),
        (pw.DendriticPLRNN.random(30, 10), 48),
        (pw.EchoStateNetwork.random(100, spectral_radius=2), 48),
        (pw.PLRNN.random(500), 16),
    ]
    for each, side in networks:
        ours = best_time(lambda m=each, n=side: pw.find_basins(m, *VIEW, n), 2)
        theirs = once(lambda m=each, n=side: network_in_numpy(m, n))
        compare(f"{side}² basins, {each!r}", ours, "NumPy, 500 steps", theirs)


def orbit_diagrams():
    model, start, values = pw.examples.lozi(), np.array([0.1, 0.1]), np.linspace(-1.7, -1, 1000)
    others = np.delete(parameters(model), 1)
    theirs = best_time(
        lambda: PEER.bifurcation_diagram(start, 1, values, 1200, others, transient_time=1000)
    )
    job = "Orbit diagram, 1000 values × 1200 steps"
    ours = best_time(lambda: pw.orbit_diagram(model, "a_r", values), 100)
    compare(f"{job}, with all attractors and exponents", ours, "pynamicalsys", theirs, 10)
    ours = best_time(lambda: pw.orbit_diagram(model, "a_r", values, starts=[start]), 100)
    compare(f"{job}, from the peer's one start", ours, "pynamicalsys", theirs, 10)
    network = pw.ShallowPLRNN.random(3, 50)
    ours = best_time(lambda: pw.orbit_diagram(network, "h1[0]", values), 2)
    theirs = once(lambda: iterate_in_numpy(network, np.zeros((3000, 3)), 1200))
    compare(f"{job}, {network!r}", ours, "NumPy, iterating 3 starts", theirs)


def single_orbits():
    for model in (
        pw.PLRNN.random(20),
        pw.EchoStateNetwork.random(100),
        pw.EchoStateNetwork.random(500),
    ):
        start = np.full((1, model.size), 0.1)
        ours = best_time(lambda m=model, z=start: m.orbit(z, 2000))
        theirs = best_time(lambda m=model, z=start: iterate_in_numpy(m, z, 2000))
        compare(f"One orbit of 2000 steps, {model!r}", ours, "NumPy", theirs)


def spectra():
    model, start = pw.examples.lozi(), np.array([0.1, 0.1])
    theirs = best_time(lambda: PEER.lyapunov(start, 10**6, parameters(model)), 2)
    ours = best_time(lambda: pw.lyapunov_spectrum(model, start, 10**6))
    compare("Lyapunov spectrum, a million steps", ours, "pynamicalsys", theirs, 6)
    for size, steps in (10, 10_000), (50, 2000), (300, 40):
        each = pw.EchoStateNetwork.random(size, spectral_radius=2)
        ours = best_time(
            lambda m=each, n=steps: pw.lyapunov_spectrum(m, np.full(m.size, 0.1), n), 2
        )
        theirs = best_time(lambda m=each, n=steps: spectrum_in_numpy(m, n), 2, warm_up=False)
        compare(f"Lyapunov spectrum, {size} units, {steps:,} steps", ours, "NumPy", theirs)


def the_rest():
    model = pw.examples.two_and_three_cycle()
    report("Saddle manifolds, planar map", best_time(lambda: pw.saddle_manifolds(model)))
    for each in model, pw.PLRNN.random(20), pw.PLRNN.random(500):
        report(f"Summary, {each.size} units", best_time(lambda m=each: pw.summarize(m), 1))


if __name__ == "__main__":
    basins()
    orbit_diagrams()
    single_orbits()
    spectra()
    the_rest()
