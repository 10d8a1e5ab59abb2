"""Driven networks. The plain versions draw their starts from [−1, 1]ⁿ and do not look for a box."""

import functools

import numpy as np
from scipy.cluster.hierarchy import fclusterdata

import plrnn_widgets as pw
from jobs.cycles import counting_solves, every_itinerary, heuristic
from jobs.formula import Formula
from plrnn_widgets import echo

SHIFT = pw.RepetitionShift((2, 3), (6, 9), (0.7, 0.7))
REPEATS = ("min_repeats[0]", np.arange(1, 7)), ("min_repeats[1]", np.arange(1, 7))
WORD = [0, 0, 1, 1, 1]


@functools.cache
def system_of(specimen):
    return specimen.system


def held(form, inputs):
    """The formula under one input, or under a row of inputs for each step of a cycle."""
    return Formula(form._replace(h1=form.h1 + inputs @ form.C.T, h2=form.h2 + inputs @ form.C2.T))


def maps_of(s):
    return [held(system_of(s).model.form, value) for value in system_of(s).inputs]


def draw(count, size):
    return np.random.default_rng(0).uniform(-1, 1, (count, size))


def driven(form, inputs, z):
    """The states after each row of `inputs`, which is one input or broadcasts against them."""
    formula, smooth = Formula(form), form.smooth
    for s in inputs:
        u = formula.arguments(z)
        hidden = np.tanh(u + s @ form.C2.T) if smooth else np.maximum(u, 0)
        z = formula.A(z) + formula.W1(hidden) + (form.h1 if smooth else form.h1 + s @ form.C.T)
    return z


def distinct(states, cutoff):
    """One state of each single-linkage cluster."""
    states = states[(np.abs(states) < 1e100).all(axis=1)]
    if len(states) < 2:
        return states
    return states[np.unique(fclusterdata(states, cutoff, "distance"), return_index=True)[1]]


def at_rest(maps, z, limit):
    """The states that the maps, applied in turn, leave in place within about `limit` steps."""
    for _ in range(limit // (16 * len(maps)) + 1):
        for formula in maps * 16:
            z = formula.step(z)
        following = functools.reduce(lambda z, formula: formula.step(z), maps, z)
        moves = np.abs(following - z).max(axis=1)
        if not ((moves > 1e-8) & (moves < 1e100)).any():
            break
    return np.where(moves[:, None] <= 1e-8, z, np.nan)


def patience(found):
    """As many steps as we allow for orbits that settle, and for those that never do."""
    return 18_688 if found else 2304


def multipliers(maps, z):
    product = np.eye(len(z))
    for formula in maps:
        product, z = formula.push(z, product), formula.step(z)
    return np.linalg.eigvals(product)


def plain_index(s, _):
    """The paper's estimate at the last step. It omits the exponents and the counts on the way."""
    system = system_of(s)
    ends = driven(system.model.form, system.inputs[SHIFT.sample(2000)], draw(50, system.size))
    return len(distinct(ends, 0.05))


def plain_scan(s, scan):
    """`plain_index` with the starts of all cells in one array."""
    system, (x, y) = system_of(s), (name for name, _ in REPEATS)
    shifts = [SHIFT.replace({x: a, y: b}) for b in scan.y for a in scan.x]
    symbols = np.transpose([shift.sample(scan.steps) for shift in shifts])
    inputs = (system.inputs[row].repeat(50, axis=0) for row in symbols)
    ends = driven(system.model.form, inputs, np.tile(draw(50, system.size), (len(shifts), 1)))
    return [len(distinct(cell, 0.05)) for cell in np.split(ends, len(shifts))]


def with_solves(function, *arguments):
    def job(s):
        with counting_solves() as solves:
            return function(system_of(s), *arguments), solves

    return job


def is_complete(s, solves):
    """Whether we went through all the patterns for a fixed point."""
    return s.model.piecewise_linear and not solves


def search(formula, complete_periods, solves):
    """The work of our cycle search, by the plain versions of that search."""
    for period in complete_periods:
        list(every_itinerary(formula, period))
    for period, count in solves.items():
        heuristic(formula, period, count)


def plain_periodic(s, result):
    """100 starts until they return after one word, their multipliers, and the cycle search.

    It omits responses of longer periods, and searches under one input, which costs the same.
    """
    (ours, solves), maps = result, maps_of(s)
    word = [maps[symbol] for symbol in WORD]
    points = distinct(at_rest(word, draw(100, s.model.size), patience(ours.settled)), 1e-4)
    search(maps[0], len(WORD) * np.arange(1, ours.complete_up_to + 1), solves)
    return points, [multipliers(word, point) for point in points]


def plain_table(s, result):
    """200 starts until they rest, their multipliers, the cycle search, and the other map's turn.

    It omits the test that each point lies well inside its basin.
    """
    (ours, solves), maps, points = result, maps_of(s), []
    for formula, count in zip(maps, getattr(ours, "table", ours).counts, strict=True):
        rests = distinct(at_rest([formula], draw(200, s.model.size), patience(count)), 1e-4)
        points.append([z for z in rests if np.abs(multipliers([formula], z)).max() < 1])
    search(maps[0], [1, 1] * is_complete(s, solves), solves)
    return points, [
        at_rest([other], np.array(own), patience(own))
        for own, other in zip(points, maps[::-1], strict=True)
        if own
    ]


def plain_check(s, result):
    """`plain_table`, and the rank of one Jacobian of each map. It takes ReLU to be kinked."""
    jacobians = [formula.push(s.start, np.eye(s.model.size)) for formula in maps_of(s)]
    smooth = not s.model.piecewise_linear
    return plain_table(s, result), smooth and np.linalg.matrix_rank(jacobians)


def plain_images(s, images):
    system = system_of(s)
    inputs = system.inputs[SHIFT.sample(100)]
    return [driven(system.model.form, inputs[100 - n :], images.points[0]) for n in images.depths]


def plain_steps(s, result):
    """The box's images until they rest, at the depths that we promise, each run to rest in turn."""
    (ours, solves), (first, second), size = result, maps_of(s), s.model.size
    z, images = draw(200 + (2**size if size <= 8 else 2), size), []
    every = 10**7 // max(system_of(s).model.stepper.cost, 500) // len(z)
    search(second, [1] * is_complete(s, solves), solves)
    for depth in range(10_000):
        if depth <= every or depth & (depth - 1) == 0:
            images.append(z)
        before, z = z, first.step(z)
        if not 1e-6 < np.abs(z - before).max() < 1e100:
            break
    target = at_rest([second], z, patience(ours is not None))
    if not np.abs(target - target[0]).max() < 1e-4:
        return None
    ends = at_rest([second], np.concatenate(images), patience(True))
    return (np.abs(ends - target[0]).reshape(len(images), -1).max(axis=1) < 1e-4).tolist()


JOBS = {
    "`echo_index`, 2000 steps": (
        lambda s: pw.echo_index(system_of(s), SHIFT.sample(2000)),
        plain_index,
    ),
    "`echo_index_scan`, 6²": (
        lambda s: pw.echo_index_scan(system_of(s), SHIFT, *REPEATS),
        plain_scan,
    ),
    "`periodic_echo_index`": (with_solves(pw.periodic_echo_index, WORD), plain_periodic),
    "`attractor_table`": (with_solves(echo.attractor_table), plain_table),
    "`check_assumption`": (with_solves(echo.check_assumption), plain_check),
    "`pullback_images`, 100 steps": (
        lambda s: echo.pullback_images(system_of(s), SHIFT.sample(100)),
        plain_images,
    ),
    "`steps_to_one_basin`": (with_solves(echo.steps_to_one_basin, 0, 1), plain_steps),
}
