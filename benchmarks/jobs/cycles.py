"""Fixed points and cycles."""

import contextlib
from collections import Counter

import numpy as np
from scipy.optimize import minimize

import plrnn_widgets as pw
from jobs.formula import Formula
from plrnn_widgets.dynamics import newton
from plrnn_widgets.dynamics.slow_points import default_starts
from plrnn_widgets.dynamics.walks import Walker

ENTRIES = 1_000_000  # of the Jacobians that are held at once


@contextlib.contextmanager
def counting_solves():
    """The linear systems that our heuristics solve inside the block, by period."""
    advance, solve_each, solves = Walker.advance, newton.solve_each, Counter()

    def walk(walker, batch, *rest):
        count = advance(walker, batch, *rest)
        solves[int(batch.periods.min())] += count
        return count

    def correct(system, slopes, bounds):
        solves[int(bounds[1])] += len(bounds) - 1
        return solve_each(system, slopes, bounds)

    Walker.advance, newton.solve_each = walk, correct
    try:
        yield solves
    finally:
        Walker.advance, newton.solve_each = advance, solve_each


def with_solves(search):
    def job(s):
        with counting_solves() as solves:
            return search(s.model), solves

    return job


def solve(J, b):
    """The cycles (n, period, M) of affine maps J (n, period, M, M) and b (n, period, M)."""
    b = b[..., None]
    product, offset = J[:, 0], b[:, 0]
    for t in range(1, J.shape[1]):
        product, offset = J[:, t] @ product, J[:, t] @ offset + b[:, t]
    points = [np.linalg.solve(np.eye(J.shape[2]) - product, offset)]
    for t in range(J.shape[1] - 1):
        points.append(J[:, t] @ points[-1] + b[:, t])
    return np.stack(points, axis=1)[..., 0]


def block_size(form, period):
    return 1 + ENTRIES // (period * (form.A.size + form.W1.size))


def every_itinerary(formula, period):
    """Blocks of itineraries, their solutions, and whether the map follows these."""
    bits, block = period * len(formula.form.h2), block_size(formula.form, period)
    for first in range(0, 2**bits, block):
        numbers = np.arange(first, min(first + block, 2**bits))
        patterns = (numbers[:, None] >> np.arange(bits) & 1).reshape(len(numbers), period, -1) > 0
        points = solve(*formula.piece(patterns))
        yield patterns, points, (formula.slopes(points) == patterns).all(axis=(1, 2))


def heuristic(formula, period, solves):
    """Newton's method, which under ReLU is SCYFI's walk, on blocks of random starts."""
    generator, found = np.random.default_rng(0), []
    count = min(block_size(formula.form, period), 1 + solves // 5)
    points = generator.uniform(-1, 1, (count, period, len(formula.form.h1)))
    for _ in range(solves // count):
        J = formula.piece(formula.slopes(points))[0]
        solutions = solve(J, formula.step(points) - (J @ points[..., None])[..., 0])
        done = np.abs(solutions - points).max(axis=(1, 2)) < 1e-9
        found.append(points[done])
        points = np.where(done[:, None, None], generator.uniform(-1, 1, points.shape), solutions)
    return found


def cycles_in_numpy(s, result):
    """Every itinerary as far as our list is complete, then as many heuristic solves as ours.

    It removes no rotations or repeats, and ignores borders and singular systems.
    """
    (cycles, solves), formula, found = result, Formula(s.model.form), []
    for period in range(1, cycles.complete_up_to + 1):
        found += [points[real] for _, points, real in every_itinerary(formula, period)]
    for period, count in solves.items():
        found += heuristic(formula, period, count)
    return found


def virtual_in_numpy(s, _):
    """The solution for every pattern, whether or not some state has it."""
    return [points[~real] for _, points, real in every_itinerary(Formula(s.model.form), 1)]


def slow_points_in_scipy(s, _):
    """L-BFGS on ‖F(z) − z‖² / 2 from as many starts, without sorting out the results."""
    form, formula = s.model.form, Formula(s.model.form)

    def speed(z):
        step = formula.step(z) - z
        return step @ step / 2, step @ form.A - step + (
            step @ form.W1 * formula.slopes(z)
        ) @ form.W2

    starts = np.random.default_rng(0).uniform(-1, 1, (default_starts(form), s.model.size))
    exact = {"ftol": 1e-15, "gtol": 1e-10}
    return [minimize(speed, z, jac=True, method="L-BFGS-B", options=exact).x for z in starts]


def trace_in_numpy(s, trace):
    formula, patterns, visited = Formula(s.model.form), trace.patterns[:1], []
    for _ in range(len(trace)):
        visited.append(solve(*formula.piece(patterns)))
        patterns = formula.slopes(visited[-1])
    return visited


def itinerary(s):
    return np.sin(np.arange(3 * len(s.model.form.h2)) ** 2).reshape(3, -1) > 0


def itinerary_in_numpy(s, _):
    formula, patterns = Formula(s.model.form), itinerary(s)[None]
    points = solve(*formula.piece(patterns))
    return points, (formula.slopes(points) == patterns).all()


JOBS = {
    "`find_fixed_points`": (with_solves(pw.find_fixed_points), cycles_in_numpy),
    "`virtual_fixed_points`": (lambda s: pw.virtual_fixed_points(s.model), virtual_in_numpy),
    "`slow_points`": (lambda s: pw.slow_points(s.model), slow_points_in_scipy),
    "`find_cycles`, period ≤ 8": (with_solves(lambda m: pw.find_cycles(m, 8)), cycles_in_numpy),
    "`scyfi_trace`, period 2": (lambda s: pw.scyfi_trace(s.model, 2), trace_in_numpy),
    "`solve_itinerary`, period 3": (
        lambda s: pw.solve_itinerary(s.model, itinerary(s)),
        itinerary_in_numpy,
    ),
}
