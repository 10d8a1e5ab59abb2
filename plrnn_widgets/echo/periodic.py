"""The echo index of a periodic input, from the attracting orbits of its period map."""

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from plrnn_widgets.checks import Floats, frozen, whole_number
from plrnn_widgets.echo.drive import Drive
from plrnn_widgets.echo.ensemble import Verdict, order_of, undersampled
from plrnn_widgets.echo.index import read_drive
from plrnn_widgets.echo.period_map import UNEXPLAINED, PeriodicOrbit, PeriodMap
from plrnn_widgets.echo.starts import PROBE_STEPS, place_starts
from plrnn_widgets.echo.systems import SwitchedSystem
from plrnn_widgets.models.base import Model
from plrnn_widgets.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd

MAX_WORD = 100_000
LONGEST_PERIOD, BUDGET = 64, 0.25  # by default
_SEARCHED_STEPS = 400  # the longest cycle that the cycle search is asked for
_SEARCHED_ENTRIES = 10_000_000  # and the most numbers in that cycle's Jacobians


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class PeriodicEchoIndex(Result):
    """The attracting `orbits` of a period map. `index` is the sum of their periods.

    It is None, with a `reason`, if some starts reach no such orbit. For a PLRNN, no orbit of up to
    `complete_up_to` repeats of the word is missing, however small or distant its basin.
    """

    index: int | None
    reason: str
    orbits: tuple[PeriodicOrbit, ...]
    word_length: int
    complete_up_to: int

    @property
    def settled(self) -> bool:
        return self.index is not None

    def __repr__(self) -> str:
        word = f"for a word of {counted(self.word_length, 'step')}"
        if not self.settled:
            return f"PeriodicEchoIndex(None {word}: {self.reason})"
        periods = [orbit.period for orbit in self.orbits]
        return f"PeriodicEchoIndex({self.index} {word}, from orbits of periods {periods})"

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        rows = [
            (o.period, abs(o.multipliers[0]), o.share, o.points[0].round(4)) for o in self.orbits
        ]
        return pd.DataFrame(rows, columns=["period", "|multiplier|", "share", "first point"])


def periodic_echo_index(
    system: SwitchedSystem | Model,
    word: Any,
    starts: Any = 100,
    box: Any = None,
    *,
    max_period: int = LONGEST_PERIOD,
    seed: int = 0,
    budget: float = BUDGET,
) -> PeriodicEchoIndex:
    """The number of stable responses to `word` repeated for ever.

    The period map P = f_{u[p−1]} ∘ … ∘ f_{u[0]} is autonomous, and an attracting k-cycle of P is k
    responses, each a copy of the last delayed by one word. Its cycles of up to `max_period` points
    are solved for by Newton's method from the orbits of `starts`, so a ghost that only delays
    orbits is not counted, and an attractor that is approached slowly is. A PLRNN also goes through
    `find_cycles`, with this `budget`. For a model, `word` is one period of a real series.

    >>> pw.periodic_echo_index(pw.examples.echo_system(), "0^10 1^17")
    PeriodicEchoIndex(2 for a word of 27 steps, from orbits of periods [1, 1])
    """
    drive, box = read_drive(system, word, box)
    whole_number("the length of the word", drive.steps, 1, MAX_WORD)
    max_period = whole_number("max_period", max_period, 1, 1000)
    period_map, states = map_and_starts(drive, starts, box, seed, max_period)
    labels, verdict = period_map.explain(states)
    members = np.bincount(labels[labels != UNEXPLAINED], minlength=len(period_map.orbits))
    period_map.orbits = [
        orbit._replace(share=count / len(states))
        for orbit, count in zip(period_map.orbits, members.tolist(), strict=True)
    ]
    complete_up_to = search_cycles(period_map, max_period, budget, seed)
    if not complete_up_to and undersampled(np.sum(members == 1), len(states)):
        verdict = max(verdict, Verdict.UNDERSAMPLED)
    orbits = in_order(period_map)
    reason = verdict.reason
    if verdict is Verdict.NEUTRAL:
        reason = f"some starts reach no attracting orbit of period up to {max_period}: "
        reason += "they are neutral, quasiperiodic or very slow"
    index = sum(orbit.period for orbit in orbits) if verdict is Verdict.SETTLED else None
    return PeriodicEchoIndex(index, reason, orbits, drive.steps, complete_up_to)


def map_and_starts(
    drive: Drive, starts: Any, box: Floats | None, seed: int, max_period: int
) -> tuple[PeriodMap, Floats]:
    """The period map of a word, and the starts from which to explore it."""
    ensemble = place_starts(drive.repeated(-(-PROBE_STEPS // drive.steps)), starts, box, seed)
    return PeriodMap(drive, ensemble.scale[0], max_period), ensemble.states


def search_cycles(period_map: PeriodMap, max_period: int, budget: float, seed: int) -> int:
    """Add a PLRNN's exact stable cycles. Returns up to how many words the search was complete."""
    drive, steps = period_map.drive, period_map.drive.steps
    words = min(max_period, max(4, 16 // steps), _SEARCHED_STEPS // steps)
    if drive.model is None or not drive.model.piecewise_linear or not words:
        return 0
    if words * steps * drive.size**2 > _SEARCHED_ENTRIES:
        return 0
    from plrnn_widgets.dynamics.cycles import find_cycles

    cycles = find_cycles(drive.model, words * steps, seed=seed, budget=budget, inputs=drive.series)
    for cycle in cycles.stable:
        exact = PeriodicOrbit(cycle.points[::steps], cycle.multipliers)
        if (known := period_map.numbers(exact.points[:1])[0]) == UNEXPLAINED:
            period_map.orbits.append(exact)
        else:
            period_map.orbits[known] = exact._replace(share=period_map.orbits[known].share)
    return cycles.complete_up_to // steps


def in_order(period_map: PeriodMap) -> tuple[PeriodicOrbit, ...]:
    """The orbits by ascending state, each from its lowest point."""
    scale, orbits = period_map.scale, []
    for orbit in period_map.orbits:
        points = np.roll(orbit.points, -order_of(orbit.points / scale)[0], axis=0)
        orbits.append(orbit._replace(points=frozen(points)))
    firsts = np.reshape([orbit.points[0] for orbit in orbits], (-1, len(scale)))
    return tuple(orbits[i] for i in order_of(firsts / scale))
