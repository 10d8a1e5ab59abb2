"""From each interaction with each widget to its first new picture, in Python, on one core.

Arguments pick widgets and models by a part of their name. `--each` lists every interaction.
"""

import contextlib
import os
import statistics
import sys
import time

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

import ipywidgets as W  # noqa: E402
import numpy as np  # noqa: E402
from timing import duration, header, table_row  # noqa: E402
from zoo import ZOO, chosen  # noqa: E402

import plrnn_widgets as pw  # noqa: E402
from plrnn_widgets.widgets.base import Note, View, widgets_in  # noqa: E402
from plrnn_widgets.widgets.canvas import Canvas  # noqa: E402

LIMIT = 0.1
ADJUSTABLE = W.Checkbox | W.ToggleButton | W.IntSlider | W.FloatSlider | W.BoundedIntText
WIDGETS = {
    "ParameterSliders": lambda s: pw.ParameterSliders(s.model),
    "PhasePortrait": lambda s: pw.PhasePortrait(s.model),
    "StabilityPlane": lambda s: pw.StabilityPlane(s.model),
    "BifurcationDiagram": lambda s: pw.BifurcationDiagram(s.model),
    "CycleInspector": lambda s: pw.CycleInspector(s.model),
    "ScyfiStepper": lambda s: pw.ScyfiStepper(s.model),
    "EchoIndexPanel": lambda s: pw.EchoIndexPanel(s.system),
    "LossLandscape": lambda s: pw.LossLandscape(s.model, s.data),
    "TrainingMonitor": lambda s: pw.TrainingMonitor(s.model, s.data, updates=50),
    "explore": lambda s: pw.explore(s.model),
}
requested, drawn = [], []


def request(view, job, draw, *channel, plain=View.request):
    requested.append(job)
    plain(view, job, lambda found: (draw(found), drawn.append(time.perf_counter())), *channel)


def show(note, text, plain=Note.show):
    """The list stays valid under "Search more", so its answer is the note that it has begun."""
    plain(note, text)
    if "Searching further" in text:
        drawn.append(time.perf_counter())


View.request, Note.show = request, show


def runners(widget):
    return [
        r for view in widgets_in(widget) if isinstance(view, View) for r in view._runners.values()
    ]


def first_response(widget, action):
    """The wait for the first thing drawn. Then the rest of the work is dropped."""
    requested.clear()
    drawn.clear()
    start = time.perf_counter()
    action()
    end, working = time.perf_counter(), runners(widget)
    while requested and not drawn and any(runner.busy for runner in working):
        time.sleep(0.001)
    seconds = (drawn[0] if drawn else time.perf_counter() if requested else end) - start
    for runner in working:
        runner.cancel()
        runner.wait()
    return seconds


def other_value(control):
    if isinstance(control, W.Checkbox | W.ToggleButton):
        return not control.value
    low, high = control.min, control.max
    step = 1 if isinstance(control.value, int) else (high - low) / 50
    return control.value + (step if control.value + step <= high else -step)


def interactions(widget, specimen):
    """Each thing that the mouse or a linked slider can do."""
    live = widget.live
    address = "amplitude" if isinstance(widget, pw.EchoIndexPanel) else specimen.second
    yield "model", lambda: live.set({address: live.model[address] + 0.002})
    for part in list(widgets_in(widget)):
        name = getattr(part, "description", None) or getattr(part, "tooltip", None)
        if isinstance(part, Canvas) and "click" in part._callbacks:
            yield "click", lambda p=part: p._callbacks["click"](*np.quantile(p.view, 0.6, axis=1))
        elif isinstance(part, W.Button) and not part.disabled:
            yield name, part.click
        elif isinstance(part, W.Tab):
            for _ in part.children:
                yield "tab", lambda p=part: following(p, "selected_index", len(p.children))
        elif isinstance(part, W.Dropdown | W.ToggleButtons | W.Select) and part.options:
            yield name or "choice", lambda p=part: following(p, "index", len(p.options))
        elif isinstance(part, ADJUSTABLE):
            yield name, lambda p=part: setattr(p, "value", other_value(p))


def following(control, trait, count):
    setattr(control, trait, ((getattr(control, trait) or 0) + 1) % max(count, 1))


def responses(build, specimen):
    """The median of three first responses to each interaction, once the picture has developed."""
    widget = build(specimen)
    try:
        with contextlib.suppress(TimeoutError):
            widget.wait(5)
        times = {}
        for name, action in interactions(widget, specimen):
            seconds = statistics.median(first_response(widget, action) for _ in range(3))
            times[name] = max(seconds, times.get(name, 0))
        return times
    finally:
        widget.close()


def cell(build, specimen, each):
    """The response to a change of the model, and the slowest of all. A dash is a refusal."""
    try:
        times = responses(build, specimen)
    except ValueError:
        return "–"
    if each:
        return ", ".join(f"{name} {duration(seconds)}" for name, seconds in times.items())
    slowest = max(times, key=times.get)
    missed = f" (**missed**: {slowest})" if times[slowest] > LIMIT else ""
    return f"{1000 * times['model']:.0f} / {1000 * times[slowest]:.0f} ms{missed}"


def main(words):
    models = chosen(ZOO, words)
    header("Widget", *models)
    for name in chosen(WIDGETS, words):
        cells = (cell(WIDGETS[name], ZOO[model], "--each" in words) for model in models)
        table_row(f"`{name}`", *cells)


if __name__ == "__main__":
    main(sys.argv[1:])
