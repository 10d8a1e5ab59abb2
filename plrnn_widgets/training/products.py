"""Matrix products on rows of lanes, one tile of sums at a time.

A step's products are too small for BLAS, which packs its operands at every call, and whose threads
would make the result depend on their number. Here the weights are packed once for each update.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, register_model
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.jit import kernel
from plrnn_widgets.lanes import (
    CONTRACT,
    QUAD,
    as_numbers,
    intrinsic,
    lane_count,
    lanes_of,
    repeated,
    row_pointer,
    vector_type,
)  # fmt: skip

# The rows of a tile, by their lanes. Its sums take twelve of sixteen registers, but only four for a
# single lane, which has to wait for its weights anyway.
TILE_HEIGHTS = {1: 16, 4: 12, 8: 6, 16: 3}
OVERHANG = max(TILE_HEIGHTS.values())  # the spare rows that a last tile needs


def as_panels(matrix: NDArray[Any], lanes: int) -> NDArray[Any]:
    """The order in which `multiply` reads: (tile, column, row), filled up with zeros."""
    height = TILE_HEIGHTS[lanes]
    padded = np.zeros((-(-len(matrix) // height) * height, matrix.shape[1]), dtype=matrix.dtype)
    padded[: len(matrix)] = matrix
    return padded.reshape(-1, height, matrix.shape[1]).swapaxes(1, 2)


def as_tiles(matrix: NDArray[Any]) -> NDArray[Any]:
    """The order in which `add_outers` writes: (tile, quad, row, column), filled up with zeros."""
    padded = np.zeros((len(matrix), -(-matrix.shape[1] // QUAD) * QUAD), dtype=matrix.dtype)
    padded[:, : matrix.shape[1]] = matrix
    panels = as_panels(padded, QUAD)
    return panels.reshape(len(panels), -1, QUAD, TILE_HEIGHTS[QUAD]).swapaxes(2, 3)


class _Tile(types.Type):
    def __init__(self, rows: Any) -> None:
        self.quads = TILE_HEIGHTS[lanes_of(rows)] * lanes_of(rows) // QUAD
        super().__init__(f"Tile({self.quads})")


@register_model(_Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: _Tile) -> None:
        super().__init__(manager, tile, ir.ArrayType(vector_type(QUAD), tile.quads))


def _quads(builder: Any, pointer: Any, count: int) -> list[Any]:
    first = builder.bitcast(pointer, vector_type(QUAD).as_pointer())
    return [builder.gep(first, [ir.IntType(64)(index)]) for index in range(count)]


@intrinsic
def _height(typing: Any, rows: Any) -> Any:
    height = TILE_HEIGHTS[lanes_of(rows)]
    return types.intp(rows), lambda context, *_: context.get_constant(types.intp, height)


@intrinsic
def _empty_tile(typing: Any, rows: Any) -> Any:
    return _Tile(rows)(rows), lambda context, *_: context.get_value_type(_Tile(rows))(None)


@intrinsic
def _load_tile(typing: Any, rows: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, *call: Any) -> Any:
        sums, first = (
            context.get_value_type(_Tile(rows))(None),
            row_pointer(context, builder, *call),
        )
        for at, quad in enumerate(_quads(builder, first, _Tile(rows).quads)):
            sums = builder.insert_value(sums, builder.load(quad, align=8), at)
        return sums

    return _Tile(rows)(rows, index), generate


@intrinsic
def _rectified(typing: Any, tile: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, zero = arguments[0], vector_type(QUAD)(None)
        for at in range(tile.quads):
            quad = builder.extract_value(sums, at)
            positive = builder.select(builder.fcmp_ordered(">", quad, zero), quad, zero)
            sums = builder.insert_value(sums, positive, at)
        return sums

    return tile(tile), generate


@intrinsic
def _store_tile(typing: Any, rows: Any, index: Any, tile: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first = row_pointer(context, builder, signature, arguments)
        for at, quad in enumerate(_quads(builder, first, tile.quads)):
            builder.store(builder.extract_value(arguments[2], at), quad, align=8)

    return types.void(rows, index, tile), generate


@intrinsic
def _add_outer(
    typing: Any, tile: Any, numbers: Any, first: Any, stride: Any, rows: Any, index: Any
) -> Any:
    """The tile, with `numbers[first + r * stride] * rows[index]` added to each of its rows r.

    For a single lane the stride must be 1, and the two factors change places.
    """
    across = lanes_of(rows) // QUAD or tile.quads
    down = tile.quads // across
    # The shorter factor stays in registers while the longer one passes through the last free one.
    pairs = [(r, q) for r in range(down) for q in range(across)]
    pairs.sort(key=lambda pair: pair[across > down])

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, step = arguments[0], arguments[3]
        column, row = (row_pointer(context, builder, signature, arguments, at) for at in (1, 4))
        column, row = (column, row) if lanes_of(rows) > 1 else (row, column)
        quads = _quads(builder, row, across)
        for r, q in pairs:
            number = builder.load(builder.gep(column, [builder.mul(step, step.type(r))]))
            factors = repeated(builder, number, QUAD), builder.load(quads[q], align=8)
            product, at = builder.fmul(*factors, flags=CONTRACT), r * across + q
            added = builder.fadd(builder.extract_value(sums, at), product, flags=CONTRACT)
            sums = builder.insert_value(sums, added, at)
        return sums

    return tile(tile, numbers, first, types.intp, rows, index), generate


@kernel(_nrt=False)
def multiply(
    panels: Floats, at: int, rows: Floats, first: int, last: int, source: int, end: int, add: bool,
    rectify: bool,
) -> None:  # fmt: skip
    """`rows[first:last]` become, or gain, the matrix at `panels[at:]` times `rows[source:end]`.

    The last tile reaches past `last`, where it writes or adds zeros.
    """
    while first < last:
        sums = _load_tile(rows, first) if add else _empty_tile(rows)
        for column in range(source, end):
            if lane_count(rows) > 1 or as_numbers(rows)[column]:  # skips a lone lane's silent units
                sums = _add_outer(sums, panels, at, 1, rows, column)
            at += _height(rows)
        if rectify:
            sums = _rectified(sums)
        _store_tile(rows, first, sums)
        first += _height(rows)


@kernel(_nrt=False)
def add_outers(
    outers: NDArray[np.int64], frames: Floats, stride: int, count: int, used: int, turned: Floats,
    tiles: Floats,
) -> None:  # fmt: skip
    """Add outer products to `tiles`, over `count` frames `stride` rows apart and `used` lanes.

    A row of `outers` holds the start and the end of two stretches of a frame, and the first row of
    their product in `tiles`. The second stretch, best the shorter, is transposed into `turned`.
    """
    lanes, numbers, flat = lane_count(frames), as_numbers(frames), as_numbers(turned)
    for outer in range(len(outers)):
        at, samples = outers[outer, 4], 0
        for row in range(outers[outer, 2], outers[outer, 3], QUAD):
            for frame in range(count):
                corner = (frame * stride + row) * lanes
                for lane in range(used):
                    for below in range(QUAD):
                        flat[samples * QUAD + below] = numbers[corner + below * lanes + lane]
                    samples += 1
        for row in range(outers[outer, 0], outers[outer, 1], _height(tiles)):
            sample = 0
            while sample < samples:
                sums = _load_tile(tiles, at)
                for frame in range(count):
                    corner = (frame * stride + row) * lanes
                    for lane in range(used if lanes > 1 else 1):
                        sums = _add_outer(sums, numbers, corner + lane, lanes, turned, sample)
                        sample += 1
                _store_tile(tiles, at, sums)
                at += _height(tiles)
