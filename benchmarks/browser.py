"""From a key press on a slider to the painted picture, in JupyterLab in headless Chromium."""

import statistics
import sys
from pathlib import Path

from timing import compare, report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "browser"))
from lab import jupyterlab

PORTRAIT = """
import ipywidgets as W, plrnn_widgets as pw
live = pw.LiveModel(pw.examples.two_and_three_cycle())
portrait = pw.PhasePortrait(live, (-2, 2), (-2, 2))
W.HBox([pw.ParameterSliders(live, ["a_l"]), portrait])"""

EXPLORE = """
import time, plrnn_widgets as pw
views = pw.explore(pw.examples.two_and_three_cycle())
views"""

INTERACT = """
import ipywidgets as W, matplotlib.pyplot as plt, plrnn_widgets as pw
labels = pw.find_basins(pw.examples.two_and_three_cycle(), (-2, 2), (-2, 2)).labels
@W.interact(a_l=(-1.0, 1.0, 0.01))
def show(a_l):
    plt.imshow(labels, extent=(-2, 2, -2, 2), origin="lower", vmin=a_l - 1)
    plt.show()"""

# Logs [seconds since the key, width] for each picture, once it is decoded and a frame begins.
WATCH = """() => {
    window.painted = [];
    if (window.watching) return;
    window.watching = true;
    addEventListener("keydown", event => { window.pressed = event.timeStamp; painted = [] }, true);
    const log = async source => {
        const picture = Object.assign(new Image(), {src: source});
        try { await picture.decode() } catch { return }
        await new Promise(requestAnimationFrame);
        painted.push([(performance.now() - pressed) / 1000, picture.naturalWidth]);
    };
    new MutationObserver(changes => changes.forEach(change => {
        if (change.attributeName == "href") log(change.target.getAttribute("href"));
        change.addedNodes.forEach(node => node.querySelectorAll?.("img").forEach(i => log(i.src)));
    })).observe(document.body, {subtree: true, childList: true, attributeFilter: ["href"]});
}"""


def latency(lab, source, full_width=0, presses=20):
    """Median seconds to the first picture, and to one that is at least `full_width` wide."""
    lab.open(source)
    lab.page.wait_for_timeout(5000)
    lab.page.evaluate(WATCH)
    lab.page.locator(".noUi-handle").first.focus()
    times = []
    for press in range(presses + 2):
        lab.page.keyboard.press("ArrowRight" if press % 8 < 4 else "ArrowLeft")
        lab.page.wait_for_timeout(450)
        lab.page.wait_for_function(f"painted.some(([_, width]) => width >= {full_width})")
        painted = lab.page.evaluate("painted")
        times.append((painted[0][0], next(t for t, width in painted if width >= full_width)))
    return [statistics.median(column) for column in zip(*times[2:], strict=True)]


def seconds_per_picture(lab, source, slider):
    """The mean gap between the portrait's pictures while a slider is dragged to and fro."""
    lab.open(source)
    lab.page.wait_for_timeout(5000)
    lab.python("""
drawn = []
views.portrait.picture.basins.mark.observe(lambda _: drawn.append(time.monotonic()), "image")""")
    x, y = lab.slider(slider)
    lab.page.mouse.move(x, y)
    lab.page.mouse.down()
    for move in range(180):
        lab.page.mouse.move(x + abs((move + 10) % 40 - 20) - 10, y)
    lab.page.mouse.up()
    return float(lab.python("print((drawn[-1] - drawn[0]) / (len(drawn) - 1))"))


def memory_growth(lab, moves=2000):
    """Megabytes that the kernel and the page's heap gain over many slider moves."""
    lab.open(PORTRAIT)
    lab.page.locator(".noUi-handle").first.focus()
    session = lab.page.context.new_cdp_session(lab.page)
    sizes = []
    for count in 200, moves:
        for move in range(count):
            lab.page.keyboard.press("ArrowRight" if move % 40 < 20 else "ArrowLeft", delay=25)
        lab.settle()
        session.send("HeapProfiler.collectGarbage")
        kernel = int(lab.python("import psutil; print(psutil.Process().memory_info().rss)"))
        sizes.append((kernel, session.send("Runtime.getHeapUsage")["usedSize"]))
    return [(after - before) / 1e6 for before, after in zip(*sizes, strict=True)]


def main():
    with jupyterlab() as lab:
        peer = "`interact` + `imshow`, computing nothing"
        theirs, _ = latency(lab, INTERACT)
        _, full = latency(lab, PORTRAIT, 512)
        compare("Slider to painted 512² portrait", full, peer, theirs, 2)
        pin = "import os; os.sched_setaffinity(0, {0})\n"
        first, full = latency(lab, pin + PORTRAIT, 512)
        compare("The same, kernel on one core: first picture", first, peer, theirs, 2)
        report("The same, kernel on one core: 512²", full)
        gap = seconds_per_picture(lab, pin + EXPLORE, "c")
        report("Between pictures in a drag that changes both plots of `explore`, one core", gap)
        kernel, page = memory_growth(lab)
        print(f"| Growth over 2000 moves | kernel {kernel:.1f} MB, page {page:.1f} MB | | | |")


if __name__ == "__main__":
    main()
