"""Stability regions and their curves in stages, each as fine as the model affords."""

from collections.abc import Iterator
from typing import Any

from plrnn_widgets.dynamics.conditions import seconds_per_value
from plrnn_widgets.dynamics.curves import BifurcationCurves, Span, bifurcation_curves, edges_of
from plrnn_widgets.dynamics.families import Family, has_one_border
from plrnn_widgets.dynamics.one_border import EVERY_WORD_UP_TO
from plrnn_widgets.dynamics.regions import StabilityRegions, regions_on
from plrnn_widgets.models.addresses import read_plane
from plrnn_widgets.models.base import Model
from plrnn_widgets.widgets.pace import Pace
from plrnn_widgets.widgets.runner import Ladder, rest

_SECONDS_PER_ROW, _FEWEST_ROWS = 0.15, 12
_SECONDS_TO_OUTLINE, _MOST_OUTLINED = 5.0, 80
_MOST_TO_REFINE = 600
_ROWS_FOR_EDGES = 256
_ALL_CURVES_UP_TO = 4


def region_stages(
    model: Model, x: Span, y: Span, max_period: int, ladder: Ladder, pace: Pace
) -> Iterator[StabilityRegions | None]:
    """Words are scanned at once. A search is deepened while the user rests, as far as it pays.

    None comes first if the first regions will be late.
    """
    if has_one_border(model.form) and max_period <= EVERY_WORD_UP_TO:
        yield from (_scan(model, x, y, max_period, rows) for rows in ladder)
        return
    if pace.late:
        yield None
    finest = _affordable_rows(model, ladder.full)
    with pace.timed() as rows:
        first = _scan(model, x, y, max_period, min(rows, finest), 0.01, search=False)
    yield first
    regions = None  # the first depend on the clock, and must not shape the last
    for divisor, budget in (16, 0.01), (4, 0.2), (1, 1.0):
        if (rows := finest // divisor) >= min(finest, _FEWEST_ROWS):
            rest(0.1)
            regions = _scan(model, x, y, max_period, rows, budget, known=regions)
            last = divisor == 1 or len(regions.runs) > _MOST_TO_REFINE
            if last or rows > len(first.x):
                yield regions
            if last:
                return


def curve_stages(
    regions: StabilityRegions, x: Span, y: Span, unstable: bool
) -> Iterator[BifurcationCurves]:
    """The edges of the largest regions, and then, if wanted, the curves of `unstable` cycles."""
    yield (edges := edges_of(regions, (x[1:], y[1:]), most=_affordable_outlines(regions.model)))
    if unstable:
        period, rows = min(regions.max_period, _ALL_CURVES_UP_TO), min(len(regions.x), 128)
        every = bifurcation_curves(regions.model, x, y, period, rows)
        yield BifurcationCurves((*edges, *(c for c in every if not c.stable)), edges.addresses)


def edges_alone(model: Model, x: Span, y: Span, max_period: int) -> Iterator[BifurcationCurves]:
    """The edges for a picture that does not show the regions, unless none is affordable."""
    if _affordable_outlines(model):
        regions = _scan(model, x, y, max_period, _affordable_rows(model, _ROWS_FOR_EDGES))
        yield from curve_stages(regions, x, y, unstable=False)


def _scan(
    model: Model, x: Span, y: Span, max_period: int, rows: int, budget: float = 1.0, **options: Any
) -> StabilityRegions:
    return regions_on(model, read_plane(x, y, model, (rows, rows)), max_period, budget, **options)


def _affordable_rows(model: Model, most: int) -> int:
    rows = _SECONDS_PER_ROW / seconds_per_value(Family.of(model, {}), 1)
    return int(min(most, max(_FEWEST_ROWS, rows)))


def _affordable_outlines(model: Model) -> int:
    family = Family.of(model, {})
    each = 100 * seconds_per_value(family, 1) + 1e-4 * family.hidden
    return min(_MOST_OUTLINED, int(_SECONDS_TO_OUTLINE / each))
