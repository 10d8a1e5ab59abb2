"""Attractors from sampled starts, and which attractor continues which as a model changes."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plrnn_widgets.checks import Floats, frozen, real_array, whole_number, within_memory
from plrnn_widgets.dynamics.attractor import Attractor
from plrnn_widgets.dynamics.flock import DIVERGED, UNDECIDED
from plrnn_widgets.dynamics.sampling import thinned
from plrnn_widgets.dynamics.scouting import natural_scale
from plrnn_widgets.dynamics.survey import MAX_STEPS, Survey
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd

STEPS_FROM_REST = 48


@dataclass(frozen=True, eq=False, repr=False)
class Fates(Result):
    """Where some starts went: `labels` index `attractors`, or are `DIVERGED` or `UNDECIDED`."""

    attractors: tuple[Attractor, ...]
    labels: NDArray[np.int16]

    def _share(self, label: int) -> float:
        return int(np.count_nonzero(self.labels == label)) / self.labels.size

    @property
    def names(self) -> list[str]:
        """The attractors' names, numbered where several have the same: "chaotic (2)"."""
        plain = [attractor.name for attractor in self.attractors]
        return [
            name if plain.count(name) == 1 else f"{name} ({plain[: index + 1].count(name)})"
            for index, name in enumerate(plain)
        ]

    @property
    def shares(self) -> Floats:
        """The fraction of the starts that reach each attractor."""
        return np.array([self._share(label) for label in range(len(self.attractors))])

    @property
    def diverged(self) -> float:
        """The fraction of the starts whose orbits grow without bound."""
        return self._share(DIVERGED)

    @property
    def undecided(self) -> float:
        """The fraction that do neither in the steps allowed: on a saddle, a centre, or too slow."""
        return self._share(UNDECIDED)

    def _outcomes(self) -> str:
        names = self.names
        if len(names) > 4:
            names = [counted(len(names), "attractor")]
        others = {"diverged": self.diverged, "undecided": self.undecided}
        return ", ".join(names + [name for name, share in others.items() if share])

    def to_frame(self) -> "pd.DataFrame":
        """One row for each outcome, indexed by its label."""
        import pandas as pd

        rows = {
            label: (name, each.period, self._share(label), each.lyapunov, each.outside_clamp)
            for label, (each, name) in enumerate(zip(self.attractors, self.names, strict=True))
        }
        others = {DIVERGED: ("diverged", self.diverged), UNDECIDED: ("undecided", self.undecided)}
        extra = {
            label: (name, None, share, np.nan, False)
            for label, (name, share) in others.items()
            if share
        }
        columns = ["outcome", "period", "share", "lyapunov", "outside_clamp"]
        frame = pd.DataFrame.from_dict(rows | extra, orient="index", columns=columns)
        if not frame["outside_clamp"].any():
            del frame["outside_clamp"]
        return frame.astype({"period": "Int64"}).rename_axis("label")


@dataclass(frozen=True, eq=False, repr=False)
class Attractors(Fates):
    """The attractors reached from `starts` (n, M). It indexes like a list of them."""

    starts: Floats

    def __getitem__(self, index: int) -> Attractor:
        return self.attractors[index]

    def __iter__(self) -> Iterator[Attractor]:
        return iter(self.attractors)

    def __len__(self) -> int:
        return len(self.attractors)

    def __repr__(self) -> str:
        return f"Attractors({counted(len(self.starts), 'start')}: {self._outcomes()})"


def read_starts(model: Model, starts: ArrayLike) -> Floats:
    """Validate starts as (n, M). Those of a one-unit model may come as a plain list."""
    given = real_array("starts", starts)
    if not given.size:
        raise ValueError("expected at least one start, got none")
    flat = model.size == 1 and given.ndim == 1
    return model.read_states("starts", given[:, None] if flat else given).reshape(-1, model.size)


def sample_starts(
    model: Model, count: int, seed: int = 0, from_rest: Floats | None = None
) -> Floats:
    """Gaussian states from near the origin to well beyond the model's own scale.

    That scale is 1 for tanh. For ReLU it is set by the biases and by `from_rest`, the first
    `STEPS_FROM_REST` of the origin's orbit, which is computed unless it is given.
    """
    within_memory("the starts", count * model.size)
    generator = np.random.default_rng(seed)
    directions = generator.normal(size=(count, model.size))
    if not model.piecewise_linear:
        return directions * generator.uniform(0.1, 1, (count, 1))
    near = natural_scale(model) or 1.0
    if from_rest is None:
        from_rest = model.orbit(np.zeros(model.size), STEPS_FROM_REST)
    with np.errstate(invalid="ignore"):
        reach = np.abs(from_rest).max(axis=1)
    far = min(np.fmax.reduce(reach, initial=0), 100 * near) if reach[-1] <= 1000 * near else near
    thresholds = model.form.h2 / np.maximum(np.abs(model.form.W2).max(axis=1), 1e-100)
    far = max(near, far, *np.sort(np.abs(thresholds))[len(thresholds) // 2 :][:1])
    return directions * (near / 3 * (30 * far / near) ** generator.random((count, 1)) ** 2)


def find_attractors(
    model: Model,
    starts: ArrayLike | int | None = None,
    *,
    seed: int = 0,
    known: Iterable[Attractor] = (),
    max_steps: int = MAX_STEPS,
) -> Attractors:
    """The attractors that the orbits of `starts` reach, and the share of the starts for each.

    `starts` is an array (n, M), or how many to sample on the model's own scale: by default 512,
    and fewer for a large network. The rest is as in `find_basins`.

    >>> find_attractors(pw.examples.two_and_three_cycle())
    Attractors(512 starts: 2-cycle RL, 3-cycle RLL)
    """
    if starts is None:
        starts = int(np.clip(2e7 // require_model(model).stepper.cost, 64, 512))
    if np.ndim(starts) == 0:
        count, seed = whole_number("starts", starts), whole_number("seed", seed, 0)
        starts = sample_starts(require_model(model), count, seed)
    states = read_starts(require_model(model), starts)
    survey = Survey(model, np.abs(states).max(), known, max_steps)
    survey.rehearse(len(states), states.__getitem__)
    return Attractors(*survey.tidy(survey.settle(states.copy())), frozen(states))


def match_attractors(old: Sequence[Attractor], new: Sequence[Attractor]) -> list[int | None]:
    """For each attractor of `new`, the index of the one in `old` that it continues, or None.

    A cycle continues the one with its itinerary. Otherwise two attractors must be each other's
    nearest, and either have one period or lie closer than half their own size.

    >>> before = find_attractors(pw.examples.fixed_point_and_three_cycle())
    >>> match_attractors(before, find_attractors(pw.examples.two_and_three_cycle()))
    [None, 1]
    """
    distances = np.full((len(new), len(old)), np.inf)
    matches: list[int | None] = [None] * len(new)
    for (i, after), (j, before) in itertools.product(enumerate(new), enumerate(old)):
        if after.points is before.points or (
            after.itinerary and after.itinerary == before.itinerary
        ):
            matches[i] = j
    for i, j in np.ndindex(distances.shape):
        if matches[i] is None and j not in matches:
            distances[i, j] = _distance(new[i].points, old[j].points)
    for i, j in np.ndindex(distances.shape):
        distance = distances[i, j]
        if np.isfinite(distance) and (distances[i].argmin(), distances[:, j].argmin()) == (j, i):
            extent = max(np.ptp(each.points, axis=0).max() for each in (new[i], old[j]))
            if new[i].period == old[j].period or distance < extent / 2:
                matches[i] = j
    return matches


def _distance(first: Floats, second: Floats) -> float:
    """The Hausdorff distance, in the largest coordinate, between samples of two sets."""
    if first.shape[1] != second.shape[1]:
        return np.inf
    gaps = np.abs(thinned(first, 96).T[:, :, None] - thinned(second, 96).T[:, None]).max(axis=0)
    return float(max(gaps.min(axis=0).max(), gaps.min(axis=1).max()))
