"""Vector operations on the array fields of a record, for kernels that treat eight harmonics at once."""

from typing import Any

from llvmlite import ir
from numba import types

from adaptive.kernels.simd import _Emitter, _operation, _VectorType

LANES = 8  # as complex float32, they fill the widest register


def _row_address(emit: _Emitter, kind: Any, shape: Any, field: Any, row: Any = None) -> Any:
    first = emit.builder.bitcast(emit.address(kind, field, ir.IntType(32)(0)), shape.llvm.as_pointer())
    return first if row is None else emit.builder.gep(first, [row], source_etype=shape.llvm)


@_operation
def get(field: Any, *row: Any) -> Any:
    """A field as a vector; or one row, if the field is a table."""
    shape = _VectorType(field.dtype, field.shape[-1])
    return shape, lambda emit, *at: emit.builder.load(_row_address(emit, field, shape, *at), align=4, typ=shape.llvm)


@_operation
def put(value: Any, field: Any, *row: Any) -> Any:
    """Write a vector, or a scalar in every lane, where `get` reads."""
    shape = _VectorType(field.dtype, field.shape[-1])
    if isinstance(value, _VectorType) and value != shape:
        raise TypeError(f"cannot put {value} in {field}")

    def build(emit: _Emitter, given: Any, *at: Any) -> None:
        emit.builder.store(emit.spread(value, given, shape), _row_address(emit, field, shape, *at), align=4)

    return types.void, build


@_operation
def split(vector: Any) -> Any:
    """Complex lanes as twice as many real ones."""
    return _VectorType(vector.real, vector.floats), lambda _, value: value


@_operation
def join(vector: Any) -> Any:
    """The inverse of `split`."""
    return _VectorType(types.complex64, vector.lanes // 2), lambda _, value: value


@_operation
def twice(vector: Any) -> Any:
    """Each real lane repeated, to match `split`."""
    shape = _VectorType(vector.dtype, 2 * vector.lanes)
    return shape, lambda emit, value: emit.pick((i // 2 for i in range(shape.lanes)), value)


@_operation
def pair_sums(vector: Any) -> Any:
    """The sum of each pair of real lanes: the power of a complex lane, from the powers of its parts."""

    def build(emit: _Emitter, value: Any) -> Any:
        return emit.builder.fadd(*(emit.pick(range(part, vector.lanes, 2), value) for part in (0, 1)))

    return _VectorType(vector.dtype, vector.lanes // 2), build


@_operation
def root(vector: Any) -> Any:
    """The square root of each real lane."""
    return vector, lambda emit, value: emit.call("sqrt", value)


@_operation
def minimum(vector: Any, other: Any) -> Any:
    """The lesser of each real lane and `other`, a scalar or a vector."""

    def build(emit: _Emitter, value: Any, ceiling: Any) -> Any:
        ceiling = emit.spread(other, ceiling, vector)
        return emit.builder.select(emit.builder.fcmp_ordered("<", value, ceiling), value, ceiling)

    return vector, build


@_operation
def above(vector: Any, other: Any) -> Any:
    """One in each real lane that exceeds `other`, a scalar or a vector, and zero in the rest."""

    def build(emit: _Emitter, value: Any, limit: Any) -> Any:
        return emit.builder.uitofp(emit.builder.fcmp_ordered(">", value, emit.spread(other, limit, vector)), value.type)

    return vector, build
