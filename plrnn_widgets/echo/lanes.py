"""A few neighbouring numbers that a kernel (see `@kernel`) keeps in registers and treats as one.

numba vectorises loops but cannot keep a row of sums in registers from one weight to the next.
`Lanes` is LLVM's own vector type, which each processor splits into the registers that it has.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types

intrinsic: Any = extending.intrinsic  # its annotation does not drop the typing context

_INDEX = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"Lanes({width})")
        self.width = width


@extending.register_model(Lanes)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(ir.DoubleType(), lanes.width))


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, lanes: Lanes) -> Any:
    array_type, index_type = signature.args[:2]
    data = context.make_array(array_type)(context, builder, arguments[0]).data
    first = builder.gep(data, [context.cast(builder, arguments[1], index_type, types.intp)])
    return builder.bitcast(first, context.get_value_type(lanes).as_pointer())


@intrinsic(prefer_literal=True)
def zeros(typing: Any, width: Any) -> Any:
    lanes = Lanes(width.literal_value)
    return lanes(width), lambda context, *_: ir.Constant(context.get_value_type(lanes), None)


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, index: Any, width: Any) -> Any:
    """`array.ravel()[index : index + width]` of a C-ordered array, for a constant width."""
    lanes = Lanes(width.literal_value)

    def generate(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_pointer(context, builder, *call, lanes), align=8)

    return lanes(array, index, width), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments, lanes), 8)

    return types.void(array, index, lanes), generate


@intrinsic
def add_product(typing: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """`total + factor * lanes`, where `factor` is one number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, number, values = arguments
        first = builder.insert_element(ir.Constant(values.type, None), number, _INDEX(0))
        everywhere = ir.Constant(ir.VectorType(_INDEX, lanes.width), None)
        factors = builder.shuffle_vector(first, first, everywhere)
        product = builder.fmul(factors, values, flags=["contract"])
        return builder.fadd(sums, product, flags=["contract"])

    return lanes(lanes, types.float64, lanes), generate


@intrinsic
def lane(typing: Any, lanes: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return types.float64(lanes, types.intp), generate
