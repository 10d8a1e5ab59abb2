"""Time and peak memory of each lesson on one core, with numba's cache filled. Linux only.

Run `plrnn-widgets precompile` first. Arguments choose lessons by number: `lessons.py 03 09`.
"""

import os
import sys
import time

from nbformat.v4 import new_code_cell
from timing import report

from plrnn_widgets.course.authoring import execute, printed
from plrnn_widgets.course.copies import masters, read_notebook

SECONDS, MEGABYTES = 30, 600
PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"

if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # the kernels inherit it
    for path in masters():
        if sys.argv[1:] and path.stem[:2] not in sys.argv[1:]:
            continue
        notebook = read_notebook(path)
        notebook.cells.append(new_code_cell(PEAK))
        start = time.perf_counter()
        peak = int(printed(execute(notebook, path.parent).cells[-1])) * 1024 / 1e6
        memory = f"{peak:.0f} MB of {MEGABYTES}{'' if peak < MEGABYTES else ', **missed**'}"
        report(f"Lesson {path.stem}, one core ({memory})", time.perf_counter() - start, SECONDS)
