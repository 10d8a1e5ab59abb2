"""The compiled closed forms of one word of a map with one border."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.normal_form import (
    BLOCK,
    DET,
    ENTRIES,
    LANES,
    MU,
    SLACK,
    TRACE,
    fill_block,
)
from plrnn_widgets.jit import kernel, subroutine
from plrnn_widgets.lanes import QUAD, as_numbers, load, load_quad, store, store_quad, zeros

VIRTUAL = -1  # the state of a cycle that does not exist
# The rows of the forms. The multipliers' SUM is the trace, and BIAS is μ.
SUM, BIAS, DETERMINANT, AT_MINUS_ONE, AT_PLUS_ONE, NUMERATORS = range(6)

_ROUNDING = 1e-14  # a numerator this small beside μ is zero
_VARYING = -2


class WordForms(NamedTuple):
    states: NDArray[np.int8]
    touches: bool  # whether any numerator is zero
    rows: Floats


def word_forms(terms: Floats, monomials: Floats, letters: bytes, keep: bool) -> WordForms:
    """For each column of the `monomial_rows`, with the rows named above if they are to be kept."""
    period, count = len(letters), monomials.shape[1]
    states, rows = np.empty(count, np.int8), np.empty((keep * (NUMERATORS + period), count))
    work = np.empty(ENTRIES + BLOCK + (1 + NUMERATORS + period) * LANES)
    heads = np.empty((6 * period, QUAD))
    return WordForms(
        states, _fill_forms(terms, monomials, letters, heads, work, states, rows), rows
    )


def steady_state(terms: Floats, monomials: Floats, letters: bytes) -> int | None:
    """The cycle's state if it clearly stays the same along these values in order, or else None."""
    states, _, rows = word_forms(terms, monomials, letters, True)
    state = _steady_state(rows, letters, states)
    return None if state == _VARYING else state


@kernel(_nrt=False)
def _steady_state(rows: Floats, letters: bytes, states: NDArray[np.int8]) -> int:
    """A function keeps its sign if it stays further from zero than all its second differences."""
    above = below = unclear = False
    for row in range(len(rows) - 1, DETERMINANT - 1, -1):
        f, zero = rows[row], 1 - SLACK if row == DETERMINANT else 0.0
        low, high, margin, finite = min(f[0], f[1]), max(f[0], f[1]), 0.0, True
        for i in range(len(f) - 2):
            last, bend = f[i + 2], abs((f[i + 2] - f[i + 1]) - (f[i + 1] - f[i]))
            low, high = last if last < low else low, last if last > high else high
            margin, finite = bend if bend > margin else margin, finite & (bend < np.inf)
        sign = (low - zero > margin) - (high - zero < -margin) if finite else 0
        unclear |= sign == 0
        if row >= AT_PLUS_ONE:
            sign = -sign if row >= NUMERATORS and not letters[row - NUMERATORS] else sign
            above, below = above | (sign > 0), below | (sign < 0)
            if above and below:
                return VIRTUAL
    return _VARYING if unclear else states[0]


@kernel(_nrt=False)
def _fill_forms(
    terms: Floats, monomials: Floats, letters: bytes, heads: Floats, work: Floats,
    states: NDArray[np.int8], rows: Floats,
) -> bool:  # fmt: skip
    """Returns whether any numerator is zero."""
    maps, verdicts = work[ENTRIES:], work[ENTRIES + BLOCK :]
    block, touches = work[ENTRIES + BLOCK + LANES :], False
    for first in range(0, len(states), LANES):
        fill_block(terms, monomials, first, work, maps)
        _go_round(maps, letters, heads, block)
        count = min(LANES, len(states) - first)
        touches |= _judge(letters, count, block, verdicts)
        own = states[first:]
        for i in range(count):
            own[i] = np.int32(verdicts[i])
        for row in range(len(rows)):
            target, source = rows[row, first:], block[row * LANES :]
            for i in range(count):
                target[i] = source[i]
    return touches


@subroutine
def _go_round(maps: Floats, letters: bytes, heads: Floats, block: Floats) -> None:
    """The numerator x_t P(1) / μ is the first entry of s − adj(M) s, for the round from step t.

    Some steps are z ↦ M z + μ s, with M = [[a, c], [b, d]], s = (p, q) and adj(M) s = (u, v). That
    round is a tail of the word and then its head. Each carries its own adj(M) s, since forming
    that product afterwards would cancel terms of the order of the squared multiplier.
    """
    for i in range(0, LANES, QUAD):
        b = c = p = q = u = v = zeros(heads)
        a = d = det = b + 1.0
        for t in range(len(letters)):
            side = np.intp(letters[t]) * LANES + i
            T, D = load_quad(maps, TRACE + side), load_quad(maps, DET + side)
            store(heads, 6 * t, a)
            store(heads, 6 * t + 1, c)
            store(heads, 6 * t + 2, p)
            store(heads, 6 * t + 3, det)
            store(heads, 6 * t + 4, u)
            store(heads, 6 * t + 5, v)
            u, v, det, minus_D = D * (u - c), D * (v + a), D * det, 0.0 - D
            a, c, p, b, d, q = (
                T * a + b,
                T * c + d,
                T * p + (q + 1.0),
                minus_D * a,
                minus_D * c,
                minus_D * p,
            )
        store_quad(block, SUM * LANES + i, a + d)
        store_quad(block, BIAS * LANES + i, load_quad(maps, MU + i))
        store_quad(block, DETERMINANT * LANES + i, det)
        b = c = p = q = u = v = zeros(heads)
        a = d = det = b + 1.0
        for t in range(len(letters) - 1, -1, -1):
            side = np.intp(letters[t]) * LANES + i
            T, D = load_quad(maps, TRACE + side), load_quad(maps, DET + side)
            p, q, u, v, det = p + a, q + b, 0.0 - v, D * (det + u) + T * v, D * det
            a, b, c, d = T * a - D * c, T * b - D * d, a, b
            s = load(heads, 6 * t) * p + load(heads, 6 * t + 1) * q + load(heads, 6 * t + 2)
            turned = d * load(heads, 6 * t + 4) - c * load(heads, 6 * t + 5)
            store_quad(
                block, (NUMERATORS + t) * LANES + i, s - (load(heads, 6 * t + 3) * u + turned)
            )


@subroutine
def _judge(letters: bytes, count: int, block: Floats, verdicts: Floats) -> bool:
    """Finish the forms and give each lane its state. Returns whether any numerator is zero."""
    out, touches = as_numbers(block), False
    for i in range(LANES):
        trace, det = out[SUM * LANES + i], out[DETERMINANT * LANES + i]
        plus = 1 - trace + det
        minus = plus + 2 * trace
        plus, minus = 0.0 if abs(plus) <= SLACK else plus, 0.0 if abs(minus) <= SLACK else minus
        outside = (0.0 if plus > 0 else 1.0) + (0.0 if minus > 0 else 1.0)
        outside = outside if (outside > 0) | (1 - det > SLACK) else 2.0
        verdicts[i] = outside if plus != 0 else VIRTUAL
        out[AT_PLUS_ONE * LANES + i], out[AT_MINUS_ONE * LANES + i] = plus, minus
    for t in range(len(letters)):
        row, right = block[(NUMERATORS + t) * LANES :], letters[t] > 0
        for i in range(count):
            x = (0.0 if abs(row[i]) <= _ROUNDING else row[i]) * out[BIAS * LANES + i]
            on = (x if out[AT_PLUS_ONE * LANES + i] > 0 else -x) > 0
            holds, state = (on == right) & (abs(x) < np.inf), verdicts[i]
            row[i], verdicts[i], touches = x, state if holds else VIRTUAL, touches | (x == 0)
    return touches
