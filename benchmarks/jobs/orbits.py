"""Orbits, attractors, basins and exponents."""

import numpy as np

import plrnn_widgets as pw
from jobs.cycles import cycles_in_numpy, every_itinerary, with_solves
from jobs.formula import Formula

VIEW = (-2, 2), (-2, 2)
STARTS = 5  # for each value of an orbit diagram


def fates_in_numpy(formula, z, fates):
    """Iterate until each start closes to 1e-6 or diverges, and group the ends by rounding.

    It is told the periods. Aperiodic orbits get 500 steps and one exponent, and are not told apart.
    """
    periods = [each.period for each in fates.attractors]
    lap = np.lcm.reduce([1, *filter(None, periods)])
    leg, ends = lap * -(-25 // lap), []
    for _ in range((20_000 if all(periods) else 500) // leg):
        before, z = z, formula.iterate(z, leg)
        gaps = np.abs(z - before).max(axis=1)
        ends.append(z[gaps < 1e-6])
        if not len(z := z[(gaps >= 1e-6) & (gaps < 1e8)]):
            break
    labels = np.unique(np.concatenate(ends).sum(axis=1).round(3), return_inverse=True)[1]
    return labels, [exponents_in_numpy(formula, each, 1, 2000) for each in fates.attractors]


def exponents_in_numpy(formula, attractor, count, steps):
    if not attractor.period:
        return spectrum_in_numpy(formula, attractor.points[0], steps, count)
    jacobians = formula.piece(formula.slopes(attractor.points))[0]
    monodromy = np.linalg.multi_dot(jacobians[::-1]) if attractor.period > 1 else jacobians[0]
    return np.log(np.abs(np.linalg.eigvals(monodromy))) / attractor.period


def spectrum_in_numpy(formula, z, steps, count=None):
    """Benettin's method, with a QR decomposition at each step. It stops if the orbit diverges."""
    basis, growth = np.eye(len(z))[:count], 0
    for _ in range(steps):
        Q, R = np.linalg.qr(formula.push(z, basis).T)
        z, basis, growth = formula.step(z), Q.T, growth + np.log(np.abs(R.diagonal()))
        if abs(z[0]) > 1e8:
            break
    return growth / steps


def attractors_in_numpy(s, found):
    return fates_in_numpy(Formula(s.model.form), found.starts, found)


def basins(s):
    side = 512 if s.model.size <= 2 else 32
    return pw.find_basins(s.model, *VIEW[: s.model.size], resolution=side)


def basins_in_numpy(s, found):
    starts = found.plane.embed(*np.meshgrid(found.x, found.y)).reshape(-1, s.model.size)
    return fates_in_numpy(Formula(s.model.form), starts, found)


def manifolds_in_numpy(s, found, dots=2000, length=80):
    """Saddles from every itinerary, then dots along their eigenvectors, mapped on and back.

    Forwards it goes on until the dots have traced as long a curve as ours; backwards, 30 steps.
    """
    formula, clouds = Formula(s.model.form), []
    _ = [list(every_itinerary(formula, period)) for period in range(1, 9)]
    sides = np.array([[False], [True]])
    J, b = formula.piece(sides)
    inverses = np.linalg.inv(J).mT
    width = np.nanmax(found.stable, axis=0) - np.nanmin(found.stable, axis=0)
    for saddle in found.saddles:
        values, vectors = np.linalg.eig(saddle.monodromy)
        offsets = np.linspace(-1e-3, 1e-3, dots)[:, None]
        back, on = (saddle.points[0] + offsets * vectors[:, i] for i in np.abs(values).argsort())
        for _ in range(30):
            sources = (back - b[:, None]) @ inverses
            back = sources[(formula.slopes(sources) == sides[:, None]).all(axis=2)]
            clouds.append(back := back[:: 1 + len(back) // (4 * dots)])
        left = length / len(found.saddles)
        while left > 0 and len(clouds) < 600 * len(found.saddles):
            clouds.append(on := formula.step(on))
            left -= np.hypot(*(np.diff(on, axis=0) / width).T).sum()
    return clouds


def summary_in_numpy(s, result):
    (summary, solves), formula = result, Formula(s.model.form)
    spectra = [
        exponents_in_numpy(formula, attractor, len(spectrum), spectrum.steps)
        for attractor, spectrum in zip(summary.attractors, summary.spectra, strict=True)
        if not attractor.period
    ]
    cycles = cycles_in_numpy(s, (summary.cycles, solves))
    return attractors_in_numpy(s, summary.attractors), cycles, spectra


def orbit_diagram(s):
    values = np.linspace(*s.axis(s.first)[1:], 100)
    return pw.orbit_diagram(s.model, s.first, values, starts=STARTS)


def orbit_diagram_in_numpy(s, diagram):
    """As many starts, with one tangent for each value, all at the model's own value.

    Where only cycles attract, the transient is repeated until the orbits have closed to 1e-6.
    """
    formula, count = Formula(s.model.form), len(diagram.values)
    z = np.random.default_rng(0).normal(size=(STARTS * count, s.model.size))
    lap, dots = np.lcm.reduce([1, *diagram.periods]), []
    for _ in range(16):
        z = formula.iterate(z, 1000)
        if not 0 < lap < 100 or not (np.abs(formula.iterate(z, lap) - z) > 1e-6).any():
            break
    tangents, growth = np.ones_like(z[:count]), 0
    for _ in range(200):
        tangents, z = formula.push(z[:count], tangents), formula.step(z)
        lengths = np.linalg.norm(tangents, axis=1, keepdims=True)
        tangents, growth = tangents / lengths, growth + np.log(lengths)
        dots.append(z[:, 0].copy())
    return dots, growth


JOBS = {
    "`orbit`, 10,000 steps": (
        lambda s: s.model.orbit(s.start, 10_000),
        lambda s, _: Formula(s.model.form).orbit(s.start, 10_000),
    ),
    "`find_attractors`": (lambda s: pw.find_attractors(s.model), attractors_in_numpy),
    "`find_basins`, 512² to two units, else 32²": (basins, basins_in_numpy),
    "`lyapunov_spectrum`, 1000 steps": (
        lambda s: pw.lyapunov_spectrum(s.model, s.start, 1000),
        lambda s, _: spectrum_in_numpy(Formula(s.model.form), s.start, 1000),
    ),
    "`saddle_manifolds`": (lambda s: pw.saddle_manifolds(s.model), manifolds_in_numpy),
    "`summarize`": (with_solves(pw.summarize), summary_in_numpy),
    "`orbit_diagram`, 100 values": (orbit_diagram, orbit_diagram_in_numpy),
}
