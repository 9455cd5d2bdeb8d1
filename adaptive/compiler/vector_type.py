"""The vector type as numba and LLVM see it, and the way to define an operation on it. `simd` has the operations."""

from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

INDEX = ir.IntType(32)
_ELEMENTS = {types.float32: ir.FloatType(), types.float64: ir.DoubleType(), types.int32: ir.IntType(32)}


class VectorType(types.Type):  # type: ignore[misc]
    """`lanes` samples of `dtype`; complex ones lie as real, imaginary, real, ..."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        self.real = getattr(dtype, "underlying_float", dtype)
        self.parts = 1 if self.real == dtype else 2
        self.floats = lanes * self.parts
        self.llvm = ir.VectorType(_ELEMENTS[self.real], self.floats)
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


class Emitter:
    """Writes the LLVM instructions of one operation."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def pick(self, indices: Iterable[int], first: Any, second: Any = None) -> Any:
        """The floats at `indices` of `first` followed by `second`, or by zeros."""
        chosen = list(indices)
        second = ir.Constant(first.type, None) if second is None else second
        return self.builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INDEX, len(chosen)), chosen))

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

    def read(self, address: Any, kind: Any, alignment: int) -> Any:
        return self.builder.load(self.builder.bitcast(address, kind.as_pointer()), align=alignment, typ=kind)

    def repeat(self, number: Any, count: int) -> Any:
        single = self.builder.insert_element(ir.Constant(ir.VectorType(number.type, 1), None), number, INDEX(0))
        return self.pick([0] * count, single)

    def spread(self, kind: Any, value: Any, shape: Any) -> Any:
        """A vector as it is, or a scalar in every lane."""
        if isinstance(kind, VectorType):
            return value
        if not isinstance(shape, VectorType):
            return self.context.cast(self.builder, value, kind, shape)
        value = self.context.cast(self.builder, value, kind, shape.dtype)
        if shape.parts == 1:
            return self.repeat(value, shape.floats)
        real, imaginary = (self.repeat(self.builder.extract_value(value, part), shape.lanes) for part in (0, 1))
        return self.pick((i // 2 + i % 2 * shape.lanes for i in range(shape.floats)), real, imaginary)

    def factors(self, kind: Any, value: Any, vector: Any, shape: VectorType) -> list[tuple[Any, Any]]:
        """Pairs of float vectors whose products add up to `value * vector`."""
        floats = range(shape.floats)
        if isinstance(kind, VectorType) and kind.parts < shape.parts:
            return [(self.pick((i // 2 for i in floats), value), vector)]
        if shape.parts == 1:
            return [(self.spread(kind, value, shape), vector)]
        if isinstance(kind, VectorType):
            real, imaginary = (self.pick((i - i % 2 + part for i in floats), value) for part in (0, 1))
        elif isinstance(kind, types.Complex):
            value = self.context.cast(self.builder, value, kind, shape.dtype)
            real, imaginary = (self.repeat(self.builder.extract_value(value, part), shape.floats) for part in (0, 1))
        else:
            return [(self.repeat(self.context.cast(self.builder, value, kind, shape.real), shape.floats), vector)]
        signed = self.builder.fmul(imaginary, ir.Constant(shape.llvm, [-1.0, 1.0] * shape.lanes))
        return [(real, vector), (signed, self.pick((i ^ 1 for i in floats), vector))]

    def sample(self, vector: Any, index: int, shape: VectorType) -> Any:
        parts = [self.builder.extract_element(vector, INDEX(index * shape.parts + i)) for i in range(shape.parts)]
        return parts[0] if shape.parts == 1 else cgutils.make_anonymous_struct(self.builder, parts)

    def inner(self, first: Any, second: Any, shape: VectorType) -> Any:
        product = self.builder.fmul(first, second)
        if shape.parts == 1:
            return product
        return self.builder.fadd(*(self.pick(range(part, shape.floats, 2), product) for part in (0, 1)))

    def fold(self, combine: Callable[[Any, Any], Any], vector: Any, shape: VectorType) -> Any:
        while (half := vector.type.count // 2) >= shape.parts:
            vector = combine(self.pick(range(half), vector), self.pick(range(half, 2 * half), vector))
        return self.sample(vector, 0, shape)

    def greater(self, first: Any, second: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(">", first, second), first, second)


def operation(define: Callable[..., Any]) -> Callable[..., Any]:
    """An intrinsic from a function of argument types that returns the result's type and how to emit it."""

    def typer(_: Any, *arguments: Any) -> Any:
        result, emit = define(*arguments)

        def generate(context: Any, builder: Any, _: Any, packed: Any) -> Any:
            values = [
                context.cast(builder, value, kind, types.intp) if isinstance(kind, types.Integer) else value
                for kind, value in zip(arguments, cgutils.unpack_tuple(builder, packed[0]), strict=True)
            ]
            return emit(Emitter(context, builder), *values)

        return result(types.StarArgTuple.from_types(arguments)), generate

    typer.__name__, typer.__doc__ = define.__name__, define.__doc__
    operation: Callable[..., Any] = intrinsic(prefer_literal=True)(typer)
    return operation
