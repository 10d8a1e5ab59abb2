"""Finding and naming the bifurcations along a parameter, or along a sequence of models."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import interval, real_array, whole_number
from plrnn_widgets.dynamics.catalogue import form_of
from plrnn_widgets.dynamics.conditions import kind_of, seconds_per_value, worth_threads
from plrnn_widgets.dynamics.cycles import find_cycles
from plrnn_widgets.dynamics.events import (
    Bifurcation,
    Bifurcations,
    Branch,
    Path,
    Side,
    split_on_border,
)
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.one_border import EVERY_WORD_UP_TO
from plrnn_widgets.dynamics.paths import BESIDE, SAME, Change, History, Leg
from plrnn_widgets.dynamics.regions import MAX_PERIOD, read_budget
from plrnn_widgets.dynamics.tracing import searches_in_threads
from plrnn_widgets.dynamics.word_forms import VIRTUAL
from plrnn_widgets.dynamics.words import Key, every_itinerary, every_word, in_order, key_of
from plrnn_widgets.models.addresses import cell_centres
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.models.form import Form
from plrnn_widgets.parallel import spread

Histories = dict[tuple[int, Key], History]  # by leg and itinerary

_MOST_SAMPLES = 100


def find_bifurcations(
    model: Model,
    name: str,
    low: float,
    high: float,
    max_period: int = 4,
    *,
    budget: float = 1.0,
    seed: int = 0,
    executor: Executor | None = None,
) -> Bifurcations:
    """The events of the cycles up to `max_period`, as the parameter `name` goes from low to high.

    A cycle appears or vanishes where a point meets a border (BCB), or where it escapes to infinity
    as a multiplier reaches 1 (DTB). Its stability changes where a multiplier passes −1 (DFB) or a
    complex pair crosses the unit circle (CB). Each value is a zero of an itinerary's condition.

    Every itinerary is followed as far as `budget` nominal seconds allow, and for a one-border map
    up to period 14. Longer ones come from a cycle search at sample values, and from each event.

    >>> for event in pw.find_bifurcations(pw.examples.skew_tent(), "a_r", -5.5, 0, max_period=2):
    ...     print(event, event.transition)
    Bifurcation(DFB at -5, RL gains stability) none → RL
    Bifurcation(DFB at -1, R gains stability) RL → R
    Bifurcation(BCB at -1, stable RL vanishes) RL → R
    >>> pw.find_bifurcations(pw.examples.overlapping_cycles(), "h1", -1, 1)[0].transition
    'L → RL + RLL'
    """
    address = str(require_model(model, piecewise_linear=True).locate_number(name))
    low, high = interval(f"the range of {address}", (low, high))
    max_period, budget = whole_number("max_period", max_period, 1, MAX_PERIOD), read_budget(budget)
    leg = Leg(Family.of(model, {address: (low, high)}), low, high, 1025)
    least = _least_budget(leg, max_period)
    count = max(1, int(min(budget / 3 / least, _MOST_SAMPLES)))
    samples = [*cell_centres(low, high, count), *[low, high][: count - 1]]
    each = max(budget / 2 / len(samples), least)
    return _follow(Path([leg]), samples, max_period, each, seed, executor)


def bifurcations_along(
    models: Sequence[Model | Form],
    max_period: int = 4,
    values: ArrayLike | None = None,
    *,
    budget: float = 1.0,
    seed: int = 0,
    executor: Executor | None = None,
) -> Bifurcations:
    """The events on the path that joins each model's form to the next by a straight line.

    `values` place the models on the path, and are 0, 1, 2 … by default. Each model is searched for
    cycles, with a share of the `budget` or the little that a search needs at least.

    >>> models = [pw.examples.skew_tent(a_r) for a_r in (0.5, -0.5, -1.5)]
    >>> bifurcations_along(models, values=[0, 10, 20])[:]
    (Bifurcation(DFB at 15, R loses stability), Bifurcation(BCB at 15, stable RL appears))
    """
    forms = [form_of(model) for model in models]
    if any(form.smooth for form in forms):
        raise ValueError("expected piecewise-linear models, got a tanh network")
    if len(shapes := {form.W1.shape for form in forms}) != 1:
        raise ValueError(f"expected models of one (size, hidden units), got {sorted(shapes)}")
    values = np.arange(len(forms)) if values is None else values
    knots = real_array("values", values, (len(forms),)).tolist()
    max_period, budget = whole_number("max_period", max_period, 1, MAX_PERIOD), read_budget(budget)
    legs = []
    for ends, limits in zip(itertools.pairwise(forms), itertools.pairwise(knots), strict=True):
        limits = interval("each two consecutive values", limits)
        legs.append(Leg(Family.between(*ends, *limits), *limits, max(5, 1025 // len(forms))))
    if not legs:
        return Bifurcations((), (), max_period, 0)
    each = max(budget / 2 / len(forms), _least_budget(legs[0], max_period))
    return _follow(Path(legs), knots, max_period, each, seed, executor)


def _least_budget(leg: Leg, max_period: int) -> float:
    return min(max(0.002, 10 * seconds_per_value(leg.family, max_period)), 0.25)


def _search(max_period: int, budget: float, seed: int, form: Form) -> list[Key]:
    """A continuum's itinerary may repeat a shorter one, which is then the one to follow."""
    cycles = find_cycles(form, max_period, seed=seed, budget=budget)
    return [key_of(cycle.patterns) if cycle.continuum else cycle.key for cycle in cycles]


def _history(job: tuple[Leg, Key]) -> History:
    return job[0].history(job[1])


def _follow(
    path: Path, samples: Sequence[float], max_period: int, budget: float, seed: int,
    executor: Executor | None,
) -> Bifurcations:  # fmt: skip
    """Follow what the searches find, then what those cycles meet, until nothing is new."""
    legs, family, seed = path.legs, path.legs[0].family, whole_number("seed", seed, 0)
    complete_up_to, words = _enumerated(legs, max_period, budget * len(samples))
    wanted = set(itertools.product(range(len(legs)), words))
    threads = searches_in_threads(family, budget)
    searched: set[float] = set()
    histories: Histories = {}
    while True:
        if complete_up_to < max_period:
            samples = sorted(set(samples) - searched)
            search = partial(_search, max_period, budget, seed)
            found = spread(search, map(path.form, samples), "searching", executor, threads)
            for value, keys in zip(samples, found, strict=True):
                wanted |= {(path.index(value), key) for key in keys}
            searched |= set(samples)
        if not (jobs := sorted(wanted - histories.keys())):
            return _assemble(path, histories, max_period, complete_up_to)
        work = [(legs[index], key) for index, key in jobs]
        followed = spread(_history, work, "bifurcations", executor, worth_threads(family))
        new = dict(zip(jobs, followed, strict=True))
        histories |= new
        wanted = {job for job in _met(new, len(legs)) if job[1][0] <= max_period} - histories.keys()
        samples = [] if wanted else list(_beside_events(path, histories))
        budget = _least_budget(legs[0], max_period)


def _enumerated(legs: Sequence[Leg], max_period: int, budget: float) -> tuple[int, Iterable[Key]]:
    """The period up to which every itinerary can be followed, and those itineraries."""
    family = legs[0].family
    if family.one_border:
        period = min(max_period, EVERY_WORD_UP_TO)
        return period, every_word(period)
    keys: set[Key] = set()
    for period in range(1, max_period + 1):
        count = len(keys) + 2 ** min(family.hidden * period, 50) / period
        seconds = 1e-3 + min(legs[0].points, 200) * seconds_per_value(family, period)
        if count * len(legs) * seconds > budget:
            return period - 1, keys
        keys |= every_itinerary(family.hidden, period)
    return max_period, keys


def _beside_events(path: Path, histories: Histories) -> Iterator[float]:
    """Where to search again: on both sides of every event but a cycle's passage over a border."""
    for value, changes in _simultaneous(path, histories).items():
        before = sorted((k, c.before) for (k, _), c in changes.items() if c.before != VIRTUAL)
        after = sorted((k, c.after) for (k, _), c in changes.items() if c.after != VIRTUAL)
        if before != after:
            step = BESIDE * path.legs[path.index(value)].precision(value)
            yield from (value - step, value + step)


def _met(histories: Histories, legs: int) -> Iterator[tuple[int, Key]]:
    """The itineraries that these meet at their events, and themselves on the adjoining legs."""
    for (index, key), (state, changes, relatives, _) in histories.items():
        yield from ((index, relative) for relative in relatives)
        if index and state != VIRTUAL:
            yield index - 1, key
        if index + 1 < legs and (changes[-1].after if changes else state) != VIRTUAL:
            yield index + 1, key


def _rounded(leg: Leg, value: float) -> float:
    """Without the digits that are not known, and on the leg."""
    digits = -math.ceil(math.log10(5 * leg.precision(value)))
    return min(max(round(value, digits) + 0.0, leg.low), leg.high)


def _assemble(path: Path, histories: Histories, max_period: int, complete: int) -> Bifurcations:
    """Sweep along the path, with the state of every cycle that exists."""
    start, end = path.legs[0].low, path.legs[-1].high
    states = {
        key: h.state for (index, key), h in histories.items() if not index and h.state != VIRTUAL
    }
    on_border = {key for (_, key), history in histories.items() if history.on_border}
    since = dict.fromkeys(states, start)
    groups = _simultaneous(path, histories)
    values = [-math.inf, *groups, math.inf]
    events, branches = [], defaultdict[Key, list[Branch]](list)

    def side(value: float) -> Side:
        keys = tuple(in_order(states))
        return Side(path, value, keys, tuple(key for key in keys if not states[key]))

    def close(key: Key, value: float) -> None:
        if key in states and since[key] < value:
            branch = Branch(key, since[key], value, not states[key], path)
            branches[key] += split_on_border(branch) if key in on_border else [branch]
        states.pop(key, None)

    for previous, value, following in zip(values, values[1:], values[2:], strict=False):
        step = BESIDE * path.legs[path.index(value)].precision(value)
        step, changes = min(step, (value - previous) / 3, (following - value) / 3), groups[value]
        before = side(value - step)
        for key, change in changes.items():
            close(key, value)
            if change.after != VIRTUAL:
                states[key], since[key] = change.after, value
        sides = before, side(value + step)
        for key in in_order(changes):
            _, cause, *pair = changes[key]
            events.append(Bifurcation(key, value, kind_of(cause), (pair[0], pair[1]), sides))
    for key in list(states):
        close(key, end)
    ordered = tuple(branch for key in in_order(branches) for branch in branches[key])
    return Bifurcations(tuple(events), ordered, max_period, complete)


def _simultaneous(path: Path, histories: Histories) -> dict[float, dict[Key, Change]]:
    """The changes by value, in order. Those that precision cannot tell apart get one value."""
    groups: dict[float, dict[Key, Change]] = {}
    changes = ((key, change) for (_, key), h in histories.items() for change in h.changes)
    value = last = -math.inf
    for key, change in sorted(changes, key=lambda pair: pair[1].value):
        leg = path.legs[path.index(change.value)]
        if change.value - last > SAME * leg.precision(change.value):
            value = _rounded(leg, change.value)
        groups.setdefault(value, {})[key], last = change, change.value
    return groups
