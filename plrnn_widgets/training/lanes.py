"""Sixteen numbers that a kernel treats as one: sixteen trials, or sixteen pixels of a landscape.

numba vectorises loops but cannot keep a row of sums in registers from one weight to the next.
`Lanes` is LLVM's own vector type, which each processor splits into the registers that it has.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

from plrnn_widgets.checks import Floats
from plrnn_widgets.jit import kernel
from plrnn_widgets.models.stepping import tanh

intrinsic: Any = extending.intrinsic  # its annotation does not drop the typing context

LANES = 16
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ZEROS = ir.Constant(_VECTOR, None)


class Lanes(types.Type):
    """Supports +, − and × with other lanes, and with a number on the left."""


_lanes = Lanes("Lanes")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Lanes) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def lane_rows(count: int) -> Floats:
    """Zeros of shape (count, LANES) that start on a cache line."""
    memory = np.zeros(count * LANES + 8)
    first = -memory.ctypes.data % 64 // 8
    return memory[first : first + count * LANES].reshape(count, LANES)


def _pick(builder: Any, vector: Any, lanes: Any) -> Any:
    choice = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, choice)


def _as_lanes(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    return _pick(builder, builder.insert_element(_ZEROS, value, ir.IntType(32)(0)), [0] * LANES)


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, index_type = signature.args[:2]
    data = context.make_array(array_type)(context, builder, arguments[0]).data
    rows = data if array_type.ndim == 1 else builder.bitcast(data, _VECTOR.as_pointer())
    return builder.gep(rows, [context.cast(builder, arguments[1], index_type, types.intp)])


def _define(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def result_type(context: Any) -> Any:
        return lambda a, b: _lanes if a in (_lanes, types.float64) and b == _lanes else None

    @lower_builtin(operation, Lanes, Lanes)
    @lower_builtin(operation, types.float64, Lanes)
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = arguments
        return getattr(builder, instruction)(_as_lanes(builder, a), b, flags=["contract"])


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")


@intrinsic
def zeros(typing: Any) -> Any:
    return _lanes(), lambda *_: _ZEROS


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """A row of a C-ordered (rows, LANES) array, or an entry of a vector in every lane."""

    def generate(context: Any, builder: Any, *call: Any) -> Any:
        return _as_lanes(builder, builder.load(_row_pointer(context, builder, *call), align=8))

    return _lanes(array, index), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a row of a C-ordered (rows, LANES) array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _row_pointer(context, builder, signature, arguments), align=8)

    return types.void(array, index, value), generate


@intrinsic
def where_positive(typing: Any, test: Any, value: Any) -> Any:
    """`value` in the lanes where `test` is above zero, and zero in the others."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", arguments[0], _ZEROS), arguments[1], _ZEROS)

    return _lanes(test, value), generate


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """The sum over the lanes, always in the same order."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        while half := vector.type.count // 2:
            low, high = (_pick(builder, vector, range(i, i + half)) for i in (0, half))
            vector = builder.fadd(low, high, flags=["contract"])
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(value), generate


@kernel(fastmath={"contract"})
def tanh_rows(rows: Floats, first: int, count: int) -> None:
    """Apply tanh to `count` rows in place."""
    for row in range(first, first + count):
        for lane in range(rows.shape[1]):
            rows[row, lane] = tanh(rows[row, lane])
