"""How far a complete search can go on a budget, and taking it that far."""

import functools
import math

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.arrangement import all_patterns, regions, regions_seconds
from plrnn_widgets.dynamics.catalogue import Catalogue
from plrnn_widgets.dynamics.cells import CellSearch
from plrnn_widgets.dynamics.itineraries import SMALL, Batch
from plrnn_widgets.dynamics.tree import search_tree, tree_seconds

_FIRST_BITS = 12  # the first pass is so shallow that even 2^bits cells would be cheap
_FEW_BITS = 6  # solving for all the patterns of so few units costs less than ruling any out
_OVERRUN = 1.5  # work under way may exceed the budget by this factor
_TRUST = 10  # by what factor in cost a forecast is believed
_MAX_BYTES = 500_000_000
_PROBE = 0.05  # nominal seconds after which the growth of the cells is trusted for a refusal


def search_completely(catalogue: Catalogue, max_period: int, budget: float, insist: bool) -> int:
    """List every cycle up to as high a period as `budget` allows, and return that period.

    With `insist`, falling short of `max_period` is a ValueError, raised as soon as it is foreseen.
    """
    size, hidden = catalogue.system.W2t.shape
    phases = catalogue.phases
    search = _by_cells if size <= 2 and hidden else _by_tree
    if max_period == 1 and size <= SMALL and hidden <= _FEW_BITS and budget:
        search = _one_by_one
    rounds = search(catalogue, max_period // phases, budget, insist)
    reached = min((rounds + 1) * phases - 1, max_period) if rounds else 0
    if insist and catalogue.undecided <= reached:
        raise ValueError(
            f"a complete search is feasible up to period {catalogue.undecided - 1}, got "
            f"max_period={max_period}: beyond it, rounding hides whether itineraries are singular. "
            'Use method="auto".'
        )
    if insist and not reached:
        raise ValueError(
            f"no complete search of {hidden} rectified units in {size} dimensions is feasible on a "
            f'budget of {budget:g} s, not even for period {phases}. Use method="auto".'
        )
    if insist and reached < max_period:
        raise ValueError(
            f"a complete search of this model is feasible up to period {reached} on a budget of "
            f"{budget:g} s, got max_period={max_period}. Lower it, raise the budget, or use "
            'method="auto".'
        )
    return int(min(reached, catalogue.undecided - 1))


def _one_by_one(catalogue: Catalogue, rounds: int, budget: float, insist: bool) -> int:
    """Like `_by_tree`, for fixed points."""
    return int(catalogue.add(_each_pattern(len(catalogue.system.h2)), _OVERRUN * budget))


@functools.cache
def _each_pattern(hidden: int) -> Batch:
    return Batch.stacked(all_patterns(hidden)[:, None])


def _by_tree(catalogue: Catalogue, rounds: int, budget: float, insist: bool) -> int:
    """The number of rounds (periods of the input) searched; if refused, the number feasible."""
    periods = catalogue.phases * np.arange(1, rounds + 1)
    system, hidden = catalogue.system, len(catalogue.system.h2)
    each = [tree_seconds(system, period) for period in periods.tolist()]
    few_regions = periods[0] == 1 and hidden > len(system.At) and regions_seconds(system) < each[0]
    if few_regions:
        each[0] = regions_seconds(system)
    costs = np.cumsum(each)
    feasible = int(costs.searchsorted(budget, side="right"))
    if not feasible or (insist and feasible < rounds):
        return feasible
    if few_regions:
        catalogue.add(Batch.stacked(regions(system)[:, None]))
        catalogue.spent = each[0]
    with catalogue.progress("Complete search", costs[feasible - 1]) as update:
        for period in periods[int(few_regions) : feasible].tolist():
            if not search_tree(catalogue, period, _OVERRUN * budget, update):
                return period // catalogue.phases - 1
    return feasible


def _by_cells(catalogue: Catalogue, rounds: int, budget: float, insist: bool) -> int:
    """Like `_by_tree`. Each pass starts afresh and goes deeper, as far as seems affordable."""
    cells, phases = CellSearch(catalogue), catalogue.phases
    if cells.least_seconds() >= budget:
        return 0
    done, depth = 0, min(rounds, max(1, _FIRST_BITS // (phases * len(cells.units))))
    foreseen, promised = cells.least_seconds(), False
    while True:
        limit = _OVERRUN * budget * (3 if promised else 1)
        patient = promised or depth == done + 1
        until = limit if patient else min(limit, catalogue.spent + 4 * foreseen + 5e-3)
        costs = cells.search(done * phases, depth * phases, until, foreseen)
        if costs is None:
            if catalogue.spent > limit:
                return done
            depth = (done + depth) // 2  # the forecast was wrong
            continue
        if (done := depth) == rounds:
            return done
        expected = _forecast(costs.reshape(-1, phases).sum(axis=1), rounds)
        left = min(budget - catalogue.spent, costs.sum() * _MAX_BYTES / max(1, catalogue.bytes))
        further = int(expected.searchsorted(left))
        trusted = _TRUST * costs.sum() + min(0.03, budget / _TRUST)
        if insist and catalogue.spent > _PROBE:
            if done + further < rounds:
                return done + further
            promised = True  # the period that a refusal names must be granted
        elif not further:
            return done
        elif expected[further - 1] > trusted or further > 2 * done:
            near = min(trusted, max(left / _TRUST, 2 * costs.sum()), _PROBE if insist else left)
            further = min(further, 2 * done, max(1, int(expected.searchsorted(near))))
        depth, foreseen = done + further, expected[further - 1]


def _forecast(costs: Floats, rounds: int) -> Floats:
    """The cost of a whole pass to each greater depth, from the costs of the levels so far.

    The number of cells grows like a power of the depth for regular dynamics and exponentially
    under chaos, so the fit is log cost = a + b log depth + c depth, with b, c ≥ 0.
    """
    totals, depth = np.log(costs.cumsum()), len(costs)
    later = np.arange(depth + 1, rounds + 1)
    if depth < 4:
        rate = totals[-1] - totals[-2] if depth > 1 else math.log(4)
        power = 0.0
    else:
        marks = np.array([depth // 2, 3 * depth // 4, depth])
        rises, spans = np.diff(totals[marks - 1]), np.diff([np.log(marks), marks]).T
        power, rate = np.linalg.solve(spans, rises)
        if power < 0:
            power, rate = 0.0, rises[1] / spans[1, 1]
        elif rate < 0:
            power, rate = rises[1] / spans[1, 0], 0.0
    logs = totals[-1] + power * np.log(later / depth) + rate * (later - depth)
    return np.exp(np.minimum(logs, 99))
