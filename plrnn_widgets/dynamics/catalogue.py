"""The list that a search fills: it solves candidates, lists each cycle once, and counts work."""

import contextlib
from collections.abc import Callable, Iterator
from weakref import WeakKeyDictionary

import numpy as np

from plrnn_widgets.checks import Floats, frozen
from plrnn_widgets.dynamics.balance import Balanced
from plrnn_widgets.dynamics.continua import admissible_part, solutions
from plrnn_widgets.dynamics.cycle import Cycle, Patterns
from plrnn_widgets.dynamics.itineraries import Batch, solve_each, standard_form
from plrnn_widgets.dynamics.verification import verify
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.models.form import Form
from plrnn_widgets.models.stepper import Stepper
from plrnn_widgets.parallel import checkpoint, progress, unlocked_property

_LENGTHY = 1.5  # nominal seconds of work from which a search shows its progress
_SECONDS_PER_CYCLE = 8e-6
_SECONDS_PER_BLOCK = 0.01
_balanced: WeakKeyDictionary[Stepper, Balanced] = WeakKeyDictionary()


def form_of(model: Model | Form) -> Form:
    return model if isinstance(model, Form) else require_model(model).form


def balanced(model: Model | Form) -> Balanced:
    """That of a model is kept for as long as the model is."""
    if isinstance(model, Form):
        return Balanced.of(model)
    if (stepper := require_model(model).stepper) not in _balanced:
        _balanced[stepper] = Balanced.of(stepper.form)
    return _balanced[stepper]


class Catalogue:
    """The cycles found so far, by key, and the nominal seconds `spent` on finding them."""

    def __init__(self, model: Model | Form, inputs: Floats | None = None) -> None:
        self.form, self.inputs = form_of(model), inputs
        self.model = None if isinstance(model, Form) else model
        self.system = balanced(model) if inputs is None else Balanced.of(self.form, inputs)
        self.phases = len(self.system.h1)
        self.cycles: dict[tuple[int, bytes], Cycle] = {}
        self.spent, self.bytes = 0.0, 0
        self.undecided = np.inf  # the least period at which rounding left a question open
        self._singular: set[tuple[int, bytes]] = set()

    @contextlib.contextmanager
    def progress(self, label: str, expected: float) -> Iterator[Callable[[], None]]:
        """Yield `update()`, a checkpoint that also moves a bar if `expected` seconds are many."""
        start, shown = self.spent, 0
        with progress(label if expected > _LENGTHY else None, 100) as advance:

            def update() -> None:
                nonlocal shown
                checkpoint()
                percent = min(99, int(100 * (self.spent - start) / max(expected, _LENGTHY)))
                advance(percent - shown)
                shown = percent

            yield update

    def add(self, batch: Batch, limit: float = np.inf) -> bool:
        """Keep the cycles that these itineraries hold. False if `spent` passed `limit` first."""
        (patterns, bounds), count = batch, len(batch.bounds) - 1
        if not count:
            return True
        seconds = 3 * count * self.system.seconds_per_solve(len(patterns) / count)
        if count > 1 and seconds > _SECONDS_PER_BLOCK:
            first, second = batch.halves()
            return self.add(first, limit) and self.spent <= limit and self.add(second, limit)
        checkpoint()
        points, solved = solve_each(self.system, patterns, bounds)
        self.spent += seconds
        doubtful = self._keep(batch, points, solved)
        doubtful += [patterns[bounds[i] : bounds[i + 1]] for i in (~solved).nonzero()[0].tolist()]
        for itinerary in doubtful:
            if self.spent > limit:
                return False
            self._add_singular(itinerary)
        return True

    def _keep(
        self,
        batch: Batch,
        points: Floats,
        solved: Patterns,
        dimension: int = 0,
        ends: Floats | None = None,
    ) -> list[Patterns]:
        """List the solutions that the map follows. Returns itineraries that must be singular."""
        order, actual, touching, verdicts = verify(self.system, batch, points, solved)
        points = frozen(points.take(order, 0) * self.system.scale + 0.0)
        if ends is not None:
            ends = frozen(ends[:, order] * self.system.scale)
        doubtful = []
        for first, end, on_border, repeats in verdicts:
            key = end - first, actual[rows := slice(first, end)].tobytes()
            if repeats and not dimension:
                doubtful.append(actual[rows])
            elif key not in self.cycles or dimension > self.cycles[key].dimension:
                zeros = touching[rows] if on_border else None
                self.cycles[key] = Cycle(
                    points[rows], actual[rows], self.form, self.model, zeros, dimension, ends
                )
                self.spent += _SECONDS_PER_CYCLE
                self.bytes += 700 + (end - first) * (8 * points.shape[1] + 3 * actual.shape[1])
        return doubtful

    @unlocked_property
    def _feeding(self) -> Patterns:
        """The units that can cut a continuum."""
        return np.asarray(self.system.W1t.any(axis=1))

    def _add_singular(self, patterns: Patterns) -> None:
        period = len(patterns)
        patterns = patterns & self._feeding
        self.spent += 4e-6
        if (given := (period, patterns.tobytes())) in self._singular:
            return
        shift, root = standard_form(patterns, 0, period, self.phases)
        patterns = np.roll(patterns, -shift, axis=0)
        self.spent += 2e-5
        known = (key := (period, patterns.tobytes())) in self._singular
        self._singular |= {given, key}
        if known:
            return
        checkpoint()
        self.spent += 5e-5 + 1e-5 * period + 20 * self.system.seconds_per_solve(period)
        try:
            if (family := solutions(self.system, patterns)) is None:
                return
            for steps in range(root, period, root):
                if period % steps == 0 and family.repeats_after(steps):
                    self._add_singular(patterns[:steps])
                    return
            self.spent += 3e-3 if family.directions.shape[2] > 1 else 2e-4
            if (part := admissible_part(self.system, patterns, family)) is None:
                return
        except FloatingPointError:
            self.undecided = min(self.undecided, period)
            return
        (points, directions), ends = part
        patterns |= ~self._feeding & (points @ self.system.W2t + self.system.h2 > 0)
        self._keep(Batch.of([patterns]), points, np.ones(1, bool), directions.shape[2], ends)
