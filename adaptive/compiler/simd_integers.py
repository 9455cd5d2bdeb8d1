"""The few operations on vectors of int32 that a layer in integers needs. See `simd`."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .vector_type import Emitter, VectorType, operation


@operation
def local_shorts(count: Any) -> Any:
    """A pointer to a constant number of int16 on the stack, which last until the function returns."""
    return types.CPointer(types.int16), lambda emit, _: cgutils.alloca_once(
        emit.builder, ir.IntType(16), count.literal_value
    )


@operation
def integer_zeros(shape: Any) -> Any:
    """As many int32 as `shape` has lanes."""
    result = VectorType(types.int32, shape.lanes)
    return result, lambda emit, _: ir.Constant(result.llvm, None)


@operation
def as_singles(vector: Any) -> Any:
    """The same numbers in float32."""
    result = VectorType(types.float32, vector.lanes)
    return result, lambda emit, value: emit.builder.sitofp(value, result.llvm)


@operation
def add_pair_products(pair: Any, weights: Any, sums: Any) -> Any:
    """sums[i] + pair[0] * weights[2 * i] + pair[1] * weights[2 * i + 1], from pointers to int16 and to int8.

    LLVM knows this pattern, and makes one instruction of each register of it where the machine has one.
    """
    count = 2 * sums.lanes

    def build(emit: Emitter, shorts: Any, bytes_: Any, total: Any) -> Any:
        builder, wide = emit.builder, ir.VectorType(ir.IntType(32), count)
        both = emit.repeat(emit.read(shorts, ir.IntType(32), 2), sums.lanes)
        products = builder.mul(
            builder.sext(builder.bitcast(both, ir.VectorType(ir.IntType(16), count)), wide),
            builder.sext(emit.read(bytes_, ir.VectorType(ir.IntType(8), count), 1), wide),
        )
        return builder.add(total, builder.add(*(emit.pick(range(start, count, 2), products) for start in (0, 1))))

    return sums, build
