"""The affine maps along one itinerary, and its cycle, at many values of a family's parameters."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.cycle import Patterns
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.normal_form import SLACK
from plrnn_widgets.dynamics.reduction import ROUNDING, Products, reduction_of
from plrnn_widgets.dynamics.shooting import Shots, shoot_all
from plrnn_widgets.jit import kernel
from plrnn_widgets.parallel import checkpoint, slices

MANY = 3  # unmet conditions are counted up to here

_ENTRIES_PER_BLOCK = 200_000


@dataclass(frozen=True, eq=False)
class Pieces:
    """The hidden units are summed once, so that each value costs a small system's solution."""

    family: Family
    patterns: Patterns

    @cached_property
    def reduced(self) -> "Pieces | None":
        """The same cycle as the fixed point of a `Reduction`, if there is one."""
        reduction = reduction_of(self.family, self.patterns)
        return reduction and Pieces(reduction, self.patterns.reshape(1, -1))

    @cached_property
    def _borders(self) -> tuple[list[int], Floats]:
        """The monomials on which the arguments depend, and their coefficients [W2ᵀ; h2]."""
        terms, used = self.family.terms, self.family.used
        own = sorted({0, *used.W2, *used.h2})
        return own, np.concatenate([terms.W2[own].mT, terms.h2[own, None]], axis=1).copy()

    @cached_property
    def _maps(self) -> tuple[Floats, Products]:
        """[J_t, b_t] by columns."""
        (A, W1, _, h1, _), used, size = self.family.terms, self.family.used, self.family.size
        shape = len(self.patterns), size + 1, size
        terms = {(i, 0): np.empty(shape) for i in (0, *used.A, *used.h1)}
        for (i, _), term in terms.items():
            term[:, :size], term[:, size] = A[i].T, h1[i]
        for i, (j, borders) in itertools.product((0, *used.W1), zip(*self._borders, strict=True)):
            terms[i, j] = terms.get((i, j), 0) + (borders * self.patterns[:, None]) @ W1[i].T
        return np.reshape([*terms.values()], (len(terms), -1)), Products(*np.transpose([*terms]))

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
        return shots

    def numerators(self, monomials: Floats, shots: Shots, rows: Integers) -> Floats:
        """For some rows: each unit's argument at each point, times `at_plus_one`."""
        own, borders = self._borders
        numerators = np.empty((len(rows), *self.patterns.shape))
        at = monomials[rows].take(own, 1), shots.points[rows], _factors(shots)[rows]
        _fill_arguments(borders, *at, numerators, np.empty(self.family.hidden))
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


@kernel(_nrt=False, fastmath={"contract"})
def _fill_arguments(
    borders: Floats, monomials: Floats, points: Floats, factors: Floats, arguments: Floats,
    noise: Floats,
) -> None:  # fmt: skip
    count, period, size = points.shape
    hidden = len(noise)
    for n in range(count):
        for unit in range(hidden):
            noise[unit] = 0.0
        for t in range(period):
            for unit in range(hidden):
                arguments[n, t, unit] = 0.0
        for k in range(len(borders)):
            for i in range(size + 1):
                largest = 0.0
                for t in range(period):
                    weight = monomials[n, k] * (points[n, t, i] if i < size else 1.0)
                    largest = abs(weight) if abs(weight) > largest else largest
                    for unit in range(hidden):
                        arguments[n, t, unit] += weight * borders[k, i, unit]
                for unit in range(hidden):
                    noise[unit] += ROUNDING * largest * abs(borders[k, i, unit])
        factor = factors[n]
        for t in range(period):
            for unit in range(hidden):
                argument = arguments[n, t, unit]
                arguments[n, t, unit] = 0.0 if abs(argument) <= noise[unit] else argument * factor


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
                    n, argument, noise = corners[cell, corner], 0.0, 0.0
                    for k in range(len(borders)):
                        total = borders[k, size, unit]
                        for i in range(size):
                            total += borders[k, i, unit] * points[n, t, i]
                        argument += monomials[n, k] * total
                    argument *= (-sign if at_plus_one[n] < 0 else sign) * signs[t, unit]
                    for k in range(len(borders) if argument < 0 else 0):
                        for i in range(size + 1):
                            z = 0.0 if i < size else 1.0
                            for other in range(period if i < size else 0):
                                z = points[n, other, i] if abs(points[n, other, i]) > abs(z) else z
                            noise += abs(monomials[n, k] * borders[k, i, unit] * z)
                    met = argument >= -ROUNDING * noise
                    if met:
                        break
                if not met:
                    order[side, place], order[side, failed] = order[side, failed], condition
                    failed += 1
                    if missing + failed >= counts[cell]:
                        break
            counts[cell] = min(counts[cell], missing + failed)
