"""The compiled closed forms of one word of a map with one border."""

import numpy as np

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.cycle import Patterns
from plrnn_widgets.dynamics.normal_form import DET, LANES, MU, SLACK, TRACE
from plrnn_widgets.jit import kernel
from plrnn_widgets.lanes import as_numbers

VIRTUAL = -1  # the state of a cycle that does not exist
# The rows of the result. The multipliers' SUM is the trace, and BIAS is μ.
STATE, SUM, BIAS, DETERMINANT, AT_MINUS_ONE, AT_PLUS_ONE, NUMERATORS = range(7)

_ROUNDING = 1e-14  # a numerator this small beside μ is zero
# Some steps z ↦ M z + μ s, in rows of lanes: M = [[a, c], [b, d]], s = (p, q), adj(M) s = (u, v).
_A, _C, _B, _D, _P, _Q, _U, _V, _PRODUCT, _STEPS = range(0, 10 * LANES, LANES)
_NO_STEPS = np.repeat([1.0, 0, 0, 1, 0, 0, 0, 0, 1], LANES)


def word_forms(maps: Floats, patterns: Patterns) -> Floats:
    """The rows named above, with a column for each lane of the blocks of `maps`."""
    forms = np.empty((NUMERATORS + len(patterns), len(maps) * LANES))
    heads, block = np.zeros((len(patterns) + 1) * _STEPS), np.empty((len(forms), LANES))
    heads[:_STEPS] = _NO_STEPS
    _fill_forms(maps, patterns.ravel().astype(np.int64), heads, np.empty(_STEPS), block, forms)
    return forms


def steady_state(maps: Floats, count: int, patterns: Patterns) -> int | None:
    """The cycle's state if it clearly stays the same along `count` values in order, or else None.

    A function keeps its sign if it stays further from zero than any of its second differences.
    """
    forms = word_forms(maps, patterns)[:, :count]
    functions = forms[DETERMINANT:]
    functions[0] -= 1 - SLACK
    with np.errstate(all="ignore"):
        steps = functions[:, 1:] - functions[:, :-1]
        margins = np.abs(steps[:, 1:] - steps[:, :-1]).max(axis=1)
    above, below = functions.min(axis=1) > margins, functions.max(axis=1) < -margins
    signs = [up - down for up, down in zip(above.tolist(), below.tolist(), strict=True)]
    sides = zip(signs[AT_PLUS_ONE - DETERMINANT :], [1, *patterns.ravel().tolist()], strict=True)
    if {sign if right else -sign for sign, right in sides} >= {1, -1}:
        return VIRTUAL
    return int(forms[STATE, 0]) if all(signs) else None


@kernel(_nrt=False)
def _fill_forms(
    all_maps: Floats, letters: Integers, heads: Floats, tail: Floats, block: Floats, forms: Floats
) -> None:
    """The numerator x_t P(1) / μ is the first entry of s − adj(M) s, for the round from step t.

    That round is a tail of the word and then its head. Each carries its own adj(M) s, since
    forming that product afterwards would cancel terms of the order of the squared multiplier.
    """
    z, out, period = as_numbers(heads), as_numbers(block), len(letters)
    for number in range(len(all_maps)):
        maps = as_numbers(all_maps[number])
        for t in range(period):
            side = letters[t] * LANES
            for i in range(LANES):
                T, D, old = maps[TRACE + side + i], maps[DET + side + i], t * _STEPS + i
                a, c, p, new = z[old + _A], z[old + _C], z[old + _P], old + _STEPS
                z[new + _A], z[new + _C] = T * a + z[old + _B], T * c + z[old + _D]
                z[new + _P], z[new + _PRODUCT] = T * p + z[old + _Q] + 1, D * z[old + _PRODUCT]
                z[new + _B], z[new + _D], z[new + _Q] = -D * a, -D * c, -D * p
                z[new + _U], z[new + _V] = D * z[old + _U] - D * c, D * z[old + _V] + D * a
        for i in range(LANES):
            whole = period * _STEPS + i
            trace, product = z[whole + _A] + z[whole + _D], z[whole + _PRODUCT]
            plus = 1 - trace + product
            minus = plus + 2 * trace
            plus, minus = 0.0 if abs(plus) <= SLACK else plus, 0.0 if abs(minus) <= SLACK else minus
            outside = (0.0 if plus > 0 else 1.0) + (0.0 if minus > 0 else 1.0)
            outside = outside if (outside > 0) | (1 - product > SLACK) else 2.0
            out[STATE * LANES + i] = outside if plus != 0 else VIRTUAL
            out[SUM * LANES + i], out[DETERMINANT * LANES + i] = trace, product
            out[AT_PLUS_ONE * LANES + i], out[AT_MINUS_ONE * LANES + i] = plus, minus
            out[BIAS * LANES + i] = maps[MU + i]
        for i in range(_STEPS):
            tail[i] = z[i]
        for t in range(period - 1, -1, -1):
            side, row = letters[t] * LANES, (NUMERATORS + t) * LANES
            for i in range(LANES):
                T, D, head = maps[TRACE + side + i], maps[DET + side + i], t * _STEPS + i
                c, d, product = tail[_A + i], tail[_B + i], tail[_PRODUCT + i]
                p, q, u = tail[_P + i] + c, tail[_Q + i] + d, -tail[_V + i]
                tail[_A + i], tail[_B + i] = T * c - D * tail[_C + i], T * d - D * tail[_D + i]
                tail[_V + i], tail[_PRODUCT + i] = D * (product + tail[_U + i]) - T * u, D * product
                tail[_C + i], tail[_D + i], tail[_P + i], tail[_Q + i], tail[_U + i] = c, d, p, q, u
                x = z[head + _A] * p + z[head + _C] * q + z[head + _P]
                out[row + i] = x - (z[head + _PRODUCT] * u + d * z[head + _U] - c * z[head + _V])
            for i in range(LANES):
                x = (0.0 if abs(out[row + i]) <= _ROUNDING else out[row + i]) * maps[MU + i]
                on = (x if out[AT_PLUS_ONE * LANES + i] > 0 else -x) > 0
                holds = (on == (side > 0)) & (abs(x) < np.inf)
                out[row + i], out[STATE * LANES + i] = (
                    x,
                    out[STATE * LANES + i] if holds else VIRTUAL,
                )
        for row in range(len(forms)):
            target = as_numbers(forms[row])
            for i in range(LANES):
                target[number * LANES + i] = out[row * LANES + i]
