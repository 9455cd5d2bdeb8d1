"""Vectors for numba kernels, on LLVM's portable vector types.

A vector holds real or complex samples and spans a whole number of the machine's registers; LLVM splits it
into them. One kernel source therefore serves every precision on AVX-512, AVX2 and NEON. Vectors take
`+ - * /` with each other and with scalars. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, models, overload, register_model

# Types that exist only inside compiled code.
Vector = Any
Pointer = Any

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16

_INDEX = ir.IntType(32)


class _VectorType(types.Type):  # type: ignore[misc]
    """`lanes` samples of `dtype`; complex ones lie as real, imaginary, real, ..."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        self.real = getattr(dtype, "underlying_float", dtype)
        self.parts = 1 if self.real == dtype else 2
        self.floats = lanes * self.parts
        self.llvm = ir.VectorType(ir.FloatType() if self.real == types.float32 else ir.DoubleType(), self.floats)
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


class _Emitter:
    """Writes the LLVM instructions of one operation."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def pick(self, indices: Iterable[int], first: Any, second: Any = None) -> Any:
        """The floats at `indices` of `first` followed by `second`, or by zeros."""
        chosen = list(indices)
        second = ir.Constant(first.type, None) if second is None else second
        return self.builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, len(chosen)), chosen))

    def call(self, name: str, *operands: Any) -> Any:
        shape = operands[0].type
        suffix = f"v{shape.count}{shape.element.intrinsic_name}"
        signature = ir.FunctionType(shape, [shape] * len(operands))
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}.{suffix}")
        return self.builder.call(function, operands)

    def address(self, memory_type: Any, memory: Any, index: Any) -> Any:
        if isinstance(memory_type, types.Array):
            memory = self.context.make_array(memory_type)(self.context, self.builder, memory).data
        return self.builder.gep(memory, [index])

    def repeat(self, number: Any, count: int) -> Any:
        single = self.builder.insert_element(ir.Constant(ir.VectorType(number.type, 1), None), number, _INDEX(0))
        return self.pick([0] * count, single)

    def spread(self, kind: Any, value: Any, shape: Any) -> Any:
        """A vector as it is, or a scalar in every lane."""
        if isinstance(kind, _VectorType):
            return value
        if not isinstance(shape, _VectorType):
            return self.context.cast(self.builder, value, kind, shape)
        value = self.context.cast(self.builder, value, kind, shape.dtype)
        if shape.parts == 1:
            return self.repeat(value, shape.floats)
        real, imaginary = (self.repeat(self.builder.extract_value(value, part), shape.lanes) for part in (0, 1))
        return self.pick((i // 2 + i % 2 * shape.lanes for i in range(shape.floats)), real, imaginary)

    def factors(self, kind: Any, value: Any, vector: Any, shape: _VectorType) -> list[tuple[Any, Any]]:
        """Pairs of float vectors whose products add up to `value * vector`."""
        floats = range(shape.floats)
        if isinstance(kind, _VectorType) and kind.parts < shape.parts:
            return [(self.pick((i // 2 for i in floats), value), vector)]
        if shape.parts == 1:
            return [(self.spread(kind, value, shape), vector)]
        if isinstance(kind, _VectorType):
            real, imaginary = (self.pick((i - i % 2 + part for i in floats), value) for part in (0, 1))
        elif isinstance(kind, types.Complex):
            value = self.context.cast(self.builder, value, kind, shape.dtype)
            real, imaginary = (self.repeat(self.builder.extract_value(value, part), shape.floats) for part in (0, 1))
        else:
            return [(self.repeat(self.context.cast(self.builder, value, kind, shape.real), shape.floats), vector)]
        signed = self.builder.fmul(imaginary, ir.Constant(shape.llvm, [-1.0, 1.0] * shape.lanes))
        return [(real, vector), (signed, self.pick((i ^ 1 for i in floats), vector))]

    def sample(self, vector: Any, index: int, shape: _VectorType) -> Any:
        parts = [self.builder.extract_element(vector, _INDEX(index * shape.parts + i)) for i in range(shape.parts)]
        return parts[0] if shape.parts == 1 else cgutils.make_anonymous_struct(self.builder, parts)

    def inner(self, first: Any, second: Any, shape: _VectorType) -> Any:
        product = self.builder.fmul(first, second)
        if shape.parts == 1:
            return product
        return self.builder.fadd(*(self.pick(range(part, shape.floats, 2), product) for part in (0, 1)))

    def fold(self, combine: Callable[[Any, Any], Any], vector: Any, shape: _VectorType) -> Any:
        while (half := vector.type.count // 2) >= shape.parts:
            vector = combine(self.pick(range(half), vector), self.pick(range(half, 2 * half), vector))
        return self.sample(vector, 0, shape)

    def greater(self, first: Any, second: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(">", first, second), first, second)


def _operation(define: Callable[..., Any]) -> Callable[..., Any]:
    """An intrinsic from a function of argument types that returns the result's type and how to emit it."""

    def typer(_: Any, *arguments: Any) -> Any:
        result, emit = define(*arguments)

        def generate(context: Any, builder: Any, _: Any, packed: Any) -> Any:
            values = [
                context.cast(builder, value, kind, types.intp) if isinstance(kind, types.Integer) else value
                for kind, value in zip(arguments, cgutils.unpack_tuple(builder, packed[0]), strict=True)
            ]
            return emit(_Emitter(context, builder), *values)

        return result(types.StarArgTuple.from_types(arguments)), generate

    typer.__name__, typer.__doc__ = define.__name__, define.__doc__
    operation: Callable[..., Any] = intrinsic(prefer_literal=True)(typer)
    return operation


@_operation
def pointer(memory: Any, offset: Any) -> Any:
    """The address `offset` samples into a contiguous array, or past a pointer. Indexing it never wraps."""
    return types.CPointer(memory.dtype), lambda emit, start, index: emit.address(memory, start, index)


@_operation
def floats(memory: Any) -> Any:
    """A pointer to the same memory as real numbers: a complex sample is two."""
    result = types.CPointer(getattr(memory.dtype, "underlying_float", memory.dtype))
    return result, lambda emit, start: emit.builder.bitcast(start, emit.context.get_value_type(result))


@_operation
def parts(memory: Any) -> Any:
    """How many real numbers make one of the memory's samples."""
    count = 2 if isinstance(memory.dtype, types.Complex) else 1
    return types.intp, lambda emit, _: emit.context.get_constant(types.intp, count)


@_operation
def prefetch(memory: Any, offset: Any) -> Any:
    """Ask for a sample's cache line, which will be read soon. Any offset is safe."""

    def build(emit: _Emitter, start: Any, index: Any) -> None:
        address = emit.builder.bitcast(emit.address(memory, start, index), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(emit.builder.module, signature, "llvm.prefetch.p0")
        emit.builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])  # to read, to keep, as data

    return types.void, build


@_operation
def move(target: Any, source: Any, count: Any) -> Any:
    """Copy `count` samples between pointers, which may overlap."""
    if target.dtype != source.dtype:
        raise TypeError(f"cannot move {source} to {target}")
    size = target.dtype.bitwidth // 8
    return types.void, lambda emit, *arguments: cgutils.raw_memmove(emit.builder, *arguments, size)


@_operation
def zeros(memory: Any, registers: Any) -> Any:
    """A zero vector of the memory's samples, a constant number of registers long."""
    result = _VectorType(memory.dtype, registers.literal_value * REGISTER_BYTES * 8 // memory.dtype.bitwidth)
    return result, lambda emit, *_: ir.Constant(result.llvm, None)


@_operation
def zeros_like(vector: Any) -> Any:
    """A zero vector of the same kind."""
    return vector, lambda emit, _: ir.Constant(vector.llvm, None)


@_operation
def like(model: Any, value: Any) -> Any:
    """A scalar in the type of another: numba widens float32 at every constant."""
    return model, lambda emit, _, number: emit.context.cast(emit.builder, number, value, model)


@_operation
def tiny(value: Any) -> Any:
    """The least normal number in the precision of a real vector or scalar."""
    kind = value.real if isinstance(value, _VectorType) else value
    return kind, lambda emit, _: emit.context.get_constant(kind, float(np.finfo(kind.name).tiny))


@_operation
def lanes(vector: Any) -> Any:
    """How many samples the vector holds."""
    return types.intp, lambda emit, _: emit.context.get_constant(types.intp, vector.lanes)


@_operation
def load(memory: Any, offset: Any, shape: Any) -> Any:
    """As many samples as `shape` holds, from any alignment."""
    result = _VectorType(memory.dtype, shape.lanes)

    def build(emit: _Emitter, start: Any, index: Any, _: Any) -> Any:
        address = emit.builder.bitcast(emit.address(memory, start, index), result.llvm.as_pointer())
        return emit.builder.load(address, align=4, typ=result.llvm)

    return result, build


@_operation
def store(memory: Any, offset: Any, vector: Any) -> Any:
    """Write the vector's samples, at any alignment."""
    if memory.dtype != vector.dtype:
        raise TypeError(f"cannot store {vector} in {memory}")

    def build(emit: _Emitter, start: Any, index: Any, value: Any) -> None:
        address = emit.builder.bitcast(emit.address(memory, start, index), vector.llvm.as_pointer())
        emit.builder.store(value, address, align=4)

    return types.void, build


@_operation
def fma(factor: Any, vector: Any, total: Any) -> Any:
    """factor * vector + total, fused. The factor is a scalar or a vector."""

    def build(emit: _Emitter, scale: Any, value: Any, result: Any) -> Any:
        for pair in emit.factors(factor, scale, value, vector):
            result = emit.call("fmuladd", *pair, result)
        return result

    return total, build


@_operation
def conj(vector: Any) -> Any:
    """The complex conjugate."""
    signs = ir.Constant(vector.llvm, [1.0, -1.0][: vector.parts] * vector.lanes)
    return vector, lambda emit, value: emit.builder.fmul(value, signs)


@_operation
def inner(first: Any, second: Any) -> Any:
    """The real part of first * conj(second), lane by lane: the power, when they are the same."""
    return _VectorType(first.real, first.lanes), lambda emit, a, b: emit.inner(a, b, first)


@_operation
def magnitudes(vector: Any) -> Any:
    """|sample|, lane by lane."""

    def build(emit: _Emitter, value: Any) -> Any:
        return emit.call("fabs", value) if vector.parts == 1 else emit.call("sqrt", emit.inner(value, value, vector))

    return _VectorType(vector.real, vector.lanes), build


@_operation
def square_root(vector: Any) -> Any:
    """The square root of each real lane."""
    return vector, lambda emit, value: emit.call("sqrt", value)


@_operation
def maximum(vector: Any, other: Any) -> Any:
    """The greater of each real lane (or of a scalar) and `other`, a scalar or a vector."""
    return vector, lambda emit, value, floor: emit.greater(value, emit.spread(other, floor, vector))


@_operation
def lane(vector: Any, index: Any) -> Any:
    """The sample at a constant index; a negative one counts from the end."""
    return vector.dtype, lambda emit, value, _: emit.sample(value, index.literal_value % vector.lanes, vector)


@_operation
def head(vector: Any, count: Any) -> Any:
    """The first `count` samples, and zeros after them."""

    def build(emit: _Emitter, value: Any, kept: Any) -> Any:
        places = ir.Constant(ir.VectorType(_INDEX, vector.floats), [i // vector.parts for i in range(vector.floats)])
        inside = emit.builder.icmp_signed("<", places, emit.repeat(emit.builder.trunc(kept, _INDEX), vector.floats))
        return emit.builder.select(inside, value, ir.Constant(vector.llvm, None))

    return vector, build


@_operation
def advance(vector: Any) -> Any:
    """Drop the first sample and append a zero."""
    return vector, lambda emit, value: emit.pick(range(vector.parts, vector.floats + vector.parts), value)


@_operation
def slide(vector: Any, following: Any) -> Any:
    """Append a vector that is no longer, and drop as many samples from the front."""

    def build(emit: _Emitter, value: Any, tail: Any) -> Any:
        widened = emit.pick((i % following.floats for i in range(vector.floats)), tail)
        return emit.pick(range(following.floats, following.floats + vector.floats), value, widened)

    return vector, build


@_operation
def reverse(vector: Any) -> Any:
    """Real lanes in the opposite order."""
    return vector, lambda emit, value: emit.pick(reversed(range(vector.lanes)), value)


@_operation
def interleave(first: Any, second: Any, run: Any) -> Any:
    """Two real vectors as one of twice the length, taking a constant `run` of lanes from each in turn."""
    count = first.lanes
    span = min(run.literal_value, count)
    order = [i // (2 * span) * span + i % span + i // span % 2 * count for i in range(2 * count)]
    return _VectorType(first.dtype, 2 * count), lambda emit, a, b, _: emit.pick(order, a, b)


@_operation
def every_other(first: Any, second: Any, start: Any) -> Any:
    """Lanes start, start + 2, ... of two real vectors laid end to end."""
    return first, lambda emit, a, b, _: emit.pick(range(start.literal_value, 2 * first.lanes, 2), a, b)


@_operation
def total(vector: Any) -> Any:
    """The sum of the lanes."""
    return vector.dtype, lambda emit, value: emit.fold(emit.builder.fadd, value, vector)


@_operation
def greatest(vector: Any) -> Any:
    """The greatest of the real lanes."""
    return vector.dtype, lambda emit, value: emit.fold(emit.greater, value, vector)


@_operation
def running_total(vector: Any) -> Any:
    """Each real lane plus all before it."""

    def build(emit: _Emitter, value: Any) -> Any:
        count = vector.lanes
        for span in (1 << level for level in range(count.bit_length() - 1)):
            # Sklansky's scan: the upper half of each group adds the last lane of the lower half.
            carried = emit.pick(((i & -span) - 1 if i & span else count + i for i in range(count)), value)
            value = emit.builder.fadd(value, carried)
        return value

    return vector, build


@_operation
def leading(vector: Any, floor: Any) -> Any:
    """How many real lanes, from the first on, are at least `floor`: a scalar or a vector. NaN is not."""

    def build(emit: _Emitter, value: Any, limit: Any) -> Any:
        below = emit.builder.fcmp_unordered("<", value, emit.spread(floor, limit, vector))
        count = emit.builder.cttz(emit.builder.bitcast(below, ir.IntType(vector.lanes)), cgutils.false_bit)
        resize = emit.builder.zext if vector.lanes < types.intp.bitwidth else emit.builder.trunc
        return resize(count, cgutils.intp_t)

    return types.intp, build


def _define_operator(python_operator: Callable[[Any, Any], Any], instruction: str) -> None:
    @_operation
    def apply(left: Any, right: Any) -> Any:
        shape = max((kind for kind in (right, left) if isinstance(kind, _VectorType)), key=lambda kind: kind.parts)

        def build(emit: _Emitter, a: Any, b: Any) -> Any:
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
        return implementation if isinstance(left, _VectorType) or isinstance(right, _VectorType) else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")  # real vectors only
