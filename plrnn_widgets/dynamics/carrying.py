"""Carrying the attractors of an orbit diagram to the neighbouring values that lack them."""

import numpy as np

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.dynamics.orbit_rows import Rows
from plrnn_widgets.jit import kernel, subroutine

_JUMPS = (1, 2, 3, 4, 6, 9, 14, 21, 32, 48, 72)
_MOST = 32  # a value with more orbits than this has a continuum of them


def carried_starts(rows: Rows, total: int) -> tuple[Integers, Floats]:
    """Places and starts beside each place where the orbits of some period end or jump.

    `rows.carried` notes how many orbits of its period a row's place had when the row was carried,
    so that it goes again only if that number changes.
    """
    order = np.argsort(rows.places, kind="stable")
    firsts = np.bincount(rows.places + 1, minlength=total + 1).cumsum()
    reaches = np.zeros((len(order), 2), np.int64)
    _find_reaches(firsts, order, rows.periods, rows.ranges, rows.carried, reaches)
    ending, sides = reaches.nonzero()
    sources, jumps = (np.arange(len(_JUMPS)) < reaches[ending, sides, None]).nonzero()
    places = rows.places[ending[sources]] + (2 * sides[sources] - 1) * np.take(_JUMPS, jumps)
    order = np.argsort(places, kind="stable")
    return places[order], rows.states[ending[sources[order]]]


@subroutine
def _census(
    firsts: Integers, order: Integers, periods: Integers, ranges: Floats, place: int, period: int
) -> tuple[int, float]:
    """How many orbits of this period a place has, and the sum of their ranges.

    Beyond the ends and in a continuum, where nothing is to be carried, the count is above `_MOST`.
    """
    if not 0 <= place < len(firsts) - 1 or firsts[place + 1] - firsts[place] > _MOST:
        return _MOST + 1, 0.0
    count, total = 0, 0.0
    for i in range(firsts[place], firsts[place + 1]):
        row = order[i]
        if periods[row] == period:
            count += 1
            total += ranges[row, 0] + ranges[row, 1] + ranges[row, 2] + ranges[row, 3]
    return count, total


@kernel(_nrt=False)
def _find_reaches(
    firsts: Integers, order: Integers, periods: Integers, ranges: Floats, carried: Integers,
    reaches: Integers,
) -> None:  # fmt: skip
    """How many of the `_JUMPS` each row is to take, to the left and to the right."""
    for place in range(len(firsts) - 1):
        for i in range(firsts[place], firsts[place + 1]):
            row, table = order[i], (firsts, order, periods, ranges)
            here, total = _census(*table, place, periods[row])
            leeway = 0.0
            for end in range(4):
                leeway += abs(ranges[row, end]) * (0.2 if periods[row] else 0.5)
            for side in range(2):
                if here > _MOST or here == carried[row, side]:
                    continue
                for jump in _JUMPS:
                    there, other = _census(*table, place + (2 * side - 1) * jump, periods[row])
                    leaps = jump == 1 and there == here and abs(other - total) > leeway
                    if not (there < here or leaps):
                        break
                    reaches[row, side] += 1
                    carried[row, side] = here
