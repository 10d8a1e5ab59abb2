"""From `import` to each widget's first picture, with numba's cache empty and full."""

import os
import subprocess
import sys
import tempfile

from timing import report

PLANAR = "pw.examples.two_and_three_cycle()"
WIDGETS = {
    "`PhasePortrait`": f"pw.PhasePortrait({PLANAR})",
    "`StabilityPlane`": f"pw.StabilityPlane({PLANAR})",
    "`explore` (both pictures)": f"pw.explore({PLANAR})",
    "`EchoIndexPanel`": "pw.EchoIndexPanel(pw.examples.echo_system())",
    "`BifurcationDiagram`": f"pw.BifurcationDiagram({PLANAR})",
    "`CycleInspector`": f"pw.CycleInspector({PLANAR})",
    "`LossLandscape`": f"pw.LossLandscape({PLANAR}, {PLANAR}.orbit([0, 0], 100))",
    "`TrainingMonitor`": "pw.TrainingMonitor(pw.PLRNN.random(2), pw.examples.cycle_data())",
    "`ScyfiStepper`": f"pw.ScyfiStepper({PLANAR})",
    "`ParameterSliders`": f"pw.ParameterSliders({PLANAR})",
    "`explore`, 20 units": "pw.explore(pw.PLRNN.random(20))",
}
SCRIPT = """
import os, time
start = time.perf_counter()
import plrnn_widgets as pw
widget = {widget}
views = [widget.portrait, widget.side] if hasattr(widget, "side") else [widget]
while any(view.result is None and view.error is None for view in views):
    time.sleep(0.005)
assert not any(view.error for view in views)
print(time.perf_counter() - start, flush=True)
os._exit(0)
"""


def first_picture(widget, cache):
    command = [sys.executable, "-c", SCRIPT.format(widget=widget)]
    return float(subprocess.check_output(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}))


def main():
    for name, widget in WIDGETS.items():
        with tempfile.TemporaryDirectory() as cache:
            report(f"{name}, empty cache", first_picture(widget, cache), 15)
            report(f"{name}, full cache", min(first_picture(widget, cache) for _ in range(2)), 2.5)


if __name__ == "__main__":
    main()
