"""Cycles of tanh networks, by Newton's method on all their points at once."""

from collections.abc import Iterable

import numpy as np

from plrnn_widgets.checks import Floats, frozen
from plrnn_widgets.dynamics.balance import Balanced
from plrnn_widgets.dynamics.catalogue import Catalogue
from plrnn_widgets.dynamics.cycle import Cycle
from plrnn_widgets.dynamics.itineraries import solve_each
from plrnn_widgets.parallel import checkpoint

_ITERATIONS = 50
_CONVERGED = 1e-12
_SAME = 1e-5  # two solutions this close are one; a double root is only known to √rounding


def refine(catalogue: Catalogue, guesses: Floats, limit: float = np.inf) -> None:
    """List the cycles that Newton's method reaches from guesses of shape (count, period, size)."""
    form, (_, period, size) = catalogue.form, guesses.shape
    inputs = np.zeros((1, form.C.shape[1])) if catalogue.inputs is None else catalogue.inputs
    inputs = inputs[np.arange(period) % len(inputs)]
    h1, h2 = form.h1 + inputs @ form.C.T, form.h2 + inputs @ form.C2.T
    W2 = np.array(form.W2)
    system = Balanced(form.A.T.copy(), form.W1.T.copy(), W2, W2.T.copy(), h1, 0 * form.h2, h1[0])
    cost = 1.5 * system.seconds_per_solve(period) + 2e-8 * period * size
    points, lengths = guesses, np.ones(len(guesses))
    for iteration in range(_ITERATIONS):
        checkpoint()
        activity = np.tanh(points @ form.W2.T + h2)
        slopes = 1 - activity**2
        misses = points @ form.A.T + activity @ form.W1.T + h1 - np.roll(points, -1, axis=1)
        # At a multiple root the miss is tiny long before the steps are.
        done = (np.abs(misses).max(axis=(1, 2)) <= _CONVERGED) & (lengths < _SAME / 10)
        fresh = np.flatnonzero(done)
        while len(fresh):
            _list(catalogue, points[fresh[0]], slopes[fresh[0]])
            fresh = fresh[np.abs(points[fresh] - points[fresh[0]]).max(axis=(1, 2)) >= _SAME]
        going = ~done & (lengths > 0)
        points, slopes, misses = points[going], slopes[going], misses[going]
        catalogue.spent += 1e-4 + cost * len(points)
        if not len(points) or (iteration > 8 and catalogue.spent > limit):
            break
        # The correction is itself the cycle of an affine system, driven by the misses.
        steps, solved = solve_each(
            system._replace(h1=misses.reshape(-1, size)),
            slopes.reshape(-1, slopes.shape[2]),
            np.arange(len(points) + 1) * period,
        )
        steps = np.where(solved[:, None, None], steps.reshape(points.shape), 0)
        lengths = np.abs(steps).max(axis=(1, 2))
        points = points + steps / np.maximum(1, 2 * lengths)[:, None, None]


def _list(catalogue: Catalogue, points: Floats, slopes: Floats) -> None:
    """Add the cycle through these points at its least period, if it is new."""
    shifts = range(catalogue.phases, len(points), catalogue.phases)
    least = next(
        (k for k in shifts if len(points) % k == 0 and np.abs(points[k] - points[0]).max() < _SAME),
        len(points),
    )
    points, slopes = points[:least], slopes[:least]
    starts = points[:: catalogue.phases]
    known = np.array([c.points[0] for c in catalogue.cycles.values() if c.period == least])
    catalogue.spent += 3e-5 + 3e-7 * len(catalogue.cycles)
    if len(known) and np.abs(starts - known[:, None]).max(axis=2).min() < _SAME:
        return
    shift = catalogue.phases * np.lexsort(starts.round(6).T[::-1])[-1]
    points, slopes = (frozen(np.roll(part, -shift, axis=0)) for part in (points, slopes))
    cycle = Cycle(points, slopes, catalogue.form, catalogue.model)
    catalogue.cycles[cycle.key] = cycle


def refine_all(catalogue: Catalogue, guesses: Iterable[Floats], limit: float = np.inf) -> bool:
    """`refine` guesses of any periods. False if `limit` was spent first."""
    by_period: dict[int, list[Floats]] = {}
    for guess in guesses:
        by_period.setdefault(len(guess), []).append(guess)
    for period, group in by_period.items():
        count = block_size(catalogue, period)
        for first in range(0, len(group), count):
            if catalogue.spent > limit:
                return False
            refine(catalogue, np.array(group[first : first + count]), limit)
    return True


def block_size(catalogue: Catalogue, period: int) -> int:
    """How many guesses make one iteration last a few milliseconds."""
    return max(1, int(8e-3 / catalogue.system.seconds_per_solve(period)))
