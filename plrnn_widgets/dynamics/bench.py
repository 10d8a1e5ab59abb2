"""A family's map as kernels see it: one system, which they move from pixel to pixel."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.balance import Balanced, power_of_two
from plrnn_widgets.dynamics.cycle import Patterns
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.itineraries import Scratch
from plrnn_widgets.jit import kernel
from plrnn_widgets.parallel import checkpoint, slices

INNER: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True}
_WEIGHTS_PER_BLOCK = 20_000


class Bench(NamedTuple):
    """A balanced system and work space. Each thread needs its own `copy`."""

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
        with np.errstate(over="ignore"):  # in a monomial that may not be used
            inside = columns[int(0.618 * len(columns))] * rows[int(0.618 * len(rows))]
        form = family.form_of(inside)
        scale = Balanced.of(form).scale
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
        return cls(system, arrays[-1][0], *plane, work, points, visited).copy()

    def copy(self) -> "Bench":
        weights, views, start = self.weights.copy(), [], 0
        for array in *self.system[:-1], self.W1:
            views.append(weights[start : start + array.size].reshape(array.shape))
            start += array.size
        return self._replace(
            system=Balanced._make([*views[:-1], self.system.scale]),
            W1=views[-1],
            weights=weights,
            work=Scratch._make(array.copy() for array in self.work),
            points=self.points.copy(),
            visited=self.visited.copy(),
        )

    def folded(self, patterns: Patterns) -> tuple[Balanced, Floats, Floats, Patterns]:
        """The same affine maps from fewer units: the constant ones that stay on join A and h₁.

        Returns that system, its weights and their terms, and the patterns of the other units.
        """
        bench, joining = self.copy(), patterns.all(axis=0) & self.steady
        At, W1t, _, W2t, h1, h2, _ = bench.system
        bench.weights[self.varying] = self.terms[:, 0]
        At += (W2t * joining) @ W1t
        h1 += (h2 * joining) @ W1t
        terms = self.terms.copy()
        terms[:, 0] = bench.weights[self.varying]
        return bench.system, bench.weights, terms, patterns & ~joining


def attract(family: Family, monomials: Floats, points: Floats) -> NDArray[np.bool_]:
    """Which cycles (count, period, size) attract, each under the form with its `monomials`."""
    period, verdicts = points.shape[1], np.empty(len(points), bool)
    bench = Bench.of(family, monomials, np.ones((1, monomials.shape[1])), period)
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
        move_to(bench, bench.weights, bench.terms, pixel)
        for t in range(points.shape[1]):
            for i in range(points.shape[2]):
                bench.points[t, i] = points[pixel, t, i]
        verdicts[pixel] = attracts(bench, points.shape[1])


@kernel(**INNER)
def move_to(bench: Bench, weights: Floats, terms: Floats, pixel: int) -> None:
    columns, rows = bench.columns, bench.rows
    row = pixel // len(columns)
    column = pixel - row * len(columns)
    for i in range(len(terms)):
        value = 0.0
        for k in range(terms.shape[1]):
            value += terms[i, k] * columns[column, k] * rows[row, k]
        weights[bench.varying[i]] = value


@kernel(**INNER, fastmath={"contract", "reassoc"})
def iterate(bench: Bench, steps: int, trail: Patterns) -> None:
    """Apply the map to the last row of `points`. The `trail` gets the last regions visited."""
    At, W2t, h1, h2, W1 = (
        bench.system.At,
        bench.system.W2t,
        bench.system.h1,
        bench.system.h2,
        bench.W1,
    )
    z, image, active = (
        bench.points[len(bench.points) - 1],
        bench.work.maps[0, 0],
        bench.work.arguments,
    )
    for t in range(len(trail) - steps, len(trail)):
        for unit in range(len(active)):
            active[unit] = h2[unit]
        for i in range(len(z)):
            image[i] = h1[0, i]
        for j in range(len(z)):
            weight = z[j]
            for unit in range(len(active)):
                active[unit] += weight * W2t[j, unit]
            for i in range(len(z)):
                image[i] += weight * At[j, i]
        for unit in range(len(active) if t >= 0 else 0):
            trail[t, unit] = active[unit] > 0
        for i in range(len(z)):
            total = image[i]
            for unit in range(len(active)):
                total += W1[i, unit] * (active[unit] if active[unit] > 0 else 0.0)
            z[i] = total


@kernel(**INNER)
def extent_of(points: Floats, period: int) -> float:
    extent = 1.0
    for t in range(period):
        for i in range(points.shape[1]):
            if abs(points[t, i]) > extent:
                extent = abs(points[t, i])
    return extent


@kernel(**INNER)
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
            early = size if turn == 20 else early  # the first turns are a transient
            early, late = (max(early, size), 0.0) if turn < 200 else (early, max(late, size))
            if size < 1e-4 * early or not size < 1e12:
                late = size
                break
        if not late < 0.999 * early:
            return False
    return True
