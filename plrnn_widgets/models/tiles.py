"""A matrix packed for the processor's registers, and its product with groups of four vectors.

Unlike BLAS, this packs a matrix once, skips the zeros on both sides, and starts no threads.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.jit import subroutine
from plrnn_widgets.lanes import (
    CONTRACT,
    QUAD,
    intrinsic,
    is_nonzero,
    load_quad,
    repeated,
    store_quad,
    vector_type,
)

LANES = QUAD  # vectors in a group. Entry i of vector j lies at LANES * i + j
ROWS = 6  # of the matrix in a tile. For two groups, their sums fill twelve registers

GROUPS = 8  # that share one pass over the weights, and stay in the second cache meanwhile

Indices = NDArray[np.uint32]

_LONG = 48  # full columns, from which it pays to treat one or two vectors apart
_SPARSE_COST = 2  # of a weight that comes with its own column, against one in a full column


def padded(rows: int) -> int:
    """`rows`, rounded up to whole tiles."""
    return -(-rows // ROWS) * ROWS


class Tiles(NamedTuple):
    """A matrix as the sum of S scattered weights in each row and D full columns, in T tiles."""

    scattered: Floats  # (T, S, ROWS)
    scattered_columns: Indices  # (T, S, ROWS)
    full: Floats  # (T, D, ROWS)
    full_columns: Indices  # (D,)
    by_column: Floats  # `full` again as (D, rows) if D is large, for one or two vectors

    @classmethod
    def of(cls, height: int, blocks: Iterable[tuple[int, Floats]]) -> Self:
        """The matrix that holds each of these blocks from the given column on."""
        nothing = np.zeros((height, 0))
        scattered, places, full, columns = [nothing], [nothing], [nothing], [np.arange(0)]
        for first, block in blocks:
            present = block != 0
            counts, used = present.sum(axis=1), np.flatnonzero(present.any(axis=0))
            if _SPARSE_COST * counts.max(initial=0) >= len(used):
                full.append(block if len(used) == block.shape[1] else block[:, used])
                columns.append(first + used)
                continue
            slots = np.arange(counts.max()) < counts[:, None]
            entries = np.flatnonzero(present)
            scattered.append(np.zeros(slots.shape))
            places.append(np.full(slots.shape, first))
            scattered[-1][slots] = block.ravel()[entries]
            places[-1][slots] += entries % block.shape[1]
        listed = np.concatenate(columns).astype(np.uint32)
        by_column = np.zeros(
            (len(listed) * (len(listed) >= _LONG), -(-padded(height) // QUAD) * QUAD)
        )
        if len(by_column):
            np.concatenate(full, axis=1, out=by_column.T[:height])
        tiled = _tiled(scattered, np.float64), _tiled(places, np.uint32), _tiled(full, np.float64)
        return cls(*tiled, listed, by_column)

    def times(self, factor: float) -> "Tiles":
        scattered, places, full, columns, by_column = self
        return Tiles(factor * scattered, places, factor * full, columns, factor * by_column)


def _tiled(blocks: list[Any], dtype: Any) -> NDArray[Any]:
    height, width = len(blocks[0]), sum(block.shape[1] for block in blocks)
    matrix = np.zeros((padded(height), width), dtype)
    np.concatenate(blocks, axis=1, out=matrix[:height], casting="unsafe")
    return matrix.reshape(len(matrix) // ROWS, ROWS, width).transpose(0, 2, 1).copy()


@subroutine
def multiply(tiles: Tiles, groups: Floats, target: int, lists: Indices, sums: Floats) -> None:
    """Write the product with each row of `groups` into that row, from entry `target` on.

    Work space: `lists` has `GROUPS` rows of more than D numbers, and `sums` two of `by_column`.
    """
    scattered, scattered_columns, full, columns, by_column = tiles
    last = len(columns)
    narrow = _live_lanes(groups[0], columns) if len(groups) == 1 and len(by_column) else 0
    for first in range(0, len(groups), GROUPS):
        batch = groups[first : first + GROUPS]
        for pair in range(0, len(batch), 2):
            one, other, count = batch[pair], batch[min(pair + 1, len(batch) - 1)], 0
            for place in range(last):
                lists[pair, count], entry = place, LANES * columns[place]
                count += is_nonzero(load_quad(one, entry)) | is_nonzero(load_quad(other, entry))
            lists[pair, last] = count
        for tile in range(len(full)):
            weights = scattered[tile], scattered_columns[tile], full[tile]
            for pair in range(0, len(batch), 2):
                listed, row = (
                    lists[pair, : 0 if narrow else lists[pair, last]],
                    target + ROWS * tile,
                )
                if pair + 1 < len(batch):
                    _multiply_tile(weights, columns, listed, (batch[pair], batch[pair + 1]), row)
                else:
                    _multiply_tile(weights, columns, listed, (batch[pair],), row)
    if narrow:
        _add_columns(tiles, lists[0, : lists[0, last]], groups[0], target, narrow, sums)


@subroutine
def _live_lanes(group: Floats, columns: Indices) -> int:
    """1 or 2 if only that many of the first vectors have entries in these columns, or else 0."""
    lanes = 1
    for column in columns:
        if group[LANES * column + 2] != 0 or group[LANES * column + 3] != 0:
            return 0
        lanes = 2 if group[LANES * column + 1] != 0 else lanes
    return lanes


@subroutine
def _add_columns(
    tiles: Tiles, listed: Indices, group: Floats, target: int, lanes: int, sums: Floats
) -> None:
    """Add the `listed` full columns to a group's first `lanes` vectors, with rows for lanes.

    The sums are those of `_multiply_tile`, in the same order, but other columns are never read.
    """
    matrix, columns, height = tiles.by_column, tiles.full_columns, ROWS * len(tiles.full)
    for lane in range(lanes):
        for row in range(height):
            sums[lane, row] = group[LANES * (target + row) + lane]
    for first in range(0, len(listed), 4):
        left = len(listed) - first
        i, j = listed[first], listed[first + (left > 1)]
        k, m = listed[first + 2 * (left > 2)], listed[first + 3 * (left > 3)]
        for lane in range(lanes):
            total, entries = sums[lane], group[lane:]
            a, b = entries[LANES * columns[i]], entries[LANES * columns[j]] if left > 1 else 0.0
            c = entries[LANES * columns[k]] if left > 2 else 0.0
            d = entries[LANES * columns[m]] if left > 3 else 0.0
            for row in range(0, height, QUAD):
                part = load_quad(total, row) + a * load_quad(matrix[i], row)
                part = part + b * load_quad(matrix[j], row) + c * load_quad(matrix[k], row)
                store_quad(total, row, part + d * load_quad(matrix[m], row))
    for lane in range(lanes):
        for row in range(height):
            group[LANES * (target + row) + lane] = sums[lane, row]


# This emits LLVM, which unrolls a tile's sums for any number of groups and compiles quickly.

_VECTOR = vector_type(LANES)
_INDEX = ir.IntType(64)


def _start(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


def _arrays(context: Any, builder: Any, kinds: Any, packed: Any) -> list[Any]:
    parts = zip(kinds, cgutils.unpack_tuple(builder, packed), strict=True)
    return [context.make_array(kind)(context, builder, part) for kind, part in parts]


def _read(builder: Any, indices: Any, place: Any) -> Any:
    return builder.zext(builder.load(builder.gep(indices, [place])), _INDEX)


def _offset(builder: Any, index: Any, stride: int, extra: int) -> Any:
    return builder.add(builder.mul(index, _INDEX(stride)), _INDEX(extra))


def _entry(builder: Any, group: Any, index: Any) -> Any:
    """The address of one entry of all the vectors in a group."""
    return builder.gep(builder.bitcast(group, _VECTOR.as_pointer()), [builder.zext(index, _INDEX)])


@intrinsic
def _multiply_tile(
    _: Any, weights: Any, full_columns: Any, listed: Any, groups: Any, target: Any
) -> Any:
    """One tile times a tuple of groups, using only the `listed` ones of the full columns."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        scattered, scattered_columns, full = _arrays(context, builder, weights, values[0])
        columns = _start(context, builder, full_columns, values[1])
        places = context.make_array(listed)(context, builder, values[2])
        starts = [group.data for group in _arrays(context, builder, groups, values[3])]
        sums = [
            [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in starts] for _ in range(ROWS)
        ]

        def add(row: int, tile: Any, place: Any, column: Any) -> None:
            weight = builder.load(builder.gep(tile.data, [_offset(builder, place, ROWS, row)]))
            weight = repeated(builder, weight, LANES)
            for start, total in zip(starts, sums[row], strict=True):
                lanes = builder.load(_entry(builder, start, column), align=8)
                term = builder.fmul(weight, lanes, flags=CONTRACT)
                builder.store(builder.fadd(builder.load(total), term, flags=CONTRACT), total)

        with cgutils.for_range(builder, builder.extract_value(scattered.shape, 0)) as loop:
            for row in range(ROWS):
                column = _read(
                    builder, scattered_columns.data, _offset(builder, loop.index, ROWS, row)
                )
                add(row, scattered, loop.index, column)
        with cgutils.for_range(builder, places.nitems) as loop:
            place = _read(builder, places.data, loop.index)
            column = _read(builder, columns, place)
            for row in range(ROWS):
                add(row, full, place, column)
        for row in range(ROWS):
            for start, total in zip(starts, sums[row], strict=True):
                address = _entry(builder, start, builder.add(values[4], _INDEX(row)))
                builder.store(builder.load(total), address, align=8)

    return types.void(weights, full_columns, listed, groups, types.int64), emit
