"""The list that a search fills: it verifies candidates, lists each cycle once, and counts work."""

import contextlib
from collections.abc import Callable, Iterator
from weakref import WeakKeyDictionary

import numpy as np

from plrnn_widgets.checks import Floats, Integers, frozen
from plrnn_widgets.dynamics.balance import Balanced
from plrnn_widgets.dynamics.continua import admissible_part, solutions
from plrnn_widgets.dynamics.cycle import Cycle, Patterns
from plrnn_widgets.dynamics.itineraries import BORDER, Batch, solve_each, standard_form
from plrnn_widgets.jit import kernel
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.models.form import Form
from plrnn_widgets.models.stepper import Stepper
from plrnn_widgets.parallel import checkpoint, progress

_LENGTHY = 1.5  # nominal seconds of work from which a search shows its progress
_RESIDUAL = 1e-8  # how far, relative to the cycle, the map may miss the next point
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
        self._feeding = self.system.W1t.any(axis=1)  # only these units can cut a continuum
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
        if len(batch.bounds) == 1:
            return True
        costs = 3 * self.system.seconds_per_solve(batch.periods).cumsum()
        first = 0
        while first < len(costs):
            checkpoint()
            before = costs[first - 1] if first else 0.0
            end = max(first + 1, int(costs.searchsorted(before + _SECONDS_PER_BLOCK)))
            bounds = batch.bounds[first : end + 1]
            patterns, bounds = batch.patterns[bounds[0] : bounds[-1]], bounds - bounds[0]
            points, solved = solve_each(self.system, patterns, bounds)
            self.spent += float(costs[end - 1] - before)
            doubtful = self._keep(patterns, bounds, points, solved)
            doubtful += [patterns[bounds[i] : bounds[i + 1]] for i in np.flatnonzero(~solved)]
            for itinerary in doubtful:
                if self.spent > limit:
                    return False
                self._add_singular(itinerary)
            if (first := end) < len(costs) and self.spent > limit:
                return False
        return True

    def _keep(
        self,
        patterns: Patterns,
        bounds: Integers,
        points: Floats,
        solved: Patterns,
        dimension: int = 0,
        ends: Floats | None = None,
    ) -> list[Patterns]:
        """List the solutions that the map follows. Returns itineraries that must be singular."""
        system, firsts, periods = self.system, bounds[:-1], bounds[1:] - bounds[:-1]
        following = np.arange(1, len(points) + 1)
        following[bounds[1:] - 1] = firsts
        with np.errstate(all="ignore"):
            extents = np.maximum.reduceat(np.abs(points), firsts).max(axis=1, initial=1)
            extent = extents.repeat(periods)[:, None]
            arguments = points @ system.W2t + system.h2
            actual, touching = arguments > BORDER * extent, np.abs(arguments) <= BORDER * extent
            images = points @ system.At + np.maximum(arguments, 0) @ system.W1t
            images += system.h1 if self.phases == 1 else np.resize(system.h1, points.shape)
            allowed = _RESIDUAL * max(1, system.gain / 100) * extent
            close = np.abs(images - points[following]) <= allowed
        checks = np.concatenate([close, touching | (actual == patterns)], axis=1)
        real = solved & np.logical_and.reduceat(checks, firsts).all(axis=1)
        if not real.any():
            return []
        order, verdicts = np.zeros(len(points), np.int64), np.zeros((len(solved), 3), np.int64)
        _standardise(actual, bounds, points, extents, real, self.phases, order, verdicts)
        verdicts[:, 1] = np.logical_or.reduceat(touching, firsts).any(axis=1)
        actual, touching = frozen(actual[order]), frozen(touching[order])
        points = frozen(points[order] * self.system.scale + 0.0)
        if ends is not None:
            ends = frozen(ends[:, order] * self.system.scale)
        doubtful = []
        for first, (period, on_border, repeats) in zip(
            bounds[:-1][real].tolist(), verdicts[real].tolist(), strict=True
        ):
            rows = slice(first, first + period)
            key = period, actual[rows].tobytes()
            if repeats and not dimension:
                doubtful.append(actual[rows])
            elif key not in self.cycles or dimension > self.cycles[key].dimension:
                zeros = touching[rows] if on_border else None
                self.cycles[key] = Cycle(
                    points[rows], actual[rows], self.form, self.model, zeros, dimension, ends
                )
                self.spent += _SECONDS_PER_CYCLE
                self.bytes += 700 + period * (8 * points.shape[1] + 3 * actual.shape[1])
        return doubtful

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
        bounds, solved = np.array([0, period]), np.ones(1, bool)
        self._keep(patterns, bounds, points, solved, directions.shape[2], ends)


@kernel(_nrt=False)
def _standardise(
    patterns: Patterns,
    bounds: Integers,
    points: Floats,
    extents: Floats,
    real: Patterns,
    phases: int,
    order: Integers,
    verdicts: Integers,
) -> None:
    """Put the rows of each real cycle into `order` in their standard rotation.

    Its verdict gets the least period first, and last whether its patterns repeat sooner than that.
    """
    for i in range(len(real)):
        if not real[i]:
            continue
        first, period = bounds[i], bounds[i + 1] - bounds[i]
        shift, root = standard_form(patterns, first, first + period, phases)
        for t in range(period):
            order[first + t] = first + (t + shift) % period
        least = root
        while least < period:
            closes = period % least == 0
            for j in range(points.shape[1]):
                closes &= abs(points[first + least, j] - points[first, j]) <= _RESIDUAL * extents[i]
            if closes:
                break
            least += root
        verdicts[i, 0], verdicts[i, 2] = least, least > root
