"""A tile of sums that stays in registers: a few rows of lanes, which need not be neighbours."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from plrnn_widgets.checks import Integers
from plrnn_widgets.lanes import (
    CONTRACT,
    QUAD,
    intrinsic,
    lanes_of,
    repeated,
    row_pointer,
    vector_type,
)

Chosen = Integers  # a list of rows

_QUADS = 12  # of sixteen registers
TILE = _QUADS * QUAD  # numbers
_INDEX = ir.IntType(64)


def height_for(lanes: int) -> int:
    """The rows in a tile. A single lane takes four columns at a time."""
    return TILE // lanes if lanes > 1 else 4


class _Tile(types.Type):
    pass


_TILE_TYPE = _Tile("Tile")


@register_model(_Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: _Tile) -> None:
        super().__init__(manager, tile, ir.ArrayType(vector_type(QUAD), _QUADS))


def _quads(builder: Any, pointer: Any, count: int) -> list[Any]:
    first = builder.bitcast(pointer, vector_type(QUAD).as_pointer())
    return [builder.gep(first, [_INDEX(index)]) for index in range(count)]


def _offsets(builder: Any, stride: Any, picks: Any) -> list[Any]:
    return [builder.mul(stride, pick) for pick in cgutils.unpack_tuple(builder, picks)]


@intrinsic
def in_order(typing: Any, rows: Any) -> Any:
    """The picks 0, 1, 2 … for one tile of these `rows`."""
    picks = types.UniTuple(types.intp, height_for(lanes_of(rows)))

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        return context.make_tuple(builder, picks, [_INDEX(r) for r in range(picks.count)])

    return picks(rows), generate


@intrinsic
def picks_from(typing: Any, chosen: Any, index: Any, rows: Any) -> Any:
    """`chosen[index:]`, as the picks for one tile of these `rows`."""
    picks = types.UniTuple(types.intp, height_for(lanes_of(rows)))

    def generate(context: Any, builder: Any, *call: Any) -> Any:
        first = row_pointer(context, builder, *call)
        values = [builder.load(builder.gep(first, [_INDEX(r)])) for r in range(picks.count)]
        return context.make_tuple(builder, picks, values)

    return picks(chosen, index, rows), generate


@intrinsic
def empty_tile(typing: Any) -> Any:
    return _TILE_TYPE(), lambda context, *_: context.get_value_type(_TILE_TYPE)(None)


def _places(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Where the quads of a tile lie, given (rows, first, stride, picks)."""
    first = row_pointer(context, builder, signature, arguments)
    offsets = _offsets(builder, *arguments[2:4])
    rows = (builder.gep(first, [offset]) for offset in offsets)
    return [quad for row in rows for quad in _quads(builder, row, _QUADS // len(offsets))]


@intrinsic
def load_tile(typing: Any, rows: Any, first: Any, stride: Any, picks: Any) -> Any:
    """The rows `first + stride * pick`."""

    def generate(context: Any, builder: Any, *call: Any) -> Any:
        quads = [builder.load(quad, align=8) for quad in _places(context, builder, *call)]
        return cgutils.pack_array(builder, quads)

    return _TILE_TYPE(rows, first, types.intp, picks), generate


@intrinsic
def store_tile(typing: Any, rows: Any, first: Any, stride: Any, picks: Any, tile: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for at, quad in enumerate(_places(context, builder, signature, arguments)):
            builder.store(builder.extract_value(arguments[4], at), quad, align=8)

    return types.void(rows, first, types.intp, picks, tile), generate


@intrinsic
def rectified(typing: Any, tile: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero, quads = vector_type(QUAD)(None), cgutils.unpack_tuple(builder, arguments[0])
        kept = [builder.select(builder.fcmp_ordered(">", q, zero), q, zero) for q in quads]
        return cgutils.pack_array(builder, kept)

    return tile(tile), generate


@intrinsic
def add_outer(
    typing: Any, tile: Any, numbers: Any, first: Any, stride: Any, picks: Any, rows: Any, index: Any
) -> Any:
    """The tile, with `numbers[first + stride * pick] * rows[index]` added to each pick's row."""
    down, across = picks.count, _QUADS // picks.count
    # The shorter factor stays in registers while the longer one passes through the last free one.
    pairs = [(r, q) for r in range(down) for q in range(across)]
    pairs.sort(key=lambda pair: pair[across > down])

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, offsets = arguments[0], _offsets(builder, *arguments[3:5])
        column, row = (row_pointer(context, builder, signature, arguments, at) for at in (1, 5))
        quads = _quads(builder, row, across)
        for r, q in pairs:
            number = builder.load(builder.gep(column, [offsets[r]]))
            factors = repeated(builder, number, QUAD), builder.load(quads[q], align=8)
            product, at = builder.fmul(*factors, flags=CONTRACT), r * across + q
            added = builder.fadd(builder.extract_value(sums, at), product, flags=CONTRACT)
            sums = builder.insert_value(sums, added, at)
        return sums

    return tile(tile, numbers, first, types.intp, picks, rows, index), generate
