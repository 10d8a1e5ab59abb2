"""SCYFI, the heuristic search of Eisenmann, Monfared, Göring and Durstewitz (2023)."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from plrnn_widgets.checks import Floats, frozen, whole_number, within_memory
from plrnn_widgets.dynamics import newton
from plrnn_widgets.dynamics.catalogue import Catalogue
from plrnn_widgets.dynamics.cycle import Cycle, Patterns, point_frame, spell
from plrnn_widgets.dynamics.itineraries import Batch
from plrnn_widgets.dynamics.returns import near_cycles
from plrnn_widgets.dynamics.solving import cycles_with, pattern_length, read_itinerary
from plrnn_widgets.dynamics.walks import HIT, NEARBY, SEEN, SINGULAR, TIRED, WALKING, Walker
from plrnn_widgets.models.base import Model
from plrnn_widgets.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd

_BITS_PER_BATCH = 1_000_000
_SECONDS_PER_TURN = 0.5
_ENDS = {HIT: "cycle", SINGULAR: "singular", SEEN: "loop", TIRED: "gave up"}


class Scyfi:
    """One heuristic search. In a tanh network Newton's method takes the place of the walk."""

    def __init__(
        self, catalogue: Catalogue, max_period: int, seed: int, outer: int, inner: int
    ) -> None:
        self.catalogue, self.outer, self.inner = catalogue, outer, inner
        self.generator = np.random.default_rng(seed)
        self.walker = Walker(catalogue, max_period, min(64 * outer * max_period, 1 << 18))

    def search(self, periods: range, limit: float) -> bool:
        """Start from close returns, then at random. False if `limit` was spent before the end."""
        catalogue = self.catalogue
        expected = 5 * self.outer * self.walker.costs[periods].sum()
        seconds = min(limit - catalogue.spent, 4.0)
        orbits = min(seconds / 4, max(expected / 20, 2e-4))
        seeds = near_cycles(catalogue, periods[-1], self.generator, orbits)
        wanted = (points for points in seeds if len(points) >= periods[0])
        finished = self.start_from(wanted, limit - seconds / 3)
        misses = dict.fromkeys(periods, 0)
        with catalogue.progress("SCYFI", min(expected, limit - catalogue.spent)) as update:
            while misses and catalogue.spent < limit:
                # Shares fall off as 1 / period, since short cycles are the likelier to be found.
                weights = np.cumsum([1 / period for period in reversed(misses)])[::-1]
                for period, weight in zip(list(misses), weights.tolist(), strict=True):
                    share = (limit - catalogue.spent) / (period * weight)
                    if share > 0:
                        until = catalogue.spent + min(share, _SECONDS_PER_TURN)
                        misses[period] = self._draw(period, misses[period], until)
                    if misses[period] >= self.outer:
                        del misses[period]
                    update()
        return finished and not misses

    def start_from(self, seeds: Iterable[Floats], limit: float = np.inf) -> bool:
        """Walk from the regions of approximate cycles. False if `limit` was spent first."""
        catalogue, seeds = self.catalogue, iter(seeds)
        longest = len(self.walker.costs) * (1 + len(catalogue.form.h2))
        while group := list(itertools.islice(seeds, min(128, 1 + _BITS_PER_BATCH // longest))):
            if catalogue.spent >= limit:
                return False
            if catalogue.form.smooth:
                if not newton.refine_all(catalogue, group, limit):
                    return False
                continue
            points, bounds = np.concatenate(group), np.cumsum([0, *map(len, group)])
            catalogue.spent += 1e-6 * len(group) + 1e-9 * len(points) * catalogue.form.W2.size
            with np.errstate(all="ignore"):
                patterns = catalogue.form.arguments(points) > 0
            if (
                self.walker.walk(Batch(patterns, bounds), min(self.inner, NEARBY), limit)[-1]
                == WALKING
            ):
                return False
        return True

    def _draw(self, period: int, misses: int, limit: float) -> int:
        """Draw until `outer` draws in a row bring no new cycle. Returns that count so far."""
        catalogue = self.catalogue
        hidden, size = catalogue.form.W2.shape
        while True:
            count, listed = self.outer - misses, len(catalogue.cycles)
            if catalogue.form.smooth:
                count = min(count, newton.block_size(catalogue, period))
                guesses = self.generator.uniform(-1, 1, (count, period, size))
                newton.refine(catalogue, guesses, limit)
                misses = 0 if len(catalogue.cycles) > listed else misses + count
            else:
                count = min(count, 1 + _BITS_PER_BATCH // (period * (hidden + size)))
                draws = self.generator.integers(2, size=(count, period, hidden), dtype=bool)
                catalogue.spent += 2e-9 * count * period * (hidden + 10)
                outcomes = self.walker.walk(Batch.stacked(draws), self.inner, limit)
                outcomes = outcomes[outcomes != WALKING]
                misses += len(outcomes)
                if len(catalogue.cycles) > listed:
                    misses = int(((outcomes == HIT) | (outcomes == SINGULAR))[::-1].argmax())
            if misses >= self.outer or catalogue.spent >= limit:
                return misses


@dataclass(frozen=True, eq=False, repr=False)
class ScyfiTrace(Result):
    """One run of SCYFI's inner loop. Solve i tried `patterns[i]` and got `points[i]`.

    `outcome` is "cycle", "loop" (back at an itinerary already tried), "singular" or "gave up".
    """

    patterns: Patterns  # (solves, period, hidden)
    points: Floats  # (solves, period, size)
    outcome: str
    model: Model

    def __len__(self) -> int:
        return len(self.patterns)

    @cached_property
    def cycle(self) -> Cycle | None:
        """The cycle, or the continuum, on which the walk ended."""
        ends = self.patterns[-1:] if self.outcome in ("cycle", "singular") else ()
        return next(iter(cycles_with(self.model, ends)), None)

    @property
    def itineraries(self) -> list[str]:
        """The itineraries tried, in words."""
        gap = "" if self.patterns.shape[2] == 1 else " "
        return [gap.join(spell(patterns)) for patterns in self.patterns]

    def __repr__(self) -> str:
        return f"ScyfiTrace({counted(len(self), 'solve')}, {self.outcome})"

    def to_frame(self) -> "pd.DataFrame":
        frame = point_frame(self.points[:, 0]).rename_axis("solve")
        return frame.assign(itinerary=self.itineraries)


def scyfi_trace(
    model: Model, period: int = 1, start: Any = None, seed: int = 0, *, inner: int = 100
) -> ScyfiTrace:
    """The regions that SCYFI visits from the itinerary `start`, or from a random one.

    Each step solves for the cycle of the current itinerary. If the solution lies in other regions
    than were assumed, those become the next itinerary, at most `inner` (N_in) times.

    >>> trace = pw.scyfi_trace(pw.examples.skew_tent(), start="L")
    >>> trace, trace.itineraries, trace.points.ravel().round(3)
    (ScyfiTrace(2 solves, cycle), ['L', 'R'], array([1.25 , 0.333]))
    """
    catalogue, seed = Catalogue(model), whole_number("seed", seed, 0)
    period, inner = whole_number("period", period, 1, 10_000), whole_number("inner", inner)
    if start is None:
        shape = period, pattern_length(catalogue.form)
        patterns = np.random.default_rng(seed).integers(2, size=shape, dtype=bool)
    else:
        patterns = read_itinerary(catalogue.form, start)
    if period not in (1, len(patterns)):
        raise ValueError(f"expected a start of {period} steps, got {len(patterns)}")
    period, scale = len(patterns), catalogue.system.scale
    within_memory("a trace", inner * period * len(scale))
    walker, batch = Walker(catalogue, period, memory=4096), Batch(patterns, np.array([0, period]))
    state, points = np.zeros((1, 3), np.int64), np.empty((period, len(scale)))
    tried, solutions, outcome = [], [], WALKING
    while outcome == WALKING:
        before = patterns.copy()
        solves, outcome = walker.advance(batch, state, points, inner, 1), state.item(0)
        if solves:
            tried.append(before)
            solutions.append(points * (np.nan if outcome == SINGULAR else scale))
    return ScyfiTrace(frozen(np.array(tried)), frozen(np.array(solutions)), _ENDS[outcome], model)
