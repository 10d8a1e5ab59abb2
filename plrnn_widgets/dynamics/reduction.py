"""One itinerary of a large network as a small system, where the parameters change few weights.

With the maps at one reference value, z_{t+1} = J_t z_t + b_t + U f_t, and the forcing f_t that the
parameters add has only a few channels. The cycle is affine in f, and f in the cycle. So after one
large solve, each other value costs a system with one unknown for each channel and step.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.cycle import Patterns
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.feedback import Feedback
from plrnn_widgets.dynamics.itineraries import probe
from plrnn_widgets.models.form import Form
from plrnn_widgets.parallel import checkpoint

ROUNDING = 1e-13  # an argument this small beside its terms is zero

_LEAST_SIZE = 12  # below this the whole system is as quick
_MOST_AMPLIFICATION = 1e4  # of rounding errors by the solve at the reference


class Products(NamedTuple):
    """Term k is multiplied by the family's monomials number `first[k]` and `second[k]`."""

    first: Integers
    second: Integers

    def of(self, monomials: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return monomials[:, self.first] * monomials[:, self.second]


@dataclass(frozen=True, eq=False, kw_only=True)
class Reduction(Family):
    """Its fixed point is (f, 1), its hidden units are those of all the steps in a row, and its
    P(1) has the sign of the cycle's.
    """

    whole: Family
    products: Products
    basis: Floats  # (period, size, unknowns): the cycle's points per unit of each unknown
    feedback: Feedback  # among the units that feed others. The rest have stable multipliers.

    def monomials(self, *values: Any) -> Floats:
        return self.products.of(self.whole.monomials(*values))

    def weights(self, *values: Any) -> Floats:
        """Of the terms of `feedback`: the monomials, counted from the reference."""
        with np.errstate(all="ignore"):
            return self.monomials(*values) - self.monomials(*self.whole.typical)

    @cached_property
    def typical_form(self) -> Form:
        return self.form(*self.whole.typical)

    @cached_property
    def scale(self) -> Floats:
        """The unknowns are of order one already."""
        return np.ones(self.size)


def _reducible(family: Family, period: int) -> bool:
    """Whether the small system is much smaller. Without biases every cycle is on a border."""
    if family.size < _LEAST_SIZE or not (family.terms.h1[0].any() or family.terms.h2[0].any()):
        return False
    return 0 < 2 * period * sum(map(len, family.varying)) <= family.size


def reduction_of(family: Family, patterns: Patterns) -> Reduction | None:
    """None where that would not pay, or would cost accuracy."""
    if not _reducible(family, len(patterns)):
        return None
    checkpoint()
    channels, products, readings = _forcing(family, patterns)
    reference, (terms, period, count, _) = (
        products.of(family.monomials(*family.typical))[0],
        readings.shape,
    )
    with np.errstate(all="ignore"):
        jacobians, shifts = family.typical_form.piece(patterns)
        forcing = np.zeros((period, family.size, period * count + 1))
        for t in range(period):
            forcing[t, :, t * count : (t + 1) * count], forcing[t, :, -1] = channels, shifts[t]
        kept = _feeding(jacobians) | readings[..., :-1].any(axis=(0, 1, 2))
        if (solved := _periodic_response(jacobians, kept, forcing)) is None:
            return None
        basis, orientation = solved
        scale = np.abs(basis[..., -1]).max()
        basis[..., :-1] *= scale  # so that the unknowns are of order one

        # The last unknown is 1, by an equation that gives P(1) the sign of the reference's.
        A, h1 = np.zeros((terms, *basis.shape[2:] * 2)), np.zeros((terms, basis.shape[2]))
        A[:, :-1] = (readings[..., :-1] @ basis).reshape(terms, period * count, -1)
        A[:, :-1, -1] += readings[..., -1].reshape(terms, -1)
        A /= scale
        A[0] = -np.tensordot(reference, A, 1)
        A[0, -1, -1], h1[0, -1] = 1 - orientation, orientation
        W2 = _borders(family, products, basis)
    if not (np.isfinite(A).all() and np.isfinite(W2).all()):
        return None
    arrays = A, np.zeros_like(W2.mT), W2, h1, np.zeros(W2.shape[:2])
    table, shapes = np.hstack([a.reshape(terms, -1) for a in arrays]), [a.shape[1:] for a in arrays]
    loop = Feedback(jacobians[:, kept][..., kept], channels[kept], readings[..., :-1][..., kept])
    return Reduction(
        table,
        tuple(shapes),
        False,
        False,
        whole=family,
        products=products,
        basis=basis,
        feedback=loop,
    )


def _forcing(family: Family, patterns: Patterns) -> tuple[Floats, Products, Floats]:
    """U, the terms' monomials, and R (terms, period, channels, size + 1): f_t = Σ R_t [z; 1]."""
    (A, W1, W2, h1, h2), used, (rows, biases, units) = family.terms, family.used, family.varying
    borders = sorted({0, *used.W2, *used.h2})
    pairs = [(0, j) for j in borders] + [(i, j) for i in used.W1 for j in borders]
    pairs += [(i, 0) for i in sorted({*used.A, *used.h1} - {*used.W1})]
    directions = np.arange(family.size)[:, None] == rows, h1[biases].T, W1[0][:, units]
    channels = np.hstack(directions)
    readings = np.zeros((len(pairs), len(patterns), channels.shape[1], family.size + 1))
    for (i, j), reading in zip(pairs[1:], readings[1:], strict=True):
        by_row, by_bias, by_unit = np.split(reading, [len(rows), len(rows) + len(biases)], axis=1)
        if i:
            active = W1[i][rows] * patterns[:, None]
            by_row[..., :-1], by_row[..., -1] = active @ W2[j], active @ h2[j]
        else:
            by_unit[:] = np.c_[W2[j][units], h2[j][units]] * patterns[:, units, None]
        if not j:
            by_row[..., :-1] += A[i][rows]
            by_bias[:, biases == i, -1] = 1
    return channels, Products(*np.transpose(pairs)), readings


def _feeding(jacobians: Floats) -> NDArray[np.bool_]:
    """The units that act on others, or are not clearly stable by themselves."""
    entries, own = (jacobians != 0).any(axis=0), jacobians.diagonal(axis1=1, axis2=2).prod(axis=0)
    np.fill_diagonal(entries, False)
    return entries.any(axis=0) | ~(np.abs(own) < 0.999)


def _periodic_response(
    jacobians: Floats, kept: NDArray[np.bool_], forcing: Floats
) -> tuple[Floats, float] | None:
    """The cycle of z_{t+1} = J_t z_t + each column of `forcing[t]`, and the sign of P(1).

    Only the `kept` units need a solve. None if it is too ill-conditioned or too unstable.
    """
    own = jacobians.diagonal(axis1=1, axis2=2) * ~kept
    product = jacobians[0][:, kept]
    for jacobian in jacobians[1:]:
        product = jacobian @ product

    def orbit(start: Floats) -> Floats:
        states = [start]
        for jacobian, push in zip(jacobians, forcing, strict=True):
            states.append(jacobian @ states[-1] + push)
        return np.array(states)

    start, matrix = orbit(np.zeros_like(forcing[0]))[-1], np.eye(kept.sum()) - product[kept]
    sign, logarithm = np.linalg.slogdet(matrix)
    if not np.isfinite(logarithm):
        return None
    solution = np.linalg.solve(matrix, np.c_[start[kept], probe(len(matrix))])
    amplification = np.abs(solution[:, -1]).max(initial=1) * np.abs(product).max(initial=1)
    start = (start + product @ solution[:, :-1]) / (1 - own.prod(axis=0))[:, None]
    start[kept] = solution[:, :-1]
    states = orbit(start)
    closes = np.abs(states[-1] - start).max(axis=0) <= 1e-12 * np.abs(states).max(axis=(0, 1))
    return (states[:-1], sign) if amplification < _MOST_AMPLIFICATION and closes.all() else None


def _borders(family: Family, products: Products, basis: Floats) -> Floats:
    """For each term, the arguments at all the steps per unit of each unknown."""
    W2, h2 = family.terms.W2, family.terms.h2
    borders = np.zeros((len(products.first), len(basis), family.hidden, basis.shape[2]))
    for k in np.flatnonzero(products.first == 0):
        borders[k] = W2[products.second[k]] @ basis
        borders[k, ..., -1] += h2[products.second[k]]
    noise = np.abs(W2[0]) @ (ROUNDING * np.abs(basis).max(axis=0))
    borders[0] *= np.abs(borders[0]) > noise  # a unit may stay on its border
    return borders.reshape(len(borders), -1, basis.shape[2])
