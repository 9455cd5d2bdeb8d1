"""Vector operations on the array fields of a record, for kernels that treat eight harmonics at once."""

from typing import Any

from llvmlite import ir
from numba import types

from .vector_type import Emitter, VectorType, operation

LANES = 8  # as complex float32, they fill the widest register


def _row_address(emit: Emitter, kind: Any, shape: Any, field: Any, row: Any = None) -> Any:
    first = emit.builder.bitcast(emit.address(kind, field, ir.IntType(32)(0)), shape.llvm.as_pointer())
    return first if row is None else emit.builder.gep(first, [row], source_etype=shape.llvm)


@operation
def get(field: Any, *row: Any) -> Any:
    """A field as a vector; or one row, if the field is a table."""
    shape = VectorType(field.dtype, field.shape[-1])
    return shape, lambda emit, *at: emit.builder.load(_row_address(emit, field, shape, *at), align=4, typ=shape.llvm)


@operation
def put(value: Any, field: Any, *row: Any) -> Any:
    """Write a vector, or a scalar in every lane, where `get` reads."""
    shape = VectorType(field.dtype, field.shape[-1])
    if isinstance(value, VectorType) and value != shape:
        raise TypeError(f"cannot put {value} in {field}")

    def build(emit: Emitter, given: Any, *at: Any) -> None:
        emit.builder.store(emit.spread(value, given, shape), _row_address(emit, field, shape, *at), align=4)

    return types.void, build


@operation
def split(vector: Any) -> Any:
    """Complex lanes as twice as many real ones."""
    return VectorType(vector.real, vector.floats), lambda _, value: value


@operation
def join(vector: Any) -> Any:
    """The inverse of `split`."""
    return VectorType(types.complex64, vector.lanes // 2), lambda _, value: value


@operation
def twice(vector: Any) -> Any:
    """Each real lane repeated, to match `split`."""
    shape = VectorType(vector.dtype, 2 * vector.lanes)
    return shape, lambda emit, value: emit.pick((i // 2 for i in range(shape.lanes)), value)


@operation
def pair_sums(vector: Any) -> Any:
    """The sum of each pair of real lanes: the power of a complex lane, from the powers of its parts."""

    def build(emit: Emitter, value: Any) -> Any:
        return emit.builder.fadd(*(emit.pick(range(part, vector.lanes, 2), value) for part in (0, 1)))

    return VectorType(vector.dtype, vector.lanes // 2), build
