"""Following ensembles of starts under a batch of inputs, and judging whether they have settled."""

import dataclasses
import enum
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.echo.advance import Orbits
from plrnn_widgets.echo.drive import Drive, without_shadows
from plrnn_widgets.echo.linkage import link, narrowest

# Distances are Euclidean, with each unit measured in its own scale.
MERGED = 1e-6  # orbits this close are one from then on
ESCAPED = 1e6  # an orbit that ends this far out has diverged,
_OUTGROWN = 1e3  # if that is also so many times farther than any start
OVERFLOWING = 1e150  # before the end, only an orbit this far out is given up
LEAST_EXPONENT = 1e-5  # smaller ones cannot be told from zero
CONTRACTED = np.log(1e-3)  # how much each of several responses must shrink its surroundings
_SEPARATED = 2.0  # a smaller log stretch can be the wobble of a neutral direction
_CLOSING = 0.1  # responses whose gap has fallen by this factor are about to merge
_FEW_STARTS = 16  # so few starts are taken to be chosen, not to be a sample
_USUAL_LOOKS = np.array([64, 77, 92, 110, 135, 170, *(230 * 1.5 ** np.arange(32))])


class Verdict(enum.IntEnum):
    """Why an ensemble gives no index, in rising order of precedence."""

    SETTLED = 0
    UNDERSAMPLED = 1
    TRANSIENT = 2
    NEUTRAL = 3
    CHAOTIC = 4
    DIVERGED = 5

    @property
    def reason(self) -> str:
        return (
            "the responses have converged and attract",
            "too many responses to count with so few starts; use more starts",
            "still in a transient: the orbits have not finished converging; use more steps",
            "neutral: nearby orbits neither approach nor separate",
            "nearby orbits separate (a positive conditional exponent): chaos, or passing a saddle",
            "orbits diverged",
        )[self]


@dataclasses.dataclass
class Ensemble:
    """The starts of all cells, numbered in a row. Only the first of merged orbits lives on.

    `earlier` holds the live ids and their states at a few times in the third quarter of the run.
    """

    scale: Floats  # (cells, size)
    bounds: Floats  # (cells,) how far out an orbit counts as diverged
    ids: Integers  # (live,) ascending
    cells: Integers  # (live,)
    states: Floats  # (live, size)
    leaders: Integers  # (starts,) the live id that each start follows; -1 after divergence
    merged_at: Integers  # (starts,) when a start stopped being live
    growth: Floats  # (starts,) log stretching of the shadow
    watched_for: Integers  # (starts,) steps with a shadow
    offsets: Floats | None = None  # (live, size)
    watched: Integers | None = None  # the live orbits with shadows, until the next merger
    earlier: list[tuple[Integers, Floats]] = dataclasses.field(default_factory=list)

    @classmethod
    def of(cls, starts: Floats, scale: Floats) -> "Ensemble":
        """`starts` has shape (cells, starts, size)."""
        states = np.array(starts, order="C").reshape(-1, starts.shape[2])
        ids, zeros = np.arange(len(states)), np.zeros(len(states), np.intp)
        scale = np.array(scale, order="C")
        with np.errstate(over="ignore"):
            farthest = (np.abs(starts).max(axis=1, initial=0) / scale).max(axis=1)
            bounds = np.maximum(ESCAPED, _OUTGROWN * farthest)
        return cls(
            scale, bounds, ids, cells=ids // max(starts.shape[1], 1), states=states,
            leaders=ids.copy(), merged_at=zeros, growth=np.zeros(len(ids)),
            watched_for=zeros.copy(),
        )  # fmt: skip

    @property
    def per_cell(self) -> int:
        return len(self.leaders) // len(self.scale)

    @property
    def exponents(self) -> Floats:
        """The conditional Lyapunov exponent of each live orbit; NaN if it had no shadow."""
        with np.errstate(invalid="ignore"):
            return self.growth[self.ids] / self.watched_for[self.ids]

    @property
    def places(self) -> Integers:
        """For each start, the row of `states` that it follows; -1 after divergence."""
        rows = np.full(len(self.leaders) + 1, -1)
        rows[self.ids] = np.arange(len(self.ids))
        return rows[self.leaders]

    def count(self, which: NDArray[np.bool_] | slice = slice(None)) -> Integers:
        """How many of these live orbits each cell has."""
        return np.bincount(self.cells[which], minlength=len(self.scale))

    def link(self, radius: float, bound: float = ESCAPED) -> tuple[Integers, Integers]:
        """The first row of each live orbit's single-linkage cluster, and their number by cell."""
        return link(self.states, self.cells, self.scale, radius, self.bounds, bound)

    def clusters(self, cutoff: float) -> Integers:
        return self.link(cutoff)[1]

    def advance(self, drive: Drive, window: slice, watch: bool, record: bool) -> Floats:
        """Move through a window and return the trail, which is empty unless `record`."""
        steps = window.stop - window.start
        trail = np.empty((len(self.ids), steps * record, drive.size))
        if not watch:
            drive.advance(window, self.scale, without_shadows(self.states, self.cells, trail))
            return trail
        if self.offsets is None:
            direction = np.cos(np.arange(drive.size))
            self.offsets = np.tile(direction / np.linalg.norm(direction), (len(self.ids), 1))
        if self.watched is None:
            self.watched = self._worth_watching()
        rows, ids = self.watched, self.ids[self.watched]
        growth = self.growth[ids]
        if rows[-1] == len(rows) - 1:  # they come first, as `Orbits` needs them
            orbits = Orbits(self.cells, self.states, self.offsets[: len(rows)], growth, trail)
            drive.advance(window, self.scale, orbits)
        else:
            order = np.append(rows, np.delete(np.arange(len(self.ids)), rows))
            orbits = Orbits(
                self.cells[order], self.states[order], self.offsets[rows], growth, trail
            )
            drive.advance(window, self.scale, orbits)
            self.states[order], self.offsets[rows] = orbits.states, orbits.offsets
            trail[order] = trail.copy()
        self.growth[ids] = growth
        self.watched_for[ids] += steps
        return trail

    def _worth_watching(self) -> Integers:
        """Where hardly any starts have merged there is no index, and two shadows tell why."""
        crowded = self.count()[self.cells] > max(0.75 * self.per_cell, _FEW_STARTS)
        rank = np.arange(len(self.cells)) - np.searchsorted(self.cells, self.cells)
        return np.flatnonzero(~crowded | (rank < 2))

    def merge(self, time: int, bound: float) -> None:
        """Retire the orbits that have met an earlier one, or passed `bound` and their own."""
        links, clusters = self.link(MERGED, bound)
        if sum(clusters.tolist()) == len(links):
            return
        live = links == np.arange(len(links))
        successors = np.full(len(self.leaders) + 1, -1)
        successors[self.ids] = np.where(links < 0, -1, self.ids[links])
        self.leaders = successors[self.leaders]
        self.merged_at[self.ids[~live]] = time
        self.ids, self.cells, self.watched = self.ids[live], self.cells[live], None
        self.states = self.states.compress(live, axis=0)
        self.offsets = None if self.offsets is None else self.offsets.compress(live, axis=0)

    def verdicts(self) -> NDArray[np.int8]:
        """The `Verdict` of each cell, once the run has ended."""
        exponents, several = self.exponents, self.count() > 1
        members = np.bincount(self.places + 1, minlength=len(self.ids) + 1)[1:]
        weak = self.count((self.growth[self.ids] > CONTRACTED) & ~np.isnan(exponents)) > 0
        closing = (several & ~weak).any() and self._closing()  # costly, so only if it matters
        separating = (exponents > LEAST_EXPONENT) & (self.growth[self.ids] > _SEPARATED)
        faults = {
            Verdict.UNDERSAMPLED: undersampled(self.count(members == 1), self.per_cell),
            Verdict.TRANSIENT: several & (weak | closing),
            Verdict.NEUTRAL: self.count(exponents > -LEAST_EXPONENT) > 0,
            Verdict.CHAOTIC: self.count(separating) > 0,
            Verdict.DIVERGED: (self.leaders < 0).reshape(len(self.scale), -1).any(axis=1),
        }
        return np.max([fault * verdict for verdict, fault in faults.items()], 0).astype(np.int8)

    def _closing(self) -> NDArray[np.bool_]:
        """Whether two live orbits are much closer now than any were in the third quarter."""
        before = [states[np.searchsorted(ids, self.ids)] for ids, states in self.earlier]
        now, *gaps = (narrowest(s, self.cells, self.scale) for s in (self.states, *before))
        return np.asarray(now < _CLOSING * np.min(gaps, axis=0))


def undersampled(alone: Any, starts: int) -> Any:
    """The share of starts with a response to themselves estimates that of the unseen responses."""
    return (alone > starts / 8) & (starts > _FEW_STARTS)


def order_of(scaled_states: Floats) -> Integers:
    """Ascending order by the first unit in which states differ by more than their noise."""
    return np.lexsort(scaled_states.round(4).T[::-1])


def looks(steps: int, detail: int = 0) -> list[int]:
    """The times at which orbits are compared, with about 2 * `detail` more for a fine record."""
    fine = [np.linspace(0, steps, detail), np.geomspace(1, steps, detail)] if detail else []
    times = np.concatenate([_USUAL_LOOKS[steps > _USUAL_LOOKS], *fine]).round().astype(int).tolist()
    return sorted({0, steps, *times, *_third_quarter(steps)})


def _third_quarter(steps: int) -> set[int]:
    """Unevenly spaced times, so that they meet a periodic input in different phases."""
    return {int(steps * (0.5 + 0.25 * (k * 0.618034 % 1))) for k in range(8)}


def follow(
    drive: Drive,
    ensemble: Ensemble,
    times: list[int],
    on_look: Callable[[int], None] | None = None,
    on_trail: Callable[[slice, Floats], None] | None = None,
) -> Ensemble:
    """Advance `ensemble` through `times`, merging at each. Shadows join for the second half."""
    end = times[-1]
    remembered = _third_quarter(end)
    before = 0
    for now in times:
        if not on_look and now not in (end // 2, end) and ensemble.count().max() < 2:
            continue  # nothing is left to merge
        for window in drive.windows(before, now if len(ensemble.ids) else 0, len(ensemble.ids)):
            trail = ensemble.advance(drive, window, before >= end // 2, on_trail is not None)
            if on_trail:
                on_trail(window, trail)
        if now or on_look:
            ensemble.merge(now, ESCAPED if now == end else OVERFLOWING)
        if now in remembered:
            ensemble.earlier.append((ensemble.ids, ensemble.states.copy()))
        if on_look:
            on_look(now)
        before = now
    return ensemble
