"""The inner loop of LMS in Q15, in vectors of integers. See `simd`."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .simd import REGISTER_BYTES
from .vector_type import INDEX, Emitter, operation

_LANES = REGISTER_BYTES // 4
_FLOATS, _WORDS, _LONGS = (ir.VectorType(kind, _LANES) for kind in (ir.FloatType(), ir.IntType(32), ir.IntType(64)))


@operation
def update_and_weigh(weights: Any, gain: Any, line: Any, taps: Any) -> Any:
    """weights[k] = saturate(weights[k] + (gain * line[k] >> 15)), then the sum of weights[k] * line[k + 1].

    Both point to whole numbers in the range of int16, held as float32. The weights are padded with zeros.
    """

    def build(emit: Emitter, w: Any, factor: Any, x: Any, count: Any) -> Any:
        builder, sums = emit.builder, cgutils.alloca_once_value(emit.builder, ir.Constant(_LONGS, None))
        gains = emit.repeat(builder.trunc(factor, INDEX), _LANES)

        def words(start: Any, offset: Any) -> Any:
            return builder.fptosi(emit.read(builder.gep(start, [offset]), _FLOATS, 4), _WORDS)

        with cgutils.for_range_slice(builder, count.type(0), count, count.type(_LANES)) as (k, _):
            left = emit.repeat(builder.trunc(builder.sub(count, k), INDEX), _LANES)
            old = builder.select(builder.icmp_signed("<", _WORDS(list(range(_LANES))), left), words(x, k), _WORDS(None))
            new = builder.add(words(w, k), builder.ashr(builder.mul(gains, old), _WORDS([15] * _LANES)))
            for beyond, limit in (">", _WORDS([32767] * _LANES)), ("<", _WORDS([-32768] * _LANES)):
                new = builder.select(builder.icmp_signed(beyond, new, limit), limit, new)
            builder.store(builder.sitofp(new, _FLOATS), builder.bitcast(builder.gep(w, [k]), _FLOATS.as_pointer()), 4)
            products = builder.mul(new, words(x, builder.add(k, k.type(1))))
            builder.store(builder.add(builder.load(sums), builder.sext(products, _LONGS)), sums)
        signature = ir.FunctionType(_LONGS.element, [_LONGS])
        add_up = cgutils.get_or_insert_function(builder.module, signature, f"llvm.vector.reduce.add.v{_LANES}i64")
        return builder.call(add_up, [builder.load(sums)])

    return types.int64, build
