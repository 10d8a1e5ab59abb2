"""The normal form of a map of the line or the plane with one border, at many parameter values.

It is x' = T x + y + μ, y' = −D x, with the trace and determinant of the side that x is on. By
Cayley–Hamilton the rectifier's argument x follows this map, so existence and stability depend on
nothing else. For a `PlanarMap`, x is z₁ and μ = (1 − d) h₁ + c h₂.
"""

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.jit import kernel, subroutine
from plrnn_widgets.lanes import as_numbers

SLACK = 1e-12  # a stability condition that is met by less than this is not met
TILE = 8  # pixels along the side of a square
LANES = TILE * TILE  # values that are dealt with together

# A block of maps is made of rows of lanes: T and D, each with the left side first, and μ.
TRACE, DET, MU, BLOCK = (LANES * row for row in (0, 2, 4, 5))
_A, _C, _B, _D, _W1, _W2, _V1, _V2, _H1, _H2, _E, ENTRIES = range(0, 12 * LANES, LANES)


def normal_forms(family: Family, monomials: Floats) -> Floats:
    """Blocks of maps, for the columns of the family's `monomial_rows`."""
    maps = np.empty((-(-monomials.shape[1] // LANES), BLOCK))
    _fill_blocks(terms_of(family), monomials, np.empty(ENTRIES), maps)
    return maps


def tiled_normal_forms(family: Family, x: Floats, y: Floats) -> Floats:
    """A block for each tile of a plane, row by row. Beyond its edge the last pixel repeats."""
    maps = np.empty((-(-len(x) // TILE) * -(-len(y) // TILE), BLOCK))
    _fill_tiles(terms_of(family), x, y, np.empty(ENTRIES), maps)
    return maps


def terms_of(family: Family) -> Floats:
    """The terms of z' = [[a, c], [b, d]] z + w relu(v·z + e) + h. The line gets an idle unit."""
    if family.size == 2:
        return family.table
    entries = np.zeros((len(family.table), 11))
    entries[:, 0], entries[:, 4::2] = family.table[:, 0], family.table[:, 1:5]
    return entries


@kernel(_nrt=False)
def _fill_blocks(terms: Floats, monomials: Floats, work: Floats, maps: Floats) -> None:
    for block in range(len(maps)):
        fill_block(terms, monomials, block * LANES, work, maps[block])


@subroutine
def fill_block(terms: Floats, monomials: Floats, first: int, work: Floats, maps: Floats) -> None:
    """The maps from the column `first` on. `work` keeps the constant entries from column 0."""
    for j in range(11):
        last = len(terms) - 1
        while last and not terms[last, j]:
            last -= 1
        if first and not last:
            continue
        entries, constant = work[j * LANES :], terms[0, j]
        for i in range(LANES):
            entries[i] = constant
        for k in range(1, last + 1):
            term, factors = terms[k, j], monomials[k, first : first + LANES]
            for i in range(len(factors) if term else 0):
                entries[i] += term * factors[i]
    _reduce(work, maps)


@kernel(_nrt=False)
def _fill_tiles(terms: Floats, xs: Floats, ys: Floats, work: Floats, maps: Floats) -> None:
    entries, across = as_numbers(work), (len(xs) + TILE - 1) // TILE
    for tile in range(len(maps)):
        top = tile // across * TILE
        left = tile * TILE - top * across
        for i in range(LANES):  # x and y wait in the block
            column, row = left + (i & TILE - 1), top + i // TILE
            maps[tile, i] = xs[column if column < len(xs) else -1]
            maps[tile, LANES + i] = ys[row if row < len(ys) else -1]
        for j in range(11):
            one, by_x, by_y, by_both = terms[0, j], terms[1, j], terms[2, j], terms[3, j]
            for i in range(LANES):
                x, y = maps[tile, i], maps[tile, LANES + i]
                entries[j * LANES + i] = one + by_x * x + by_y * y + by_both * x * y
        _reduce(work, maps[tile])


@subroutine
def _reduce(z: Floats, maps: Floats) -> None:
    """From rows of entries to a block. No operations are fused, so that μ can be exactly 0."""
    for i in range(LANES):
        a, c, b, d = z[_A + i], z[_C + i], z[_B + i], z[_D + i]
        w1, w2, v1, v2 = z[_W1 + i], z[_W2 + i], z[_V1 + i], z[_V2 + i]
        h1, h2, e, T, D = z[_H1 + i], z[_H2 + i], z[_E + i], a + d, a * d - b * c
        maps[TRACE + i], maps[TRACE + LANES + i] = T, T + v2 * w2 + v1 * w1
        maps[DET + i] = D
        maps[DET + LANES + i] = D + (v1 * d - v2 * b) * w1 + (v2 * a - v1 * c) * w2
        mu = v1 * ((1 - d) * h1 + c * h2) + v2 * (b * h1 + (1 - a) * h2)
        maps[MU + i] = mu + e * (1 - T + D)


def origin_attracts(maps: Floats) -> NDArray[np.bool_]:
    """For each lane of each block: whether μ = 0 and the origin attracts."""
    attracts = np.zeros((len(maps), LANES), bool)
    _iterate_origin(maps, np.empty((5, LANES)), attracts)
    return attracts


@kernel(_nrt=False, fastmath={"contract"})
def _iterate_origin(all_maps: Floats, work: Floats, attracts: NDArray[np.bool_]) -> None:
    """At μ = 0 no multipliers decide whether the origin attracts, so follow rays from it.

    A ray's size must peak lower in the second half of the run than in the first.
    """
    x, y, size, early, late = work[0], work[1], work[2], work[3], work[4]
    for block in range(len(all_maps)):
        maps, stable, survivors = all_maps[block], attracts[block], 0
        for i in range(LANES):
            stable[i] = maps[MU + i] == 0
            for side in range(i, 2 * LANES, LANES):  # a multiplier of 1 or more has its own ray
                T, D = maps[TRACE + side], maps[DET + side]
                stable[i] &= (1 - T + D > SLACK) & ((T < 2) | (T * T < 4 * D))
            survivors += stable[i]
        for ray in range(6 if survivors else 0):
            for i in range(LANES):
                x[i], y[i], size[i] = np.cos(ray + 0.3), np.sin(ray + 0.3), 1.0
                early[i], late[i] = 1e-90, 0.0
            for turn in range(-4, 32):
                for _ in range(7):
                    for i in range(LANES):
                        left, right = min(x[i], 0.0), max(x[i], 0.0)
                        x[i] = maps[TRACE + i] * left + maps[TRACE + LANES + i] * right + y[i]
                        y[i] = -maps[DET + i] * left - maps[DET + LANES + i] * right
                peak = early if turn < 16 else late
                for i in range(LANES):
                    norm = abs(x[i]) + abs(y[i]) + 1e-100
                    x[i], y[i] = x[i] / norm, y[i] / norm
                    size[i] = min(max(size[i] * norm, 1e-100), 1e100) if turn >= 0 else 1.0
                    peak[i] = max(peak[i], size[i] * (turn >= 0))
            for i in range(LANES):
                stable[i] &= (late[i] < 0.999 * early[i]) & (abs(x[i]) <= 1.0)
