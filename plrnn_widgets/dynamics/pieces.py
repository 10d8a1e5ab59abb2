"""The affine maps along one itinerary, and its cycle, at many values of a family's parameters."""

import itertools
from dataclasses import dataclass

import numpy as np

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.cycle import Patterns
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.normal_form import SLACK
from plrnn_widgets.dynamics.reduction import ROUNDING, Products, reduction_of
from plrnn_widgets.dynamics.shooting import Shots, shoot_all
from plrnn_widgets.dynamics.small_algebra import add
from plrnn_widgets.jit import kernel, subroutine
from plrnn_widgets.parallel import checkpoint, slices, unlocked_property

MANY = 3  # unmet conditions are counted up to here

_ENTRIES_PER_BLOCK = 200_000


@dataclass(frozen=True, eq=False)
class Pieces:
    """The hidden units are summed once, so that each value costs a small system's solution."""

    family: Family
    patterns: Patterns

    @unlocked_property
    def reduced(self) -> "Pieces | None":
        """The same cycle as the fixed point of a `Reduction`, if there is one."""
        reduction = reduction_of(self.family, self.patterns)
        return Pieces(reduction, self.patterns.reshape(1, -1)) if reduction else None

    @unlocked_property
    def _borders(self) -> tuple[list[int], Floats]:
        """The monomials on which the arguments depend, and their coefficients [W2ᵀ; h2]."""
        terms, used = self.family.terms, self.family.used
        own = sorted({0, *used.W2, *used.h2})
        return own, np.concatenate([terms.W2[own].mT, terms.h2[own, None]], axis=1).copy()

    @unlocked_property
    def _peaks(self) -> Floats:
        return np.abs(self._borders[1]).max(axis=2, keepdims=True, initial=0)

    @unlocked_property
    def _maps(self) -> tuple[Floats, Products]:
        """[J_t, b_t] by columns, in the family's `scale`, so that one tolerance serves."""
        (A, W1, _, h1, _), used, size = self.family.terms, self.family.used, self.family.size
        shape = len(self.patterns), size + 1, size
        terms = {(i, 0): np.empty(shape) for i in (0, *used.A, *used.h1)}
        for (i, _), term in terms.items():
            term[:, :size], term[:, size] = A[i].T, h1[i]
        for i, (j, borders) in itertools.product((0, *used.W1), zip(*self._borders, strict=True)):
            terms[i, j] = terms.get((i, j), 0) + (borders * self.patterns[:, None]) @ W1[i].T
        scale = self.family.scale
        maps = np.array([*terms.values()]) * np.append(scale, 1)[:, None] / scale
        return maps.reshape(len(terms), -1), Products(*np.transpose([*terms]))

    def solve(self, monomials: Floats) -> Shots:
        """The cycle, real or virtual, for each row of the family's monomials."""
        period, size = len(self.patterns), self.family.size
        shots = Shots.empty(len(monomials), period, size)
        with np.errstate(all="ignore"):
            terms, products = self._maps
            factors = products.of(monomials)
            for block in slices(len(factors), 1 + _ENTRIES_PER_BLOCK // terms.shape[1]):
                checkpoint()
                maps = (factors[block] @ terms).reshape(-1, period, size + 1, size)
                shoot_all(maps, Shots._make(array[block] for array in shots))
            np.multiply(shots.points, self.family.scale, shots.points)
        return shots

    def numerators(self, monomials: Floats, shots: Shots, rows: Integers) -> Floats:
        """For some rows: each unit's argument at each point, times `at_plus_one`."""
        own, borders = self._borders
        numerators = np.empty((len(rows), *self.patterns.shape))
        at = monomials[rows].take(own, 1), shots.points[rows], _factors(shots)[rows]
        _fill_arguments(borders, self._peaks, *at, numerators)
        return numerators.reshape(len(rows), self.patterns.size)

    def numerator(
        self, monomials: Floats, shots: Shots, rows: Integers, columns: Integers
    ) -> Floats:
        """One of the `numerators` in each row, with its rounding error left in."""
        (own, borders), (steps, units) = self._borders, np.divmod(columns, self.family.hidden)
        with np.errstate(all="ignore"):
            weights = np.einsum("nk,kin->ni", monomials[rows].take(own, 1), borders[..., units])
            arguments = np.vecdot(weights[:, :-1], shots.points[rows, steps]) + weights[:, -1]
            return arguments * _factors(shots)[rows]

    def unmet(self, monomials: Floats, shots: Shots, corners: Integers) -> Integers:
        """How many conditions of existence hold at none of the rows `corners[cell]`."""
        (own, borders), counts = self._borders, np.empty(len(corners), np.int64)
        signs = np.where(self.patterns, 1.0, -1.0)
        order = np.tile(np.arange(self.patterns.size), (2, 1))
        _count_unmet(borders, monomials.take(own, 1), *shots[1:], signs, corners, order, counts)
        return counts


def _factors(shots: Shots) -> Floats:
    """`at_plus_one`, but never zero, so that the arguments keep their signs."""
    return np.where(shots.at_plus_one == 0, SLACK, shots.at_plus_one)


@subroutine
def _noise(borders: Floats, monomials: Floats, points: Floats, n: int, unit: int) -> float:
    """What rounding may leave of this unit's argument, at any point of cycle n, if it is zero."""
    size, terms = points.shape[2], 0.0
    for i in range(size + 1):
        largest = 0.0 if i < size else 1.0
        for t in range(points.shape[1] if i < size else 0):
            largest = abs(points[n, t, i]) if abs(points[n, t, i]) > largest else largest
        for k in range(len(borders)):
            terms += abs(monomials[n, k] * borders[k, i, unit]) * largest
    return ROUNDING * terms


@kernel(_nrt=False, fastmath={"contract"})
def _fill_arguments(
    borders: Floats, peaks: Floats, monomials: Floats, points: Floats, factors: Floats,
    arguments: Floats,
) -> None:  # fmt: skip
    """`peaks` is one unit with the largest of each coefficient, and so with the most noise."""
    count, period, size = points.shape
    for n in range(count):
        most, factor = _noise(peaks, monomials, points, n, np.int64(0)), factors[n]
        for t in range(period):
            row, small = arguments[n, t], 0
            for unit in range(len(row)):
                row[unit] = 0.0
            for k in range(len(borders)):
                for i in range(size + 1):
                    add(
                        row, monomials[n, k] * (points[n, t, i] if i < size else 1.0), borders[k, i]
                    )
            for unit in range(len(row)):
                small += abs(row[unit]) <= most
            for unit in range(len(row) if small else 0):
                if abs(row[unit]) <= most and abs(row[unit]) <= _noise(
                    borders, monomials, points, n, unit
                ):
                    row[unit] = 0.0
            for unit in range(len(row)):
                row[unit] *= factor


@kernel(_nrt=False, fastmath={"contract"})
def _count_unmet(
    borders: Floats, monomials: Floats, at_plus_one: Floats, points: Floats, signs: Floats,
    corners: Integers, order: Integers, counts: Integers,
) -> None:  # fmt: skip
    """What fails in one cell moves to the front of the `order`, and mostly fails in the next."""
    (_, period, size), hidden = points.shape, signs.shape[1]
    for cell in range(len(counts)):
        counts[cell] = MANY
        for side in range(2):  # the sign that P(1) is supposed to have
            sign, missing, failed = 1.0 - 2 * side, 1, 0
            for corner in range(corners.shape[1]):
                missing &= not sign * at_plus_one[corners[cell, corner]] >= 0
            for place in range(order.shape[1]):
                condition, met = order[side, place], False
                t = condition // hidden if period > 1 else 0
                unit = condition - t * hidden
                for corner in range(corners.shape[1]):
                    n, argument = corners[cell, corner], 0.0
                    for k in range(len(borders)):
                        total = borders[k, size, unit]
                        for i in range(size):
                            total += borders[k, i, unit] * points[n, t, i]
                        argument += monomials[n, k] * total
                    argument *= (-sign if at_plus_one[n] < 0 else sign) * signs[t, unit]
                    met = argument >= 0 or -argument <= _noise(borders, monomials, points, n, unit)
                    if met:
                        break
                if not met:
                    order[side, place], order[side, failed] = order[side, failed], condition
                    failed += 1
                    if missing + failed >= counts[cell]:
                        break
            counts[cell] = min(counts[cell], missing + failed)
