"""Matrix products on rows of lanes, which leave out the units that are silent in every lane.

A step's products are too small for BLAS, which packs its operands at every call, and whose threads
would make the result depend on their number. Here the weights are packed once for each update.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers
from plrnn_widgets.jit import subroutine
from plrnn_widgets.lanes import (
    QUAD,
    as_numbers,
    is_nonzero,
    lane_count,
    load,
)
from plrnn_widgets.training.one_lane import add_columns, add_dots, add_sparse_outers
from plrnn_widgets.training.sums import (
    TILE,
    Chosen,
    add_outer,
    empty_tile,
    in_order,
    load_tile,
    picks_from,
    rectified,
    store_tile,
)

OVERHANG = TILE  # the spare rows that a last tile needs

_FEW_QUADS = 4  # columns this short are not worth a look for silent rows


def as_panels(matrix: NDArray[Any], height: int) -> NDArray[Any]:
    """In the order (tile, column, row), filled up with zeros."""
    padded = np.zeros((-(-len(matrix) // height) * height, matrix.shape[1]), dtype=matrix.dtype)
    padded[: len(matrix)] = matrix
    return padded.reshape(-1, height, matrix.shape[1]).swapaxes(1, 2)


def as_columns(matrix: NDArray[Any], multiple: int = QUAD) -> NDArray[Any]:
    """Column after column, each filled up with zeros to a `multiple`."""
    return as_panels(matrix, -(-len(matrix) // multiple) * multiple)


def room_to_choose(units: int) -> Chosen:
    return np.empty(units + OVERHANG, np.int64)


@subroutine(forceinline=True)
def choose(rows: Floats, first: int, last: int, frames: int, stride: int, chosen: Chosen) -> int:
    """List the rows `first:last`, from 0, that are heard in any of so many frames; with none, all.

    Returns their number.
    """
    count = 0
    if frames:
        for row in range(last - first):
            heard, frame = is_nonzero(load(rows, first + row)), 1
            while frame < frames and not heard:
                heard, frame = is_nonzero(load(rows, frame * stride + first + row)), frame + 1
            chosen[np.uintp(count)] = row
            count += heard
    else:
        count = last - first
        for row in range(count):
            chosen[np.uintp(row)] = row
    close_list(chosen, count)
    return count


@subroutine(forceinline=True)
def close_list(chosen: Chosen, count: int) -> None:
    """Repeat the last of `count` rows, to fill any tile."""
    last = load(chosen, max(0, count - 1))
    for spare in range(TILE // QUAD):
        chosen[np.uintp(count + spare)] = last


@subroutine
def multiply(
    panels: Floats, at: int, rows: Floats, first: int, last: int, source: int, end: int,
    chosen: Chosen, count: int, add: bool, rectify: bool,
) -> None:  # fmt: skip
    """`rows[first:last]` become, or gain, the matrix at `panels[at:]` times `rows[source:end]`.

    Only the `chosen` columns count. The last tile reaches past `last`, and writes or adds zeros.
    For a single lane the matrix is stored by columns.
    """
    if rows.ndim == 1:
        add_columns(panels, at, rows, first, last, source, chosen, count, add, rectify)
    else:
        picks = in_order(rows)
        while first < last:
            tile = load_tile(rows, first, 1, picks) if add else empty_tile()
            for j in range(count):
                k = load(chosen, j)
                tile = add_outer(tile, panels, at + k * len(picks), 1, picks, rows, source + k)
            store_tile(rows, first, 1, picks, rectified(tile) if rectify else tile)
            first, at = first + len(picks), at + len(picks) * (end - source)


@subroutine
def multiply_back(
    columns: Floats, at: int, stride: int, rows: Floats, first: int, last: int, sums: Floats,
    target: int, chosen: Chosen, count: int,
) -> None:  # fmt: skip
    """For each chosen k, `sums[target + k]` gains the product of `rows[first:last]` with a column.

    That column begins at `columns[at + k * stride]`.
    """
    if rows.ndim == 1:
        add_dots(columns, at, stride, rows, first, sums, target, chosen, count)
    else:
        j = 0
        while j < count:
            picks = picks_from(chosen, j, rows)
            tile = load_tile(sums, target, 1, picks)
            for i in range(last - first):
                tile = add_outer(tile, columns, at + i, stride, picks, rows, first + i)
            store_tile(sums, target, 1, picks, tile)
            j += len(picks)


@subroutine
def add_outers(
    outers: Integers, frames: Floats, stride: int, count: int, turned: Floats,
    chosen: Chosen, matrices: Floats,
) -> None:  # fmt: skip
    """Add outer products to `matrices`, over `count` frames `stride` rows apart and all lanes.

    A row of `outers` holds the start and the end of two stretches of a frame, and the first quad of
    their product. That has a column for each row of the first. The second is copied to `turned`.
    """
    for outer in range(len(outers)):
        first, last, at = outers[outer, 0], outers[outer, 1], outers[outer, 4]
        start, stop = outers[outer, 2], outers[outer, 3]
        if frames.ndim == 1:
            add_sparse_outers(
                frames, stride, count, first, last, start, stop, turned, chosen, matrices, at
            )
        else:
            lanes, numbers, flat = lane_count(frames), as_numbers(frames), as_numbers(turned)
            quads, sample = (stop - start + QUAD - 1) // QUAD, 0
            for row in range(start, stop, QUAD):
                for frame in range(count):
                    corner = (frame * stride + row) * lanes
                    for lane in range(lanes):
                        for below in range(QUAD):
                            flat[sample * QUAD + below] = numbers[corner + below * lanes + lane]
                        sample += 1
            heard = choose(frames, first, last, count if quads > _FEW_QUADS else 0, stride, chosen)
            for j in range(0, heard, TILE // QUAD):
                picks, sample = picks_from(chosen, j, matrices), 0
                for quad in range(quads):
                    tile = load_tile(matrices, at + quad, quads, picks)
                    for frame in range(count):
                        corner = (frame * stride + first) * lanes
                        for lane in range(lanes):
                            tile = add_outer(
                                tile, numbers, corner + lane, lanes, picks, turned, sample
                            )
                            sample += 1
                    store_tile(matrices, at + quad, quads, picks, tile)
