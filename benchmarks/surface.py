"""Every public function with its default settings on the zoo, beside a plain NumPy version.

Arguments pick functions and models by a part of their name. `--one-core` runs on one, and `--cold`
adds the first call in a process with nothing compiled.
"""

import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

if "--one-core" in sys.argv:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

import numpy as np
from jobs import bifurcations, cycles, echo, files, orbits, training
from numba.core.event import install_recorder
from timing import duration, header, table_row, warm_allocator
from zoo import ZOO, chosen

AREAS = orbits, cycles, bifurcations, echo, training, files
JOBS = {name: pair for area in AREAS for name, pair in area.JOBS.items()}
PATIENCE = 60  # seconds
AIM = 2  # the speed-up below which a job is listed


class Impatience(BaseException):
    pass


def give_up(*_):
    raise Impatience


def timed(work, patience=PATIENCE):
    """The seconds that a call takes, and its result. Past the patience: infinity and None."""
    signal.signal(signal.SIGALRM, give_up)
    try:
        signal.setitimer(signal.ITIMER_REAL, patience)
        start = time.perf_counter()
        result = work()
        seconds = time.perf_counter() - start
        signal.setitimer(signal.ITIMER_REAL, 0)
    except Impatience:
        return math.inf, None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return seconds, result


def warm(work, patience=PATIENCE):
    """The best of up to twenty calls in half a second, not counting one that compiles."""
    with install_recorder("numba:compile") as compiled:
        seconds, result = timed(work, patience)
    if compiled.buffer or 0.25 < seconds < 3:  # kernels may have been read from the cache
        seconds, result = timed(work, patience)
    repeats = min(int(0.5 / seconds), 20)
    return min([seconds, *(timed(work, patience)[0] for _ in range(repeats))]), result


def race(ours, plain, specimen):
    """A table cell and the speed-up. The plain version is stopped once it is far behind."""
    try:
        seconds, result = warm(lambda: ours(specimen))
    except ValueError:  # the function refuses this model
        return "–", math.inf
    if seconds == math.inf:
        return f"over {PATIENCE} s", math.inf
    lead = 10 if seconds < 0.2 else AIM
    with np.errstate(all="ignore"):
        speed_up = warm(lambda: plain(specimen, result), max(lead * seconds, 0.2))[0] / seconds
    shown = f"{speed_up:.1f}×" if speed_up < 10 else f"{speed_up:.0f}×"
    return f"{duration(seconds)}, {shown if speed_up < math.inf else f'>{lead}×'}", speed_up


def cold(name):
    """The first call on the planar map, in a new process with nothing compiled."""
    script = f"from surface import *; print(timed(lambda: JOBS[{name!r}][0](ZOO['planar']))[0])"
    with tempfile.TemporaryDirectory() as cache:
        settings = {"NUMBA_CACHE_DIR": cache, "PYTHONPATH": str(Path(__file__).parent)}
        seconds = subprocess.check_output([sys.executable, "-c", script], env=os.environ | settings)
    return duration(float(seconds))


def main(words):
    warm_allocator()
    models, compiling, gaps = chosen(ZOO, words), "--cold" in words, []
    header("Function", *models, *["planar, compiling"] * compiling)
    for name in chosen(JOBS, words):
        cells, speed_ups = zip(*(race(*JOBS[name], ZOO[model]) for model in models), strict=True)
        table_row(name, *cells, *([cold(name)] if compiling else []))
        gaps += [(gap, name, model) for gap, model in zip(speed_ups, models, strict=True)]
    print(f"\nUnder {AIM}×, the worst first:\n")
    header("Function", "Model", "Speed-up")
    for speed_up, name, model in sorted(gap for gap in gaps if gap[0] < AIM):
        table_row(name, model, f"{speed_up:.2f}×")


if __name__ == "__main__":
    main(sys.argv[1:])
