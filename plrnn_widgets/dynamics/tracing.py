"""The regions of any piecewise-linear model's cycles in a parameter plane.

A cycle search at sample pixels gives itineraries. Each is followed from pixel to pixel for as long
as its cycle holds, and where it ends, its successor is looked for and followed in turn.
"""

import contextlib
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.bench import Bench
from plrnn_widgets.dynamics.cycle import Patterns
from plrnn_widgets.dynamics.cycles import find_cycles
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.feedback import STABLE
from plrnn_widgets.dynamics.flooding import SECONDS_PER_BLOCK, Growth, grow, pixels_of, pursue
from plrnn_widgets.dynamics.frontier import Frontier, Seeds
from plrnn_widgets.dynamics.reduction import Reduction, reduction_of
from plrnn_widgets.dynamics.words import Key, patterns_of
from plrnn_widgets.parallel import checkpoint, slices, spread

_SECONDS_PER_SEARCH = 0.001  # what a cycle search costs beyond its budget
_ATTEMPTS = 100  # at proving stability, after which testing pixels is likely to be quicker
_NUMBERS_KEPT = 100_000_000  # an estimate that is far too high for most itineraries


@dataclass(frozen=True, eq=False)
class Tracer:
    """`budget` is in nominal seconds of searching, and also sets how densely runs are tested."""

    family: Family
    x: Floats
    y: Floats
    max_period: int
    stable_only: bool = True
    budget: float = 1.0
    seed: int = 0
    _spare: list[Bench] = field(default_factory=list, init=False)
    _prepared: dict[tuple[str, Key], Any] = field(default_factory=dict, init=False)

    def regions(
        self, known: Iterable[Seeds] = (), executor: Executor | None = None, search: bool = True
    ) -> dict[Key, Integers]:
        """Each itinerary's runs (start, stop) of flat pixel indices, in order.

        Without the cycle `search`, only orbits and what is `known` propose itineraries.
        """
        starts = self._lattice(self.budget / 4 / self._seconds_per_orbit).ravel()
        blocks = slices(len(starts), math.ceil(SECONDS_PER_BLOCK / self._seconds_per_orbit))
        searches = self._searches() if search else []
        threads = bool(searches) and searches_in_threads(self.family, searches[0][1])
        found = [
            list(known),
            *spread(self._search, searches, "searching", executor, threads),
            *spread(self._from_orbits, [starts[block] for block in blocks], None, executor),
        ]
        regions: dict[Key, Integers] = {}
        frontier = Frontier(len(self.x) * len(self.y))
        while True:
            if not (jobs := _jobs(found, regions)):
                found = self._spread(self._successors, frontier.leftovers(), executor)
                if not (jobs := _jobs(found, regions)):
                    return regions
            fresh, grown = [], self._spread(self._grow, jobs, executor)
            for (key, _, old), (runs, edges, stride) in zip(jobs, grown, strict=True):
                if len(runs):  # a seed that did not hold would otherwise be proposed for ever
                    regions[key] = np.sort(np.concatenate([old, runs]), axis=0)
                    sample = edges[:: max(1, min(stride, len(edges) // 64))]
                    frontier.cover(key, pixels_of(runs), sample.copy())
                    fresh.append((key, edges))
            found = self._spread(self._scout, frontier.strangers(fresh), executor)
            for key, _ in itertools.chain(*found):
                frontier.learn(key)
            found.append(frontier.neighbours(fresh))

    def _spread(self, work: Any, jobs: list[Any], executor: Executor | None) -> list[Any]:
        return spread(work, jobs, "tracing", executor)

    def _bench_of(self, family: Family, max_period: int) -> Bench:
        columns, rows = family.monomials(self.x, 1.0), family.monomials(1.0, self.y)
        return Bench.of(family, columns, rows, max_period)

    @cached_property
    def _bench(self) -> Bench:
        return self._bench_of(self.family, self.max_period)

    @contextlib.contextmanager
    def _borrowed_bench(self) -> Iterator[Bench]:
        """Copying a large network for each job would take longer than the job."""
        try:
            bench = self._spare.pop()
        except IndexError:
            bench = self._bench.copy()
        yield bench
        self._spare.append(bench)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the benches, whose arrays would no longer be views of their weights."""
        return Tracer, tuple(getattr(self, f.name) for f in fields(self) if f.init)

    def _seconds_per_test(self, period: int) -> float:
        squarings = 6 * (1e-7 + 1e-9 * self.family.size**2 + 6e-11 * self.family.size**3)
        first, each = self._seconds_per_solve
        if self._unbiased:
            return 40 * (first + each)  # the origin is on every border, and is tested by iterating
        return 2 * (first + each * (period - 1)) + squarings

    @cached_property
    def _unbiased(self) -> bool:
        return not (self.family.terms.h1.any() or self.family.terms.h2.any())

    @cached_property
    def _seconds_per_solve(self) -> tuple[float, float]:
        one, two = self._bench.system.seconds_per_solve(np.array([1, 2])).tolist()
        return one, two - one

    @property
    def _orbit_steps(self) -> int:
        return 100 + 20 * self.max_period

    @cached_property
    def _seconds_per_orbit(self) -> float:
        size, hidden = self.family.size, self.family.hidden
        step = 6e-8 + 3e-10 * (size + 4) * (size + 3 * hidden)
        return self._orbit_steps * step + 3 * self._seconds_per_test(1)

    def _lattice(self, count: float) -> Integers:
        """About `count` evenly spaced pixels, or all of them."""
        width, height = len(self.x), len(self.y)
        columns = min(width, max(1, int(max(math.sqrt(count), count / height))))
        rows = min(height, max(1, int(count / columns)))
        column, row = (
            (2 * np.arange(n) + 1) * total // (2 * n)
            for n, total in ((columns, width), (rows, height))
        )
        return row[:, None] * width + column

    def _searches(self) -> list[tuple[int, float, Integers]]:
        """Each sample pixel, its budget, and a few of the pixels that it stands for."""
        budget = max(0.002, 10 * self._seconds_per_test(self.max_period))
        samples = self._lattice(self.budget / (_SECONDS_PER_SEARCH + 2 * budget))
        budget = min(max(budget, (self.budget / samples.size - _SECONDS_PER_SEARCH) / 2), 0.1)
        fine = self._lattice(36 * samples.size)
        cells = (
            cell.ravel()
            for band in np.array_split(fine, len(samples))
            for cell in np.array_split(band, samples.shape[1], axis=1)
        )
        return [(p, budget, cell) for p, cell in zip(samples.ravel().tolist(), cells, strict=True)]

    def _search(self, job: tuple[int, float, Integers]) -> list[Seeds]:
        """The cycles at a pixel. The least unstable ones may be stable close by, and are tried."""
        pixel, budget, close_by = job
        row, column = divmod(pixel, len(self.x))
        form = self.family.form(self.x[column], self.y[row])
        found = find_cycles(form, self.max_period, seed=self.seed + pixel, budget=budget)
        cycles = [cycle for cycle in found if not cycle.continuum]
        seeds = [
            (cycle.key, np.array([pixel]))
            for cycle in cycles
            if cycle.stable or not self.stable_only
        ]
        unstable = [cycle for cycle in cycles if self.stable_only and not cycle.stable]
        for cycle in sorted(unstable, key=lambda cycle: cycle.spectral_radius):
            budget -= 1e-4 + 3 * len(close_by) * self._seconds_per_test(cycle.period)
            if budget < 0 or len(close_by) == 1:
                break
            seeds += self._pursue(close_by, cycle.key, self.stable_only)[0]
        return seeds

    def _from_orbits(self, pixels: Integers, near: Any = 0.0) -> list[Seeds]:
        generator = np.random.default_rng([self.seed, pixels[0]])
        spreads = 10 ** generator.uniform(-1, 0.5, (len(pixels), 1))
        noise = spreads * generator.normal(size=(len(pixels), self.family.size))
        return self._pursue(
            pixels, None, self.stable_only, near + noise * np.maximum(1, abs(near))
        )[0]

    def _pursue(
        self, pixels: Integers, key: Key | None, stable_only: bool, starts: Any = 0.0
    ) -> tuple[list[Seeds], Integers, Floats]:
        """The cycles reached from an itinerary, or else from orbits with these `starts`.

        Also the pixels that gave none, and a point of the first solution at each.
        """
        hidden, pixels, found = self.family.hidden, np.array(pixels), defaultdict(list)
        periods = np.full(len(pixels), key[0] if key else 0)
        starts = starts + np.zeros((len(pixels), self.family.size))
        trail = np.empty((2 * self.max_period + 8, hidden), bool)
        cost = 3 * self._seconds_per_test(key[0]) if key else self._seconds_per_orbit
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

    def _scout(self, job: Seeds) -> list[Seeds]:
        """The cycles that an itinerary leads to. Whether they are stable shows when they grow."""
        return self._pursue(job[1], job[0], False)[0]

    def _successors(self, job: Seeds) -> list[Seeds]:
        """What holds where an itinerary ends: one that it leads to, or else the end of an orbit."""
        successors, stranded, points = self._pursue(job[1], job[0], self.stable_only)
        if self.stable_only and len(stranded):
            near = np.nan_to_num(points[::8], posinf=0, neginf=0).clip(-1e100, 1e100)
            successors += self._from_orbits(stranded[::8], near)
        return successors

    def _grow(self, job: tuple[Key, Integers, Integers]) -> Growth:
        """A `Reduction` shows where the cycle exists, and mostly also where it is stable."""
        key, seeds, old = job
        patterns = patterns_of(key).copy()
        if small := self._kept(("small", key), lambda: self._small(patterns)):
            reduction, bench, folded = small
            cost, steps = 2 * bench.system.seconds_per_solve(1), patterns.reshape(1, -1)
            grown = grow(bench, steps, folded, key[0], False, cost, self.budget, seeds, old)
            if not (self.stable_only and len(grown.runs)):
                return grown
            rows, columns = np.divmod(pixels := pixels_of(grown.runs), len(self.x))
            weights = reduction.weights(self.x[columns], self.y[rows])
            if (verdicts := reduction.feedback.verdicts(weights, _ATTEMPTS)).all():
                return grown.only(pixels[verdicts == STABLE], len(self.x))
        with self._borrowed_bench() as bench:
            folded = self._kept(("folded", key), lambda: bench.folded(patterns))
            cost = self._seconds_per_test(key[0])
            return grow(
                bench, patterns, folded, key[0], self.stable_only, cost, self.budget, seeds, old
            )

    def _small(self, patterns: Patterns) -> tuple[Reduction, Bench, tuple[Bench, Patterns]] | None:
        if not (reduction := reduction_of(self.family, patterns)):
            return None
        bench = self._bench_of(reduction, 1).copy()
        return reduction, bench, bench.folded(patterns.reshape(1, -1))

    def _kept(self, name: tuple[str, Key], make: Callable[[], Any]) -> Any:
        """A region that is thinner than a pixel grows from many seeds, one job after another."""
        if name in self._prepared:
            return self._prepared[name]
        value, size = make(), self.family.size
        each = (self.max_period + 5) * (size * size + 4 * size + 4 * self.family.hidden)
        if len(self._prepared) * each < _NUMBERS_KEPT:
            self._prepared[name] = value
        return value


def searches_in_threads(family: Family, budget: float) -> bool:
    """A brief search of a small model is mostly Python, and threads would only slow it."""
    return family.size * family.hidden >= 100 or budget > 0.02


def _jobs(
    found: list[list[Seeds]], regions: Mapping[Key, Integers]
) -> list[tuple[Key, Integers, Integers]]:
    """For each itinerary, its seeds that no run covers yet, and its runs."""
    pixels = defaultdict(list)
    for key, places in itertools.chain(*found):
        pixels[key].append(places)
    jobs = []
    for key, parts in pixels.items():
        runs, seeds = regions.get(key, np.empty((0, 2), np.int64)), np.unique(np.concatenate(parts))
        if len(new := seeds[runs.ravel().searchsorted(seeds, "right") % 2 == 0]):
            jobs.append((key, new, runs))
    return jobs
