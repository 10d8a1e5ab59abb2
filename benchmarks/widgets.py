"""From a change of the model to each widget's first new picture, in Python, on one core."""

import os
import statistics
import time

os.sched_setaffinity(0, {0})

from timing import report  # noqa: E402

import plrnn_widgets as pw  # noqa: E402

MODELS = {
    "planar map": (pw.examples.two_and_three_cycle(), "c"),
    "chaotic map": (pw.examples.lozi(), "c"),
    "27-cycle": (pw.examples.long_cycle(27), "h[0]"),
    "shallow 3×50": (pw.ShallowPLRNN.random(3, 50, seed=5), "h1[0]"),
    "PLRNN, 100 units": (pw.PLRNN.random(100, seed=5), "h[0]"),
}
SYSTEMS = {
    "2 units": pw.examples.echo_system(),
    "100 units": pw.SwitchedSystem(pw.EchoStateNetwork.random(100, density=0.1), [[1], [-1]]),
}


def first_response(widget, address, moves=5):
    """The median wait for the first thing that the widget draws after a move."""
    drawn, request = [], widget.request

    def timed(job, draw, channel="main"):
        request(job, lambda found: (draw(found), drawn.append(time.perf_counter())), channel)

    widget.request = timed
    widget.wait()
    times = []
    for _ in range(moves):
        drawn.clear()
        start = time.perf_counter()
        widget.live.set({address: widget.live.model[address] * 0.998})
        while not drawn:
            time.sleep(0.002)
        times.append(drawn[0] - start)
        widget.cancel()
        widget.wait()
    widget.close()
    return statistics.median(times)


def main():
    for view in pw.PhasePortrait, pw.StabilityPlane, pw.BifurcationDiagram, pw.CycleInspector:
        for name, (model, address) in MODELS.items():
            report(f"`{view.__name__}`, {name}", first_response(view(model), address), 0.1)
    for name, system in SYSTEMS.items():
        seconds = first_response(pw.EchoIndexPanel(system), "amplitude")
        report(f"`EchoIndexPanel`, {name}", seconds, 0.1)
    model, address = MODELS["planar map"]
    landscape = pw.LossLandscape(model, model.orbit([0, 0], 100))
    report("`LossLandscape`, planar map", first_response(landscape, address), 0.1)


if __name__ == "__main__":
    main()
