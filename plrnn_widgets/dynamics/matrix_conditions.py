"""The conditions of an itinerary of any form, from linear solves and eigenvalues."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.conditions import Conditions, Mask, cell_corners, flushed
from plrnn_widgets.dynamics.feedback import STABLE
from plrnn_widgets.dynamics.normal_form import SLACK
from plrnn_widgets.dynamics.pieces import Pieces
from plrnn_widgets.dynamics.reduction import Reduction
from plrnn_widgets.dynamics.shooting import Shots, shoot_all
from plrnn_widgets.dynamics.word_forms import VIRTUAL
from plrnn_widgets.parallel import checkpoint, slices, unlocked_property


class MatrixConditions(Conditions):
    """With a solve of the whole system at each value."""

    @property
    def at_plus_one(self) -> Floats:
        return self._shots.at_plus_one.reshape(self.shape)

    @unlocked_property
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
        return flushed(np.concatenate([*map(_nearest_pair, self._blocks(where))]))

    def _unstable(self, where: Mask) -> Integers:
        return (np.abs(self.multipliers_at(where)) >= 1 - SLACK).sum(axis=-1)

    @unlocked_property
    def state(self) -> Integers:
        states = np.full(self.shape, VIRTUAL)
        if self.exists.any():
            states[self.exists] = self._unstable(self.exists)
        return states


class ReducedConditions(MatrixConditions):
    """With the small system of `pieces.reduced`, and no eigenvalues where a bound does as well."""

    @unlocked_property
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
        return self._reduction.feedback.rounds(self._weights[rows])

    @unlocked_property
    def _weights(self) -> Floats:
        return self._reduction.weights(*self.values)

    def _doubtful(self, where: Mask) -> Mask:
        """For the marked values: where the cycle is not readily shown to be stable."""
        return self._reduction.feedback.verdicts(self._weights[where.ravel()], 1) != STABLE

    def _flip_and_centre(self, where: Mask) -> tuple[Any, Any]:
        """Both are positive for a stable cycle. Zeros are sought only among true values."""
        return super()._flip_and_centre(where) if self._doubtful(where).any() else (1.0, 1.0)

    def _unstable(self, where: Mask) -> Integers:
        counts, doubtful = np.zeros(self.shape, np.int64), np.array(where)
        doubtful[where] = self._doubtful(where)
        if doubtful.any():
            counts[doubtful] = super()._unstable(doubtful)
        return counts[where]


def _nearest_pair(rounds: Floats) -> Floats:
    """How close a pair of multipliers is to the unit circle. The sign turns as one crosses it.

    Real ones of one sign pair up from the largest down, and the smaller stands for the pair. So
    the value is continuous as a pair turns real, and a saddle with λᵢλⱼ = 1 is no zero.
    """
    if rounds.shape[1] == 2:
        return 1 - rounds[:, 0, 0] * rounds[:, 1, 1] + rounds[:, 0, 1] * rounds[:, 1, 0]
    multipliers = np.sort(np.linalg.eigvals(rounds), axis=1)
    real = multipliers.imag == 0
    below, above = real.cumsum(axis=1), real[:, ::-1].cumsum(axis=1)[:, ::-1]
    second = np.where(multipliers.real < 0, below, above) % 2 == 0
    gaps = np.where(real & second | (multipliers.imag > 0), 1 - np.abs(multipliers), 1.0)
    return (1 - 2 * ((gaps < 0).sum(axis=1) % 2)) * np.abs(gaps).min(axis=1, initial=1.0)
