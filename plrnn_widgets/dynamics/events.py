"""Bifurcations along a path, and the branches of cycles between them."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import Floats, frozen, real_array
from plrnn_widgets.dynamics.closed_forms import conditions
from plrnn_widgets.dynamics.conditions import Conditions
from plrnn_widgets.dynamics.cycle import Cycle, name_of, spell
from plrnn_widgets.dynamics.paths import Leg
from plrnn_widgets.dynamics.pieces import Pieces
from plrnn_widgets.dynamics.solving import cycles_with, solve_itinerary
from plrnn_widgets.dynamics.word_forms import VIRTUAL
from plrnn_widgets.dynamics.words import Key, patterns_of
from plrnn_widgets.models.addresses import cell_centres
from plrnn_widgets.models.form import Form
from plrnn_widgets.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd

_BORDER_SAMPLES = 16


@dataclass(frozen=True, eq=False)
class Path:
    """Legs end to end. The first and the last go on beyond the ends."""

    legs: Sequence[Leg]

    def index(self, value: float) -> int:
        return max(0, bisect.bisect(self.legs, value, key=lambda leg: leg.low) - 1)

    def form(self, value: float) -> Form:
        return self.legs[self.index(value)].family.form(value)

    def conditions(self, key: Key, values: Floats) -> Iterator[tuple[Any, Conditions]]:
        """For each leg that holds some of the values: which they are, and the conditions."""
        owners = np.zeros(len(values), int)
        if len(self.legs) > 1:
            owners[:] = [self.index(value) for value in values.tolist()]
        for owner in set(owners.tolist()):
            own = owners == owner
            yield own, conditions(Pieces(self.legs[owner].family, patterns_of(key)), values[own])


@dataclass(frozen=True, eq=False, repr=False)
class _OfItinerary:
    key: Key

    @property
    def period(self) -> int:
        return self.key[0]

    @property
    def itinerary(self) -> tuple[str, ...]:
        return spell(patterns_of(self.key))

    @property
    def name(self) -> str:
        return name_of(patterns_of(self.key))


@dataclass(frozen=True, eq=False, repr=False)
class Branch(_OfItinerary):
    """A cycle between two of its events, or an end of the path."""

    low: float
    high: float
    stable: bool
    path: Path

    def points(self, values: ArrayLike) -> Floats:
        """The cycle at each value, shape (values, period, size). NaN exactly at a DTB."""
        values = real_array("values", values, ("count",))
        points = np.empty((len(values), self.period, self.path.legs[0].family.size))
        for own, here in self.path.conditions(self.key, values):
            points[own] = here.points
        return points

    def __repr__(self) -> str:
        stability = "stable" if self.stable else "unstable"
        return f"Branch({self.name}, {stability} from {self.low:.6g} to {self.high:.6g})"


def split_on_border(branch: Branch) -> list[Branch]:
    """A cycle that stays on a border can change stability with no event. Sample it, and bisect."""

    def at(value: float) -> Conditions:
        return next(branch.path.conditions(branch.key, np.array([value])))[1]

    def stable(value: float) -> bool:
        return bool(at(value).stable.item())

    values = cell_centres(branch.low, branch.high, _BORDER_SAMPLES).tolist()
    if not at(values[7]).on_border.item():
        return [branch]
    pieces = [replace(branch, stable=stable(values[0]))]
    for low, high in itertools.pairwise(values):
        if (last := pieces[-1]).stable != stable(high):
            for _ in range(10):
                middle = (low + high) / 2
                low, high = (middle, high) if stable(middle) == last.stable else (low, middle)
            pieces[-1:] = replace(last, high=high), replace(last, low=high, stable=not last.stable)
    return pieces


@dataclass(frozen=True, eq=False)
class Side:
    """What exists just before or after a value: the itineraries, and those that are stable."""

    path: Path
    value: float
    keys: tuple[Key, ...]
    stable: tuple[Key, ...]

    @cached_property
    def cycles(self) -> tuple[Cycle, ...]:
        return tuple(cycles_with(self.path.form(self.value), map(patterns_of, self.keys)))


@dataclass(frozen=True, eq=False, repr=False)
class Bifurcation(_OfItinerary):
    """What happens to one cycle at one `value`. `kind` is "BCB", "DTB", "DFB" or "CB".

    Several cycles can be involved at one value, and each has its own event. They share `before`,
    `after` and `transition`.
    """

    value: float
    kind: str
    states: tuple[int, int]  # the number of unstable multipliers on either side, or VIRTUAL
    sides: tuple[Side, Side]

    @cached_property
    def cycle(self) -> Cycle:
        """The cycle just before the event, or just after it if that is where it appears."""
        side = self.sides[self.states[0] == VIRTUAL]
        found = solve_itinerary(side.path.form(side.value), patterns_of(self.key))
        return Cycle(found.points, frozen(found.patterns), found.form)

    @property
    def change(self) -> str:
        """One of "appears", "vanishes", "loses stability", "gains stability", "changes type"."""
        before, after = self.states
        if VIRTUAL in self.states:
            return "appears" if before == VIRTUAL else "vanishes"
        return "loses stability" if not before else "changes type" if after else "gains stability"

    @property
    def involves_attractor(self) -> bool:
        """Whether this cycle is stable on one side."""
        return 0 in self.states

    @property
    def before(self) -> tuple[Cycle, ...]:
        """All the cycles, stable or not, at a slightly smaller value."""
        return self.sides[0].cycles

    @property
    def after(self) -> tuple[Cycle, ...]:
        return self.sides[1].cycles

    @property
    def changes_attractors(self) -> bool:
        """Whether the stable periods differ across it. Not so if a cycle only crosses a border."""
        before, after = ([period for period, _ in side.stable] for side in self.sides)
        return before != after

    @property
    def multiple_attractor(self) -> bool:
        """Whether several stable cycles appear, or vanish, at this one value."""
        before, after = (set(side.stable) for side in self.sides)
        return self.changes_attractors and max(len(before - after), len(after - before)) > 1

    @property
    def transition(self) -> str:
        """The stable cycles on either side, such as "L → RL + RLL"."""
        names = ([name_of(patterns_of(key)) for key in side.stable] for side in self.sides)
        return " → ".join(" + ".join(side) or "none" for side in names)

    def __repr__(self) -> str:
        stability = "stable " if self.involves_attractor else "unstable "
        subject = stability * (VIRTUAL in self.states) + self.name
        return f"Bifurcation({self.kind} at {self.value:.6g}, {subject} {self.change})"


@dataclass(frozen=True, eq=False, repr=False)
class Bifurcations(Result):
    """A sequence of `Bifurcation`s, by value and then by period, and the `branches` they join.

    Up to the period `complete_up_to` every itinerary was followed. Beyond it the cycles come from a
    search at sample values and beside each event.
    """

    events: tuple[Bifurcation, ...]
    branches: tuple[Branch, ...]
    max_period: int
    complete_up_to: int

    def __len__(self) -> int:
        return len(self.events)

    def __iter__(self) -> Iterator[Bifurcation]:
        return iter(self.events)

    def __getitem__(self, index: Any) -> Any:
        return self.events[index]

    @property
    def of_attractors(self) -> tuple[Bifurcation, ...]:
        """The events of cycles that are stable on one side."""
        return tuple(event for event in self if event.involves_attractor)

    def __repr__(self) -> str:
        found = f"{counted(len(self), 'event')} up to period {self.max_period}"
        found += f", {len(self.of_attractors):,} of attractors"
        if self.complete_up_to >= self.max_period:
            return f"Bifurcations({found})"
        reach = f"complete up to {self.complete_up_to}" if self.complete_up_to else "heuristic"
        return f"Bifurcations({found}, {reach})"

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        facts = ["value", "kind", "name", "period", "change", "involves_attractor", "transition"]
        rows = [[getattr(event, fact) for fact in facts] for event in self]
        return pd.DataFrame(rows, columns=facts)
