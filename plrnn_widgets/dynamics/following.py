"""Following an itinerary over a parameter plane, or on to the cycles that it leads to."""

import contextlib
import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.bench import Bench
from plrnn_widgets.dynamics.cycle import Patterns
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.feedback import STABLE
from plrnn_widgets.dynamics.flooding import SECONDS_PER_BLOCK, Growth, grow, pixels_of, pursue
from plrnn_widgets.dynamics.frontier import Seeds
from plrnn_widgets.dynamics.reduction import Reduction, reduction_of
from plrnn_widgets.dynamics.words import Key, patterns_of
from plrnn_widgets.parallel import checkpoint, slices

_WORTH_REDUCING = 0.008  # seconds for testing one row and one column of pixels
_ATTEMPTS = 100  # at proving stability, after which testing pixels is likely to be quicker
_BYTES_KEPT = 100_000_000


class Follower:
    """Any thread may use it, but only one at a time may grow the same itinerary.

    It keeps what it prepares for each, since a region thinner than a pixel grows from many seeds.
    """

    def __init__(self, family: Family, x: Floats, y: Floats, max_period: int) -> None:
        self.family, self.x, self.y, self.max_period = family, x, y, max_period
        self._bench = self._bench_of(family, max_period)
        self._solves = self._bench.system.seconds_per_solve(np.arange(max(max_period, 2) + 1))
        self._unbiased = not (family.terms.h1.any() or family.terms.h2.any())
        self._orbit_steps, self._bytes = 100 + 20 * max_period, 0
        self._spare: list[Bench] = []
        self._folded: dict[Key, tuple[Bench, Patterns]] = {}
        self._reduced: dict[Key, tuple[Reduction, Bench] | None] = {}

    def seconds_per_test(self, period: int) -> float:
        if self._unbiased:  # the origin is on every border, and is tested by iterating
            return 40 * self._solves.item(2)
        squarings = 6 * (1e-7 + 1e-9 * self.family.size**2 + 6e-11 * self.family.size**3)
        return 2 * self._solves.item(period) + squarings

    @property
    def seconds_per_orbit(self) -> float:
        size, hidden = self.family.size, self.family.hidden
        step = 6e-8 + 3e-10 * (size + 4) * (size + 3 * hidden)
        return self._orbit_steps * step + 3 * self.seconds_per_test(1)

    def pursue(
        self, key: Key | None, pixels: Integers, stable_only: bool, starts: Any = 0.0
    ) -> tuple[list[Seeds], Integers, Floats]:
        """The cycles reached from an itinerary, or else from orbits with these `starts`.

        Also the pixels that gave none, and a point of the first solution at each.
        """
        hidden, pixels, found = self.family.hidden, np.array(pixels), defaultdict(list)
        periods = np.full(len(pixels), key[0] if key else 0)
        starts = starts + np.zeros((len(pixels), self.family.size))
        trail = np.empty((2 * self.max_period + 8, hidden), bool)
        cost = 3 * self.seconds_per_test(key[0]) if key else self.seconds_per_orbit
        shape, steps = (key[0] if key else self.max_period, hidden), self._orbit_steps
        with self._borrowed_bench() as bench:
            for block in slices(len(pixels), math.ceil(SECONDS_PER_BLOCK / cost)):
                checkpoint()
                here, lengths = pixels[block], periods[block]
                patterns = np.full((len(here), *shape), patterns_of(key) if key else False)
                pursue(bench, here, patterns, lengths, starts[block], stable_only, steps, trail)
                for own, k, pixel in zip(patterns, lengths.tolist(), here.tolist(), strict=True):
                    found[k, own[:k].tobytes()].append(pixel)
        seeds = [(key, np.array(places)) for key, places in found.items() if key[0]]
        return seeds, pixels[periods == 0], starts[periods == 0]

    def grow(
        self, key: Key, seeds: Integers, old: Integers, stable_only: bool, budget: float
    ) -> Growth:
        """A `Reduction` shows where the cycle exists, and mostly also where it is stable.

        On a border it does not, since there the multipliers describe one side only.
        """
        patterns, period = patterns_of(key).copy(), key[0]
        if reduced := self._reduction(key):
            (reduction, bench), steps = reduced, patterns.reshape(1, -1)
            cycle, cost = (bench, steps, bench.folded(steps)), 2 * bench.system.seconds_per_solve(1)
            grown = grow(*cycle, period, False, cost, budget, seeds, old)
            if not (stable_only and len(grown.runs)):
                return grown
            rows, columns = np.divmod(pixels := pixels_of(grown.runs), len(self.x))
            weights = reduction.weights(self.x[columns], self.y[rows])
            feedback = dataclasses.replace(reduction.feedback)  # as if no job had come before
            if not grown.touches and (verdicts := feedback.verdicts(weights, _ATTEMPTS)).all():
                return grown.only(pixels[verdicts == STABLE], len(self.x))
        with self._borrowed_bench() as bench:
            if not (folded := self._folded.get(key)):
                folded = bench.folded(patterns)
                if self._has_room(folded[0].weights, *folded[0].work):
                    self._folded[key] = folded
            cost = self.seconds_per_test(period)
            return grow(bench, patterns, folded, period, stable_only, cost, budget, seeds, old)

    def _reduction(self, key: Key) -> tuple[Reduction, Bench] | None:
        if key in self._reduced:
            return self._reduced[key]
        pays = self.seconds_per_test(key[0]) * (len(self.x) + len(self.y)) > _WORTH_REDUCING
        if not (pays and (reduction := reduction_of(self.family, patterns_of(key)))):
            return self._reduced.setdefault(key, None)
        bench = self._bench_of(reduction, 1).copy()
        if self._has_room(reduction.feedback.jacobians, reduction.table, bench.weights):
            self._reduced[key] = reduction, bench
        return reduction, bench

    def _has_room(self, *arrays: Any) -> bool:
        self._bytes += sum(array.nbytes for array in arrays)
        return self._bytes < _BYTES_KEPT

    def _bench_of(self, family: Family, max_period: int) -> Bench:
        columns, rows = family.monomials(self.x, 1.0), family.monomials(1.0, self.y)
        return Bench.of(family, columns, rows, max_period)

    @contextlib.contextmanager
    def _borrowed_bench(self) -> Iterator[Bench]:
        """Copying a large network for each job would take longer than the job."""
        try:
            bench = self._spare.pop()
        except IndexError:
            bench = self._bench.copy()
        yield bench
        self._spare.append(bench)
