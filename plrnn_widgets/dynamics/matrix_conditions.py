"""The conditions of an itinerary of any form, from linear solves and eigenvalues."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.conditions import Conditions, Mask, cell_corners, flushed
from plrnn_widgets.dynamics.normal_form import SLACK
from plrnn_widgets.dynamics.pieces import Pieces
from plrnn_widgets.dynamics.reduction import Reduction
from plrnn_widgets.dynamics.shooting import Shots, shoot_all
from plrnn_widgets.dynamics.word_forms import VIRTUAL
from plrnn_widgets.parallel import checkpoint, slices


class MatrixConditions(Conditions):
    """With a solve of the whole system at each value."""

    @property
    def at_plus_one(self) -> Floats:
        return self._shots.at_plus_one.reshape(self.shape)

    @cached_property
    def numerators(self) -> Floats:
        return self._numerators(np.ones(self.shape, bool)).reshape(*self.shape, self.patterns.size)

    def _numerators(self, where: Mask) -> Floats:
        return self.pieces.numerators(self._monomials, self._shots, np.flatnonzero(where))

    def _numerator(self, where: Mask, columns: Integers) -> Floats:
        return self.pieces.numerator(self._monomials, self._shots, np.flatnonzero(where), columns)

    def unmet(self) -> Integers:
        corners = cell_corners(np.arange(len(self._monomials)).reshape(self.shape), len(self.shape))
        table = np.stack(corners, axis=-1).reshape(-1, len(corners))
        return self.pieces.unmet(self._monomials, self._shots, table).reshape(corners[0].shape)

    def _rounds(self, rows: Integers) -> Floats:
        """J_k ⋯ J₁, or matrices with the same multipliers but for some stable ones."""
        return self._shots.products[rows]

    def _blocks(self, where: Mask) -> Iterator[Floats]:
        """The rounds, in blocks that are quick to deal with."""
        chosen = np.flatnonzero(where)
        for block in slices(max(1, len(chosen)), 1 + 20_000 // self.family.size**2):
            checkpoint()
            yield self._rounds(chosen[block])

    def multipliers_at(self, where: Mask) -> NDArray[Any]:
        return np.concatenate([np.linalg.eigvals(rounds) for rounds in self._blocks(where)])

    def _flip(self, where: Mask) -> Floats:
        values = []
        for rounds in self._blocks(where):
            count, size, _ = rounds.shape
            maps, shots = np.zeros((count, 1, size + 1, size)), Shots.empty(count, 1, size)
            maps[:, 0, :size] = -rounds
            shoot_all(maps, shots)
            values.append(shots.at_plus_one)
        return np.concatenate(values)

    def _centre(self, where: Mask) -> Floats:
        return flushed(np.concatenate([*map(_nearest_product, self._blocks(where))]))

    def _unstable(self, where: Mask) -> Integers:
        return (np.abs(self.multipliers_at(where)) >= 1 - SLACK).sum(axis=-1)

    @cached_property
    def state(self) -> Integers:
        states = np.full(self.shape, VIRTUAL)
        if self.exists.any():
            states[self.exists] = self._unstable(self.exists)
        return states


class ReducedConditions(MatrixConditions):
    """With the small system of `pieces.reduced`, and no eigenvalues where a bound does as well."""

    @cached_property
    def _small(self) -> MatrixConditions:
        return MatrixConditions(cast(Pieces, self.pieces.reduced), self.values)

    @property
    def _reduction(self) -> Reduction:
        return cast(Reduction, self._small.family)

    @property
    def at_plus_one(self) -> Floats:
        return self._small.at_plus_one

    @property
    def points(self) -> Floats:
        return np.tensordot(self._small.points[..., 0, :], self._reduction.basis, (-1, -1))

    def _numerators(self, where: Mask) -> Floats:
        return self._small._numerators(where)

    def _numerator(self, where: Mask, columns: Integers) -> Floats:
        return self._small._numerator(where, columns)

    def unmet(self) -> Integers:
        return self._small.unmet()

    def _rounds(self, rows: Integers) -> Floats:
        return self._reduction.rounds(self._small._monomials[rows])

    @cached_property
    def _doubtful(self) -> Mask:
        return ~self._reduction.surely_stable(self._small._monomials).reshape(self.shape)

    def _flip_and_centre(self, where: Mask) -> tuple[Any, Any]:
        """Both are positive for a stable cycle. Zeros are sought only among true values."""
        return super()._flip_and_centre(where) if self._doubtful[where].any() else (1.0, 1.0)

    def _unstable(self, where: Mask) -> Integers:
        counts = np.zeros(self.shape, np.int64)
        if (doubtful := where & self._doubtful).any():
            counts[doubtful] = super()._unstable(doubtful)
        return counts[where]


def _nearest_product(rounds: Floats) -> Floats:
    """The smallest |1 − λᵢλⱼ| of each matrix, with the sign of the product of them all."""
    if rounds.shape[1] == 2:
        return 1 - rounds[:, 0, 0] * rounds[:, 1, 1] + rounds[:, 0, 1] * rounds[:, 1, 0]
    multipliers, (first, second) = np.linalg.eigvals(rounds), _pairs(rounds.shape[1])
    factors = 1 - multipliers[:, first] * multipliers[:, second]
    signs = 1 - 2 * ((factors.real < 0).sum(axis=-1) % 2)
    return signs * np.abs(factors).min(axis=-1, initial=1.0)


@cache
def _pairs(size: int) -> tuple[Any, ...]:
    return np.triu_indices(size, 1)
