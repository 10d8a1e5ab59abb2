"""Steps for what the sparse kernel does not suit: large dense networks, and plain functions."""

import functools
import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.echo.advance import Step
from plrnn_widgets.echo.words import Symbols
from plrnn_widgets.jit import kernel
from plrnn_widgets.models.base import Model
from plrnn_widgets.models.stepping import tanh

_FEW_COLUMNS = 6  # packing a matrix for BLAS pays only with more than these
_LINEAR, _RELU, _TANH = range(3)


def dense_step(model: Model) -> Step | None:
    """The step by BLAS, if the network is so large and so full that it beats the sparse one."""
    form, weights = model.form, len(model.wiring.weights)
    square = form.A, form.W1, form.W2
    if weights < 15_000 or weights < 0.4 * sum(m.size for m in square if not _is_diagonal(m)):
        return None
    A, W1, W2 = map(_multiplier, square)

    def step(z: Floats, s: Floats, _: Symbols) -> Floats:
        s, hidden = np.ascontiguousarray(s), W2(z)
        _finish(hidden, form.C2, s, form.h2, _TANH if form.smooth else _RELU)
        following = W1(hidden)
        following += A(z)
        _finish(following, form.C, s, form.h1, _LINEAR)
        return following

    return step


def _is_diagonal(matrix: Floats) -> bool:
    square = matrix.shape[0] == matrix.shape[1]
    return square and np.count_nonzero(matrix) == np.count_nonzero(matrix.diagonal())


def _multiplier(matrix: Floats) -> Callable[[Floats], Floats]:
    """z ↦ matrix @ z."""
    if _is_diagonal(matrix):
        return functools.partial(_scale_rows, matrix.diagonal().copy())

    def multiply(z: Floats) -> Floats:
        few = 1 < z.shape[1] <= _FEW_COLUMNS and len(z) > 64
        return _times_few(matrix, z.T.copy()) if few else np.dot(matrix, z)

    return multiply


@kernel
def _scale_rows(factors: Floats, z: Floats) -> Floats:
    product = np.empty(z.shape)
    for row in range(len(z)):
        factor = factors[row]
        for i in range(z.shape[1]):
            product[row, i] = factor * z[row, i]
    return product


@kernel(fastmath={"contract", "reassoc"})
def _times_few(matrix: Floats, vectors: Floats) -> Floats:
    """matrix @ vectors.T, two rows by two vectors at a time, reading the matrix once."""
    product = np.empty((len(matrix), len(vectors)))
    for row in range(0, len(matrix), 2):
        other = min(row + 1, len(matrix) - 1)
        for i in range(0, len(vectors), 2):
            j = min(i + 1, len(vectors) - 1)
            a, b, u, v = matrix[row], matrix[other], vectors[i], vectors[j]
            au = av = bu = bv = 0.0
            for k in range(len(u)):
                au, av = au + a[k] * u[k], av + a[k] * v[k]
                bu, bv = bu + b[k] * u[k], bv + b[k] * v[k]
            product[row, i], product[row, j], product[other, i], product[other, j] = au, av, bu, bv
    return product


@kernel(fastmath={"contract"})
def _finish(total: Floats, C: Floats, s: Floats, bias: Floats, activation: int) -> None:
    """total ← φ(total + C s + bias)."""
    for row in range(len(total)):
        for k in range(len(s)):
            weight = C[row, k]
            if weight != 0:
                for i in range(total.shape[1]):
                    total[row, i] += weight * s[k, i]
        offset = bias[row]
        if offset != 0:
            for i in range(total.shape[1]):
                total[row, i] += offset
    values = total.reshape(total.size)
    if activation == _TANH:
        for i in range(len(values)):
            values[i] = tanh(values[i])
    elif activation == _RELU:
        for i in range(len(values)):
            values[i] = max(values[i], 0.0)


def function_step(functions: tuple[Callable[[Any], Any], ...], scalar: bool) -> Step:
    """The step of plain functions, which see one finite state at a time."""

    def apply(symbol: int, state: Any, finite: bool) -> Any:
        try:
            return functions[symbol](state) if finite else state
        except OverflowError:
            return state * np.inf

    def step(z: Floats, _: Floats, symbols: Symbols) -> Floats:
        states = z[0].tolist() if scalar else z.T.copy()
        images = list(map(apply, symbols.tolist(), states, np.all(np.isfinite(z), axis=0).tolist()))
        try:
            return np.reshape(images, z.shape[::-1]).T.astype(np.float64, "C", "same_kind")
        except (TypeError, ValueError):
            state = "a number" if scalar else f"{len(z)} numbers"
            raise ValueError(
                f"the box makes a state {state}, so each map must return {state}, "
                f"got {reprlib.repr(images[0])}"
            ) from None

    return step
