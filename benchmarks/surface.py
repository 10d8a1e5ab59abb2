"""Every public function with its default settings on the zoo, and its first call in a process.

Arguments pick functions and models by a part of their name. `--one-core` runs on one.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import CancelledError
from pathlib import Path

if "--one-core" in sys.argv:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

import numpy as np
from numba.core.event import install_recorder
from timing import duration, header, table_row
from zoo import ZOO, chosen

import plrnn_widgets as pw
from plrnn_widgets import echo, training
from plrnn_widgets.parallel import cancelled_by

PATIENCE = 10  # seconds
VIEW = (-2, 2), (-2, 2)
SHIFT = pw.RepetitionShift((2, 3), (6, 9), (0.7, 0.7))
REPEATS = ("min_repeats[0]", np.arange(1, 7)), ("min_repeats[1]", np.arange(1, 7))


def basins(s):
    side = 512 if s.model.size <= 2 else 32
    return pw.find_basins(s.model, *VIEW[: s.model.size], resolution=side)


def orbit_diagram(s):
    return pw.orbit_diagram(s.model, s.first, np.linspace(*s.axis(s.first)[1:], 100))


def sensitivity(s):
    return [training.cycle_sensitivity(s.model, each) for each in pw.find_fixed_points(s.model)[:1]]


def checkpoints(s):
    values = np.linspace(*s.axis(s.first)[1:], 10)
    return training.checkpoint_bifurcations([s.model.replace({s.first: v}) for v in values])


def save_and_load(s):
    with tempfile.TemporaryDirectory() as folder:
        pw.save(s.model, Path(folder, "model.npz"))
        return pw.load(Path(folder, "model.npz"))


JOBS = {
    "`orbit`, 10,000 steps": lambda s: s.model.orbit(s.start, 10_000),
    "`find_fixed_points`": lambda s: pw.find_fixed_points(s.model),
    "`virtual_fixed_points`": lambda s: pw.virtual_fixed_points(s.model),
    "`slow_points`": lambda s: pw.slow_points(s.model),
    "`find_cycles`, period ≤ 8": lambda s: pw.find_cycles(s.model, 8),
    "`scyfi_trace`, period 2": lambda s: pw.scyfi_trace(s.model, 2),
    "`solve_itinerary`, period 3": lambda s: pw.solve_itinerary(
        s.model, s.model.form.arguments(s.model.orbit(s.start, 2)) > 0
    ),
    "`find_attractors`": lambda s: pw.find_attractors(s.model),
    "`find_basins`, 512² to two units, else 32²": basins,
    "`lyapunov_spectrum`, 1000 steps": lambda s: pw.lyapunov_spectrum(s.model, s.start, 1000),
    "`saddle_manifolds`": lambda s: pw.saddle_manifolds(s.model),
    "`summarize`": lambda s: pw.summarize(s.model),
    "`orbit_diagram`, 100 values": orbit_diagram,
    "`stability_regions`": lambda s: pw.stability_regions(s.model, *s.plane),
    "`bifurcation_curves`": lambda s: pw.bifurcation_curves(s.model, *s.plane),
    "`find_bifurcations`": lambda s: pw.find_bifurcations(s.model, *s.axis(s.first)),
    "`word_conditions`, `existence_region`, `stability_region`": lambda s: [
        region(s.model, "RLL", {s.first: np.linspace(-2, 2, 10_000)})
        for region in (pw.word_conditions, pw.existence_region, pw.stability_region)
    ],
    "`echo_index`, 2000 steps": lambda s: pw.echo_index(s.system, SHIFT.sample(2000)),
    "`echo_index_scan`, 6²": lambda s: pw.echo_index_scan(s.system, SHIFT, *REPEATS),
    "`periodic_echo_index`": lambda s: pw.periodic_echo_index(s.system, "00111"),
    "`attractor_table`": lambda s: echo.attractor_table(s.system),
    "`check_assumption`": lambda s: echo.check_assumption(s.system),
    "`pullback_images`, 100 steps": lambda s: echo.pullback_images(s.system, SHIFT.sample(100)),
    "`steps_to_one_basin`": lambda s: echo.steps_to_one_basin(s.system, 0, 1),
    "`loss_and_gradient`, 300 steps": lambda s: pw.loss_and_gradient(s.model, s.data),
    "`train`, 20 updates": lambda s: pw.train(s.model, s.data, updates=20),
    "`loss_landscape`, 32²": lambda s: training.loss_landscape(
        s.model, s.data, *s.plane, resolution=32
    ),
    "`orbit_sensitivity`, 100 steps": lambda s: training.orbit_sensitivity(s.model, s.start, 100),
    "`cycle_sensitivity`, with the search": sensitivity,
    "`forcing_bound`": lambda s: training.forcing_bound(s.model),
    "`checkpoint_bifurcations`, 10 models": checkpoints,
    "`save` and `load`": save_and_load,
}


def timed(job, specimen):
    start = time.perf_counter()
    job(specimen)
    return time.perf_counter() - start


def patiently(job, specimen):
    """`timed`, or infinity for a job that outlasts the patience and is cancelled."""
    cancel = threading.Event()
    timer = threading.Timer(PATIENCE, cancel.set)
    timer.start()
    try:
        with cancelled_by(cancel):
            return timed(job, specimen)
    except CancelledError:
        return np.inf
    finally:
        timer.cancel()


def warm(job, specimen):
    """The better of two calls, or one that takes seconds. A dash is a refusal of the model."""
    try:
        with install_recorder("numba:compile") as compiled:
            seconds = patiently(job, specimen)
        if compiled.buffer or seconds < 0.5:
            seconds = min(seconds, patiently(job, specimen))
    except ValueError:
        return "–"
    return duration(seconds) if seconds < np.inf else f"over {PATIENCE} s"


def cold(name):
    """The first call on the planar map, in a new process with nothing compiled."""
    script = f"from surface import *; print(timed(JOBS[{name!r}], ZOO['planar']))"
    with tempfile.TemporaryDirectory() as cache:
        settings = {"NUMBA_CACHE_DIR": cache, "PYTHONPATH": str(Path(__file__).parent)}
        seconds = subprocess.check_output([sys.executable, "-c", script], env=os.environ | settings)
    return duration(float(seconds))


def main(words):
    models, compiling = chosen(ZOO, words), "--cold" in words
    header("Function", *models, *["planar, compiling"] * compiling)
    for name in chosen(JOBS, words):
        times = [warm(JOBS[name], ZOO[model]) for model in models]
        table_row(name, *times, *([cold(name)] if compiling else []))


if __name__ == "__main__":
    main(sys.argv[1:])
