"""Vectors for numba kernels, on LLVM's portable vector types.

A vector holds real or complex samples and spans a whole number of the machine's registers; LLVM splits it
into them. One kernel source therefore serves every precision on AVX-512, AVX2 and NEON. Vectors take
`+ - * /` with each other and with scalars. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import overload

from .vector_type import INDEX, Emitter, VectorType, operation

# Types that exist only inside compiled code.
Vector = Any
Pointer = Any

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16


@operation
def pointer(memory: Any, offset: Any) -> Any:
    """The address `offset` samples into a contiguous array, or past a pointer. Indexing it never wraps."""
    return types.CPointer(memory.dtype), lambda emit, start, index: emit.address(memory, start, index)


@operation
def floats(memory: Any) -> Any:
    """A pointer to the same memory as real numbers: a complex sample is two."""
    result = types.CPointer(getattr(memory.dtype, "underlying_float", memory.dtype))
    return result, lambda emit, start: emit.builder.bitcast(start, emit.context.get_value_type(result))


@operation
def parts(memory: Any) -> Any:
    """How many real numbers make one of the memory's samples."""
    count = 2 if isinstance(memory.dtype, types.Complex) else 1
    return types.intp, lambda emit, _: emit.context.get_constant(types.intp, count)


@operation
def prefetch(memory: Any, offset: Any) -> Any:
    """Ask for a sample's cache line, which will be read soon. Any offset is safe."""

    def build(emit: Emitter, start: Any, index: Any) -> None:
        address = emit.builder.bitcast(emit.address(memory, start, index), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [address.type, INDEX, INDEX, INDEX])
        function = cgutils.get_or_insert_function(emit.builder.module, signature, "llvm.prefetch.p0")
        emit.builder.call(function, [address, INDEX(0), INDEX(3), INDEX(1)])  # to read, to keep, as data

    return types.void, build


@operation
def move(target: Any, source: Any, count: Any) -> Any:
    """Copy `count` samples between pointers, which may overlap."""
    if target.dtype != source.dtype:
        raise TypeError(f"cannot move {source} to {target}")
    size = target.dtype.bitwidth // 8
    return types.void, lambda emit, *arguments: cgutils.raw_memmove(emit.builder, *arguments, size)


@operation
def zeros(memory: Any, registers: Any) -> Any:
    """A zero vector of the memory's samples, a constant number of registers long."""
    result = VectorType(memory.dtype, registers.literal_value * REGISTER_BYTES * 8 // memory.dtype.bitwidth)
    return result, lambda emit, *_: ir.Constant(result.llvm, None)


@operation
def one_lane(memory: Any) -> Any:
    """A zero vector of a single sample, with which a loop's body also serves for what is left after whole registers."""
    result = VectorType(memory.dtype, 1)
    return result, lambda emit, _: ir.Constant(result.llvm, None)


@operation
def zeros_like(vector: Any) -> Any:
    """A zero vector of the same kind."""
    return vector, lambda emit, _: ir.Constant(vector.llvm, None)


@operation
def like(model: Any, value: Any) -> Any:
    """A scalar in the type of another: numba widens float32 at every constant."""
    return model, lambda emit, _, number: emit.context.cast(emit.builder, number, value, model)


@operation
def tiny(value: Any) -> Any:
    """The least normal number in the precision of a real vector or scalar."""
    kind = value.real if isinstance(value, VectorType) else value
    return kind, lambda emit, _: emit.context.get_constant(kind, float(np.finfo(kind.name).tiny))


@operation
def lanes(vector: Any) -> Any:
    """How many samples the vector holds."""
    return types.intp, lambda emit, _: emit.context.get_constant(types.intp, vector.lanes)


@operation
def load(memory: Any, offset: Any, shape: Any) -> Any:
    """As many samples as `shape` holds, from any alignment."""
    result = VectorType(memory.dtype, shape.lanes)
    return result, lambda emit, start, index, _: emit.read(emit.address(memory, start, index), result.llvm, 4)


@operation
def store(memory: Any, offset: Any, vector: Any) -> Any:
    """Write the vector's samples, at any alignment."""
    if memory.dtype != vector.dtype:
        raise TypeError(f"cannot store {vector} in {memory}")

    def build(emit: Emitter, start: Any, index: Any, value: Any) -> None:
        address = emit.builder.bitcast(emit.address(memory, start, index), vector.llvm.as_pointer())
        emit.builder.store(value, address, align=4)

    return types.void, build


@operation
def fma(factor: Any, vector: Any, total: Any) -> Any:
    """factor * vector + total, fused. The factor is a scalar or a vector."""

    def build(emit: Emitter, scale: Any, value: Any, result: Any) -> Any:
        for pair in emit.factors(factor, scale, value, vector):
            result = emit.call("fmuladd", *pair, result)
        return result

    return total, build


@operation
def conj(vector: Any) -> Any:
    """The complex conjugate."""
    signs = ir.Constant(vector.llvm, [1.0, -1.0][: vector.parts] * vector.lanes)
    return vector, lambda emit, value: emit.builder.fmul(value, signs)


@operation
def inner(first: Any, second: Any) -> Any:
    """The real part of first * conj(second), lane by lane: the power, when they are the same."""
    return VectorType(first.real, first.lanes), lambda emit, a, b: emit.inner(a, b, first)


@operation
def magnitudes(vector: Any) -> Any:
    """|sample|, lane by lane."""

    def build(emit: Emitter, value: Any) -> Any:
        return emit.call("fabs", value) if vector.parts == 1 else emit.call("sqrt", emit.inner(value, value, vector))

    return VectorType(vector.real, vector.lanes), build


@operation
def square_root(vector: Any) -> Any:
    """The square root of each real lane."""
    return vector, lambda emit, value: emit.call("sqrt", value)


@operation
def maximum(vector: Any, other: Any) -> Any:
    """The greater of each real lane (or of a scalar) and `other`, a scalar or a vector."""
    return vector, lambda emit, value, floor: emit.greater(value, emit.spread(other, floor, vector))


@operation
def minimum(vector: Any, other: Any) -> Any:
    """The lesser of each real lane and `other`, a scalar or a vector."""

    def build(emit: Emitter, value: Any, ceiling: Any) -> Any:
        ceiling = emit.spread(other, ceiling, vector)
        return emit.builder.select(emit.builder.fcmp_ordered("<", value, ceiling), value, ceiling)

    return vector, build


@operation
def above(vector: Any, other: Any) -> Any:
    """One in each real lane that exceeds `other`, a scalar or a vector, and zero in the rest."""

    def build(emit: Emitter, value: Any, limit: Any) -> Any:
        return emit.builder.uitofp(emit.builder.fcmp_ordered(">", value, emit.spread(other, limit, vector)), value.type)

    return vector, build


@operation
def lane(vector: Any, index: Any) -> Any:
    """The sample at a constant index; a negative one counts from the end."""
    return vector.dtype, lambda emit, value, _: emit.sample(value, index.literal_value % vector.lanes, vector)


@operation
def head(vector: Any, count: Any) -> Any:
    """The first `count` samples, and zeros after them."""

    def build(emit: Emitter, value: Any, kept: Any) -> Any:
        places = ir.Constant(ir.VectorType(INDEX, vector.floats), [i // vector.parts for i in range(vector.floats)])
        inside = emit.builder.icmp_signed("<", places, emit.repeat(emit.builder.trunc(kept, INDEX), vector.floats))
        return emit.builder.select(inside, value, ir.Constant(vector.llvm, None))

    return vector, build


@operation
def advance(vector: Any) -> Any:
    """Drop the first sample and append a zero."""
    return vector, lambda emit, value: emit.pick(range(vector.parts, vector.floats + vector.parts), value)


@operation
def preceded(vector: Any, first: Any) -> Any:
    """Put a scalar in front, and drop the last sample."""
    order = [*range(vector.floats, vector.floats + vector.parts), *range(vector.floats - vector.parts)]
    return vector, lambda emit, value, sample: emit.pick(order, value, emit.spread(first, sample, vector))


@operation
def slide(vector: Any, following: Any) -> Any:
    """Append a vector that is no longer, and drop as many samples from the front."""

    def build(emit: Emitter, value: Any, tail: Any) -> Any:
        widened = emit.pick((i % following.floats for i in range(vector.floats)), tail)
        return emit.pick(range(following.floats, following.floats + vector.floats), value, widened)

    return vector, build


@operation
def reverse(vector: Any) -> Any:
    """Real lanes in the opposite order."""
    return vector, lambda emit, value: emit.pick(reversed(range(vector.lanes)), value)


@operation
def interleave(first: Any, second: Any, run: Any) -> Any:
    """Two real vectors as one of twice the length, taking a constant `run` of lanes from each in turn."""
    count = first.lanes
    span = min(run.literal_value, count)
    order = [i // (2 * span) * span + i % span + i // span % 2 * count for i in range(2 * count)]
    return VectorType(first.dtype, 2 * count), lambda emit, a, b, _: emit.pick(order, a, b)


@operation
def every_other(first: Any, second: Any, start: Any) -> Any:
    """Lanes start, start + 2, ... of two real vectors laid end to end."""
    return first, lambda emit, a, b, _: emit.pick(range(start.literal_value, 2 * first.lanes, 2), a, b)


@operation
def total(vector: Any) -> Any:
    """The sum of the lanes."""
    return vector.dtype, lambda emit, value: emit.fold(emit.builder.fadd, value, vector)


@operation
def greatest(vector: Any) -> Any:
    """The greatest of the real lanes."""
    return vector.dtype, lambda emit, value: emit.fold(emit.greater, value, vector)


@operation
def running_total(vector: Any) -> Any:
    """Each sample plus all before it."""

    def build(emit: Emitter, value: Any) -> Any:
        count = vector.floats
        for span in (vector.parts << level for level in range(vector.lanes.bit_length() - 1)):
            # Sklansky's scan: the upper half of each group adds the last sample of the lower half.
            sources = ((i & -span) - vector.parts + i % vector.parts if i & span else count + i for i in range(count))
            value = emit.builder.fadd(value, emit.pick(sources, value))
        return value

    return vector, build


@operation
def leading(vector: Any, floor: Any) -> Any:
    """How many real lanes, from the first on, are at least `floor`: a scalar or a vector. NaN is not."""

    def build(emit: Emitter, value: Any, limit: Any) -> Any:
        below = emit.builder.fcmp_unordered("<", value, emit.spread(floor, limit, vector))
        count = emit.builder.cttz(emit.builder.bitcast(below, ir.IntType(vector.lanes)), cgutils.false_bit)
        resize = emit.builder.zext if vector.lanes < types.intp.bitwidth else emit.builder.trunc
        return resize(count, cgutils.intp_t)

    return types.intp, build


def _define_operator(python_operator: Callable[[Any, Any], Any], instruction: str) -> None:
    @operation
    def apply(left: Any, right: Any) -> Any:
        shape = max((kind for kind in (right, left) if isinstance(kind, VectorType)), key=lambda kind: kind.parts)

        def build(emit: Emitter, a: Any, b: Any) -> Any:
            if instruction != "fmul" or shape.parts == 1:
                operands = emit.spread(left, a, shape), emit.spread(right, b, shape)
                return getattr(emit.builder, instruction)(*operands, flags=("contract",))
            first, *rest = emit.factors(left, a, b, shape) if shape is right else emit.factors(right, b, a, shape)
            product = emit.builder.fmul(*first)
            return emit.call("fmuladd", *rest[0], product) if rest else product

        return shape, build

    def implementation(left: Any, right: Any) -> Any:
        return apply(left, right)

    @overload(python_operator, jit_options={"forceinline": True})  # type: ignore[untyped-decorator]
    def _(left: Any, right: Any) -> Any:
        return implementation if isinstance(left, VectorType) or isinstance(right, VectorType) else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")  # real vectors only
