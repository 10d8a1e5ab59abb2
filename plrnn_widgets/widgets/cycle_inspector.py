"""The cycles of a model as a table, with their multipliers."""

import bisect
import html
import itertools
import operator
import re
from collections.abc import Iterator, Sequence
from typing import Any

import ipyevents
import ipywidgets as W
import numpy as np

from plrnn_widgets.checks import real_number, whole_number
from plrnn_widgets.dynamics.cycle import Cycle
from plrnn_widgets.dynamics.cycles import MAX_PERIOD, Cycles, find_cycles
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.results import counted
from plrnn_widgets.widgets.base import Note, View, controls, row
from plrnn_widgets.widgets.multiplier_charts import MultiplierCharts
from plrnn_widgets.widgets.palette import period_colour
from plrnn_widgets.widgets.runner import SCREEN, rest

_MAX_ROWS = 150
_FIRST_BUDGETS = 0.004, 0.1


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
        self._stable: tuple[Cycle, ...] = ()  # of `result`: a long list takes a while to sort out
        self._count: int | None = None  # of the cycles on show, unless a search has just begun
        self._remark = ""  # on "Search more", at the end of the note
        self._further = False  # whether that search is running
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
        self._charts = MultiplierCharts(self, self._follow)
        self.circle, self.triangle = self._charts.circle, self._charts.triangle
        clicks = ipyevents.Event(source=self.table, watched_events=["click"])
        clicks.on_dom_event(self.guard(self._row_clicked))
        self.parts.append(clicks)
        self.arrange(
            controls(self.max_period, self.stable_only, self._more),
            row(W.VBox([self.table, self.note]).add_class("pw-cycles"), self._charts),
        )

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
            self._search([self.budget], before=self._count)
            self._further, self._remark = True, f" Searching further (budget {self.budget:g})…"
            self._describe()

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
        self._count, self._further, self._remark = None, False, ""
        model, max_period = require_model(self.live.model), self.max_period.value
        budgets = budgets or [*(b for b in _FIRST_BUDGETS if b < self.budget), self.budget]
        earlier = [cycle for cycle in (self._followed, *self.rows) if cycle is not None]
        known = [cycle for cycle in earlier if cycle.points.shape[1] == model.size]

        def job() -> Iterator[tuple[Cycles, tuple[Cycle, ...]]]:
            seeds = known
            for stage, budget in enumerate(budgets):
                if stage:
                    rest(0.2)
                # Continuing the cycles of a large network would delay the first picture.
                tried = seeds if stage or len(budgets) == 1 else seeds[: 400_000 // model.size**3]
                cycles = find_cycles(model, max_period, budget=budget, known=tried)
                stable = cycles.stable
                yield cycles, stable
                seeds = [*_listed(cycles, [*stable, *cycles]), *known]
                if _exhausted(cycles, model):
                    return

        self.request(job, lambda found: self._show(before, *found))

    def _show(self, before: int | None, cycles: Cycles, stable: tuple[Cycle, ...]) -> None:
        self.result, self._stable, self._count = cycles, stable, len(cycles)
        self._further, self._remark = False, ""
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
        others = () if self.stable_only.value else cycles
        self.rows = _listed(cycles, [*([] if chosen is None else [chosen]), *self._stable, *others])
        self.table.value = _table(self.rows, chosen)
        self._charts.show(self.rows, chosen, planar=self.live.model.size == 2)
        self._describe()

    def _describe(self) -> None:
        if (cycles := self.result) is None:
            return
        self._more.disabled = self._further or _exhausted(cycles, self.live.model)
        pinned = " ◇ is off the scale." * bool(len(self.circle.pinned.mark.x))
        summary = _summary(cycles, len(self._stable), self.rows, self.stable_only.value)
        self.note.show(summary + pinned + self._remark)


def _exhausted(cycles: Cycles, model: Model) -> bool:
    """Whether a larger budget could add nothing, not even certainty."""
    return cycles.complete or (cycles.finished and not model.piecewise_linear)


def _successor(cycle: Cycle | None, cycles: Any) -> Cycle | None:
    """The cycle with the same itinerary, or under tanh the nearest one of the same period."""
    if cycle is None:
        return None
    period = operator.attrgetter("period")  # by which a list of thousands is sorted
    first, last = (bisect.bisect(cycles, cycle.period + k, key=period) for k in (-1, 0))
    alike = [other for other in cycles[first:last] if other.points.shape == cycle.points.shape]
    if cycle.patterns is not None:
        return next((other for other in alike if other.key == cycle.key), None)
    distances = [np.abs(other.points - cycle.points[0]).max(axis=1).min() for other in alike]
    return alike[np.argmin(distances)] if min(distances, default=1) < 0.3 else None


def _listed(cycles: Cycles, by_priority: list[Cycle]) -> list[Cycle]:
    """The rows of the table: as many as fit, in the order of `cycles`."""
    kept = set(itertools.islice(dict.fromkeys(by_priority), _MAX_ROWS))
    return [cycle for cycle in cycles if cycle in kept]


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
    lines = lines or ['<tr><td class="pw-none" colspan="4">none found</td></tr>']
    head = "".join(f"<th>{title}</th>" for title in ("cycle", "period", "kind", "max |λ|"))
    return f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(lines)}</tbody></table>"


def _summary(cycles: Cycles, stable: int, rows: list[Cycle], stable_only: bool) -> str:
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
