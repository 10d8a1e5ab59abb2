"""Gradients, training and sensitivities."""

import plrnn_widgets as pw
from plrnn_widgets import training


def sensitivity(s):
    return [training.cycle_sensitivity(s.model, each) for each in pw.find_fixed_points(s.model)[:1]]


JOBS = {
    "`loss_and_gradient`, 300 steps": (lambda s: pw.loss_and_gradient(s.model, s.data), None),
    "`train`, 20 updates": (lambda s: pw.train(s.model, s.data, updates=20), None),
    "`loss_landscape`, 32²": (
        lambda s: training.loss_landscape(s.model, s.data, *s.plane, resolution=32),
        None,
    ),
    "`orbit_sensitivity`, 100 steps": (
        lambda s: training.orbit_sensitivity(s.model, s.start, 100),
        None,
    ),
    "`cycle_sensitivity`, with the search": (sensitivity, None),
    "`forcing_bound`": (lambda s: training.forcing_bound(s.model), None),
}
