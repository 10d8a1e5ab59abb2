"""Several numbers that a kernel treats as one: a few sequences, or pixels of a landscape.

numba vectorises loops but cannot keep sums in registers from one weight to the next. `Lanes` is
LLVM's own vector type, which each processor splits into the registers that it has.

An array of rows has n axes for 2ⁿ lanes, or one axis for a single lane, which is a plain number.
That makes the number of lanes part of its type, and so a constant of the compiled kernel.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

from plrnn_widgets.checks import Floats

intrinsic: Any = extending.intrinsic  # its annotation does not drop the typing context

QUAD = 4  # the numbers in a register
CONTRACT = ["contract"]
_ROW_SHAPES = {1: (), 4: (4,), 8: (2, 4), 16: (2, 2, 4)}


def lane_rows(count: int, lanes: int) -> Floats:
    """Rows of zeros that start on a cache line."""
    memory = np.zeros(count * lanes + 8)
    first = -memory.ctypes.data % 64 // 8
    return memory[first : first + count * lanes].reshape(count, *_ROW_SHAPES[lanes])


def lanes_of(rows: Any) -> int:
    """The lanes in a row, from the numba type of an array or a pointer."""
    return 2**rows.ndim if getattr(rows, "ndim", 1) > 1 else 1


class Lanes(types.Type):
    """Supports +, − and × with other lanes and with numbers."""

    def __init__(self, count: int) -> None:
        super().__init__(f"Lanes({count})")
        self.count = count


def vector_type(count: int) -> Any:
    return ir.VectorType(ir.DoubleType(), count) if count > 1 else ir.DoubleType()


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Lanes) -> None:
        super().__init__(manager, numba_type, vector_type(numba_type.count))


def _row_type(rows: Any) -> Any:
    return Lanes(lanes_of(rows)) if lanes_of(rows) > 1 else rows.dtype


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    choice = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, choice)


def repeated(builder: Any, value: Any, count: int) -> Any:
    """A number in each of `count` lanes. Lanes stay as they are."""
    if value.type == vector_type(count):
        return value
    first = builder.insert_element(vector_type(count)(None), value, ir.IntType(32)(0))
    return _pick(builder, first, [0] * count)


def row_pointer(context: Any, builder: Any, signature: Any, arguments: Any, at: int = 0) -> Any:
    """Where a row lies, given an array and an index as the arguments from `at` on."""
    (rows_type, index_type), (rows, index) = signature.args[at : at + 2], arguments[at : at + 2]
    if isinstance(rows_type, types.Array):
        rows = context.make_array(rows_type)(context, builder, rows).data
    rows = builder.bitcast(rows, context.get_value_type(_row_type(rows_type)).as_pointer())
    return builder.gep(rows, [context.cast(builder, index, index_type, types.intp)])


def _define(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def result_type(context: Any) -> Any:
        return lambda a, b: next((kind for kind in (a, b) if isinstance(kind, Lanes)), None)

    @lower_builtin(operation, Lanes, Lanes)
    @lower_builtin(operation, Lanes, types.float64)
    @lower_builtin(operation, types.float64, Lanes)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = (repeated(builder, value, signature.return_type.count) for value in arguments)
        return getattr(builder, instruction)(a, b, flags=CONTRACT)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@intrinsic
def lane_count(typing: Any, rows: Any) -> Any:
    return types.intp(rows), lambda context, *_: context.get_constant(types.intp, lanes_of(rows))


@intrinsic
def as_numbers(typing: Any, rows: Any) -> Any:
    """The rows' lanes end to end, as a pointer that a kernel can index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(rows)(context, builder, arguments[0]).data

    return types.CPointer(types.float64)(rows), generate


@intrinsic
def zeros(typing: Any, rows: Any) -> Any:
    """A row of zeros like those of `rows`."""
    return _row_type(rows)(rows), lambda *_: vector_type(lanes_of(rows))(None)


@intrinsic
def load(typing: Any, rows: Any, index: Any) -> Any:
    """`rows[index]`, for an index that is not negative."""

    def generate(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(row_pointer(context, builder, *call), align=rows.dtype.bitwidth // 8)

    return _row_type(rows)(rows, index), generate


@intrinsic
def load_quad(typing: Any, vector: Any, index: Any) -> Any:
    """`vector[index : index + QUAD]` as lanes."""

    def generate(context: Any, builder: Any, *call: Any) -> Any:
        first = row_pointer(context, builder, *call)
        return builder.load(builder.bitcast(first, vector_type(QUAD).as_pointer()), align=8)

    return Lanes(QUAD)(vector, index), generate


@intrinsic
def store_quad(typing: Any, vector: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first = row_pointer(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(first, arguments[2].type.as_pointer()), align=8)

    return types.void(vector, index, value), generate


@intrinsic
def gather(typing: Any, vector: Any, index: Any, offsets: Any) -> Any:
    """`vector[index + offsets[0]]`, where `offsets` are rows of integers."""
    count = lanes_of(offsets)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = row_pointer(context, builder, signature, arguments)
        shifts = context.make_array(offsets)(context, builder, arguments[2]).data
        lanes = vector_type(count)(None)
        for lane in map(ir.IntType(32), range(count)):
            value = builder.load(builder.gep(first, [builder.load(builder.gep(shifts, [lane]))]))
            lanes = builder.insert_element(lanes, value, lane) if count > 1 else value
        return lanes

    return (Lanes(count) if count > 1 else types.float64)(vector, index, offsets), generate


@intrinsic
def store(typing: Any, rows: Any, index: Any, value: Any) -> Any:
    """Write lanes to a row, or a number to each of its lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = repeated(builder, arguments[2], lanes_of(rows))
        builder.store(lanes, row_pointer(context, builder, signature, arguments), align=8)

    return types.void(rows, index, value), generate


@intrinsic
def where_positive(typing: Any, test: Any, value: Any) -> Any:
    """`value` in the lanes where `test` is above zero, and zero in the others."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero = arguments[1].type(None)
        return builder.select(builder.fcmp_ordered(">", arguments[0], zero), arguments[1], zero)

    return value(test, value), generate


@intrinsic
def is_nonzero(typing: Any, value: Any) -> Any:
    """Whether any lane is other than zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.fcmp_unordered("!=", arguments[0], arguments[0].type(None))
        bits = builder.bitcast(mask, ir.IntType(getattr(value, "count", 1)))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(value), generate


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum over the lanes, always in the same order."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        if not isinstance(value, Lanes):
            return vector
        while half := vector.type.count // 2:
            low, high = (_pick(builder, vector, range(i, i + half)) for i in (0, half))
            vector = builder.fadd(low, high, flags=CONTRACT)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(value), generate
