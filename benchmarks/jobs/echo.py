"""Driven networks."""

import numpy as np

import plrnn_widgets as pw
from plrnn_widgets import echo

SHIFT = pw.RepetitionShift((2, 3), (6, 9), (0.7, 0.7))
REPEATS = ("min_repeats[0]", np.arange(1, 7)), ("min_repeats[1]", np.arange(1, 7))

JOBS = {
    "`echo_index`, 2000 steps": (lambda s: pw.echo_index(s.system, SHIFT.sample(2000)), None),
    "`echo_index_scan`, 6²": (lambda s: pw.echo_index_scan(s.system, SHIFT, *REPEATS), None),
    "`periodic_echo_index`": (lambda s: pw.periodic_echo_index(s.system, "00111"), None),
    "`attractor_table`": (lambda s: echo.attractor_table(s.system), None),
    "`check_assumption`": (lambda s: echo.check_assumption(s.system), None),
    "`pullback_images`, 100 steps": (
        lambda s: echo.pullback_images(s.system, SHIFT.sample(100)),
        None,
    ),
    "`steps_to_one_basin`": (lambda s: echo.steps_to_one_basin(s.system, 0, 1), None),
}
