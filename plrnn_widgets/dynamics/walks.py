"""SCYFI's inner loop: solve an itinerary, adopt the regions that its solution visits, repeat."""

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.balance import Balanced
from plrnn_widgets.dynamics.catalogue import Catalogue
from plrnn_widgets.dynamics.itineraries import (
    BORDER,
    Batch,
    Scratch,
    fill_arguments,
    shoot,
    solve_at_once,
    standard_form,
)
from plrnn_widgets.jit import kernel, subroutine
from plrnn_widgets.parallel import checkpoint, unlocked_property

WALKING, HIT, SINGULAR, SEEN, TIRED = range(5)

NEARBY = 6  # solves for a walk that starts near a cycle; one that needs more has lost it

_ROUGH = 1e-3  # the next itinerary needs signs only; a hit is solved again, exactly
_AT_ONCE = 12  # the cost of solving for all points at once, in ordinary solves
_SECONDS_PER_BLOCK = 0.005


class Walker:
    """Walks itineraries for a catalogue, and remembers those that it has solved."""

    def __init__(self, catalogue: Catalogue, max_period: int, memory: int) -> None:
        self.catalogue, self.max_period = catalogue, max_period
        self.seen = np.zeros(memory, np.uint64)
        self.work = Scratch.of(catalogue.system, max_period)

    @unlocked_property
    def costs(self) -> Floats:
        """Of one solve, by period."""
        return np.asarray(self.catalogue.system.seconds_per_solve(np.arange(self.max_period + 1)))

    def advance(
        self, batch: Batch, states: Integers, points: Floats, inner: int, solves: int
    ) -> int:
        """Walk in place for at most `solves` solves. A state is (outcome, solves, effort)."""
        system = self.catalogue.system
        return _walk(system, *batch, points, states, inner, solves, self.seen, self.work)

    def walk(self, batch: Batch, inner: int, limit: float = np.inf) -> Integers:
        """Walk each itinerary to its end, or until `limit` is spent. Returns the outcomes."""
        catalogue = self.catalogue
        states = np.zeros((len(batch.bounds) - 1, 3), np.int64)
        points = np.empty((len(batch.patterns), len(catalogue.system.At)))
        costs = self.costs[batch.periods]
        before = catalogue.spent
        while True:
            checkpoint()
            seconds = min(_SECONDS_PER_BLOCK, limit - catalogue.spent)
            self.advance(batch, states, points, inner, max(1, int(seconds / costs.max())))
            catalogue.spent = before + 4e-5 + float(states[:, 2] @ costs)
            if states[-1, 0] != WALKING or catalogue.spent >= limit:
                break
        outcomes = states[:, 0]
        if (outcomes == HIT).any():
            catalogue.add(batch.chosen(outcomes == HIT))
        if (outcomes == SINGULAR).any():
            catalogue.add(batch.chosen(outcomes == SINGULAR), limit + _SECONDS_PER_BLOCK)
        return outcomes


@subroutine
def _is_new(
    patterns: NDArray[np.bool_], first: int, end: int, phases: int, seen: NDArray[np.uint64]
) -> bool:
    """Note the itinerary's hash. A full table forgets, which costs only a repeated solve."""
    shift, root = standard_form(patterns, first, end, phases)
    code = np.uint64(0x9E3779B97F4A7C15)
    for t in range(shift, shift + root):
        row, letter = first + (t if t < root else t - root), np.uint64(1)
        for unit in range(patterns.shape[1]):
            letter = letter * np.uint64(3) + np.uint64(patterns[row, unit])
        code = (code ^ letter) * np.uint64(0xD1342543DE82EF95)
        code ^= code >> np.uint64(29)
    slot = (code >> np.uint64(20)) % np.uint64(len(seen))
    known, seen[slot] = seen[slot] == code, code
    return not known


@kernel(_nrt=False)
def _walk(
    system: Balanced,
    patterns: NDArray[np.bool_],
    bounds: Integers,
    points: Floats,
    states: Integers,
    inner: int,
    allowed: int,
    seen: NDArray[np.uint64],
    work: Scratch,
) -> int:
    size, hidden = system.W2t.shape
    solves, arguments = 0, work.arguments
    for i in range(len(states)):
        first, end = bounds[i], bounds[i + 1]
        while states[i, 0] == WALKING:
            if solves >= allowed:
                return solves
            if not _is_new(patterns, first, end, len(system.h1), seen):
                states[i, 0] = SEEN
                break
            solves += 1
            states[i, 1] += 1
            states[i, 2] += 1
            if not shoot(system, patterns, points, first, end, _ROUGH, work):
                solves += _AT_ONCE
                states[i, 2] += _AT_ONCE
                if not solve_at_once(system, patterns, points, first, end, work):
                    states[i, 0] = SINGULAR
                    break
            moved = False
            for t in range(first, end):
                fill_arguments(system, points, t, arguments)
                extent = float(size)
                for j in range(size):
                    extent += abs(points[t, j])
                zero = BORDER * extent / size
                for unit in range(hidden):
                    on = arguments[unit] > 0
                    change = (on != patterns[t, unit]) & (abs(arguments[unit]) > zero)
                    patterns[t, unit] ^= change
                    moved |= change
            if not moved:
                states[i, 0] = HIT
            elif states[i, 1] == inner:
                states[i, 0] = TIRED
    return solves
