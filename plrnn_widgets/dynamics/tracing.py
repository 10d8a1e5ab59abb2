"""The regions of any piecewise-linear model's cycles in a parameter plane.

A cycle search at sample pixels gives itineraries. Each is followed from pixel to pixel for as long
as its cycle holds, and where it ends, its successor is looked for and followed in turn.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.bench import Bench
from plrnn_widgets.dynamics.cycles import find_cycles
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.flooding import INSIDE, fingerprint, flood, pursue
from plrnn_widgets.dynamics.words import Key, patterns_of
from plrnn_widgets.parallel import checkpoint, slices, spread

Seed = tuple[Key, int]  # an itinerary, and a pixel where it may hold

_SECONDS_PER_BLOCK = 0.005
_SECONDS_PER_SEARCH = 0.001  # what a cycle search costs beyond its budget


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

    def regions(
        self, known: Iterable[Seed] = (), executor: Executor | None = None, search: bool = True
    ) -> dict[Key, Integers]:
        """Each itinerary's runs (start, stop) of flat pixel indices, in order.

        Without the cycle `search`, only orbits and what is `known` propose itineraries.
        """
        starts = self._lattice(self.budget / 4 / self._seconds_per_orbit).ravel()
        blocks = slices(len(starts), math.ceil(_SECONDS_PER_BLOCK / self._seconds_per_orbit))
        found = [
            list(known),
            *spread(self._search, self._searches() if search else [], "searching", executor),
            *spread(self._from_orbits, [starts[block] for block in blocks], None, executor),
        ]
        regions: dict[Key, Integers] = {}
        covered = np.zeros(len(self.x) * len(self.y), np.int32)  # by which itinerary, lately
        while jobs := _jobs(found, regions):
            frontier = []
            for (key, _, old), (runs, edges) in zip(
                jobs, spread(self._grow, jobs, "tracing", executor), strict=True
            ):
                if len(runs):  # a seed that did not hold would otherwise be proposed for ever
                    regions[key] = np.sort(np.concatenate([old, runs]), axis=0)
                    covered[_pixels(runs)] = fingerprint(patterns_of(key).copy(), key[0])
                    frontier.append((key, edges))
            found = spread(self._successors, _open_edges(frontier, covered), "tracing", executor)
        return regions

    @cached_property
    def _bench(self) -> Bench:
        columns, rows = self.family.monomials(self.x, 1.0), self.family.monomials(1.0, self.y)
        return Bench.of(self.family, columns, rows, self.max_period)

    def _seconds_per_test(self, period: int) -> float:
        squarings = 6 * (1e-7 + 1e-9 * self.family.size**2 + 6e-11 * self.family.size**3)
        first, each = self._seconds_per_solve
        if not (self.family.terms.h1.any() or self.family.terms.h2.any()):
            return 40 * (first + each)  # the origin is on every border, and is tested by iterating
        return 2 * (first + each * (period - 1)) + squarings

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

    def _search(self, job: tuple[int, float, Integers]) -> list[Seed]:
        """The cycles at a pixel. The least unstable ones may be stable close by, and are tried."""
        pixel, budget, close_by = job
        row, column = divmod(pixel, len(self.x))
        form = self.family.form(self.x[column], self.y[row])
        found = find_cycles(form, self.max_period, seed=self.seed + pixel, budget=budget)
        cycles = [cycle for cycle in found if not cycle.continuum]
        seeds = [(cycle.key, pixel) for cycle in cycles if cycle.stable or not self.stable_only]
        unstable = [cycle for cycle in cycles if self.stable_only and not cycle.stable]
        for cycle in sorted(unstable, key=lambda cycle: cycle.spectral_radius):
            budget -= 1e-4 + 3 * len(close_by) * self._seconds_per_test(cycle.period)
            if budget < 0 or len(close_by) == 1:
                break
            seeds += self._pursue(close_by, np.zeros((len(close_by), self.family.size)), cycle.key)[
                0
            ]
        return seeds

    def _from_orbits(self, pixels: Integers, near: Any = 0.0) -> list[Seed]:
        generator = np.random.default_rng([self.seed, pixels[0]])
        spreads = 10 ** generator.uniform(-1, 0.5, (len(pixels), 1))
        noise = spreads * generator.normal(size=(len(pixels), self.family.size))
        return self._pursue(pixels, near + noise * np.maximum(1, np.abs(near)))[0]

    def _pursue(
        self, pixels: Integers, starts: Floats, key: Key | None = None
    ) -> tuple[list[Seed], Any]:
        """The cycles reached from an itinerary or from orbits, and which pixels gave none."""
        bench, hidden, seeds = self._bench.copy(), self.family.hidden, []
        periods, pixels = np.full(len(pixels), key[0] if key else 0), np.array(pixels)
        trail = np.empty((2 * self.max_period + 8, hidden), bool)
        cost = 3 * self._seconds_per_test(key[0]) if key else self._seconds_per_orbit
        shape, steps = (key[0] if key else self.max_period, hidden), self._orbit_steps
        for block in slices(len(pixels), math.ceil(_SECONDS_PER_BLOCK / cost)):
            checkpoint()
            here, lengths = pixels[block], periods[block]
            patterns = np.full((len(here), *shape), patterns_of(key) if key else False)
            pursue(bench, here, patterns, lengths, starts[block], self.stable_only, steps, trail)
            results = zip(patterns, lengths.tolist(), here.tolist(), strict=True)
            seeds += [((k, own[:k].tobytes()), pixel) for own, k, pixel in results if k]
        return seeds, periods == 0

    def _grow(self, job: tuple[Key, Integers, Integers]) -> tuple[Integers, Integers]:
        """The runs that grow from new seeds, and a sample of their edges, as `flood` has them."""
        key, seeds, old = job
        pixels, cost = len(self.x) * len(self.y), self._seconds_per_test(key[0])
        stride = max(1, min(int(pixels * cost / self.budget * 2), len(self.x) // 16))
        seen, edges = np.zeros(pixels, np.uint8), np.empty((pixels, 2), np.int64)
        seen[_pixels(old)] = INSIDE
        runs, counts = np.empty((len(seeds) + pixels, 2), np.int64), np.array([0, len(seeds), 0])
        runs[: len(seeds), 0], runs[: len(seeds), 1] = seeds, seeds + 1
        patterns, quota = patterns_of(key).copy(), math.ceil(_SECONDS_PER_BLOCK / cost)
        cycle = self._bench.copy(), patterns, *self._bench.folded(patterns), self.stable_only
        while counts[0] < counts[1]:
            checkpoint()
            flood(*cycle, stride, quota, len(seeds), seen, runs, edges, counts)
        sample = edges[: counts[2] : max(1, min(stride, counts[2] // 64))]
        return runs[len(seeds) : counts[1]].copy(), sample.copy()

    def _successors(self, job: tuple[Key, Integers]) -> list[Seed]:
        """What holds where an itinerary ends: one that it leads to, or else the end of an orbit."""
        key, edges = job
        starts = np.zeros((len(edges), self.family.size))
        successors, stranded = self._pursue(edges, starts, key)
        if self.stable_only and stranded.any():
            near = np.nan_to_num(starts[stranded][::8], posinf=0, neginf=0).clip(-1e100, 1e100)
            successors += self._from_orbits(edges[stranded][::8], near)
        return successors


def _pixels(runs: Integers) -> Integers:
    lengths = runs[:, 1] - runs[:, 0]
    return np.arange(lengths.sum()) + (runs[:, 1] - lengths.cumsum()).repeat(lengths)


def _open_edges(frontier: list[tuple[Key, Integers]], covered: Any) -> list[tuple[Key, Integers]]:
    """The pixels at which an itinerary leads to one that is not known or tried there already."""
    tried, jobs = np.zeros_like(covered), []
    for key, edges in frontier:
        pixels, leads = edges.T
        if (new := (leads < 0) | (covered[pixels] != leads) & (tried[pixels] != leads)).any():
            tried[pixels] = leads
            jobs.append((key, pixels[new]))
    return jobs


def _jobs(
    found: list[list[Seed]], regions: Mapping[Key, Integers]
) -> list[tuple[Key, Integers, Integers]]:
    """For each itinerary, its seeds that no run covers yet, and its runs."""
    pixels = defaultdict(set)
    for key, pixel in itertools.chain(*found):
        pixels[key].add(pixel)
    jobs = []
    for key, unsorted in pixels.items():
        runs, seeds = regions.get(key, np.empty((0, 2), np.int64)), np.array(sorted(unsorted))
        if len(new := seeds[runs.ravel().searchsorted(seeds, "right") % 2 == 0]):
            jobs.append((key, new, runs))
    return jobs
