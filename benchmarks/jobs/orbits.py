"""Orbits, attractors, basins and exponents."""

import numpy as np

import plrnn_widgets as pw

VIEW = (-2, 2), (-2, 2)


def basins(s):
    side = 512 if s.model.size <= 2 else 32
    return pw.find_basins(s.model, *VIEW[: s.model.size], resolution=side)


def orbit_diagram(s):
    return pw.orbit_diagram(s.model, s.first, np.linspace(*s.axis(s.first)[1:], 100))


JOBS = {
    "`orbit`, 10,000 steps": (lambda s: s.model.orbit(s.start, 10_000), None),
    "`find_attractors`": (lambda s: pw.find_attractors(s.model), None),
    "`find_basins`, 512² to two units, else 32²": (basins, None),
    "`lyapunov_spectrum`, 1000 steps": (
        lambda s: pw.lyapunov_spectrum(s.model, s.start, 1000),
        None,
    ),
    "`saddle_manifolds`": (lambda s: pw.saddle_manifolds(s.model), None),
    "`summarize`": (lambda s: pw.summarize(s.model), None),
    "`orbit_diagram`, 100 values": (orbit_diagram, None),
}
