"""The stability of a cycle at many parameter values, where the parameters change few weights.

The changes feed the state back through a few channels. One look at the unchanged round then
decides for a whole neighbourhood, with no eigenvalues.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.parallel import checkpoint

UNSTABLE, UNKNOWN, STABLE = -1, 0, 1

_DOUBLINGS = 13  # of the number of rounds for which an impulse is followed


class _Round(NamedTuple):
    """With the forcing f of all its steps: z ↦ M z + B f, and term k feeds back C_k z + D_k f."""

    M: Floats
    B: Floats
    C: Floats
    D: Floats

    def gains(self) -> tuple[int, Floats | None]:
        """The verdict on M, and if it is stable a bound on what is fed back while |f| ≤ 1."""
        power, responses = self.M, self.B[:, self.B.any(axis=0)]
        for _ in range(_DOUBLINGS):
            checkpoint()
            if (norm := np.linalg.norm(power)) < 0.2:
                later = np.linalg.norm(responses, axis=0).sum() / (1 - norm)
                gains = np.abs(self.D).sum(axis=-1) + np.abs(self.C @ responses).sum(axis=-1)
                return STABLE, gains + later * np.linalg.norm(self.C @ power, axis=-1)
            if abs(power.trace()) > 1.1 * len(power):
                return UNSTABLE, None
            responses, power = np.hstack([responses, power @ responses]), power @ power
        return UNKNOWN, None

    def passes(self, end: int, weights: Floats) -> NDArray[np.bool_]:
        """Where a real multiplier lies beyond this `end`, ±1: there det(I ∓ M) is negative."""
        matrix = np.eye(len(self.M)) - end * self.M
        sign, logarithm = np.linalg.slogdet(matrix)
        if np.isfinite(logarithm):
            response = np.linalg.solve(matrix, self.B)
            if np.abs(response).max() * np.abs(matrix).max() < 1e6 * np.abs(self.B).max():
                loop = np.tensordot(weights, self.D + end * self.C @ response, 1)
                return sign * np.linalg.det(np.eye(loop.shape[1]) - loop) < -1e-6
        return np.zeros(len(weights), bool)


@dataclass(frozen=True, eq=False)
class Feedback:
    """Step t has the Jacobian `jacobians[t]` + `channels` Σ weight_k `readings[k, t]`."""

    jacobians: Floats  # (period, units, units)
    channels: Floats  # (units, channels)
    readings: Floats  # (terms, period, channels, units)
    _proofs: list[tuple[Floats, Floats]] = field(
        default_factory=list, init=False
    )  # (centre, gains)

    def rounds(self, weights: Floats) -> Floats:
        """J_k ⋯ J₁ for each row of weights."""
        with np.errstate(all="ignore"):
            steps = self._steps(weights)
            product = steps[:, 0]
            for t in range(1, len(self.jacobians)):
                product = steps[:, t] @ product
        return np.where(np.abs(product) < 1e150, product, 1e150)

    def verdicts(self, weights: Floats, attempts: int) -> NDArray[np.int64]:
        """For each row of weights, as far as can be proved from so many centres among them.

        By the small-gain theorem, a stable round stays so until some forcing can sustain itself.
        """
        weights = weights * self.readings.any(axis=(1, 2, 3))
        verdicts = np.full(len(weights), UNKNOWN)
        with np.errstate(all="ignore"):
            for centre, known_gains in self._proofs:
                verdicts[_within(weights - centre, known_gains)] = STABLE
            for _ in range(attempts):
                if not len(rows := np.flatnonzero(verdicts == UNKNOWN)):
                    break
                own = weights[rows]
                centre = own[np.abs(own - own.mean(axis=0)).sum(axis=1).argmin()]
                steps, round_ = own - centre, self._round(centre)
                verdict, gains = round_.gains()
                known = np.where(steps.any(axis=1), UNKNOWN, verdict)
                if gains is not None:
                    self._proofs.append((centre, gains))
                    known[_within(steps, gains)] = STABLE
                for end in (-1, 1) if attempts > 1 else ():
                    if len(rest := np.flatnonzero(known == UNKNOWN)):
                        known[rest[round_.passes(end, steps[rest])]] = UNSTABLE
                if not known.any():
                    break
                verdicts[rows] = known
        return verdicts

    def _steps(self, weights: Floats) -> Floats:
        return self.jacobians + self.channels @ np.tensordot(weights, self.readings, 1)

    def _round(self, centre: Floats) -> _Round:
        terms, period, count, size = self.readings.shape
        channels = self.channels * self.readings.any(axis=(0, 1, 3))  # a bias feeds nothing back
        steps, B = self._steps(centre), np.zeros((size, period * count))
        C, D = self.readings.copy(), np.empty((terms, period, count, period * count))
        M = steps[0]
        for t, jacobian in enumerate(steps):
            D[:, t], B = self.readings[:, t] @ B, jacobian @ B
            B[:, t * count : (t + 1) * count] = channels
            if t:
                C[:, t], M = self.readings[:, t] @ M, jacobian @ M
        return _Round(
            M, B, *(part.reshape(terms, period * count, part.shape[3]) for part in (C, D))
        )


def _within(steps: Floats, gains: Floats) -> NDArray[np.bool_]:
    return np.asarray((gains.T @ np.abs(steps).T < 0.999).all(axis=0))
