"""Singular itineraries, which hold no cycle, one cycle, or a continuum of them."""

from typing import NamedTuple

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.balance import Balanced
from plrnn_widgets.dynamics.cycle import Patterns

_ZERO = 1e-9
_MAX_GROWTH = 1e7  # beyond this, rounding hides whether a multiplier is one
_FAR = 1e6  # where an unbounded continuum is said to end


class Solutions(NamedTuple):
    """The solutions `points + directions @ c` of an itinerary, shapes (k, M) and (k, M, d)."""

    points: Floats
    directions: Floats

    def repeats_after(self, steps: int) -> bool:
        return all(
            np.abs(part - np.roll(part, steps, axis=0)).max(initial=0)
            <= _ZERO * max(1, np.abs(part).max(initial=0))
            for part in self
        )


def solutions(system: Balanced, patterns: Patterns) -> Solutions | None:
    """All periodic orbits of the itinerary's affine maps, in its regions or not.

    Raises FloatingPointError if double precision cannot tell.
    """
    size = len(system.At)
    maps = np.zeros((len(patterns) + 1, size, size + 1))  # [P, q] from step 0 to step t
    maps[0, :, :size] = np.eye(size)
    with np.errstate(all="ignore"):
        for t, on in enumerate(patterns):
            active = system.W1t.T * on
            maps[t + 1] = (system.At.T + active @ system.W2) @ maps[t]
            maps[t + 1, :, size] += system.h1[t % len(system.h1)] + active @ system.h2
    growth = np.abs(maps).max()
    if not growth < _MAX_GROWTH:
        raise FloatingPointError
    left, values, right = np.linalg.svd(np.eye(size) - maps[-1, :, :size])
    rank = np.count_nonzero(values > 1e-11 + 1e-14 * growth)
    offset = maps[-1, :, size] @ left
    if np.abs(offset[rank:]).max(initial=0) > 1e-11 + 1e-14 * growth:
        return None
    start = offset[:rank] / values[:rank] @ right[:rank]
    return Solutions(maps[:-1] @ np.append(start, 1), maps[:-1, :, :size] @ right[rank:].T)


def admissible_part(
    system: Balanced, patterns: Patterns, family: Solutions
) -> tuple[Solutions, Floats | None] | None:
    """A generic member of the family that follows `patterns`, with the directions left free.

    Also the two ends, if one direction is left. None if no member follows the patterns.
    """
    signs = np.where(patterns, 1.0, -1.0) * system.W1t.any(axis=1)
    extent = max(1, np.abs(family.points).max())
    margins = (signs * (family.points @ system.W2t + system.h2)).ravel() / extent
    rates = (signs[..., None] * (system.W2 @ family.directions)).reshape(
        patterns.size, family.directions.shape[2]
    )
    margins[np.abs(margins) < _ZERO] = 0
    rates[np.abs(rates) < _ZERO] = 0
    moving = rates.any(axis=1)
    if (margins[~moving] < 0).any():
        return None
    margins, rates = margins[moving], rates[moving]
    if (interior := _relative_interior(margins, rates)) is None:
        return None
    place, tight = interior
    _, values, right = np.linalg.svd(rates[tight])
    free = right[np.count_nonzero(values > _ZERO) :].T
    margins, rates = margins[~tight], rates[~tight]
    ends = None
    fractions = 0.15 + 0.3 * (np.sqrt(2) * np.arange(1, free.shape[1] + 1) ** 1.5 % 1)
    for direction, fraction in zip(free.T, fractions, strict=True):  # off any axis of symmetry
        low, high = _chord(margins + rates @ place, rates @ direction)
        if free.shape[1] == 1:
            places = [place + step * direction for step in np.clip([low, high], -_FAR, _FAR)]
            ends = np.array([family.points + extent * family.directions @ c for c in places])
        low = low if np.isfinite(low) else min(high, 1) - 2
        high = high if np.isfinite(high) else low + 2
        place = place + (low + fraction * (high - low)) * direction
    points = family.points + extent * family.directions @ place
    return Solutions(points, family.directions @ free), ends


def _chord(margins: Floats, rates: Floats) -> tuple[float, float]:
    """The steps s for which margins + s rates stays positive."""
    rising, falling = rates > _ZERO, rates < -_ZERO
    low = (-margins[rising] / rates[rising]).max(initial=-np.inf)
    return low, (-margins[falling] / rates[falling]).min(initial=np.inf)


def _relative_interior(margins: Floats, rates: Floats) -> tuple[Floats, Patterns] | None:
    """A point of margins + rates @ c ≥ 0, and the rows that are zero on that whole polyhedron."""
    count, dimension = rates.shape
    if not count:
        return np.zeros(dimension), np.zeros(0, bool)
    if dimension == 1:
        low, high = _chord(margins, rates[:, 0])
        if low > high + _ZERO:
            return None
        place = np.clip(0.0, low, high).reshape(1)
        return place, np.full(count, high - low <= _ZERO)

    from scipy.optimize import linprog

    # Stretching by a free factor lets every row that can be positive reach a slack of one.
    answer = linprog(
        np.concatenate([np.zeros(dimension), [1e-6], -np.ones(count)]),
        A_ub=np.hstack([-rates, -margins[:, None], np.eye(count)]),
        b_ub=np.zeros(count),
        bounds=[(None, None)] * dimension + [(1, 1e6)] + [(0, 1)] * count,
    )
    if answer.status == 2:
        return None
    if not answer.success:
        raise FloatingPointError
    return answer.x[:dimension] / answer.x[dimension], answer.x[dimension + 1 :] < 1e-4
