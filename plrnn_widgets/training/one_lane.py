"""The products of `products.py` for a single sequence, with neighbouring units in place of lanes.

A step then waits for its weights to arrive from memory. So both directions read one copy, stored by
columns, and never touch the column of a silent unit.
"""

from typing import Any

import numpy as np
from numba import types

from plrnn_widgets.checks import Floats
from plrnn_widgets.jit import subroutine
from plrnn_widgets.lanes import (
    QUAD,
    as_numbers,
    intrinsic,
    load,
    load_quad,
    store,
    store_quad,
    total,
    where_positive,
)
from plrnn_widgets.training.sums import TILE, Chosen, add_outer, load_tile, picks_from, store_tile

MOST_FRAMES = 63  # in one outer product: each has a bit

_ZEROS = np.zeros(QUAD)


@intrinsic
def _lowest_bit(typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return types.intp(bits), generate


@subroutine(forceinline=True)
def add_columns(
    matrix: Floats, at: int, frame: Floats, first: int, last: int, source: int, chosen: Chosen,
    count: int, add: bool, rectify: bool,
) -> None:  # fmt: skip
    """`multiply`, four columns at a time."""
    height = (last - first + QUAD - 1) // QUAD * QUAD
    for row in range(first, first + (0 if add else height)):
        store(frame, row, 0.0)
    for j in range(0, count, 4):
        a, b, c, d = picks_from(chosen, j, frame)
        w = load(frame, source + a)
        x = load(frame, source + b) if j + 1 < count else 0.0
        y = load(frame, source + c) if j + 2 < count else 0.0
        z = load(frame, source + d) if j + 3 < count else 0.0
        a, b, c, d = at + a * height, at + b * height, at + c * height, at + d * height
        for r in range(0, height, QUAD):
            one = w * load_quad(matrix, a + r) + x * load_quad(matrix, b + r)
            other = y * load_quad(matrix, c + r) + z * load_quad(matrix, d + r)
            store_quad(frame, first + r, load_quad(frame, first + r) + (one + other))
    for row in range(first, last if rectify else first):
        store(frame, row, where_positive(load(frame, row), load(frame, row)))


@subroutine(forceinline=True)
def add_dots(
    matrix: Floats, at: int, height: int, frame: Floats, first: int, sums: Floats, target: int,
    chosen: Chosen, count: int,
) -> None:  # fmt: skip
    """`multiply_back`, four columns at a time."""
    for j in range(0, count, 4):
        a, b, c, d = picks_from(chosen, j, frame)
        w = x = y = z = load_quad(_ZEROS, 0)
        for r in range(0, height, QUAD):
            factor = load_quad(frame, first + r)
            w = w + factor * load_quad(matrix, at + a * height + r)
            x = x + factor * load_quad(matrix, at + b * height + r)
            y = y + factor * load_quad(matrix, at + c * height + r)
            z = z + factor * load_quad(matrix, at + d * height + r)
        # A repeated pick must count once, so all four are read before any is written.
        p, q = load(sums, target + a) + total(w), load(sums, target + b) + total(x)
        s, t = load(sums, target + c) + total(y), load(sums, target + d) + total(z)
        store(sums, target + a, p)
        store(sums, target + b, q)
        store(sums, target + c, s)
        store(sums, target + d, t)


@subroutine(forceinline=True)
def add_sparse_outers(
    frames: Floats, stride: int, count: int, first: int, last: int, start: int, stop: int,
    turned: Floats, heard: Chosen, matrices: Floats, at: int,
) -> None:  # fmt: skip
    """Column k at `matrices[at]` gains Σ frame[first + k] × frame[start:stop], over the frames."""
    quads, flat = (stop - start + TILE - 1) // TILE * (TILE // QUAD), as_numbers(turned)
    for k in range(last - first):
        heard[k] = 0
    for frame in range(count):
        for k in range(last - first):
            heard[k] |= (load(frames, frame * stride + first + k) != 0) << frame
    for row in range(start, stop, TILE):
        for frame in range(count):
            for i in range(TILE):
                flat[frame * TILE + i] = load(frames, frame * stride + row + i)
        for k in range(last - first):
            bits, corner = load(heard, k), at + k * quads + (row - start) // QUAD
            if not bits:
                continue
            tile = load_tile(matrices, corner, 0, (0,))
            while bits:
                frame, bits = _lowest_bit(bits), bits & (bits - 1)
                place = frame * stride + first + k
                tile = add_outer(tile, frames, place, 0, (0,), turned, frame * (TILE // QUAD))
            store_tile(matrices, corner, 0, (0,), tile)
