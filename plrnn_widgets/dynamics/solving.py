"""From one itinerary, or one approximate orbit, to an exact cycle."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import Floats, frozen, real_array
from plrnn_widgets.dynamics.catalogue import Catalogue, balanced, form_of
from plrnn_widgets.dynamics.cycle import Cycle, Linearised, Patterns
from plrnn_widgets.dynamics.itineraries import Batch, solve_each
from plrnn_widgets.dynamics.newton import refine
from plrnn_widgets.dynamics.verification import verify
from plrnn_widgets.dynamics.walks import NEARBY, Walker
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.form import Form


@dataclass(frozen=True, eq=False, repr=False)
class Candidate(Linearised):
    """The solution of one itinerary: a cycle if `admissible`, otherwise a virtual one.

    The points keep the itinerary's rotation, and are NaN if its equations are `singular`.
    """

    admissible: bool
    singular: bool

    @cached_property
    def margins(self) -> Floats:
        """Each unit's argument at each point, signed to be positive on the itinerary's side."""
        return np.where(self.slopes, 1, -1) * self.form.arguments(self.points)

    def __repr__(self) -> str:
        verdict = "singular" if self.singular else "admissible" if self.admissible else "virtual"
        return f"Candidate({' '.join(self.itinerary or ())}, {verdict})"


def pattern_length(form: Form) -> int:
    """The number of hidden units that a step of an itinerary names."""
    if form.smooth:
        raise ValueError("expected a piecewise-linear model: a tanh network has no itineraries")
    return len(form.h2)


def read_itinerary(form: Form, itinerary: Any) -> Patterns:
    """Patterns of shape (period, hidden) from "RLL", "10 11", ("10", "11") or booleans."""
    hidden, rows = pattern_length(form), itinerary
    if isinstance(rows, str):
        rows = list(rows.replace(" ", "")) if hidden == 1 else rows.split()
    if isinstance(rows, Sequence) and all(isinstance(row, str) for row in rows):
        if rows and all(len(row) == hidden and not row.strip("LR01") for row in rows):
            return np.array([[letter in "R1" for letter in row] for row in rows], bool)
        rows = []
    plain = isinstance(rows, np.ndarray) and rows.dtype == bool
    patterns = rows if plain else real_array("an itinerary", rows)
    shaped = patterns.ndim == 2 and len(patterns) and patterns.shape[1] == hidden
    if not shaped or not (plain or (patterns == patterns.astype(bool)).all()):
        example = '"RLL"' if hidden == 1 else f"a row of {hidden} zeros and ones for each step"
        raise ValueError(f"expected an itinerary such as {example}, got {itinerary!r}")
    return np.array(patterns, dtype=bool, order="C")


def solve_itinerary(model: Model | Form, itinerary: Any) -> Candidate:
    """Solve z_{t+1} = J_t z_t + b_t, z_{k+1} = z₁ for the affine pieces that an itinerary names.

    >>> solve_itinerary(pw.examples.skew_tent(), "RL")
    Candidate(R L, admissible)
    >>> solve_itinerary(pw.examples.skew_tent(), "L").margins
    array([[-1.25]])
    """
    form = form_of(model)
    patterns, system = read_itinerary(form, itinerary), balanced(model)
    batch = Batch(patterns, np.array([0, len(patterns)]))
    points, solved = solve_each(system, *batch)
    if not solved[0]:
        points[:] = np.nan
    admissible = bool(verify(system, batch, points, solved).verdicts)
    return Candidate(frozen(points * system.scale), patterns, form, admissible, not solved[0])


def cycles_with(model: Model | Form, itineraries: Iterable[Any]) -> list[Cycle]:
    """The cycles that exist among these itineraries, each once and at its least period."""
    catalogue = Catalogue(model)
    if patterns := [read_itinerary(catalogue.form, itinerary) for itinerary in itineraries]:
        catalogue.add(Batch.of(patterns))
    return list(catalogue.cycles.values())


def polish_cycle(
    model: Model | Form, points: ArrayLike, inputs: Floats | None = None
) -> Cycle | None:
    """The exact cycle that approximate `points`, of shape (period, size), lead to, or None.

    This is Newton's method, which for a piecewise-linear map is SCYFI's inner loop and ends after
    one step if the points are in the right regions. From a poor guess it may reach a cycle far
    away. `inputs` is one period of a periodic input, the first row of which acts on `points[0]`.

    >>> polish_cycle(pw.examples.skew_tent(), [[0.9], [-0.7], [0.8], [-0.6]])
    Cycle(RL, period 2, node)
    """
    catalogue = Catalogue(model, inputs)
    guess = real_array("points", points, ("period", len(catalogue.form.h1)))
    if len(guess) % catalogue.phases:
        raise ValueError(f"expected a multiple of {catalogue.phases} points, got {len(guess)}")
    if catalogue.form.smooth:
        refine(catalogue, guess[None])
    else:
        patterns = catalogue.form.arguments(guess) > 0
        catalogue.add(Batch.of([patterns]))
        if not catalogue.cycles:
            Walker(catalogue, len(guess), memory=64).walk(Batch.of([patterns]), NEARBY)
    return next(iter(catalogue.cycles.values()), None)
