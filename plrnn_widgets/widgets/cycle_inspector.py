"""The cycles of a model as a table, with their multipliers."""

import html
import re
from collections.abc import Iterator, Sequence
from typing import Any

import ipyevents
import ipywidgets as W
import numpy as np

from plrnn_widgets.checks import Floats, real_number, whole_number
from plrnn_widgets.dynamics.cycle import Cycle, with_multipliers
from plrnn_widgets.dynamics.cycles import MAX_PERIOD, Cycles, find_cycles
from plrnn_widgets.models.base import require_model
from plrnn_widgets.results import counted
from plrnn_widgets.widgets.base import Note, View, controls, row
from plrnn_widgets.widgets.canvas import Canvas
from plrnn_widgets.widgets.palette import GREY, INK, period_colour
from plrnn_widgets.widgets.runner import SCREEN, rest

_MAX_ROWS = 150
_MAX_MARKS = 300
_FIRST_BUDGETS = 0.004, 0.1
_FRAME = 1.125  # the view's size relative to where marks are pinned

_STYLE = """<style>
.pw-cycles { flex: 1 1 330px; min-width: 0; }
.pw-cycle-table { height: 156px; overflow-y: auto !important; margin: 2px; display: block;
  border-bottom: 1px solid var(--jp-border-color2); }
.pw-cycle-table table { width: 100%; white-space: nowrap; }
.pw-cycle-table th { position: sticky; top: 0; background: var(--jp-layout-color0);
  box-shadow: 0 1px var(--jp-border-color2); }
.pw-cycle-table td { cursor: pointer; }
.pw-cycle-table td:nth-child(3) { white-space: normal; }
.pw-cycle-table td * { pointer-events: none; }
.pw-cycle-table tbody tr:hover { background: var(--jp-layout-color2); }
.pw-cycle-table tbody tr.pw-chosen { background: #2196f344; font-weight: 600; }
.pw-squares { flex: 1.4 1 340px; min-width: 0; }
.pw-view .pw-squares > .pw-canvas { flex: 1 1 0; max-width: 300px; container-type: inline-size; }
.pw-view .pw-squares > .pw-canvas:only-child { max-width: 255px; }
</style>"""


class CycleInspector(View):
    """Every cycle up to `max_period`, and how far that list is complete.

    The multipliers are drawn around the unit circle, and for a planar map also as trace and
    determinant around the triangle of stability. Click a row or a mark to highlight that cycle in
    a linked portrait. The search starts small and deepens to `budget` while the model rests.

    `result` is the `Cycles` found, and `chosen` the highlighted one.

    >>> inspector = pw.CycleInspector(pw.examples.fixed_point_and_three_cycle())
    >>> inspector.choose("RLL")
    >>> inspector.result, inspector.live.highlighted
    (Cycles(3 cycles up to period 8, complete), Cycle(RLL, period 3, node))
    """

    def __init__(
        self, model: Any, max_period: int = 8, *, stable_only: bool = False, budget: float = 1.0
    ) -> None:
        super().__init__(model, "Cycles")
        require_model(self.live.model)
        max_period = whole_number("max_period", max_period, 1, MAX_PERIOD)
        self.budget = real_number("budget", budget)
        if self.budget <= 0:
            raise ValueError(f"budget must be positive, got {budget}")
        self.rows: list[Cycle] = []
        self._count: int | None = None  # of the cycles on show, unless a search has just begun
        self._remark = ""  # on "Search more", at the end of the note
        self._followed: Cycle | None = self.live.highlighted  # kept while it does not exist
        self._highlight: Cycle | None = None  # what this widget last put on the LiveModel

        self.max_period = W.BoundedIntText(
            max_period,
            min=1,
            max=MAX_PERIOD,
            description="periods up to",
            layout={"width": "160px"},
        )
        self.stable_only = W.Checkbox(stable_only, description="stable only", indent=False)
        self._more = self.button("Search more", self.search_more, disabled=True)
        self.table = W.HTML().add_class("pw-cycle-table")
        self.note = Note(lines=2)
        self.circle = _Chart(self.canvas("Re λ", "Im λ"), (1.6, 1.6))
        turn = np.linspace(0, 2 * np.pi, 97)
        self.circle.outline.show([np.column_stack([np.cos(turn), np.sin(turn)])])
        self.triangle = _Chart(self.canvas("trace", "determinant"), (3.0, 2.0))
        self.triangle.outline.show([[[0, -1], [2, 1], [-2, 1], [0, -1]]])
        traces = np.linspace(-2, 2, 41)
        self.triangle.guides.show([np.column_stack([traces, traces**2 / 4])])
        self._squares = W.HBox().add_class("pw-squares")
        clicks = ipyevents.Event(source=self.table, watched_events=["click"])
        clicks.on_dom_event(self.guard(self._row_clicked))
        self.parts += [clicks, self.triangle.canvas, self.circle.canvas]
        self.arrange(
            W.HTML(_STYLE, layout={"display": "none"}),
            controls(self.max_period, self.stable_only, self._more),
            row(W.VBox([self.table, self.note]).add_class("pw-cycles"), self._squares),
        )

        for chart in self.circle, self.triangle:
            chart.canvas.on_click(lambda x, y, chart=chart: self._follow(chart.nearest(x, y)))  # type: ignore[misc]
        self.watch(self.live, self._search, "model")
        self.watch(self.live, self._highlight_changed, "highlighted")
        self.watch(self.max_period, self._search)
        self.watch(self.stable_only, self._draw)
        self._search()

    @property
    def chosen(self) -> Cycle | None:
        return _successor(self._followed, self.result or ())

    def choose(self, cycle: Cycle | str | int | None) -> None:
        """Highlight a cycle, given itself, by name or by its place in `result`. None clears."""
        self.wait()
        if not isinstance(cycle, Cycle | None):
            try:
                cycle = self.result[cycle if isinstance(cycle, str) else int(cycle)]
            except (LookupError, TypeError):
                names = [found.name for found in self.result[:8]]
                raise ValueError(f"expected a cycle such as {names}, got {cycle!r}") from None
        with SCREEN:
            self._follow(cycle)

    def search_more(self) -> None:
        """Search again on four times the budget."""
        with SCREEN:
            self.budget *= 4
            summary = self.note.text.removesuffix(self._remark)
            self._search([self.budget], before=self._count)
            self._more.disabled, self._remark = True, " Searching further…"
            self.note.show(summary + self._remark)

    def settings(self) -> dict[str, Any]:
        return {
            "max_period": self.max_period.value,
            "stable_only": self.stable_only.value,
            "budget": self.budget,
        }

    def close(self) -> None:
        with SCREEN:
            super().close()
            if (ours := getattr(self, "_highlight", None)) and self.live.highlighted is ours:
                self.live.highlighted = None  # nothing would keep it up to date

    def _search(self, budgets: Sequence[float] = (), before: int | None = None) -> None:
        """`before` is the number of cycles that a further search hopes to exceed."""
        self._count = None
        model, max_period = require_model(self.live.model), self.max_period.value
        budgets = budgets or [*(b for b in _FIRST_BUDGETS if b < self.budget), self.budget]
        earlier = [cycle for cycle in (self._followed, *self.rows) if cycle is not None]
        known = [cycle for cycle in earlier if cycle.points.shape[1] == model.size]

        def job() -> Iterator[Cycles]:
            seeds = known
            for stage, budget in enumerate(budgets):
                if stage:
                    rest(0.2)
                # Continuing the cycles of a large network would delay the first picture.
                tried = seeds if stage or len(budgets) == 1 else seeds[: 400_000 // model.size**3]
                cycles = find_cycles(model, max_period, budget=budget, known=tried)
                seeds = [*_listed(cycles, stable_only=False), *known]
                yield cycles
                if cycles.complete or (cycles.finished and not model.piecewise_linear):
                    return

        self.request(job, lambda cycles: self._show(cycles, before))

    def _show(self, cycles: Cycles, before: int | None) -> None:
        self.result, self._count, self._remark = cycles, len(cycles), ""
        if before is not None:
            gain = f"{len(cycles) - before:,}" if len(cycles) > before else "no"
            self._remark = f" A further search (budget {self.budget:g}) found {gain} more."
        self._follow(self._followed)

    def _follow(self, cycle: Cycle | None) -> None:
        self._followed = cycle
        chosen = self.chosen
        if cycle is None or cycle.period <= self.max_period.value or cycle is self._highlight:
            self._followed, self._highlight = chosen or cycle, chosen
            self.live.highlighted = chosen
        self._draw()

    def _highlight_changed(self) -> None:
        if self.live.highlighted is not self._highlight:
            self._followed, self._highlight = self.live.highlighted, None
            self._draw()

    def _row_clicked(self, event: dict[str, Any]) -> None:
        found = re.fullmatch(r"pw-row-(\d+)", str(event["target"].get("className")))
        if found and int(found[1]) < len(self.rows):
            cycle = self.rows[int(found[1])]
            self._follow(None if cycle is self.chosen else cycle)

    def _draw(self) -> None:
        if (cycles := self.result) is None:
            return
        chosen = self.chosen
        self.rows = _listed(cycles, self.stable_only.value, chosen)
        self.table.value = _table(self.rows, chosen)
        self._more.disabled = cycles.complete or (
            cycles.finished and not self.live.model.piecewise_linear
        )
        share = max(1, _MAX_MARKS // max(1, len(self.rows)))
        spectra = [c.multipliers[: _MAX_MARKS if c is chosen else share] for c in self.rows]
        self.circle.show(self.rows, [np.column_stack([s.real, s.imag]) for s in spectra], chosen)
        planar = self.live.model.size == 2 and all(len(s) == 2 for s in spectra)
        if planar:
            with np.errstate(all="ignore"):
                places = [np.array([[s.sum(), s.prod()]]).real for s in spectra]
            self.triangle.show(self.rows, places, chosen)
        self._squares.children = [self.circle.canvas, self.triangle.canvas][: 1 + planar]
        pinned = " ◇ is off the scale." * bool(len(self.circle.pinned.mark.x))
        self.note.show(_summary(cycles, self.rows, self.stable_only.value) + pinned + self._remark)


class _Chart:
    """Marks for cycles around an outline. Those too far out are pinned to the frame as diamonds."""

    def __init__(self, canvas: Canvas, reach: tuple[float, float]) -> None:
        self.canvas, self.reach = canvas, np.array(reach)
        canvas.height = 410  # about square in an exported figure
        canvas.figure.layout.height = "calc(100cqw - 76px)"  # a square plot, given the margins
        canvas.set_view(*(_FRAME * np.outer(reach, [-1, 1])))
        axes = [[[-reach[0], 0], [reach[0], 0]], [[0, -reach[1]], [0, reach[1]]]]
        canvas.curves(GREY, width=1, opacity=0.35).show(axes)
        self.guides = canvas.curves(GREY, width=1.2, style="dashed")
        self.outline = canvas.curves(INK)
        self.pinned = canvas.points(size=45, filled=False, marker="diamond")
        self.unstable = canvas.points(size=45, filled=False)
        self.stable = canvas.points(size=55)
        self.rings = canvas.points(size=240, filled=False)
        self._owners: list[Cycle] = []
        self._places = np.zeros((0, 2))

    def show(self, cycles: list[Cycle], places: list[Floats], chosen: Cycle | None) -> None:
        self._owners = [c for c, marks in zip(cycles, places, strict=True) for _ in marks]
        points = np.nan_to_num(np.concatenate([np.zeros((0, 2)), *places]))
        excess = np.abs(points / self.reach).max(axis=1, initial=1)
        self._places = points / excess[:, None]
        colours = np.array([period_colour(cycle.period) for cycle in self._owners], dtype=str)
        stable = np.array([cycle.stable for cycle in self._owners], dtype=bool)
        far = excess > 1
        for layer, mask in (
            (self.pinned, far),
            (self.unstable, ~far & ~stable),
            (self.stable, ~far & stable),
        ):
            layer.show(self._places[mask], colours[mask].tolist())
        self.rings.show(self._places[[cycle is chosen for cycle in self._owners]][:12])

    def nearest(self, x: float, y: float) -> Cycle | None:
        distances = np.hypot(*((self._places - [x, y]) / self.reach).T)
        return self._owners[distances.argmin()] if distances.min(initial=1) < 0.15 else None


def _successor(cycle: Cycle | None, cycles: Any) -> Cycle | None:
    """The cycle with the same itinerary, or under tanh the nearest one of the same period."""
    if cycle is None:
        return None
    alike = [other for other in cycles if other.points.shape == cycle.points.shape]
    if cycle.patterns is not None:
        return next((other for other in alike if other.key == cycle.key), None)
    distances = [np.abs(other.points - cycle.points[0]).max(axis=1).min() for other in alike]
    return alike[np.argmin(distances)] if min(distances, default=1) < 0.3 else None


def _listed(cycles: Cycles, stable_only: bool, chosen: Cycle | None = None) -> list[Cycle]:
    """The rows of the table: the chosen and the stable cycles, then the shortest that fit."""
    wanted = [c for c in with_multipliers(cycles) if c.stable or not stable_only or c is chosen]
    if len(wanted) <= _MAX_ROWS:
        return wanted
    kept = set(sorted(wanted, key=lambda c: (c is not chosen, not c.stable))[:_MAX_ROWS])
    return [cycle for cycle in wanted if cycle in kept]


def _table(rows: list[Cycle], chosen: Cycle | None) -> str:
    lines = []
    for index, cycle in enumerate(rows):
        name = cycle.name
        if cycle.patterns is None:
            name = f"z₁ = {round(cycle.points[0, 0], 3) + 0.0:g}"
        dot = f'<b style="color:{period_colour(cycle.period)}">{"○●"[cycle.stable]}</b> '
        cells = (
            dot + html.escape(name if len(name) <= 20 else f"{name[:19]}…"),
            cycle.period,
            ", ".join([cycle.kind, *cycle.remarks]),
            f"{cycle.spectral_radius:.5g}",
        )
        lines.append(
            f'<tr class="{"pw-chosen" * (cycle is chosen)}" title="{html.escape(name)}">'
            + "".join(f'<td class="pw-row-{index}">{cell}</td>' for cell in cells)
            + "</tr>"
        )
    head = "".join(f"<th>{title}</th>" for title in ("cycle", "period", "kind", "max |λ|"))
    return f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(lines)}</tbody></table>"


def _summary(cycles: Cycles, rows: list[Cycle], stable_only: bool) -> str:
    stable = len(cycles.stable)
    text = f"{counted(len(cycles), 'cycle')}, {stable} stable (●). "
    if cycles.complete:
        text += f"Complete up to period {cycles.max_period}: none is missing."
    elif cycles.complete_up_to:
        text += f"Complete up to period {cycles.complete_up_to}; longer ones may be missing."
    else:
        text += "A heuristic search: some may be missing."
    if len(rows) < (stable if stable_only else len(cycles)):
        text += f" {len(rows)} are listed."
    return text + " Click one to highlight it." * bool(rows)
