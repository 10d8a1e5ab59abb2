"""Stability regions, curves and events."""

import numpy as np

import plrnn_widgets as pw
from plrnn_widgets import training


def checkpoints(s):
    values = np.linspace(*s.axis(s.first)[1:], 10)
    return training.checkpoint_bifurcations([s.model.replace({s.first: v}) for v in values])


def closed_forms(s):
    return [
        region(s.model, "RLL", {s.first: np.linspace(-2, 2, 10_000)})
        for region in (pw.word_conditions, pw.existence_region, pw.stability_region)
    ]


JOBS = {
    "`stability_regions`": (lambda s: pw.stability_regions(s.model, *s.plane), None),
    "`bifurcation_curves`": (lambda s: pw.bifurcation_curves(s.model, *s.plane), None),
    "`find_bifurcations`": (lambda s: pw.find_bifurcations(s.model, *s.axis(s.first)), None),
    "`word_conditions`, `existence_region`, `stability_region`": (closed_forms, None),
    "`checkpoint_bifurcations`, 10 models": (checkpoints, None),
}
