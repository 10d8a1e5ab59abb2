"""A family's map as kernels see it: one system, which they move from pixel to pixel."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.balance import Balanced, power_of_two
from plrnn_widgets.dynamics.cycle import Patterns
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.itineraries import Scratch, fill_arguments
from plrnn_widgets.dynamics.small_algebra import add_rows
from plrnn_widgets.jit import kernel, subroutine
from plrnn_widgets.models.form import gated
from plrnn_widgets.parallel import checkpoint, slices

_WEIGHTS_PER_BLOCK = 20_000


class Bench(NamedTuple):
    """A balanced system and work space. Kernels need a `copy`, and each thread its own."""

    system: Balanced  # its arrays are views of `weights`
    W1: Floats  # by rows, and such a view too
    weights: Floats
    varying: Integers  # which weights change from pixel to pixel
    terms: Floats  # their coefficients of the family's monomials
    steady: Patterns  # the hidden units that have none of them
    columns: Floats  # a pixel's monomials are those of its column times those of its row
    rows: Floats
    work: Scratch
    points: Floats  # the last solution, and a spare row
    visited: Patterns  # the regions that it lies in

    @classmethod
    def of(cls, family: Family, columns: Floats, rows: Floats, max_period: int) -> "Bench":
        form, scale = family.typical_form, family.scale
        reach = np.abs(form.W2 * scale).max(axis=1, initial=0)
        reach = power_of_two(reach)[:, None]
        A, W1, W2, h1, h2 = family.terms
        At, W1t, W2 = (A * scale).mT / scale, W1.mT * reach / scale, W2 * scale / reach
        arrays = At, W1t, W2, W2.mT, h1[:, None] / scale, h2 / reach[:, 0], W1t.mT
        flat = np.hstack([array.reshape(len(A), -1) for array in arrays])
        varying = np.flatnonzero(flat[1:].any(axis=0))
        system = Balanced._make([*(array[0] for array in arrays[:-1]), scale])
        points = np.zeros((max_period + 1, family.size))
        visited = np.zeros((max_period, family.hidden), bool)
        work = Scratch.of(system._replace(W1t=W1t.any(axis=0), W2=W2.any(axis=0)), max_period)
        terms = flat[:, varying].T.copy()
        steady = ~(W1[1:].any(axis=(0, 1)) | W2[1:].any(axis=(0, 2)) | h2[1:].any(axis=0))
        plane = flat[0], varying, terms, steady, columns, rows
        return cls(system, arrays[-1][0], *plane, work, points, visited)

    def copy(self) -> "Bench":
        weights = self.weights.copy()
        *arrays, W1 = _views(weights, [*self.system[:-1], self.W1])
        return self._replace(
            system=Balanced._make([*arrays, self.system.scale]),
            W1=W1,
            weights=weights,
            work=Scratch._make(array.copy() for array in self.work),
            points=self.points.copy(),
            visited=self.visited.copy(),
        )

    def folded(self, patterns: Patterns) -> tuple["Bench", Patterns]:
        """The same affine maps from fewer units, and the patterns of those. It cannot `iterate`.

        Of the steady units, those that stay on join A and h₁, and those that stay off are dropped.
        """
        joining = patterns.all(axis=0) & self.steady
        kept = np.flatnonzero(patterns.any(axis=0) ^ joining | ~self.steady)
        At, W1t, W2, W2t, h1, h2 = _views(np.arange(len(self.weights)), self.system[:-1])
        parts = [At, W1t[kept], W2[kept], W2t[:, kept], h1, h2[kept]]
        taken = np.concatenate([part.ravel() for part in parts])
        varying = taken.searchsorted(self.varying[self.varying <= taken[-1]])
        weights, terms = self.weights[taken], self.terms[: len(varying)].copy()
        system = Balanced._make([*_views(weights, parts), self.system.scale])
        weights[varying] = 1  # not to be taken for zeros
        work = Scratch.of(system, len(patterns))
        weights[varying] = terms[:, 0]
        At, h1, whole = system.At, system.h1, self.system
        At += gated(whole.W2t, joining, whole.W1t)
        h1 += (whole.h2 * joining) @ whole.W1t
        terms[:, 0] = weights[varying]
        small = self._replace(system=system, weights=weights, varying=varying, terms=terms)
        return small._replace(work=work), patterns.take(kept, axis=1)


def _views(flat: NDArray[Any], arrays: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """Its entries in the shapes of these arrays, one after the other."""
    views, end = [], 0
    for array in arrays:
        start, end = end, end + array.size
        views.append(flat[start:end].reshape(array.shape))
    return views


def attract(family: Family, monomials: Floats, points: Floats) -> NDArray[np.bool_]:
    """Which cycles (count, period, size) attract, each under the form with its `monomials`."""
    period, verdicts = points.shape[1], np.empty(len(points), bool)
    bench = Bench.of(family, monomials, np.ones((1, monomials.shape[1])), period).copy()
    balanced = points / bench.system.scale
    for block in slices(
        len(points), 1 + _WEIGHTS_PER_BLOCK // (period * (200 + len(bench.weights)))
    ):
        checkpoint()
        _attract(bench, block.start, block.stop, balanced, verdicts)
    return verdicts


@kernel(_nrt=False)
def _attract(bench: Bench, start: int, stop: int, points: Floats, verdicts: Patterns) -> None:
    for pixel in range(start, stop):
        move_to(bench, pixel)
        for t in range(points.shape[1]):
            for i in range(points.shape[2]):
                bench.points[t, i] = points[pixel, t, i]
        verdicts[pixel] = attracts(bench, points.shape[1])


@subroutine
def move_to(bench: Bench, pixel: int) -> None:
    columns, rows, terms = bench.columns, bench.rows, bench.terms
    row = pixel // len(columns)
    column = pixel - row * len(columns)
    for i in range(len(terms)):
        value = 0.0
        for k in range(terms.shape[1]):
            value += terms[i, k] * columns[column, k] * rows[row, k]
        bench.weights[bench.varying[i]] = value


@subroutine(fastmath={"contract", "reassoc"})
def iterate(bench: Bench, steps: int, trail: Patterns) -> None:
    """Apply the map to the last row of `points`. The `trail` gets the last regions visited.

    The models' own steps will not do, since they are laid out for weights that stay as they are.
    """
    (At, _, _, _, h1, _, _), W1, last = bench.system, bench.W1, len(bench.points) - 1
    z, image, active = bench.points[last], bench.work.maps[0, 0], bench.work.arguments
    for t in range(len(trail) - steps, len(trail)):
        fill_arguments(bench.system, bench.points, last, active)
        for i in range(len(z)):
            image[i] = h1[0, i]
        add_rows(image, z, At)
        for unit in range(len(active) if t >= 0 else 0):
            trail[t, unit] = active[unit] > 0
        for i in range(len(z)):
            total = image[i]
            for unit in range(len(active)):
                total += W1[i, unit] * (active[unit] if active[unit] > 0 else 0.0)
            z[i] = total


@subroutine
def extent_of(points: Floats, period: int) -> float:
    extent = 1.0
    for t in range(period):
        for i in range(points.shape[1]):
            if abs(points[t, i]) > extent:
                extent = abs(points[t, i])
    return extent


@subroutine
def attracts(bench: Bench, period: int) -> bool:
    """For a cycle on a border, where multipliers describe one side only: follow perturbations."""
    points, last = bench.points, len(bench.points) - 1
    nudge = 1e-6 * extent_of(points, period)
    for trial in range(8):
        for i in range(points.shape[1]):
            points[last, i] = points[0, i] + nudge * np.cos(trial * np.pi / 4 + 2.4 * i)
        size, early, late = 1.0, 1.0, 0.0  # with its peaks in the two halves of the run
        for turn in range(400):
            iterate(bench, period, bench.visited[:0])
            distance = 1e-300
            for i in range(points.shape[1]):
                distance += abs(points[last, i] - points[0, i]) / nudge
            for i in range(points.shape[1]):
                points[last, i] = points[0, i] + (points[last, i] - points[0, i]) / distance
            size *= distance
            early = size if turn == 100 else early  # the first turns are a transient
            early, late = (max(early, size), 0.0) if turn < 200 else (early, max(late, size))
            if size < 1e-4 * early or not size < 1e12:
                late = size
                break
        if not late < 0.999 * early:
            return False
    return True
