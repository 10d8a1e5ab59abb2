"""The regions of any piecewise-linear model's cycles in a parameter plane.

A cycle search at sample pixels gives itineraries. Each is followed from pixel to pixel for as long
as its cycle holds, and where it ends, its successor is looked for and followed in turn.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.cycles import find_cycles
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.flooding import SECONDS_PER_BLOCK, Growth, pixels_of
from plrnn_widgets.dynamics.following import Follower
from plrnn_widgets.dynamics.frontier import Frontier, Seeds
from plrnn_widgets.dynamics.words import Key
from plrnn_widgets.parallel import slices, spread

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
        self, known: Iterable[Seeds] = (), executor: Executor | None = None, search: bool = True
    ) -> dict[Key, Integers]:
        """Each itinerary's runs (start, stop) of flat pixel indices, in order.

        Without the cycle `search`, only orbits and what is `known` propose itineraries.
        """
        seconds = self._follower.seconds_per_orbit
        starts = self._lattice(self.budget / 4 / seconds).ravel()
        blocks = slices(len(starts), math.ceil(SECONDS_PER_BLOCK / seconds))
        searches = self._searches() if search else []
        threads = bool(searches) and searches_in_threads(self.family, searches[0][1])
        found = [
            list(known),
            *spread(self._search, searches, "searching", executor, threads),
            *spread(self._from_orbits, [starts[block] for block in blocks], None, executor),
        ]
        regions: dict[Key, Integers] = {}
        frontier = Frontier(len(self.x) * len(self.y))
        trace = partial(spread, label="tracing", executor=executor)
        while True:
            if not (jobs := _jobs(found, regions)):
                found = trace(self._successors, frontier.leftovers())
                if not (jobs := _jobs(found, regions)):
                    return regions
            fresh, grown = [], trace(self._grow, jobs)
            for (key, _, old), (runs, edges, stride, _) in zip(jobs, grown, strict=True):
                if len(runs):  # a seed that did not hold would otherwise be proposed for ever
                    regions[key] = np.sort(np.concatenate([old, runs]), axis=0)
                    sample = edges[:: max(1, min(stride, len(edges) // 64))]
                    frontier.cover(key, pixels_of(runs), sample.copy())
                    fresh.append((key, edges))
            found = trace(self._scout, frontier.strangers(fresh))
            for key, _ in itertools.chain(*found):
                frontier.learn(key)
            found.append(frontier.neighbours(fresh))

    @cached_property
    def _follower(self) -> Follower:
        return Follower(self.family, self.x, self.y, self.max_period)

    def __getstate__(self) -> dict[str, Any]:
        """An executor's worker makes its own follower, if it needs one."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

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
        budget = max(0.002, 10 * self._follower.seconds_per_test(self.max_period))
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
        here = np.array([pixel])
        seeds = [(cycle.key, here) for cycle in cycles if cycle.stable or not self.stable_only]
        unstable = [cycle for cycle in cycles if self.stable_only and not cycle.stable]
        for cycle in sorted(unstable, key=lambda cycle: cycle.spectral_radius):
            budget -= 1e-4 + 3 * len(close_by) * self._follower.seconds_per_test(cycle.period)
            if budget < 0 or len(close_by) == 1:
                break
            seeds += self._follower.pursue(cycle.key, close_by, self.stable_only)[0]
        return seeds

    def _from_orbits(self, pixels: Integers, near: Any = 0.0) -> list[Seeds]:
        generator = np.random.default_rng([self.seed, pixels[0]])
        spreads = 10 ** generator.uniform(-1, 0.5, (len(pixels), 1))
        noise = spreads * generator.normal(size=(len(pixels), self.family.size))
        starts = near + noise * np.maximum(1, np.abs(near))
        return self._follower.pursue(None, pixels, self.stable_only, starts)[0]

    def _scout(self, job: Seeds) -> list[Seeds]:
        """The cycles that an itinerary leads to. Whether they are stable shows when they grow."""
        return self._follower.pursue(*job, False)[0]

    def _successors(self, job: Seeds) -> list[Seeds]:
        """What holds where an itinerary ends: one that it leads to, or else the end of an orbit."""
        successors, stranded, points = self._follower.pursue(*job, self.stable_only)
        if self.stable_only and len(stranded):
            near = np.nan_to_num(points[::8], posinf=0, neginf=0).clip(-1e100, 1e100)
            successors += self._from_orbits(stranded[::8], near)
        return successors

    def _grow(self, job: tuple[Key, Integers, Integers]) -> Growth:
        return self._follower.grow(*job, self.stable_only, self.budget)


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
