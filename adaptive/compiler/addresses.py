"""Functions and arguments by address.

A kernel that calls a function by its address is compiled once for all such functions. Arguments that wait in a
table need no unpacking at each call, which from Python takes a tenth of a microsecond for every array.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from .arrays import Array
from .vector_type import Emitter, operation

_WORD = ir.IntType(64)


@operation
def call(address: Any, *arguments: Any) -> Any:
    """Call the `callback` at an address. It takes exactly these types, and returns that of the first."""

    def build(emit: Emitter, place: Any, *values: Any) -> Any:
        signature = ir.FunctionType(values[0].type, [value.type for value in values])
        return emit.builder.call(emit.builder.inttoptr(place, signature.as_pointer()), values)

    return arguments[0], build


@operation
def as_pointer(address: Any) -> Any:
    """The int64 at an address, such as those of a table."""
    return types.CPointer(types.int64), lambda emit, place: emit.builder.inttoptr(place, _WORD.as_pointer())


@operation
def widen(number: Any) -> Any:
    """A real or complex number in double precision."""
    result = types.complex128 if isinstance(number, types.Complex) else types.float64
    return result, lambda emit, value: emit.context.cast(emit.builder, value, number, result)


def wide_type(is_complex: bool) -> Any:
    """The type that `widen` gives."""
    return types.complex128 if is_complex else types.float64


def table_type(contents: tuple[Any, ...]) -> Any:
    """The type as which a callback takes the address of `pack(contents)`."""
    return types.CPointer(numba.typeof(contents))


def pack(contents: tuple[Any, ...]) -> Array:
    """A table of nested tuples of arrays and real numbers. It holds the arrays' addresses, and does not own them."""
    return np.array(list(_words(contents)), np.int64)


def _words(value: Any) -> Iterator[int]:
    if isinstance(value, tuple):
        yield from itertools.chain.from_iterable(map(_words, value))
    elif isinstance(value, np.ndarray):
        yield from (value.ctypes.data, value.size, value.itemsize, *value.shape, *value.strides)
    else:
        yield int(np.float64(value).view(np.int64) if isinstance(value, float | np.floating) else value)


@operation
def unpack(table: Any) -> Any:
    """The contents of a table. Only what is then used costs a load."""

    def build(emit: Emitter, start: Any) -> Any:
        context, builder, first = emit.context, emit.builder, emit.builder.bitcast(start, _WORD.as_pointer())
        words = (emit.read(builder.gep(first, [_WORD(i)]), _WORD, 8) for i in itertools.count())

        def read(kind: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                return context.make_tuple(builder, kind, [read(member) for member in kind])
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(context, builder)
                array.data = builder.inttoptr(next(words), array.data.type)
                array.nitems, array.itemsize = next(words), next(words)
                array.shape = cgutils.pack_array(builder, list(itertools.islice(words, kind.ndim)))
                array.strides = cgutils.pack_array(builder, list(itertools.islice(words, kind.ndim)))
                return array._getvalue()
            if isinstance(kind, types.Float):
                return context.cast(builder, builder.bitcast(next(words), ir.DoubleType()), types.float64, kind)
            return context.cast(builder, next(words), types.int64, kind)

        return read(table.dtype)

    return table.dtype, build
