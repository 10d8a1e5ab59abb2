"""Finding the fixed points and cycles of a model, completely wherever that is feasible."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import real_array, real_number, whole_number, within_memory
from plrnn_widgets.dynamics.catalogue import Catalogue, form_of
from plrnn_widgets.dynamics.complete import search_completely
from plrnn_widgets.dynamics.cycle import Cycle, with_multipliers
from plrnn_widgets.dynamics.itineraries import Batch
from plrnn_widgets.dynamics.scyfi import Scyfi
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.form import Form
from plrnn_widgets.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd

MAX_PERIOD = 10_000
METHODS = ("auto", "complete", "scyfi")

_COMPLETE_BUDGET = 60.0
_OUTER = 200
_MAX_GAIN = 1e8


@dataclass(frozen=True, eq=False, repr=False)
class Cycles(Result):
    """A sequence of `Cycle`s, by period and then by itinerary. `cycles["RLL"]` picks one by name.

    No cycle of period up to `complete_up_to` is missing. Beyond it the list is what a heuristic
    found, and unless it `finished`, a larger budget would let it look further.
    """

    cycles: tuple[Cycle, ...]
    max_period: int
    complete_up_to: int
    finished: bool

    def __len__(self) -> int:
        return len(self.cycles)

    def __iter__(self) -> Iterator[Cycle]:
        return iter(self.cycles)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, str):
            return self.cycles[index]
        for cycle in self.cycles:
            if cycle.name == index:
                return cycle
        raise KeyError(f"no cycle is named {index!r}; the first are {[c.name for c in self[:8]]}")

    @property
    def complete(self) -> bool:
        return self.complete_up_to == self.max_period

    @property
    def stable(self) -> tuple[Cycle, ...]:
        return tuple(cycle for cycle in with_multipliers(self) if cycle.stable)

    @property
    def counts(self) -> list[int]:
        """How many cycles there are of period 1, 2 … `max_period`."""
        periods = np.array([cycle.period for cycle in self.cycles], np.int64)
        return np.bincount(periods, minlength=self.max_period + 1)[1:].tolist()

    def of_period(self, period: int) -> tuple[Cycle, ...]:
        return tuple(cycle for cycle in self.cycles if cycle.period == period)

    def __repr__(self) -> str:
        reach = f"complete up to {self.complete_up_to}" if self.complete_up_to else "heuristic"
        found = f"{counted(len(self), 'cycle')} up to period {self.max_period}"
        return f"Cycles({found}, {'complete' if self.complete else reach})"

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        facts = ["name", "period", "kind", "stable", "spectral_radius"]
        facts += ["on_border", "continuum", "outside_clamp"]
        rows = [[getattr(cycle, fact) for fact in facts] for cycle in with_multipliers(self)]
        return pd.DataFrame(rows, columns=facts)


def find_cycles(
    model: Model | Form,
    max_period: int,
    method: str = "auto",
    seed: int = 0,
    *,
    budget: float | None = None,
    known: Iterable[Cycle | ArrayLike] = (),
    outer: int | None = None,
    inner: int = 50,
    inputs: ArrayLike | None = None,
) -> Cycles:
    """The fixed points and cycles of period up to `max_period`, stable or not.

    Along an itinerary (a sequence of on/off patterns) the map is affine, so its cycle solves
    (I − J_k ⋯ J₁) z = b, and exists if the solution visits the regions that were assumed.

    method
        "complete" solves or rules out every itinerary, and refuses if that is not feasible.
        "scyfi" is the heuristic: from close returns of orbits and from random itineraries, it
        adopts the regions that a solution visits and solves again, up to `inner` (N_in) times,
        until `outer` (N_out, 200 by default) draws in a row bring nothing new. "auto" is complete
        as far as the budget goes, and heuristic beyond. A tanh network gets Newton's method.
    budget
        Work allowed for each of the two stages, in nominal seconds. It is counted, not timed, so
        results are reproducible. The default is 1; it is 60 for "complete", and unlimited for
        "scyfi" with a given `outer`.
    known
        Cycles, or arrays of points, of a similar model. They are tried whatever the budget.
    inputs
        One period of a periodic input, shape (steps, n_inputs). Periods are then multiples of
        `steps`, and `inputs[0]` acts on the first point of each cycle.

    >>> cycles = pw.find_cycles(pw.examples.lozi(), 10)
    >>> cycles, cycles.counts
    (Cycles(41 cycles up to period 10, complete), [2, 1, 0, 1, 0, 4, 4, 7, 10, 12])
    >>> [cycle.name for cycle in pw.find_cycles(pw.examples.overlapping_cycles(), 8).stable]
    ['RL', 'RLL']
    """
    form = form_of(model)
    max_period = whole_number("max_period", max_period, 1, MAX_PERIOD)
    within_memory("the equations of one cycle", 9 * (max_period - 1) * form.A.size)
    seed, inner = whole_number("seed", seed, 0), whole_number("inner", inner)
    draws = _OUTER if outer is None else whole_number("outer", outer)
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"method must be one of {METHODS}, got {method!r}")
    if method == "complete" and form.smooth:
        raise ValueError('method "complete" needs a piecewise-linear model, got a tanh network')
    if budget is None:
        unlimited = method == "scyfi" and outer is not None
        budget = np.inf if unlimited else _COMPLETE_BUDGET if method == "complete" else 1.0
    elif (budget := real_number("budget", budget)) < 0:
        raise ValueError(f"budget must be zero or more seconds, got {budget:g}")
    if inputs is not None:
        inputs = inputs if isinstance(model, Form) else model.read_inputs(inputs)
        inputs = real_array("inputs", inputs, ("steps", form.C.shape[1]))
        if max_period < len(inputs):
            raise ValueError(f"max_period must cover the {len(inputs)} inputs, got {max_period}")

    catalogue, complete_up_to, finished = Catalogue(model, inputs), 0, True
    phases = catalogue.phases
    if not form.smooth and not catalogue.system.gain <= _MAX_GAIN:
        raise ValueError(
            f"expected slopes up to {_MAX_GAIN:g}, beyond which rounding cannot tell a cycle from "
            f"a border, got about {catalogue.system.gain:.0e}"
        )
    if method != "scyfi" and not form.smooth:
        complete_up_to = search_completely(catalogue, max_period, budget, method == "complete")
    if periods := range((complete_up_to // phases + 1) * phases, max_period + 1, phases):
        scyfi = Scyfi(catalogue, max_period, seed, draws, inner)
        _continue(scyfi, known, periods)
        finished = budget > 0 and scyfi.search(periods, catalogue.spent + budget)
    return Cycles(_sorted(catalogue, max_period), max_period, complete_up_to, finished)


def _continue(scyfi: Scyfi, known: Iterable[Cycle | ArrayLike], periods: range) -> None:
    """Start from the itineraries of known cycles, or from their points if they have none."""
    form, itineraries, seeds = scyfi.catalogue.form, [], []
    for cycle in known:
        given = cycle.points if isinstance(cycle, Cycle) else cycle
        points = real_array("a known cycle", given, ("period", len(form.h1)))
        if len(points) not in periods:
            continue
        patterns = cycle.patterns if isinstance(cycle, Cycle) and not form.smooth else None
        if patterns is not None and patterns.shape[1] == len(form.h2):
            itineraries.append(patterns)
        else:
            seeds.append(points)
    if itineraries:
        scyfi.walker.walk(Batch.of(itineraries), scyfi.inner)
    scyfi.start_from(seeds)


def _sorted(catalogue: Catalogue, max_period: int) -> tuple[Cycle, ...]:
    cycles = catalogue.cycles
    if catalogue.form.smooth:
        keys = sorted(cycles, key=lambda key: cycles[key].points[0].round(6).tolist(), reverse=True)
    else:
        keys = sorted(cycles, reverse=True)
    return tuple(
        cycles[key] for key in sorted(keys, key=lambda key: key[0]) if key[0] <= max_period
    )
