"""How strongly and how often the data pull on the state, and the bound of Theorem 4."""

import math
from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats, real_number, whole_number
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.models.form import Form, is_diagonal


def read_strength(teacher_forcing: Any) -> float:
    alpha = real_number("teacher_forcing", teacher_forcing)
    if not 0 <= alpha <= 1:
        raise ValueError(f"teacher_forcing must lie in [0, 1], got {alpha:g}")
    return alpha


def read_interval(forcing_interval: Any) -> int:
    return whole_number("forcing_interval", forcing_interval, 1, 10**9)


def _spectral_norm(matrix: Floats) -> float:
    """From the eigenvalues of MᵀM, which cost less than half as much as singular values."""
    if 1 in matrix.shape:
        return math.hypot(*matrix.ravel().tolist())
    if is_diagonal(matrix):
        return max(map(abs, matrix.diagonal().tolist()))
    if not 0 < (unit := float(np.abs(matrix).max(initial=0))) < math.inf:
        return unit
    tall = (matrix if len(matrix) > matrix.shape[1] else matrix.T) / unit
    gram = tall.T @ tall
    return unit * math.sqrt(gram.max() if is_diagonal(gram) else np.linalg.eigvalsh(gram)[-1])


def contracting_strength(form: Form, interval: int, factor: float) -> float:
    """The least α ≥ 0 at which the forced map stretches by at most `factor` in an interval."""
    A, W1, W2 = map(_spectral_norm, (form.A, form.W1, form.W2))
    if not (stretch := A + W1 * W2) > factor ** (1 / interval):
        return 0.0
    return max(0.0, 1 - factor * stretch**-interval)


def forcing_bound(model: Model, forcing_interval: int = 1) -> float:
    """The α above which the forced map is a contraction: Theorem 4 of the bifurcation paper.

    No Jacobian has a spectral norm above r = ‖A‖ + ‖W1‖ ‖W2‖, which is ‖A‖ + ‖W‖ for a PLRNN.
    Forcing every τ steps multiplies their product by 1 − α, so for α strictly above
    max(0, 1 − 1/r^τ) gradients cannot explode and the forced map has no DTB. Every unit must be
    forced. The bound excludes no border collision, and says nothing of the free-running network.

    >>> pw.training.forcing_bound(pw.PLRNN(A=[1.5], W=[[0.5]], h=[1]))
    0.5
    """
    return contracting_strength(require_model(model).form, read_interval(forcing_interval), 1.0)
