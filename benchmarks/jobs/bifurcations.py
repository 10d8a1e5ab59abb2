"""Stability regions, curves and events.

A map with one border has every word tested in closed form. For a network the itineraries come from
the plain cycle search, where ours searched and with as many solves, and are joined for free by
those that ours found from orbits and across borders.
"""

import contextlib
import functools
import itertools

import numpy as np
from contourpy import contour_generator

import plrnn_widgets as pw
from jobs.cycles import counting_solves, every_itinerary, heuristic
from jobs.formula import Formula
from plrnn_widgets import training
from plrnn_widgets.dynamics import bifurcations, tracing
from plrnn_widgets.dynamics.families import has_one_border
from plrnn_widgets.dynamics.words import key_of, patterns_of
from plrnn_widgets.models.addresses import cell_centres

SCAN, HALVINGS = 1025, 30  # values along a line, and the bisections that leave 1e-12 of it
VALUES = np.linspace(-2, 2, 10_000)


def words(max_period):
    for period in range(1, max_period + 1):
        for word in itertools.product((1, 0), repeat=period):
            if all(word > word[i:] + word[:i] for i in range(1, period)):
                yield word


def solve_word(model, word, changes):
    """Multiply out and solve. Returns the trace, the determinant, and z₁ at each point."""
    p = model.parameters | changes
    slopes = p["a_l"], p["a_r"]
    if model.size == 1:
        trace, offset = 1.0, 0.0
        for side in word:
            trace, offset = slopes[side] * trace, slopes[side] * offset + p["h"]
        points = [offset / (1 - trace)]
        for side in word[:-1]:
            points.append(slopes[side] * points[-1] + p["h"])
        return trace, 0.0, points
    b, c, d, h1, h2 = (p["b_l"], p["b_r"]), p["c"], p["d"], p["h1"], p["h2"]
    m11, m12, m21, m22, v1, v2 = 1.0, 0.0, 0.0, 1.0, 0.0, 0.0
    for side in word:
        m11, m21 = slopes[side] * m11 + c * m21, b[side] * m11 + d * m21
        m12, m22 = slopes[side] * m12 + c * m22, b[side] * m12 + d * m22
        v1, v2 = slopes[side] * v1 + c * v2 + h1, b[side] * v1 + d * v2 + h2
    trace, determinant = m11 + m22, m11 * m22 - m12 * m21
    at_one = 1 - trace + determinant
    points, z2 = [((1 - m22) * v1 + m12 * v2) / at_one], (m21 * v1 + (1 - m11) * v2) / at_one
    for side in word[:-1]:
        points.append(slopes[side] * points[-1] + c * z2 + h1)
        z2 = b[side] * points[-2] + d * z2 + h2
    return trace, determinant, points


def on_sides(word, points):
    sides = (z > 0 if side else z <= 0 for side, z in zip(word, points, strict=True))
    return functools.reduce(np.logical_and, sides)


def is_stable(model, word, changes):
    trace, determinant, points = solve_word(model, word, changes)
    return on_sides(word, points) & (abs(trace) < 1 + determinant) & (determinant < 1)


def count_stable_words(model, axes, max_period):
    (across, x), (up, y) = axes
    changes, count = {across: x, up: y[:, None]}, np.zeros((len(y), len(x)), int)
    for word in words(max_period):
        count += is_stable(model, word, changes)
    return count


def word_state(model, word, changes):
    """−1 where the cycle is virtual, and otherwise the number of its unstable multipliers."""
    trace, determinant, points = solve_word(model, word, changes)
    unstable = np.where(abs(trace) > abs(1 + determinant), 1, 2 * (abs(determinant) > 1))
    return np.where(on_sides(word, points), unstable, -1)


def network_state(model, patterns, changes):
    """The same for an itinerary of a network, in whose affine maps each parameter is linear."""
    values = np.stack(np.broadcast_arrays(1.0, *changes.values()), axis=-1)
    origin, size = dict.fromkeys(changes, 0.0), model.size
    forms = [model.form_with(origin | unit) for unit in [{}, *({name: 1.0} for name in changes)]]
    J, b = map(np.array, zip(*(Formula(form).piece(patterns) for form in forms), strict=True))
    J[1:], b[1:] = J[1:] - J[0], b[1:] - b[0]
    b = b[..., None]
    rows, states, block = values.reshape(-1, len(J)), [], 1 + 1_000_000 // J[0].size
    for first in range(0, len(rows), block):
        Js, bs = (np.tensordot(rows[first : first + block], terms, 1) for terms in (J, b))
        product, offset = Js[:, 0], bs[:, 0]
        for t in range(1, len(patterns)):
            product, offset = Js[:, t] @ product, Js[:, t] @ offset + bs[:, t]
        z = np.linalg.solve(np.eye(size) - product, offset)
        real = np.ones(len(z), bool)
        for t, pattern in enumerate(patterns):
            real &= ((model.form.arguments(z[..., 0]) > 0) == pattern).all(axis=1)
            z = Js[:, t] @ z + bs[:, t]
        states.append(np.full(len(z), -1))
        states[-1][real] = (abs(np.linalg.eigvals(product[real])) >= 1).sum(axis=1)
    return np.concatenate(states).reshape(values.shape[:-1])


def states_of_cycles(model, searches):
    """For each itinerary up to period 4, its state as a function of the changed parameters."""
    if has_one_border(model.form):
        return [functools.partial(word_state, model, word) for word in words(4)]
    samples, solves, keys = *searches[:2], set(searches[2])
    for form, complete_up_to in samples:
        formula = Formula(form)
        for period in range(1, complete_up_to + 1):
            for patterns, _, real in every_itinerary(formula, period):
                keys.update(map(key_of, patterns[real]))
        for period, count in solves.items():
            found = heuristic(formula, period, round(count / len(samples)) or 1)
            keys.update(key_of(formula.slopes(points)) for points in itertools.chain(*found))
    return [functools.partial(network_state, model, patterns_of(key)) for key in keys]


def periods_by_iterating(model, axes, max_period):
    """One orbit at each pixel, as long as those from which we start, and when it returns."""
    (across, x), (up, y) = axes
    origin, values = {across: 0.0, up: 0.0}, np.reshape(np.meshgrid(x, y), (2, -1))
    formula = Formula(base := model.form_with(origin))
    slopes = [model.form_with(origin | {name: 1.0}) for name in origin]
    entries = [  # the parameter, the array, the entry, and how fast it changes
        (k, array, entry, slopes[k][array][tuple(entry)] - base[array][tuple(entry)])
        for k, array in itertools.product((0, 1), (0, 1, 3))
        for entry in np.argwhere(slopes[k][array] != base[array])
    ]
    periods, block = np.zeros(values.shape[1], int), 1 + 100_000 // len(base.h2)
    for first in range(0, len(periods), block):
        here = values[:, first : first + block]
        orbit = [np.full((here.shape[1], model.size), 0.1)]
        for t in range(100 + 20 * max_period):
            z, hidden = orbit[-1], np.maximum(formula.arguments(orbit[-1]), 0)
            image = formula.A(z) + formula.W1(hidden) + base.h1
            for k, array, (i, *j), slope in entries:
                image[:, i] += slope * here[k] * ((z, hidden)[array][:, j[0]] if j else 1)
            orbit = [*orbit[-max_period:], image]
            if t % 10 == 9 and not (abs(image).max(axis=1) < 1e12).any():
                break
        for period in range(max_period, 0, -1):
            returns = abs(orbit[-1] - orbit[-1 - period]).max(axis=1) < 1e-6
            periods[first : first + block][returns] = period
    return periods.reshape(len(y), len(x))


def regions_in_numpy(s, regions):
    """Iterating a network misses coexisting and slowly converging cycles, and names none."""
    plain = count_stable_words if has_one_border(s.model.form) else periods_by_iterating
    return plain(s.model, regions.axes, regions.max_period)


def curves_in_numpy(s, searches):
    """Contour each cycle's state on the 512² grid: exact to a pixel, and without the kinds."""
    (x, y), curves = (cell_centres(*axis[1:], 512) for axis in s.plane), []
    for state in states_of_cycles(s.model, searches):
        grid = np.broadcast_to(state({s.first: x, s.second: y[:, None]}), (len(y), len(x)))
        if len(levels := np.arange(grid.min(), grid.max()) + 0.5):
            curves += contour_generator(x, y, grid).multi_lines(levels)
    return curves


def events_in_numpy(s, searches, legs=1):
    """A dense scan of each cycle's state, and bisection. It gives no kinds and no branches."""
    ends, events = np.linspace(*s.axis(s.first)[1:], legs + 1), []
    lines = np.linspace(ends[:-1], ends[1:], SCAN // legs, axis=1)
    for state, values in itertools.product(states_of_cycles(s.model, searches), lines):
        states = np.broadcast_to(state({s.first: values}), values.shape)
        cells = np.flatnonzero(np.diff(states))
        low, high = values[cells], values[cells + 1]
        for _ in range(HALVINGS if len(cells) else 0):
            middle = (low + high) / 2
            same = state({s.first: middle}) == states[cells]
            low, high = np.where(same, middle, low), np.where(same, high, middle)
        events += low.tolist()
    return sorted(events)


def checkpoints(s):
    values = np.linspace(*s.axis(s.first)[1:], 10)
    return training.checkpoint_bifurcations([s.model.replace({s.first: v}) for v in values])


def checkpoints_in_numpy(s, searches):
    """The same from each model to the next, knowing which parameter differs. Ours is not told."""
    return events_in_numpy(s, searches, 9)


def closed_forms(s):
    changes = {s.first: VALUES}
    points = pw.word_conditions(s.model, "RLL", changes).numerators
    return points, *(f(s.model, "RLL", changes) for f in (pw.existence_region, pw.stability_region))


def closed_forms_in_numpy(s, _):
    """Stepping on from one point, which loses digits where the cycle is very unstable."""
    job = s.model, (1, 0, 0), {s.first: VALUES}
    return solve_word(*job), on_sides(job[1], solve_word(*job)[2]), is_stable(*job)


def with_searches(work):
    """The job returns where it searched and how completely, the solves of its heuristics, and the
    itineraries whose cycles it followed.
    """

    def job(s):
        with (
            recording(bifurcations, "find_cycles") as on_line,
            recording(tracing, "find_cycles") as in_plane,
            recording(tracing.Tracer, "regions") as traced,
            counting_solves() as solves,
        ):
            result = work(s)
        samples = [(form, cycles.complete_up_to) for form, cycles in on_line + in_plane]
        branches = getattr(getattr(result, "bifurcations", result), "branches", ())
        return samples, solves, {b.key for b in branches}.union(*(runs for _, runs in traced))

    return job


@contextlib.contextmanager
def recording(owner, name):
    """The first argument and the result of each call of a function inside the block."""
    function, calls = getattr(owner, name), []

    def record(first, *rest, **options):
        calls.append((first, result := function(first, *rest, **options)))
        return result

    setattr(owner, name, record)
    try:
        yield calls
    finally:
        setattr(owner, name, function)


JOBS = {
    "`stability_regions`": (lambda s: pw.stability_regions(s.model, *s.plane), regions_in_numpy),
    "`bifurcation_curves`": (
        with_searches(lambda s: pw.bifurcation_curves(s.model, *s.plane)),
        curves_in_numpy,
    ),
    "`find_bifurcations`": (
        with_searches(lambda s: pw.find_bifurcations(s.model, *s.axis(s.first))),
        events_in_numpy,
    ),
    "`word_conditions`, `existence_region`, `stability_region`": (
        closed_forms,
        closed_forms_in_numpy,
    ),
    "`checkpoint_bifurcations`, 10 models": (with_searches(checkpoints), checkpoints_in_numpy),
}
